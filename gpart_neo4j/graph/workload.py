"""A workload as arrays: the calls of an application's queries, and what each of them reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.graph.arrays import Floats, Indices, Integers, Mask

LOOKUP = -1
"""In place of a type code: the call reads the node itself, and none of its relationships."""


class WorkloadQuery(NamedTuple):
    """A query, how often it runs, and sample calls as JSON. With none, it returns paths."""

    text: str
    frequency: float
    parameters: Sequence[Mapping[str, Any]] | None = None


def abbreviate(query: str) -> str:
    """The beginning of a query, on one line, without the comments before it."""
    return shorten(re.sub(r"\A(?:\s|//.*|/\*[\s\S]*?\*/)*", "", query), 100, placeholder=" ...")


@dataclass(frozen=True)
class Paths:
    """The paths that a workload's queries returned, concatenated into flat arrays."""

    path: Indices
    """Which path each entry of `node` belongs to."""
    node: Indices
    frequency: Floats
    """One per path."""

    def among(self, keep: Mask) -> "Paths":
        """The paths in `Graph.subgraph(keep)`."""
        kept = keep[self.node]
        return Paths(self.path[kept], _positions(keep)[self.node[kept]], self.frequency)


@dataclass(frozen=True)
class Calls:
    """Calls of queries. Each array but `reads` has an entry per call."""

    query: Indices
    """The position of the call's query in the workload."""
    start: Indices
    """The node whose home shard gets the call, or -1."""
    weight: Floats
    """How much the call counts in fitting shards. A query's weights add up to its frequency."""
    test_weight: Floats
    """The same for scoring them. These weights stand for calls that the workload did not list."""
    reads: Indices
    """Distinct rows of call, node, type code and 1 for incoming: the expansions that the call
    follows, if they are not empty, and with the type `LOOKUP` the nodes that it looks up."""

    @classmethod
    def of(cls, start: Indices, reads: Integers, weight: Floats, test_weight: Floats) -> "Calls":
        """The calls of one query, from `reads` that may repeat."""
        ordered = reads[np.lexsort(reads.T[::-1])].astype(np.int32)
        repeats = np.flatnonzero((ordered[1:] == ordered[:-1]).all(axis=1))
        return cls(np.zeros_like(start), start, weight, test_weight, np.delete(ordered, repeats, 0))

    @classmethod
    def concatenate(cls, pieces: Sequence["Calls"]) -> "Calls":
        none = cls.of(np.empty(0, np.int32), np.empty((0, 4), np.int64), np.empty(0), np.empty(0))
        pieces = [none, *pieces]
        firsts = np.cumsum([0, *map(len, pieces)])
        shifted = [
            replace(piece, reads=piece.reads + np.array([first, 0, 0, 0], np.int32))
            for piece, first in zip(pieces, firsts, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in shifted), strict=True)))

    def __len__(self) -> int:
        return len(self.query)

    def as_query(self, position: int, frequency: float) -> "Calls":
        """The calls of one query, numbered and weighted for its place in a workload."""
        weight, test_weight = (frequency * w / w.sum() for w in (self.weight, self.test_weight))
        query = np.full_like(self.query, position)
        return replace(self, query=query, weight=weight, test_weight=test_weight)

    def among(self, keep: Mask) -> "Calls":
        """The calls in `Graph.subgraph(keep)`."""
        position = _positions(keep)
        reads = self.reads[keep[self.reads[:, 1]]]
        reads[:, 1] = position[reads[:, 1]]
        return replace(self, start=position[self.start], reads=reads)


@dataclass(frozen=True)
class Workload:
    """What a workload's queries read of a graph."""

    queries: Sequence[WorkloadQuery]
    calls: Calls
    """The calls of all queries. A path counts as a call that starts at its first node."""
    paths: Paths | None
    """The paths of the queries without parameters, if there are any."""
    load: Floats
    """How often calls with parameters start from each node, if all that they can are as likely."""

    @property
    def has_parameters(self) -> Mask:
        """For each query."""
        return np.array([query.parameters is not None for query in self.queries])

    def among(self, keep: Mask) -> "Workload":
        """The workload in `Graph.subgraph(keep)`."""
        paths = self.paths and self.paths.among(keep)
        return Workload(self.queries, self.calls.among(keep), paths, self.load[keep])


def _positions(keep: Mask) -> Indices:
    """Each node's position among the kept ones, or -1. A last entry maps -1 to itself."""
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1).astype(np.int32)
