"""Jet refinement (Gilbert et al. 2023): move many nodes at once, then restore the balance."""

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.assignment import Assignment
from gpart_neo4j.partitioning.multilevel.effort import Effort
from gpart_neo4j.partitioning.multilevel.rebalancing import rebalance
from gpart_neo4j.partitioning.multilevel.segments import positions, take
from gpart_neo4j.runtime import progress

_MAX_ATTEMPTS = 6
_LAST_IN_LINE = -(2**62)


def jet(state: Assignment, capacity: int, daring: float, effort: Effort, rng: Generator) -> Tensor:
    """The best partition met: the least overloaded, and among those the one that cuts least.

    A node may try a move that loses up to the share `daring` of its tie to its own part.
    """
    best_part, best = state.part, (torch.inf, torch.inf)
    moved = state.part[:0]
    rank = torch.full_like(state.part, _LAST_IN_LINE)
    idle = attempt = 0
    while True:
        progress.pulse()
        overload = (state.load - capacity).clamp_(min=0).sum()
        excess, cut = torch.stack([overload, state.cut()]).tolist()
        if (excess, cut) < best:
            if (excess, cut) < (best[0], (1 - effort.tolerance) * best[1]):
                idle = 0
            best_part, best = state.part.clone(), (excess, cut)
        if excess and attempt < _MAX_ATTEMPTS:
            rebalance(state, capacity, attempt)
            attempt += 1
        elif idle < effort.patience and best[1] > 0:
            moved = _move(state, moved, rank, daring, rng)
            idle, attempt = idle + 1, 0
        else:
            return best_part


def _move(state: Assignment, locked: Tensor, rank: Tensor, daring: float, rng: Generator) -> Tensor:
    """Move the nodes that still gain once their more eager neighbours have moved."""
    nodes = positions((state.other_tie > 0).index_fill_(0, locked, False))
    own_tie = take(state.own_tie, nodes)
    gain = take(state.other_tie, nodes) - own_tie
    willing = positions((gain >= 0) | (-gain < (daring * own_tie).floor_()))
    nodes, gain = take(nodes, willing), take(gain, willing)
    origin, destination = take(state.part, nodes), take(state.other_part, nodes)

    eagerness = torch.randint(2**24, nodes.shape, generator=rng, device=nodes.device)
    rank.scatter_(0, nodes, eagerness.add_(gain.long() << 24))
    row, target, tie = state.graph.edges_of(nodes)
    earlier = positions(take(rank, target) > take(eagerness, row))
    rank.index_fill_(0, nodes, _LAST_IN_LINE)
    row, target, tie = take(row, earlier), take(target, earlier), take(tie, earlier)
    mine, wanted = take(origin, row), take(destination, row)
    for part, sign in ((state.other_part, 1), (state.part, -1)):
        theirs = take(part, target)
        gain.scatter_add_(0, row, ((theirs == wanted).int() - (theirs == mine).int()) * tie * sign)

    movers = positions(gain >= 0)
    nodes = take(nodes, movers)
    state.move(nodes, take(destination, movers))
    return nodes
