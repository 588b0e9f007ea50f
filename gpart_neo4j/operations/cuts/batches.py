"""The partition that training uses for its batches."""

import numpy as np

from gpart_neo4j.graph import Graph, Indices


def cut_into_batches(graph: Graph, num_parts: int) -> Indices:
    """A quick cut on one thread, so that the same parts come out each time."""
    from gpart_neo4j.partitioning import methods
    from gpart_neo4j.partitioning.goal import Goal

    goal = Goal(num_parts, 0.1, np.ones(graph.num_nodes))
    options = methods.PartitionOptions(quality="fast", device="cpu")
    return methods.partition(graph, goal, options).part
