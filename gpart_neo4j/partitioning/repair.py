"""Making any assignment valid while changing little.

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
    """A valid partition close to `part`, or a refusal if none is found."""
    part = goal.with_pins(part)
    for capacity in dict.fromkeys([goal.tight_capacity, goal.capacity]):
        if (packed := _within(capacity, problem, goal, part)) is not None:
            return _fill_empty_parts(problem, goal, packed)
    raise goal.refusal("no way was found to share out these node weights")


def _within(capacity: float, problem: Problem, goal: Goal, part: Indices) -> Indices | None:
    """Try ever more drastic ways to get under `capacity`. Only uneven weights need the later."""
    weight = goal.node_weight
    excess = (np.bincount(part, weight, goal.num_parts) - capacity).astype(np.float64)
    if (excess <= 0).all():
        return part
    if weight.max() > capacity:
        return None
    free = np.flatnonzero(goal.is_free)
    attempts: tuple[Callable[[], Indices | None], ...] = (
        lambda: _place(problem, weight, capacity, part, _evict(problem, goal, part, excess)),
        lambda: _place(problem, weight, capacity, part, free),
        lambda: _place(problem, weight, capacity, part, free, keep_close=False),
        lambda: _pack_tightly(goal, capacity),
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


def _place(
    problem: Problem,
    weight: Floats,
    capacity: float,
    wanted: Indices,
    nodes: Integers,
    keep_close: bool = True,
) -> Indices | None:
    """Put `nodes` back, heaviest first: in their old part, a neighbour's, or else the lightest."""
    part = wanted.copy()
    part[nodes] = _UNPLACED
    stay = part != _UNPLACED
    load = np.bincount(part[stay], weight[stay], problem.num_parts).astype(float).tolist()
    if max(load) > capacity:
        return None
    lightest = sorted(zip(load, range(problem.num_parts), strict=True))

    def close_parts(node: int) -> list[int]:
        edges = slice(problem.indptr[node], problem.indptr[node + 1])
        parts, inverse = np.unique(part[problem.neighbors[edges]], return_inverse=True)
        ranked = parts[np.argsort(-np.bincount(inverse, problem.edge_weight[edges]))]
        return [p for p in ranked.tolist() if p != _UNPLACED]

    def choose(node: int, room: float) -> int | None:
        if keep_close:
            if load[wanted[node]] <= room:
                return int(wanted[node])
            for candidate in close_parts(node):
                if load[candidate] <= room:
                    return candidate
        while lightest[0][0] != load[lightest[0][1]]:
            heapq.heapreplace(lightest, (load[lightest[0][1]], lightest[0][1]))
        return lightest[0][1] if lightest[0][0] <= room else None

    for node in nodes[np.argsort(-weight[nodes], kind="stable")].tolist():
        if (chosen := choose(node, capacity - weight[node])) is None:
            return None
        part[node] = chosen
        load[chosen] += weight[node]
    return part


def _pack_tightly(goal: Goal, capacity: float) -> Indices | None:
    """First-fit decreasing, which ignores the edges."""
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


def _fill_empty_parts(problem: Problem, goal: Goal, part: Indices) -> Indices:
    empty = np.flatnonzero(np.bincount(part, minlength=problem.num_parts) == 0)
    if not len(empty):
        return part
    loosest_first = np.lexsort((_attachment(problem, part), ~goal.is_free))
    # Each part keeps a pinned node, or else its most attached one.
    _, kept = np.unique(part[loosest_first[::-1]], return_index=True)
    spare = np.delete(loosest_first, len(part) - 1 - kept)
    filled = part.copy()
    filled[spare[: len(empty)]] = empty
    return filled
