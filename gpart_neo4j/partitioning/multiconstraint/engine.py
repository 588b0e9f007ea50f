"""The multilevel scheme under several constraints: spread groups, and keep them spread."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import sparse

from gpart_neo4j.graph import Floats, Indices
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.multiconstraint.coarsening import contract, find_clusters
from gpart_neo4j.partitioning.multiconstraint.jet import jet
from gpart_neo4j.partitioning.multiconstraint.level import Level
from gpart_neo4j.partitioning.multiconstraint.rebalancing import rebalance
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import repair
from gpart_neo4j.partitioning.sparse_rows import one_hot


@dataclass(frozen=True)
class _Preset:
    v_cycles: int
    patience: int
    """The iterations without a gain after which Jet leaves a level."""


_PRESETS = {"fast": _Preset(1, 2), "balanced": _Preset(1, 5), "best": _Preset(4, 8)}
_COARSEST_NODES_PER_PART = 30
_CLUSTER_GROWTH = 6
"""A cluster may be this many times the size of its level's average node."""
_ROUNDS_ON_A_LEVEL, _ROUNDS_TO_SETTLE = 30, 100
_MIGRATION_COSTS = (1 / 8, 1 / 2, 2, 8)
"""What leaving its old part may cost a node, in average edges."""


def spread(
    problem: Problem,
    goal: Goal,
    start: Indices,
    quality: str,
    seed: int,
    load: tuple[Floats, float] | None = None,
) -> Indices:
    """`start`, which meets the rest of `goal`, with its groups spread too. Or a `UsageError`.

    `load` is a further weight for each node, and the most of it that a part may have.
    """
    if goal.spreads_groups(start):
        return start
    level, preset = _finest_level(problem, goal, load), _PRESETS[quality]
    rng = np.random.default_rng(seed)
    level, part = _within_limits(level, goal, _v_cycle(level, start, preset, rng), rng)
    for _ in range(preset.v_cycles - 1):
        part = min(part, _settle(level, _v_cycle(level, part, preset, rng), rng), key=level.fitness)
    return _without_empty_parts(problem, goal, part)


def respread(
    problem: Problem, goal: Goal, start: Indices, old: Indices, budget: int, seed: int
) -> Indices:
    """Make `start` meet `goal`, and move at most `budget` nodes from `old` unless that takes more.

    Leaving the old part has a migration cost, which is raised until few enough nodes move.
    """
    level, preset = _finest_level(problem, goal), _PRESETS["balanced"]
    rng = np.random.default_rng(seed)
    if not budget and not level.overload(start):
        return _without_empty_parts(problem, goal, start)
    can_stay = (old >= 0) & (old < goal.num_parts)
    stays = one_hot(np.where(can_stay, old, 0), goal.num_parts)
    stays.data *= can_stay
    stays.eliminate_zeros()

    def moves(part: Indices) -> int:
        return int(np.count_nonzero((old >= 0) & (part != old)))

    level = replace(level, bonus=stays * (1 + 2 * level.adjacency.sum(axis=1).max()))
    level, fewest = _within_limits(level, goal, start, rng)
    refined = jet(level, fewest, preset.patience, rng)
    part = min(refined, fewest, key=moves)
    edge = problem.edge_weight.sum() / max(1, len(problem.edge_weight))
    for cost in _MIGRATION_COSTS if moves(part) < budget else ():
        level = replace(level, bonus=stays * (cost * edge))
        found = _settle(level, _v_cycle(level, part, preset, rng), rng)
        if moves(found) <= budget:
            part = min(part, found, key=level.fitness)
            break
    return _without_empty_parts(problem, goal, part)


def _finest_level(problem: Problem, goal: Goal, load: tuple[Floats, float] | None = None) -> Level:
    """The constraints are the nodes' own weights, then any `load`, then the groups."""
    assert goal.groups is not None
    weights = [_scaled(goal.node_weight, goal.tight_capacity), *([_scaled(*load)] if load else [])]
    columns = sparse.csr_array(np.column_stack([weight for weight, _ in weights]))
    capacity = goal.groups.capacity(goal.num_parts, goal.imbalance)
    adjacency = problem.adjacency().astype(np.float64)
    return Level(
        adjacency,
        sparse.csr_array(sparse.hstack([columns, goal.groups.members])),
        np.append([limit for _, limit in weights], capacity),
        sparse.csr_array((problem.num_nodes, goal.num_parts), dtype=np.float64),
        goal.is_free,
    )


def _scaled(weight: Floats, limit: float) -> tuple[Floats, float]:
    """Weights that average about 1, as in a group. Scaling by a power of two rounds nothing."""
    if np.array_equal(weight, np.rint(weight)):
        limit = float(math.floor(limit))
    exponent = 1 - math.frexp(weight.mean())[1]
    return np.ldexp(weight, exponent), math.ldexp(min(limit, 2 * weight.sum()), exponent)


def _v_cycle(
    level: Level, part: Indices, preset: _Preset, rng: Generator, size: Floats | None = None
) -> Indices:
    """Coarsen within the parts, then rebalance and refine on the way back, so that clusters move.

    `size` is how many of the input's nodes each node stands for.
    """
    size = np.ones(level.num_nodes) if size is None else size
    if level.num_nodes > _COARSEST_NODES_PER_PART * level.num_parts:
        cluster = find_clusters(level, part, size, _CLUSTER_GROWTH * size.mean(), rng)
        if (count := cluster.max() + 1) < 0.9 * level.num_nodes:
            coarse = np.empty(count, np.int32)
            coarse[cluster] = part
            sizes = np.bincount(cluster, size).astype(np.float64)
            part = _v_cycle(contract(level, cluster), coarse, preset, rng, sizes)[cluster]
    return jet(level, rebalance(level, part, _ROUNDS_ON_A_LEVEL, rng), preset.patience, rng)


def _settle(level: Level, part: Indices, rng: Generator) -> Indices:
    """Rebalance for as long as that helps."""
    while overload := level.overload(part):
        moved = rebalance(level, part, _ROUNDS_TO_SETTLE, rng)
        if level.overload(moved) > 0.99 * overload:
            break
        part = moved
    return part


def _within_limits(
    level: Level, goal: Goal, start: Indices, rng: Generator
) -> tuple[Level, Indices]:
    """A partition near `start` with no overload, and the level whose limits it keeps.

    Like `repair`, it tries the tight capacity first.
    """
    for capacity in dict.fromkeys([goal.tight_capacity, goal.capacity]):
        limit = np.append(_scaled(goal.node_weight, capacity)[1], level.limit[1:])
        level = replace(level, limit=limit)
        if not level.overload(nearest := _settle(level, start, rng)):
            return level, nearest
        if not level.overload(part := _settle(level, goal.with_pins(_dealt(level, rng)), rng)):
            return level, jet(level, part, _PRESETS["best"].patience, rng)
    raise goal.group_refusal(nearest)


def _dealt(level: Level, rng: Generator) -> Indices:
    """Deal alike nodes to the parts in turn. With equal weights, this spreads disjoint groups."""
    groups = level.weight[:, 1:] @ rng.random(len(level.limit) - 1)
    part = np.empty(level.num_nodes, np.int32)
    part[np.lexsort((level.weight.sum(axis=1), groups))] = np.arange(len(part)) % level.num_parts
    return part


def _without_empty_parts(problem: Problem, goal: Goal, part: Indices) -> Indices:
    """With room for any weight, `repair` only gives each empty part a node. One always fits."""
    return repair(problem, replace(goal, imbalance=2.0 * goal.num_parts), part)
