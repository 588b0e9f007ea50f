"""The multilevel scheme: partition a graph, refine a partition, or adapt an old one."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor

from gpart_neo4j.distributed.blocks import ONE_BLOCK, NodeBlocks
from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.partitioning.multilevel.coarsening import Level, coarsen
from gpart_neo4j.partitioning.multilevel.initial_partitioning import initial_partition
from gpart_neo4j.partitioning.multilevel.jet import jet
from gpart_neo4j.partitioning.multilevel.partitioned_graph import MigrationCosts, PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import PRESETS, Preset
from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime import spill

_MIN_COARSEST_NODES = 2000
_NODES_PER_PART, _NODES_PER_PART_IN_V_CYCLES = 50, 20
"""The size of the coarsest graph, for each part."""
_COARSE_NEGATIVE_GAIN_RATIO, _FINE_NEGATIVE_GAIN_RATIO = 0.75, 0.25
"""Jet's constant c, on the coarse levels and on the input graph."""
_EDGE_WEIGHT_SCALE = 16
"""`adapt` multiplies edge weights by up to this, so that a migration can cost less than an edge."""
_V_CYCLE_MIN_BUDGET, _V_CYCLE_MAX_EDGES = 0.04, 300_000
"""`adapt` runs V-cycles if it may move more than this fraction of the nodes, or on fewer edges."""


@torch.inference_mode()
def partition(
    problem: Problem,
    quality: str,
    device: torch.device,
    seed: int,
    threads: int,
    blocks: NodeBlocks = ONE_BLOCK,
) -> Indices:
    """Shrink the graph, cut the small one, then refine the cut on the way back up.

    With several `blocks` it is collective, and `problem` has the arcs of this rank's nodes alone.
    """
    preset, rng = PRESETS[quality], Generator(device).manual_seed(seed)
    graph = TensorGraph.from_problem(problem, device, blocks)
    size = max(_MIN_COARSEST_NODES, _NODES_PER_PART * problem.num_parts)
    levels = coarsen(graph, size, rng)
    part = initial_partition(levels[-1].coarse if levels else graph, problem, rng, threads)
    part = _uncoarsen(graph, levels, part, problem, preset, rng)
    for _ in range(preset.v_cycles):
        part = _v_cycle(graph, part, problem, preset, rng)
    return _to_host(part)


@torch.inference_mode()
def refine(problem: Problem, start: Indices, device: torch.device, seed: int) -> Indices:
    """Improve `start` [num_nodes] with Jet, without coarsening. A valid partition gets no worse."""
    graph = TensorGraph.from_problem(problem, device)
    part = torch.as_tensor(start, device=device).long()
    rng = Generator(device).manual_seed(seed)
    return _to_host(_uncoarsen(graph, [], part, problem, PRESETS["best"], rng))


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

    Leaving the old part has a migration cost, which is raised until few enough nodes move. A pinned
    node has the highest cost from the start, so that it leaves only to restore balance. All arrays
    are [num_nodes], and `old` is -1 for a new node.
    """
    if not budget and not problem.fitness(start)[0]:
        return start
    graph = TensorGraph.from_problem(problem, device)
    total = int(problem.edge_weight.sum())
    scale = max(1, min(_EDGE_WEIGHT_SCALE, 2**30 // (total or 1)))
    graph = replace(graph, edge_weight=graph.edge_weight * scale)
    part, old_part = (torch.as_tensor(values, device=device).long() for values in (start, old))
    had_part, can_stay = old_part >= 0, (old_part >= 0) & (old_part < problem.num_parts)
    old_part = old_part.where(can_stay, 0)
    rng, preset = Generator(device).manual_seed(seed), PRESETS["balanced"]
    cost = max(1, total * scale // problem.num_nodes // 64)
    max_cost = min(2**30, 2 * scale * int(problem.adjacency().sum(axis=1).max()))
    moved, pinned = problem.num_nodes + 1, torch.as_tensor(is_pinned, device=device)
    while True:
        migration = MigrationCosts(old_part, (can_stay.int() * cost).masked_fill_(pinned, max_cost))
        if (
            budget > _V_CYCLE_MIN_BUDGET * problem.num_nodes
            or problem.num_edges < _V_CYCLE_MAX_EDGES
        ):
            part = _v_cycle(graph, part, problem, preset, rng, migration)
        state = PartitionedGraph(graph, part, problem.num_parts, migration)
        part = jet(state, problem.capacity, _COARSE_NEGATIVE_GAIN_RATIO, preset, rng)
        before, moved = moved, int((had_part & ((part != old_part) | ~can_stay)).sum())
        if moved <= budget or cost >= max_cost:
            return _to_host(part)
        cost = min(max_cost, cost * (2 if 0.8 * before > moved > 0 and moved < 2 * budget else 4))


def _v_cycle(
    graph: TensorGraph,
    part: Tensor,
    problem: Problem,
    preset: Preset,
    rng: Generator,
    migration: MigrationCosts | None = None,
) -> Tensor:
    """Coarsen within the parts of `part`, then refine again, so that whole clusters can move."""
    group = part.long() * problem.num_parts + migration.old_part if migration else part
    levels = coarsen(graph, _NODES_PER_PART_IN_V_CYCLES * problem.num_parts, rng, group)
    migration_by_level = [migration]
    for level in levels:
        part = level.restrict(part)
        if migration:
            cost = sum_by(level.cluster, migration.cost.long(), len(part)).clamp_(max=2**30)
            migration = MigrationCosts(level.restrict(migration.old_part), cost.int())
        migration_by_level.append(migration)
    return _uncoarsen(graph, levels, part, problem, preset, rng, migration_by_level)


def _uncoarsen(
    graph: TensorGraph,
    levels: list[Level],
    part: Tensor,
    problem: Problem,
    preset: Preset,
    rng: Generator,
    migration_by_level: Sequence[MigrationCosts | None] = (),
) -> Tensor:
    """Refine `part`, a partition of the coarsest graph, on each level up to `graph`.

    This empties `levels`, to free each one once it is done. `migration_by_level` starts at `graph`.
    """

    def refined(level_graph: TensorGraph, start: Tensor, negative_gain_ratio: float) -> Tensor:
        migration = migration_by_level[len(levels)] if migration_by_level else None
        spill.page_out()
        state = PartitionedGraph(level_graph, start, problem.num_parts, migration)
        return jet(state, problem.capacity, negative_gain_ratio, preset, rng)

    while levels:
        part = refined(levels[-1].coarse, part, _COARSE_NEGATIVE_GAIN_RATIO)
        part = take(part, levels.pop().cluster)
    return refined(graph, part, _FINE_NEGATIVE_GAIN_RATIO)


def _to_host(part: Tensor) -> Indices:
    result: Indices = part.int().cpu().numpy()
    return result
