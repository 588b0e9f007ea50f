"""Importing tables. Only what is missing is created, so an import can be repeated or resumed."""

import hashlib
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import DatabaseError, SupersededError, UsageError
from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.files.tables import KEY, Tables
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.guard import Guard, guarded
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.imported import Imported, Source, batch_size

FORMAT_VERSION = 1
_RELATIONSHIPS_PER_WRITE = 50_000


@dataclass(frozen=True)
class Loaded:
    nodes_created: int
    relationships_created: int


def load(
    connection: Connection, tables: Tables, label: str, default_type: str, overwrite: bool
) -> Loaded:
    """Put `tables` into the database as nodes labelled `label`, with a unique `id`."""
    if cypher.is_own_label(label):
        raise UsageError(f"the label {label!r} is reserved for gpart's own nodes.")
    source = Source.of(tables, label, default_type)
    for table in (tables.nodes, tables.edges):
        _require_storable(table)
    with guarded(connection) as guard:
        return _Import(connection, guard, source).run(_fingerprint(tables, default_type), overwrite)


class _Import:
    """One import. It may write while the label's `GPartImport` node holds its token."""

    def __init__(self, connection: Connection, guard: Guard, source: Source) -> None:
        self._connection, self._guard, self._source = connection, guard, source
        self._label = source.label
        self._node = f"n:{cypher.quote(source.label)}"
        self._token = uuid.uuid4().hex
        clustered = Schema.read(connection).clustered
        self._writer = BatchWriter(connection, guard, clustered, self._require_claim)

    def run(self, fingerprint: str, overwrite: bool) -> Loaded:
        ((count, is_recorded),) = self._connection.read(
            f"RETURN COUNT {{ ({self._node}) }}, EXISTS {{"
            f" (:{cypher.IMPORT_LABEL} {{label: $label, fingerprint: $fingerprint}}) }}",
            label=self._label,
            fingerprint=fingerprint,
        )
        if count and not is_recorded and not overwrite:
            raise self._other_data()
        before = self._read(require_own=not overwrite) if count else None
        self._claim(fingerprint)
        if before and overwrite:
            self._update_nodes(before)
        all_rows = np.arange(len(self._source.tables.nodes))
        missing = all_rows[~before.has_node] if before else all_rows
        nodes_created = self._create_nodes(missing, may_exist=before is not None)
        # If fewer were created than were missing, someone else has made the rest meanwhile.
        after = self._read(require_own=not overwrite and nodes_created < len(missing))
        return Loaded(nodes_created, self._create_relationships(after))

    def _read(self, require_own: bool) -> Imported:
        imported = Imported.read(self._connection, self._guard, self._source)
        if require_own and imported.is_foreign(self._connection):
            raise self._other_data()
        return imported

    def _other_data(self) -> UsageError:
        return UsageError(
            f"nodes with other data already have the label {self._label!r}. "
            f"Choose another `label`, or pass `overwrite` to update them by {KEY!r}."
        )

    def _claim(self, fingerprint: str) -> None:
        """Stop any earlier import into the label."""
        self._connection.write(
            f"CREATE CONSTRAINT IF NOT EXISTS FOR ({self._node}) REQUIRE n.{KEY} IS UNIQUE"
        )
        self._connection.write(
            f"MERGE (r:{cypher.IMPORT_LABEL} {{label: $label}})"
            " SET r.fingerprint = $fingerprint, r.token = $token, r.formatVersion = $version",
            label=self._label,
            fingerprint=fingerprint,
            token=self._token,
            version=FORMAT_VERSION,
        )

    def _update_nodes(self, imported: Imported) -> None:
        present = np.flatnonzero(imported.has_node)
        self._writer.write(
            "Updating nodes",
            "SET n += $cells[i]",
            len(present),
            {"n": imported.nodes[present]},
            lambda batch: {"cells": self._source.cells(present[batch])},
            threads=2,
            batch_size=batch_size(self._source.tables.nodes),
        )

    def _create_nodes(self, missing: Integers, may_exist: bool) -> int:
        table = self._source.tables.nodes
        is_new = f"WHERE NOT EXISTS {{ (:{cypher.quote(self._label)} {{{KEY}: row.{KEY}}}) }}"
        counts = self._writer.write(
            "Importing nodes",
            f"WITH $rows[i] AS row {is_new if may_exist else ''} CREATE ({self._node}) SET n = row",
            len(missing),
            {},
            lambda batch: {"rows": table.take(missing[batch]).to_pylist()},
            threads=2,
            batch_size=batch_size(table),
        )
        return sum(count for (count,) in counts)

    def _create_relationships(self, imported: Imported) -> int:
        missing, created = ~imported.has_edge, 0
        for code, name in enumerate(self._source.type_names):
            if len(edges := np.flatnonzero(missing & (self._source.type_code == code))):
                created += self._link(imported, name, edges)
        if created < missing.sum() or not imported.has_node.all():
            raise DatabaseError("nodes were deleted during the import. Run it again.")
        return created

    def _link(self, imported: Imported, type_name: str, edges: Integers) -> int:
        properties, (start, end) = self._source.tables.edges, self._source.ends
        has_properties = bool(properties.num_columns)
        counts = self._writer.write(
            "Importing relationships",
            f"CREATE (a)-[r:{cypher.quote(type_name)}]->(b)"
            + (" SET r = $properties[i]" if has_properties else ""),
            len(edges),
            {"a": imported.nodes[start[edges]], "b": imported.nodes[end[edges]]},
            lambda batch: {
                "properties": properties.take(edges[batch]).to_pylist() if has_properties else None
            },
            threads=1,  # Two batches that share a node would deadlock.
            batch_size=batch_size(properties, _RELATIONSHIPS_PER_WRITE),
        )
        return sum(count for (count,) in counts)

    def _require_claim(self, tx: Transaction) -> None:
        ((tokens,),) = rows(
            tx,
            f"MATCH (r:{cypher.IMPORT_LABEL} {{label: $label}}) SET r.writtenAt = timestamp()"
            " RETURN collect(r.token)",
            label=self._label,
        )
        if set(tokens) != {self._token}:
            raise SupersededError("a newer import took over this label, so this one stopped.")


def _require_storable(table: pa.Table) -> None:
    """Refuse what no property can hold before anything is written, not halfway through."""
    for name, values in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(values.type) and hasattr(values.type, "value_type"):
            values = pc.list_flatten(values)
            if values.null_count:
                raise UsageError(f"{name!r} has lists with gaps, which Neo4j cannot store.")
        if pa.types.is_nested(values.type) or pa.types.is_decimal(values.type):
            raise UsageError(f"{name!r} holds {table[name].type}, which Neo4j cannot store.")


def _fingerprint(tables: Tables, default_type: str) -> str:
    digest = hashlib.sha256(default_type.encode())
    for table in (tables.nodes, tables.edge_sheets[0].sheet.table):
        for name, values in zip(table.column_names, table.columns, strict=True):
            digest.update(name.encode())
            arrays = [values]
            if hasattr(values.type, "value_field"):
                arrays = [pc.list_value_length(values), pc.list_flatten(values)]
            for array in arrays:
                digest.update(pd.util.hash_array(np.asarray(array.to_numpy())).data)
    return digest.hexdigest()
