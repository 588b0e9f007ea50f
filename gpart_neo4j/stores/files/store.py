"""A folder of tables as a store. It is only ever read."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, columns
from gpart_neo4j.runtime.folders import home_folder
from gpart_neo4j.stores.base import Snapshot
from gpart_neo4j.stores.checks import values_per_node, with_relationship_sample
from gpart_neo4j.stores.files.model_folder import ModelFolder
from gpart_neo4j.stores.files.reader import TableReader
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import STRUCTURE, Tables, read_nodes, to_column
from gpart_neo4j.stores.request import CLASS_SAMPLE, Request, Size
from gpart_neo4j.stores.results import Destination, StoredResult


class FileStore:
    """A read-only `Store` for graphs in folders of Parquet or CSV files."""

    runs_cypher = False

    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self.models = ModelFolder(home_folder() / "models")

    @property
    def has_labels(self) -> bool:
        return LABEL_COLUMN in read_nodes(self._folders[0], lambda name: False).column_names

    def members(self) -> list["FileStore"]:
        return [FileStore(folder) for folder in self._folders]

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[Snapshot]:
        if len(self._folders) != 1:
            raise UsageError("give one graph. Only train-gap takes several.")
        if destination:
            raise UsageError(
                "`write_property` needs a database. For a graph in files, use --output or the "
                "result's nodes."
            )
        if request.nodes.query or request.relationship_query or request.workload:
            raise UsageError(
                "`node_query`, `relationship_query` and `workload` need a database. "
                "A graph in files runs no Cypher."
            )
        tables = self._read(request)
        if request.budget and (refusal := request.budget(_size(tables, request))):
            raise refusal
        return nullcontext(Snapshot(TableReader.open(tables, request)))

    def measure(self, request: Request) -> Size:
        tables, classes = self._read(request), set[object]()
        if request.targets and request.targets.target in tables.nodes.column_names:
            for value in to_column(tables.nodes[request.targets.target].drop_null()[:CLASS_SAMPLE]):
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


def _size(tables: Tables, request: Request) -> Size:
    nodes, relationships = tables.nodes, len(tables.edges)
    if request.nodes.labels:
        is_read, (source, target) = Selection.of(tables, request).is_read, tables.ends()
        nodes, relationships = nodes.filter(is_read), int((is_read[source] & is_read[target]).sum())
    size = Size(len(nodes), relationships, values_per_node(nodes[:50].to_pylist(), request))
    edges = tables.edges.drop_columns([n for n in STRUCTURE if n in tables.edges.column_names])
    sample = edges.take(np.arange(0, len(edges), len(edges) // 200 + 1)).to_pylist()
    return with_relationship_sample(size, sample, request)
