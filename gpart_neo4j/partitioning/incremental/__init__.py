"""Keeping a partition close to an earlier one, after the graph or the number of parts changed."""
