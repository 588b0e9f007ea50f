"""Values of a target property that stand for no value, such as -1."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any

import numpy as np

from gpart_neo4j.errors import nearest
from gpart_neo4j.graph import Column, columns

MissingValue = str | bool | int | float
_ZERO_DECIMALS = re.compile(r"(-?\d+)\.0+")


def spelling(value: Any) -> str:
    """A value as a command line would give it, so that -1, -1.0 and '-1' are alike."""
    if isinstance(value, bool):
        return str(value).lower()
    text = str(value).strip()
    return found[1] if (found := _ZERO_DECIMALS.fullmatch(text)) else text


def blanked_out(column: Column, missing: Sequence[MissingValue]) -> Column:
    """The column with no value in place of those in `missing`, and of lists of only those."""
    if not missing:
        return column
    is_missing = _test_for(missing)

    def is_blank(value: Any) -> bool:
        if not isinstance(value, list | np.ndarray):
            return is_missing(value)
        return len(value) > 0 and all(map(is_missing, value))

    if column.dtype == object:
        rows = np.fromiter(map(is_blank, column.tolist()), np.bool_, len(column))
    else:
        rows = np.isin(column, [*filter(is_missing, np.unique(column).tolist())])
    return np.where(rows, np.array(None), column) if rows.any() else column


def without_items(column: Column, missing: Sequence[MissingValue]) -> Column:
    """The column with the items in `missing` taken out of its lists, which they may pad."""
    if not missing or column.dtype != object or not {list, np.ndarray} & {*map(type, column)}:
        return column
    is_missing = _test_for(missing)

    def kept(value: Any) -> Any:
        is_list = isinstance(value, list | np.ndarray)
        return [*filterfalse(is_missing, columns.items(value))] if is_list else value

    return columns.from_values([*map(kept, column.tolist())])


def unmatched(column: Column, missing: Sequence[MissingValue]) -> dict[str, str | None]:
    """Those of `missing` that the column lacks, each with the value most like it, if it has one."""
    if not missing:
        return {}
    values = column[columns.present(column)].tolist()
    held = {spelling(item) for value in values for item in columns.items(value)}
    return {own: nearest(own, held) for own in map(spelling, missing) if own not in held}


def _test_for(missing: Sequence[MissingValue]) -> Callable[[Any], bool]:
    spelt = {*map(spelling, missing)}
    # A target has few distinct values. Without `typed`, true would be taken for 1.
    is_spelt = lru_cache(None, typed=True)(lambda value: spelling(value) in spelt)
    return lambda value: isinstance(value, (str, int, float, np.number)) and is_spelt(value)
