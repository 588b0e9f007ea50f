"""A folder with a table of edges, and perhaps a table of nodes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files import column_roles, plain_keys
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.layouts.edge_list import read_edges
from gpart_neo4j.stores.files.listing import entries, unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_rows, read_sheet
from gpart_neo4j.stores.files.sheets import NodeSheet
from gpart_neo4j.stores.files.streams import plain_name
from gpart_neo4j.stores.files.tables import KEY, Tables

_STANDARD, _USUAL = r"%s\.(parquet|csv|tsv)", r"(.*[_.-])?(%s)(\.(parquet|csv|tsv|txt))?"
_NODES = (_STANDARD % "nodes", _USUAL % "nodes?|vertices|node[_-]?list")
_EDGES = (_STANDARD % "edges", _USUAL % "edges?|relationships|rels|links|edge[_-]?list")


def matches(path: Path, options: FileOptions) -> bool:
    return path.is_dir() and bool(_tables(path, _EDGES))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    node_file, edge_file = _table(path, _NODES), _table(path, _EDGES)
    if not edge_file:
        raise UsageError(f"{path} is not a folder with edges.parquet or edges.csv.")
    nodes = [_read_nodes(node_file, options, wanted)] if node_file else []
    edges = [read_edges(edge_file, options, has_nodes=bool(nodes))]
    return assemble(*plain_keys.as_meant(nodes, edges), unread(path, [node_file, edge_file]))


def is_table(path: Path) -> bool:
    return any(re.fullmatch(pattern, plain_name(path).name) for pattern in _NODES + _EDGES)


def _read_nodes(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> NodeSheet:
    def is_header(cells: Sequence[str]) -> bool:
        if options.id_column:
            return options.id_column in cells
        return bool(column_roles.named(cells, None, column_roles.KEYS, str(path)))

    header = next(iter(first_rows(path, options, is_header)), [])
    if not (key := column_roles.named(header, options.id_column, column_roles.KEYS, str(path))):
        raise UsageError(
            f"{path} has no header that names {KEY!r}. Name the column of the nodes' keys with "
            f"`id_column`: its first row has {column_roles.listed(header) or 'nothing'}."
        )
    if key.lower() == KEY:
        header, key = [KEY if name == key else name for name in header], KEY
    sheet = read_sheet(
        path,
        options,
        names=header,
        is_header=is_header,
        keys=[key],
        text=[LABEL_COLUMN],
        wanted=wanted,
    )
    return NodeSheet(plain_keys.without_total(sheet, key), key)


def _table(folder: Path, patterns: Sequence[str]) -> Path | None:
    found = _tables(folder, patterns)
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _tables(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The tables with the standard name, or else those with a usual one, such as got-edges.txt."""
    for pattern in patterns:
        if found := [own for own in entries(folder) if re.fullmatch(pattern, plain_name(own).name)]:
            return found
    return []
