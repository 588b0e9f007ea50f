"""A Neo4j database as a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import SelectedGraph
from gpart_neo4j.graph.entities import GENERATED_KEY
from gpart_neo4j.stores.base import Snapshot
from gpart_neo4j.stores.neighbourhood.reader import KeyReader
from gpart_neo4j.stores.neo4j.driver.address import Address
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.metadata.models import ModelNodes
from gpart_neo4j.stores.neo4j.metadata.results import links, records
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.read import sizing
from gpart_neo4j.stores.neo4j.read.index import Neo4jIndex
from gpart_neo4j.stores.neo4j.read.nodes import select
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.read.written_types import WrittenTypes
from gpart_neo4j.stores.neo4j.write import removal, vector_index
from gpart_neo4j.stores.neo4j.write.generated_keys import remove_generated_keys
from gpart_neo4j.stores.neo4j.write.link_writer import LinkWriter
from gpart_neo4j.stores.neo4j.write.result_writer import ResultWriter
from gpart_neo4j.stores.request import NodeSelection, Request, Size
from gpart_neo4j.stores.results import LINK_COLUMN, Destination, StoredResult


class Neo4jStore:
    """The `Store` for one Neo4j database."""

    runs_cypher = True

    def __init__(self, database: Connection | Address) -> None:
        """Given only an address, the store connects when it is first used."""
        self._database = database

    @property
    def connection(self) -> Connection:
        if isinstance(self._database, Address):
            self._database = Connection.open(self._database)
        return self._database

    @property
    def models(self) -> ModelNodes:
        return ModelNodes(self.connection)

    @classmethod
    def connect(cls, uri: str | None = None, **hints: Any) -> "Neo4jStore":
        """Connect to a database. The arguments are those of `Address.resolve`."""
        return cls(Connection.open(Address.resolve(uri, **hints)))

    def has_labels(self, comm: Communicator) -> bool:
        return True

    def members(self) -> list["Neo4jStore"]:
        return [self]

    @contextmanager
    def open(self, request: Request, destination: Destination | None = None) -> Iterator[Snapshot]:
        with guarded(self.connection) as guard:
            # This also makes the ranks wait until every guard is open, before any id is read.
            started = request.comm.broadcast(lambda: guard.started)
            written = WrittenTypes.read(self.connection, request)
            written.require_readable(destination)
            request = written.hiding()
            reader: Neo4jReader | KeyReader[Neo4jReader]
            if request.nodes.keys:
                index = Neo4jIndex.open(self.connection, guard, request, destination)
                reader = KeyReader.open(index, request)
            else:
                reader = Neo4jReader.open(self.connection, guard, request, destination)
            writer = partial(_writer, reader, started, destination) if destination else None
            yield Snapshot(reader, writer, written.left_out, written.require_unchanged)

    def measure(self, request: Request) -> Size:
        return sizing.measure(self.connection, WrittenTypes.read(self.connection, request).hiding())

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        found = records.read_any(self.connection, None if name is None else [name])
        if not (check and found):
            return list(found)
        reader, stale = ProvenanceReader.on(self.connection, threads=2), []
        for each in {record.property for record in found if record.column != LINK_COLUMN}:
            values = reader.read_all(each)
            stale += [(r.token, each) for r in compress(values.records, values.is_stale)]
        stale += [
            (r.token, r.property)
            for r in found
            if r.column == LINK_COLUMN
            and links.read_attributed(self.connection, r.property).is_taken_over
        ]
        return [replace(r, state="stale") if (r.token, r.property) in stale else r for r in found]

    def owners(self, name: str, nodes: NodeSelection) -> list[tuple[StoredResult, int]]:
        reader = ProvenanceReader.on(self.connection)
        if not len(ids := select(self.connection, reader.schema, nodes)):
            return []
        found = reader.read(name, ids, matters=lambda record: False).among(ids)
        counts = np.bincount(found.owner + 1, minlength=len(found.records) + 1)[1:].tolist()
        return [(r, n) for r, n in zip(found.records, counts, strict=True) if n and r.is_computed()]

    def remove_result(self, name: str) -> int:
        if name == GENERATED_KEY:
            return remove_generated_keys(self.connection)
        return removal.remove(self.connection, name)

    def vector_indexes(self, name: str) -> list[str]:
        """The names of the vector indexes on a node property."""
        return sorted(own.name for own in vector_index.stored_on(self.connection, name))

    def close(self) -> None:
        if isinstance(self._database, Connection):
            self._database.close()


def _writer(
    reader: Neo4jReader | KeyReader[Neo4jReader],
    started: int,
    destination: Destination,
    nodes: SelectedGraph,
) -> ResultWriter | LinkWriter:
    if isinstance(reader, KeyReader):
        nodes, reader = reader.distinct_nodes, reader.inner
    if destination.relationship_type:
        return LinkWriter(reader, started, destination)
    return ResultWriter.from_reader(reader, started, destination, nodes)
