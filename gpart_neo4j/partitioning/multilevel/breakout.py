"""Rebalancing under several constraints, by the breakout method (Morris 1993).

Often no part has room for a node under all of its limits. So each overload has a price, and a node
moves if that lowers the priced overload. A limit that no move relieves gets a higher price, until
it pays to overload another, from which a different node may be able to leave.
"""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.node_weights import Entries, NodeWeights
from gpart_neo4j.partitioning.multilevel.partitioned_graph import PartitionedGraph
from gpart_neo4j.partitioning.multilevel.segments import (
    argmax_by,
    joined,
    prefix_weight,
    sum_by,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection


def first_prices(excess: Tensor) -> Tensor:
    """A group's node may enter a full part, which can then give up a node of any other group."""
    price = torch.full_like(excess, 1.5)
    price[:, 0] = 1
    return price


@dataclass(frozen=True)
class Breakout:
    """A partition's overload. `excess` and `price` are [num_parts, num_constraints]."""

    state: PartitionedGraph
    weights: NodeWeights
    excess: Tensor
    price: Tensor

    def step(self, chosen: Selection, rng: Generator) -> None:
        """Collective. Make the cheapest moves that together help, or else raise `price`."""
        state = self.state
        # Drawn for all nodes, so that a node's choice does not depend on its rank or batch.
        noise = torch.rand(len(state.part), generator=rng, device=rng.device)
        nodes, destination, cost = state.graph.blocks.all_gather(
            *joined(self._proposals(batch.rows, noise) for batch in state.batches(chosen))
        )
        is_needed = self._relief(self.weights.of(nodes), take(state.part, nodes), cost) > 0
        nodes, destination, cost = waiting.kept(is_needed, nodes, destination, cost)
        entries = self.weights.of(nodes)
        relief = self._relief(entries, take(state.part, nodes), cost)
        nodes, destination = waiting.kept(
            relief > self._harm(entries, destination, cost), nodes, destination
        )
        if len(nodes):
            state.move(nodes, destination)
        else:
            rise = torch.empty_like(self.price).uniform_(0, 0.5, generator=rng)
            self.price.mul_(rise.mul_(self.excess > 0).add_(1))

    def _proposals(self, rows: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nodes that some move would help, each one's best destination, and its cost.

        A node may go to a neighbour's part, or to one with room. The cost is what the cut grows by,
        for each unit by which the priced overload falls.
        """
        state = self.state
        nodes = state.graph.blocks.nodes_at(rows)
        origin = take(state.part, nodes)
        relief = self._relief(self.weights.of(nodes), origin)
        rows, nodes, origin, relief = waiting.kept(relief > 0, rows, nodes, origin, relief)
        noise = take(noise, nodes)
        row, part, conn = state.options(rows, self._part_with_room(nodes, origin, noise))
        benefit = take(relief, row) - self._harm_of_options(take(nodes, row), part)
        row, part, conn, benefit = waiting.kept(benefit > 0, row, part, conn, benefit)
        gain, benefit = (conn - take(state.internal_conn, take(rows, row))).float(), benefit.float()
        gain += _tie_breaker(take(noise, row), part) / 64
        score = (gain * benefit).where(gain > 0, gain / benefit)
        best = argmax_by(row, score, len(rows))
        return take(nodes, take(row, best)), take(part, best), -take(score, best)

    def _relief(self, entries: Entries, origin: Tensor, cost: Tensor | None = None) -> Tensor:
        """By how much each row lowers the priced overload as it leaves its part.

        With their `cost`, the rows leave in turn, the cheapest first.
        """
        cell = self.weights.cells(entries, origin)
        excess = take(self.excess.view(-1), cell)
        if cost is not None:
            excess -= self._weight_before(entries, cell, cost)
        return self._priced(entries, cell, excess, len(origin))

    def _harm(self, entries: Entries, destination: Tensor, cost: Tensor | None = None) -> Tensor:
        """By how much each row raises it as it enters its `destination`."""
        cell = self.weights.cells(entries, destination)
        excess = take(self.excess.view(-1), cell).add_(entries.weight)
        if cost is not None:
            excess += self._weight_before(entries, cell, cost)
        return self._priced(entries, cell, excess, len(destination))

    def _harm_of_options(self, nodes: Tensor, part: Tensor) -> Tensor:
        """The same for each move alone. A cluster can be in many groups, so it goes by batches."""
        count = self.weights.count(nodes) // self.state.graph.batch_arcs + 1
        batches = zip(nodes.tensor_split(count), part.tensor_split(count), strict=True)
        return torch.cat([self._harm(self.weights.of(own), to) for own, to in batches])

    def _weight_before(self, entries: Entries, cell: Tensor, cost: Tensor) -> Tensor:
        return prefix_weight(cell, take(cost, entries.row), entries.weight, self.excess.numel())

    def _priced(self, entries: Entries, cell: Tensor, excess: Tensor, num_rows: int) -> Tensor:
        """For each row, the price of as much of each cell's `excess` as the row weighs."""
        own = excess.clamp_(min=0).clamp_(max=entries.weight)
        return sum_by(entries.row, own.mul_(take(self.price.view(-1), cell)), num_rows)

    def _part_with_room(self, nodes: Tensor, origin: Tensor, noise: Tensor) -> Tensor:
        """For each node, a part drawn by its room under one of the limits that the node breaks."""
        entries = self.weights.of(nodes)
        is_broken = take(self.excess.view(-1), self.weights.cells(entries, origin)) > 0
        score = _tie_breaker(take(noise, entries.row), entries.constraint).add_(is_broken)
        constraint = take(entries.constraint, argmax_by(entries.row, score, len(nodes)))
        room = self.excess.T.neg().clamp_(min=1e-3)
        share = room / room.sum(dim=1, keepdim=True)
        # Each constraint's shares add up to 1, so its stretch of the sums starts at its number.
        drawn = torch.searchsorted(share.flatten().cumsum(0), noise.double().add_(constraint))
        return drawn % self.state.num_parts


def _tie_breaker(noise: Tensor, choice: Tensor) -> Tensor:
    """A number from 0 to 1 for each pair of a node's `noise` and one of its choices."""
    return noise.double().mul_(choice + 4099).frac_().float()
