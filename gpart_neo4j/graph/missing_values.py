"""Values of a target property that stand for no value, such as -1."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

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
    spelt = {*map(spelling, missing)}
    if column.dtype != object:
        found = [value for value in np.unique(column).tolist() if spelling(value) in spelt]
        is_missing = np.isin(column, found)
    else:
        cells = ([*map(spelling, columns.items(value))] for value in column.tolist())
        is_missing = np.fromiter((bool(own) and spelt.issuperset(own) for own in cells), np.bool_)
    return np.where(is_missing, np.array(None), column) if is_missing.any() else column


def without_items(column: Column, missing: Sequence[MissingValue]) -> Column:
    """The column with the items in `missing` taken out of its lists, which they may pad."""
    if not missing or column.dtype != object:
        return column
    spelt = {*map(spelling, missing)}

    def kept(value: Any) -> Any:
        if not isinstance(value, list | np.ndarray):
            return value
        return [item for item in columns.items(value) if spelling(item) not in spelt]

    return columns.from_values([*map(kept, column.tolist())])
