"""Loaders, which cut a graph into batches. Each pass over a loader is one epoch."""
