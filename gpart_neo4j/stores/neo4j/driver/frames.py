"""Converting the columns of a user's DataFrame to values that Neo4j can store."""

import math
import re
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytz  # type: ignore[import-untyped]  # The driver's own zones come from it.
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Column, columns
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows

_PLAIN = (bool, int, float, str)
_OTHER = (date, time, timedelta, Date, DateTime, Duration, Time, Point, bytes, bytearray)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ROWS_PER_ECHO = 20_000


def names(frame: pd.DataFrame) -> list[str]:
    """The names of the levels of the frame's index, and then of its columns."""
    return [name for name in [*frame.index.names, *frame.columns] if isinstance(name, str)]


def column(frame: pd.DataFrame, name: str) -> Column:
    """A column or a level of the index. NaN, NaT, NA and `None` all count as missing."""
    if name not in names(frame):
        raise unknown_name("the frame has no column or index named", name, names(frame))
    series = _series(frame, name)
    if series.ndim > 1:
        raise UsageError(f"the frame has several columns named {name!r}.")
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "bif":
        return series.to_numpy({"b": bool, "i": np.int64, "f": np.float64}[series.dtype.kind])
    values = [_storable(value, name) for value in series.astype(object)]
    return columns.from_values(values, keep_lists=True)


def is_distinct_text(frame: pd.DataFrame, name: str) -> bool:
    """Whether a column or a level of the index has a text of its own in each row."""
    series = _series(frame, name)
    return bool(series.ndim == 1 and all(isinstance(v, str) for v in series) and series.is_unique)


def as_stored(connection: Connection, values: Column) -> Column:
    """The values as a later read will return them, so that they are then recognised as unchanged.

    Dates, times and the like come back in other types, so the server is asked to echo those.
    """
    if values.dtype != object or all(
        type(i) in _PLAIN for v in values for i in columns.items(v)[:1]
    ):
        return values

    def echo(tx: Transaction, span: Span) -> list[Any]:
        return list(rows(tx, "RETURN $values", values=values[span.rows].tolist())[0][0])

    spans = Span.covering(0, len(values), _ROWS_PER_ECHO)
    pieces = connection.in_chunks("Converting values", echo, spans)
    return columns.from_values([value for piece in pieces for value in piece], keep_lists=True)


def _series(frame: pd.DataFrame, name: str) -> "pd.Series[Any] | pd.Index[Any]":
    return frame[name] if name in frame.columns else frame.index.get_level_values(name)


def _storable(value: Any, name: str) -> Any:
    is_array = isinstance(value, np.ndarray) and value.ndim > 0
    if not (is_array or type(value) in (list, tuple)):
        return _single(value, name)
    if is_array and value.ndim == 1 and value.dtype.kind in "bif" and not np.isnan(value).any():
        return value.tolist()
    items = [_single(item, name) for item in value]
    kinds = set(map(type, items))
    if kinds == {int, float}:
        return [float(item) for item in items]
    if len(kinds) > 1 or not kinds.isdisjoint([type(None), bytes, bytearray]):
        raise _refusal(name, value, "a list's items must have one type, and none may be missing")
    return items


def _single(value: Any, name: str) -> Any:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise _refusal(name, value, "an integer must fit in 64 bits")
    if type(value) is datetime and isinstance(value.tzinfo, ZoneInfo):
        # The driver asks such a zone for the offset of its own type of time, and gets nonsense.
        return value.astimezone(pytz.timezone(value.tzinfo.key))
    if type(value) is float:
        return None if math.isnan(value) else value
    if type(value) is str and not value.isascii() and _SURROGATE.search(value):
        raise _refusal(name, value, "text must be valid Unicode")
    if type(value) in _PLAIN or isinstance(value, _OTHER):
        return value
    raise _refusal(name, value, f"no property can hold a {type(value).__name__} there")


def _refusal(name: str, value: Any, reason: str) -> UsageError:
    return UsageError(f"the column {name!r} holds {columns.describe(value)}, but {reason}.")
