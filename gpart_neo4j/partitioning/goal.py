"""What makes a partition valid, in the user's own weights."""

import math
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Indices, Mask


@dataclass(frozen=True)
class Goal:
    """Exactly `num_parts` parts, none empty and none heavier than `capacity`."""

    num_parts: int
    imbalance: float
    node_weight: Floats
    weight_key: str = "node_weight_property"
    """The configuration key that chose the weights, for error messages."""
    pinned: Indices | None = None
    """If any node must stay in a part: that part for each node, and -1 for a free one."""

    @property
    def capacity(self) -> float:
        return (1 + self.imbalance) * math.ceil(float(self.node_weight.sum()) / self.num_parts)

    @property
    def tight_capacity(self) -> float:
        """What to aim for. Rounding up to a whole number would ignore weights that sum to 1."""
        return (1 + self.imbalance) * even_share(self.node_weight, self.num_parts)

    @property
    def is_free(self) -> Mask:
        """Which nodes may go to any part."""
        return np.ones(len(self.node_weight), np.bool_) if self.pinned is None else self.pinned < 0

    def with_pins(self, part: Indices) -> Indices:
        return part if self.pinned is None else np.where(self.pinned < 0, part, self.pinned)

    def require_feasible(self) -> None:
        require_enough_nodes(len(self.node_weight), self.num_parts)
        if (heaviest := self.node_weight.max()) > self.capacity:
            raise self.refusal(f"one node weighs {heaviest:,.10g}")
        if self.pinned is None:
            return
        pins = self.pinned[~self.is_free]
        load = np.bincount(pins, self.node_weight[~self.is_free])
        if load.max() > self.capacity:
            raise self.refusal(f"those in part {load.argmax()} weigh {load.max():,.10g}")
        if len(np.unique(pins)) + self.is_free.sum() < self.num_parts:
            raise self.refusal("too few others are left to fill every part")

    def refusal(self, cause: str) -> UsageError:
        limit = f"{cause}, and a part may weigh at most {self.capacity:,.10g}"
        if pins := np.count_nonzero(~self.is_free):
            return UsageError(
                f"the balance cannot be met around the {pins:,} nodes that are pinned, since their "
                f"part was set by hand: {limit}. Remove some of their values, or pass `overwrite`."
            )
        return UsageError(
            f"the balance cannot be met: {limit}. Raise `imbalance`, lower `parts` "
            f"or change `{self.weight_key}`."
        )


def require_enough_nodes(num_nodes: int, num_parts: int) -> None:
    if num_parts > num_nodes:
        raise UsageError(f"{num_nodes:,} nodes cannot fill {num_parts:,} parts. Lower `parts`.")


def even_share(node_weight: Floats, num_parts: int) -> float:
    """The weight of the heaviest part when the balance is perfect."""
    share = float(node_weight.sum()) / num_parts
    return math.ceil(share) if np.array_equal(node_weight, np.rint(node_weight)) else share
