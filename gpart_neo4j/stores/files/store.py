"""A graph in files as a store. It is only ever read."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.runtime.atomic import file_version
from gpart_neo4j.runtime.folders import home_folder
from gpart_neo4j.stores.base import Snapshot
from gpart_neo4j.stores.checks import values_per_node, with_relationship_sample
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.index import IndexedTables, TableIndex
from gpart_neo4j.stores.files.model_folder import ModelFolder
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.reader import TableReader
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import Tables, to_column
from gpart_neo4j.stores.neighbourhood.reader import KeyReader
from gpart_neo4j.stores.request import CLASS_SAMPLE, Request, Size
from gpart_neo4j.stores.results import Destination, StoredResult


class FileStore:
    """A read-only `Store` for graphs that are each in one file or folder."""

    runs_cypher = False

    def __init__(self, *paths: Path, options: FileOptions | None = None) -> None:
        self._paths, self._options = paths, options or FileOptions()
        self.models = ModelFolder(home_folder() / "models")
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    @property
    def has_labels(self) -> bool:
        def read() -> bool:
            return any(layouts.read(self._paths[0], self._options, lambda name: False).label_sets)

        return self._keeping("has labels", None, read)

    def members(self) -> list["FileStore"]:
        return [FileStore(path, options=self._options) for path in self._paths]

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[Snapshot]:
        if len(self._paths) != 1:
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
        if request.nodes.keys:
            indexed = self._indexed(request)
            reader = KeyReader.open(TableIndex(indexed, request), request)
            return nullcontext(Snapshot(reader, left_out=indexed.tables.left_out))
        tables = self._read(request)
        if request.budget and (refusal := request.budget(_size(tables, request))):
            raise refusal
        return nullcontext(Snapshot(TableReader.open(tables, request), left_out=tables.left_out))

    def measure(self, request: Request) -> Size:
        tables, classes = self._read(request), set[object]()
        if request.targets and request.targets.target in tables.nodes.column_names:
            target = tables.nodes[request.targets.target]
            for value in to_column(target.filter(target.is_valid())[:CLASS_SAMPLE]):
                classes.update(map(columns.identity, columns.items(value)))
        return replace(_size(tables, request), classes=len(classes))

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        return []

    def remove_result(self, name: str) -> int:
        raise UsageError("a graph in files holds no written results.")

    def close(self) -> None:
        self._kept.clear()

    def _indexed(self, request: Request) -> IndexedTables:
        def read() -> IndexedTables:
            tables = self._read(request)
            if request.budget and (refusal := request.budget(_size(tables, request))):
                raise refusal
            return IndexedTables.of(tables, request.key_property)

        return self._keeping("index", (request.key_property, request.optional_properties), read)

    def _keeping[T](self, name: str, depends_on: Hashable, read: Callable[[], T]) -> T:
        """What `read` gave before, unless `depends_on` or a file of the graph has changed."""
        version = (depends_on, *map(file_version, layouts.files_of(self._paths[0])))
        kept_version, kept = self._kept.get(name, (None, None))
        if version != kept_version:
            self._kept[name] = _, kept = version, read()
        return cast("T", kept)

    def _read(self, request: Request) -> Tables:
        return layouts.read(
            self._paths[0], self._options, lambda n: n == request.key_property or request.reads(n)
        )


def _size(tables: Tables, request: Request) -> Size:
    nodes, relationships = tables.nodes, len(tables.edges)
    if request.nodes.labels:
        is_read, source, target = (
            Selection.of(tables, request).is_read,
            tables.source,
            tables.target,
        )
        nodes, relationships = nodes.filter(is_read), int((is_read[source] & is_read[target]).sum())
    size = Size(len(nodes), relationships, values_per_node(nodes[:50].to_pylist(), request))
    edges = tables.edges
    sample = edges.take(np.arange(0, len(edges), len(edges) // 200 + 1)).to_pylist()
    return with_relationship_sample(size, sample, request)
