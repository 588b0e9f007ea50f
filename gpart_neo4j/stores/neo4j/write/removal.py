"""Removing a written result's values and records."""

import uuid
from collections.abc import Sequence

from gpart_neo4j.errors import unknown_name
from gpart_neo4j.graph import columns
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.metadata.results import records, version1
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter


def remove(connection: Connection, name: str) -> int:
    """Remove the values of a property that are still gpart's, and count them.

    Beside a computed result, values from a user's DataFrame are corrections, and stay.
    """
    stored = records.read(connection)
    named = [record for record in stored if record.property == name]
    if not named:
        raise unknown_name("gpart has written no result named", name, {r.property for r in stored})
    named = [record for record in named if record.is_computed()] or named
    origins = {record.origin for record in named if record.is_answer()}
    chosen = [record for record in stored if record in named or record.origin in origins]
    # The named one goes last, so that the same command finishes an interrupted removal.
    names = sorted({record.property for record in chosen}, key=lambda each: each == name)
    return sum(_remove(connection, [r for r in chosen if r.property == each]) for each in names)


def _remove(connection: Connection, chosen: Sequence[Record]) -> int:
    """Remove the values that some records of one property own, and then those records."""
    name, tokens = chosen[0].property, {record.token for record in chosen}
    token, stored = uuid.uuid4().hex, f"n.{cypher.quote(name)}"

    def require_claim(tx: Transaction) -> None:
        records.require_writer(tx, token, len(chosen))

    with guarded(connection) as guard:
        reader = ProvenanceReader.on(connection)
        version1.migrate(connection, reader.schema, name)
        # Stop any run that still writes, so that no value arrives after the read.
        connection.transact(lambda tx: records.update(tx, chosen, writer=token), write=True)
        found = reader.read_all(name)
        is_own = found.live(lambda record: record.token in tokens)[found.owner]
        key_property = chosen[-1].configuration.get("keyProperty")
        keys = reader.schema.key_rules() | reader.schema.key_rules((), key_property)
        keyed, held = KeyedNodes.read(connection, found.ids[is_own], keys), found.values[is_own]
        batches = BatchWriter(connection, guard, reader.schema.clustered, require_claim)
        batches.require_safe(keyed)
        connection.transact(lambda tx: records.update(tx, chosen, state="unfinished"), write=True)
        counts = batches.write(
            "Removing",
            f"SET {stored} = CASE WHEN {stored} <> $held[i] THEN {stored} END",
            len(held),
            {"n": keyed},
            lambda batch: {"held": columns.as_list(held[batch])},
            returns=f"count(*) - count({stored})",
        )

    def forget(tx: Transaction) -> None:
        require_claim(tx)
        records.delete(tx, chosen)
        records.clear_orphans(tx)

    connection.transact(forget, write=True)
    return sum(count for (count,) in counts)
