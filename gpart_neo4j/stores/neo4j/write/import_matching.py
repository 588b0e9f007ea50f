"""Matching the rows of an import's edges with the stored relationships, by their values.

A relationship has no key. So rows are compared with the stored ones of the same ends and type.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.stores.neo4j.driver import temporal
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.write.import_rows import comparable, maps
from gpart_neo4j.stores.neo4j.write.imported import Imported

Values = frozenset[tuple[str, Hashable]]
Parallel = dict[int, Values]
"""The values of rows by number, or of relationships by id, that share their ends and type."""

# Rows pass through this too, so that a date has one spelling on both sides.
_VALUES = f"[k IN keys(r) WHERE k IN $names | [k, {temporal.as_text('r[k]')}]]"


@dataclass(frozen=True)
class EdgeMatch:
    """What the database has for each row of the edges."""

    is_stored: Mask
    ids: Integers
    """The stored relationship, or -1 if it is missing, in doubt, or has no values to compare."""
    differs: Mask
    """Which rows have a value that their stored relationship does not."""
    is_beside: Mask
    """Which missing rows have the ends and type of a stored relationship that has no row."""

    @classmethod
    def read(
        cls, connection: Connection, imported: Imported, appended: Collection[str], is_same: bool
    ) -> "EdgeMatch":
        """Rows of the `appended` types edit nothing. The recorded file `is_same`."""
        source, tables = imported.source, imported.source.tables
        count = len(tables.source)
        is_stored, ids = imported.has_edge.copy(), np.full(count, -1)
        differs, is_beside = np.zeros((2, count), np.bool_)
        if not (tables.edges.num_columns and is_stored.any()):
            return cls(is_stored, ids, differs, is_beside)
        starts = np.unique(tables.source[is_stored])
        order = np.argsort(tables.source, kind="stable")
        order = order[np.isin(tables.source[order], starts)]
        bounds = np.append(np.searchsorted(tables.source[order], starts), len(order))
        names = tables.edges.column_names

        def compare(tx: Transaction, batch: Span) -> Integers:
            own = np.sort(order[bounds[batch.start] : bounds[batch.stop]])
            ((given,),) = rows(
                tx, f"RETURN [r IN $rows | {_VALUES}]", rows=maps(tables.edges, own), names=names
            )
            ((stored,),) = rows(
                tx,
                "UNWIND $ids AS i MATCH (a)-[r]->(b) WHERE id(a) = i AND type(r) IN $types"
                f" RETURN collect([i, id(b), type(r), id(r), {_VALUES}])",
                ids=imported.nodes.ids[starts[batch.rows]].tolist(),
                types=source.type_names,
                names=names,
            )
            groups = defaultdict[tuple[int, int, str], tuple[Parallel, Parallel]](lambda: ({}, {}))
            a, b = (imported.nodes.ids[end[own]].tolist() for end in (tables.source, tables.target))
            keys = zip(a, b, source.types_of(own), strict=True)
            for key, row, values in zip(keys, own.tolist(), given, strict=True):
                groups[key][0][row] = _values(values)
            for start, end, name, number, values in sorted(stored):
                groups[start, end, name][1][number] = _values(values)
            found = [
                outcome
                for (_, _, name), sides in groups.items()
                for outcome in _match(*sides, name in appended, is_same)
            ]
            return np.array(found, np.int64)

        cuts = np.flatnonzero(np.diff(bounds[:-1] // source.edges_per_batch, prepend=-1)).tolist()
        batches = [Span(*ends) for ends in pairwise([*cuts, len(starts)])]
        for found in connection.in_chunks("Comparing relationships", compare, batches, threads=2):
            row = found[:, 0]
            is_stored[row], ids[row], differs[row], is_beside[row] = found[:, 1:].T
        return cls(is_stored, ids, differs, is_beside)


def _values(pairs: list[list[Any]]) -> Values:
    return frozenset((name, comparable(value)) for name, value in pairs if value == value)


def _match(
    given: Parallel, stored: Parallel, is_appended: bool, is_same: bool
) -> Iterator[tuple[int, bool, int, bool, bool]]:
    """Yield each row's number, with its fields of `EdgeMatch`. Both sides are used up."""
    for row, number, differs in _take_equal(given, stored):
        yield row, True, number, differs, False
    if given and stored:
        # A column that was added or dropped says nothing about which row is which.
        shared = _names(given) & _names(stored)
        for row, number, differs in _take_equal(given, stored, shared) if shared else ():
            yield row, True, number, differs, False
    # A changed file with more rows has new ones among them, and nothing tells which those are.
    if not is_appended and (is_same or len(given) <= len(stored)):
        is_clear = len(given) == len(stored) and len({*stored.values()}) == 1
        for row, number in [*zip(given, stored, strict=False)]:
            is_within = given.pop(row) <= stored.pop(number)
            yield row, True, number if is_clear else -1, not is_within, False
    for row in given:
        yield row, False, -1, False, bool(stored)


def _take_equal(
    given: Parallel, stored: Parallel, names: Collection[str] | None = None
) -> Iterator[tuple[int, int, bool]]:
    """Remove the pairs that agree in `names`, or in all. Say whether each row has more."""

    def compared(values: Values) -> Values:
        return values if names is None else frozenset(own for own in values if own[0] in names)

    waiting = defaultdict[Values, list[int]](list)
    for number, values in reversed(stored.items()):
        waiting[compared(values)].append(number)
    for row, values in [*given.items()]:
        if equal := waiting.get(compared(values)):
            number = equal.pop()
            yield row, number, not given.pop(row) <= stored.pop(number)


def _names(side: Parallel) -> set[str]:
    return {name for values in side.values() for name, _ in values}
