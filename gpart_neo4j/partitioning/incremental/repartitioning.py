"""Bringing a partition up to date while moving few nodes."""

from collections import Counter

import numpy as np

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.incremental.placement import place
from gpart_neo4j.partitioning.incremental.renumbering import renumber
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import fill_empty_parts, repair
from gpart_neo4j.runtime import devices


def repartition(
    problem: Problem,
    goal: Goal,
    old: Indices,
    old_parts: int,
    budget: int,
    device_name: str,
    seed: int,
    threads: int = 1,
) -> Indices:
    """A valid partition that moves at most `budget` old nodes, unless balance needs more.

    `old` is each node's part in the earlier partition, which had `old_parts` parts, or -1 for a new
    node.
    """
    start = old
    is_mostly_new = 2 * np.count_nonzero(old >= 0) < len(old)
    if problem.num_parts != old_parts or is_mostly_new:
        # Local search cannot decide where a new part belongs, or where a dissolved one goes.
        fresh, _ = portfolio.solve(problem, "fast", seed, threads=1)
        fresh = renumber(fresh, problem.num_parts, old)
        takes_fresh = (
            (fresh >= old_parts) | (old >= problem.num_parts) | (is_mostly_new & (old < 0))
        )
        start = goal.with_pins(np.where(takes_fresh, fresh, old))
    start = place(problem, start)
    is_idle = not budget and not problem.fitness(start)[0]
    if is_idle and goal.spreads_groups(part := repair(problem, goal, start)):
        return part
    from gpart_neo4j.partitioning import multilevel  # It loads torch, which an idle sync is spared.

    if goal.groups:
        with devices.using("cpu", threads, problem.num_nodes):
            part = multilevel.respread(problem, goal, start, old, budget, seed)
        return fill_empty_parts(problem, goal, part)
    with devices.using(device_name, threads, problem.num_nodes) as device:
        part = multilevel.adapt(problem, start, old, ~goal.is_free, budget, device, seed)
    return repair(problem, goal, part)


def count_moves(old: Indices, part: Indices) -> Counter[tuple[int, int]]:
    """The number of old nodes that move, for each pair of old part and new part."""
    moved = (old >= 0) & (old != part)
    return Counter(zip(old[moved].tolist(), part[moved].tolist(), strict=True))
