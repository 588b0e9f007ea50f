"""An edge list: a row for each relationship, with or without a header."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, headerless, parquet, plain_keys
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_head, first_rows, read_sheet
from gpart_neo4j.stores.files.sheets import EdgeSheet
from gpart_neo4j.stores.files.streams import open_bytes
from gpart_neo4j.stores.files.tables import Tables


def matches(path: Path, options: FileOptions) -> bool:
    """Any file that no other layout claims, and a folder of parts."""
    files = visible_files(path)
    return path.is_file() or (bool(files) and all(own.name.startswith("part") for own in files))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    edges = read_edges(path, options)
    if _is_bipartite(path):
        edges = replace(edges, source_space="Source", target_space="Target")
    return assemble(*plain_keys.as_meant([], [edges]))


def read_edges(path: Path, options: FileOptions, has_nodes: bool = False) -> EdgeSheet:
    """Read a table of edges, whose header and columns are found from its first rows."""

    def is_header(cells: Sequence[str]) -> bool:
        return options.header is not False and bool(column_roles.end_pairs(cells, options))

    rows = first_rows(path, options, is_header)
    if not rows:
        raise UsageError(f"{path} is empty.")
    is_named = is_header(rows[0]) or any(map(parquet.is_parquet, visible_files(path)))
    is_inferred = not is_named and options.header is None
    has_header = headerless.has_header(rows) if is_inferred else is_named or options.header
    head = None if has_header else first_head(path, options, is_header)
    names = [*(options.columns or (headerless.column_names(rows, head, path) if head else rows[0]))]
    if len(names) > 1 and names[0] == names[1]:  # As in LDBC's Person.id|Person.id.
        names[:2] = "source", "target"

    def sample(name: str) -> list[str]:
        at = names.index(name)
        return [row[at] for row in rows[bool(has_header) :] if at < len(row)]

    source, target, kind = column_roles.edge_roles(names, options, str(path), has_nodes, sample)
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
    if head and is_inferred:
        headerless.require_no_header(edges, head, rows, is_named=bool(options.columns))
    if has_header and not has_nodes:
        _require_one_header(edges)
    if has_header and is_inferred and (options.columns or len(names) == 2):
        reason = f"{column_roles.listed(rows[0])} stands above numbers, so it is taken for a header"
        sheet = sheet.noting(f"the first row of {path.name}", reason)
    return replace(edges, sheet=plain_keys.without_total(sheet, source, target))


def _require_one_header(edges: EdgeSheet) -> None:
    """Files that were joined end to end repeat their header, which would become two nodes."""
    table, ends = edges.sheet.table, (edges.source, edges.target)
    if all(table[name].type == pa.string() for name in ends):
        is_header = pc.and_(*(pc.equal(table[name], name) for name in ends))
        if (row := pc.index(is_header, True).as_py()) >= 0:
            raise UsageError(f"{edges.sheet.where(row)} repeats the header. Remove that line.")


def _is_bipartite(path: Path) -> bool:
    """KONECT marks so a graph whose two sides are each numbered from 1."""
    with open_bytes(visible_files(path)[0]) as file:
        return file.read(6) == b"% bip "
