"""A property that holds a quantity: reading it, and grouping its values."""

import math
import re
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Floats, Integers

_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MAX_BINS, _NODES_PER_BIN = 10, 20


def as_numbers(column: Column) -> Floats:
    """The finite numbers in a column, also those stored as text. Any other value is NaN."""
    if column.dtype.kind in "iuf":
        values = column.astype(float)
    else:
        values = np.fromiter(map(_number, column.tolist()), float, len(column))
    return np.where(np.isfinite(values), values, np.nan)


def quantile_bins(values: Floats) -> Integers:
    """Each value's decile, or a wider bin among few values. They stand in for classes."""
    count = min(_MAX_BINS, max(2, len(values) // _NODES_PER_BIN))
    if not len(values):
        return np.zeros(0, np.int64)
    edges = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"))
    # A value that many nodes share, such as 0, is told apart from those above and below it.
    below, is_edge = np.searchsorted(edges, values), np.isin(values, edges)
    is_common = np.bincount(below, is_edge) >= len(values) / _MAX_BINS
    return np.asarray(2 * below + (is_edge & is_common[below]))


def _number(value: Any) -> float:
    if isinstance(value, str):
        return float(value) if _DECIMAL.fullmatch(value.strip()) else math.nan
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    return float(value) if is_number else math.nan
