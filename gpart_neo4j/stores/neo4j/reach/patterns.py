"""Patterns: nodes, the relationships between them and conditions on both, which must all match.

A pattern can be matched in any order. Where Neo4j would scan a label or a type, which is cheap on
one server but would borrow all of it on a shard, the pattern is matched from a known node instead.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from gpart_neo4j.stores.neo4j.reach import text
from gpart_neo4j.stores.neo4j.reach.scope import (
    Binding,
    Scope,
    constants,
    extended,
    lookup_of,
    substituted,
    variables_of,
)
from gpart_neo4j.stores.neo4j.reach.steps import (
    Direction,
    Expand,
    Hop,
    Lookup,
    RelationshipScan,
    Scan,
)
from gpart_neo4j.stores.neo4j.reach.traversal import Traversal

NODE = r"\((\w*)((?::\w+)*)\)"
RELATIONSHIP = r"(<?)-(?:\[(\w*)(?::([\w|]+))?(\*\d*(?:\.\.\d*)?)?])?-(>?)"
CHAIN = rf"{NODE}(?:{RELATIONSHIP}{NODE})*"

# With a second of these, `a.key = b` is only part of the condition.
_WEAKER_OPERATOR = r" (?:AND|X?OR|IN|IS|STARTS|ENDS|CONTAINS|[<>=~!]+) "
_anonymous = count()


@dataclass(frozen=True)
class Leaf:
    """A node that the plan finds without following a relationship."""

    name: str
    conditions: tuple[str, ...] = ()
    is_unique: bool = False


@dataclass(frozen=True)
class Edge:
    """A relationship, or a path of them, between two named nodes."""

    source: str
    target: str
    hop: Hop
    name: str
    is_single: bool = True
    max_hops: int | None = 1
    is_into: bool = False
    """Whether the plan has found both ends already."""
    is_shortest: bool = False

    def reversed(self) -> "Edge":
        return replace(self, source=self.target, target=self.source, hop=self.hop.reversed())


@dataclass
class Pattern:
    """The parts of a pattern, in the plan's order, and the variables that it starts with."""

    scope: Scope = field(default_factory=dict)
    parts: list[Leaf | Edge] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)
    """The nodes that both sides of a join find, which are one variable all the same."""
    expressions: list[str] = field(default_factory=list)
    """What is evaluated on a match, and may have patterns of its own."""
    path_predicates: list[tuple[str, str]] = field(default_factory=list)
    """The same for each node or relationship of a path, with the name of its `Edge`."""

    @property
    def edges(self) -> list[Edge]:
        return [part for part in self.parts if isinstance(part, Edge)]

    def add_predicate(self, predicate: str) -> None:
        self.conditions += text.conjuncts(predicate)
        self.expressions.append(predicate)

    def add_chain(self, chain: str) -> tuple[str, list[Edge]]:
        """Read `(a:A)-[r:T]->(b)`: take its labels, and return its first node and its edges."""
        text.parse(CHAIN, chain)
        names = []
        for name, labels in re.findall(NODE, chain):
            names.append(name or _new_name())
            self.conditions += [f"{names[-1]}:{label}" for label in labels.split(":")[1:]]
        found = re.findall(RELATIONSHIP, chain)
        return names[0], list(map(_edge, names, names[1:], found))


def hop_of(left: str, types: str, right: str) -> Hop:
    direction: Direction = "both" if bool(left) == bool(right) else "out" if right else "in"
    return Hop(tuple(sorted(map(text.unmask_name, filter(None, types.split("|"))))), direction)


def _edge(source: str, target: str, relationship: tuple[str, ...]) -> Edge:
    left, name, types, length, right = relationship
    upper = re.split(r"\*|\.\.", length)[-1] if length else "1"
    hop, max_hops = hop_of(left, types, right), int(upper) if upper else None
    return Edge(source, target, hop, name or _new_name(), not length, max_hops)


def _new_name() -> str:
    return f"_anonymous{next(_anonymous)}"


