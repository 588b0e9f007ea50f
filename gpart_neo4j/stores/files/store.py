"""A graph in files or in memory as a store. It is only ever read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.runtime.atomic import file_version
from gpart_neo4j.runtime.folders import home_folder
from gpart_neo4j.runtime.spill import spilled
from gpart_neo4j.stores.base import Snapshot
from gpart_neo4j.stores.checks import values_per_node, with_relationship_sample
from gpart_neo4j.stores.files import layouts, on_ranks
from gpart_neo4j.stores.files.index import IndexedTables, TableIndex
from gpart_neo4j.stores.files.listing import is_unread
from gpart_neo4j.stores.files.model_folder import ModelFolder
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.reader import TableReader
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import Tables, to_column
from gpart_neo4j.stores.neighbourhood.reader import KeyReader
from gpart_neo4j.stores.request import CLASS_SAMPLE, NodeSelection, Request, Size
from gpart_neo4j.stores.results import Destination, StoredResult


class TableStore(ABC):
    """A read-only `Store` for a graph that is read into `Tables`."""

    runs_cypher = False

    def __init__(self) -> None:
        self.models = ModelFolder(home_folder() / "models")
        self._kept: dict[str, tuple[Hashable, Any]] = {}

    def has_labels(self, comm: Communicator) -> bool:
        return self._keeping("has labels", None, lambda: any(self._structure(comm).label_sets))

    def members(self) -> Sequence["TableStore"]:
        return [self]

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[Snapshot]:
        if destination:
            key = "write_relationship_type" if destination.relationship_type else "write_property"
            table = "links" if destination.relationship_type else "nodes"
            raise UsageError(
                f"`{key}` needs a database. Without one, use --output or the result's {table}."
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
        left_out = {**tables.left_out, **_unused_weights(tables, request)}
        return nullcontext(Snapshot(TableReader.open(tables, request), left_out=left_out))

    def measure(self, request: Request) -> Size:
        tables, classes, positions = self._read(request), set[object](), 0
        if request.targets and request.targets.target in tables.nodes.column_names:
            target = tables.node_values(request.targets.target)
            for value in to_column(target.filter(target.is_valid())[:CLASS_SAMPLE]):
                classes.update(map(columns.identity, items := columns.items(value)))
                positions = max(positions, len(items))
        return replace(_size(tables, request), classes=max(len(classes), positions))

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        return []

    def owners(self, name: str, nodes: NodeSelection) -> list[tuple[StoredResult, int]]:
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
        """What `read` gave before, unless `depends_on` or the graph has changed."""
        version = (depends_on, self._version())
        kept_version, kept = self._kept.get(name, (None, None))
        if version != kept_version:
            self._kept[name] = _, kept = version, read()
        return cast("T", kept)

    def _read(self, request: Request) -> Tables:
        """Collective. What the request needs of the graph, with this rank's share of the edges."""

        def wanted(name: str) -> bool:
            return name == request.key_property or request.reads(name)

        tables = self._share(wanted, request.comm).without_ends()
        pa.default_memory_pool().release_unused()
        return replace(tables, source=spilled(tables.source), target=spilled(tables.target))

    def _share(self, wanted: Callable[[str], bool], comm: Communicator) -> Tables:
        return self._tables(wanted).share(comm)

    def _structure(self, comm: Communicator = SINGLE_PROCESS) -> Tables:
        return self._share(lambda name: False, comm)

    @abstractmethod
    def _tables(self, wanted: Callable[[str], bool]) -> Tables:
        """The graph. A node property that is not `wanted` may come back empty."""

    def _version(self) -> Hashable:
        """A value that changes whenever the graph does."""
        return None


class FileStore(TableStore):
    """The store of graphs that are each in one file or folder."""

    def __init__(self, *paths: Path, options: FileOptions | None = None) -> None:
        super().__init__()
        self._paths, self._options = paths, options or FileOptions()

    def has_node_order(self, comm: Communicator = SINGLE_PROCESS) -> bool:
        """Collective. Whether a node's position tells which it is."""
        return self._structure(comm).has_node_order

    def members(self) -> list["FileStore"]:
        return [FileStore(path, options=self._options) for path in self._paths]

    def reads_file(self, file: Path) -> bool:
        """Whether the graph may come from this file, under any name, now or once it exists."""
        if layouts.would_read(self._path.resolve(), file.resolve()):
            return True
        files = layouts.files_of(self._path, self._options)
        same = [own for own in files if file.exists() and own.samefile(file)]
        left_out = self._structure().left_out if same else {}
        return not all(is_unread(own, left_out) for own in same)

    @property
    def _path(self) -> Path:
        if len(self._paths) != 1:
            raise UsageError("give one graph. Only train-gap takes several.")
        return self._paths[0]

    def _tables(self, wanted: Callable[[str], bool]) -> Tables:
        return layouts.read(self._path, self._options, wanted)

    def _share(self, wanted: Callable[[str], bool], comm: Communicator) -> Tables:
        if comm.size == 1:
            return self._tables(wanted)
        return on_ranks.read(self._path, self._options, wanted, comm)

    def _version(self) -> Hashable:
        return tuple(map(file_version, layouts.files_of(self._path, self._options)))


def _unused_weights(tables: Tables, request: Request) -> dict[str, str]:
    """Other tools apply a file's weights unasked, so their users would expect that here."""
    if request.targets:  # Learning takes them as inputs, and says which it leaves out.
        return {}
    owners = {
        "relationship": (tables.edges, request.weight_property),
        "node": (tables.nodes, request.node_weight_property),
    }
    return {
        f"the {owner}s' 'weight'": f"weights count only if `{owner}_weight_property` names them"
        for owner, (table, named) in owners.items()
        if "weight" in table.column_names and not named
    }


def _size(tables: Tables, request: Request) -> Size:
    nodes, relationships = tables.nodes, len(tables.edges)
    if request.nodes.labels:
        is_read, source, target = (
            Selection.of(tables, request).is_read,
            tables.source,
            tables.target,
        )
        nodes, relationships = nodes.filter(is_read), int((is_read[source] & is_read[target]).sum())
    filled = (tables.node_rows.table if tables.node_rows else nodes)[:50].to_pylist()
    size = Size(len(nodes), request.comm.sum(relationships), values_per_node(filled, request))
    edges = tables.edges
    sample = edges.take(np.arange(0, len(edges), len(edges) // 200 + 1)).to_pylist()
    return with_relationship_sample(size, sample, request)
