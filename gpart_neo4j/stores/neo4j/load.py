"""Importing tables. Only what is missing is created, so an import can be repeated or resumed."""

import hashlib
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j import columns
from gpart_neo4j.errors import DatabaseError, SupersededError, UsageError
from gpart_neo4j.graph import Indices, Integers
from gpart_neo4j.stores.base import NodeSelection, Request
from gpart_neo4j.stores.neo4j import cypher
from gpart_neo4j.stores.neo4j.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.guard import Guard, guarded
from gpart_neo4j.stores.neo4j.snapshot import NODES_PER_WRITE, Neo4jSnapshot
from gpart_neo4j.stores.tables import KEY, STRUCTURE, Tables

FORMAT_VERSION = 1
_RELATIONSHIPS_PER_WRITE = 50_000
_BYTES_PER_WRITE = 2_000_000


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
    ends = tables.ends()
    types = tables.types() or ((default_type,), np.zeros(len(tables.edges), np.int32))
    for table in (tables.nodes, tables.edges):
        _require_storable(table)
    loader = _Loader(connection, label)
    loader.claim(_fingerprint(tables, default_type), overwrite)
    nodes_created = loader.put_nodes(tables.nodes, overwrite)
    with guarded(connection) as guard:
        return Loaded(nodes_created, loader.put_relationships(guard, tables, ends, *types))


class _Loader:
    def __init__(self, connection: Connection, label: str) -> None:
        self._connection = connection
        self._label = label
        self._node = f"n:{cypher.quote(label)}"
        self._token = uuid.uuid4().hex

    def claim(self, fingerprint: str, overwrite: bool) -> None:
        """Refuse a label that holds other data, and stop any earlier import into it."""
        ((count, known),) = self._connection.read(
            f"RETURN COUNT {{ ({self._node}) }}, EXISTS {{"
            f" (:{cypher.IMPORT_LABEL} {{label: $label, fingerprint: $fingerprint}}) }}",
            label=self._label,
            fingerprint=fingerprint,
        )
        if count and not known and not overwrite:
            raise UsageError(
                f"{count:,} nodes with other data already have the label {self._label!r}. "
                f"Choose another `label`, or pass `overwrite` to update them by {KEY!r}."
            )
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

    def put_nodes(self, table: pa.Table, overwrite: bool) -> int:
        resuming = self._connection.value(f"MATCH ({self._node}) RETURN count(n)") > 0
        change = "SET n += row" if overwrite else "ON CREATE SET n = row"
        put = f"MERGE ({self._node} {{{KEY}: row.{KEY}}}) {change}"
        query = f"UNWIND $rows AS row {put if resuming else f'CREATE ({self._node}) SET n = row'}"

        def write_batch(tx: Transaction, batch: Span) -> int:
            summary = tx.run(query, rows=table[batch.rows].to_pylist()).consume()
            self._require_claim(tx)
            return summary.counters.nodes_created

        batches = _batches(table, NODES_PER_WRITE)
        return sum(self._connection.in_chunks("Importing nodes", write_batch, batches, 2, True))

    def put_relationships(
        self,
        guard: Guard,
        tables: Tables,
        ends: tuple[Indices, Indices],
        type_names: tuple[str, ...],
        type_code: Indices,
    ) -> int:
        request = Request(NodeSelection((self._label,)), with_types=True, properties=(KEY,))
        stored = Neo4jSnapshot(self._connection, guard, request, None)
        graph = stored.graph
        number = pd.Index(graph.properties[KEY]).get_indexer(tables.nodes[KEY].to_pandas())
        if (number < 0).any():
            raise DatabaseError("nodes were deleted during the import. Run it again.")
        source, target = (number[end].astype(np.int64) for end in ends)
        pairs = source * graph.num_nodes + target
        stored_pairs = graph.source.astype(np.int64) * graph.num_nodes + graph.target
        properties = tables.edges.drop_columns(list({*STRUCTURE} & {*tables.edges.column_names}))

        work = []
        for code, name in enumerate(type_names):
            wanted = np.flatnonzero(type_code == code)
            if name in graph.type_names:
                have = stored_pairs[graph.type_code == graph.type_names.index(name)]
                wanted = wanted[columns.surplus(pairs[wanted], have)]
            size = _batch_size(properties, _RELATIONSHIPS_PER_WRITE)
            work += [
                _Edges(name, wanted[span.rows]) for span in Span.covering(0, len(wanted), size)
            ]

        def write_batch(tx: Transaction, batch: _Edges) -> int:
            with_properties = bool(properties.num_columns)
            summary = tx.run(
                "UNWIND range(0, size($sources) - 1) AS i"
                " MATCH (a) WHERE id(a) = $sources[i] MATCH (b) WHERE id(b) = $targets[i]"
                f" CREATE (a)-[r:{cypher.quote(batch.type)}]->(b)"
                + (" SET r = $properties[i]" if with_properties else ""),
                sources=stored.ids[source[batch.rows]].tolist(),
                targets=stored.ids[target[batch.rows]].tolist(),
                properties=properties.take(batch.rows).to_pylist() if with_properties else None,
            ).consume()
            if not guard.holds():
                raise DatabaseError("the server ended the import's transaction. Run it again.")
            self._require_claim(tx)
            return summary.counters.relationships_created

        # On one thread: two batches that share a node would deadlock.
        return sum(
            self._connection.in_chunks("Importing relationships", write_batch, work, 1, True)
        )

    def _require_claim(self, tx: Transaction) -> None:
        ((tokens,),) = rows(
            tx,
            f"MATCH (r:{cypher.IMPORT_LABEL} {{label: $label}}) SET r.writtenAt = timestamp()"
            " RETURN collect(r.token)",
            label=self._label,
        )
        if set(tokens) != {self._token}:
            raise SupersededError("a newer import took over this label, so this one stopped.")


@dataclass(frozen=True)
class _Edges:
    type: str
    rows: Integers

    def halves(self) -> list["_Edges"]:
        return [_Edges(self.type, half) for half in np.array_split(self.rows, 2)]


def _batch_size(table: pa.Table, most: int) -> int:
    return int(np.clip(_BYTES_PER_WRITE * len(table) / max(1, table.nbytes) or most, 1, most))


def _batches(table: pa.Table, most: int) -> list[Span]:
    return Span.covering(0, len(table), _batch_size(table, most))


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
    for table in (tables.nodes, tables.edges):
        for name, values in zip(table.column_names, table.columns, strict=True):
            digest.update(name.encode())
            arrays = [values]
            if hasattr(values.type, "value_field"):
                arrays = [pc.list_value_length(values), pc.list_flatten(values)]
            for array in arrays:
                digest.update(pd.util.hash_array(np.asarray(array.to_numpy())).data)
    return digest.hexdigest()
