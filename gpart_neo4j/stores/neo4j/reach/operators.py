"""The operators of a plan, and the patterns that their `Details` spell.

That text is no stable interface, so whatever does not parse widens the reach or refuses the query.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.reach import text
from gpart_neo4j.stores.neo4j.reach.patterns import CHAIN, Edge, Leaf, Pattern
from gpart_neo4j.stores.neo4j.reach.scope import Scope, extended

_NODE_SCAN = re.compile(
    "AllNodesScan|NodeByLabelScan|(Union|Intersection|Subtraction)NodeByLabelsScan"
    "|DynamicLabelNodeLookup"
)
_NODE_INDEX = re.compile(r"(Multi)?Node(Unique)?Index(Seek(ByRange)?|(Contains|EndsWith)?Scan)")
_RELATIONSHIP_SCAN = re.compile(
    "(Dynamic)?(Directed|Undirected)(AllRelationshipsScan|UnionRelationshipTypesScan"
    "|Relationship(Type(Scan|Lookup)|(Unique)?Index(Seek(ByRange)?|(Contains|EndsWith)?Scan)))"
)
_EXPANSIONS = ("Expand", "VarLengthExpand")
_JOINS = ("CartesianProduct", "NodeHashJoin", "ValueHashJoin")
_DEGREE = re.compile(r"\bgetDegree\(\((.+?)\)(<?-)(?:\[:(.+?)])?(->?)\(\)\)", re.S)
_INDEX = r"(?:UNIQUE |\w+ INDEX )"
_COMPARISON = r"(\w+) (=|IN|[<>]=?|(?:STARTS|ENDS) WITH|CONTAINS) (.+)|(\w+) IS NOT NULL"


@dataclass(frozen=True)
class Operator:
    name: str
    is_into: bool
    """Whether it joins two nodes that have both been found."""
    details: str
    """Masked, and without the marks of cached properties."""
    identifiers: frozenset[str]
    children: tuple["Operator", ...]

    @classmethod
    def of(cls, plan: Mapping[str, Any]) -> "Operator":
        name, _, mode = plan["operatorType"].partition("@")[0].partition("(")
        identifiers = frozenset(map(text.mask, plan["identifiers"]))
        # Each of this operator's predicates has a line of its own.
        line_break = " ; " if name == "StatefulShortestPath" else " "
        details = text.mask(
            _DEGREE.sub(_quoted_degree, plan["args"].get("Details", "")), line_break
        )
        if "cache" not in identifiers:
            details = re.sub(r"\bcache[NR]?(?:FromStore)?\[(\w+\.\w+)]", r"\1", details)
        children = tuple(map(cls.of, plan.get("children", ())))
        return cls(name.removeprefix("Partitioned"), "Into" in mode, details, identifiers, children)

    @property
    def is_part_of_pattern(self) -> bool:
        return self.name in ("Argument", "Filter", *_EXPANSIONS, *_JOINS) or any(
            kind.fullmatch(self.name) for kind in (_NODE_SCAN, _NODE_INDEX, _RELATIONSHIP_SCAN)
        )

    def edges(self) -> Iterator[Edge]:
        """The relationships that this operator and those below it follow, in the plan's order."""
        for child in self.children:
            yield from child.edges()
        if self.name in _EXPANSIONS:
            yield from expansion(self, {}).edges


def _quoted_degree(call: re.Match[str]) -> str:
    """Neo4j prints the names in a `getDegree` without quotes."""
    node, left, name, right = call.groups("")
    node = node if re.fullmatch(text.QUOTED_NAME, node) else cypher.quote(node)
    # A type that it may have escaped is taken for any type.
    named = f"[:{cypher.quote(name)}]" if re.fullmatch(r"[^`\\]+", name) else ""
    return f"getDegree(({node}){left}{named}{right}())"


def pattern(root: Operator, arguments: Scope, scope_of: Callable[[Operator], Scope]) -> Pattern:
    """The pattern that `root` and the operators below it match. `scope_of` reads any others."""
    found = Pattern()

    def add(operator: Operator) -> None:
        if operator.name == "CacheProperties":
            add(operator.children[0])
        elif not operator.is_part_of_pattern:
            found.scope = extended(found.scope, scope_of(operator))
        else:
            for child in operator.children:
                add(child)
            if not operator.children:
                own = operator.identifiers if operator.name == "Argument" else arguments
                found.scope = extended(
                    found.scope, {n: arguments[n] for n in own if n in arguments}
                )
            _add_details(found, operator)

    add(root)
    return found


