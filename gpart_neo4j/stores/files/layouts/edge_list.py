"""An edge list: a row for each relationship, with or without a header."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, parquet, plain_keys
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.delimited.head import NUMBER
from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_rows, read_sheet
from gpart_neo4j.stores.files.sheets import EdgeSheet
from gpart_neo4j.stores.files.tables import Tables

type Rows = Sequence[Sequence[str]]

_WEIGHTED, _TRIPLE = ("source", "target", "weight"), ("source", "type", "target")
_LAYOUT_OF_KINDS = {
    "(text|integer),(text|integer),decimal": _WEIGHTED,
    "text,text,integer": _WEIGHTED,
    "integer,text,(integer|text)|text,text,text": _TRIPLE,
}


def matches(path: Path, options: FileOptions) -> bool:
    """Any file that no other layout claims, and a folder of parts."""
    files = visible_files(path)
    return path.is_file() or (bool(files) and all(own.name.startswith("part") for own in files))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    return assemble(*plain_keys.as_meant([], [read_edges(path, options)]))


def read_edges(path: Path, options: FileOptions, has_nodes: bool = False) -> EdgeSheet:
    """Read a table of edges, whose header and columns are found from its first rows."""

    def is_header(cells: Sequence[str]) -> bool:
        return options.header is not False and bool(column_roles.end_pairs(cells, options))

    rows = first_rows(path, options, is_header)
    if not rows:
        raise UsageError(f"{path} is empty.")
    has_header = options.header
    if is_header(rows[0]) or any(map(parquet.is_parquet, visible_files(path))):
        has_header = True
    elif has_header is None:
        has_header = _has_header(rows)
    names = [*(options.columns or (rows[0] if has_header else _names_by_content(rows, path)))]
    if len(names) == 2 and names[0] == names[1]:
        names = ["source", "target"]
    source, target, kind = column_roles.edge_roles(names, options, str(path), has_nodes)
    sheet = read_sheet(
        path,
        options,
        names=names,
        has_header=bool(has_header),
        is_header=is_header,
        keys=(source, target),
        text=[kind] if kind else [],
    )
    edges = EdgeSheet(sheet, source, target, kind)
    is_open = has_header is None and not options.columns and len(sheet.table) > 1
    if is_open and not _first_row_recurs(edges):
        raise UsageError(
            f"{sheet.where(0)} has {column_roles.listed(rows[0])}, which may be a header or a "
            f"relationship. If it is a header, set `header`. If not, set `columns` to "
            f"{','.join(names)}."
        )
    return replace(edges, sheet=plain_keys.without_total(sheet, source, target))


def _kind(cells: Sequence[str]) -> str:
    """What all the cells of a column are: integer, decimal or text."""
    filled = [cell for cell in cells if cell not in ("", "NA", "NaN", "nan", "NULL", "\\N")]
    if not (filled and all(map(NUMBER.fullmatch, filled))):
        return "text"
    return "integer" if all(cell.lstrip("+-").isdigit() for cell in filled) else "decimal"


def _has_header(rows: Rows) -> bool | None:
    """Whether the first row names the columns, if numbers show it. A name is no number."""
    if any(map(NUMBER.fullmatch, rows[0])):
        return False
    columns = zip(*rows[1:], strict=False)
    return True if any(_kind(column) != "text" for column in columns) else None


def _first_row_recurs(edges: EdgeSheet) -> bool:
    """Whether a key or the type in the first row occurs again, as a column's name would not."""
    table, ends = edges.sheet.table, [edges.source, edges.target]
    for names in (ends, [edges.type_column] if edges.type_column else []):
        columns = [table[name].cast(pa.string()) for name in names]
        first = pa.array([column[0].as_py() for column in columns], pa.string())
        if any(pc.any(pc.is_in(column[1:], first, skip_nulls=True)).as_py() for column in columns):
            return True
    return False


def _names_by_content(rows: Rows, path: Path) -> Sequence[str]:
    """The columns of a file with no header, if they have one reading."""
    width = len(rows[0])
    if width == 2:
        return _WEIGHTED[:2]
    kinds = [_kind(column) for column in zip(*(r for r in rows if len(r) == width), strict=True)]
    for pattern, names in _LAYOUT_OF_KINDS.items():
        if re.fullmatch(pattern, ",".join(kinds)):
            return names
    start = f"{path} starts with {column_roles.listed(rows[0])}"
    if width == 1:
        raise UsageError(f"{start}, but an edge list has two columns. Give its `separator`.")
    if width == 3:
        example = f"{','.join(_WEIGHTED)} or {','.join(_TRIPLE)}"
    else:
        example = ",".join([*_WEIGHTED, "time", "..."][: min(width, 5)])
    raise UsageError(f"{start}, and does not say what they are. Set `columns`, such as {example}.")
