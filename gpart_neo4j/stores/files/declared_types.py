"""Converting a column of text to the type that its file declares, such as `int` or `date[]`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.columns import describe

type Conversion = Callable[[pa.Array], pa.Array]
"""Converts texts, and raises a ValueError if any of them does not fit."""

_MISFITS = (ValueError, OverflowError, RecursionError, pa.ArrowException)
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_OFFSET = r"(Z|[-+]\d\d:?\d\d)"
# Cypher also has weeks, quarters, nanoseconds and years of nine digits, which Python lacks.
_ANY_DAY = r"([-+]\d{1,9}|\d{4})((-\d\d?){1,2}|-?(\d{2,4}|W\d\d?(-?\d)?|Q\d(-?\d\d?)?))?"
_ANY_CLOCK = r"\d\d?(:?\d\d?){0,2}([.,]\d+)?(Z|[-+]\d\d(:?\d\d){0,2})?(\[.+\])?"
_MAP = r"\{.*\}"


def convert(
    values: pa.Array | pa.ChunkedArray | list[Any],
    conversion: Conversion,
    expected: str,
    where: Callable[[int], str],
) -> pa.Array:
    """Convert a column, or name its first value that is not what was `expected`."""
    with suppress(*_MISFITS):
        return conversion(values)
    # Arrow's errors name no row, so halve the rows until one is left.
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            conversion(values[low:middle])
            low = middle
        except _MISFITS:
            high = middle
    value = values[low] if isinstance(values, list) else values[low].as_py()
    raise UsageError(f"{where(low)} has {describe(value)}, which is not {expected}.")


def trimmed(texts: pa.Array) -> pa.Array:
    """The texts without the spaces around them, and with null for a blank one."""
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), None, texts)


def integers(texts: pa.Array, bits: int = 64) -> pa.Array:
    # Arrow would take 0x10 for a number, and would not take +1.
    if not pc.all(pc.ascii_is_decimal(texts), min_count=0).as_py():
        texts = pc.ascii_ltrim(_require(texts, r"[-+]?\d+"), "+")
    return texts.cast(pa.type_for_alias(f"int{bits}")).cast(pa.int64())


def floats(texts: pa.Array) -> pa.Array:
    return texts.cast(pa.float64())


def numbers(texts: pa.Array) -> pa.Array:
    """Integers if all are, and otherwise floats."""
    try:
        return integers(texts)
    except ValueError:
        return floats(texts)


def lists_of(conversion: Conversion, cells: pa.Array) -> pa.Array:
    """Convert the items of a column of lists."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    offsets = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int32())
    return pa.ListArray.from_arrays(offsets, conversion(cells.flatten()), mask=cells.is_null())


def _booleans(texts: pa.Array) -> pa.Array:
    # neo4j-admin takes 1 for false, so numbers have two readings.
    return _require(texts, "(?i:true|false)").cast(pa.bool_())


def _dates(texts: pa.Array) -> pa.Array:
    if _all_match(texts, _DAY):
        return texts.cast(pa.date32())
    # Neptune's Date may have a time of day.
    if pc.any(pc.match_substring_regex(texts, r"\dT\d")).as_py():
        return datetimes(texts)
    return _require(texts, f"{_ANY_DAY}|{_MAP}")


def datetimes(texts: pa.Array, zone: str | None = "UTC") -> pa.Array:
    """Instants, of which those without an offset are in `zone`. With no `zone`, local times."""
    offset = rf"({_OFFSET}(\[.+\])?)?" if zone else ""
    is_common = _all_match(texts, f"{_DAY}([T ]{_CLOCK}{offset})?")
    # An offset can move the last day past the years that Python has.
    if not is_common or pc.any(pc.match_substring_regex(texts, r"^9999-12-31T.*-")).as_py():
        return _require(texts, f"{_ANY_DAY}([T ]{_ANY_CLOCK})?|{_MAP}")
    if not zone:
        return texts.cast(pa.timestamp("us"))
    texts = pc.replace_substring_regex(texts, r"\[.+\]$", "")
    has_offset = pc.match_substring_regex(texts, f"{_CLOCK}{_OFFSET}$")
    local = pc.if_else(has_offset, None, texts).cast(pa.timestamp("us"))
    instant = pa.timestamp("us", "UTC")
    zoned = pc.assume_timezone(local, zone, ambiguous="earliest").cast(instant)
    return pc.coalesce(pc.if_else(has_offset, texts, None).cast(instant), zoned)


def _require(texts: pa.Array, pattern: str) -> pa.Array:
    if not _all_match(texts, pattern):
        raise ValueError(pattern)
    return texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$"), min_count=0).as_py())


CONVERSIONS: dict[str, Conversion] = {
    "string": lambda texts: texts,
    "char": partial(_require, pattern="(?s:.)"),
    "boolean": _booleans,
    "bool": _booleans,
    "byte": partial(integers, bits=8),
    "short": partial(integers, bits=16),
    "int": partial(integers, bits=32),
    "integer": integers,
    "long": integers,
    "float": floats,
    "double": floats,
    "date": _dates,
    "datetime": datetimes,
    "localdatetime": partial(datetimes, zone=None),
    # Arrow has no type that holds all of these, so they stay in Cypher's own spelling.
    "time": partial(_require, pattern=f"{_ANY_CLOCK}|{_MAP}"),
    "localtime": partial(_require, pattern=f"{_ANY_CLOCK}|{_MAP}"),
    "duration": partial(_require, pattern=rf"(?i:[-+]?P[-+\d.,:YMWDTHS]+)|{_MAP}"),
    "point": partial(_require, pattern=_MAP),
}
"""The types that files declare, in lower case."""