def expansion(operator: Operator, scope: Scope) -> Pattern:
    """The pattern of one operator that follows relationships."""
    found = Pattern(scope)
    _add_expansion(found, operator)
    return found


def counted_pattern(chains: str) -> Pattern:
    """The pattern whose matches an operator takes from the count store."""
    found = Pattern()
    for chain in text.split(chains, ","):
        first, edges = found.add_chain(chain)
        found.parts += [Leaf(first), *edges]
    return found


def _add_details(found: Pattern, operator: Operator) -> None:
    name, details = operator.name, operator.details
    if name in ("Filter", "ValueHashJoin"):
        found.add_predicate(details)
    elif name == "NodeHashJoin":
        found.joined += text.split(details, ",")
    elif name in _EXPANSIONS:
        _add_expansion(found, operator)
    elif _NODE_SCAN.fullmatch(name):
        node, labels = text.parse(r"(\w+)(?::(.+))?", details).groups("")
        is_conjunction = re.fullmatch(r"[\w&!]*", labels)
        each = filter(None, labels.split("&")) if is_conjunction else [labels]
        found.parts.append(Leaf(node, tuple(f"{node}:{label}" for label in each)))
        found.expressions.append(labels)
    elif _NODE_INDEX.fullmatch(name):
        seeks = text.split(details, ",")
        for seek in seeks if name.startswith("Multi") else seeks[:1]:
            if not re.fullmatch(r"\w+\.\w+", seek):  # A property that the index provides.
                parts = text.parse(rf"{_INDEX}(\w+):(\w+)\([^)]*\) WHERE (.+)", seek)
                conditions = _index_conditions(found, parts[1], parts[3])
                conditions.append(f"{parts[1]}:{parts[2]}")
                found.parts.append(Leaf(parts[1], tuple(conditions), seek.startswith("UNIQUE")))
    elif _RELATIONSHIP_SCAN.fullmatch(name):
        _add_relationship_scan(found, details)


def _add_expansion(found: Pattern, operator: Operator) -> None:
    parts = text.parse(
        rf"(?:\w+ = )?(?P<chain>{CHAIN})(?: \w+)?(?: WHERE (?P<where>.+))?", operator.details
    )
    _, edges = found.add_chain(parts["chain"])
    edge, where, is_shortest = edges[0], parts["where"], operator.name == "ShortestPath"
    is_single = operator.name in ("Expand", "OptionalExpand")
    found.parts.append(
        replace(
            edge,
            is_single=is_single,
            is_into=operator.is_into or is_shortest,
            # The shortest path that meets a condition may be longer than the shortest of all.
            is_shortest=is_shortest and not where,
        )
    )
    if where and is_single:
        found.add_predicate(where)
    elif where:
        found.path_predicates.append((edge.name, where))


def _add_relationship_scan(found: Pattern, details: str) -> None:
    left, types, right, where = text.parse(
        rf"{_INDEX}?(\(\w*\)<?-(?:\[\w*)?)(.*?)(]?->?\(\w*\))(?: WHERE (.+))?",
        text.split(details, ",")[0],
    ).groups()
    named = re.fullmatch(r"(:[\w|]+)?(?:\([\w, ]*\))?", types)
    first, (edge,) = found.add_chain(left + (named[1] or "" if named else "") + right)
    found.parts += [Leaf(first), edge]
    if not named:
        found.conditions.append(text.UNKNOWN_VALUE)
        found.expressions.append(types)
    if where:
        found.conditions += _index_conditions(found, edge.name, where)


def _index_conditions(found: Pattern, name: str, where: str) -> list[str]:
    """An index's predicates, which name only properties, as conditions on the variable."""
    found.expressions.append(where)
    conditions = []
    for predicate in text.split(where, " AND "):
        if not (parts := re.fullmatch(_COMPARISON, predicate)):
            return [text.UNKNOWN_VALUE]
        key, comparison, value, present = parts.groups()
        value = value if present or re.fullmatch(r"\$?\w+", value) else f"({value})"
        conditions.append(
            f"{name}.{predicate}" if present else f"{name}.{key} {comparison} {value}"
        )
    return conditions


def max_hops(shape: str, relationships: int) -> int | None:
    """An upper bound on the length of a quantified pattern with so many relationships, if any."""
    bounds = re.findall(r"\{(?:\d*, ?)?(\d*)", shape)
    if "*" in shape or "+" in shape or "" in bounds:
        return None
    return relationships * max(map(int, bounds), default=1)
