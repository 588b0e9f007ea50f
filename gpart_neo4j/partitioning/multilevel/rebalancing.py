"""Jet's rebalancing: evict from overloaded parts the nodes whose moves add least to the cut."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Generator, Tensor

from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.balance import Balance
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.segments import admit, prefix_weight, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection
from gpart_neo4j.partitioning.problem import Problem


@dataclass
class Capacity(Balance):
    """One limit, on the weight of each part."""

    capacity: int

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.num_parts, problem.capacity)

    def excess(self, state: PartitionedGraph) -> Tensor:
        return (state.part_weight - self.capacity)[:, None]

    def rebalance(
        self,
        state: PartitionedGraph,
        excess: Tensor,
        chosen: Selection,
        round_number: int,
        rng: Generator,
    ) -> None:
        _evict(state, chosen, -excess.squeeze(1), is_strong=round_number > 0)


def _evict(state: PartitionedGraph, chosen: Selection, spare: Tensor, is_strong: bool) -> None:
    """Collective. Move enough of the `chosen` out of each part whose `spare` capacity is negative.

    In the paper's weak rebalancing, a node goes to the part that it is best connected to, even if
    that overloads it. In the strong one, a part admits nodes only up to its spare capacity.
    """
    blocks = state.graph.blocks
    # A nearly full part is no destination (the paper's dead zone): it would only pass nodes on.
    is_destination = 4 * state.num_parts * spare > spare.sum()
    internal_conn, external_conn, destination = state.connectivity(chosen, is_destination)
    nodes = blocks.nodes_at(chosen.rows)
    weight, loss = take(state.graph.node_weight, nodes), (internal_conn - external_conn).float()
    cost = (
        (loss / weight).where(loss > 0, loss * weight).masked_fill_(weight > spare.max(), torch.inf)
    )
    evicted = _cheapest(state, spare, nodes, weight, cost, external_conn, destination)
    if blocks.comm.size > 1:  # The cheapest of all are among each rank's cheapest.
        evicted = _cheapest(state, spare, *blocks.all_gather(*evicted[1:]))
    leaves, nodes, weight, cost, external_conn, destination = evicted

    weight = weight * leaves
    placed = external_conn > 0
    if is_strong:
        placed &= admit(destination, cost, weight * placed, spare)
    spare.scatter_add_(0, destination, -weight.long() * placed).clamp_(min=0)
    # The other nodes fill the spare capacity that is left, the lightest part first.
    spare, order = spare.sort(descending=True, stable=True)
    middle = (weight * ~placed).cumsum(0) - weight // 2
    slot = torch.searchsorted(spare.cumsum(0), middle).clamp_(max=state.num_parts - 1)
    destination = destination.where(placed, take(order, slot))
    state.move(nodes, destination.where(leaves, take(state.part, nodes)), chosen.num_arcs)


def _cheapest(
    state: PartitionedGraph,
    spare: Tensor,
    nodes: Tensor,
    weight: Tensor,
    cost: Tensor,
    *others: Tensor,
) -> list[Tensor]:
    """A mask of the cheapest `nodes` that cover each part's excess, and the rest, `narrowed`."""
    origin = take(state.part, nodes)
    evicted_before = prefix_weight(origin, cost, weight, state.num_parts)
    is_evicted = (evicted_before < -take(spare, origin)) & cost.isfinite()
    return waiting.narrowed(is_evicted, nodes, weight, cost, *others)
