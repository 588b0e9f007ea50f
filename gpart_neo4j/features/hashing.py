"""Pseudo-random numbers that depend only on a node's key, and not on the order of the nodes."""

import numpy as np

from gpart_neo4j.graph import Graph, Integers


def node_hashes(graph: Graph, seed: int = 0) -> Integers:
    """A number for each node, evenly spread from 0 to 2**63. Without keys, positions stand in."""
    keys = np.arange(graph.num_nodes) if graph.key_digest is None else graph.key_digest
    # SplitMix64 (Steele et al. 2014).
    z = keys.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((z ^ (z >> np.uint64(31))) >> np.uint64(1), np.int64)
