"""Multi-constraint balance: limits on the nodes' weights and on each group at once."""

import math
from dataclasses import dataclass, field
from itertools import count
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Generator, Tensor

from gpart_neo4j.graph import Floats
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.multilevel.balance import Balance, evictable, overload
from gpart_neo4j.partitioning.multilevel.breakout import Breakout, first_prices
from gpart_neo4j.partitioning.multilevel.coarsening import Level
from gpart_neo4j.partitioning.multilevel.node_weights import NodeWeights
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.segments import sum_by
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection
from gpart_neo4j.runtime import progress

_FINE_PATIENCE, _COARSE_PATIENCE = 100, 8
"""The rounds without less overload after which `settle` gives up. A finer level can still mend."""


@dataclass
class Constraints(Balance):
    """The nodes' own weights, then any further load, then the groups. They stay on the CPU."""

    weights: NodeWeights
    limit: Tensor
    """[num_constraints], float64: the most weight that a part may have."""
    patience: int = _FINE_PATIENCE
    _price: Tensor = field(init=False)

    @classmethod
    def of(cls, goal: Goal, capacity: float, load: tuple[Floats, float] | None) -> Self:
        """`capacity` limits the nodes' own weights. `load` is a further weight, with its limit."""
        assert goal.groups is not None
        loads = [_scaled(goal.node_weight, capacity), *([_scaled(*load)] if load else [])]
        columns = sparse.csr_array(np.column_stack([weight for weight, _ in loads]))
        matrix = sparse.csr_array(sparse.hstack([columns, goal.groups.members]))
        limit = [own for _, own in loads], goal.groups.capacity(goal.num_parts, goal.imbalance)
        return cls(
            goal.num_parts,
            NodeWeights.from_scipy(matrix),
            torch.from_numpy(np.append(*limit)),
            is_free=None if goal.pinned is None else torch.from_numpy(goal.is_free),
        )

    def excess(self, state: PartitionedGraph) -> Tensor:
        return self._excess(state.part)

    def holds(self, part: Tensor) -> bool:
        """Whether `part` keeps every limit."""
        return not overload(self._excess(part))

    def _excess(self, part: Tensor) -> Tensor:
        return self.weights.by_part(part, self.num_parts).sub_(self.limit)

    def rebalance(
        self,
        state: PartitionedGraph,
        excess: Tensor,
        chosen: Selection,
        round_number: int,
        rng: Generator,
    ) -> None:
        if not round_number:
            self._price = first_prices(excess)
        Breakout(state, self.weights, excess, self._price).step(chosen, rng)

    def settle(self, state: PartitionedGraph, rng: Generator) -> None:
        least, stalled = math.inf, 0
        for round_number in count():
            progress.pulse()
            excess = self.excess(state)
            found = int(overload(excess))
            least, stalled = (found, 0) if found < 0.99 * least else (least, stalled + 1)
            if not found or stalled >= self.patience:
                return
            movable = self.free(state, evictable(state, excess, prefers_boundary=False))
            chosen, _ = state.graph.select(movable)
            self.rebalance(state, excess, chosen, round_number, rng)

    def coarsened(self, level: Level) -> Self:
        """The limits are loosened as far as nodes so heavy need."""
        weights = self.weights.contract(level.cluster, level.coarse.num_nodes)
        _, constraint, weight = weights.entries
        total, squares = (sum_by(constraint, own, len(self.limit)) for own in (weight, weight**2))
        limit = self.limit.maximum(total / self.num_parts + squares / total.clamp(min=1) / 2)
        is_free = None if self.is_free is None else level.restrict(self.is_free)
        return type(self)(self.num_parts, weights, limit, _COARSE_PATIENCE, is_free=is_free)


def _scaled(weight: Floats, limit: float) -> tuple[Floats, float]:
    """Weights that average about 1, as in a group. Scaling by a power of two rounds nothing."""
    if np.array_equal(weight, np.rint(weight)):
        limit = float(math.floor(limit))
    exponent = 1 - math.frexp(weight.mean())[1]
    return np.ldexp(weight, exponent), math.ldexp(min(limit, 2 * weight.sum()), exponent)
