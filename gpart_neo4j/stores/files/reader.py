"""Reading a graph from a table of nodes and a table of edges."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import LABEL_COLUMN, Bookkeeping, Column, Graph, Integers, Mask, columns
from gpart_neo4j.graph.entities import NODE_ID
from gpart_neo4j.stores import checks
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import Tables, to_column
from gpart_neo4j.stores.reader import assign_nodes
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
    key: Column
    """For each of `ids`, its `key_property` if the request names one, and else its own key."""

    @classmethod
    def open(cls, tables: Tables, request: Request) -> "TableReader":
        """Choose the rows to read."""
        selection = Selection.of(tables, request)
        rows = np.flatnonzero(selection.is_read)
        ownership = assign_nodes(request, rows, lambda name: node_column(tables, name)[rows])
        ids = ownership.local_rows(rows)
        key = node_column(tables, request.key_property) if request.key_property else tables.keys
        return cls(
            tables, request, selection, ownership, ids, key if len(ids) == len(key) else key[ids]
        )

    def nodes(self) -> LocalGraph:
        tables, request, is_read = self.tables, self.request, self.selection.is_read
        known = [*tables.nodes.column_names, *tables.edges.column_names]
        checks.require_known(request.excluded_properties, known, "no node has the property")
        properties, targets = self._properties(), request.targets
        graph = LocalGraph.edgeless(len(self.ids), properties=properties, ownership=self.ownership)
        # Where the labels are what is to be predicted, they would give the answer away.
        if request.needs_labels and not (targets and targets.target == LABEL_COLUMN):
            labels = {n: has[self.ids] for n, has in tables.labels.items() if has[is_read].any()}
            graph = replace(graph, labels=labels)
        if targets:
            graph = with_targets(graph, targets, ~self.selection.is_named[is_read])
            graph = replace(graph, key_digest=self._digests(), bookkeeping=self._bookkeeping())
        if request.key_property:
            checks.require_key(
                graph.gather_targets(self.key[graph.target_mask]), request.key_property
            )
        return graph

    def relationships(self) -> Graph:
        request, tables = self.request, self.tables
        source, target = tables.source, tables.target
        type_names, type_code = tables.type_names, tables.type_code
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
            **relationship_values(tables, request, keep),
            type_names=type_names,
            type_code=None if type_code is None else type_code[keep],
        )

    def workload(self, graph: Graph) -> None:
        """Files run no Cypher, so they have no workload."""

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        tables, ids, key = self.tables, self.ids[rows], self.key[rows]
        if name := self.request.key_property:
            return {name: key}
        sheet = tables.sheet_code[ids]
        used = self.request.comm.all_gather(np.flatnonzero(np.bincount(sheet)))
        sheets = [tables.node_sheets[n] for n in np.unique(np.concatenate(used)).tolist()]
        named = {
            name: _only(key, tables.is_keyed_by(name)[ids])
            for name in dict.fromkeys(own.key for own in sheets or tables.node_sheets)
        }
        # Two id spaces may each have an `id`, with values in common.
        if len({(own.key, own.space) for own in sheets}) > len(named):
            spaces = [own.space or "" for own in tables.node_sheets]
            qualified = (f"{spaces[n]}:{own}" for n, own in zip(sheet, key, strict=True))
            named[NODE_ID] = np.fromiter(qualified, object, len(key))
        return named

    def require_stable_ids(self) -> None:
        """The tables are in memory, so their rows cannot change."""

    @cached_property
    def _key_names(self) -> dict[str, bool]:
        """The selected nodes' keys, and whether each is the key of them all."""
        tables, is_read = self.tables, self.selection.is_read
        keyed = {name: tables.is_keyed_by(name)[is_read] for name in tables.key_names}
        names = {name: bool(has.all()) for name, has in keyed.items() if has.any()}
        return names | {name: True for name in [self.request.key_property] if name}

    def _properties(self) -> dict[str, Column]:
        request, table = self.request, self.tables.nodes
        # A model from gpart 0.1 may ask for the labels as a property.
        keys = {LABEL_COLUMN, *filter(self._key_names.get, self._key_names)}
        unread = keys - {*request.optional_properties}
        # In the order of a database's, so that a file and its import give the same answer.
        others = sorted(n for n in table.column_names if request.reads(n) and n not in unread)
        found = {
            name: node_column(self.tables, name, self.ids)
            for name in dict.fromkeys([*request.properties, *others])
        }
        if name := request.node_weight_property:
            found[name] = _weights(
                self.tables.node_values(name, self.ids),
                name,
                "node_weight_property",
                lambda row: self.tables.where_node(self.ids[row]),
            )
        return checks.with_values(found, request, table.column_names)

    def _bookkeeping(self) -> dict[str, list[Bookkeeping]]:
        """Where each property is a key. That of one label may be data on another."""

        def keyed_labels(name: str) -> list[tuple[str, ...]]:
            others = ~self.tables.is_keyed_by(name)
            return [(n,) for n, has in self.tables.labels.items() if not (has & others).any()]

        return {
            name: [
                Bookkeeping(on, checks.IS_KEY) for on in ([()] if of_all else keyed_labels(name))
            ]
            for name, of_all in self._key_names.items()
        }

    def _digests(self) -> Integers:
        """Of each node's key. A context node that lacks the `key_property` goes by its own."""
        has_key = columns.present(self.key)
        if has_key.all():
            return columns.digests(self.key)
        return columns.digests(
            np.where(has_key, self.key, self.tables.keys[self.ids].astype(object))
        )