class Matcher:
    """Adds the steps that match a pattern. `scope` then has its variables."""

    def __init__(self, traversal: Traversal, pattern: Pattern) -> None:
        self._traversal, self.scope = traversal, pattern.scope
        leaves = [part for part in pattern.parts if isinstance(part, Leaf)]
        edges = pattern.edges
        declared = [
            *(leaf.name for leaf in leaves),
            *(edge.target for edge in edges if not edge.is_into),
            *(edge.name for edge in edges),
        ]
        ambiguous = {name for name, known in self.scope.items() if known.is_ambiguous} | {
            name
            for name in declared
            if name in self.scope or declared.count(name) > 1 + pattern.joined.count(name)
        }
        self._unused = [c for c in pattern.conditions if not variables_of(c) & ambiguous]
        self._unique = {leaf.name for leaf in leaves if leaf.is_unique}
        self._is_chain = not (self.scope or ambiguous)
        self._last: str | None = None
        for name in self.scope:
            self._narrow(name)
        if ambiguous & set(declared):
            self._match_in_order(pattern.parts)
        else:
            self._unused += [condition for leaf in leaves for condition in leaf.conditions]
            self._match_from_known_nodes([leaf.name for leaf in leaves], edges)

    @property
    def exact(self) -> str | None:
        """The name of a node whose set is certain to hold only nodes that are in some match."""
        return self._last if self._is_chain and not self._unused else None

    def _match_in_order(self, parts: list[Leaf | Edge]) -> None:
        """Follow the plan, since one name means several variables and only its order is safe."""
        for part in parts:
            if isinstance(part, Leaf):
                unused, self._unused = self._unused, [*part.conditions, *self._unused]
                self._scan(part.name)
                self._unused = unused
            else:
                self._follow(part)

    def _match_from_known_nodes(self, leaves: list[str], edges: list[Edge]) -> None:
        ends = [end for edge in edges for end in (edge.source, edge.target)]
        while True:
            unknown = [name for name in dict.fromkeys(leaves + ends) if name not in self.scope]
            keyed = [name for name in unknown if any(self._lookups(name))]
            near = [e for e in edges if e.source in self.scope or e.target in self.scope]
            if keyed and (keyed[0] in leaves or not near):
                self._scan(keyed[0])
            elif near:
                edges.remove(edge := near[0])
                edge = edge if edge.source in self.scope else edge.reversed()
                self._follow(replace(edge, is_into=edge.target in self.scope))
            elif not unknown:
                return
            elif scanned := self._relationship_to_scan(unknown[0], edges):
                edges.remove(scanned)
                self._scan_relationships(scanned)
            else:
                self._scan(unknown[0])

    def _relationship_to_scan(self, name: str, edges: list[Edge]) -> Edge | None:
        """An edge to start from, if more is known of it than of the node `name`."""
        if any(variables_of(condition) == {name} for condition in self._unused):
            edges = [e for e in edges if {e.name} in map(variables_of, self._unused)]
        return next((e for e in edges if e.is_single and name == e.source != e.target), None)

    def _scan(self, name: str) -> None:
        condition, lookup = next(self._lookups(name), ("", None))
        if lookup:
            self._unused.remove(condition)
        step = Scan(self._take_labels(name), self._take({name: "n"}), lookup, name in self._unique)
        self._is_chain &= self._last is None
        self._declare(name, self._traversal.add(step))

    def _scan_relationships(self, edge: Edge) -> None:
        ends = self._traversal.add(RelationshipScan(edge.hop, self._take({edge.name: "r"})))
        self._is_chain = False
        self._declare_relationship(edge, ends)
        for name in (edge.source, edge.target):
            self._declare(name, self._traversal.filter(ends, self._take({name: "n"})))

    def _follow(self, edge: Edge) -> None:
        traversal, source = self._traversal, self._traversal.nodes(self.scope, edge.source)
        into = self._traversal.nodes(self.scope, edge.target) if edge.is_into else None
        self._is_chain &= edge.is_single and into is None and edge.source == self._last
        if edge.is_single:
            names = {edge.name: "r"} | ({} if edge.is_into else {edge.target: "n"})
            labels = () if edge.is_into else self._take_labels(edge.target)
            far = traversal.add(Expand(source, edge.hop, labels, self._take(names), into))
            self._declare_relationship(edge, source, far if into is None else into)
        elif into is None:
            walked = traversal.walk(source, edge.hop, edge.max_hops)
            self._declare_relationship(edge, walked)
            far = traversal.filter(walked, self._take({edge.target: "n"}))
        else:
            far = traversal.between(source, into, edge.hop, edge.max_hops, edge.is_shortest)
            self._declare_relationship(edge, far)
        if into is None:
            self._declare(edge.target, far)

    def _narrow(self, name: str) -> None:
        """Apply the conditions on a variable that the pattern starts with, if it is a node."""
        known = self.scope[name]
        if known.is_node and (conditions := self._take({name: "n"})):
            narrowed = self._traversal.filter(self._traversal.nodes(self.scope, name), conditions)
            self.scope = {**self.scope, name: Binding.of_node(narrowed, variables=known.variables)}

    def _declare(self, name: str, step: int) -> None:
        self.scope, self._last = extended(self.scope, {name: Binding.of_node(step)}), name

    def _declare_relationship(self, edge: Edge, *ends: int) -> None:
        self.scope = extended(self.scope, {edge.name: Binding(frozenset(ends), is_entity=True)})

    def _lookups(self, name: str) -> Iterator[tuple[str, Lookup]]:
        """The conditions that equate a property of the node with known values."""
        others = {other: known for other, known in self.scope.items() if other != name}
        for condition in self._unused:
            for operator in (" = ", " IN "):
                sides = text.split(condition, operator)
                if len(sides) != 2 or len(text.split(condition, _WEAKER_OPERATOR)) > 2:
                    continue
                for own, other in [sides, sides[::-1]][: 2 if operator == " = " else 1]:
                    if found := re.fullmatch(rf"{name}\.(\w+)", own):
                        key = text.unmask_name(found[1])
                        if lookup := lookup_of(key, other, operator == " IN ", others):
                            yield condition, lookup

    def _take_labels(self, name: str) -> tuple[str, ...]:
        found = [c for c in self._unused if re.fullmatch(rf"{name}(?::\w+)+", c)]
        self._unused = [condition for condition in self._unused if condition not in found]
        labels = (label for condition in found for label in condition.split(":")[1:])
        return tuple(dict.fromkeys(map(text.unmask_name, labels)))

    def _take(self, names: dict[str, str]) -> tuple[str, ...]:
        """Take the unused conditions that depend on these variables alone, and rename those."""
        taken = {
            condition: rewritten
            for condition in self._unused
            if (variables := variables_of(condition)) & names.keys()
            and (rewritten := substituted(condition, constants(variables, self.scope) | names))
        }
        self._unused = [condition for condition in self._unused if condition not in taken]
        return tuple(taken.values())
