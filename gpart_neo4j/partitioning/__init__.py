"""Cutting a graph into k balanced parts."""
