"""Working out a query's reach from the plan that `EXPLAIN` gives.

Every plan for a query gives the same rows. So if a shard has all that one plan reads on the
source, the query has the source's rows there, whichever plan the shard then chooses.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.stores.neo4j.reach import operators, text
from gpart_neo4j.stores.neo4j.reach.expressions import ExpressionReader
from gpart_neo4j.stores.neo4j.reach.operators import Operator
from gpart_neo4j.stores.neo4j.reach.ordering import EntityValues, by_id
from gpart_neo4j.stores.neo4j.reach.patterns import NODE, RELATIONSHIP, Matcher, Pattern, hop_of
from gpart_neo4j.stores.neo4j.reach.query_text import QueryText
from gpart_neo4j.stores.neo4j.reach.scope import UNKNOWN, Binding, Scope, Value, extended, value_of
from gpart_neo4j.stores.neo4j.reach.steps import Hop, Reach, Top
from gpart_neo4j.stores.neo4j.reach.traversal import Traversal

_KEEPING_ROWS = re.compile(
    "ProduceResults|CacheProperties|Eager|(Partial)?Sort|PreserveOrder|ArgumentTracker|NonFuseable"
    "|NullifyMetadata|EmptyRow|EmptyResult"
)
_CHOOSING_ROWS = re.compile(
    "Optional|Anti|(Exhaustive)?Limit|Skip|PartialTop|Triadic(Build|Filter)"
)
# What a predicate on a path calls the two ends of each of its relationships.
_STEP_ENDS = ("FROM", "TO")
_GROUPING = re.compile("(Ordered)?Distinct|(Eager|Ordered)Aggregation")
_APPLYING = re.compile("((Anti)?Conditional)?Apply|TriadicSelection")
_TESTING = re.compile("(Let)?(SelectOr)?(Anti)?SemiApply")
_COMBINING = re.compile("(Ordered)?Union|Node(Left|Right)OuterHashJoin")


def reach_of_plan(plan: Mapping[str, Any], query: QueryText) -> Reach:
    reader = _PlanReader(query)
    reader.rows(Operator.of(plan), {})
    if (reader.entities - reader.others).intersection(query.sorted_names()):
        raise by_id()
    steps, searches = reader.traversal.steps, reader.traversal.searches
    return Reach(tuple(steps), tuple(searches), query.parameters, query.lists_names)


@dataclass(frozen=True)
class _Rows:
    """What is known of the rows that an operator gives."""

    scope: Scope
    exact: str | None = None
    """A node whose set has only nodes that are in some row. Only such a set can be cut short."""


class _PlanReader:
    """Walks a plan from its leaves up, and adds the steps for each operator."""

    def __init__(self, query: QueryText) -> None:
        self._query, self.traversal = query, Traversal(finds_cycles=query.has_path_selector)
        self._values = EntityValues()
        self.entities: set[str] = set()
        """The names that mean a node or a relationship somewhere, and `others` something else."""
        self.others: set[str] = set()

    def rows(self, operator: Operator, arguments: Scope) -> _Rows:
        """`arguments` are the variables that an enclosing `Apply` passes in."""
        rows = self._rows(operator, arguments)
        unknown = {
            name: arguments.get(name) or Binding(frozenset([UNKNOWN]))
            for name in operator.identifiers - rows.scope.keys()
        }
        for name, known in rows.scope.items():
            (self.entities if known.has_ids else self.others).add(name)
        return replace(rows, scope={**rows.scope, **unknown})

    def _rows(self, operator: Operator, arguments: Scope) -> _Rows:
        name, details = operator.name, operator.details
        if operator.is_part_of_pattern:
            return self._pattern(operator, arguments)
        if name.endswith("CountFromCountStore"):
            counted = text.parse(r"count\( (.+) \) AS (\w+)", details)
            Matcher(self.traversal, operators.counted_pattern(counted[1]))
            return _Rows(extended(arguments, {counted[2]: Binding()}))
        first = (
            self.rows(operator.children[0], arguments) if operator.children else _Rows(arguments)
        )
        if len(operator.children) == 2:
            return _Rows(self._binary(operator, first.scope, arguments))
        if name.endswith(("Sort", "Top")):
            keys = re.findall(r"(\w+) (?:ASC|DESC)\b", details)
            if any(first.scope[key].has_ids for key in keys if key in first.scope):
                raise by_id()
        if _KEEPING_ROWS.fullmatch(name):
            return first
        if name == "Projection":
            return replace(first, scope=extended(first.scope, self._items(details, first.scope)))
        if name == "Top":
            return _Rows(self._top(details, first))
        return _Rows(self._unary(operator, first.scope, arguments))

    def _unary(self, operator: Operator, scope: Scope, arguments: Scope) -> Scope:
        name, details = operator.name, operator.details
        if _CHOOSING_ROWS.fullmatch(name):
            # Where nothing matches, `Optional` gives a row of its arguments as they came in.
            return extended(arguments, _nullable(scope)) if name == "Optional" else scope
        if _GROUPING.fullmatch(name):
            return extended(self._items(details, scope), arguments)
        if name == "Unwind":
            return extended(scope, self._unwind(details, scope))
        if name == "OptionalExpand":
            return extended(scope, self._match(operators.expansion(operator, scope)).scope)
        if name == "ProjectEndpoints":
            relationship = re.findall(RELATIONSHIP, details)[0][1]
            holds = scope[relationship].holds
            ends = (end for end, _ in re.findall(NODE, details) if end)
            return extended(scope, {end: Binding(holds, is_entity=True) for end in ends})
        if name == "ShortestPath":
            return self._shortest_path(operator, scope)
        if name == "StatefulShortestPath":
            return self._selected_paths(details, scope)
        raise _unknown(operator)

    def _binary(self, operator: Operator, left: Scope, arguments: Scope) -> Scope:
        name, right = operator.name, operator.children[1]
        if _COMBINING.fullmatch(name):
            other = self.rows(right, arguments).scope
            both = {key: left[key] | other[key] for key in left.keys() & other.keys()}
            return _nullable({**left, **other, **both})
        if name == "Repeat":
            return self._repeat(operator, left)
        inner = self.rows(right, left).scope
        if _APPLYING.fullmatch(name):
            return extended(left, inner if name == "Apply" else _nullable(inner))
        if _TESTING.fullmatch(name):
            self._read(operator.details, left)
            return extended(left, {new: Binding() for new in operator.identifiers - left.keys()})
        if name == "RollUpApply":
            collection, item = text.parse(r"(\w+), (\w+)", operator.details).groups()
            return extended(
                left, {collection: Binding(inner[item].holds, has_entity=inner[item].has_ids)}
            )
        raise _unknown(operator)

    def _pattern(self, operator: Operator, arguments: Scope) -> _Rows:
        pattern = operators.pattern(operator, arguments, lambda c: self.rows(c, arguments).scope)
        matcher = self._match(pattern)
        return _Rows(matcher.scope, None if arguments else matcher.exact)

    def _match(self, pattern: Pattern) -> Matcher:
        matcher = Matcher(self.traversal, pattern)
        for expression in pattern.expressions:
            self._read(expression, matcher.scope)
        for relationship, predicate in pattern.path_predicates:
            self._read(predicate, matcher.scope, matcher.scope[relationship].holds)
        return matcher

    def _read(self, expression: str, scope: Scope, path: frozenset[int] = frozenset()) -> Binding:
        """Add the steps that an expression needs, and return what is known of its value."""
        holds = ExpressionReader(self.traversal, self._query, scope, expression, path).holds
        has_entity = self._values.has_entity(
            expression,
            entities=[name for name, known in scope.items() if known.has_ids]
            + [*_STEP_ENDS] * bool(path),
            nodes=[name for name, known in scope.items() if known.is_node],
        )
        is_entity = expression in scope and scope[expression].is_entity
        return Binding(holds, value_of(expression, scope), is_entity, has_entity)

    def _items(self, details: str, scope: Scope) -> Scope:
        """The variables that a projection or a grouping gives."""
        items: Scope = {}
        for item in text.split(details, ","):
            if item in scope:
                items = extended(items, {item: scope[item]})
                continue
            expression, alias = text.parse(r"(.+) AS (\w+)", item).groups()
            items = extended(items, {alias: self._read(expression, scope)})
        return items

    def _unwind(self, details: str, scope: Scope) -> Scope:
        # Neo4j 2026 shows no list whose items go unused, but its length still counts.
        if not details and self._query.unwinds_only_values:
            return {}
        expression, alias = text.parse(r"(.+) AS (\w+)", details).groups()
        listed = self._read(expression, scope)
        value = None if listed.holds else listed.value
        return {alias: replace(listed, value=value and Value("n", value.as_list(flatten=True)))}

    def _top(self, details: str, rows: _Rows) -> Scope:
        """Cut the exact node's set short, if the sort order depends on that node alone."""
        scope, (keys, limit) = rows.scope, text.parse(r"(.+) LIMIT (.+)", details).groups()
        node, count = scope.get(rows.exact or ""), value_of(limit, {})
        if not (rows.exact and node and node.value and count):
            return scope
        order = []
        for key, direction in (each.rsplit(" ", 1) for each in text.split(keys, ",")):
            value = value_of(key, scope)
            if not value or value.domain is not node.value.domain:
                return scope
            order.append((value.expression, direction))
        top = Top(self.traversal.union(node.holds), tuple(order), count.expression)
        narrowed = Binding.of_node(self.traversal.add(top), variables=node.variables)
        return {**scope, rows.exact: narrowed}

    def _shortest_path(self, operator: Operator, scope: Scope) -> Scope:
        pattern = operators.expansion(operator, scope)
        matched = self._match(pattern).scope
        path = Binding(matched[pattern.edges[0].name].holds, has_entity=True)
        return extended(matched, {text.parse(r"(?:(\w+) = )?.*", operator.details)[1] or "": path})

    def _selected_paths(self, details: str, scope: Scope) -> Scope:
        """`SHORTEST k` and `ANY`: all that any path of the pattern's relationships can reach."""
        shape, *lines = (line.rpartition("predicates: ")[2] for line in details.split(" ; "))
        nodes, relationships = re.findall(NODE, shape), re.findall(RELATIONSHIP, shape)
        if not nodes or len(relationships) != shape.count("-["):
            raise text.unreadable(text.unmask(shape))
        inlined = {t[1]: t[2] for line in lines if (t := re.fullmatch(r"(\w+):([\w|]+)", line))}
        hop = Hop.covering(
            hop_of(left, types or inlined.get(name, ""), right)
            for left, name, types, _, right in relationships
        )
        start = next(iter(re.findall(r"expanding from: (\w+)", details)), nodes[0][0])
        if start != nodes[0][0]:
            hop = hop.reversed() if start == nodes[-1][0] else Hop(hop.types, "both")
        max_hops = operators.max_hops(shape, len(relationships))
        walked = frozenset([self.traversal.walk(self.traversal.nodes(scope, start), hop, max_hops)])
        names = {name for name, _ in nodes} | {name for _, name, *_ in relationships}
        found = {name: Binding(walked, is_entity=True) for name in names - {start}}
        self._read(" ".join(lines), scope := extended(scope, found), walked)
        return scope

    def _repeat(self, operator: Operator, scope: Scope) -> Scope:
        """A quantified pattern: its last round starts wherever the earlier ones can end."""
        start, end = text.parse(r"\((\w+)\) \(\.\.\.\)\{.*} \((\w*)\)", operator.details).groups()
        edges = list(operator.children[1].edges())
        if not edges:
            raise _unknown(operator)
        max_hops = operators.max_hops(operator.details, len(edges))
        earlier = self.traversal.walk(
            self.traversal.nodes(scope, start),
            Hop.covering(edge.hop for edge in edges),
            max_hops and max_hops - len(edges),
        )
        entry = extended(scope, {edges[0].source: Binding.of_node(earlier)})
        body = self.rows(operator.children[1], entry).scope
        inner = {
            n: b for n, b in body.items() if n not in scope or b.variables != scope[n].variables
        }
        holds = frozenset([earlier, *(step for known in inner.values() for step in known.holds)])
        names = {end, *inner, *(operator.identifiers - scope.keys())}
        return extended(scope, {name: Binding(holds, is_entity=True) for name in names})


def _nullable(scope: Scope) -> Scope:
    """The scope for rows in which any variable may be null. Only a node's value allows for it."""
    return {
        name: known if known.is_entity else replace(known, value=None)
        for name, known in scope.items()
    }


def _unknown(operator: Operator) -> RefusedError:
    if operator.name.endswith("ProcedureCall"):
        return RefusedError("the query calls a procedure, and gpart cannot tell what that reads.")
    return RefusedError(f"gpart cannot tell what the plan's {operator.name} operator reads.")
