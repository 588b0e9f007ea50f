"""Reading a CSV file as spreadsheets save it."""

import ast
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpart_neo4j.errors import UsageError

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 50
_MISSING = pa.array(
    ["", "NULL", "null", "NaN", "#N/A", "N/A", "n/a", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"]
)
_TOTALS = ("total", "totals", "sum", "grand total")
_INTEGER = r"^[-+]?(0|[1-9]\d{0,17})$"
_DECIMAL = r"^[-+]?(0|[1-9]\d{0,14})?(\.\d+)?([eE][-+]?\d{1,2})?$"
_NEGATIVE = "^(?:\u2212(.+)|\\((.+)\\)|(.+)-)$"
_COMMA_DECIMAL = _DECIMAL.replace(r"\.", ",")
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d+)?$"
_DATE_SPELLINGS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
)


def read_csv(path: Path, required: Sequence[str], reserved: Sequence[str]) -> pa.Table:
    """Read the table whose header is the first line with the `required` columns, in any case.

    A column whose name is `reserved` stays text, and the others get the type of their values.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8. Save it as CSV UTF-8.") from error
    skipped, separator, header = _find_header(text, path, required)
    names = [name.lower() if name.lower() in reserved else name for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UsageError(f"{path} has two columns named {repeated[0]!r}.")

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f'{separator} \t"') else "skip"

    numbers = [str(number) for number in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode() + b"\n"),
            # With threads, the row handler can abort Python as it exits.
            pyarrow.csv.ReadOptions(
                use_threads=False, skip_rows=skipped, column_names=numbers, block_size=2**24
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise UsageError(f"{path} has a row that does not fit its header: {error}") from error
    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    filled = pc.not_equal(pc.binary_join_element_wise(*cells, ""), "")
    columns = {}
    for name, values in zip(names, (column.filter(filled) for column in cells), strict=True):
        missing = pc.is_in(values, _MISSING[:1] if name in reserved else _MISSING)
        values = pc.if_else(missing, None, values)
        if name:
            columns[name] = values if name in reserved else _typed(values, separator, name, path)
        elif values.null_count < len(values) and columns:  # pandas saves its index first, unnamed.
            raise UsageError(f"{path} has values in a column with no name.")
    for name in required:
        # A data frame with a gap in a column saves its integers as 1.0.
        if _all_match(columns[name], r"^-?\d+(\.0+)?$"):
            columns[name] = pc.replace_substring_regex(columns[name], r"\.0+$", "")
    keys = columns[required[0]]
    if len(keys) > 1 and str(keys[-1]).lower() in _TOTALS and _all_match(keys[:-1], _INTEGER):
        return pa.table(columns)[:-1]
    return pa.table(columns)


def as_keys(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert keys to integers if all are plain ones. Otherwise, as with 007, keep the text."""
    return _cast(values, pa.int64()) if _all_match(values, _INTEGER) else values


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(io.StringIO(text), _LINES_SEARCHED), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip() for cell in cells]
            if set(required) <= {name.lower() for name in header}:
                return number, separator, header
    raise UsageError(f"{path} has no header that names {' and '.join(map(repr, required))}.")


def _typed(values: pa.ChunkedArray, separator: str, name: str, path: Path) -> pa.ChunkedArray:
    """Convert a column of text to the type that all of its values have."""

    def ambiguous(example: str, advice: str) -> UsageError:
        return UsageError(f"{path} has {example!r} in {name!r}, which has two readings. {advice}")

    if values.null_count == len(values):
        return values
    if _all_match(values, r"(?i)^(true|false)$"):
        return values.cast(pa.bool_())
    if _all_match(values, _INTEGER):
        return _cast(values, pa.int64())
    narrow = pc.utf8_normalize(values, "NFKC")
    readings = [_numbers(narrow, ".", ","), _numbers(narrow, ",", ".")]
    # 1.234 is safe only where commas part the cells, as no such file has decimal commas.
    is_safe = separator == "," and _all_match(values, "^[^,]*$")
    if not is_safe and all(r is not None for r in readings) and readings[0] != readings[1]:
        example = values.filter(pc.match_substring_regex(values, "[.,]"))[0].as_py()
        raise ambiguous(example, "Save it with no thousands separator, or with four decimals.")
    for reading in readings:
        if reading is not None:
            return reading
    if _all_match(values, r"^\[.*\]$"):
        return _lists(values)
    return _dates(values, ambiguous)


def _numbers(values: pa.ChunkedArray, point: str, thousands: str) -> pa.ChunkedArray | None:
    values = pc.replace_substring_regex(values, _NEGATIVE, r"-\1\2\3")
    plain = _DECIMAL if point == "." else _COMMA_DECIMAL
    grouped = _GROUPED % (f"[{thousands} \u00a0\u202f']", re.escape(point))
    if not _all_match(values, f"{plain}|{grouped}") or not _all_match(values, r"^[^eE]*\d"):
        return None
    digits = pc.replace_substring_regex(values, f"[{thousands} \u00a0\u202f']", "")
    digits = pc.replace_substring(digits, point, ".")
    return _cast(digits, pa.int64() if _all_match(digits, _INTEGER) else pa.float64())


def _lists(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Parse lists written as JSON or Python, or else keep the text."""
    try:
        parsed = [text and ast.literal_eval(text) for text in values.to_pylist()]
        return pa.chunked_array([pa.array(parsed)])
    except (ValueError, SyntaxError, pa.ArrowException):
        return values


def _dates(values: pa.ChunkedArray, ambiguous: Callable[[str, str], UsageError]) -> pa.ChunkedArray:
    """Parse dates that all have the same format, or else keep the text."""
    if _all_match(values, r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?$"):
        zone = "UTC" if _all_match(values, r"(Z|[-+]\d\d:?\d\d)$") else None
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.timestamp("us", zone))
    if not _all_match(values, r"^\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4}$"):
        return values
    words = pc.replace_substring_regex(values, r"[-/., ]+", " ")
    four_digits = _all_match(words, r"\d{4}")
    readings = []
    for spelling in _DATE_SPELLINGS if four_digits else ():
        with suppress(ValueError):
            parsed = pd.to_datetime(words.to_pandas(), format=spelling)
            readings.append(pa.chunked_array([pa.array(parsed).cast(pa.date32())]))
    if any(reading != readings[0] for reading in readings):
        example = values.filter(pc.not_equal(readings[0], readings[-1]))[0].as_py()
        raise ambiguous(example, "Write dates as 2024-01-31.")
    return readings[0] if readings else values


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, pattern)).as_py())


def _cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return pc.utf8_ltrim(values, "+").cast(kind)
