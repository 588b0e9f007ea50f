"""Shrinking a graph by size-capped label propagation, in its synchronous form."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.segments import (
    admit,
    best_by,
    positions,
    sortable,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph

_ROUNDS, _SUB_ROUNDS = 2, 3
_SHRINK = 6
"""A level's clustering stops once it has shrunk the graph by this factor."""
_MIN_SHRINK = 1.1
_HEAVIEST = 4
"""A cluster's cap, as a multiple of the coarsest graph's mean node weight."""
_SIZE_PENALTY = 0.3
"""A cluster's appeal falls with this power of its weight, so that clusters grow evenly."""


@dataclass(frozen=True)
class Level:
    fine: TensorGraph
    cluster: Tensor
    """The node of `coarse` that each node of `fine` became."""
    coarse: TensorGraph

    def restrict(self, part: Tensor) -> Tensor:
        """The clusters' parts, given that no cluster spans two."""
        return part.new_empty(self.coarse.num_nodes).scatter_(0, self.cluster, part)


def coarsen(
    graph: TensorGraph, size: int, rng: Generator, part: Tensor | None = None
) -> list[Level]:
    """Ever smaller graphs, down to about `size` nodes. No cluster spans two values of `part`."""
    cap = max(2, _HEAVIEST * int(graph.node_weight.sum()) // size)
    levels = []
    while graph.num_nodes > _MIN_SHRINK * size:
        wanted = max(size, graph.num_nodes // _SHRINK)
        ties = graph if part is None else graph.keep(~graph.crossing(part))
        label = _cluster(ties, cap, wanted, rng, part)
        used = torch.zeros_like(label).index_fill_(0, label, 1).cumsum(0)
        num_clusters = int(used[-1])
        if num_clusters * _MIN_SHRINK > graph.num_nodes:
            break
        cluster = take(used, label).sub_(1)
        level = Level(graph, cluster, graph.contract(cluster, num_clusters))
        levels.append(level)
        graph, part = level.coarse, None if part is None else level.restrict(part)
    return levels


def _cluster(
    graph: TensorGraph, cap: int, wanted: int, rng: Generator, part: Tensor | None
) -> Tensor:
    clustering = _Clustering(graph, cap, rng)
    turn = torch.randint(_SUB_ROUNDS, (graph.num_nodes,), generator=rng, device=graph.device)
    for step in range(_ROUNDS * _SUB_ROUNDS):
        clustering.propagate(positions(turn == step % _SUB_ROUNDS), alone=step == 0)
        if clustering.count() <= wanted:
            break
    if clustering.count() > max(wanted, graph.num_nodes // 2):
        clustering.pair_leftovers(part)
    return clustering.label


class _Clustering:
    """A cluster goes by the number of the node that it began with."""

    def __init__(self, graph: TensorGraph, cap: int, rng: Generator) -> None:
        self._graph, self._cap = graph, cap
        self.label = torch.arange(graph.num_nodes, device=graph.device)
        self._weight = graph.node_weight.clone()
        self._luck = torch.rand(graph.num_nodes, generator=rng, device=graph.device) / 64 + 1

    def count(self) -> int:
        return int(self._weight.count_nonzero())

    def propagate(self, nodes: Tensor, alone: bool) -> None:
        """Each of `nodes` joins the cluster with room that it is most tied to."""
        own, weight = take(self.label, nodes), take(self._graph.node_weight, nodes)
        score, choice = self._favourites(nodes, own, weight, alone)
        movers = positions((score > 0) & (choice != own))
        nodes, own, weight, choice, score = (
            take(values, movers) for values in (nodes, own, weight, choice, score)
        )
        # Of two lone nodes that pick each other one must stay, or they would only swap.
        courted = torch.zeros_like(self.label, dtype=torch.bool).index_fill_(0, choice, True)
        stays = take(courted, own) & (take(self._weight, own) == weight)
        stays &= take(self._luck, own) > take(self._luck, choice)
        weight = weight * ~stays
        weight *= admit(choice, -score.view(torch.float32), weight, self._cap - self._weight)
        self._weight.scatter_add_(0, choice, weight).scatter_add_(0, own, -weight)
        self.label.scatter_(0, nodes, choice.where(weight > 0, own))

    def _favourites(
        self, nodes: Tensor, own: Tensor, weight: Tensor, alone: bool
    ) -> tuple[Tensor, Tensor]:
        row, cluster, tie = self._graph.edges_of(nodes)
        if not alone:
            row, cluster, tie = sum_by_pair(row, take(self.label, cluster), tie, len(self.label))
        joined = take(self._weight, cluster).add_(take(weight, row) * (cluster != take(own, row)))
        rating = take(self._luck, cluster).mul_(tie).mul_(joined <= self._cap)
        rating.mul_(joined.float().pow_(-_SIZE_PENALTY))
        return best_by(row, sortable(rating), cluster, len(nodes))

    def pair_leftovers(self, part: Tensor | None) -> None:
        """Join lone nodes that favour the same full cluster, or have no edges. Stars need this."""
        graph, size = self._graph, self._graph.num_nodes
        is_alone = take(self._weight, self.label) == graph.node_weight
        nodes = positions(is_alone & (2 * graph.node_weight <= self._cap))
        row, target, tie = graph.edges_of(nodes)
        strength, group = best_by(row, tie, take(self.label, target), len(nodes))
        group = group.where(strength > 0, size if part is None else size + take(part, nodes))
        group, order = group.sort(stable=True)
        nodes = take(nodes, order)
        first = positions(group[:-1:2] == group[1::2]) * 2
        self.label.scatter_(0, take(nodes, first + 1), take(self.label, take(nodes, first)))
