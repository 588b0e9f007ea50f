"""Recognises the types that are stored once for both directions."""

import numpy as np

from gpart_neo4j.graph import Mask, hashing
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph

MAX_ONE_WAY_RECIPROCITY = 0.01
_MAX_WEDGES = 200_000
_MIN_TRIANGLES = 20
_MAX_DESCENDING_SHARE = 0.15
"""An export lists each node's later neighbours, in an order that is close to that of the keys."""
_MIN_CYCLIC_SHARE = 0.18
"""Random directions make a quarter of the triangles cycles. Citations or hierarchies make none."""


def undirected_types(graph: Multigraph) -> Mask:
    """Those with triangles, no reverses, and directions that are random or follow the keys' order.

    `graph` takes every type as directed.
    """
    num_types = graph.num_relations // 2
    source, relation, middle = graph.triples
    rows = np.flatnonzero(relation % 2 == 0)
    excess = (source[rows] > middle[rows]) - _MAX_DESCENDING_SHARE
    ascends = np.bincount(relation[rows] // 2, excess, num_types) < 0
    rows = np.resize(rows[:: len(rows) // _MAX_WEDGES + 1], min(_MAX_WEDGES, 8 * len(rows)))
    rows = rows[graph.count(middle[rows], relation[rows]) > 0]
    source, relation, middle = graph.triples.take(rows)
    offset = hashing.mix(np.arange(len(rows))) % graph.count(middle, relation)
    end = graph.triples.target[graph.group_starts[graph.group(middle, relation)] + offset]
    cyclic, transitive = (
        np.bincount(relation // 2, graph.has(source, closing, end), num_types)
        for closing in (relation + 1, relation)
    )
    # A cycle closes three wedges, and a transitive triangle one.
    triangles = cyclic / 3 + transitive
    is_listed_in_order = ascends & (cyclic == 0) & (graph.reciprocity[::2] == 0)
    is_arbitrary = is_listed_in_order | (cyclic / 3 >= _MIN_CYCLIC_SHARE * triangles)
    is_one_way = graph.reciprocity[::2] < MAX_ONE_WAY_RECIPROCITY
    return np.asarray(is_one_way & is_arbitrary & (triangles >= _MIN_TRIANGLES))
