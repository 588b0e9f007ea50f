"""Adapting an old partition to a changed graph, while few nodes move."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.partitioning.multilevel.balance import Balance
from gpart_neo4j.partitioning.multilevel.engine import to_host, v_cycle
from gpart_neo4j.partitioning.multilevel.jet import COARSE_NEGATIVE_GAIN_RATIO, jet
from gpart_neo4j.partitioning.multilevel.partitioned_graph import MigrationCosts, PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import PRESETS
from gpart_neo4j.partitioning.multilevel.rebalancing import Capacity
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem

_EDGE_WEIGHT_SCALE = 16
"""Edge weights are multiplied by up to this, so that a migration can cost less than an edge."""
_V_CYCLE_MIN_BUDGET, _V_CYCLE_MAX_EDGES = 0.04, 300_000
"""V-cycles run if more than this fraction of the nodes may move, or on fewer edges."""


@torch.inference_mode()
def adapt(
    problem: Problem,
    start: Indices,
    old: Indices,
    is_pinned: Mask,
    budget: int,
    device: torch.device,
    seed: int,
) -> Indices:
    """Refine `start` so that at most `budget` nodes leave their `old` part, if balance allows.

    All arrays are [num_nodes], and `old` is -1 for a new node.
    """
    if not budget and not problem.fitness(start)[0]:
        return start
    part, rng = torch.as_tensor(start, device=device).long(), Generator(device).manual_seed(seed)
    adaptation = Adaptation(problem, old, is_pinned, device)
    return to_host(adaptation.within_budget(part, Capacity.of(problem), budget, rng))


class Adaptation:
    """A graph on which leaving the old part has a migration cost.

    A pinned node always has the highest cost, so that it leaves only to restore balance.
    """

    def __init__(
        self, problem: Problem, old: Indices, is_pinned: Mask, device: torch.device
    ) -> None:
        graph, total = TensorGraph.from_problem(problem, device), int(problem.edge_weight.sum())
        scale = max(1, min(_EDGE_WEIGHT_SCALE, 2**30 // (total or 1)))
        self.graph = replace(graph, edge_weight=graph.edge_weight * scale)
        self._old, self._is_pinned = (torch.as_tensor(a, device=device) for a in (old, is_pinned))
        self._can_stay = (self._old >= 0) & (self._old < problem.num_parts)
        self._min_cost = max(1, total * scale // problem.num_nodes // 64)
        self.max_cost = min(2**30, 2 * scale * int(problem.adjacency().sum(axis=1).max()))

    def costs(self, cost: int) -> MigrationCosts:
        each = (self._can_stay.int() * cost).masked_fill_(self._is_pinned, self.max_cost)
        return MigrationCosts(self._old.long().where(self._can_stay, 0), each)

    def count_moves(self, part: Tensor) -> int:
        return int(((self._old >= 0) & (part != self._old)).sum())

    def within_budget(self, part: Tensor, balance: Balance, budget: int, rng: Generator) -> Tensor:
        """Refine `part`, and raise the cost until at most `budget` nodes move, if that can be."""
        graph, preset = self.graph, PRESETS["balanced"]
        cost, moved = self._min_cost, graph.num_nodes + 1
        while True:
            migration = self.costs(cost)
            if (
                budget > _V_CYCLE_MIN_BUDGET * graph.num_nodes
                or graph.num_arcs < 2 * _V_CYCLE_MAX_EDGES
            ):
                part = v_cycle(graph, part, balance, preset, rng, migration)
            state = PartitionedGraph(graph, part, balance.num_parts, migration)
            part = jet(state, balance, COARSE_NEGATIVE_GAIN_RATIO, preset, rng)
            before, moved = moved, self.count_moves(part)
            if moved <= budget or cost >= self.max_cost:
                return part
            is_close = 0.8 * before > moved > 0 and moved < 2 * budget
            cost = min(self.max_cost, cost * (2 if is_close else 4))
