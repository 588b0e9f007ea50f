"""Giving new nodes a part."""

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.native.isolated import with_isolated
from gpart_neo4j.partitioning.problem import Problem

_MAX_ROUNDS = 30


def place(problem: Problem, start: Indices) -> Indices:
    """Give a part to each node that has -1 in `start`, by linear deterministic greedy (LDG).

    A node joins the part that holds most of its edge weight, discounted by how full that part is.
    Each round reaches one hop further, and the nodes that are never reached fill the light parts.
    """
    part, adjacency = start.copy(), problem.adjacency()
    for _ in range(_MAX_ROUNDS):
        placed, new = part >= 0, np.flatnonzero(part < 0)
        edges = adjacency[new].tocoo()
        known = placed[edges.col]
        if not known.any():
            break
        load = np.bincount(part[placed], problem.node_weight[placed], problem.num_parts)
        # All parts are nearly full, so a discount down to zero would drown the neighbours.
        discount = (1.5 - load / problem.capacity).clip(min=0.01)
        cells = (edges.row[known], part[edges.col[known]])
        score = sparse.csr_array((edges.data[known] * discount[cells[1]], cells))
        reached = np.flatnonzero(np.diff(score.indptr))
        part[new[reached]] = score.argmax(axis=1)[reached]
    return part if (part >= 0).all() else with_isolated(problem, part >= 0, part[part >= 0])
