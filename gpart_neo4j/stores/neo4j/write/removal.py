"""Removing a written result's values or relationships, and its records."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpart_neo4j.errors import unknown_name
from gpart_neo4j.graph import columns
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.results import links, records, version1
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.write import vector_index
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter, rows_per_batch
from gpart_neo4j.stores.neo4j.write.link_writer import delete_links


def remove(connection: Connection, name: str) -> int:
    """Remove the values of a property that are still gpart's, or else the relationships of a type.

    Returns how many there were. Beside a computed result, values from a user's DataFrame are
    corrections, and stay.
    """
    stored = records.read(connection)
    named = [record for record in stored if record.property == name]
    if not named:
        if of_links := records.of_links(connection, name):
            return _remove_links(connection, of_links)
        known = {record.property for record in records.read_any(connection)}
        raise unknown_name("gpart has written no result named", name, known)
    named = [record for record in named if record.is_computed()] or named
    origins = {record.origin for record in named if record.is_answer()}
    chosen = [record for record in stored if record in named or record.origin in origins]
    # The named one goes last, so that the same command finishes an interrupted removal.
    names = sorted({record.property for record in chosen}, key=lambda each: each == name)
    return sum(_remove(connection, [r for r in chosen if r.property == each]) for each in names)


def _remove(connection: Connection, chosen: Sequence[Record]) -> int:
    """Remove the values that some records of one property own, and then those records."""
    name, tokens = chosen[0].property, {record.token for record in chosen}
    stored, reader = f"n.{cypher.quote(name)}", ProvenanceReader.on(connection)
    version1.migrate(connection, reader.schema, name)
    with _removing(connection, reader.schema, chosen) as batches:
        found = reader.read_all(name)
        is_own = found.live(lambda record: record.token in tokens)[found.owner]
        key_property = chosen[-1].configuration.get("keyProperty")
        keys = reader.schema.key_rules() | reader.schema.key_rules((), key_property)
        keyed, held = KeyedNodes.read(connection, found.ids[is_own], keys), found.values[is_own]
        batches.require_safe(keyed)
        vector_index.drop_own(connection, name)
        _mark_unfinished(connection, chosen)
        counts = batches.write(
            "Removing",
            f"SET {stored} = CASE WHEN {stored} <> $held[i] THEN {stored} END",
            len(held),
            {"n": keyed},
            lambda batch: {"held": columns.as_list(held[batch])},
            returns=f"count(*) - count({stored})",
            batch_size=rows_per_batch([held]),
        )
    return sum(count for (count,) in counts)


def _remove_links(connection: Connection, chosen: Sequence[Record]) -> int:
    """Remove the relationships that the records of one type own, and then those records."""
    with _removing(connection, Schema.read(connection), chosen) as batches:
        runs = [links.WrittenLinks.load(connection, record) for record in chosen]
        stored = links.StoredLinks.read(connection, chosen[0].property).claimed_by(connection, runs)
        _mark_unfinished(connection, chosen)
        return delete_links(batches, stored, stored.is_own)


@contextmanager
def _removing(
    connection: Connection, schema: Schema, chosen: Sequence[Record]
) -> Iterator[BatchWriter]:
    """Take records over for the length of the block, and delete them if it succeeds."""
    token = uuid.uuid4().hex

    def require_claim(tx: Transaction) -> None:
        records.require_writer(tx, token, len(chosen))

    def forget(tx: Transaction) -> None:
        require_claim(tx)
        records.delete(tx, chosen)
        records.clear_orphans(tx)

    with guarded(connection) as guard:
        # Stop any run that still writes, so that nothing arrives after the read.
        connection.transact(lambda tx: records.update(tx, chosen, writer=token), write=True)
        yield BatchWriter(connection, guard, schema.clustered, require_claim)
    connection.transact(forget, write=True)


def _mark_unfinished(connection: Connection, chosen: Sequence[Record]) -> None:
    connection.transact(lambda tx: records.update(tx, chosen, state="unfinished"), write=True)
