"""Giving a column of text the type that all of its cells have."""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import vector_text
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import Sheet

NA = "NA"
"""R's missing value, which is also Namibia's code."""
_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"]
MISSING = ["", "NULL", "null", "NaN", "nan", "N/A", "n/a", "\\N", *_ERRORS]
_INTEGER = r"^[-+]?(0|[1-9]\d{0,17})$"
_DECIMAL = r"^[-+]?(0|[1-9]\d{0,14})?(%s\d+)?([eE][-+]?\d{1,2})?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d+)?$"
_DOTTED_THOUSANDS = r"^-?(\d+|[1-9]\d{0,2}\.\d{3})$"
_NEGATIVE = "^(?:\u2212(.+)|\\((.+)\\)|(.+)-)$"
_PHONE_NUMBER = r"^\+\d[\d ]{6,}$"
_IP_ADDRESS = r"^(25[0-5]|2[0-4]\d|1?\d?\d)(\.(25[0-5]|2[0-4]\d|1\d\d)){3}$"
_TIMESTAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?$"
_DATE_ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y"}
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_MAX_EXACT = 1e15
_LARGE_FLOAT = r"^-?([iI]nf(inity)?|\d(\.\d+)?[eE]\+\d+)$"
_SAMPLE = 64
LITERAL_FAULTS = (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError)
"""What `ast.literal_eval` can raise."""


def is_integer(cell: str) -> bool:
    return bool(re.match(_INTEGER, cell))


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as they were written, with null for a blank one."""
    return _without(values.fill_null(NA), [""])


def as_keys(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert keys to integers if all are plain ones. Otherwise, as with 007, keep the text."""
    if values.type != pa.string():
        return values
    integers = _plain_integers(_without(values, ["", "\\N", "NULL"]))
    return as_text(values) if integers is None or not len(integers.drop_null()) else integers


def typed(sheet: Sheet, name: str, options: FileOptions, separator: str = ",") -> pa.ChunkedArray:
    """Convert a column of text to booleans, numbers, lists or dates, if all its cells are such."""
    written = sheet.table[name]
    values = _without(written, MISSING)
    if written.null_count and all_match(values, "^[A-Z]{2}$"):
        return pc.if_else(written.is_null(), NA, values)
    if values.null_count == len(values) or name in (options.text_columns or ()):
        return values
    if all_match(values, r"(?i)^(true|false)$"):
        return values.cast(pa.bool_())
    column = _Column(values, name, sheet, options, separator)
    for reading in (column.numbers, column.lists, column.dates):
        if (found := reading()) is not None:
            return found
    return values


def all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    """Whether there are values, and all match. Most columns fail within their first cells."""

    def check(some: pa.ChunkedArray) -> bool | None:
        return pc.all(pc.match_substring_regex(some, pattern)).as_py()  # type: ignore[no-any-return]

    return check(values[:_SAMPLE]) is not False and bool(check(values))


@dataclass(frozen=True)
class _Column:
    """A column of text. Each method gives one reading of it, or `None`."""

    values: pa.ChunkedArray
    name: str
    sheet: Sheet
    options: FileOptions
    separator: str

    def numbers(self) -> pa.ChunkedArray | None:
        values, decimal = self.values, self.options.decimal
        if (integers := _plain_integers(values)) is not None:
            return integers
        # No file with commas between its cells has 1.234 for a thousand.
        is_point = decimal == "point" or (not decimal and self.separator in ", ")
        may_be_plain = is_point or not (decimal or all_match(values, _DOTTED_THOUSANDS))
        if may_be_plain and (floats := _plain_floats(values)) is not None:
            return None if _are_versions(values) else floats
        if is_point and all_match(values, "^[^,]*$"):
            decimal = "point"
        if not all_match(values, r"\pN") or all_match(values, _IP_ADDRESS):
            return None
        if pc.any(pc.match_substring_regex(values, _PHONE_NUMBER)).as_py():
            return None
        narrow = pc.utf8_normalize(values, "NFKC")
        point = None if decimal == "comma" else _numbers(narrow, ".", ",")
        comma = None if decimal == "point" else _numbers(narrow, ",", ".")
        if point is not None and comma is not None and point != comma:
            raise self._ambiguous(point, comma, "Set `decimal` to point or comma.")
        return comma if point is None else None if _are_versions(values) else point

    def lists(self) -> pa.ChunkedArray | None:
        """Vectors such as 0.1;0.2, or any lists written as JSON or Python."""
        if vector_text.are_vectors(self.values):
            vectors = vector_text.parse(self.values)
            if vectors.null_count == self.values.null_count:
                return pa.chunked_array([vectors])
        if not all_match(self.values, r"(?s)^\[.*\]$"):
            return None
        with suppress(*LITERAL_FAULTS, pa.ArrowException), warnings.catch_warnings(action="ignore"):
            parsed = [text and ast.literal_eval(text) for text in self.values.to_pylist()]
            return pa.chunked_array([pa.array(parsed)])
        return None

    def dates(self) -> pa.ChunkedArray | None:
        """Dates or timestamps that all have the same format."""
        values = self.values
        if all_match(values, _TIMESTAMP):
            zone = "UTC" if all_match(values, r"(Z|[-+]\d\d:?\d\d)$") else None
            with suppress(pa.ArrowInvalid):
                return values.cast(pa.timestamp("us", zone))
        if not all_match(values, r"^\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4}$"):
            return None
        words = pc.replace_substring_regex(values, r"[-/., ]+", " ")
        if not all_match(words, r"\d{4}"):
            return None
        import pandas as pd

        order = self.options.date_order
        readings = []
        for spelling in (
            *_CLEAR_DATES,
            *([_DATE_ORDERS[order]] if order else _DATE_ORDERS.values()),
        ):
            with suppress(ValueError):
                parsed = pd.to_datetime(words.to_pandas(), format=spelling)
                readings.append(pa.chunked_array([pa.array(parsed).cast(pa.date32())]))
        if readings and readings[0] != readings[-1]:
            advice = "Set `date_order` to day-first or month-first."
            raise self._ambiguous(readings[0], readings[-1], advice)
        return readings[0] if readings else None

    def _ambiguous(self, one: pa.ChunkedArray, other: pa.ChunkedArray, advice: str) -> UsageError:
        if one.type != other.type:
            one, other = (own.cast(pa.float64(), safe=False) for own in (one, other))
        row = max(0, pc.index(pc.not_equal(one, other), True).as_py())
        return UsageError(
            f"{self.sheet.where(row)} has {self.values[row].as_py()!r} in {self.name!r}, "
            f"which has two readings. {advice}"
        )


