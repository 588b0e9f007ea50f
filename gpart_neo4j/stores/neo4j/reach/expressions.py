"""The reach of an expression. A plan shows a subquery inside an expression only as its text."""

import re
from dataclasses import replace

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.stores.neo4j.reach import text
from gpart_neo4j.stores.neo4j.reach.patterns import CHAIN, RELATIONSHIP, Leaf, Matcher, Pattern
from gpart_neo4j.stores.neo4j.reach.query_text import QueryText
from gpart_neo4j.stores.neo4j.reach.scope import Binding, Scope, nodes_in
from gpart_neo4j.stores.neo4j.reach.traversal import Traversal

_TOKEN = re.compile(
    rf"(?<![\w.:$])(?:(?P<function>getDegree|shortestPath|allShortestPaths)\((?P<argument>{CHAIN})\)"
    r"|(?P<match>MATCH )|(?P<forget>(?<!STARTS )(?<!ENDS )WITH |UNION )"
    r"|AS (?P<alias>\w+)|(?P<item>\w+) IN "
    r"|(?P<unknown>CALL |NEXT |(?:getDegree|shortestPath|allShortestPaths)\())"
    rf"|(?P<path>\){RELATIONSHIP}\()|(?P<open>[({{[])|(?P<close>[])}}])"
)
_NEXT_CLAUSE = r"(?<!STARTS)(?<!ENDS) (?:OPTIONAL MATCH|MATCH|WITH|RETURN|UNWIND|UNION|CALL) "


class ExpressionReader:
    """Adds the steps for the patterns in one expression.

    A variable that the expression declares may hold any node that the expression has seen so far.
    """

    def __init__(
        self,
        traversal: Traversal,
        query: QueryText,
        scope: Scope,
        expression: str,
        path: frozenset[int],
    ) -> None:
        """`path` has the nodes of the path that the expression is a predicate of, if any."""
        self._traversal, self._query, self._scope = traversal, query, scope
        self.holds = nodes_in(expression, scope) | path
        """The steps that have every node in the expression's value."""
        self._declared: set[str] = set()
        _require_no_iterated_pattern(expression)
        self._visible: list[set[str]] = [set()]
        position = 0
        while token := _TOKEN.search(expression, position):
            position = self._read(token, expression)

    def _read(self, token: re.Match[str], expression: str) -> int:
        """Handle one token, and return where to go on."""
        if token["function"]:
            self._match([token["argument"]], "", are_bound=True)
        elif token["match"]:
            rest = expression[token.end() : text.closing(expression, token.end())]
            chains, _, where = text.split(rest, _NEXT_CLAUSE)[0].partition(" WHERE ")
            self._match([re.sub(r"^\w+ = ", "", c) for c in text.split(chains, ",")], where)
            return token.end() + len(chains)
        elif name := token["alias"] or token["item"]:
            self._declare(name)
        elif token["forget"]:
            self._visible[-1].clear()
        elif token["open"]:
            self._visible.append(set())
        elif token["close"] and len(self._visible) > 1:
            self._visible.pop()
        elif token["unknown"] or (token["path"] and not self._is_known_path(token["path"])):
            raise text.unreadable(text.unmask(expression))
        return token.end()

    def _is_known_path(self, relationship: str) -> bool:
        """Whether an arrow only spells a path out of variables that have been matched."""
        name = re.findall(RELATIONSHIP, relationship)[0][1]
        return name in self._scope or name in self._declared

    def _match(self, chains: list[str], where: str, are_bound: bool = False) -> None:
        pattern = Pattern(conditions=text.conjuncts(where))
        names = []
        for chain in chains:
            first, edges = pattern.add_chain(chain)
            names += [first, *(edge.target for edge in edges)]
            pattern.parts += [replace(edge, is_into=True) for edge in edges]
        bound = {n: known for n in names if (known := self._binding(n, are_bound))}
        pattern.scope = bound
        ends = {end for edge in pattern.edges for end in (edge.source, edge.target)}
        pattern.parts += [Leaf(n) for n in dict.fromkeys(names) if n not in {*bound, *ends}]
        matched = Matcher(self._traversal, pattern).scope
        for name, known in matched.items():
            self.holds |= known.holds
            if not are_bound and name not in bound:
                self._declare(name)

    def _binding(self, name: str, is_bound: bool) -> Binding | None:
        """What a pattern's node is bound to. Taking a bound one for a new one only widens."""
        outer = self._scope.get(name)
        if any(name in names for names in self._visible):
            return Binding(self.holds | (outer.holds if outer else frozenset()))
        if is_bound and not name.startswith("_anonymous"):
            is_outer = outer and name not in self._declared
            return Binding(outer.holds if outer and is_outer else self.holds)
        return Binding(outer.holds) if outer and self._query.declares_once(name) else None

    def _declare(self, name: str) -> None:
        self._declared.add(name)
        self._visible[-1].add(name)


def _require_no_iterated_pattern(expression: str) -> None:
    """Refuse a reduction that may feed a pattern with what that pattern found in the last round."""
    for reduction in re.finditer(r"(?i)reduce\((\w+) = ", expression):
        arguments = expression[reduction.end() : text.closing(expression, reduction.end())]
        body = " ".join(text.split(arguments, r" \| ")[1:])
        has_pattern = re.search(r"\b(?:MATCH |getDegree\(|(?i:shortestPaths?)\()", body)
        # In `total + COUNT { ... }` it only goes into the result. Inside a call, a list or a
        # subquery, it may go into a pattern.
        starts = (found.end() for found in re.finditer(r"\w\(|[{[]", body))
        inside = " ".join(body[start : text.closing(body, start)] for start in starts)
        if has_pattern and re.search(rf"(?<![\w.$]){reduction[1]}\b", inside):
            raise RefusedError(
                "the query's reduce() may follow a pattern further in each round, so gpart cannot "
                "bound it. Use a pattern of variable length instead."
            )
