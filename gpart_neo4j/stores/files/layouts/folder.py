"""A folder with a table of edges, and perhaps a table of nodes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files import column_roles, konect, plain_keys
from gpart_neo4j.stores.files.layouts.edge_list import read_edges
from gpart_neo4j.stores.files.listing import entries, unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import PlainSheets
from gpart_neo4j.stores.files.shares import ALL_ROWS, RowShare
from gpart_neo4j.stores.files.sheet_reader import first_rows, read_sheet
from gpart_neo4j.stores.files.sheets import NodeSheet
from gpart_neo4j.stores.files.streams import plain_name
from gpart_neo4j.stores.files.tables import KEY, Tables

_STANDARD, _USUAL = r"%s\.(parquet|csv|tsv)", r"(.*[_.\[-])?(%s)\]?(\.(parquet|csv|tsv|txt))?"
_NODES = (_STANDARD % "nodes", _USUAL % "nodes?|vertices|node[_-]?list")
_EDGES = (_STANDARD % "edges", _USUAL % "edges?|relationships|rels|links|edge[_-]?list")
_MUSAE_NODES = "_target.csv"


def matches(path: Path, options: FileOptions) -> bool:
    return path.is_dir() and bool(_edge_tables(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    return read_sheets(path, options, wanted).assembled()


def read_sheets(
    path: Path, options: FileOptions, wanted: Callable[[str], bool], share: RowShare = ALL_ROWS
) -> PlainSheets:
    if not (edge_file := _only(path, _edge_tables(path))):
        raise UsageError(f"{path} is not a folder with edges.parquet or edges.csv.")
    node_file = _only(path, _tables(path, _NODES) or _musae_tables(edge_file))
    nodes = [_read_nodes(node_file, options, wanted, share)] if node_file else []
    edges = [read_edges(edge_file, options, bool(nodes), share)]
    options, left_out = konect.with_sides(edge_file, options), unread(path, [node_file, edge_file])
    return PlainSheets(nodes, edges, options, left_out)


def is_table(path: Path) -> bool:
    return any(re.fullmatch(pattern, plain_name(path).name) for pattern in _NODES + _EDGES)


def _read_nodes(
    path: Path, options: FileOptions, wanted: Callable[[str], bool], share: RowShare
) -> NodeSheet:
    # Where MUSAE has numbered the nodes anew, its edges use those numbers.
    is_musae = plain_name(path).name.endswith(_MUSAE_NODES)
    usual = ("newid", *column_roles.KEYS) if is_musae else column_roles.KEYS

    def is_header(cells: Sequence[str]) -> bool:
        if options.id_column:
            return options.id_column in cells
        return bool(column_roles.named(cells, None, usual, str(path)))

    header = next(iter(first_rows(path, options, is_header)), [])
    if not (key := column_roles.named(header, options.id_column, usual, str(path))):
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
        share=share,
    )
    return NodeSheet(plain_keys.without_total(sheet, key), key)


def _edge_tables(folder: Path) -> list[Path]:
    return _tables(folder, _EDGES) or [*filter(konect.is_edge_list, entries(folder))]


def _musae_tables(edge_file: Path) -> list[Path]:
    """MUSAE's data sets have their nodes in x_target.csv, beside x_edges.csv."""
    name = plain_name(edge_file).name.removesuffix("_edges.csv") + _MUSAE_NODES
    return _tables(edge_file.parent, [re.escape(name)])


def _only(folder: Path, found: Sequence[Path]) -> Path | None:
    if len(found) > 1:
        raise UsageError(
            f"{folder} has both {found[0].name} and {found[1].name}. Keep one, give the path of "
            "one edge list, or list the tables in a `mapping`."
        )
    return found[0] if found else None


def _tables(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The tables with the standard name, or else those with a usual one, such as got-edges.txt."""
    for pattern in patterns:
        if found := [own for own in entries(folder) if re.fullmatch(pattern, plain_name(own).name)]:
            return found
    return []
