"""Setting nodes with no edges aside. They fit anywhere, and many of them crash Mt-KaHyPar."""

import math

import numpy as np

from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime.spill import spilled


def without_isolated(problem: Problem, linked: Mask) -> Problem:
    """The problem on the `linked` nodes alone, with as many parts of this capacity as they fill."""
    node_weight = problem.node_weight[linked]
    weight = int(node_weight.sum())
    num_parts = max(1, math.ceil(problem.num_parts * weight / int(problem.node_weight.sum())))
    imbalance = (problem.capacity + 0.5) / max(1, math.ceil(weight / num_parts)) - 1
    position = np.cumsum(linked, dtype=np.int32) - np.int32(1)
    indptr = problem.indptr[np.append(linked, True)]
    neighbors = spilled(position[problem.neighbors])
    return Problem(indptr, neighbors, problem.edge_weight, node_weight, num_parts, imbalance)


def with_isolated(problem: Problem, linked: Mask, linked_part: Indices) -> Indices:
    """Extend a partition of the `linked` nodes to all nodes. The others fill the light parts."""
    load = np.bincount(linked_part, problem.node_weight[linked], problem.num_parts)
    spare = (problem.node_weight.sum() / problem.num_parts - load).clip(min=0)
    weight = problem.node_weight[~linked]
    middle = (np.cumsum(weight) - weight / 2) * (spare.sum() / weight.sum())
    part = np.empty(problem.num_nodes, np.int32)
    part[linked] = linked_part
    part[~linked] = np.searchsorted(np.cumsum(spare)[:-1], middle)
    return part
