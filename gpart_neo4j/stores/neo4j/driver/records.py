"""A query's records in a form that can be compared between databases."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from neo4j import Record
from neo4j.graph import Node, Path, Relationship


def as_multiset(records: Iterable[Record]) -> Counter[str]:
    """Count the rows, each as text that leaves out what differs between equal graphs.

    That is the ids of nodes and relationships, the order of a list that the query built, and the
    last digits of a float, which depend on the order of a sum.
    """
    return Counter(repr([_text(value) for value in record]) for record in records)


def _text(value: Any) -> str:
    match value:
        case Node():
            return f"({sorted(value.labels)} {sorted(value.items())})"
        case Relationship():
            return f"[{value.type!r} {sorted(value.items())}]"
        case Path():
            return f"<{[*map(_text, value.nodes), *map(_text, value.relationships)]}>"
        case Mapping():
            return repr({key: _text(value[key]) for key in sorted(value)})
        case list():
            return repr(sorted(map(_text, value)))
        case float():
            return f"{value:.9e}"
    return repr(value)
