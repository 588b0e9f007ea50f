"""Property values as arrays, in the same form from every store.

A column is one-dimensional. It is `int64`, `bool` or `float64` where every value has that type,
and otherwise holds objects, with `None` for a missing value. NaN counts as missing too. A list of
numbers is an array, single precision unless all are integers.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, cast

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Indices, Integers, Mask

_PLAIN_TYPES = {int: np.int64, float: np.float64, bool: np.bool_}
_ROUNDING, _RELATIVE_ROUNDING = 1e-4, 1e-5

_SHORT = 1_000
"""A column of this length is not worth loading pandas for."""
_NEVER_NAN = {type(None), bool, int, str, list, np.ndarray}


def from_values(values: Sequence[Any], keep_lists: bool = False) -> Column:
    """Make a column. With `keep_lists`, lists of numbers stay lists, and so keep every digit."""
    kinds = set(map(type, values))
    if len(kinds) == 1 and (dtype := _PLAIN_TYPES.get(next(iter(kinds)))):
        return np.fromiter(values, dtype, len(values))
    has_arrays = list in kinds and not keep_lists
    return np.fromiter(map(_cell, values) if has_arrays else values, object, len(values))


def _cell(value: Any) -> Any:
    first = next((own for own in value if own is not None), None) if type(value) is list else None
    if type(first) not in (int, float):
        return value
    if type(first) is float:
        return np.array(value, np.float32)
    return np.array(value, np.float32 if None in value else None)


def concatenate(pieces: Sequence[Column]) -> Column:
    """Join columns without letting numpy turn integers into floats."""
    filled = [piece for piece in pieces if len(piece)]
    if len({piece.dtype for piece in filled}) > 1:
        filled = [piece.astype(object) for piece in filled]
    return np.concatenate(filled) if filled else np.empty(0, object)


def concatenate_rows(tables: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join tables with the same names, whose values are columns or such tables."""
    joined: dict[str, Any] = {}
    for name, first in tables[0].items():
        pieces = [table[name] for table in tables]
        if isinstance(first, Mapping):
            joined[name] = concatenate_rows(pieces)
        else:
            joined[name] = concatenate(pieces) if any(map(len, pieces)) else first
    return joined


def scattered(values: Column, rows: Integers, size: int) -> Column:
    """A column of `size` rows, which has `values` in `rows` and no value elsewhere."""
    if len(rows) == size:
        column = np.empty_like(values)
    else:
        column = np.full(size, np.nan if values.dtype == np.float64 else None)
    column[rows] = values
    return column


def distinct(column: Column) -> tuple[Column, Integers]:
    """The distinct values of a column that lacks none, and each row's position among them."""
    _, first, position = np.unique(digests(column), return_index=True, return_inverse=True)
    return column[first], position


def present(column: Column) -> Mask:
    """Which rows have a value."""
    if column.dtype != object:
        return np.logical_not(np.isnan(column))
    if column.ndim == 1 and len(column) <= _SHORT and _NEVER_NAN.issuperset(map(type, column)):
        return np.fromiter((value is not None for value in column), np.bool_, len(column))
    import pandas as pd

    return pd.notna(column)


def items(value: Any) -> list[Any]:
    """Return a list value's items, or any other value as a list of one."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return value if isinstance(value, list) else [value]


def is_point(value: Any) -> bool:
    """Whether a value is the coordinates of a point, which no list has in double precision."""
    return isinstance(value, np.ndarray) and value.dtype == np.float64


def as_list(column: Column) -> list[Any]:
    """The values in Python's own types."""
    values: list[Any] = column.tolist()
    if column.dtype != object or np.ndarray not in set(map(type, values)):
        return values
    return [value.tolist() if isinstance(value, np.ndarray) else value for value in values]


def identity(value: Any) -> Hashable:
    """Return a hashable form of a value that compares as in Cypher, where true is not 1."""
    if isinstance(value, list | np.ndarray):
        return tuple(map(identity, items(value)))
    if isinstance(value, bytearray):
        return bytes(value)
    return (value, "boolean") if isinstance(value, bool | np.bool_) else cast("Hashable", value)


def digests(column: Column, exact: bool = False) -> Integers:
    """Hash each value to 64 bits, with the same result in any column, process and release.

    An integer is its own digest, so that a column of them compresses well. Values of different
    types have different digests, but for chance. A list's floats count in single precision, as
    they are in most columns, unless `exact`.
    """
    if column.dtype.kind == "i":
        return column.astype(np.int64)
    if column.dtype.kind == "f":
        # Adding 0 turns -0.0 into 0.0. Neo4j does not store one of them in place of the other.
        return np.asarray(column.astype(np.float64) + 0.0).view(np.int64)
    values = column.tolist()
    kinds = set(map(type, values))
    if len(kinds) > 1:
        found, kind = np.empty(len(values), np.int64), np.fromiter(map(type, values), object)
        for rows in (np.flatnonzero([own is each for own in kind]) for each in kinds):
            found[rows] = digests(column[rows], exact)
        return found
    if kinds <= {int, float}:
        return digests(np.array(values))
    import pandas as pd

    spelt = map(_exact_spelling if exact else _spelling, values)
    texts = column if kinds == {str} else np.fromiter(spelt, object, len(values))
    # pandas hashes by SipHash with a fixed key. Its `categorize` would cut a text at its first NUL.
    return pd.util.hash_array(texts, categorize=False).view(np.int64)


def _spelling(value: Any) -> str:
    """Encode a value that is not a string as text that no real string is likely to equal."""
    if isinstance(cell := _cell(value), np.ndarray):
        return f"\0{cell.dtype.kind}{cell.tobytes().hex()}"
    return f"\0{cell!a}" if isinstance(cell, list) else f"\0{cell}"


