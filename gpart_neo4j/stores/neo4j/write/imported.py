"""How much of an import's tables the database already holds, and whether those nodes are its own.

Nodes carry no mark of the import that made them, and a record outlives its nodes. So a node counts
as imported by what it holds: its row's values, or one of its relationships from the tables.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpart_neo4j.graph import Graph, Indices, Integers, Mask, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.files.tables import KEY, Tables, to_column
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.write.batch_writer import ROWS_PER_BATCH
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request

_BYTES_PER_BATCH = 2_000_000
# Up to this many nodes, or this share if that is more, may differ from their rows and still count
# as imported and then edited.
_MAX_EDITED, _MAX_EDITED_SHARE = 3, 0.1


@dataclass(frozen=True)
class Source:
    """The tables to import, and the label that their nodes get."""

    tables: Tables
    label: str
    ends: tuple[Indices, Indices]
    """The rows of the nodes that each edge joins."""
    type_names: tuple[str, ...]
    type_code: Indices

    @classmethod
    def of(cls, tables: Tables, label: str, default_type: str) -> "Source":
        code = np.zeros_like(tables.source) if tables.type_code is None else tables.type_code
        names = tuple(name or default_type for name in tables.type_names or [""])
        # Taking rows from a table in pieces would join the pieces for every batch.
        joined = replace(
            tables, nodes=tables.nodes.combine_chunks(), edges=tables.edges.combine_chunks()
        )
        return cls(joined, label, (tables.source, tables.target), names, code)

    def cells(self, node_rows: Integers) -> list[dict[str, Any]]:
        """These nodes' values other than their keys, without the blank ones and NaN."""
        return [
            {name: v for name, v in row.items() if name != KEY and v is not None and v == v}
            for row in self.tables.nodes.take(node_rows).to_pylist()
        ]

    def touches(self, edges: Mask) -> Mask:
        """Which nodes are at either end of one of these edges."""
        touched = np.zeros(len(self.tables.nodes), np.bool_)
        for end in self.ends:
            touched[end[edges]] = True
        return touched


@dataclass(frozen=True)
class Imported:
    """The stored counterparts of a source's nodes and edges."""

    source: Source
    ids: Integers
    """For each row of the nodes, the id of the node with its key and label, or -1."""
    has_edge: Mask

    @classmethod
    def read(cls, connection: Connection, guard: Guard, source: Source) -> "Imported":
        request = Request(NodeSelection((source.label,)), with_types=True, properties=(KEY,))
        reader = Neo4jReader.open(connection, guard, request)
        graph = materialize(reader)
        keys = graph.properties[KEY]
        if keys.dtype == object:  # Someone else's node may have any value as its key.
            keys = np.fromiter(map(columns.identity, keys), object, len(keys))
        row = pd.Index(to_column(source.tables.nodes[KEY])).get_indexer(pd.Index(keys))
        ids = np.full(len(source.tables.nodes), -1)
        ids[row[row >= 0]] = reader.ids[row >= 0]
        return cls(source, ids, _stored_edges(source, graph, row))

    @property
    def has_node(self) -> Mask:
        return self.ids >= 0

    @cached_property
    def nodes(self) -> KeyedNodes:
        """The stored node for each of the source's rows, as the batch writer takes them."""
        keys, values = KeyRules((((self.source.label,), KEY),)), self.source.tables.nodes[KEY]
        return KeyedNodes(self.ids, keys, [to_column(values)], np.zeros(len(values), np.bool_))

    def is_foreign(self, connection: Connection) -> bool:
        """Whether finishing the import would link, or add to, nodes that it did not make."""
        is_own = self.source.touches(self.has_edge)
        unlinked = np.flatnonzero(self.has_node & ~is_own)
        given, kept, held = self._compare(connection, unlinked).T
        # A row with only a key fits any node, unless that has values of its own.
        is_own[unlinked] = (kept == given) & ((given > 0) | (held == 0))
        is_doubtful = (~is_own & self.source.touches(~self.has_edge))[unlinked]
        is_replaced = is_doubtful & (kept == 0) & (given > 1)
        tolerated = max(_MAX_EDITED, _MAX_EDITED_SHARE * self.has_node.sum())
        return bool(is_replaced.any() or is_doubtful.sum() > min(tolerated, int(is_own.sum()) - 1))

    def _compare(self, connection: Connection, node_rows: Integers) -> Integers:
        """Count each node's values: those in its row, those of them it has, and all it has."""

        def compare(tx: Transaction, batch: Span) -> Integers:
            found = rows(
                tx,
                "UNWIND range(0, size($ids) - 1) AS i OPTIONAL MATCH (n) WHERE id(n) = $ids[i]"
                " WITH i, n, $cells[i] AS row ORDER BY i RETURN collect([size(keys(row)),"
                # A list with NaN in it differs even from itself.
                " size([k IN keys(row) WHERE n[k] = row[k] OR n[k] <> n[k] AND row[k] <> row[k]]),"
                " size([k IN coalesce(keys(n), []) WHERE k <> $key])])",
                ids=self.ids[node_rows[batch.rows]].tolist(),
                cells=self.source.cells(node_rows[batch.rows]),
                key=KEY,
            )
            return np.array(found[0][0], np.int64)

        batches = Span.covering(0, len(node_rows), batch_size(self.source.tables.nodes))
        counts = connection.in_chunks("Comparing nodes", compare, batches, threads=2)
        return np.concatenate([np.empty((0, 3), np.int64), *counts])


def batch_size(table: pa.Table, max_rows: int = ROWS_PER_BATCH) -> int:
    """How many of a table's rows to send at once."""
    return int(
        np.clip(_BYTES_PER_BATCH * len(table) / max(1, table.nbytes) or max_rows, 1, max_rows)
    )


def _stored_edges(source: Source, graph: Graph, row: Integers) -> Mask:
    """Which of the source's edges `graph` has. `row` is each of its nodes' row, or -1."""
    count = len(source.tables.nodes)
    pairs = source.ends[0].astype(np.int64) * count + source.ends[1]
    start, end = row[graph.source], row[graph.target]
    stored_pairs = np.where((start >= 0) & (end >= 0), start * count + end, -1)
    has_edge = np.zeros(len(pairs), np.bool_)
    for code, name in enumerate(source.type_names):
        if name in graph.type_names:
            wanted = source.type_code == code
            have = stored_pairs[graph.type_code == graph.type_names.index(name)]
            has_edge[wanted] = ~columns.surplus(pairs[wanted], have)
    return has_edge
