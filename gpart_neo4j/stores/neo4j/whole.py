"""Reading whole nodes and relationships, one batch at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from gpart_neo4j import columns, progress
from gpart_neo4j.entities import GENERATED_KEY, KeyRules, Node, Relationship, digests, dumps
from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Indices, Integers
from gpart_neo4j.stores.neo4j import nodes, relationships, values
from gpart_neo4j.stores.neo4j.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.keys import Keys
from gpart_neo4j.stores.neo4j.schema import Schema

RelationshipBatch = tuple[list[Relationship], Integers, Indices, Indices]

_FIRST_BATCH, _LARGEST_BATCH, _BATCH_BYTES = 500, 40_000, 8_000_000


class EntityReader:
    """The nodes `ids`, and the relationships among them. A guard must keep the ids stable."""

    def __init__(self, connection: Connection, ids: Integers, rules: KeyRules) -> None:
        self._connection, self.ids, self._rules = connection, ids, rules
        self.keys = np.zeros(len(ids), np.int64)
        """The digest of each node's key, once `nodes` has been gone through."""

    def nodes(self) -> Iterator[list[Node]]:
        """In the order of `ids`."""
        start, size = 0, _FIRST_BATCH
        with progress.stage("Reading nodes", len(self.ids)) as advance:
            while start < len(self.ids):
                span = Span(start, min(start + size, len(self.ids)))
                pieces = self._connection.in_chunks("Reading nodes", self._read_nodes, [span])
                batch = [node for piece in pieces for node in piece]
                self.keys[span.rows] = digests(node.key for node in batch)
                yield batch
                advance(len(batch))
                held = sum(len(node.properties) for node in batch)
                start, size = span.stop, min(_LARGEST_BATCH, _BATCH_BYTES * len(batch) // held + 1)

    def relationships(self) -> Iterator[RelationshipBatch]:
        """Batches, each with its relationships' ids and the numbers of their ends."""
        if not len(self.ids):
            return
        number = relationships.Numbering(self.ids).number
        query = (
            "UNWIND $ids AS i MATCH (a)-[n]->(b)"
            " WHERE id(a) = i AND id(b) % $passes = $turn"
            " RETURN collect(id(n)), collect(id(a)), collect(id(b)), collect(type(n)),"
            " collect(properties(n))"
        )

        def read(tx: Transaction, chunk: relationships.Sources) -> RelationshipBatch:
            share = {"ids": chunk.ids.tolist(), "passes": chunk.passes, "turn": chunk.turn}
            ((own, source_id, target_id, names, stored),) = rows(tx, query, **share)
            source, target = number(np.array(source_id, int)), number(np.array(target_id, int))
            inside = np.flatnonzero(target >= 0)
            properties = _encoded(tx, "()-[n]->()", own, stored)
            ends = (self.keys[end[inside]].tolist() for end in (source, target))
            batch = [
                Relationship(a, names[i], b, dumps(properties[i]) if properties[i] else "{}")
                for i, a, b in zip(inside.tolist(), *ends, strict=True)
            ]
            return batch, np.array(own, int)[inside], source[inside], target[inside]

        chunks = relationships.by_source(self._connection, "", self.ids, _LARGEST_BATCH, 1)
        # A few at a time, so that the server works on one while this process unpacks another.
        for span in progress.track(Span.covering(0, len(chunks), 4), "Reading relationships"):
            yield from self._connection.in_chunks("Reading", read, chunks[span.rows], threads=2)

    def give_keys(self) -> int:
        """Store a random key on each node that has none, and count them."""
        rules = (*self._rules.rules, ("", GENERATED_KEY))
        keys = Keys(tuple(((label,) if label else (), name) for label, name in rules))
        keyless = f"CASE WHEN {keys.expressions()[0]} IS NULL THEN true END"
        (found,) = nodes.evaluate(self._connection, self.ids, [keyless], "Looking for keys")
        lacking = self.ids[columns.present(found)]
        key = f"n.{GENERATED_KEY}"
        query = f"MATCH (n) WHERE id(n) IN $ids SET {key} = coalesce({key}, randomUUID())"
        self._connection.in_chunks(
            "Adding keys",
            lambda tx, span: rows(tx, query, ids=lacking[span.rows].tolist()),
            Span.covering(0, len(lacking), _LARGEST_BATCH // 2),
            write=True,
        )
        return len(lacking)

    def _read_nodes(self, tx: Transaction, span: Span) -> list[Node]:
        listed, parameters = nodes.id_list(self.ids[span.rows])
        returned = "collect(id(n)), collect(labels(n)), collect(properties(n))"
        query = f"MATCH (n) WHERE id(n) IN {listed} RETURN {returned}"
        ((found, labels, stored),) = rows(tx, query, **parameters)
        if len(found) < span.stop - span.start:
            raise GPartError("nodes were deleted while they were being read. Run again.")
        own = _encoded(tx, "(n)", found, stored)
        return [
            Node(self._rules.key(labels[i], own[i]), _labels(*labels[i]), dumps(own[i]))
            for i in np.argsort(found).tolist()
        ]


def key_rules(schema: Schema, key_property: str | None) -> KeyRules:
    return KeyRules([("", key_property)] if key_property else schema.unique_keys)


def schema_statements(connection: Connection) -> list[str]:
    """What creates the database's constraints, and its other indexes."""
    constraints = connection.read("SHOW CONSTRAINTS YIELD createStatement")
    indexes = connection.read(
        "SHOW INDEXES YIELD type, owningConstraint, createStatement"
        " WHERE type <> 'LOOKUP' AND owningConstraint IS NULL RETURN createStatement"
    )
    named = r"^(CREATE (?:\w+ )*?(?:CONSTRAINT|INDEX) `(?:[^`]|``)*`)"
    return [re.sub(named, r"\1 IF NOT EXISTS", text) for (text,) in [*constraints, *indexes]]


def _encoded(
    tx: Transaction, pattern: str, ids: Sequence[int], stored: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """The driver gives `Z` and `Z[UTC]` alike, though they differ, so ask about those."""
    encoded = [{name: values.encode(value) for name, value in own.items()} for own in stored]
    doubtful = [
        (node, name, items)
        for node, own in zip(ids, encoded, strict=True)
        for name, value in own.items()
        if type(value) in (dict, list) and values.may_be_utc(items := columns.items(value))
    ]
    if doubtful:
        query = (
            f"UNWIND range(0, size($cells) - 1) AS i MATCH {pattern} WHERE id(n) = $cells[i][0]"
            " RETURN collect([i, toStringList([] + n[$cells[i][1]])])"
        )
        for i, spelt in rows(tx, query, cells=[cell[:2] for cell in doubtful])[0][0]:
            for item, text in zip(doubtful[i][2], spelt or (), strict=False):
                if text.endswith("Z"):
                    item["datetime"] = item["datetime"].removesuffix("[UTC]")
    return encoded


@cache
def _labels(*names: str) -> str:
    return dumps(sorted(names))
