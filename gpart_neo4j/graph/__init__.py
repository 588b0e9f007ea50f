"""Graphs as plain arrays: what stores produce and algorithms consume."""

from gpart_neo4j.graph.arrays import Column, Floats, Indices, Integers, Mask, Matrix
from gpart_neo4j.graph.graph import LABEL_COLUMN, Graph
from gpart_neo4j.graph.selection import Bookkeeping, SelectedGraph

__all__ = [
    "LABEL_COLUMN",
    "Bookkeeping",
    "Column",
    "Floats",
    "Graph",
    "Indices",
    "Integers",
    "Mask",
    "Matrix",
    "SelectedGraph",
]
