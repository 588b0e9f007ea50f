"""The multilevel scheme: partition a graph, or refine a partition."""

from functools import reduce

import torch
from torch import Generator, Tensor

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.multilevel.balance import Balance
from gpart_neo4j.partitioning.multilevel.coarsening import Level, coarsen
from gpart_neo4j.partitioning.multilevel.initial_partitioning import initial_partition
from gpart_neo4j.partitioning.multilevel.jet import (
    COARSE_NEGATIVE_GAIN_RATIO,
    FINE_NEGATIVE_GAIN_RATIO,
    jet,
)
from gpart_neo4j.partitioning.multilevel.partitioned_graph import MigrationCosts, PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import PRESETS, Preset
from gpart_neo4j.partitioning.multilevel.rebalancing import Capacity
from gpart_neo4j.partitioning.multilevel.segments import take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime import spill

_MIN_COARSEST_NODES = 2000
_NODES_PER_PART, _NODES_PER_PART_IN_V_CYCLES = 50, 20
"""The size of the coarsest graph, for each part."""


@torch.inference_mode()
def partition(
    problem: Problem, quality: str, device: torch.device, seed: int, threads: int
) -> Indices:
    """Shrink the graph, cut the small one, then refine the cut on the way back up.

    It is collective if `problem` is a `ProblemShare`.
    """
    preset, rng = PRESETS[quality], Generator(device).manual_seed(seed)
    graph = TensorGraph.from_problem(problem, device)
    balance = Capacity.of(problem)
    size = max(_MIN_COARSEST_NODES, _NODES_PER_PART * problem.num_parts)
    levels = coarsen(graph, size, rng)
    part = initial_partition(levels[-1].coarse if levels else graph, problem, rng, threads)
    part = _uncoarsen(graph, levels, part, balance, preset, rng)
    for _ in range(preset.v_cycles):
        part = v_cycle(graph, part, balance, preset, rng)
    return to_host(part)


@torch.inference_mode()
def refine(problem: Problem, start: Indices, device: torch.device, seed: int) -> Indices:
    """Improve `start` [num_nodes] with Jet, without coarsening. A valid partition gets no worse."""
    graph = TensorGraph.from_problem(problem, device)
    part = torch.as_tensor(start, device=device).long()
    rng = Generator(device).manual_seed(seed)
    return to_host(_uncoarsen(graph, [], part, Capacity.of(problem), PRESETS["best"], rng))


def v_cycle(
    graph: TensorGraph,
    part: Tensor,
    balance: Balance,
    preset: Preset,
    rng: Generator,
    migration: MigrationCosts | None = None,
) -> Tensor:
    """Collective. Coarsen within the parts of `part`, then refine again, so that clusters move."""
    kind = part.long() * balance.num_parts + migration.old_part if migration else part
    if balance.is_free is not None:
        kind = 2 * kind + balance.is_free
    levels = coarsen(graph, _NODES_PER_PART_IN_V_CYCLES * balance.num_parts, rng, kind)
    part = reduce(lambda finer, level: level.restrict(finer), levels, part)
    return _uncoarsen(graph, levels, part, balance, preset, rng, migration)


def _uncoarsen(
    graph: TensorGraph,
    levels: list[Level],
    part: Tensor,
    balance: Balance,
    preset: Preset,
    rng: Generator,
    migration: MigrationCosts | None = None,
) -> Tensor:
    """Refine `part`, a partition of the coarsest graph, on each level up to `graph`.

    `balance` and `migration` are on `graph`. This empties `levels`, to free each once it is done.
    """

    def refined(level_graph: TensorGraph, start: Tensor, negative_gain_ratio: float) -> Tensor:
        spill.page_out()
        level_balance, level_migration = by_level.pop()
        state = PartitionedGraph(level_graph, start, balance.num_parts, level_migration)
        return jet(state, level_balance, negative_gain_ratio, preset, rng)

    by_level = _by_level(levels, balance, migration)
    while levels:
        part = refined(levels[-1].coarse, part, COARSE_NEGATIVE_GAIN_RATIO)
        part = take(part, levels.pop().cluster)
    return refined(graph, part, FINE_NEGATIVE_GAIN_RATIO)


def _by_level(
    levels: list[Level], balance: Balance, migration: MigrationCosts | None
) -> list[tuple[Balance, MigrationCosts | None]]:
    """`balance` and `migration` on the finest graph, and then on each coarser one."""
    found = [(balance, migration)]
    for level in levels:
        balance = balance.coarsened(level)
        migration = migration.coarsened(level) if migration else None
        found.append((balance, migration))
    return found


def to_host(part: Tensor) -> Indices:
    result: Indices = part.int().cpu().numpy()
    return result
