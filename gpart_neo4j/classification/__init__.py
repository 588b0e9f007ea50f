"""Labelling nodes with graph neural networks."""
