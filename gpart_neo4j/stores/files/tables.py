"""A graph as a table of nodes and a table of edges, as read from files or data sets."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import LABEL_COLUMN, Column, Indices, Mask, columns

KEY = "id"
STRUCTURE = ("source", "target", "type")
"""The columns of the edges that are not properties."""


@dataclass(frozen=True)
class Tables:
    """`nodes` has a unique `id`. `edges` has `source` and `target`, and may have `type`."""

    nodes: pa.Table
    edges: pa.Table

    @classmethod
    def read(cls, folder: Path, wanted: Callable[[str], bool] = lambda name: True) -> "Tables":
        """Read a folder's two tables. A node column that is not `wanted` may come back empty."""
        nodes = read_nodes(folder, wanted)
        return cls(nodes, _read(folder, "edges", STRUCTURE[:2], lambda name: True))

    def ends(self) -> tuple[Indices, Indices]:
        """The rows of `nodes` that each edge joins."""
        keys = self.nodes[KEY].combine_chunks()
        if not len(keys):
            raise UsageError("the graph's table of nodes is empty.")
        if keys.null_count or pc.count_distinct(keys).as_py() < len(keys):
            raise UsageError(f"every node needs an {KEY!r} of its own, but some lack or share one.")
        return self._rows_of("source", keys), self._rows_of("target", keys)

    def labels(self) -> dict[str, Mask]:
        """Which nodes have each label. A cell is a list of labels, or one text with `;` between."""
        if LABEL_COLUMN not in self.nodes.column_names:
            return {}
        cells = self.nodes[LABEL_COLUMN].combine_chunks()
        try:
            if not pa.types.is_nested(cells.type):
                cells = pc.split_pattern(cells.cast(pa.string()), ";")
            names = pc.utf8_trim_whitespace(pc.list_flatten(cells).cast(pa.string()))
        except pa.ArrowException as error:
            raise UsageError(
                f"the nodes' {LABEL_COLUMN!r} must hold texts or lists of texts, not {cells.type}."
            ) from error
        rows, encoded = (
            pc.list_parent_indices(cells).to_numpy(),
            names.fill_null("").dictionary_encode(),
        )
        has = np.zeros((len(encoded.dictionary), len(cells)), np.bool_)
        has[encoded.indices.to_numpy(), rows] = True
        found = dict(zip(encoded.dictionary.to_pylist(), has, strict=True))
        return {name: found[name] for name in sorted(found) if name}

    def types(self) -> tuple[tuple[str, ...], Indices] | None:
        """The relationship types, and each edge's position among them."""
        if "type" not in self.edges.column_names:
            return None
        encoded = self.edges["type"].cast(pa.string()).combine_chunks().dictionary_encode()
        names = tuple(encoded.dictionary.to_pylist())
        if encoded.null_count or "" in names:
            raise UsageError("the edges have a 'type' column, but some edges have no type.")
        return names, encoded.indices.to_numpy().astype(np.int32)

    def _rows_of(self, end: str, keys: pa.Array) -> Indices:
        given = self.edges[end]
        try:
            found = pc.index_in(given.cast(keys.type), value_set=keys)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise UsageError(f"the edges' {end!r} is unlike the nodes' {KEY!r}: {error}") from error
        if found.null_count:
            stray = given.filter(found.is_null())[0].as_py()
            raise UsageError(
                f"{found.null_count:,} edges have a {end!r} that is no node's {KEY!r}, "
                f"such as {stray!r}."
            )
        return np.asarray(found.to_numpy(), np.int32)


def read_nodes(folder: Path, wanted: Callable[[str], bool]) -> pa.Table:
    """Read a folder's table of nodes, with its labels."""
    if not folder.is_dir():
        raise UsageError(f"there is no folder at {folder}.")
    return _read(folder, "nodes", (KEY,), lambda name: name == LABEL_COLUMN or wanted(name))


def is_table(path: Path, stems: tuple[str, ...] = ("nodes", "edges")) -> bool:
    """Whether a file has the name of one of a graph's tables."""
    return path.stem.lower() in stems and path.suffix.lower() in (".parquet", ".csv", ".tsv")


def to_column(values: pa.ChunkedArray) -> Column:
    kind = values.type
    if not values.null_count:
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return np.asarray(values.to_numpy(), np.int64 if pa.types.is_integer(kind) else float)
        if pa.types.is_list(kind) and pa.types.is_floating(kind.value_type):
            flat = np.asarray(pc.list_flatten(values).to_numpy(), np.float32)
            bounds = [0, *np.cumsum(pc.list_value_length(values).to_numpy()).tolist()]
            return np.fromiter((flat[a:b] for a, b in pairwise(bounds)), object, len(values))
    return columns.from_values(values.to_pylist())


def _read(
    folder: Path, stem: str, required: tuple[str, ...], wanted: Callable[[str], bool]
) -> pa.Table:
    found = sorted(path for path in folder.iterdir() if is_table(path, (stem,)))
    if not found:
        raise UsageError(f"{folder} has no {stem}.parquet or {stem}.csv.")
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    if found[0].suffix.lower() == ".parquet":
        return _read_parquet(found[0], required, wanted)
    from gpart_neo4j.stores.files import csv_reader

    table = csv_reader.read_csv(found[0], required, required if stem == "nodes" else STRUCTURE)
    if stem == "nodes":
        return table.set_column(table.column_names.index(KEY), KEY, csv_reader.as_keys(table[KEY]))
    return table


def _read_parquet(path: Path, required: tuple[str, ...], wanted: Callable[[str], bool]) -> pa.Table:
    try:
        file = pq.ParquetFile(path)
        # pandas saves an unnamed index as such a column.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
        table = file.read([name for name in names if name in required or wanted(name)])
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{path} is not a readable Parquet file: {error}") from error
    for name in required:
        if name not in names:
            raise unknown_name(f"{path} has no column", name, names)
    unread = pa.nulls(len(table))
    return pa.table({name: table[name] if name in table.column_names else unread for name in names})
