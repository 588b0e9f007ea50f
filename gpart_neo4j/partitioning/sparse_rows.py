"""Operations on the rows of sparse matrices, for moving many nodes at once in NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpart_neo4j.graph import Floats, Integers

type Sparse = sparse.csr_array[np.float64]


def one_hot(index: NDArray[Any], count: int) -> Sparse:
    rows = np.arange(len(index) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(index)), index, rows), (len(index), count))


def rows_of(matrix: Sparse) -> Integers:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def best_in_row(row: Integers, score: Floats) -> Integers:
    """The position of the highest score in each run of equal `row`s."""
    if not len(row):
        return row
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    highest = np.repeat(np.maximum.reduceat(score, starts), np.diff(starts, append=len(row)))
    found = np.flatnonzero(score == highest)
    return found[np.diff(row[found], prepend=-1) > 0]


def sum_before(key: NDArray[Any], value: Floats) -> Floats:
    """For each entry, the sum of the earlier values that have the same key."""
    order = np.argsort(key, kind="stable")
    before, result = np.cumsum(value[order]) - value[order], np.empty(len(key))
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    result[order] = before - np.repeat(before[starts], np.diff(starts, append=len(key)))
    return result
