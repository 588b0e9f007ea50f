"""How much of an import's tables the database already holds, and whether those nodes are its own.

Nodes carry no mark of the import that made them, and a record outlives its nodes. So a node counts
as imported by what it holds: its row's values, or one of its relationships from the tables.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpart_neo4j.graph import LABEL_COLUMN, Graph, Indices, Integers, Mask, columns
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request

# Up to this many nodes, or this share if that is more, may differ from their rows and still count
# as imported and then edited.
_MAX_EDITED, _MAX_EDITED_SHARE = 3, 0.1


@dataclass(frozen=True)
class Imported:
    """The stored counterparts of a source's nodes and edges."""

    source: Source
    nodes: KeyedNodes
    """For each row of the nodes, the stored node with its key and label. The id of none is -1."""
    has_edge: Mask

    @classmethod
    def read(cls, connection: Connection, guard: Guard, source: Source) -> "Imported":
        labels = tuple(dict.fromkeys(label for label, _ in source.labelling.constraints))
        request = Request(
            NodeSelection(labels), with_types=True, with_labels=labels, with_keys=False
        )
        reader = Neo4jReader.open(connection, guard, request.inheriting())
        graph = materialize(reader)
        stored = KeyedNodes.read(connection, reader.ids, source.labelling.key_rules)
        position = _positions(source, stored, graph)
        found = np.flatnonzero(position >= 0)
        row = np.full(graph.num_nodes, -1)
        row[position[found]] = found
        nodes = replace(stored[position], ids=np.where(position >= 0, reader.ids[position], -1))
        nodes = replace(nodes, is_keyless=np.zeros(len(position), np.bool_))
        return cls(source, nodes, _stored_edges(source, graph, row))

    @property
    def has_node(self) -> Mask:
        return self.nodes.ids >= 0

    def foreign_label(self, connection: Connection) -> str | None:
        """The label of nodes that finishing the import would link or add to, but did not make."""
        is_own = self.source.touches(self.has_edge)
        unlinked = np.flatnonzero(self.has_node & ~is_own)
        given, kept, held = self._compare(connection, unlinked).T
        # A row with only a key fits any node, unless that has values of its own.
        is_own[unlinked] = (kept == given) & ((given > 0) | (held == 0))
        is_doubtful = (~is_own & self.source.touches(~self.has_edge))[unlinked]
        is_replaced = is_doubtful & (kept == 0) & (given > 1)
        tolerated = max(_MAX_EDITED, _MAX_EDITED_SHARE * self.has_node.sum())
        if not is_replaced.any() and is_doubtful.sum() <= min(tolerated, int(is_own.sum()) - 1):
            return None
        suspects = [*unlinked[is_replaced][:1], *unlinked[is_doubtful][:1], 0]
        return self.source.labelling.key_labels[int(self.source.tables.sheet_code[suspects[0]])]

    def _compare(self, connection: Connection, node_rows: Integers) -> Integers:
        """Count each node's values: those in its row, those of them it has, and all but its key."""

        def compare(tx: Transaction, batch: Span) -> Integers:
            found = rows(
                tx,
                "UNWIND range(0, size($ids) - 1) AS i OPTIONAL MATCH (n) WHERE id(n) = $ids[i]"
                " WITH i, n, $cells[i] AS row ORDER BY i RETURN collect([size(keys(row)),"
                # A list with NaN in it differs even from itself.
                " size([k IN keys(row) WHERE n[k] = row[k] OR n[k] <> n[k] AND row[k] <> row[k]]),"
                " size([k IN coalesce(keys(n), []) WHERE k <> $labels]) - 1])",
                ids=self.nodes.ids[node_rows[batch.rows]].tolist(),
                cells=self.source.cells(node_rows[batch.rows]),
                labels=LABEL_COLUMN,
            )
            return np.array(found[0][0], np.int64)

        batches = Span.covering(0, len(node_rows), self.source.nodes_per_batch)
        counts = connection.in_chunks("Comparing nodes", compare, batches, threads=2)
        return np.concatenate([np.empty((0, 3), np.int64), *counts])


def _positions(source: Source, stored: KeyedNodes, graph: Graph) -> Integers:
    """For each of the source's nodes, the stored one with its key under a shared label, or -1."""
    tables, (keys, *rule) = source.tables, stored.values
    if keys.dtype == object:  # Someone else's node may have any value as its key.
        keys = np.fromiter(map(columns.identity, keys), object, len(keys))
    position = np.full(len(tables.nodes), -1)
    for label, name in source.labelling.constraints:
        wanted = np.flatnonzero(
            (position < 0) & tables.is_keyed_by(name) & tables.labels.get(label, False)
        )
        if not len(wanted):
            continue
        has_key = rule[0] == tables.key_names.index(name) if rule else columns.present(keys)
        held = np.flatnonzero(graph.having(label) & has_key)
        row = pd.Index(tables.keys[wanted]).get_indexer(pd.Index(keys[held], tupleize_cols=False))
        position[wanted[row[row >= 0]]] = held[row >= 0]
    return position


def _stored_edges(source: Source, graph: Graph, row: Integers) -> Mask:
    """Which of the source's edges `graph` has. `row` is each of its nodes' row, or -1."""
    tables = source.tables
    has_edge, count = np.zeros(len(tables.source), np.bool_), len(tables.nodes)
    if graph.type_code is None or not graph.num_relationships:
        return has_edge
    pairs = tables.source.astype(np.int64) * count + tables.target
    start, end = row[graph.source], row[graph.target]
    stored_pairs = np.where((start >= 0) & (end >= 0), start * count + end, -1)
    stored = _by_type(graph.type_names, graph.type_code)
    for name, wanted in _by_type(source.type_names, source.type_code).items():
        if name in stored:
            has_edge[wanted] = ~columns.surplus(pairs[wanted], stored_pairs[stored[name]])
    return has_edge


def _by_type(names: tuple[str, ...], code: Indices) -> dict[str, Integers]:
    """The positions of each type's edges, ascending."""
    order = np.argsort(code, kind="stable")
    starts = np.searchsorted(code[order], range(len(names)))
    return dict(zip(names, np.split(order, starts)[1:], strict=True))
