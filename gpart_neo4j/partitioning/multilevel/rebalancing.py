"""Moving the cheapest nodes out of overloaded parts."""

import torch

from gpart_neo4j.partitioning.multilevel.assignment import Assignment
from gpart_neo4j.partitioning.multilevel.segments import admit, positions, take, weight_ahead


def rebalance(state: Assignment, capacity: int, attempt: int) -> None:
    """One round. Early attempts favour the cut, and may overload other parts. Later ones do not."""
    room = capacity - state.load
    eligible = take(room < 0, state.part)
    on_boundary = state.other_tie > 0
    # Where boundaries are thin, as in meshes and roads, an inner node is never the cheapest.
    if attempt < 2 and 8 * int(on_boundary.count_nonzero()) < len(on_boundary):
        eligible &= on_boundary
    nodes = positions(eligible)
    # A part that is nearly full would only have to pass the nodes on.
    is_open = 4 * state.num_parts * room > room.sum()
    own_tie, tie, destination = state.ties(nodes, is_open)
    origin, weight = take(state.part, nodes), take(state.graph.node_weight, nodes)
    loss = (own_tie - tie).float()
    cost = (
        (loss / weight).where(loss > 0, loss * weight).masked_fill_(weight > room.max(), torch.inf)
    )
    ahead = weight_ahead(origin, cost, weight, state.num_parts)
    leaving = positions((ahead < -take(room, origin)) & cost.isfinite())
    nodes, tie, destination, weight, cost = (
        take(values, leaving) for values in (nodes, tie, destination, weight, cost)
    )

    placed = tie > 0
    if attempt > 0:
        placed &= admit(destination, cost, weight * placed, room)
    room.scatter_add_(0, destination, -weight * placed).clamp_(min=0)
    # The others fill the spare room, the roomiest part first.
    room, order = room.sort(descending=True, stable=True)
    middle = (weight * ~placed).cumsum(0) - weight // 2
    slot = torch.searchsorted(room.cumsum(0), middle).clamp_(max=state.num_parts - 1)
    state.move(nodes, destination.where(placed, take(order, slot)))
