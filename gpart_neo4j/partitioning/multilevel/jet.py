"""Jet refinement (Gilbert et al. 2023): move many nodes at once, then restore the balance."""

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.presets import Preset
from gpart_neo4j.partitioning.multilevel.rebalancing import rebalance
from gpart_neo4j.partitioning.multilevel.segments import positions, take
from gpart_neo4j.runtime import progress

_MAX_REBALANCING_ROUNDS = 6
_LOWEST_PRIORITY = -(2**62)


def jet(
    state: PartitionedGraph,
    capacity: int,
    negative_gain_ratio: float,
    preset: Preset,
    rng: Generator,
) -> Tensor:
    """Collective. Alternate label propagation with rebalancing, and return the best partition seen.

    The best has the least weight above `capacity`, and then the smallest cut. `state` is left at
    the last iteration. `negative_gain_ratio` is the paper's c: a node may try a move that loses
    less than this fraction of its internal connectivity, so the search can leave a local minimum.
    """
    best_part, best = torch.empty_like(state.part), (torch.inf, torch.inf)
    blocks, locked = state.graph.blocks, state.part[:0].long()
    priority_of = torch.full_like(state.part, _LOWEST_PRIORITY, dtype=torch.int64)
    stalled = rebalancing_round = 0
    while True:
        progress.pulse()
        excess = (state.part_weight - capacity).clamp_(min=0).sum()
        overload, cut = torch.stack([excess, state.cut()]).tolist()
        if (overload, cut) < best:
            if (overload, cut) < (best[0], (1 - preset.tolerance) * best[1]):
                stalled = 0
            best_part, best = best_part.copy_(state.part), (overload, cut)
        if overload and rebalancing_round < _MAX_REBALANCING_ROUNDS:
            rebalance(state, capacity, rebalancing_round)
            rebalancing_round += 1
        elif stalled < preset.patience and best[1] > 0:
            rows, gain = _candidates(state, locked, negative_gain_ratio)
            # The nodes that move are locked for one iteration, so that they do not oscillate.
            locked = _afterburner(state, rows, gain, priority_of, rng)
            (nodes,) = blocks.all_gather(blocks.nodes_at(locked))
            state.move(nodes, take(state.destination, nodes))
            stalled, rebalancing_round = stalled + 1, 0
        else:
            return best_part


def _candidates(
    state: PartitionedGraph, locked: Tensor, negative_gain_ratio: float
) -> tuple[Tensor, Tensor]:
    """The unlocked boundary rows [n] whose best move loses little or nothing, and the gains."""
    rows = positions((state.external_conn > 0).index_fill_(0, locked, False))
    internal_conn = take(state.internal_conn, rows)
    gain = take(state.external_conn, rows) - internal_conn
    kept = positions((gain >= 0) | (-gain < (negative_gain_ratio * internal_conn).floor_()))
    return take(rows, kept), take(gain, kept)


def _afterburner(
    state: PartitionedGraph, rows: Tensor, gain: Tensor, priority_of: Tensor, rng: Generator
) -> Tensor:
    """Those of `rows` [n] whose move loses nothing once higher-priority neighbours have moved.

    Priority follows `gain` [n], with ties broken at random, and `gain` is updated in place.
    `priority_of` [num_nodes] is scratch space that holds `_LOWEST_PRIORITY` before and after.
    It also tells every rank the `destination` of every rank's `rows`.
    """
    blocks, batches = state.graph.blocks, state.graph.batches(rows)
    nodes = blocks.nodes_at(rows)
    nodes, all_gains, destination = blocks.all_gather(nodes, gain, take(state.destination, nodes))
    state.destination.scatter_(0, nodes, destination)
    priority = torch.randint(2**24, nodes.shape, generator=rng, device=nodes.device)
    priority_of.scatter_(0, nodes, priority.add_(all_gains.long() << 24))
    for batch, own_gain in zip(batches, gain.split([*map(len, batches)]), strict=True):
        _count_earlier_moves(state, batch, own_gain, priority_of)
    priority_of.index_fill_(0, nodes, _LOWEST_PRIORITY)
    return take(rows, positions(gain >= 0))


def _count_earlier_moves(
    state: PartitionedGraph, rows: Tensor, gain: Tensor, priority_of: Tensor
) -> None:
    """Correct the `gain` [n] of `rows` [n] for the moves of their higher-priority neighbours."""
    nodes, (row, target, edge_weight) = (
        state.graph.blocks.nodes_at(rows),
        state.graph.edges_of(rows),
    )
    earlier = positions(take(priority_of, target) > take(take(priority_of, nodes), row))
    row, target, edge_weight = take(row, earlier), take(target, earlier), take(edge_weight, earlier)
    source = take(nodes, row)
    origin, destination = take(state.part, source), take(state.destination, source)
    # Count each such neighbour in its destination, and no longer in its present part.
    for part, sign in ((state.destination, 1), (state.part, -1)):
        neighbor_part = take(part, target)
        change = (neighbor_part == destination).int() - (neighbor_part == origin).int()
        gain.scatter_add_(0, row, change * edge_weight * sign)
