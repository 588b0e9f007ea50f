"""What only a query's own text tells: its literals, and what it calls, names and sorts by."""

import re
from collections.abc import Iterator
from typing import Any

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.graph.entities import MARK_PROPERTIES
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.reach import text

MAX_CHARACTERS = 100_000

# The numbers that only a literal can give: bounds of paths, row limits and the language's version.
_FIXED_NUMBER = (
    r"\{\s*\d*\s*,?\s*\d*\s*}|(?:\*|\.\.?)\s*\d+"
    r"|\b(?i:LIMIT|SKIP|OFFSET|SHORTEST|ANY|CYPHER)\s+\d+"
)
_TOKEN = re.compile(
    rf"(?P<string>{text.STRING})|{text.COMMENT}|{text.QUOTED_NAME}|{_FIXED_NUMBER}"
    rf"|(?P<number>(?:0|[1-9][0-9]*)(?:\.[0-9]+)?)(?!\w|\.\d)|\$?{text.WORD}",
    re.S,
)
_STRINGS = re.compile(rf"{text.COMMENT}|{text.QUOTED_NAME}|(\b[sS])?({text.STRING})", re.S)
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "n": "\n", "r": "\r", "t": "\t"}
_BUILT_IN_NAMESPACES = frozenset(
    "coll date datetime duration localdatetime localtime point string time vector".split()  # noqa: SIM905  # Shorter.
)
_BEFORE_A_LIST = {"AND", "DISTINCT", "ELSE", "IN", "OR", "RETURN", "THEN", "UNWIND", "WITH"}
_CLAUSE = r"(?i:\b(?:LIMIT|SKIP|OFFSET|WHERE|WITH|RETURN|OPTIONAL|MATCH|UNWIND|CALL|UNION|NEXT)\b)"


def with_parameters(query: str) -> tuple[str, dict[str, Any]]:
    """The query with a parameter for each plain literal, and the values of those parameters.

    A plan hides the values of literals, but shows the names of parameters.
    """
    literals: dict[str, Any] = {}

    def replace(token: re.Match[str]) -> str:
        value = _value(token)
        if value is None:
            return token[0]
        literals[name := f"_gpart_literal{len(literals)}"] = value
        return f" ${name} "

    return _TOKEN.sub(replace, query), literals


def _value(token: re.Match[str]) -> str | int | float | None:
    if number := token["number"]:
        return float(number) if "." in number else int(number) if len(number) < 19 else None
    if token["string"] and set(re.findall(r"\\(.)", token[0], re.S)) <= _ESCAPES.keys():
        return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], token[0][1:-1])
    return None


