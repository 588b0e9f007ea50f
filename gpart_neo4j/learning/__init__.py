"""Supervised learning on a graph: data, splits, the trainer, the ensemble and the tasks."""