def _exact_spelling(value: Any) -> str:
    is_list = isinstance(value, list | np.ndarray) and len(value) > 0
    has_floats = is_list and isinstance(value[0], float | np.floating)
    return _spelling(np.asarray(value, np.float64) if has_floats else value)


def describe(value: Any) -> str:
    """A value, short enough for an error message."""
    text = repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
    return text if len(text) <= 40 else f"{text[:37]}..."


class InvalidWeightError(UsageError):
    """A value cannot be a weight. A store that knows where its `row` came from can add that."""

    row: int


def as_weights(column: Column, name: str, key: str) -> Floats:
    """Validate a column as weights, with 1 for a missing value. Errors cite `name` and `key`."""

    def refuse(row: int) -> InvalidWeightError:
        error = InvalidWeightError(
            f"{name!r} holds {describe(column[row])}, but a weight must be a finite number, "
            f"not below 0. Correct the data, or choose another `{key}`."
        )
        error.row = row
        return error

    given = present(column)
    if column.dtype.kind not in "if":
        for row, value in zip(np.flatnonzero(given), column[given], strict=True):
            if isinstance(value, bool) or not isinstance(value, Real):
                raise refuse(next(_words(column), int(row)))
    weights = np.ones(len(column))
    weights[given] = column[given]
    invalid = (weights < 0) | np.isinf(weights)
    if invalid.any():
        raise refuse(int(invalid.argmax()))
    if weights.max(initial=0) > np.finfo(float).max / (4 * max(1, len(weights))):
        raise UsageError(f"the weights in {name!r} are too large to add up. Scale them down.")
    return weights


def _words(column: Column) -> Iterator[int]:
    """The rows with text that spells no number. One such cell makes all of a file's column text."""
    for row, value in enumerate(column.tolist()):
        if isinstance(value, str) and not re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", value):
            yield row


def categories(column: Column, name: str) -> tuple[list[Any], Indices]:
    """The distinct values in sorted order, and each row's position among them, or -1."""
    given = present(column)
    codes = np.full(len(column), -1, np.int32)
    if column.dtype != object:
        distinct, codes[given] = np.unique(column[given], return_inverse=True)
        return distinct.tolist(), codes
    for value in column[given]:
        if not isinstance(value, Hashable):
            raise UsageError(f"{name!r} must hold single values, but holds {describe(value)}.")
    identities = list(map(identity, column[given]))
    ordered = sorted(
        dict(zip(identities, column[given], strict=True)).values(),
        key=lambda v: (isinstance(v, bool), (0, v) if isinstance(v, Real) else (1, str(v))),
    )
    position = {identity(value): code for code, value in enumerate(ordered)}
    codes[given] = [position[value] for value in identities]
    return ordered, codes


def as_parts(column: Column, name: str) -> Indices:
    """A partition property as parts numbered from 0."""
    _, part = categories(column, name)
    if missing := int((part < 0).sum()):
        raise UsageError(f"{missing:,} nodes have no {name!r}. Partition the same selection.")
    return part


def differ(old: Column, new: Column) -> Mask:
    """Which values would change. Floats that differ only by rounding do not."""
    if new.dtype.kind == old.dtype.kind == "i":
        return np.not_equal(old, new)
    if new.dtype == np.float64 and len(new) and {*map(type, old.tolist())} == {float}:
        # Rounding goes with the numbers' size, whether they are millions or millionths.
        size = np.abs(new)
        relative = _RELATIVE_ROUNDING * np.minimum(size + np.median(size), np.ptp(new))
        tolerance = np.maximum(_ROUNDING * min(1, size.max()), relative)
        return np.asarray(~(np.abs(old.astype(float) - new) <= tolerance))

    def same(a: Any, b: Any) -> bool:
        floats = isinstance(a, float) and isinstance(b, float)
        return abs(a - b) < _ROUNDING if floats else identity(a) == identity(b)

    if {*map(type, old.tolist()), *map(type, new.tolist())} in ({int}, {str}):
        return np.not_equal(old, new)

    def differs(a: Any, b: Any) -> bool:
        if isinstance(b, np.ndarray) and b.dtype.kind == "f" and np.asarray(a).dtype.kind == "f":
            return np.shape(a) != b.shape or not np.abs(a - b).max(initial=0) < _ROUNDING
        a, b = items(a), items(b)
        return len(a) != len(b) or not all(map(same, a, b))

    return np.array([*map(differs, old.tolist(), new.tolist())], np.bool_)


def identical(old: Column, new: Column) -> Mask:
    """Which values are the same in type and in every digit."""
    same = np.asarray(digests(old, exact=True) == digests(new, exact=True))
    if new.dtype == object:
        # A digest leaves out a time zone's name.
        same[same] = [
            a == b if type(b[0] if type(b) is list and b else b) is float else repr(a) == repr(b)
            for a, b in zip(as_list(old[same]), as_list(new[same]), strict=True)
        ]
    return same


def surplus(these: Integers, those: Integers) -> Mask:
    """Mask the multiset difference: the items of `these` that no item of `those` cancels."""
    ordered, those = np.sort(these), np.sort(those)
    if np.array_equal(ordered, those):
        return np.zeros(len(these), np.bool_)
    order = np.argsort(these, kind="stable")
    earlier_copies = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    copies = np.searchsorted(those, ordered, "right") - np.searchsorted(those, ordered)
    left = np.empty(len(these), np.bool_)
    left[order] = earlier_copies >= copies
    return left
