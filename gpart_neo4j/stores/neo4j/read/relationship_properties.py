"""Pulling the properties of relationships, as a list of ids and a list of values for each name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from neo4j.exceptions import BrokenRecordError

from gpart_neo4j.graph import Column, Integers, columns
from gpart_neo4j.stores.neo4j.driver import temporal
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import rows
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.request import Request

Values = Mapping[str, tuple[Integers, Column]]
"""For each property, the ids of the relationships that have it, and their values."""


def pull(tx: Transaction, request: Request, match: str, parameters: Mapping[str, Any]) -> Values:
    """The requested properties of the relationships `r` that the Cypher `match` finds.

    Only values that exist are sent, so relationships with no properties cost next to nothing.
    """
    if not request.reads_relationship_properties:
        return {}
    named = request.named_relationship_properties
    names = "[k IN keys(r) WHERE NOT k IN $names]" if named is None else "$names"

    def ask(value: str) -> list[Any]:
        query = (
            f"{match} UNWIND {names} AS name WITH r, name, r[name] AS value"
            f" WHERE value IS NOT NULL RETURN name, collect(id(r)), collect({value})"
        )
        listed = request.excluded_properties if named is None else named
        return rows(tx, query, **parameters, names=list(listed))

    try:
        found = ask("value")
    except BrokenRecordError:
        as_text = ask(temporal.as_text("value"))
        found = [(name, ids, nodes.parse_temporal(values)) for name, ids, values in as_text]
    return {
        name: (np.array(ids, np.int64), nodes.as_plain(nodes.to_column(values, keep_lists=False)))
        for name, ids, values in found
    }


def by_row(values: Values, ids: Integers) -> Values:
    """The values of the relationships `ids`, with positions among those in place of ids."""
    order, found = np.argsort(ids), {}
    for name, (own, column) in values.items() if len(ids) else ():
        row = order.take(np.searchsorted(ids, own, sorter=order), mode="clip")
        is_listed = ids[row] == own
        found[name] = row[is_listed], column[is_listed]
    return found


def as_columns(pieces: Sequence[Values], sizes: Sequence[int]) -> dict[str, Column]:
    """Join consecutive pieces from `by_row`, which cover `sizes` relationships each."""
    found = defaultdict(list)
    for piece, start in zip(pieces, accumulate([0, *sizes]), strict=False):
        for name, (own, values) in piece.items():
            found[name].append((start + own, values))
    return {
        name: columns.scattered(
            columns.concatenate([values for _, values in parts]),
            np.concatenate([own for own, _ in parts]),
            sum(sizes),
        )
        for name, parts in found.items()
    }
