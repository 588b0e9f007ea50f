"""Finding the selected nodes, and pulling their properties as packed lists."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import repeat
from operator import is_not
from typing import Any

import numpy as np
from neo4j.exceptions import BrokenRecordError
from neo4j.spatial import CartesianPoint, Point, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time
from neo4j.vector import Vector

from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.stores.neo4j.driver import cypher, temporal
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Stripe, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.driver.user_query import UserQuery
from gpart_neo4j.stores.request import NodeSelection

VALUES_PER_CHUNK = 250_000
_IDS_PER_SCAN = 1_500_000
_SAMPLE_SIZE = 64
_OWN_TYPES = {CartesianPoint, WGS84Point, Date, DateTime, Duration, Time}


def select(connection: Connection, schema: Schema, selection: NodeSelection) -> Integers:
    """The ids of the selected nodes, ascending."""

    def labelled(labels: Sequence[str]) -> Integers:
        return scan(connection, f"(n{cypher.any_of(labels)})", schema.node_count)

    if selection.query is None:
        ids = labelled(selection.labels)
    else:
        (returned,) = UserQuery(connection, "node_query", selection.query, ["n"]).pull()
        ids = np.unique(returned.astype(np.int64))
        if selection.labels:
            ids = ids[np.isin(ids, labelled(selection.labels), assume_unique=True)]
    if selection.target_labels:
        ids = ids[np.isin(ids, labelled(selection.target_labels), assume_unique=True)]
    # Read second, so that it includes any record that the scan has met.
    own = connection.value(f"MATCH (n{cypher.any_of(schema.own_labels)}) RETURN collect(id(n))")
    return ids[~np.isin(ids, own)]


def scan(connection: Connection, pattern: str, at_most: float = math.inf) -> Integers:
    """The ids of a pattern's `n`, in as many passes as keep the list within the server's heap."""

    def pull(tx: Transaction, chunk: Stripe) -> Integers:
        query = f"MATCH {pattern} WHERE {chunk.holding('n')} RETURN collect(id(n))"
        return np.fromiter(rows(tx, query, **vars(chunk))[0][0], np.int64)

    stride = 1
    if at_most >= _IDS_PER_SCAN:
        stride += connection.value(f"MATCH {pattern} RETURN count(n)") // _IDS_PER_SCAN
    found = connection.in_chunks("Finding nodes", pull, [Stripe(stride, i) for i in range(stride)])
    ids = np.concatenate(found)
    ids.sort(kind="stable")  # Each pass mostly ascends already, which this kind of sort exploits.
    # A scan can meet a node twice if it changes meanwhile.
    return ids[np.diff(ids, prepend=-1) > 0]


def evaluate(
    connection: Connection,
    ids: Integers,
    expressions: Sequence[str],
    description: str,
    threads: int = 1,
    keep_lists: bool = False,
    pattern: str = "(n)",
) -> list[Column]:
    """Evaluate Cypher expressions over `n` for ascending `ids`. A deleted node has no values.

    In another `pattern`, `n` may be a relationship.
    """
    if not (expressions and len(ids)):
        return [np.empty(0, object) for _ in expressions]
    # collect() drops nulls, which would shift later values onto the wrong nodes. No property can
    # hold a map, so an empty one stands in.
    lists, text_lists = (
        ", ".join(f"collect(coalesce({each}, {{}})) AS column{i}" for i, each in enumerate(own))
        for own in (expressions, map(temporal.as_text, expressions))
    )
    # A lone property is often absent, and then it is quicker to send only the nodes that have it.
    is_sparse = len(expressions) == 1
    names = ", ".join(f"column{i}" for i in range(len(expressions)))

    def ask(tx: Transaction, wanted: Integers) -> list[Any]:
        listed, parameters = id_list(wanted)
        having = f"AND {expressions[0]} IS NOT NULL" if is_sparse else ""
        start = f"MATCH {pattern} WHERE id(n) IN {listed} {having} WITH collect(id(n)) AS found,"
        end = f"RETURN CASE WHEN found <> {listed} THEN found END, {names}"
        try:
            return [*rows(tx, f"{start} {lists} {end}", **parameters)[0]]
        except BrokenRecordError:  # Such as the last second of 9999, west of Greenwich.
            found, *values = rows(tx, f"{start} {text_lists} {end}", **parameters)[0]
            return [found, *([*map(parse_temporal, column)] for column in values)]

    def pull(tx: Transaction, chunk: Span) -> list[Column]:
        wanted = ids[chunk.rows]
        found, *values = ask(tx, wanted)
        pulled = [to_column(each, keep_lists) for each in values]
        if found is None:
            return pulled
        aligned = np.full((len(pulled), len(wanted)), None, object)
        for row, column in zip(aligned, pulled, strict=True):
            row[np.searchsorted(wanted, found)] = column
        return list(aligned)

    size = len(ids)
    if size > _SAMPLE_SIZE:
        _, *sample = connection.transact(lambda tx: ask(tx, ids[:: len(ids) // _SAMPLE_SIZE]))
        is_sparse &= len(sample[0]) < _SAMPLE_SIZE / 2
        size = int(
            VALUES_PER_CHUNK / (1 + sum(np.mean([*map(_heap_size, row)] or 1) for row in sample))
        )
    chunks = Span.evenly(len(ids), max(1, size))
    pieces = connection.in_chunks(description, pull, chunks, threads)
    return [columns.concatenate([piece[i] for piece in pieces]) for i in range(len(expressions))]


def values_of(
    connection: Connection, ids: Integers, name: str, threads: int = 1
) -> tuple[Column, Mask]:
    """Read one property exactly, and which nodes have it. Here NaN counts as a value."""
    value = [f"n.{cypher.quote(name)}"]
    (values,) = evaluate(connection, ids, value, f"Reading {name}", threads, keep_lists=True)
    if values.dtype != object:
        return values, np.ones(len(ids), np.bool_)
    return values, np.fromiter(map(is_not, values, repeat(None)), np.bool_, len(ids))


def id_list(ids: Integers) -> tuple[str, dict[str, Any]]:
    """Cypher and parameters for a list of ascending ids. Consecutive ids are sent as a range."""
    if ids[-1] - ids[0] + 1 == len(ids):
        return "range($lowest, $highest)", {"lowest": int(ids[0]), "highest": int(ids[-1])}
    return "$ids", {"ids": ids.tolist()}


def property_names(connection: Connection, ids: Integers, threads: int) -> list[str]:
    """The properties that any of the nodes has."""

    def pull(tx: Transaction, chunk: Span) -> list[str]:
        listed, parameters = id_list(ids[chunk.rows])
        query = f"MATCH (n) WHERE id(n) IN {listed} UNWIND keys(n) AS k RETURN DISTINCT k"
        return [name for (name,) in rows(tx, query, **parameters)]

    chunks = Span.covering(0, len(ids), VALUES_PER_CHUNK)
    return sorted(set().union(*connection.in_chunks("Listing properties", pull, chunks, threads)))


def as_plain(column: Column) -> Column:
    """Neo4j's own types as the standard library's, and a point as its coordinates."""
    if column.dtype != object or _OWN_TYPES.isdisjoint(map(type, column)):
        return column
    return np.fromiter(map(_plain, column), object, len(column))


def _plain(value: Any) -> Any:
    if isinstance(value, Point):
        return np.array(value, float)
    if isinstance(value, Duration):
        days = 30.436875 * value.months + value.days
        try:
            return timedelta(days, value.seconds, value.nanoseconds // 1000)
        except OverflowError:
            return timedelta.max if days + value.seconds / 86_400 > 0 else timedelta.min
    return value.to_native() if isinstance(value, Date | DateTime | Time) else value


def parse_temporal(value: Any) -> Any:
    """Parse the output of `temporal.as_text` into `datetime` types, clamped to years 1 to 9999."""
    if isinstance(value, list):
        return [*map(parse_temporal, value)]
    if not (isinstance(value, dict) and value):
        return value
    fields = temporal.Fields.of(*next(iter(value.items())))
    kind: Any = {"date": date, "time": time, "localtime": time}.get(fields.kind, datetime)
    try:
        return kind.fromisoformat(fields.local + (fields.offset or ""))
    except ValueError:
        return kind.max if fields.local.startswith("+") else kind.min


def _heap_size(value: Any) -> float:
    """A value's size on the server's heap, where a boxed number is 1."""
    if isinstance(value, list | Vector):
        return 1 + len(value) / 4
    return 1 + len(value) / 32 if isinstance(value, str | bytes | bytearray) else 1


def to_column(values: list[Any], keep_lists: bool) -> Column:
    if not {dict, Vector}.isdisjoint(map(type, values)):
        values = [
            None if type(v) is dict else v.to_native() if type(v) is Vector else v for v in values
        ]
    return columns.from_values(values, keep_lists)
