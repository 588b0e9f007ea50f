"""Random numbers that follow a node's key, whatever its position and whichever others exist."""

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Integers


def node_hashes(graph: LocalGraph, seed: int = 0) -> Integers:
    """A number for each node, evenly spread from 0 to 2**63. Without keys, positions stand in."""
    keys = graph.key_digest
    if keys is None:
        keys = graph.ownership.local_rows(np.arange(graph.comm.sum(graph.num_nodes)))
    # SplitMix64 (Steele et al. 2014).
    z = keys.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((z ^ (z >> np.uint64(31))) >> np.uint64(1), np.int64)
