"""Loaders, which cut a graph into the batches that a network takes."""
