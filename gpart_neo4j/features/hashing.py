"""Pseudo-random numbers that depend only on a node's key, and not on the order of the nodes."""

import numpy as np

from gpart_neo4j.graph import Graph, Integers, hashing


def node_hashes(graph: Graph, seed: int = 0) -> Integers:
    """A number for each node, evenly spread from 0 to 2**63. Without keys, positions stand in."""
    keys = np.arange(graph.num_nodes) if graph.key_digest is None else graph.key_digest
    states = keys.astype(np.uint64) + np.uint64(seed * hashing.GAMMA % 2**64)
    return (hashing.mix(states.view(np.int64)).view(np.uint64) >> np.uint64(1)).astype(np.int64)
