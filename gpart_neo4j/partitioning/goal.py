"""What makes a partition valid, in the user's own weights."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Indices, Mask, columns
from gpart_neo4j.partitioning.weights import even_share

if TYPE_CHECKING:
    from gpart_neo4j.partitioning.groups import Groups


@dataclass(frozen=True)
class Goal:
    """The constraints on a partition: `num_parts` parts, none empty and none above `capacity`.

    Partitioners see only a `Problem`, whose weights are rounded. Their answers are held to this.
    """

    num_parts: int
    imbalance: float
    node_weight: Floats
    weight_key: str = "node_weight_property"
    """The configuration key that chose the weights, for error messages."""
    pinned: Indices | None = None
    """The part that each node must stay in, or -1 for a free node. None if all are free."""
    groups: "Groups | None" = None
    """Sets of nodes, of which no part may have more than `(1 + imbalance) * ceil(count / k)`."""

    @property
    def capacity(self) -> float:
        """The most that a part may weigh."""
        return (1 + self.imbalance) * math.ceil(float(self.node_weight.sum()) / self.num_parts)

    @property
    def tight_capacity(self) -> float:
        """The limit that repair tries first: `capacity`, but not rounded up for fractional weights.

        If the weights sum to 1, for example, `capacity` would let one part hold every node.
        """
        return (1 + self.imbalance) * even_share(self.node_weight, self.num_parts)

    @property
    def is_free(self) -> Mask:
        """Which nodes may go to any part."""
        return np.ones(len(self.node_weight), np.bool_) if self.pinned is None else self.pinned < 0

    def with_pins(self, part: Indices) -> Indices:
        """`part`, with each pinned node put back in its part."""
        return part if self.pinned is None else np.where(self.pinned < 0, part, self.pinned)

    def spreads_groups(self, part: Indices) -> bool:
        """Whether no part has too many of any group."""
        return self._crowding(part) is None

    def _crowding(self, part: Indices) -> str | None:
        """Describe the group that `part` crowds most, if any is past its limit."""
        if self.groups is None:
            return None
        most = self.groups.counts(part, self.num_parts).max(axis=1)
        capacity = self.groups.capacity(self.num_parts, self.imbalance)
        worst = int((most - capacity).argmax())
        if most[worst] <= capacity[worst]:
            return None
        name = columns.describe(self.groups.names[worst])
        return f"one part has {most[worst]:,} nodes of {name} and may have {capacity[worst]:,.0f}"

    def require_feasible(self) -> None:
        """Refuse a goal that plainly cannot be met, before any work is spent on it."""
        require_enough_nodes(len(self.node_weight), self.num_parts)
        if (heaviest := self.node_weight.max()) > self.capacity:
            raise self.refusal(f"one node weighs {heaviest:,.10g}")
        if self.pinned is None:
            return
        if not self.spreads_groups(self.pinned):
            raise self.group_refusal(self.pinned)
        pins = self.pinned[~self.is_free]
        load = np.bincount(pins, self.node_weight[~self.is_free])
        if load.max() > self.capacity:
            raise self.refusal(f"those in part {load.argmax()} weigh {load.max():,.10g}")
        if len(np.unique(pins)) + self.is_free.sum() < self.num_parts:
            raise self.refusal("too few others are left to fill every part")

    def refusal(self, cause: str) -> UsageError:
        """The error for a balance that cannot be met, with advice on what to change."""
        limit = f"{cause}, and a part may weigh at most {self.capacity:,.10g}"
        return self._refusal(limit, self.weight_key)

    def group_refusal(self, nearest: Indices) -> UsageError:
        """The same for groups that cannot be spread, given the partition that came `nearest`."""
        cause = self._crowding(nearest) or "one part is too heavy"
        return self._refusal(f"in the most even spread that was found, {cause}", "balance_by")

    def _refusal(self, limit: str, key: str) -> UsageError:
        if pins := np.count_nonzero(~self.is_free):
            return UsageError(
                f"the balance cannot be met around the {pins:,} nodes that are pinned, since their "
                f"part was set by hand: {limit}. Remove some of their values, or pass `overwrite`."
            )
        return UsageError(
            f"the balance cannot be met: {limit}. Raise `imbalance`, lower `parts` "
            f"or change `{key}`."
        )


def require_enough_nodes(num_nodes: int, num_parts: int) -> None:
    if num_parts > num_nodes:
        raise UsageError(f"{num_nodes:,} nodes cannot fill {num_parts:,} parts. Lower `parts`.")
