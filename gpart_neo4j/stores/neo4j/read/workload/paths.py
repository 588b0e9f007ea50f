"""The paths that a workload's queries without parameters return."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpart_neo4j.graph.workload import Calls, Paths
from gpart_neo4j.stores.neo4j.read.workload.numbering import NumberedGraph


def as_calls(
    found: Sequence[Sequence[Sequence[int]]], numbered: NumberedGraph, frequency: float
) -> tuple[Calls, Paths] | None:
    """What `UserQuery.paths` found, each path as a call from its first node, and as its nodes.

    It is None if no path has a node of the graph.
    """
    ids, type_code, start_ids = (
        np.fromiter(chain.from_iterable(row[column] for row in found), np.int64)
        for column in range(3)
    )
    lengths = np.array([len(nodes) for nodes, _, _ in found], np.int64)
    path, node = np.repeat(np.arange(len(found), dtype=np.int32), lengths), numbered.number(ids)
    if not (node >= 0).any():
        return None
    step = np.flatnonzero(path[1:] == path[:-1])
    type_code *= bool(numbered.type_codes)
    reads = np.column_stack([path[step], node[step], type_code, ids[step] != start_ids])
    even = np.ones(len(found))
    calls = Calls.of(
        node[np.cumsum(lengths) - lengths], reads[(reads >= 0).all(axis=1)], even, even
    )
    return calls, Paths(path[node >= 0], node[node >= 0], even * frequency)


def concatenate(pieces: Sequence[Paths]) -> Paths | None:
    """The paths of several queries, or None if there is no path."""
    if not pieces:
        return None
    firsts = np.cumsum([0, *(len(piece.frequency) for piece in pieces)], dtype=np.int32)
    return Paths(
        np.concatenate([piece.path + first for piece, first in zip(pieces, firsts, strict=False)]),
        np.concatenate([piece.node for piece in pieces]),
        np.concatenate([piece.frequency for piece in pieces]),
    )
