"""What a source of embeddings says of the nodes of one graph."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.tasks.embedding.projection import Block

_SAMPLE_NODES = 20_000


class Description(NamedTuple):
    graph: LocalGraph
    """The graph without what the source does not see."""
    blocks: Callable[[], Iterable[Block]]
    """It may compute them anew on each call, so that only one need be in memory."""
    left_out: Reasons


def sample_of(graph: LocalGraph, nodes: Mask, seed: int) -> Integers:
    """Enough of `nodes` to fit on, drawn by their keys."""
    rows = np.flatnonzero(nodes)
    return np.sort(rows[np.argsort(node_hashes(graph, seed)[rows])[:_SAMPLE_NODES]])
