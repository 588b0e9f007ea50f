"""A reach as one Cypher query, so that Neo4j works out which nodes a call reaches.

On a shard, a probe finds the reached nodes that lack relationships. On the source, it finds all.
"""

import re
from collections.abc import Collection, Iterable, Sequence

from gpart_neo4j.stores.neo4j.reach import text
from gpart_neo4j.stores.neo4j.reach.steps import (
    Closure,
    Expand,
    Filter,
    Hop,
    Reach,
    RelationshipScan,
    Scan,
    Search,
    Step,
    Top,
    Union,
)

FIRST_RADIUS = 2


def wider(radius: int) -> int:
    """The radius at which to go on with a search whose sides have not met."""
    return radius + max(1, radius // 2)


def query(reach: Reach, radius: int, columns: Sequence[str], varying: Collection[str] = ()) -> str:
    """Cypher that returns `columns`, which are masked expressions of the steps' sets.

    To probe many calls at once, name the parameters that are `varying`, and put clauses before
    the query that give each call a row, with a map of those in `_call`.
    """
    clauses, needed = [], _sets_in(" ".join(columns))
    for number in reversed(range(len(reach.steps))):
        if number in needed:
            body = _body(reach.steps[number], radius)
            needed |= (inputs := _sets_in(body))
            imports = ", ".join([*(f"_s{i}" for i in sorted(inputs)), *["_call"] * bool(varying)])
            clauses.append(f"CALL ({imports}) {{ {body} AS _s{number} }}")
    returned = ", ".join(f"{column} AS column{i}" for i, column in enumerate(columns))

    def per_call(parameter: re.Match[str]) -> str:
        name = text.unmask_name(parameter[1])
        return f"_call.{text.mask_name(name)}" if name in varying else parameter[0]

    cypher = " ".join([*reversed(clauses), "RETURN", returned])
    return text.unmask(re.sub(r"\$(\w+)", per_call, cypher))


def has_met(reach: Reach, radius: int) -> str:
    """A column that says whether all shortest paths lie within the radius."""
    return " AND ".join(_has_met(search, radius) for search in reach.searches) or "true"


def _has_met(search: Search, radius: int) -> str:
    if search.max_hops is not None and 2 * radius >= search.max_hops:
        return "true"
    path = f"shortestPath((a){arrow(search.hop, f'*0..{2 * radius}')}(b)) IS NOT NULL"
    path = f"a <> b AND {path}" if search.finds_cycles else path
    joined = f"all(a IN _s{search.source} WHERE all(b IN _s{search.target} WHERE {path}))"
    exhausted = [f"size(_s{inner}) = size(_s{outer})" for inner, outer in search.balls]
    return f"({' OR '.join([*exhausted, joined])})"


def arrow(hop: Hop, length: str = "", name: str = "") -> str:
    """The masked `-[r:T]->` of a pattern."""
    types = "|".join(map(text.mask_name, hop.types))
    inner = f"-[{name}{':' * bool(types)}{types}{length}]-"
    return {"out": f"{inner}>", "in": f"<{inner}", "both": inner}[hop.direction]


def node(labels: Iterable[str]) -> str:
    """The masked `(n:A:B)` of a pattern."""
    return f"(n{''.join(f':{text.mask_name(label)}' for label in labels)})"


def where(conditions: Iterable[str]) -> str:
    joined = " AND ".join(f"({condition})" for condition in conditions)
    return f" WHERE {joined}" if joined else ""


def scan(step: Scan, values: str | None = None) -> str:
    """The masked `MATCH` of a scan. `values` stands in for those of its lookup."""
    lookup = step.lookup
    keyed = [f"n.{text.mask_name(lookup.property)} IN {values or lookup.values}"] if lookup else []
    return f"MATCH {node(step.labels)}{where([*keyed, *step.conditions])}"


def _body(step: Step, radius: int) -> str:
    distinct = "WITH DISTINCT n RETURN collect(n)"
    match step:
        case Scan():
            return f"{scan(step)} RETURN collect(n)"
        case RelationshipScan(hop, conditions):
            matched = f"MATCH (a){arrow(hop, name='r')}(b){where(conditions)}"
            return f"{matched} UNWIND [a, b] AS n {distinct}"
        case Expand(source, hop, labels, conditions):
            matched = f"MATCH (m){arrow(hop, name='r')}{node(labels)}{where(conditions)}"
            return f"UNWIND _s{source} AS m {matched} {distinct}"
        case Closure(source, hop, depth):
            length = f"*0..{radius - 1 if depth == 'radius' else depth or ''}"
            return f"UNWIND _s{source} AS m MATCH (m){arrow(hop, length)}(n) {distinct}"
        case Filter(source, conditions):
            return f"RETURN [n IN _s{source}{where(conditions)}]"
        case Top(source, order, limit):
            # Nodes that tie count as one here, since the query may take any of them.
            keys = "".join(f"{key} AS k{i}, " for i, (key, _) in enumerate(order))
            by = ", ".join(f"k{i} {direction}" for i, (_, direction) in enumerate(order))
            return (
                f"UNWIND _s{source} AS n WITH {keys}collect(n) AS tied ORDER BY {by}"
                f" WITH collect(tied) AS ranked UNWIND ranked[..{limit}] AS tied"
                " UNWIND tied AS n RETURN collect(n)"
            )
        case Union(sources):
            return f"UNWIND {' + '.join(f'_s{i}' for i in sources) or '[]'} AS n {distinct}"


def _sets_in(cypher: str) -> set[int]:
    return set(map(int, re.findall(r"(?<![\w.:$])_s(\d+)\b", cypher)))
