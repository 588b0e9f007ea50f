"""Matrix Market files, in which each entry of a matrix is a relationship from row to column."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, columns
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.listing import unread
from gpart_neo4j.stores.files.number_lines import NumberLines
from gpart_neo4j.stores.files.numbered_nodes import numbered_nodes
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.tables import KEY, Tables

_SIGNATURE = Signature((".mtx",), r"(?i)\s*%+ ?MatrixMarket")
_VALUES = {"pattern": [], "complex": ["real", "imaginary"]}


def matches(path: Path, options: FileOptions) -> bool:
    return bool(_SIGNATURE.files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    """A square matrix has a node for each row. Any other has one for each row and each column."""
    given, path = path, _SIGNATURE.file(path)
    # scipy's mmread ignores the rest of a line, so it would read 1,5 as 1 without a word.
    lines = NumberLines.read(path, options, keep_blank=False)
    num_rows, num_columns, count, storage, field, symmetry = _header(lines)
    names = _VALUES.get(field, ["weight"])
    is_dense = storage == "array"
    lowest_diagonal = int(symmetry == "skew-symmetric")
    if is_dense and symmetry != "general":
        count = num_rows * (num_rows + 1) // 2 - lowest_diagonal * num_rows
    first = _entries(lines, count, names if is_dense else ["row", "column", *names])
    if not is_dense:
        row, column = (
            lines.node_numbers(first, num_rows),
            lines.node_numbers(first + 1, num_columns),
        )
    elif symmetry == "general":
        column, row = np.array(np.divmod(np.arange(count), max(1, num_rows))) + 1
    else:
        column, row = np.array(np.triu_indices(num_rows, lowest_diagonal)) + 1
    values = {n: lines.numbers(first + i) for i, n in enumerate(names, 0 if is_dense else 2)}
    table = pa.table({"source": row, "target": column, **values})
    if is_dense:
        is_edge = np.any([own.to_numpy() != 0 for own in values.values()], axis=0)
        table, first = table.filter(is_edge), first[is_edge]
    elif symmetry != "general":
        _require_one_triangle(row, column, lines)

    entries = Sheet(table, str(path), lambda entry: lines.where_word(first[entry]))
    if num_rows == num_columns:
        nodes = NodeSheet(numbered_nodes(1, num_rows, lines.where(0)), KEY)
        return assemble([nodes], [EdgeSheet(entries, "source", "target")], unread(given, [path]))
    sides = [
        NodeSheet(numbered_nodes(1, size, lines.where(0)), KEY, side, [side])
        for side, size in (("Row", num_rows), ("Column", num_columns))
    ]
    edges = EdgeSheet(entries, "source", "target", source_space="Row", target_space="Column")
    return assemble(sides, [edges], unread(given, [path]))


def _header(lines: NumberLines) -> tuple[int, int, int, str, str, str]:
    from scipy.io import mminfo

    # Network Repository's files begin with a single %.
    banner = "%%" + lines.first_line.lstrip("% ")
    try:
        header = mminfo(io.StringIO(f"{banner}\n{lines.text(0)}\n"))
    except (ValueError, OverflowError) as error:
        raise UsageError(
            f"{lines.name} begins with {lines.first_line[:70]!r} and {lines.text(0)[:40]!r}, "
            f"which is no Matrix Market header ({error}). If it is an edge list, set `format`."
        ) from error
    num_rows, num_columns, _, storage, field, symmetry = header
    if symmetry != "general" and num_rows != num_columns:
        raise UsageError(f"{lines.where(0)} has {lines.text(0)!r}, but {symmetry} means square.")
    if (storage, field) == ("array", "pattern"):
        raise UsageError(f"{lines.name} is a dense array, so it cannot be a pattern.")
    return header


def _entries(lines: NumberLines, count: int, fields: list[str]) -> Integers:
    """The position of each entry's first word."""
    widths = np.diff(lines.starts[1:])
    if len(misfits := np.flatnonzero(widths != len(fields))):
        line = int(misfits[0]) + 1
        raise UsageError(
            f"{lines.where(line)} has {columns.describe(lines.text(line))}, "
            f"but by the header an entry is: {', '.join(fields)}."
        )
    if len(widths) != count:
        raise UsageError(
            f"{lines.where(0)} announces {count:,} entries, but the file has {len(widths):,}."
        )
    return lines.starts[1:-1]


def _require_one_triangle(row: Integers, column: Integers, lines: NumberLines) -> None:
    """An entry of a symmetric matrix stands for its mirror image too."""
    above = np.flatnonzero(row < column)
    if len(twice := above[np.isin((column << 32 | row)[above], row << 32 | column)]):
        raise UsageError(
            f"{lines.where(twice[0] + 1)} has {lines.text(twice[0] + 1)!r}, and the file also has "
            "its mirror image. A symmetric file lists each pair once. To keep both, change the "
            "last word of its first line to general."
        )
