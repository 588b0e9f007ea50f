"""Jet refinement (Gilbert et al. 2023), under several constraints."""

import numpy as np
from numpy.random import Generator

from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.partitioning.multiconstraint.level import Level
from gpart_neo4j.partitioning.multiconstraint.rebalancing import rebalance
from gpart_neo4j.partitioning.sparse_rows import best_in_row, rows_of

_REBALANCING_ROUNDS = 6
_NEGATIVE_GAIN_RATIO = 0.5
_TOLERANCE = 0.002


def jet(level: Level, start: Indices, patience: int, rng: Generator) -> Indices:
    """Alternate moves that ignore the limits with rebalancing. Return the best partition seen."""
    best_part, best = start, level.fitness(start)
    part, stalled, is_locked = start.copy(), 0, ~level.is_free
    while stalled < patience:
        nodes, target = _moves(level, part, is_locked, rng)
        part[nodes] = target
        # The nodes that move are locked for one iteration, so that they do not oscillate.
        is_locked = ~level.is_free
        is_locked[nodes] = True
        part = rebalance(level, part, _REBALANCING_ROUNDS, rng)
        found = level.fitness(part)
        stalled = 0 if found < (best[0], (1 - _TOLERANCE) * best[1]) else stalled + 1
        if found < best:
            best_part, best = part.copy(), found
    return best_part


def _moves(
    level: Level, part: Indices, is_locked: Mask, rng: Generator
) -> tuple[Integers, Indices]:
    """The nodes whose best move loses nothing once better ones are made, and their new parts."""
    conn = level.connectivity(part)
    row = rows_of(conn)
    is_own = conn.indices == part[row]
    internal = np.bincount(row[is_own], conn.data[is_own], level.num_nodes)
    options = np.flatnonzero(~is_own & ~is_locked[row])
    score = conn.data[options] + rng.random(len(options)) / 2
    chosen = options[best_in_row(row[options], score)]
    gain = conn.data[chosen] - internal[row[chosen]]
    is_close = -gain <= _NEGATIVE_GAIN_RATIO * internal[row[chosen]]
    nodes, gain, target = row[chosen[is_close]], gain[is_close], part.copy()
    target[nodes] = conn.indices[chosen[is_close]]

    priority = np.full(level.num_nodes, -np.inf)
    priority[nodes] = gain + rng.random(len(nodes)) / 2
    edges = level.adjacency[nodes]
    row = rows_of(edges)
    earlier = np.flatnonzero(priority[edges.indices] > priority[nodes][row])
    row, neighbor = row[earlier], edges.indices[earlier]
    origin, destination = part[nodes][row], target[nodes][row]
    # Count each such neighbour in its destination, and no longer in its present part.
    for parts, sign in ((target[neighbor], 1), (part[neighbor], -1)):
        change = (parts == destination).astype(np.int8) - (parts == origin)
        gain += sign * np.bincount(row, change * edges.data[earlier], len(nodes))
    return nodes[gain >= 0], target[nodes[gain >= 0]]
