"""A folder of tables as a store. It is only ever read."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Bookkeeping, Column, Graph, Integers, columns
from gpart_neo4j.runtime.folders import home_folder
from gpart_neo4j.stores import base
from gpart_neo4j.stores.base import (
    Destination,
    NodeSelection,
    Notes,
    Request,
    StoredResult,
    Written,
)
from gpart_neo4j.stores.files.model_folder import ModelFolder
from gpart_neo4j.stores.files.tables import KEY, Tables, to_column


@dataclass(frozen=True)
class FileSnapshot:
    graph: LocalGraph
    keys: dict[str, Column]

    @property
    def ids(self) -> Integers:
        return np.arange(self.graph.num_nodes)

    def identifiers(self, context_too: bool = False) -> dict[str, Column]:
        return self.keys

    def write(self, answer: Mapping[str, Column], notes: Notes) -> Written:
        return Written()


class FileStore:
    has_labels = False

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self.models = ModelFolder(home_folder() / "models")

    def members(self) -> list["FileStore"]:
        return [FileStore(folder) for folder in self._folders]

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[FileSnapshot]:
        if len(self._folders) != 1:
            raise UsageError("give one graph. Only train-gap takes several.")
        if destination:
            raise UsageError(
                "`write_property` needs a database. For a graph in files, use --output or the "
                "result's nodes."
            )
        if request.with_labels or request.workload or (request.targets and request.targets.labels):
            raise UsageError(
                "`target_node_labels`, `replicate_labels` and `workload` need a database. "
                "A graph in files has no labels and runs no Cypher."
            )
        if request.nodes != NodeSelection() or request.relationship_query:
            raise UsageError(
                "`node_labels`, `node_query` and `relationship_query` need a database. "
                "A graph in files has no labels and runs no Cypher."
            )
        tables = self._read(request)
        if request.budget and (refusal := request.budget(_size(tables, request))):
            raise refusal
        key_name = request.key_property or KEY
        key = _node_column(tables.nodes, key_name)
        if request.key_property:
            base.require_key(key, key_name)
        ownership, nodes = ALL_NODES, tables.nodes
        if name := request.shared_by:
            ownership = NodeOwnership.assign(
                request.comm, columns.as_parts(_node_column(nodes, name), name)
            )
            nodes = nodes.take(ownership.local_rows(np.arange(len(nodes))))
        graph = replace(
            _structure(tables, request, ownership), properties=_properties(nodes, request)
        )
        if request.targets:
            keys = dict.fromkeys([KEY, key_name], (Bookkeeping((), base.IS_KEY),))
            graph = replace(
                graph, key_digest=columns.digests(ownership.local_rows(key)), bookkeeping=keys
            )
        return nullcontext(FileSnapshot(graph, {key_name: ownership.local_rows(key)}))

    def measure(self, request: Request) -> base.Size:
        tables, classes = self._read(request), set[object]()
        if request.targets and request.targets.target in tables.nodes.column_names:
            for value in to_column(
                tables.nodes[request.targets.target].drop_null()[: base.CLASS_SAMPLE]
            ):
                classes.update(map(columns.identity, columns.items(value)))
        return replace(_size(tables, request), classes=len(classes))

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        return []

    def remove_result(self, name: str) -> int:
        raise UsageError("a graph in files holds no written results.")

    def close(self) -> None:
        """Nothing stays open between reads."""

    def _read(self, request: Request) -> Tables:
        return Tables.read(
            self._folders[0], lambda n: n == request.key_property or request.reads(n)
        )


def _size(tables: Tables, request: Request) -> base.Size:
    width = base.width_of(tables.nodes[:50].to_pylist(), request)
    return base.Size(len(tables.nodes), len(tables.edges), width)


def _structure(tables: Tables, request: Request, ownership: NodeOwnership) -> LocalGraph:
    source, target = tables.ends()
    type_names, type_code = tables.types() or ((), None)
    keep: slice | Column = slice(None)
    if (selected := base.selected_types(request, type_names)) and type_code is not None:
        keep = np.isin(type_names, selected)[type_code]

    weights = None
    if name := request.weight_property:
        if name not in tables.edges.column_names:
            raise unknown_name("no relationship has the property", name, tables.edges.column_names)
        weights = to_column(tables.edges[name])[keep]
    whole = Graph(
        num_nodes=len(tables.nodes),
        source=source[keep],
        target=target[keep],
        weight=base.relationship_weights(weights, request, tables.edges.column_names),
        type_names=type_names,
        type_code=None if type_code is None else type_code[keep],
    )
    return LocalGraph.of(whole, ownership)


def _properties(nodes: pa.Table, request: Request) -> dict[str, Column]:
    base.require_known(request.excluded, nodes.column_names, "no node has the property")
    keys = {KEY, request.key_property} - {*request.optional_properties}
    others = [name for name in nodes.column_names if request.reads(name) and name not in keys]
    names = dict.fromkeys([*request.properties, *others])
    found = {name: _node_column(nodes, name) for name in names}
    return base.with_values(found, request, nodes.column_names)


def _node_column(nodes: pa.Table, name: str) -> Column:
    if name not in nodes.column_names:
        raise unknown_name("no node has the property", name, nodes.column_names)
    return to_column(nodes[name])
