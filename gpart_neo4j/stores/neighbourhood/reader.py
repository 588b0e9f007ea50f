"""The `Reader` of the nodes that have given keys, with their neighbourhoods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Graph, Integers, Mask, columns
from gpart_neo4j.graph.selection import Excerpt
from gpart_neo4j.stores.neighbourhood import search
from gpart_neo4j.stores.neighbourhood.search import AdjacencyLists, Reached
from gpart_neo4j.stores.neighbourhood.weighting import complete, weighted
from gpart_neo4j.stores.reader import Reader
from gpart_neo4j.stores.request import Request

SAMPLED_PER_LABEL = 500
_SEARCH_COST = 200
"""Any search takes about as long as so many more nodes of the whole graph would."""


class GraphIndex[R: Reader](AdjacencyLists, Protocol):
    """A store's access by node to the graph around some target nodes, as a request selects it."""

    @property
    def targets(self) -> Integers:
        """The ids of the nodes that the keys name, in the order of the keys."""

    @property
    def node_count(self) -> int:
        """How many nodes the store has."""

    @property
    def labels(self) -> Collection[str]:
        """The labels that the store's nodes have."""

    @property
    def type_names(self) -> Sequence[str]:
        """The selected types that the store has, by code. "" is that of untyped relationships."""

    def sample(self, label: str | None, count: int) -> Integers:
        """About `count` selected nodes with the label, spread over the graph."""

    def relationship_values(self, ids: Integers) -> dict[str, Any]:
        """What the request reads of these relationships, as fields of a `Graph`."""

    def reader(self, ids: Integers | None) -> R:
        """The store's own reader of the nodes `ids`, which ascend, or of all selected nodes."""


@dataclass(frozen=True)
class KeyReader[R: Reader]:
    """Gives each target node a copy of its neighbourhood, so that no answer depends on another key.

    Where those copies would outgrow the graph, or none were asked for, it reads all of the graph.
    """

    index: GraphIndex[R]
    inner: R
    """Reads each node once."""
    pieces: Sequence[Reached]
    """The neighbourhood of each target node by ascending id, and then perhaps a sample."""
    request: Request

    @classmethod
    def open(cls, index: GraphIndex[R], request: Request) -> "KeyReader[R]":
        pieces = _neighbourhoods(index, request)
        ids = np.unique(np.concatenate([piece.ids for piece in pieces])) if pieces else None
        return cls(index, index.reader(ids), pieces, request)

    @property
    def ids(self) -> Integers:
        return self.inner.ids[self._rows]

    @cached_property
    def distinct_nodes(self) -> LocalGraph:
        return self.inner.nodes()

    def nodes(self) -> LocalGraph:
        index, rows = self.index, self._rows
        graph = replace(self.distinct_nodes, key_order=index.targets.argsort().argsort())
        if not (self.pieces and (wanted := self.request.neighbourhoods)):
            return graph
        searches = self.pieces[: len(index.targets)]
        targets = np.zeros(len(rows), np.bool_)
        starts = np.concatenate([piece.depth == 0 for piece in searches])
        targets[: len(starts)] = starts
        is_approximate = np.array([not piece.is_complete for piece in searches])
        can_grow = is_approximate & ~np.isin(np.arange(len(searches)), [*wanted.enlarged])
        has_sample = bool(wanted.sampled_labels)
        excerpt = Excerpt(index.labels, index.type_names, is_approximate, can_grow, has_sample)
        return replace(replace(graph, **graph.node_fields(rows)), targets=targets, excerpt=excerpt)

    def relationships(self) -> Graph:
        if not self.pieces:
            return self.inner.relationships()
        is_sample = not all(piece.is_complete for piece in self.pieces)
        with_values = self.request.reads_relationship_properties
        build = partial(weighted, with_values=with_values) if is_sample else complete
        graphs, ids = zip(*map(build, self.pieces), strict=True)
        joined = _side_by_side(graphs)
        is_typed = any(self.index.type_names)
        return replace(
            joined,
            type_names=tuple(self.index.type_names) if is_typed else (),
            type_code=joined.type_code if is_typed else None,
            **self.index.relationship_values(np.concatenate(ids)),
        )

    def workload(self, graph: Graph) -> None:
        """No operation with a workload selects by key."""

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        wanted, place = np.unique(self._rows[rows], return_inverse=True)
        is_wanted = np.zeros(len(self.inner.ids), np.bool_)
        is_wanted[wanted] = True
        return {name: own[place] for name, own in self.inner.identifiers(is_wanted).items()}

    def require_stable_ids(self) -> None:
        self.inner.require_stable_ids()

    @cached_property
    def _rows(self) -> Integers:
        """Each node's row in `inner`."""
        ids = np.concatenate([piece.ids for piece in self.pieces] or [self.inner.ids])
        return np.searchsorted(self.inner.ids, ids)


def _neighbourhoods(index: GraphIndex[Any], request: Request) -> list[Reached]:
    """The pieces to read, or none if the whole graph is no more work."""
    if not (wanted := request.neighbourhoods):
        return []
    pieces: list[Reached] = []
    cost, count = 0, len(index.targets)
    for number, start in enumerate(np.sort(index.targets).tolist()):
        pieces.append(search.search(index, start, wanted.hops, number in wanted.enlarged))
        cost += _SEARCH_COST + len(pieces[-1].ids)
        if count > 1 and cost * count > index.node_count * len(pieces):
            return []
    samples = [index.sample(label, SAMPLED_PER_LABEL) for label in wanted.sampled_labels]
    if any(map(len, samples)):
        pieces.append(search.alone(index, np.unique(np.concatenate(samples))))
    return pieces


def _side_by_side(graphs: Sequence[Graph]) -> Graph:
    """The structures as one graph, with no relationship between them."""
    starts = np.cumsum([0, *(graph.num_nodes for graph in graphs)], dtype=np.int32)
    shift = np.repeat(starts[:-1], [graph.num_relationships for graph in graphs])
    fields = columns.concatenate_rows([graph.relationships() for graph in graphs])
    return Graph(int(starts[-1]), **fields | {e: fields[e] + shift for e in ("source", "target")})
