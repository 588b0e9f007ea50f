"""What `apoc.export.csv.all` writes: one table, with the nodes' columns and then the edges'."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.files import plain_keys
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.declared_types import trimmed
from gpart_neo4j.stores.files.delimited import cells
from gpart_neo4j.stores.files.exported_graph import joined_by_keys
from gpart_neo4j.stores.files.listing import unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_rows, read_sheet, separator_of
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.files.typed_header import END, ID, START, TYPE, Field, column_names

_SIGNATURE = Signature(pattern=r'(?s)(.*\n)?"?_id(:id)?"?\W+_labels\b')
_ROLES = {"_id": ID, "_labels": LABEL_COLUMN, "_start": START, "_end": END, "_type": TYPE}


def matches(path: Path, options: FileOptions) -> bool:
    return bool(_SIGNATURE.files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    given, path = path, _SIGNATURE.file(path)
    header = next(iter(first_rows(path, options, _is_header)), [])
    if not _is_header(header):
        raise UsageError(f"{path} has no header with APOC's columns {', '.join(_ROLES)}.")
    options = options.model_copy(update={"separator": separator_of(path, options, _is_header)})
    # Nodes and relationships may have properties of one name, so a column goes by its position.
    positions = [str(position) for position in range(len(header))]
    whole = read_sheet(
        path, options, names=positions, is_header=_is_header, text=positions, verbatim=True
    )
    fields = [_field(text, "_id:id" in header, str(path)) for text in header]
    roles = [field.role for field in fields]
    border = roles.index(START)
    is_filled = [pc.is_valid(trimmed(texts)).to_numpy() for texts in whole.table.columns]
    is_edge = is_filled[border]
    for position, texts in enumerate(whole.table.columns):
        is_stray = is_filled[position] & (is_edge == (position < border))
        if is_stray.any():
            row = int(is_stray.argmax())
            raise UsageError(
                f"{whole.where(row)} has {describe(texts[row].as_py())} in {header[position]!r}, "
                f"but is a {'relationship' if is_edge[row] else 'node, as it has no _start'}."
            )

    def part(rows: np.ndarray, span: range) -> Sheet:
        columns = [own for own in span if header[own] or is_filled[own].any()]
        table = whole.table.select(columns).take(rows)
        own = replace(whole, table=table, where=lambda row: whole.where(int(rows[row])))
        return _typed(own, [fields[column] for column in columns], options)

    nodes = part(np.flatnonzero(~is_edge), range(border))
    labels = pc.replace_substring(nodes.table[LABEL_COLUMN], ":", ";")
    edges = part(np.flatnonzero(is_edge), range(border, len(fields)))
    sheets = joined_by_keys(nodes.with_column(LABEL_COLUMN, labels), edges)
    return assemble(*plain_keys.as_meant(*sheets), unread(given, [path]))


def _is_header(names: Sequence[str]) -> bool:
    return [own for name in names if (own := name.partition(":")[0]) in _ROLES] == [*_ROLES]


def _field(text: str, has_types: bool, where: str) -> Field:
    if role := _ROLES.get(text.partition(":")[0]):
        return Field("", role)
    field = Field.parse(text, where) if has_types else Field(text)
    return replace(field, type="string") if has_types and not field.type else field


def _typed(sheet: Sheet, fields: Sequence[Field], options: FileOptions) -> Sheet:
    names = column_names(fields, sheet.name)
    sheet = replace(sheet, table=sheet.table.rename_columns(names))
    for name, field in zip(names, fields, strict=True):
        if field.role:
            sheet = sheet.with_column(name, trimmed(sheet.table[name]))
        elif field.type:
            sheet = sheet.with_column(name, field.convert(sheet.table[name], sheet.where))
        else:
            sheet = sheet.with_column(
                name, cells.typed(sheet, name, options, options.separator or ",")
            )
    return sheet
