"""What spreadsheets and data frames do to the keys of a plain table."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.stores.files.delimited.cells import all_match, as_keys
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet

_TOTALS = ("total", "totals", "sum", "grand total")
_INTEGER = r"-?(0|[1-9]\d*)"
# As R, NumPy and Java print a float. Codes such as 1e5 and 12E3 look otherwise.
_SCIENTIFIC = r"-?\d((\.\d{1,30})?e\+\d\d|\.\d{1,30}E\d\d?)"
_MAX_EXACT = 2**53


def without_total(sheet: Sheet, key: str, *others: str) -> Sheet:
    """Leave out, and name, a last row that has "Total" and cannot be a row like those above.

    That is so if it has no value in `others` or, with no `others`, if the keys above are integers.
    """
    if not _ends_in_total(sheet, key) or any(sheet.table[n][-1].is_valid for n in others):
        return sheet
    if others:
        return _without_last_row(sheet, f"and no {others[0]!r}", key, *others)
    if as_keys(sheet.table[key][:-1]).type == pa.int64():
        return _without_last_row(sheet, "under keys that are integers", key)
    return sheet


def as_meant(
    nodes: Sequence[NodeSheet], edges: Sequence[EdgeSheet]
) -> tuple[Sequence[NodeSheet], Sequence[EdgeSheet]]:
    """Leave out a last node "Total" that has no edge, and read 1.0 or 1e+05 as an integer.

    A data frame saves integers so, and they are read back only if all keys are whole.
    """
    ends = [own.sheet.table[name] for own in edges for name in (own.source, own.target)]
    nodes = [replace(own, sheet=_without_lone_total(own.sheet, own.key, ends)) for own in nodes]
    try:
        return (
            [replace(own, sheet=_with_integers(own.sheet, own.key)) for own in nodes],
            [
                replace(own, sheet=_with_integers(own.sheet, own.source, own.target))
                for own in edges
            ],
        )
    except _NotWholeError:
        return nodes, edges


class _NotWholeError(Exception):
    """A key is no whole number that was written as a float."""


def _with_integers(sheet: Sheet, *names: str) -> Sheet:
    for name in names:
        column = sheet.table[name]
        if column.type != pa.string() or not len(column):
            continue
        # R writes 1e+05 beside 99999, and joining two exports puts 3.0 beside 3.
        if not all_match(column, rf"^({_INTEGER}(\.0+)?|{_SCIENTIFIC})$"):
            raise _NotWholeError
        digits = pc.replace_substring_regex(column, r"\.0+$", "")
        floats = digits.filter(pc.match_substring(digits, "e", ignore_case=True)).unique()
        whole = pa.array(map(_digits, floats.to_pylist()), pa.string())
        digits = pc.coalesce(whole.take(pc.index_in(digits, floats)), digits)
        if digits == column:  # Parquet declares these digits to be text.
            raise _NotWholeError
        sheet = sheet.with_column(name, as_keys(digits))
    return sheet


def _digits(scientific: str) -> str:
    """The integer that a float stands for, unless it may have been rounded, as 1.23457e+06 was."""
    number = Decimal(scientific)
    digits = str(int(number))
    # R takes this form only where it is the shorter one, and Java always gives enough digits.
    is_exact = (
        len(scientific) < len(digits)
        or len(number.as_tuple().digits) > number.adjusted()
        or "E" in scientific
    )
    if not is_exact or number != int(number) or abs(number) >= _MAX_EXACT:
        raise _NotWholeError
    return digits


def _ends_in_total(sheet: Sheet, key: str) -> bool:
    return len(sheet.table) > 1 and str(sheet.table[key][-1].as_py()).lower() in _TOTALS


def _without_lone_total(sheet: Sheet, key: str, ends: Sequence[pa.ChunkedArray]) -> Sheet:
    if not _ends_in_total(sheet, key):
        return sheet
    word = sheet.table[key][-1].as_py()
    others = (own for own in ends if not pa.types.is_nested(own.type))
    if any(pc.any(pc.equal(own.cast(pa.string()), word)).as_py() for own in others):
        return sheet
    return _without_last_row(sheet, "for its key and no relationship", key)


def _without_last_row(sheet: Sheet, sign: str, key: str, *others: str) -> Sheet:
    word, last = sheet.table[key][-1].as_py(), len(sheet.table) - 1
    reason = f"it has {word!r} {sign}, so it was taken for a row of totals"
    sheet = replace(sheet.noting(sheet.where(last), reason), table=sheet.table[:last])
    for name in (key, *others):
        sheet = sheet.with_column(name, as_keys(sheet.table[name]))
    return sheet
