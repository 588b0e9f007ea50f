"""Columns in which lists of numbers are stored as text, as `LOAD CSV` leaves them."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import Column, Integers, columns, vector_text

_MIN_SHARE = 0.8
"""The other texts may be placeholders, such as 'unknown'."""
_SAMPLE_SIZE = 200


def are_in(column: Column) -> bool:
    """Whether the column's texts are mostly lists of numbers."""
    texts = _sample(column)
    return len(texts) > 0 and vector_text.are_vectors(texts, _MIN_SHARE)


def detected(column: Column) -> Column:
    """The column with its texts `parsed`, if they are mostly lists of numbers."""
    return parsed(column) if are_in(column) else column


def parsed(column: Column) -> Column:
    """The column with an array in place of each text that is a list of numbers."""
    if not len(rows := _text_rows(column)):
        return column
    lists = vector_text.parse(pa.array(column[rows], pa.large_string()))
    flat = lists.flatten().to_numpy()
    with np.errstate(over="ignore"):
        flat = flat.astype(np.int64 if flat.dtype.kind == "i" else np.float32)
    bounds = pairwise(lists.offsets.to_numpy().tolist())
    arrays = np.fromiter((flat[start:end] for start, end in bounds), object, len(rows))
    is_list, column = np.asarray(lists.is_valid()), column.copy()
    column[rows[is_list]] = arrays[is_list]
    return column


def why_unreadable(column: Column) -> str | None:
    """The reason to leave the column out, if NumPy has shortened its lists."""
    texts = _sample(column)
    if not len(texts) or (row := vector_text.first_elided(texts)) is None:
        return None
    return f"it holds {columns.describe(texts[row].as_py())}: {vector_text.ELIDED_ADVICE[:-1]}"


def _text_rows(column: Column) -> Integers:
    if column.dtype != object:
        return np.empty(0, np.int64)
    return np.flatnonzero([isinstance(value, str) for value in column.tolist()])


def _sample(column: Column) -> pa.Array:
    rows = _text_rows(column)
    return pa.array(column[rows[:: len(rows) // _SAMPLE_SIZE + 1]].tolist(), pa.large_string())
