"""Operations on sorted arrays whose consecutive runs are groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Integers, Mask


def ranges(start: Integers, size: Integers) -> tuple[Integers, Integers]:
    """All the positions in some ranges, in order, and the range that each belongs to."""
    owner = np.repeat(np.arange(len(size)), size)
    return np.arange(len(owner)) + np.repeat(start - np.cumsum(size) + size, size), owner


def run_starts(*columns: Integers) -> Integers:
    """The rows at which any of the columns changes, and the first."""
    changes = np.zeros(len(columns[0]), np.bool_)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def rank_in_run(group: Integers) -> Integers:
    """How many rows of the same run come before each."""
    starts = run_starts(group)
    return np.arange(len(group)) - np.repeat(starts, np.diff(starts, append=len(group)))


def find(ordered: Integers, values: Integers) -> Integers:
    """The position of each value in an ascending array, or -1."""
    if not len(ordered):
        return np.full(values.shape, -1)
    position = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    return np.where(ordered[position] == values, position, -1)


def is_in(ordered: Integers, values: Integers) -> Mask:
    return find(ordered, values) >= 0


def distinct(values: Integers) -> Integers:
    """`np.unique` by sorting, which is many times faster than its hash table."""
    values = np.sort(values)
    return values[run_starts(values)]


def best_columns(score: NDArray[Any], count: int) -> Integers:
    """(rows, count): the columns of the highest scores, in no order, with -1 for minus infinity.

    Of equal scores the first wins, so a row's answer does not depend on its padding.
    """
    if (lacking := count - score.shape[1]) > 0:
        score = np.pad(score, [(0, 0), (0, lacking)], constant_values=-np.inf)
    bits = (-score).astype(np.float32).view(np.int32)
    bits ^= (bits >> 31) & 0x7FFFFFFF  # Now the integers have the order of the floats.
    keys = (bits.astype(np.int64) << 32) | np.arange(score.shape[1])
    keys.partition(count - 1)
    columns = keys[:, :count] & 0xFFFFFFFF
    return np.where(np.take_along_axis(score, columns, 1) > -np.inf, columns, -1)
