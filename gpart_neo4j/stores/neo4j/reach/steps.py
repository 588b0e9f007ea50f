"""A query's reach: the steps that find every node and relationship which its answer depends on.

Each step gives a set of nodes, and names earlier steps by their position. A set may hold more than
the query visits, but never less. Conditions and values are masked Cypher (see `text`), in which
`n` is the step's node, `r` its relationship, and `_s3` the set of step 3.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gpart_neo4j.stores.neo4j.reach.text import unmask_name

type Direction = Literal["out", "in", "both"]


class Hop(NamedTuple):
    """The relationships that lead from a node to the next. No types means any type."""

    types: tuple[str, ...]
    direction: Direction

    def reversed(self) -> "Hop":
        opposite: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
        return Hop(self.types, opposite[self.direction])

    @classmethod
    def covering(cls, hops: Iterable["Hop"]) -> "Hop":
        """One hop that follows every relationship that any of `hops` follows."""
        types, directions = zip(*hops, strict=True)
        names = sorted({name for own in types for name in own}) if all(types) else ()
        return cls(tuple(names), directions[0] if len(set(directions)) == 1 else "both")


class Lookup(NamedTuple):
    """A condition that an index can serve: the node's property is in a list of values."""

    property: str
    values: str
    depends_on_nodes: bool


@dataclass(frozen=True)
class Scan:
    """The nodes of the whole graph that have all the labels and meet the conditions."""

    labels: tuple[str, ...]
    conditions: tuple[str, ...] = ()
    lookup: Lookup | None = None
    is_unique: bool = False
    """Whether a constraint allows only one node for each value."""

    @property
    def depends_on_nodes(self) -> bool:
        return bool(self.lookup and self.lookup.depends_on_nodes)


@dataclass(frozen=True)
class RelationshipScan:
    """The ends of the whole graph's relationships that meet the conditions."""

    hop: Hop
    conditions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Expand:
    """The nodes one hop from `source`. A shard needs all those relationships."""

    source: int
    hop: Hop
    labels: tuple[str, ...] = ()
    """The labels that the far end must have."""
    conditions: tuple[str, ...] = ()
    into: int | None = None
    """A set that the far end must be in. It is then enough if either end is whole."""


@dataclass(frozen=True)
class Closure:
    """The nodes within `depth` hops of `source`, or within any number. An `Expand` follows it."""

    source: int
    hop: Hop
    depth: int | Literal["radius"] | None
    """`radius` is one less than the radius that the search for shortest paths has got to."""


@dataclass(frozen=True)
class Filter:
    """The nodes of `source` that meet the conditions."""

    source: int
    conditions: tuple[str, ...]


@dataclass(frozen=True)
class Top:
    """The first `limit` nodes of `source` in a sort order, and those that tie with them."""

    source: int
    order: tuple[tuple[str, str], ...]
    """Pairs of an expression and `ASC` or `DESC`."""
    limit: str


@dataclass(frozen=True)
class Union:
    """The nodes that are in any of `sources`."""

    sources: tuple[int, ...]


type Step = Scan | RelationshipScan | Expand | Closure | Filter | Top | Union


class Search(NamedTuple):
    """A search for shortest paths, from both ends, whose radius grows until the two sides meet."""

    source: int
    target: int
    hop: Hop
    max_hops: int | None
    finds_cycles: bool
    """Whether the path from a node to itself may be a cycle, of any length."""
    balls: tuple[tuple[int, int], ...]
    """For each side, its nodes before and after the last hop. If equal, there are no more."""


class Start(NamedTuple):
    """The lookup `(:label {property: $parameter})` by which a call is routed."""

    label: str
    property: str
    parameter: str


@dataclass(frozen=True)
class Reach:
    """All that a read query can depend on, for any values of its parameters."""

    steps: tuple[Step, ...]
    searches: tuple[Search, ...]
    parameters: frozenset[str]
    """The names of the query's parameters."""
    lists_names: bool
    """Whether the query reads labels or properties without naming them, as `labels(n)` does."""
    literals: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The values in the query's text, which the steps take as further parameters."""

    @cached_property
    def scans(self) -> list[int]:
        """The positions of the scans. A call runs at the home of the first node that they find."""

        def rank(step: Step) -> tuple[bool, ...]:
            if not isinstance(step, Scan):
                return True, True, True
            return step.depends_on_nodes, not step.is_unique, not step.lookup

        found = [i for i, s in enumerate(self.steps) if isinstance(s, Scan | RelationshipScan)]
        return sorted(found, key=lambda i: rank(self.steps[i]))

    @property
    def start(self) -> Start | None:
        """The scan by which a call is routed, if it is a lookup by one parameter."""
        return start_of(self.steps[self.scans[0]]) if self.scans else None


def for_any_other_parameters(reach: Reach) -> Reach | None:
    """A wider reach that depends on the start's parameter alone, if it has no other scan."""
    if not (start := reach.start) or len(reach.scans) > 1 or reach.searches:
        return None

    def is_fixed(cypher: str) -> bool:
        return set(map(unmask_name, re.findall(r"\$(\w+)", cypher))) <= {start.parameter}

    steps, is_widened = [], False
    for step in reach.steps:
        if isinstance(step, Scan | Expand | Filter):
            kept = tuple(filter(is_fixed, step.conditions))
            is_widened |= kept != step.conditions
            step = replace(step, conditions=kept)
        elif isinstance(step, Top) and (is_widened or not is_fixed(f"{step.order} {step.limit}")):
            step, is_widened = Filter(step.source, ()), True
        steps.append(step)
    return replace(reach, steps=tuple(steps))


def label_choices(step: Scan | Expand) -> list[list[str]]:
    """Lists of labels, of each of which the step's nodes have at least one."""
    unions = [c[2:].split("|") for c in step.conditions if re.fullmatch(r"n:\w+(\|\w+)+", c)]
    return [*([label] for label in step.labels), *(list(map(unmask_name, u)) for u in unions)]


def start_of(step: Step) -> Start | None:
    """The step as a lookup by one parameter, if it is that."""
    if isinstance(step, Scan) and step.labels and step.lookup:
        found = re.fullmatch(r"\[\$(\w+)]", step.lookup.values)
        return found and Start(step.labels[0], step.lookup.property, unmask_name(found[1]))
    return None
