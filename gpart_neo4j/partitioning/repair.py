"""Making any partition valid while moving few nodes.

Every partitioner's answer passes through here. They work in rounded weights, and some return
empty or oversized parts.
"""

import heapq
from collections.abc import Callable

import numpy as np

from gpart_neo4j.graph import Floats, Indices, Integers
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem

_UNPLACED = -1


def repair(problem: Problem, goal: Goal, part: Indices) -> Indices:
    """Collective. A partition close to `part` that meets `goal`, or else a `UsageError`."""
    part = goal.with_pins(part)
    for capacity in dict.fromkeys([goal.tight_capacity, goal.capacity]):
        if (packed := _rebalance(capacity, problem, goal, part)) is not None:
            return fill_empty_parts(problem, goal, packed)
    raise goal.refusal("no way was found to share out these node weights")


def _rebalance(capacity: float, problem: Problem, goal: Goal, part: Indices) -> Indices | None:
    """Bring every part within `capacity`, or return None.

    Each attempt disturbs the partition more than the last. With equal weights the first is enough.
    """
    weight = goal.node_weight
    excess = (np.bincount(part, weight, goal.num_parts) - capacity).astype(np.float64)
    if (excess <= 0).all():
        return part
    if weight.max() > capacity:
        return None
    problem = problem.around_cut(part)
    free = np.flatnonzero(goal.is_free)
    attempts: tuple[Callable[[], Indices | None], ...] = (
        lambda: _reinsert(problem, weight, capacity, part, _evict(problem, goal, part, excess)),
        lambda: _reinsert(problem, weight, capacity, part, free),
        lambda: _reinsert(problem, weight, capacity, part, free, keep_close=False),
        lambda: _first_fit_decreasing(goal, capacity),
    )
    return next((packed for attempt in attempts if (packed := attempt()) is not None), None)


def _attachment(problem: Problem, part: Indices) -> Floats:
    """The weight of each node's edges into its own part, less that of its other edges."""
    source = np.repeat(np.arange(problem.num_nodes), np.diff(problem.indptr))
    sign = np.where(problem.crossing(part), -1.0, 1.0)
    return np.bincount(source, sign * problem.edge_weight, problem.num_nodes).astype(float)


def _evict(problem: Problem, goal: Goal, part: Indices, excess: Floats) -> Integers:
    """The least attached free nodes of each overloaded part, enough to cover its excess."""
    weight = goal.node_weight
    nodes = np.flatnonzero((excess[part] > 0) & (weight > 0) & goal.is_free)
    if not len(nodes):
        return nodes
    with np.errstate(over="ignore"):
        cost = _attachment(problem, part)[nodes] / weight[nodes]
    nodes = nodes[np.lexsort((cost, part[nodes]))]
    groups = np.split(nodes, np.flatnonzero(np.diff(part[nodes])) + 1)
    return np.concatenate(
        [g[: np.searchsorted(np.cumsum(weight[g]), excess[part[g[0]]]) + 1] for g in groups]
    )


def _reinsert(
    problem: Problem,
    weight: Floats,
    capacity: float,
    start: Indices,
    nodes: Integers,
    keep_close: bool = True,
) -> Indices | None:
    """Take `nodes` out of `start` and put them back, heaviest first. None if one does not fit.

    A node goes to the lightest part. With `keep_close`, it first tries its old part and then those
    of its neighbours.
    """
    part = start.copy()
    part[nodes] = _UNPLACED
    stay = part != _UNPLACED
    load = np.bincount(part[stay], weight[stay], problem.num_parts).astype(float).tolist()
    if max(load) > capacity:
        return None
    lightest = sorted(zip(load, range(problem.num_parts), strict=True))

    def neighbor_parts(node: int) -> list[int]:
        edges = slice(problem.indptr[node], problem.indptr[node + 1])
        parts, inverse = np.unique(part[problem.neighbors[edges]], return_inverse=True)
        ranked = parts[np.argsort(-np.bincount(inverse, problem.edge_weight[edges]))]
        return [p for p in ranked.tolist() if p != _UNPLACED]

    def choose(node: int, max_load: float) -> int | None:
        if keep_close:
            if load[start[node]] <= max_load:
                return int(start[node])
            for candidate in neighbor_parts(node):
                if load[candidate] <= max_load:
                    return candidate
        while lightest[0][0] != load[lightest[0][1]]:
            heapq.heapreplace(lightest, (load[lightest[0][1]], lightest[0][1]))
        return lightest[0][1] if lightest[0][0] <= max_load else None

    for node in nodes[np.argsort(-weight[nodes], kind="stable")].tolist():
        if (chosen := choose(node, capacity - weight[node])) is None:
            return None
        part[node] = chosen
        load[chosen] += weight[node]
    return part


def _first_fit_decreasing(goal: Goal, capacity: float) -> Indices | None:
    """Bin packing by first-fit decreasing, which ignores the edges. None if a node does not fit."""
    weight, is_free = goal.node_weight, goal.is_free
    part, order = (
        goal.with_pins(np.zeros(len(weight), np.int32)),
        np.argsort(-weight, kind="stable"),
    )
    load = np.bincount(part, weight * ~is_free, goal.num_parts).astype(float)
    if load.max() > capacity:
        return None
    for node in order[is_free[order]]:
        fits = load + weight[node] <= capacity
        if not fits.any():
            return None
        part[node] = fits.argmax()
        load[part[node]] += weight[node]
    return part


def fill_empty_parts(problem: Problem, goal: Goal, part: Indices) -> Indices:
    """Collective. Give each empty part one node, taking the least attached free nodes first."""
    empty = np.flatnonzero(np.bincount(part, minlength=problem.num_parts) == 0)
    if not len(empty):
        return part
    loosest_first = np.lexsort((_attachment(problem.around_cut(part), part), ~goal.is_free))
    # Each part keeps a pinned node, or else its most attached one.
    _, kept = np.unique(part[loosest_first[::-1]], return_index=True)
    movable = np.delete(loosest_first, len(part) - 1 - kept)
    filled = part.copy()
    filled[movable[: len(empty)]] = empty
    return filled
