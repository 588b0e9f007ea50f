"""What refinement needs to know of the limits on the parts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.coarsening import Level
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.segments import take
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection


@dataclass
class Balance(ABC):
    """The limits that every part must keep on one level, and the way back within them."""

    num_parts: int
    is_free: Tensor | None = field(default=None, kw_only=True)
    """[num_nodes]: which nodes may move, or None if all may."""

    @abstractmethod
    def excess(self, state: PartitionedGraph) -> Tensor:
        """[num_parts, num_constraints]: each part's weight above each limit, or below it."""

    @abstractmethod
    def rebalance(
        self,
        state: PartitionedGraph,
        excess: Tensor,
        chosen: Selection,
        round_number: int,
        rng: Generator,
    ) -> None:
        """Collective. Move some of the `chosen` rows out of their overloaded parts.

        `round_number` counts the calls since nodes last moved for the sake of the cut.
        """

    def free(self, state: PartitionedGraph, mask: Tensor) -> Tensor:
        """`mask` [num_rows], without the rows that may not move."""
        return mask if self.is_free is None else mask & state.graph.blocks.own(self.is_free)

    def settle(self, state: PartitionedGraph, rng: Generator) -> None:
        """Collective. Remove, before refinement, an overload that Jet's few rounds would not."""
        return

    def coarsened(self, level: Level) -> Self:
        """The limits on `level.coarse`, given that these are on `level.fine`."""
        return self


def overload(excess: Tensor) -> Tensor:
    """A scalar: the weight above all limits. It is rounded up, so that ranks add it up alike."""
    return excess.clamp(min=0).ceil_().long().sum()


def evictable(state: PartitionedGraph, excess: Tensor, prefers_boundary: bool) -> Tensor:
    """Collective. A mask [num_rows] of the rows that `Balance.rebalance` may choose from."""
    blocks = state.graph.blocks
    eligible = take((excess > 0).any(dim=1), blocks.own(state.part))
    # Where boundaries are thin, as in meshes and roads, an inner node is never the cheapest.
    if prefers_boundary:
        on_boundary = state.external_conn > 0
        eligible &= on_boundary | (8 * blocks.sum(on_boundary.count_nonzero()) >= len(state.part))
    return eligible
