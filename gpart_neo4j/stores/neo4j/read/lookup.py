"""Finding the node that each row of a user's DataFrame names."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import compress, repeat
from typing import Any

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Column, Integers, columns
from gpart_neo4j.graph.entities import NODE_ID
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.labels import LabelSet, NodeLabels

_KEYS_PER_QUERY = 100_000
_MAX_EXACT_FLOAT = 2.0**53


def possible_keys(
    connection: Connection, schema: Schema, labels: tuple[str, ...], key_property: str | None
) -> KeyRules:
    """The keys that a node with one of `labels` can have, including those of its other labels."""
    if key_property or not labels:
        return schema.key_rules(key_property=key_property)
    if not (others := sorted({label for label, _ in schema.unique_keys}.difference(labels))):
        return schema.key_rules(labels)
    found = connection.value(
        f"MATCH (n{cypher.any_of(others)}) WHERE n{cypher.any_of(labels)}"
        " UNWIND labels(n) AS label RETURN collect(DISTINCT label)"
    )
    return schema.key_rules((*labels, *found))


def find_nodes(
    connection: Connection,
    schema: Schema,
    keys: KeyRules,
    labels: Sequence[str],
    given: Mapping[str, Column],
    row_labels: Column | None,
) -> Integers:
    """The id of each row's node, or -1. Refuses a row that fits two nodes, or two that fit one.

    `given` has the rows' values of some keys, and perhaps `nodeId`. A row fits a node if one of
    its values is a key of the node, and the node has its other values and its `row_labels` too.
    With `labels`, only nodes that have one of them count.
    """
    rules = [rule for rule in [*keys.rules, ((), NODE_ID)] if rule[1] in given]
    found = [_seek(connection, schema, own or labels, name, given[name]) for own, name in rules]
    ids = np.unique(np.concatenate(found))
    node_labels = NodeLabels.read(connection, schema, ids, threads=1)
    if labels:
        is_selected = node_labels.where(partial(_has_any, labels))
        ids, node_labels = ids[is_selected], node_labels[is_selected]
    stored = nodes.evaluate(connection, ids, [*map(_value, given)], "Reading keys", keep_lists=True)
    of_nodes = list(zip(*map(_comparable, stored), strict=True))

    by_key: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
    for own, name in rules:
        place = [*given].index(name)
        for node in np.flatnonzero(node_labels.where(partial(_has_any, own))).tolist():
            if (value := of_nodes[node][place]) is not None:
                by_key[place, value].append(node)

    matched = []
    for row, values in enumerate(zip(*map(_comparable, given.values()), strict=True)):
        wanted = frozenset() if row_labels is None else _labels_in(row_labels[row])
        fitting = {
            node
            for key in enumerate(values)
            for node in by_key.get(key, ())
            if all(a is None or a == b for a, b in zip(values, of_nodes[node], strict=True))
            and wanted.issubset(node_labels.sets[node_labels.code[node]])
        }
        if len(fitting) > 1:
            raise UsageError(
                f"{len(fitting):,} nodes have {describe_row(given, row)}. Name the `node_labels`, "
                f"or add a {LABEL_COLUMN!r} or {NODE_ID!r} column."
            )
        matched.append(fitting.pop() if fitting else -1)
    row_ids = np.append(ids, -1)[np.array(matched, np.int64)]
    _require_distinct(row_ids, given)
    return row_ids


def row_kinds(
    given: Mapping[str, Column], row_labels: Column | None
) -> list[tuple[tuple[str, ...], frozenset[str]]]:
    """Each combination of filled key columns and labels, among the rows with no `nodeId`."""
    filled = zip(*(columns.present(values).tolist() for values in given.values()), strict=True)
    wanted = repeat(frozenset[str]()) if row_labels is None else map(_labels_in, row_labels)
    distinct = dict.fromkeys(zip(filled, wanted, strict=False))
    kinds = [((*compress(given, has),), labels) for has, labels in distinct]
    return [(names, labels) for names, labels in kinds if names and NODE_ID not in names]


def describe_row(given: Mapping[str, Column], row: int) -> str:
    """A row's keys, for a message."""
    names = [name for name, values in given.items() if columns.present(values[row : row + 1])[0]]
    return " and ".join(f"{n} = {columns.describe(given[n][row])}" for n in names) or "no key"


def _seek(
    connection: Connection, schema: Schema, labels: Sequence[str], name: str, values: Column
) -> Integers:
    """The ids of the nodes that have one of the values. A constraint's index serves the search."""
    wanted = columns.as_list(values[columns.present(values)])
    if any(type(value) is float and abs(value) >= _MAX_EXACT_FLOAT for value in wanted):
        raise UsageError(
            f"the column {name!r} holds floats too large to be exact, which could name the wrong "
            "nodes. Keep it as integers, with the dtype Int64 if some are missing."
        )
    query = (
        f"MATCH (n{cypher.any_of(labels)}) WHERE {_value(name)} IN $values"
        f" AND NOT n{cypher.any_of(schema.own_labels)} RETURN collect(id(n))"
    )

    def seek(tx: Transaction, span: Span) -> Integers:
        return np.array(rows(tx, query, values=wanted[span.rows])[0][0], np.int64)

    spans = Span.covering(0, len(wanted), _KEYS_PER_QUERY)
    pieces = connection.in_chunks("Finding nodes", seek, spans)
    return np.concatenate([np.empty(0, np.int64), *pieces])


def _value(name: str) -> str:
    return "elementId(n)" if name == NODE_ID else f"n.{cypher.quote(name)}"


def _comparable(values: Column) -> list[Hashable]:
    """The values in a form that Python compares as Cypher does, with `None` for a missing one."""
    pairs = zip(nodes.as_plain(values).tolist(), columns.present(values).tolist(), strict=True)
    return [columns.identity(value) if is_present else None for value, is_present in pairs]


def _has_any(wanted: Sequence[str], labels: LabelSet) -> bool:
    return not wanted or not {*wanted}.isdisjoint(labels)


def _labels_in(cell: Any) -> frozenset[str]:
    """A cell of the label column is a list, or names joined by semicolons."""
    items = cell.split(";") if isinstance(cell, str) else columns.items(cell)
    return frozenset(item for item in items if item and isinstance(item, str))


def _require_distinct(ids: Integers, given: Mapping[str, Column]) -> None:
    is_repeat = ids >= 0
    is_repeat[np.unique(ids, return_index=True)[1]] = False
    if is_repeat.any():
        raise UsageError(
            f"{is_repeat.sum():,} rows name the same node as an earlier row, such as the one with "
            f"{describe_row(given, int(is_repeat.argmax()))}. Keep one row for each node."
        )
