"""What an answer can have as a reason: a value on a node or a relationship, or a relationship."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Graph, Integers, Mask
from gpart_neo4j.graph.hashing import mix, of_texts

PROPERTY = "property"
LABELS = "node labels"
TARGET = "target"
RELATIONSHIP = "relationship"
RELATIONSHIP_PROPERTY = "relationship property"


@dataclass(frozen=True, eq=False)
class Variable:
    """Something that each node, or each relationship, of `graph.neighbourhood()` may have."""

    kind: str
    name: str | None
    holders: Integers
    """For each node or relationship, a hash that depends on keys alone."""
    can_occlude: Mask
    """Where occluding it could change anything."""
    values: Column = field(default_factory=lambda: np.empty(0))
    """Empty for the relationships themselves."""
    categories: Integers | None = None
    """A hash of each value, where only equal values should be grouped."""
    levels: Integers | None = None
    """Each node's place in time, if a node sees only the values of earlier ones."""
    is_own: bool = False
    """Whether it is a reason only for the node that has it."""

    @property
    def is_on_nodes(self) -> bool:
        return self.kind in (PROPERTY, LABELS, TARGET)

    def hashes(self, rows: Integers | slice = slice(None)) -> Integers:
        return mix(self.holders[rows] ^ of_texts([f"{self.kind} {self.name}"]))


class Links(NamedTuple):
    """Relationships as one of their ends sees them."""

    node: Integers
    neighbour: Integers
    relationship: Integers
    type: Integers
    """A hash of its name."""

    @classmethod
    def of(cls, graph: LocalGraph, node_hashes: Integers) -> "Links":
        """Those of the target nodes, by node, and then in an order that depends on keys alone."""
        around = graph.neighbourhood()
        node, neighbour = np.r_[around.source, around.target], np.r_[around.target, around.source]
        is_target = np.zeros(around.num_nodes, np.bool_)
        is_target[: graph.num_nodes] = graph.target_mask
        kept = np.flatnonzero(is_target[node] & np.tile(around.is_real(), 2))
        node, neighbour, relationship = (
            node[kept],
            neighbour[kept],
            kept % max(1, len(around.source)),
        )
        types = type_hashes(around)[relationship]
        order = np.lexsort((node_hashes[neighbour], types, node))
        return cls(*(own[order].astype(np.int64) for own in (node, neighbour, relationship, types)))

    def at(self, rows: Integers | slice) -> "Links":
        return Links(*(own[rows] for own in self))


class Inputs(NamedTuple):
    """The values and relationships that some nodes have on or next to them, a row for each."""

    node: Integers
    variable: Integers
    link: Integers
    """The link that it lies on or leads to. -1 for a node's own."""
    hash: Integers
    group: Integers
    """A number for a node's inputs of one variable, relationship type and category. -1 for own."""

    @classmethod
    def of(cls, variables: Sequence[Variable], nodes: Integers, links: Links) -> "Inputs":
        def pieces() -> Iterator[tuple[Integers, ...]]:
            for number, variable in enumerate(variables):
                if variable.kind in (PROPERTY, LABELS):
                    own = nodes[variable.can_occlude[nodes]]
                    none = np.full(len(own), -1)
                    yield own, np.full(len(own), number), none, variable.hashes(own), none
                link, hashes, group = _around(variable, links)
                yield (
                    links.node[link],
                    np.full(len(link), number),
                    link,
                    hashes,
                    mix(group + number),
                )

        found = cls(*map(np.concatenate, zip(*pieces(), strict=True)))
        group = np.unique(found.group, return_inverse=True)[1]
        return found._replace(group=np.where(found.link < 0, -1, group))


def type_hashes(graph: Graph) -> Integers:
    """For each relationship, a hash of its type's name."""
    if graph.type_code is None:
        return np.zeros(graph.num_relationships, np.int64)
    return np.asarray(of_texts([*graph.type_names, ""])[graph.type_code])


def _around(variable: Variable, links: Links) -> tuple[Integers, Integers, Integers]:
    """The links at which the variable is an input, with that input's hash and its group's."""
    rows = links.neighbour if variable.is_on_nodes else links.relationship
    is_input = variable.can_occlude[rows] & (not variable.is_own)
    if variable.is_on_nodes:
        is_input &= links.node != links.neighbour
    if variable.levels is not None:
        is_input &= variable.levels[links.neighbour] < variable.levels[links.node]
    link = np.flatnonzero(is_input)
    hashes = variable.hashes(rows[link])
    # Several links may lead to one input.
    once = np.sort(np.unique(mix(hashes + links.node[link]), return_index=True)[1])
    link, hashes = link[once], hashes[once]
    group = mix(mix(links.node[link]) + links.type[link])
    if variable.categories is not None:
        group = mix(group + variable.categories[rows[link]])
    return link, hashes, group
