"""Regression: a number for each node, with an interval."""
