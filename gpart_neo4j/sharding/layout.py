"""Which shards hold each node and relationship, and what each node lacks there.

A node's relationships of one type and direction are an *expansion* of it, as in a query plan.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Graph, Indices, Integers, Mask
from gpart_neo4j.graph.expansions import Expansions, distinct, matches

MAX_SHARDS = 400


@dataclass(frozen=True)
class Copies:
    """What shards hold for a workload, beyond their own nodes. Rows may repeat."""

    nodes: Integers = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """Rows of shard and node: the shard holds a replica of the node."""
    expansions: Integers = field(default_factory=lambda: np.empty((0, 4), np.int64))
    """Rows of shard, node, type code and 1 for incoming: the shard holds all of the node's
    relationships of that type and direction."""


class ShardContents(NamedTuple):
    """What one shard stores, as ascending positions in the graph."""

    nodes: Integers
    """Its own nodes."""
    replicas: Integers
    proxies: Integers
    """The nodes that it holds only as the end of a relationship."""
    relationships: Integers

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(self._fields, map(len, self), strict=True))

    @property
    def all_nodes(self) -> Integers:
        return np.sort(np.concatenate([self.nodes, self.replicas, self.proxies]))


@dataclass(frozen=True)
class Layout:
    """A graph's shards. Working them out takes time in proportion to what they store."""

    graph: Graph
    part: Indices
    """Each node's home shard."""
    is_replica: Mask
    """Which nodes are on every shard."""
    num_shards: int
    copies: Copies = field(default_factory=Copies)

    @cached_property
    def shards(self) -> list[ShardContents]:
        graph, everywhere = self.graph, np.flatnonzero(self.is_replica)
        own = self._by_shard(self.part, np.arange(graph.num_nodes))
        copied = self._by_shard(*self.copies.nodes.T)
        stored = self.relationships_by_shard(graph.source, graph.target, self.expansions.type_code)
        found = []
        for shard, (nodes, extra, rows) in enumerate(zip(own, copied, stored, strict=True)):
            replicas = distinct(np.concatenate([everywhere, extra]))
            replicas = replicas[self.part[replicas] != shard]
            ends = np.concatenate([graph.source[rows], graph.target[rows]], dtype=np.int64)
            proxies = np.setdiff1d(distinct(ends[self.part[ends] != shard]), replicas, True)
            found.append(ShardContents(nodes, replicas, proxies, rows))
        return found

    @cached_property
    def expansions(self) -> Expansions:
        return Expansions(self.graph)

    def relationships_by_shard(
        self, source: Indices, target: Indices, type_code: Indices
    ) -> list[Integers]:
        """For each shard, the rows of these relationships that it stores.

        A relationship is at the home of each end that is not on every shard. One between two
        nodes that are on every shard is on every shard too.
        """
        wanted, wanted_by = self._copied_expansions
        shards: list[Indices | Integers] = []
        rows = []
        for is_incoming, end in enumerate([source, target]):
            at_home = np.flatnonzero(~self.is_replica[end])
            number = self.expansions.number(end, type_code, is_incoming)
            copied, found = matches(wanted, number, number + 1)
            shards += [self.part[end[at_home]], wanted_by[found]]
            rows += [at_home, copied]
        stored = self._by_shard(np.concatenate(shards, dtype=np.int32), np.concatenate(rows))
        everywhere = np.flatnonzero(self.is_replica[source] & self.is_replica[target])
        return [distinct(np.append(own, everywhere)) for own in stored]

    def missing(self, shard: int) -> Integers:
        """The expansions of which the shard lacks a part, as `Expansions.incomplete` gives them."""
        held = self.shards[shard]
        nodes = held.all_nodes
        nodes = nodes[(self.part[nodes] != shard) | self.is_replica[nodes]]
        return self.expansions.incomplete(nodes, held.relationships)

    def whole_labels(self) -> list[list[str]]:
        """For each shard, the labels all of whose nodes it holds."""
        totals = {name: np.count_nonzero(has) for name, has in sorted(self.graph.labels.items())}
        return [
            [
                name
                for name, total in totals.items()
                if 0 < total == np.count_nonzero(self.graph.labels[name][nodes])
            ]
            for nodes in (held.all_nodes for held in self.shards)
        ]

    @cached_property
    def _copied_expansions(self) -> tuple[Integers, Integers]:
        """Their numbers in ascending order, and the shard that holds each."""
        shard, *expansion = self.copies.expansions.T
        number = self.expansions.number(*expansion)
        return np.divmod(distinct(number * self.num_shards + shard), self.num_shards)

    def _by_shard(self, shard: Indices | Integers, values: Integers) -> list[Integers]:
        # numpy sorts 16-bit integers by radix.
        order = np.argsort(shard.astype(np.uint16), kind="stable")
        sizes = np.bincount(shard, minlength=self.num_shards)
        return np.split(values[order], np.cumsum(sizes)[:-1])
