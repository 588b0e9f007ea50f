"""Giving new nodes a part."""

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.native.isolated import with_isolated
from gpart_neo4j.partitioning.problem import Problem

_MAX_WAVES = 30


def place(problem: Problem, start: Indices) -> Indices:
    """Put each new node where most of its neighbours are, discounted by fullness (LDG)."""
    part, adjacency = start.copy(), problem.adjacency()
    for _ in range(_MAX_WAVES):
        placed, new = part >= 0, np.flatnonzero(part < 0)
        edges = adjacency[new].tocoo()
        known = placed[edges.col]
        if not known.any():
            break
        load = np.bincount(part[placed], problem.node_weight[placed], problem.num_parts)
        # All parts are nearly full, so a discount down to zero would drown the neighbours.
        room = (1.5 - load / problem.capacity).clip(min=0.01)
        cells = (edges.row[known], part[edges.col[known]])
        ties = sparse.csr_array((edges.data[known] * room[cells[1]], cells))
        reached = np.flatnonzero(np.diff(ties.indptr))
        part[new[reached]] = ties.argmax(axis=1)[reached]
    return part if (part >= 0).all() else with_isolated(problem, part >= 0, part[part >= 0])