def _without(values: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    is_missing = pc.is_in(values, pa.array(missing)) if missing[1:] else pc.equal(values, *missing)
    return pc.if_else(is_missing, None, values) if pc.any(is_missing).as_py() else values


def _plain_integers(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The integers, if they would be written back as they are."""
    with suppress(pa.ArrowInvalid):
        values[:_SAMPLE].cast(pa.int64())
        integers = values.cast(pa.int64())
        return integers if integers.cast(pa.string()) == values else None
    return None


def _plain_floats(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The numbers, unless one has a leading zero or more whole digits than a float holds."""
    with suppress(pa.ArrowInvalid):
        values[:_SAMPLE].cast(pa.float64())
        floats = values.cast(pa.float64())
        if not pc.all(pc.less(pc.abs(floats), _MAX_EXACT)).as_py():
            large = values.filter(pc.invert(pc.less(pc.abs(floats), _MAX_EXACT)))
            if len(large) == len(values.drop_null()) or not all_match(large, _LARGE_FLOAT):
                return None
        return None if _has_padding(values) else floats
    return None


def _has_padding(numbers: pa.ChunkedArray) -> bool:
    """Whether a number starts like +1, 01 or -01. A regular expression takes ten times as long."""
    for chunk in filter(len, numbers.drop_null().cast(pa.string()).chunks):
        offsets = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1, 4 * chunk.offset)
        text = np.frombuffer(chunk.buffers()[2], np.uint8)
        starts = offsets[:-1] + (text.take(offsets[:-1]) == ord("-"))
        first, second = text.take(starts), text.take(starts + 1, mode="clip")
        goes_on = (starts + 1 < offsets[1:]) & (second != ord("."))
        if ((first == ord("+")) | ((first == ord("0")) & goes_on)).any():
            return True
    return False


def _are_versions(values: pa.ChunkedArray) -> bool:
    """Whether the column has both 3.1 and 3.10, which as numbers would become one value."""
    if not all_match(values, r"^\d+(\.\d\d?)?$"):
        return False
    distinct = values.unique()
    padded = distinct.filter(pc.match_substring_regex(distinct, r"\.[1-9]0$"))
    return bool(pc.any(pc.is_in(pc.utf8_rtrim(padded, "0"), distinct)).as_py())


def _numbers(values: pa.ChunkedArray, point: str, thousands: str) -> pa.ChunkedArray | None:
    values = pc.replace_substring_regex(values, _NEGATIVE, r"-\1\2\3")
    gap, own = f"[{thousands} \u00a0\u202f']", re.escape(point)
    if not all_match(values, f"{_DECIMAL % own}|{_GROUPED % (gap, own)}"):
        return None
    if not all_match(values, r"^[^eE]*\d"):
        return None
    digits = pc.replace_substring(pc.replace_substring_regex(values, gap, ""), point, ".")
    return pc.utf8_ltrim(digits, "+").cast(pa.int64() if all_match(digits, _INTEGER) else "f8")
