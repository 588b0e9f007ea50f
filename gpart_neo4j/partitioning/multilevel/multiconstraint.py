"""Spreading groups evenly, from any method's partition: the native libraries balance one weight.

The answers keep every limit of the goal, but may leave a part empty.
"""

import numpy as np
import torch
from torch import Generator, Tensor

from gpart_neo4j.graph import Floats, Indices
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.multilevel.adaptation import Adaptation
from gpart_neo4j.partitioning.multilevel.constraints import Constraints
from gpart_neo4j.partitioning.multilevel.engine import to_host, v_cycle
from gpart_neo4j.partitioning.multilevel.jet import FINE_NEGATIVE_GAIN_RATIO, jet
from gpart_neo4j.partitioning.multilevel.partitioned_graph import MigrationCosts, PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import PRESETS
from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem

_CPU = torch.device("cpu")
"""A GPU adds floats in no fixed order, and the limits are on the user's own weights."""


@torch.inference_mode()
def spread(
    problem: Problem,
    goal: Goal,
    start: Indices,
    quality: str,
    seed: int,
    load: tuple[Floats, float] | None = None,
) -> Indices:
    """Collective. `start`, with its groups spread by V-cycles. Or a `UsageError`.

    `load` is a further weight for each node, and the most of it that a part may have.
    """
    preset, rng = PRESETS[quality], Generator(_CPU).manual_seed(seed)
    graph = TensorGraph.from_problem(problem, _CPU)
    constraints = Constraints.of(goal, goal.tight_capacity, load)
    part = v_cycle(graph, torch.from_numpy(start).long(), constraints, preset, rng)
    if not constraints.holds(part):
        constraints, state = _within_limits(graph, goal, part, rng, load=load)
        part = jet(state, constraints, FINE_NEGATIVE_GAIN_RATIO, PRESETS["best"], rng)
    for _ in range(preset.v_cycles):
        found = v_cycle(graph, part, constraints, preset, rng)
        if constraints.holds(found):
            part = min(
                part, found, key=lambda p: int(PartitionedGraph(graph, p, goal.num_parts).cut())
            )
    return to_host(part)


@torch.inference_mode()
def respread(
    problem: Problem, goal: Goal, start: Indices, old: Indices, budget: int, seed: int
) -> Indices:
    """Spread `start`, and move at most `budget` nodes from `old` unless the limits take more."""
    adaptation, rng = (
        Adaptation(problem, old, ~goal.is_free, _CPU),
        Generator(_CPU).manual_seed(seed),
    )
    part, migration = torch.from_numpy(start).long(), adaptation.costs(max(1, adaptation.max_cost))
    constraints, state = _within_limits(adaptation.graph, goal, part, rng, migration=migration)
    settled = state.part.clone()
    refined = jet(state, constraints, FINE_NEGATIVE_GAIN_RATIO, PRESETS["balanced"], rng)
    part = min(refined, settled, key=adaptation.count_moves)
    if adaptation.count_moves(part) < budget:
        found = adaptation.within_budget(part, constraints, budget, rng)
        if adaptation.count_moves(found) <= budget and constraints.holds(found):
            part = found
    return to_host(part)


def _within_limits(
    graph: TensorGraph,
    goal: Goal,
    start: Tensor,
    rng: Generator,
    load: tuple[Floats, float] | None = None,
    migration: MigrationCosts | None = None,
) -> tuple[Constraints, PartitionedGraph]:
    """Collective. Constraints, and a partition that keeps them, near `start` if one is found there.

    Like `repair`, it tries the tight capacity first.
    """

    def settled(part: Tensor) -> PartitionedGraph:
        state = PartitionedGraph(graph, part, goal.num_parts, migration)
        constraints.settle(state, rng)
        return state

    for capacity in dict.fromkeys([goal.tight_capacity, goal.capacity]):
        constraints = Constraints.of(goal, capacity, load)
        if constraints.holds((nearest := settled(start)).part):
            return constraints, nearest
        if constraints.holds((state := settled(_dealt(goal, constraints, rng))).part):
            return constraints, state
    raise goal.group_refusal(to_host(nearest.part))


def _dealt(goal: Goal, constraints: Constraints, rng: Generator) -> Tensor:
    """Deal alike nodes to the parts in turn. With equal weights, this spreads disjoint groups."""
    node, constraint, weight = constraints.weights.entries
    key = torch.empty_like(constraints.limit).uniform_(generator=rng)
    key[0] = 0
    groups = sum_by(node, weight * take(key, constraint), len(goal.node_weight)).numpy()
    part = np.empty(len(groups), np.int32)
    part[np.lexsort((goal.node_weight, groups))] = np.arange(len(part)) % goal.num_parts
    return torch.from_numpy(goal.with_pins(part)).long()
