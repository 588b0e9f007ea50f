"""Numeric node properties as a matrix."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import written_vectors
from gpart_neo4j.graph import Column, Graph, Matrix, columns


def numeric(graph: Graph, names: Sequence[str]) -> Matrix:
    """A matrix of numeric, boolean and list properties. Missing values get their column's mean."""
    return np.hstack([_block(graph.properties[name], name) for name in names])


def is_matrix(column: Column) -> bool:
    """Whether the column holds only numbers, or only lists of numbers of one length."""
    values = written_vectors.detected(column[columns.present(column)])
    return all(map(_is_numeric, values.tolist())) and len({np.size(v) for v in values}) == 1


def _is_numeric(value: object) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, bool) for item in value)
    return isinstance(value, Real | np.ndarray)


def _block(column: Column, name: str) -> Matrix:
    if reason := written_vectors.why_unreadable(column):
        raise UsageError(f"{name!r} cannot be a feature, since {reason}.")
    column, given = written_vectors.detected(column), columns.present(column)
    for value in column[given] if column.dtype == object else ():
        if not _is_numeric(value):
            raise UsageError(
                f"{name!r} holds {columns.describe(value)}, but a feature must be a number or a "
                "list of numbers. Leave it out of `feature_properties`."
            )
    with np.errstate(over="ignore"):
        if column.dtype != object:
            block = column.astype(np.float32)[:, None]
        else:
            cells = {row: np.ravel(column[row]) for row in np.flatnonzero(given)}
            widths = {len(cell) for cell in cells.values()} - {0}
            if len(widths) > 1:
                raise UsageError(
                    f"the lists in {name!r} must have one length, but have from {min(widths)} to "
                    f"{max(widths)} values."
                )
            block = np.full((len(column), max(widths, default=1)), np.nan, np.float32)
            for row, cell in cells.items():
                block[row, : len(cell)] = cell
    known = np.isfinite(block)
    if not known.all():
        mean = block.sum(0, np.float64, where=known) / known.sum(0).clip(min=1)
        np.copyto(block, mean.astype(np.float32), where=~known)
    return block
