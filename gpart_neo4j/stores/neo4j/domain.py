"""The values that a result can hold, by which gpart tells its own from a later writer's."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.graph import Column, Mask
from gpart_neo4j.team import Team


@dataclass(frozen=True)
class Domain:
    """Numbers of one type from `low` to `high`, lists, or else the listed `values`."""

    type: str
    low: float = 0
    high: float = 0
    values: list[Any] | None = None

    @classmethod
    def of(cls, column: Column) -> "Domain":
        if column.dtype.kind in "if":
            low, high = column.min().item(), column.max().item()
            return cls(type(low).__name__, low, high)
        if isinstance(column[0], list):
            return cls("list")
        return cls("listed", values=columns.categories(column, "answer")[0])

    @classmethod
    def across(cls, team: Team, column: Column) -> "Domain":
        """The domain of all ranks' answers together."""
        own = asdict(cls.of(column)) if len(column) else None
        domains = [cls(**fields) for fields in team.gather(own) if fields]
        listed = {columns.identity(v): v for domain in domains for v in domain.values or ()}
        return cls(
            domains[0].type,
            min(domain.low for domain in domains),
            max(domain.high for domain in domains),
            [*listed.values()] or None,
        )

    def contains(self, column: Column) -> Mask:
        if self.type == "list":
            return np.array([isinstance(value, list | np.ndarray) for value in column], np.bool_)
        if self.values is not None:
            listed = set(map(columns.identity, self.values))
            return np.array([columns.identity(v) in listed for v in column.tolist()], np.bool_)
        if column.dtype != object:
            is_type = column.dtype == np.dtype(self.type)
            return (self.low <= column) & (column <= self.high) & is_type
        inside = np.fromiter((type(v).__name__ == self.type for v in column.tolist()), np.bool_)
        inside[inside] = (self.low <= column[inside]) & (column[inside] <= self.high)
        return inside
