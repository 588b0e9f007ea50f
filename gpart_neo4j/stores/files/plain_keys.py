"""What spreadsheets and data frames do to the keys of a plain table."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.stores.files.delimited.cells import all_match, as_keys
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet

_TOTALS = ("total", "totals", "sum", "grand total")


def without_total(sheet: Sheet, key: str, *others: str) -> Sheet:
    """Leave out, and name, a last row that has "Total" under integer keys and no `others`."""
    table, last = sheet.table, len(sheet.table) - 1
    if last < 1 or str(word := table[key][last].as_py()).lower() not in _TOTALS:
        return sheet
    if as_keys(table[key][:last]).type != pa.int64() or any(
        table[n][last].is_valid for n in others
    ):
        return sheet
    reason = f"it has {word!r} under keys that are integers, so it was taken for a row of totals"
    sheet = replace(sheet.noting(sheet.where(last), reason), table=table[:last])
    for name in (key, *others):
        sheet = sheet.with_column(name, as_keys(sheet.table[name]))
    return sheet


def as_meant(
    nodes: Sequence[NodeSheet], edges: Sequence[EdgeSheet]
) -> tuple[Sequence[NodeSheet], Sequence[EdgeSheet]]:
    """Read the key 1.0 as 1, if all keys are whole. A data frame saves a column with a gap so."""
    columns = [own.sheet.table[own.key] for own in nodes]
    columns += [own.sheet.table[name] for own in edges for name in (own.source, own.target)]
    texts = [column for column in columns if column.type == pa.string() and len(column)]
    if not all(all_match(column, r"^-?(0|[1-9]\d*)\.0+$") for column in texts):
        return nodes, edges

    def whole(sheet: Sheet, *names: str) -> Sheet:
        for name in names:
            if (column := sheet.table[name]).type == pa.string():
                digits = pc.replace_substring_regex(column, r"\.0+$", "")
                sheet = sheet.with_column(name, as_keys(digits))
        return sheet

    return (
        [replace(own, sheet=whole(own.sheet, own.key)) for own in nodes],
        [replace(own, sheet=whole(own.sheet, own.source, own.target)) for own in edges],
    )
