"""The values that a result can hold, by which gpart tells its own from a later writer's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Mask


@dataclass(frozen=True)
class Domain:
    """Numbers of one type from `low` to `high`, or else the listed `values`."""

    type: str
    low: float = 0
    high: float = 0
    values: list[Any] | None = None

    @classmethod
    def of(cls, column: Column) -> "Domain":
        if column.dtype.kind in "if":
            low, high = column.min().item(), column.max().item()
            return cls(type(low).__name__, low, high)
        return cls("listed", values=sorted(set(column.tolist()), key=repr))

    def contains(self, column: Column) -> Mask:
        if self.values is not None:
            listed = {(type(value), value) for value in self.values}
            kinds = {kind for kind, _ in listed}
            matches = (type(v) in kinds and (type(v), v) in listed for v in column.tolist())
            return np.fromiter(matches, np.bool_, len(column))
        inside = np.fromiter((type(v).__name__ == self.type for v in column.tolist()), np.bool_)
        inside[inside] = (self.low <= column[inside]) & (column[inside] <= self.high)
        return inside
