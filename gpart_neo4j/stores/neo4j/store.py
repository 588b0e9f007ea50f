"""A Neo4j database as a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpart_neo4j.errors import DatabaseError, unknown_name
from gpart_neo4j.stores.base import Destination, Request, Size, StoredResult
from gpart_neo4j.stores.neo4j import cypher, nodes, records, sizing
from gpart_neo4j.stores.neo4j.address import Address
from gpart_neo4j.stores.neo4j.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.guard import guarded
from gpart_neo4j.stores.neo4j.models import ModelNodes
from gpart_neo4j.stores.neo4j.schema import Schema
from gpart_neo4j.stores.neo4j.snapshot import NODES_PER_WRITE, Neo4jSnapshot


class Neo4jStore:
    has_labels = True

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.models = ModelNodes(connection)

    @classmethod
    def connect(cls, uri: str | None = None, **hints: Any) -> "Neo4jStore":
        """Open the database that `Address.resolve` makes of these arguments."""
        return cls(Connection.open(Address.resolve(uri, **hints)))

    def members(self) -> list["Neo4jStore"]:
        return [self]

    @contextmanager
    def open(
        self, request: Request, destination: Destination | None = None
    ) -> Iterator[Neo4jSnapshot]:
        with guarded(self.connection) as guard:
            yield Neo4jSnapshot(self.connection, guard, request, destination)

    def measure(self, request: Request) -> Size:
        return sizing.measure(self.connection, request)

    def results(self) -> list[StoredResult]:
        return list(records.read(self.connection))

    def remove_result(self, name: str) -> int:
        stored = records.read(self.connection)
        named = [record for record in stored if record.property == name]
        if not named:
            known = [record.property for record in stored]
            raise unknown_name("gpart has written no result named", name, known)
        # A probability means nothing without the class that it belongs to.
        runs = {r.token for r in named if r.configuration.get("writeProperty") == name}
        return sum(self._remove(r) for r in stored if r in named or r.token in runs)

    def close(self) -> None:
        self.connection.close()

    def _remove(self, record: records.Record) -> int:
        value = f"n.{cypher.quote(record.property)}"
        query = f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i REMOVE {value} RETURN count(n)"
        with guarded(self.connection) as guard:
            ids = nodes.select(self.connection, Schema.read(self.connection), record.nodes)
            (held,) = nodes.evaluate(self.connection, ids, [value], f"Reading {record.property}")
            ids = ids[record.explains(held)]

            def remove_batch(tx: Transaction, batch: Span) -> int:
                ((count,),) = rows(tx, query, ids=ids[batch.rows].tolist())
                if not guard.holds():
                    raise DatabaseError("the server ended the run's transaction. Run again.")
                return int(count)

            records.abandon(self.connection, record)
            batches = Span.covering(0, len(ids), NODES_PER_WRITE)
            counts = self.connection.in_chunks("Removing", remove_batch, batches, write=True)
        records.delete(self.connection, record)
        return sum(counts)
