"""A folder with a table of nodes and a table of edges."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files.assembly import plain_graph
from gpart_neo4j.stores.files.tables import KEY, STRUCTURE, Tables


def read_folder(folder: Path, wanted: Callable[[str], bool] = lambda name: True) -> Tables:
    """Read a folder's two tables. A node column that is not `wanted` may come back empty."""
    nodes = read_nodes(folder, wanted)
    return plain_graph(nodes, _read(folder, "edges", STRUCTURE[:2], lambda name: True))


def read_nodes(folder: Path, wanted: Callable[[str], bool]) -> pa.Table:
    """Read a folder's table of nodes, with its labels."""
    if not folder.is_dir():
        raise UsageError(f"there is no folder at {folder}.")
    return _read(folder, "nodes", (KEY,), lambda name: name == LABEL_COLUMN or wanted(name))


def is_table(path: Path, stems: tuple[str, ...] = ("nodes", "edges")) -> bool:
    """Whether a file has the name of one of a graph's tables."""
    return path.stem.lower() in stems and path.suffix.lower() in (".parquet", ".csv", ".tsv")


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
