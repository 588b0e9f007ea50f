"""Jet's rebalancing: evict from overloaded parts the nodes whose moves add least to the cut."""

import torch

from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.segments import admit, positions, prefix_weight, take


def rebalance(state: PartitionedGraph, capacity: int, round_number: int) -> None:
    """Move enough weight out of each part that is heavier than `capacity`.

    `round_number` counts the calls since the last label propagation. Round 0 is the paper's weak
    rebalancing: a node goes to the part that it is best connected to, even if that overloads it.
    Later rounds are strong: a part admits nodes only up to its spare capacity.
    """
    spare = capacity - state.part_weight
    eligible = take(spare < 0, state.part)
    on_boundary = state.external_conn > 0
    # Where boundaries are thin, as in meshes and roads, an inner node is never the cheapest.
    if round_number < 2 and 8 * int(on_boundary.count_nonzero()) < len(on_boundary):
        eligible &= on_boundary
    nodes = positions(eligible)
    # A nearly full part is no destination (the paper's dead zone): it would only pass nodes on.
    is_destination = 4 * state.num_parts * spare > spare.sum()
    internal_conn, external_conn, destination = state.connectivity(nodes, is_destination)
    origin, weight = take(state.part, nodes), take(state.graph.node_weight, nodes)
    loss = (internal_conn - external_conn).float()
    cost = (
        (loss / weight).where(loss > 0, loss * weight).masked_fill_(weight > spare.max(), torch.inf)
    )
    evicted_before = prefix_weight(origin, cost, weight, state.num_parts)
    evicted = positions((evicted_before < -take(spare, origin)) & cost.isfinite())
    nodes, external_conn, destination, weight, cost = (
        take(values, evicted) for values in (nodes, external_conn, destination, weight, cost)
    )

    placed = external_conn > 0
    if round_number > 0:
        placed &= admit(destination, cost, weight * placed, spare)
    spare.scatter_add_(0, destination, -weight * placed).clamp_(min=0)
    # The other nodes fill the spare capacity that is left, the lightest part first.
    spare, order = spare.sort(descending=True, stable=True)
    middle = (weight * ~placed).cumsum(0) - weight // 2
    slot = torch.searchsorted(spare.cumsum(0), middle).clamp_(max=state.num_parts - 1)
    state.move(nodes, destination.where(placed, take(order, slot)))