def relationship_values(tables: Tables, request: Request, rows: Column | slice) -> dict[str, Any]:
    """What the request reads of some edges, as fields of a `Graph`."""
    names = tables.edges.column_names
    read = [*filter(request.reads_of_relationships, names)]
    if name := request.weight_property:
        checks.require_known([name], names, "no relationship has the property")
    wanted = tables.edges.select([*{*read, name} - {None}])
    if wanted.num_columns and not isinstance(rows, slice):
        wanted = wanted.filter(rows) if rows.dtype == bool else wanted.take(rows)
    found = {own: _edge_column(wanted[own]) for own in read}

    def where(row: int) -> str:
        return tables.where_edge(np.arange(len(tables.source))[rows][row])

    key = "relationship_weight_property"
    weights = _weights(wanted[name], name, key, where) if name else None
    return {
        "weight": checks.relationship_weights(weights, request, names),
        "relationship_properties": checks.relationship_properties(
            found, len(wanted), request, names
        ),
    }


def _weights(values: pa.ChunkedArray, name: str, key: str, where: Callable[[int], str]) -> Column:
    """A column of weights, checked while the line at fault can still be named."""
    if values.type == pa.string():
        with suppress(pa.ArrowInvalid):  # Numbers in quotes may have been kept as codes.
            values = values.cast(pa.float64())
    try:
        columns.as_weights(column := _edge_column(values), name, key)
    except columns.InvalidWeightError as error:
        raise UsageError(f"{where(error.row)}: {error}") from error
    return column


def _only(values: Column, rows: Mask) -> Column:
    """The values in `rows`, and no value elsewhere."""
    own = columns.from_values(values[rows].tolist()) if values.dtype == object else values[rows]
    return columns.scattered(own, np.flatnonzero(rows), len(rows))


def _edge_column(values: pa.ChunkedArray) -> Column:
    """Most types lack most properties, and NaN marks those gaps without an object for each."""
    return to_column(values.fill_null(np.nan) if pa.types.is_floating(values.type) else values)


def node_column(tables: Tables, name: str, rows: Integers | None = None) -> Column:
    """Collective. A property of all nodes, or of those in `rows`, which ascend."""
    if name not in tables.nodes.column_names:
        raise unknown_name("no node has the property", name, tables.nodes.column_names)
    return to_column(tables.node_values(name, rows))