class QueryText:
    """A query as the user wrote it."""

    def __init__(self, query: str) -> None:
        if len(query) > MAX_CHARACTERS:
            raise RefusedError(
                f"the query has over {MAX_CHARACTERS:,} characters. Pass its values as parameters."
            )
        # Cypher decodes these before it parses, so one could end a string or spell a keyword.
        if re.search(r"(?<!\\)(?:\\\\)*\\u00[0-7]", query):
            raise RefusedError("the query spells an ASCII character with \\u. Use a parameter.")
        for is_interpolated, string in _STRINGS.findall(query):
            rest = re.sub(r"\{(?:(?!(?i:gpart))[\w.$ ])*}", "", string)
            if is_interpolated and "{" in rest:
                raise RefusedError(
                    "the query computes inside an interpolated string, which its plan does not "
                    "show. Join the text with + instead."
                )
        self._masked = text.mask(query)

    @property
    def parameters(self) -> frozenset[str]:
        named = set(re.findall(r"\$ ?(\w+)\b(?! ?\()", self._masked)) - {text.UNKNOWN_VALUE[1:]}
        return frozenset(map(text.unmask_name, named))

    @property
    def lists_names(self) -> bool:
        """Whether the query can see a label or a property that it does not name."""
        listing = r"(?i)\b(?:labels|keys|properties) ?\(|\. ?\*|(?:[:|&!(]|\bIS|\bLABELED) ?%"
        subscripted = re.findall(r"(\w+|[])]) ?\[(?! ?(?:-?\d+ ?[].]|\.\.))", self._masked)
        return (
            re.search(listing, self._masked) is not None
            or self.has_dynamic_names
            or not {word.upper() for word in subscripted} <= _BEFORE_A_LIST
        )

    @property
    def has_dynamic_names(self) -> bool:
        """Whether a label or a type comes from a value, as in `(n:$($label))`."""
        return re.search(r"(?i)\$ ?(?:all|any)? ?\(", self._masked) is not None

    @property
    def has_path_selector(self) -> bool:
        """Whether it has `SHORTEST` or `ANY`. Unlike `shortestPath`, those also find cycles."""
        return re.search(r"(?i)\b(?:SHORTEST|ANY)\b(?! ?\( ?\w+ IN )", self._masked) is not None

    @property
    def unwinds_only_values(self) -> bool:
        """Whether no list that the query unwinds has a pattern, a subquery or an order in it."""
        rests = re.split(r"(?i)\bUNWIND\b", self._masked)[1:]
        lists = " ".join(part for rest in rests for part in text.split(rest, r"(?i: AS )")[:1])
        return re.search(r"[{<>]|\) ?-", lists) is None

    def require_portable(self) -> None:
        """Refuse what means something else on a shard than on the source."""
        if found := re.match(
            r"(?i)(?:CYPHER\b(?: \d+| \w+ ?= ?\w+)* )?(EXPLAIN|PROFILE)\b", self._masked
        ):
            raise RefusedError(f"{found[1].upper()} describes one database. Run it on one.")
        if re.search(r"(?i)(?:^(?:CYPHER \S+ )?|\{ ?|\bUNION (?:ALL )?)USE \w", self._masked):
            raise RefusedError("the query chooses a database with USE, but gpart chooses it.")
        for name in re.findall(r"(?<![\w$])((?:\w+ ?\. ?)*\w+) ?\(", self._masked):
            *namespace, function = (text.unmask_name(w).lower() for w in re.findall(r"\w+", name))
            if not namespace and function in ("id", "elementid"):
                raise RefusedError(
                    f"the query calls {name}(), but each shard has ids of its own. Use a key."
                )
            if namespace and namespace[0] not in _BUILT_IN_NAMESPACES:
                raise RefusedError(
                    f"the query calls {name}(), and gpart cannot tell what a procedure or a "
                    "plugin's function reads."
                )
        for word in re.findall(r"[.:|&!{,] ?(\w+)", self._masked):
            if word in MARK_PROPERTIES or cypher.is_own_label(word):
                raise RefusedError(f"the query names {word!r}, which is gpart's and is not data.")

    def sorted_names(self) -> Iterator[str]:
        """What each `ORDER BY` sorts by. A plan has no sort where a scan gives the order."""
        for order in re.finditer(r"(?i)\bORDER BY ", self._masked):
            rest = self._masked[order.end() : text.closing(self._masked, order.end())]
            for key in text.split(next(iter(text.split(rest, _CLAUSE)), ""), "[,;]"):
                yield re.sub(r"(?i) (?:ASC|DESC)(?:ENDING)?$", "", key)

    def declares_once(self, name: str) -> bool:
        """Whether every use of a masked name is certain to mean the same variable."""
        uses = [use.start() for use in re.finditer(rf"(?<![\w.$]){name}\b", self._masked)]
        if not uses:
            return name.startswith("anon_")
        before, between = self._masked[: uses[0]], self._masked[uses[0] : uses[-1]]
        is_nested = any(before.count(a) > before.count(b) for a, b in ("{}", "[]"))
        if is_nested or re.search(r"(?i)\b(?:UNION|CALL|NEXT)\b", between):
            return False
        projections = re.compile(r"(?i)(?<!STARTS )(?<!ENDS )\bWITH (?:DISTINCT )?")
        for found in projections.finditer(self._masked, uses[0], uses[-1]):
            rest = self._masked[found.end() :]
            items = text.split(text.split(rest, rf"(?i:\bORDER BY\b)|{_CLAUSE}")[0], ",")
            if found.end() + len(", ".join(items)) < uses[-1] and not {name, "*"} & set(items):
                return False
        return True
