"""Labelling nodes with graph neural networks."""

LABEL_COLUMN = ":LABEL"
"""Where a table of nodes says what kind each one is."""
