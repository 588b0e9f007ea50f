"""An edge list: a row for each relationship, with or without a header."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, headerless, konect, plain_keys
from gpart_neo4j.stores.files.first_row import FirstRow
from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import PlainSheets
from gpart_neo4j.stores.files.shares import ALL_ROWS, RowShare
from gpart_neo4j.stores.files.sheet_reader import read_sheet
from gpart_neo4j.stores.files.sheets import EdgeSheet
from gpart_neo4j.stores.files.tables import Tables


def matches(path: Path, options: FileOptions) -> bool:
    """Any file that no other layout claims, and a folder of parts."""
    files = visible_files(path)
    return path.is_file() or (bool(files) and all(own.name.startswith("part") for own in files))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    return read_sheets(path, options, wanted).assembled()


def read_sheets(
    path: Path, options: FileOptions, wanted: Callable[[str], bool], share: RowShare = ALL_ROWS
) -> PlainSheets:
    edges = read_edges(path, options, share=share)
    return PlainSheets([], [edges], konect.with_sides(path, options))


def read_edges(
    path: Path, options: FileOptions, has_nodes: bool = False, share: RowShare = ALL_ROWS
) -> EdgeSheet:
    """Read a table of edges, whose header and columns are found from its first rows."""
    first = FirstRow.read(path, options, lambda cells: bool(column_roles.end_pairs(cells, options)))
    names = [*(options.columns or first.rows[0])]
    if not (options.columns or first.has_header):
        names = [*headerless.column_names(first.rows, first.head, path)]
    if len(names) > 1 and names[0] == names[1]:  # As in LDBC's Person.id|Person.id.
        names[:2] = "source", "target"
    sample = first.sample(names)
    source, target, kind = column_roles.edge_roles(names, options, str(path), has_nodes, sample)
    sheet = read_sheet(
        path,
        options,
        names=names,
        has_header=first.has_header,
        is_header=first.is_header,
        keys=(source, target),
        text=[kind] if kind else [],
        share=share,
    )
    edges = EdgeSheet(sheet, source, target, kind)
    if first.has_header or not share.rank:  # Only the first share has a first row to doubt.
        edges = first.confirmed_edges(edges)
    if first.has_header and not has_nodes:
        _require_one_header(edges)
    return replace(edges, sheet=plain_keys.without_total(edges.sheet, source, target))


def _require_one_header(edges: EdgeSheet) -> None:
    """Files that were joined end to end repeat their header, which would become two nodes."""
    table, ends = edges.sheet.table, (edges.source, edges.target)
    if all(table[name].type == pa.string() for name in ends):
        is_header = pc.and_(*(pc.equal(table[name], name) for name in ends))
        if (row := pc.index(is_header, True).as_py()) >= 0:
            raise UsageError(f"{edges.sheet.where(row)} repeats the header. Remove that line.")
