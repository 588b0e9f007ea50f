"""Targets that are lists of 0 and 1, in which the position of each 1 is a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpart_neo4j.features import written_vectors
from gpart_neo4j.features.encoders.numbers import is_vector
from gpart_neo4j.graph import Column, columns

MIN_LENGTH = 3
"""A shorter list, such as [0, 1], may as well name the classes 0 and 1."""


@dataclass(frozen=True)
class OneHot:
    """The form of such a target."""

    length: int
    multi_label: bool
    """Whether a list may have several ones. If not, a list with none is no class."""

    @classmethod
    def of(cls, column: Column) -> "OneHot | None":
        """The form that all the values of a column with no gaps have, if they are one-hot."""
        values = written_vectors.detected(column).tolist()
        if not all(map(is_vector, values)) or len({*map(len, values)}) != 1:
            return None
        rows = np.array(values)
        rows = rows[~np.isnan(rows).all(axis=1)]
        if rows.shape[1] < MIN_LENGTH or not np.isin(rows, (0, 1)).all() or not rows.any():
            return None
        return cls(rows.shape[1], bool(rows.sum(axis=1).max() > 1))

    def positions(self, column: Column) -> Column:
        """Each node's class, or its list of classes.

        A list of another form becomes text, so that it counts as one class that no model knows.
        """
        values = written_vectors.parsed(column).tolist()
        return columns.from_values([*map(self._positions, values)])

    def _positions(self, value: Any) -> Any:
        if not isinstance(value, list | np.ndarray):
            return value
        items = columns.items(value)
        if len(items) == self.length and {*items} <= {0, 1}:
            ones = [position for position, item in enumerate(items) if item]
            if self.multi_label:
                return ones
            if len(ones) < 2:
                return ones[0] if ones else None
        return None if all(item != item for item in items) else str(items)
