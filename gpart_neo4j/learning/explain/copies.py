"""Copies of a small graph side by side, so that one call of a model makes many passes."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.explain.sketch import PASSES
from gpart_neo4j.learning.snapshots import Snapshot, side_by_side

_MAX_NODES = 8_000
"""Beyond so many, the fixed cost of a call no longer shows."""
_RELATIONSHIPS_PER_NODE = 20


def copies_that_fit(data: TrainingData) -> int:
    """A power of two, which divides the passes. A rank's piece cannot be copied."""
    size = 1 + data.num_nodes + data.graph.num_relationships // _RELATIONSHIPS_PER_NODE
    count = min(PASSES, max(1, _MAX_NODES // size)) if data.comm.size == 1 else 1
    return 1 << (count.bit_length() - 1)


def repeated(data: TrainingData, count: int) -> TrainingData:
    """`count` unconnected copies of the data. The first keeps its numbers."""
    if count == 1:
        return data
    graph, known = data.graph, data.known
    rows = np.tile(np.arange(graph.num_nodes), count)
    if graph.key_digest is None:  # Positions would give each copy other hashes.
        graph = replace(graph, key_digest=np.arange(graph.num_nodes))
    whole = Snapshot(graph.having(), np.ones(graph.num_relationships, np.bool_))
    known = replace(
        known,
        nodes=(np.arange(count)[:, None] * graph.num_nodes + known.nodes).ravel(),
        y=np.tile(known.y, (count, 1)),
        hashes=np.tile(known.hashes, count),
        total=known.total * count,
        order=known.order and known.order._replace(level=known.order.level[rows]),
    )
    sized = replace(data, total_nodes=len(rows), wanted=data.wanted[rows])
    return replace(sized, x=data.x[rows], known=known).with_relationships_of(
        side_by_side(graph, *[whole] * count)
    )
