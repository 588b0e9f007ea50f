"""Bringing every part within all of its limits, by the moves that add least to the cut."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from gpart_neo4j.graph import Floats, Indices, Integers
from gpart_neo4j.partitioning.multiconstraint.level import Level
from gpart_neo4j.partitioning.sparse_rows import (
    Sparse,
    best_in_row,
    one_hot,
    rows_of,
    sum_before,
)
from gpart_neo4j.runtime import progress


def rebalance(level: Level, start: Indices, rounds: int, rng: Generator) -> Indices:
    """Move nodes while that lowers the priced overload, for at most so many rounds.

    A limit that no move relieves gets a higher price (the breakout method), until it pays to
    overload another, from which a different node may be able to leave.
    """
    part = start.copy()
    # A group's node may enter a full part, which can then give up a node of any other group.
    price = np.full((level.num_parts, len(level.limit)), 1.5)
    price[:, 0] = 1
    for _ in range(rounds):
        progress.pulse()
        excess = level.excess(part)
        if not (excess > 0).any():
            break
        nodes, target = _Overload(level, part, excess, price).cheapest_moves(rng)
        part[nodes] = target
        if not len(nodes):
            price[excess > 0] += rng.random(np.count_nonzero(excess > 0)) * price[excess > 0] / 2
    return part


@dataclass(frozen=True)
class _Overload:
    """A partition's overload. `excess` and `price` are [num_parts, num_constraints]."""

    level: Level
    part: Indices
    excess: Floats
    price: Floats

    def cheapest_moves(self, rng: Generator) -> tuple[Integers, Integers]:
        """Nodes and their new parts, which together lower the priced overload."""
        level, part = self.level, self.part
        nodes = np.flatnonzero(level.is_free & (self.excess > 0).any(axis=1)[part])
        relief = self._relief(level.weight[nodes], part[nodes])
        nodes, relief = nodes[relief > 0], relief[relief > 0]
        weight = level.weight[nodes]
        conn = level.adjacency[nodes] @ one_hot(part, level.num_parts) + level.bonus[nodes]
        row = rows_of(conn)
        is_own = conn.indices == part[nodes[row]]
        internal = np.bincount(row[is_own], conn.data[is_own], len(nodes))
        # Each node may go to a neighbour's part, or to one with room, which adds no connectivity.
        options = conn + 1e-9 * one_hot(self._part_with_room(weight, nodes, rng), level.num_parts)
        row, target = rows_of(options), options.indices.astype(np.int64)
        benefit = relief[row] - self._harm(weight[row], target)
        useful = (benefit > 0) & (target != part[nodes[row]])
        row, target, benefit = row[useful], target[useful], benefit[useful]
        gain = options.data[useful] - internal[row]
        score = np.where(gain > 0, gain * benefit, gain / benefit) * rng.uniform(1, 1.01, len(row))
        chosen = best_in_row(row, score)
        chosen = chosen[np.argsort(-score[chosen], kind="stable")]
        nodes, target = nodes[row[chosen]], target[chosen]
        needed = self._relief(level.weight[nodes], part[nodes], in_turn=True) > 0
        nodes, target = nodes[needed], target[needed]
        weight = level.weight[nodes]
        relief = self._relief(weight, part[nodes], in_turn=True)
        accepted = relief > self._harm(weight, target, in_turn=True)
        return nodes[accepted], target[accepted]

    def _relief(self, weight: Sparse, origin: Indices, in_turn: bool = False) -> Floats:
        """By how much each row of `weight` lowers the priced overload as it leaves its part."""
        row, cell = self._cells(weight, origin)
        excess = self.excess.take(cell) - (sum_before(cell, weight.data) if in_turn else 0)
        priced = self.price.take(cell) * excess.clip(0, weight.data)
        return np.bincount(row, priced, len(origin)).astype(np.float64)

    def _harm(self, weight: Sparse, target: Integers, in_turn: bool = False) -> Floats:
        """By how much each row raises it as it enters. `in_turn`, the earlier rows have entered."""
        row, cell = self._cells(weight, target)
        excess = self.excess.take(cell) + (sum_before(cell, weight.data) if in_turn else 0)
        priced = self.price.take(cell) * (excess + weight.data).clip(0, weight.data)
        return np.bincount(row, priced, len(target)).astype(np.float64)

    def _cells(self, weight: Sparse, part: Indices | Integers) -> tuple[Integers, Integers]:
        row = rows_of(weight)
        return row, part[row].astype(np.int64) * weight.shape[1] + weight.indices

    def _part_with_room(self, weight: Sparse, nodes: Integers, rng: Generator) -> Integers:
        """For each node, a part drawn by its room under one of the limits that the node breaks."""
        row, cell = self._cells(weight, self.part[nodes])
        chosen = best_in_row(row, (self.excess.take(cell) > 0) + rng.random(len(row)))
        room = (-self.excess.T).clip(min=1e-3)
        share = room / room.sum(axis=1, keepdims=True)
        # Each constraint's shares add up to 1, so its stretch of the sums starts at its number.
        drawn = np.searchsorted(share.cumsum(), weight.indices[chosen] + rng.random(len(nodes)))
        return drawn % self.level.num_parts
