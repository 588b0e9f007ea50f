"""Finding where an expression puts nodes or relationships in order, which Neo4j does by their ids.

Each shard has ids of its own, so such a query would give other rows than on the source.
"""

import re
from collections.abc import Iterable

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.stores.neo4j.reach import text

# What a part of an expression is reduced to, if its value has a node or a relationship in it.
_ENTITY, _OTHER = "§", "0"
_PASSING = re.compile(
    r"(?i)|coalesce|collect\w*|head|last|tail|reverse|reduce|nullIf|nodes|relationships"
    r"|(start|end)Node|(all)?shortestPaths?|coll\.(distinct|flatten|insert|remove)"
)
_ORDERING = re.compile(r"(?i)min|max|coll\.(sort|min|max)")
_INNERMOST = re.compile(
    r"(?P<function>[A-Za-z_][\w.]*)?\((?P<arguments>[^][(){}]*)\)"
    r"|(?P<base>[\w§])?\[(?P<items>[^][(){}]*)]"
    r"|(?P<kind>\w+ )?\{(?P<body>[^][(){}]*)}"
)
_CASE = re.compile(r"\bCASE ((?:(?!\bCASE ).)*?) END\b")
_NOT_A_VALUE = re.compile(r" (?:AND|X?OR|IN|IS|[<>=~!]+) |^NOT |§:")


def by_id() -> RefusedError:
    return RefusedError(
        "the query sorts or compares nodes or relationships, which Neo4j does by their ids, but "
        "each shard has ids of its own. Use a key."
    )


class EntityValues:
    """Tells which of one query's expressions have a node or a relationship in their value."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        """The keys under which any of the query's maps has one."""

    def has_entity(self, expression: str, entities: Iterable[str], nodes: Iterable[str]) -> bool:
        """`entities` are the variables that have one, and `nodes` those that are a single node.

        It refuses an expression that orders them.
        """
        names = set(entities)
        for name in nodes:  # Its subscript is a property.
            expression = re.sub(rf"(?<![\w.$]){name}\[", f"{_OTHER}[", expression)
        for variable in (r"\((\w+)\)<?-[-[]", r"(?:[-\]]->?|MATCH )\((\w+)\)", r"\)<?-\[(\w+)"):
            names.update(re.findall(variable, expression))  # Those of a subquery's patterns.
        for item in re.finditer(r"[([, ](?<!WHERE )(\w+) IN ", expression):
            rest = expression[item.end() : text.closing(expression, item.end())]
            is_declared = expression[item.start()] != " " or expression[item.start() - 1] == ","
            if is_declared and self._reduced(text.split(rest, r" WHERE | \| ")[0], names):
                names.add(item[1])
        return self._reduced(expression, names)

    def _reduced(self, expression: str, names: set[str]) -> bool:
        """Reduce the expression from its innermost brackets outwards."""
        marked = re.sub(
            r"(?<![\w.$:])(\w+)\b(?!: |\()",
            lambda w: _ENTITY if w[0] in names else w[0],
            expression,
        )
        while (inner := _INNERMOST.sub(self._bracket, marked)) != marked:
            marked = inner
        return self._flat(marked)

    def _bracket(self, found: re.Match[str]) -> str:
        if (arguments := found["arguments"]) is not None:
            function = found["function"] or ""
            has_entity = self._flat(arguments)
            if has_entity and _ORDERING.fullmatch(function):
                raise by_id()
            has_entity &= bool(_PASSING.fullmatch(function))
        elif (items := found["items"]) is not None:
            has_entity = self._flat(items)
            if found["base"]:
                return found["base"]
        elif found["kind"] in ("EXISTS ", "COUNT ", "COLLECT "):
            clauses = re.split(
                r"\b(MATCH|WHERE|WITH|UNWIND|RETURN|ORDER BY|SKIP|LIMIT) ", found["body"]
            )
            values = [(k, self._flat(v)) for k, v in zip(clauses[1::2], clauses[2::2], strict=True)]
            if ("ORDER BY", True) in values:
                raise by_id()
            has_entity = found["kind"] == "COLLECT " and ("RETURN", True) in values
        else:
            entries = (entry.partition(": ") for entry in found["body"].split(", "))
            keys = {key for key, _, value in entries if self._flat(value)}
            self._keys |= keys
            return f"{found['kind'] or ''}{_ENTITY if keys else _OTHER}"
        return _ENTITY if has_entity else _OTHER

    def _flat(self, expression: str) -> bool:
        """The same for text without brackets, which may be a list's items or a comprehension."""
        # A map projection leaves its node's mark before its own.
        expression = re.sub(r"§([§0])", r"\1", expression)
        expression = re.sub(
            r"§((?:\.\w+)+)",
            lambda path: _ENTITY if set(path[1][1:].split(".")) <= self._keys else _OTHER,
            expression,
        )
        if re.search(r"§ [<>]=? §", expression):
            raise by_id()
        while found := _CASE.search(expression):
            results = re.findall(r"(?:THEN|ELSE) (.*?)(?= WHEN | ELSE |$)", found[1])
            expression = expression.replace(
                found[0], _ENTITY if any(map(self._flat, results)) else _OTHER
            )
        *_, value = expression.split(" | ")
        value = re.sub(r"^\S+ IN (.*) WHERE .*", r"\1", value)
        return any(_ENTITY in part and not _NOT_A_VALUE.search(part) for part in value.split(", "))
