"""Which relationships a run wrote, and how to tell them from others of the same type.

A record keeps two hashes for each: of its properties with its ends' ids, and with its ends' keys.
A relationship is gpart's while either matches, so it survives a new key, or a copy of the database.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Integers, Mask, columns, hashing
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.metadata.results import records, tables
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.keys import NO_KEY, KeyedNodes

PROPERTIES = ("probability", "type", "path")
"""What gpart stores on a relationship. It leaves out a text that is empty."""
VALUES = (
    "CASE WHEN n.probability IS :: FLOAT NOT NULL"
    f" AND all(name IN keys(n) WHERE name IN {list(PROPERTIES)}) THEN n.probability ELSE -1.0 END",
    *(
        f"CASE WHEN n.{name} IS :: STRING THEN coalesce(n.{name}, '') ELSE '?' END"
        for name in PROPERTIES[1:]
    ),
)
"""Cypher for the `PROPERTIES` of `n`, each of one type. Any edit changes one of them."""


@dataclass(frozen=True)
class LinkRows:
    """Relationships by their ends' ids, with a column for each of `PROPERTIES`."""

    source: Integers
    target: Integers
    values: Sequence[Column]

    @cached_property
    def pairs(self) -> Integers:
        """A hash of each one's ends, whichever way it points."""
        return _hash(np.minimum(self.source, self.target), np.maximum(self.source, self.target))

    @cached_property
    def by_id(self) -> Integers:
        """A hash of each one's ends and values."""
        return _hash(self.source, self.target, self._value_digests)

    @cached_property
    def end_ids(self) -> Integers:
        """The ids of the nodes at either end, ascending."""
        return np.union1d(self.source, self.target)

    def by_key(self, keyed: KeyedNodes) -> Integers:
        """As `by_id`, with the key of each end that has one. `keyed` ascends, and has all ends."""
        names = np.where(keyed.digests == NO_KEY, keyed.ids, keyed.digests)
        ends = (names[np.searchsorted(keyed.ids, ids)] for ids in (self.source, self.target))
        return _hash(*ends, self._value_digests)

    @cached_property
    def _value_digests(self) -> Integers:
        return _hash(*map(columns.digests, self.values))


@dataclass(frozen=True)
class WrittenLinks:
    """The hashes of the relationships that one run set out to write."""

    keys: KeyRules
    by_id: Integers
    by_key: Integers
    node_count: int = 0
    """How many nodes they start at."""

    @classmethod
    def of(cls, links: LinkRows, keyed: KeyedNodes) -> "WrittenLinks":
        by_id, by_key = np.sort(links.by_id), np.sort(links.by_key(keyed))
        return cls(keyed.keys, by_id, by_key, len(np.unique(links.source)))

    @classmethod
    def load(cls, connection: Connection, record: Record) -> "WrittenLinks":
        """Load a record's hashes. If its chunks were deleted, no relationship is gpart's."""
        content = record.values.load(connection) if isinstance(record.values, Blob) else None
        found = tables.decode(content) if content else None
        if found is None:
            return cls(KeyRules(), np.empty(0, np.int64), np.empty(0, np.int64))
        return cls(found.keys, found.columns["byId"], found.columns["byKey"])

    def save(self, connection: Connection, name: str) -> dict[str, Any]:
        """Store the chunks, and return the fields by which a record refers to them."""
        return tables.save(connection, name, self.content)

    @cached_property
    def content(self) -> bytes:
        return tables.encode({"byId": self.by_id, "byKey": self.by_key}, self.keys)


@dataclass(frozen=True)
class StoredLinks:
    """All relationships of one type, and which of them are as gpart wrote them."""

    ids: Integers
    rows: LinkRows
    is_own: Mask

    @classmethod
    def read(cls, connection: Connection, name: str, threads: int = 1) -> "StoredLinks":
        """Read the relationships of the type `name`, of which none counts as gpart's yet."""
        ids = nodes.scan(connection, f"()-[n:{cypher.quote(name)}]->()")
        wanted = ["id(startNode(n))", "id(endNode(n))", *VALUES]
        found = nodes.evaluate(
            connection, ids, wanted, f"Reading {name}", threads, pattern="()-[n]->()"
        )
        exists = columns.present(found[0])
        source, target, probability, *texts = (column[exists] for column in found)
        values = [probability.astype(np.float64), *texts]
        rows = LinkRows(source.astype(np.int64), target.astype(np.int64), values)
        return cls(ids[exists], rows, np.zeros(len(source), np.bool_))

    def claimed_by(self, connection: Connection, runs: Iterable[WrittenLinks]) -> "StoredLinks":
        """Mark those that any of `runs` wrote."""
        runs = list(runs)
        is_own = reduce(
            np.logical_or, (np.isin(self.rows.by_id, r.by_id) for r in runs), self.is_own
        )
        for run in runs:
            if run.keys.rules and not is_own.all():
                keyed = KeyedNodes.read(connection, self.rows.end_ids, run.keys)
                is_own = is_own | np.isin(self.rows.by_key(keyed), run.by_key)
        return StoredLinks(self.ids, self.rows, is_own)

    @property
    def is_taken_over(self) -> bool:
        """Whether the type has relationships, and none of them is gpart's."""
        return bool(len(self.ids)) and not self.is_own.any()


def read_attributed(connection: Connection, name: str, threads: int = 1) -> StoredLinks:
    """Read a type's relationships, and match them with its records."""
    # A run that ends during the read deletes records, and one that begins adds them.
    runs = {r.token: WrittenLinks.load(connection, r) for r in records.of_links(connection, name)}
    stored = StoredLinks.read(connection, name, threads)
    later = [r for r in records.of_links(connection, name) if r.token not in runs]
    return stored.claimed_by(
        connection, [*runs.values(), *(WrittenLinks.load(connection, r) for r in later)]
    )


def _hash(*parts: Integers) -> Integers:
    return reduce(lambda mixed, part: hashing.mix(mixed ^ part), parts[1:], hashing.mix(parts[0]))
