"""Jet refinement (Gilbert et al. 2023): move many nodes at once, then restore the balance."""

from functools import partial

import torch
from torch import Generator, Tensor

from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.balance import Balance, evictable, overload
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import Preset
from gpart_neo4j.partitioning.multilevel.segments import take
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection
from gpart_neo4j.runtime import progress

COARSE_NEGATIVE_GAIN_RATIO, FINE_NEGATIVE_GAIN_RATIO = 0.75, 0.25
"""The paper's constant c, on the coarse levels and on the input graph."""
_MAX_REBALANCING_ROUNDS = 6
_LOWEST_PRIORITY = -(2**62)


def jet(
    state: PartitionedGraph,
    balance: Balance,
    negative_gain_ratio: float,
    preset: Preset,
    rng: Generator,
) -> Tensor:
    """Collective. Alternate label propagation with rebalancing, and return the best partition seen.

    The best has the least weight above the limits, and then the smallest cut. `state` is left at
    the last iteration. `negative_gain_ratio` is the paper's c: a node may try a move that loses
    less than this fraction of its internal connectivity, so the search can leave a local minimum.
    """
    balance.settle(state, rng)
    best_part, best = torch.empty_like(state.part), (torch.inf, torch.inf)
    locked = torch.zeros_like(state.internal_conn, dtype=torch.bool)
    priority_of = torch.full_like(state.part, _LOWEST_PRIORITY, dtype=torch.int64)
    stalled = rebalancing_round = 0
    while True:
        progress.pulse()
        excess = balance.excess(state)
        total = overload(excess)
        rebalances = (total > 0) & (rebalancing_round < _MAX_REBALANCING_ROUNDS)
        movable = waiting.either(
            rebalances,
            partial(evictable, state, excess, prefers_boundary=rebalancing_round < 2),
            partial(_candidates, state, locked, negative_gain_ratio),
        )
        chosen, (too_much, cut, is_rebalancing) = state.graph.select(
            balance.free(state, movable), total, state.cut(), rebalances
        )
        if (too_much, cut) < best:
            if (too_much, cut) < (best[0], (1 - preset.tolerance) * best[1]):
                stalled = 0
            best_part, best = best_part.copy_(state.part), (too_much, cut)
        if is_rebalancing:
            balance.rebalance(state, excess, chosen, rebalancing_round, rng)
            rebalancing_round += 1
        elif stalled < preset.patience and best[1] > 0:
            moves, rows = waiting.narrowed(
                _afterburner(state, chosen, priority_of, rng), chosen.rows
            )
            # The nodes that move are locked for one iteration, so that they do not oscillate.
            locked.zero_().scatter_(0, rows, moves)
            nodes, moves = state.graph.blocks.all_gather(state.graph.blocks.nodes_at(rows), moves)
            destination = take(state.destination, nodes).where(moves, take(state.part, nodes))
            state.move(nodes, destination, chosen.num_arcs)
            stalled, rebalancing_round = stalled + 1, 0
        else:
            return best_part


def _candidates(state: PartitionedGraph, locked: Tensor, negative_gain_ratio: float) -> Tensor:
    """A mask [num_rows] of the unlocked boundary rows whose best move loses little or nothing."""
    loss = state.internal_conn - state.external_conn
    is_cheap = loss < (negative_gain_ratio * state.internal_conn).floor_().clamp_(min=1)
    return is_cheap.logical_and_(state.external_conn > 0).logical_and_(~locked)


def _afterburner(
    state: PartitionedGraph, chosen: Selection, priority_of: Tensor, rng: Generator
) -> Tensor:
    """A mask [n] of the rows whose move loses nothing once higher-priority neighbours have moved.

    Priority follows the gain, with ties broken at random.
    `priority_of` [num_nodes] is scratch space that holds `_LOWEST_PRIORITY` before and after.
    It also tells every rank the `destination` of every rank's rows.
    """
    rows = chosen.rows
    blocks, batches = state.graph.blocks, state.graph.batches(chosen)
    gain = take(state.external_conn, rows) - take(state.internal_conn, rows)
    nodes = blocks.nodes_at(rows)
    nodes, all_gains, destination = blocks.all_gather(nodes, gain, take(state.destination, nodes))
    state.destination.scatter_(0, nodes, destination)
    priority = torch.randint(2**24, nodes.shape, generator=rng, device=nodes.device)
    priority_of.scatter_(0, nodes, priority.add_(all_gains.long() << 24))
    for batch, own_gain in zip(
        batches, gain.split([len(own.rows) for own in batches]), strict=True
    ):
        _count_earlier_moves(state, batch, own_gain, priority_of)
    priority_of.index_fill_(0, nodes, _LOWEST_PRIORITY)
    return gain >= 0


def _count_earlier_moves(
    state: PartitionedGraph, batch: Selection, gain: Tensor, priority_of: Tensor
) -> None:
    """Correct the `gain` [n] of a `batch` for the moves of its rows' higher-priority neighbours."""
    nodes, edges = state.graph.blocks.nodes_at(batch.rows), state.graph.edges_of(*batch)
    is_earlier = take(priority_of, edges.target) > take(take(priority_of, nodes), edges.row)
    is_earlier, row, target, edge_weight = waiting.narrowed(is_earlier, *edges)
    edge_weight = edge_weight * is_earlier
    source = take(nodes, row)
    origin, destination = take(state.part, source), take(state.destination, source)
    # Count each such neighbour in its destination, and no longer in its present part.
    for part, sign in ((state.destination, 1), (state.part, -1)):
        neighbor_part = take(part, target)
        change = (neighbor_part == destination).int() - (neighbor_part == origin).int()
        gain.scatter_add_(0, row, change * edge_weight * sign)
