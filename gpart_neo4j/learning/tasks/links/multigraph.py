"""Typed relationships, indexed from both ends.

A *relation* is a type in one direction: `2 * type` forwards and `2 * type + 1` backwards. An
undirected type has only the first, which is its own inverse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Floats, Graph, Integers, Mask, SelectedGraph, hashing
from gpart_neo4j.learning.tasks.links import segments


class Triples(NamedTuple):
    source: Integers
    relation: Integers
    target: Integers

    @property
    def size(self) -> int:
        return len(self.source)

    def take(self, rows: Mask | Integers | slice) -> "Triples":
        return Triples(*(column[rows] for column in self))

    def joined(self, other: "Triples") -> "Triples":
        return Triples(*map(np.concatenate, zip(self, other, strict=True)))

    def both_ways(self, inverse: Integers) -> "Triples":
        """These, and then each as seen from its target."""
        return self.joined(Triples(self.target, inverse[self.relation], self.source))


@dataclass(frozen=True)
class KeyedGraph:
    """A graph renumbered in the order of its keys, so that no store's order affects an answer."""

    keys: Integers
    """Ascending digests."""
    position: Integers
    """Where each node is in the original graph."""
    nodes: LocalGraph
    """The renumbered nodes, with their labels and properties."""
    types: Sequence[str]
    triples: Triples
    rows: Integers
    """Which original relationship each triple is. Loops and unknown types have none."""

    @classmethod
    def of(cls, graph: Graph, types: Sequence[str]) -> "KeyedGraph":
        keys = _keys(graph)
        position = np.argsort(keys, kind="stable")
        number = np.argsort(position)
        known = {name: code for code, name in enumerate(types)}
        names, codes = typed(graph)
        kind = np.array([known.get(name, -1) for name in names], np.int64)[codes]
        rows = np.flatnonzero((kind >= 0) & (graph.source != graph.target))
        triples = Triples(number[graph.source[rows]], 2 * kind[rows], number[graph.target[rows]])
        bookkeeping = graph.bookkeeping if isinstance(graph, SelectedGraph) else {}
        nodes = LocalGraph.edgeless(**Graph.node_fields(graph, position), bookkeeping=bookkeeping)
        return cls(keys[position], position, nodes, types, triples, rows)


def typed(graph: Graph) -> tuple[Sequence[str], Integers]:
    """The names of the types, and each relationship's position among them. "" means no type."""
    if graph.type_code is None:
        return [""], np.zeros(graph.num_relationships, np.int64)
    return graph.type_names, graph.type_code.astype(np.int64)


def used_types(graph: Graph) -> list[str]:
    names, codes = typed(graph)
    return sorted(names[code] for code in segments.distinct(codes))


def _keys(graph: Graph) -> Integers:
    if graph.key_digest is None:
        return np.arange(graph.num_nodes)
    # A key is unique only within its label.
    _, group, size = np.unique(graph.key_digest, return_inverse=True, return_counts=True)
    keys, names = graph.key_digest.copy(), list(graph.labels)
    for name, salt in zip(names, hashing.mix(hashing.of_texts(names)), strict=True):
        keys[(size[group] > 1) & graph.labels[name]] ^= salt
    return keys


class Multigraph:
    """The distinct triples in both directions, sorted by source, relation and target."""

    def __init__(self, num_nodes: int, triples: Triples, undirected: Mask) -> None:
        self.num_nodes, self.num_relations = num_nodes, 2 * len(undirected)
        relations = np.arange(self.num_relations)
        self.inverse: Integers = np.where(undirected.repeat(2), relations, relations ^ 1)
        self._codes = segments.distinct(self.code(*triples.both_ways(self.inverse)))
        group, target = np.divmod(self._codes, max(1, num_nodes))
        self.triples = Triples(*np.divmod(group, self.num_relations), target)
        starts = segments.run_starts(group)
        self._groups = group[starts]
        self.group_starts: Integers = np.append(starts, len(group))
        """A *group* is the triples of one source and relation."""
        self.groups = self.triples.take(starts)
        """The first triple of each."""
        self._sizes = np.append(np.diff(self.group_starts), 0)
        self.degree: Integers = np.bincount(self.triples.source, minlength=num_nodes)

    def code(self, source: Integers, relation: Integers, target: Integers) -> Integers:
        """One number for each triple, in their order."""
        return np.asarray((source * self.num_relations + relation) * self.num_nodes + target)

    def has(self, source: Integers, relation: Integers, target: Integers) -> Mask:
        return segments.is_in(self._codes, self.code(source, relation, target))

    def group(self, source: Integers, relation: Integers) -> Integers:
        """Positions in `groups`, or -1."""
        return segments.find(self._groups, source * self.num_relations + relation)

    def count(self, source: Integers, relation: Integers) -> Integers:
        """How many targets each source has by its relation."""
        return np.asarray(self._sizes[self.group(source, relation)])

    def targets(
        self, source: Integers, relation: Integers, limit: int | None = None
    ) -> tuple[Integers, Integers]:
        """Those targets, and the row of the arguments that each belongs to."""
        group = self.group(source, relation)
        rows, owner = segments.ranges(self.group_starts[group], self._sizes[group].clip(0, limit))
        return self.triples.target[rows], owner

    def popularity(self, relation: int) -> Integers:
        """How many sources have each node as a target of the relation."""
        counts = np.zeros(self.num_nodes, np.int64)
        own = self.groups.relation == self.inverse[relation]
        counts[self.groups.source[own]] = self._sizes[:-1][own]
        return counts

    @cached_property
    def usual_count(self) -> Floats:
        """For each relation, how many targets a source has on average, if it has any."""
        triples, sources = (
            np.bincount(own.relation, minlength=self.num_relations)
            for own in (self.triples, self.groups)
        )
        return np.asarray((triples + 1) / (sources + 1))

    @cached_property
    def is_mutual(self) -> Mask:
        """Which triples also exist with their ends swapped."""
        source, relation, target = self.triples
        return self.has(source, self.inverse[relation], target)

    @cached_property
    def reciprocity(self) -> Floats:
        """The share of each relation's triples that are mutual."""
        relation, size = self.triples.relation, self.num_relations
        total = np.bincount(relation, minlength=size).clip(1)
        return np.asarray(np.bincount(relation, self.is_mutual, size) / total)
