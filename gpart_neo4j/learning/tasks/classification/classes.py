"""The classes of a target property, and the way between its values and arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Column, Mask, columns

MAX_CLASSES = 2_000

Labels = NDArray[Any]
"""A class number per node, with -1 for any other class. Or for lists, (nodes, classes) booleans."""


@dataclass(frozen=True)
class Classes:
    values: Sequence[Any]
    multi_label: bool

    @classmethod
    def of(cls, column: Column, name: str) -> "Classes":
        """The classes in a column that has no gaps."""
        multi_label = any(isinstance(value, list | np.ndarray) for value in column)
        flat = columns.from_values([item for value in column for item in columns.items(value)])
        values, _ = columns.categories(flat, name)
        for value in values:
            if not isinstance(value, str | int | float):
                raise UsageError(
                    f"{name!r} holds {columns.describe(value)}, but a class must be a string, an "
                    "integer, a boolean or a list of those."
                )
            if isinstance(value, float) and not value.is_integer():
                raise UsageError(
                    f"{name!r} holds {columns.describe(value)}, which is a measurement and not a "
                    "class. To predict a number, use regress. Otherwise group its values into "
                    "whole numbers or names."
                )
        if len(values) < 2:
            only = f"only the class {columns.describe(values[0])}" if values else "no class"
            raise UsageError(
                f"the training nodes' {name!r} has {only}. If the nodes without a value are the "
                "other class, say so on some of them, for example with false."
            )
        if len(values) > MAX_CLASSES or len(values) > max(50, len(flat) // 2):
            raise UsageError(
                f"{name!r} has {len(values):,} different values on {len(column):,} nodes, too many "
                "to be classes. Group them or, to predict a number, use regress."
            )
        return cls(values, multi_label)

    def __len__(self) -> int:
        return len(self.values)

    def position(self, wanted: Any) -> int:
        """The number of the class that the user names. A command line can only give its text."""
        spelt = [str(value) for value in self.values]
        folded = [text.casefold() for text in spelt]
        for known, given in ((spelt, str(wanted)), (folded, str(wanted).casefold())):
            if given in known:
                return known.index(given)
        raise unknown_name("`positive_class` names no class: there is no", str(wanted), spelt)

    def encode(self, column: Column) -> Labels:
        number = {columns.identity(value): i for i, value in enumerate(self.values)}
        if not self.multi_label:
            return np.array([number.get(columns.identity(v), -1) for v in column.tolist()], int)
        y = np.zeros((len(column), len(self) + 1), np.bool_)
        for row, value in enumerate(column):
            y[row, [number.get(columns.identity(item), -1) for item in columns.items(value)]] = True
        return y[:, :-1]

    def decode(self, y: Labels) -> Column:
        values = columns.from_values(self.values)
        if self.multi_label:
            return np.fromiter((values[row].tolist() for row in y), object, len(y))
        decoded: Column = values[y]
        return decoded


def indicators(y: Labels, num_classes: int) -> Mask:
    """Labels of either kind as (nodes, classes) booleans."""
    return y if y.ndim == 2 else y[:, None] == np.arange(num_classes)
