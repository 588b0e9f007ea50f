"""Reading a graph from a table of nodes and a table of edges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.errors import unknown_name
from gpart_neo4j.graph import LABEL_COLUMN, Bookkeeping, Column, Graph, Integers, Mask, columns
from gpart_neo4j.stores import checks
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import KEY, STRUCTURE, Tables, to_column
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.targets import with_targets


@dataclass(frozen=True)
class TableReader:
    """The `Reader` of a graph in files. A node's id is its row in the table."""

    tables: Tables
    request: Request
    selection: Selection
    ownership: NodeOwnership
    ids: Integers
    key_name: str
    key: Column

    @classmethod
    def open(cls, tables: Tables, request: Request) -> "TableReader":
        """Check the nodes' key, and choose the rows to read."""
        key_name = request.key_property or KEY
        selection = Selection.of(tables, request)
        key = node_column(tables.nodes, key_name)[selection.is_read]
        if request.key_property:
            checks.require_key(key, key_name)
        ownership = ALL_NODES
        if name := request.partition_property:
            part = columns.as_parts(node_column(tables.nodes, name)[selection.is_read], name)
            ownership = NodeOwnership.assign(request.comm, part)
        ids = ownership.local_rows(np.flatnonzero(selection.is_read))
        return cls(tables, request, selection, ownership, ids, key_name, ownership.local_rows(key))

    def nodes(self) -> LocalGraph:
        table = self.tables.nodes
        table = table if len(self.ids) == len(table) else table.take(self.ids)
        known = [*table.column_names, *self.tables.edges.column_names]
        checks.require_known(self.request.excluded_properties, known, "no node has the property")
        properties = _properties(table, self.request)
        graph = LocalGraph.edgeless(len(table), properties=properties, ownership=self.ownership)
        targets, selection = self.request.targets, self.selection
        # Where the labels are what is to be predicted, they would give the answer away.
        if self.request.needs_labels and not (targets and targets.target == LABEL_COLUMN):
            labels = {
                n: has[self.ids]
                for n, has in selection.labels.items()
                if has[selection.is_read].any()
            }
            graph = replace(graph, labels=labels)
        if not targets:
            return graph
        graph = with_targets(graph, targets, ~selection.is_named[selection.is_read])
        keys = dict.fromkeys([KEY, self.key_name], (Bookkeeping((), checks.IS_KEY),))
        return replace(graph, key_digest=columns.digests(self.key), bookkeeping=keys)

    def relationships(self) -> Graph:
        request, edges = self.request, self.tables.edges
        source, target = self.tables.ends()
        type_names, type_code = self.tables.types() or ((), None)
        keep: slice | Column = slice(None)
        if (selected := checks.selected_types(request, type_names)) and type_code is not None:
            keep = np.isin(type_names, selected)[type_code]

        is_read = self.selection.is_read
        if not is_read.all():
            keep = np.arange(len(source))[keep]
            keep = keep[is_read[source[keep]] & is_read[target[keep]]]
            position = np.cumsum(is_read, dtype=np.int32) - np.int32(1)
            source, target = position[source], position[target]

        return Graph(
            num_nodes=int(is_read.sum()),
            source=source[keep],
            target=target[keep],
            **relationship_values(edges, request, keep),
            type_names=type_names,
            type_code=None if type_code is None else type_code[keep],
        )

    def workload(self, graph: Graph) -> None:
        """Files run no Cypher, so they have no workload."""

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        return {self.key_name: self.key[rows]}

    def require_stable_ids(self) -> None:
        """The tables are in memory, so their rows cannot change."""


def relationship_values(edges: pa.Table, request: Request, rows: Column | slice) -> dict[str, Any]:
    """What the request reads of some edges, as fields of a `Graph`."""
    names = [name for name in edges.column_names if name not in STRUCTURE]
    read = [*filter(request.reads_of_relationships, names)]
    if name := request.weight_property:
        checks.require_known([name], edges.column_names, "no relationship has the property")
    wanted = edges.select([*{"source", *read, name} - {None}])
    if not isinstance(rows, slice):
        wanted = wanted.filter(rows) if rows.dtype == bool else wanted.take(rows)
    found = {own: _edge_column(wanted[own]) for own in read}
    weights = to_column(wanted[name]) if name else None
    return {
        "weight": checks.relationship_weights(weights, request, edges.column_names),
        "relationship_properties": checks.relationship_properties(
            found, len(wanted), request, names
        ),
    }


def _properties(nodes: pa.Table, request: Request) -> dict[str, Column]:
    # A model from gpart 0.1 may ask for the labels as a property.
    keys = {KEY, LABEL_COLUMN, request.key_property} - {*request.optional_properties}
    others = [name for name in nodes.column_names if request.reads(name) and name not in keys]
    names = dict.fromkeys([*request.properties, *others])
    found = {name: node_column(nodes, name) for name in names}
    return checks.with_values(found, request, nodes.column_names)


def _edge_column(values: pa.ChunkedArray) -> Column:
    """Most types lack most properties, and NaN marks those gaps without an object for each."""
    return to_column(values.fill_null(np.nan) if pa.types.is_floating(values.type) else values)


def node_column(nodes: pa.Table, name: str) -> Column:
    if name not in nodes.column_names:
        raise unknown_name("no node has the property", name, nodes.column_names)
    return to_column(nodes[name])
