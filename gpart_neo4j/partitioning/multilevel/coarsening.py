"""Coarsening by size-constrained label propagation and two-hop clustering, as in KaMinPar.

KaMinPar visits nodes one by one. Here each round is split at random into a few sub-rounds, and all
the nodes of a sub-round move at once.
"""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.segments import (
    admit,
    joined,
    max_by,
    positions,
    sortable,
    sum_by,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection, TensorGraph
from gpart_neo4j.runtime import spill

_ROUNDS, _SUB_ROUNDS = 2, 3
_TARGET_SHRINK = 6
"""A level's clustering stops once it has shrunk the graph by this factor."""
_MIN_SHRINK = 1.1
"""Coarsening ends when a level would shrink the graph by less than this factor."""
_MAX_CLUSTER_WEIGHT = 4
"""The most that a cluster may weigh, as a multiple of the coarsest graph's mean node weight."""
_SIZE_PENALTY = 0.3
"""A cluster's rating falls with this power of its weight, so that clusters grow evenly."""


@dataclass(frozen=True)
class Level:
    """One contraction, from a graph to the next smaller one."""

    fine: TensorGraph
    cluster: Tensor
    """[fine.num_nodes], int32: the node of `coarse` that each node of `fine` was merged into."""
    coarse: TensorGraph

    def restrict(self, part: Tensor) -> Tensor:
        """Carry a partition of `fine` over to `coarse`. No cluster may span two parts."""
        return part.new_empty(self.coarse.num_nodes).scatter_(0, self.cluster, part)


def coarsen(
    graph: TensorGraph, size: int, rng: Generator, part: Tensor | None = None
) -> list[Level]:
    """Collective. Contract `graph` down to about `size` nodes. The finest level comes first.

    If `part` [num_nodes] is given, nodes with different values in it are never merged.
    """
    max_weight = max(2, _MAX_CLUSTER_WEIGHT * int(graph.node_weight.sum()) // size)
    levels = []
    while graph.num_nodes > _MIN_SHRINK * size:
        target_count = max(size, graph.num_nodes // _TARGET_SHRINK)
        within_parts = graph if part is None else graph.within(part)
        label = _cluster(within_parts, max_weight, target_count, rng, part)
        used = torch.zeros_like(label).scatter_(0, label, 1).cumsum_(0)
        num_clusters = int(used[-1])
        if num_clusters * _MIN_SHRINK > graph.num_nodes:
            break
        cluster = take(used, label).sub_(1)
        del within_parts, label, used
        spill.page_out()
        level = Level(graph, cluster, graph.contract(cluster, num_clusters))
        levels.append(level)
        spill.page_out()
        graph, part = level.coarse, None if part is None else level.restrict(part)
    return levels


def _cluster(
    graph: TensorGraph, max_weight: int, target_count: int, rng: Generator, part: Tensor | None
) -> Tensor:
    """Each node's cluster label [num_nodes]. It stops early at `target_count` clusters."""
    clustering = _LabelPropagation(graph, max_weight, rng)
    sub_round = torch.empty_like(graph.node_weight, dtype=torch.int8)
    sub_round = graph.blocks.own(sub_round.random_(_SUB_ROUNDS, generator=rng))
    for step in range(_ROUNDS * _SUB_ROUNDS):
        chosen, (count,) = graph.select(sub_round == step % _SUB_ROUNDS, clustering.count())
        if count <= target_count:
            return clustering.label
        clustering.propagate(chosen, all_singletons=step == 0)
    if clustering.count() > max(target_count, graph.num_nodes // 2):
        clustering.two_hop_cluster(part)
    return clustering.label


class _LabelPropagation:
    """A clustering in progress. Each node starts as a singleton, labelled with its own index."""

    def __init__(self, graph: TensorGraph, max_weight: int, rng: Generator) -> None:
        self._graph, self._max_weight = graph, max_weight
        self.label = torch.arange(graph.num_nodes, dtype=torch.int32, device=graph.device)
        self._weight = graph.node_weight.clone()
        self._tie_breaker = torch.rand(graph.num_nodes, generator=rng, device=graph.device)
        self._tie_breaker.div_(64).add_(1)

    def count(self) -> Tensor:
        return self._weight.count_nonzero()

    def propagate(self, chosen: Selection, all_singletons: bool) -> None:
        """Move each of the `chosen` to its best-rated cluster, as far as `max_weight` allows.

        `all_singletons` says that no node has moved yet, which saves summing edges by cluster.
        """
        graph = self._graph
        moves, nodes, choice, score, yields = graph.blocks.all_gather(
            *joined(self._proposals(batch, all_singletons) for batch in graph.batches(chosen))
        )
        own, weight = take(self.label, nodes), take(graph.node_weight, nodes) * moves
        # Of two singletons that pick each other one must stay, or they would only swap.
        is_chosen = sum_by(choice, weight, len(self.label)) > 0
        weight *= ~(yields & take(is_chosen, own))
        weight *= admit(choice, -score.view(torch.float32), weight, self._max_weight - self._weight)
        self._weight.scatter_add_(0, choice, weight).scatter_add_(0, own, -weight)
        self.label.scatter_(0, nodes, choice.where(weight > 0, own))

    def _proposals(self, batch: Selection, all_singletons: bool) -> tuple[Tensor, ...]:
        """A mask of the nodes that want to move, and each node, cluster and rating, `narrowed`.

        Last comes whether each is a singleton that stays if another node chooses it.
        """
        nodes = self._graph.blocks.nodes_at(batch.rows).int()
        own, weight = take(self.label, nodes), take(self._graph.node_weight, nodes)
        score, choice = self._best_clusters(batch, own, weight, all_singletons)
        moves, nodes, own, weight, choice, score = waiting.narrowed(
            (score > 0) & (choice != own), nodes, own, weight, choice, score
        )
        yields = take(self._weight, own) == weight
        yields &= take(self._tie_breaker, own) > take(self._tie_breaker, choice)
        return moves, nodes, choice.int(), score, yields

    def _best_clusters(
        self, batch: Selection, own: Tensor, weight: Tensor, all_singletons: bool
    ) -> tuple[Tensor, Tensor]:
        """The best rating of each row, as a sortable int32, and the cluster that has it.

        A rating is the node's connectivity to the cluster, less a penalty for size, or 0 if the
        node does not fit. `own` and `weight` are the nodes' labels and weights. All shapes are [n].
        """
        row, cluster, conn = self._graph.edges_of(*batch)
        if not all_singletons:
            row, cluster, conn = sum_by_pair(
                row, take(self.label, cluster), conn, len(self.label), may_repeat=True
            )
        joined_weight = take(self._weight, cluster).add_(
            take(weight, row) * (cluster != take(own, row))
        )
        rating = take(self._tie_breaker, cluster).mul_(conn).mul_(joined_weight <= self._max_weight)
        rating.mul_(joined_weight.float().pow_(-_SIZE_PENALTY))
        return max_by(row, sortable(rating), cluster, len(own))

    def two_hop_cluster(self, part: Tensor | None) -> None:
        """Pair singletons whose heaviest edges lead to the same cluster, and pair isolated nodes.

        Without this a star would stop shrinking as soon as the hub's cluster is full.
        """
        graph, blocks, size = self._graph, self._graph.blocks, self._graph.num_nodes

        def grouped(batch: Selection) -> tuple[Tensor, Tensor]:
            nodes, (row, target, edge_weight) = blocks.nodes_at(batch.rows), graph.edges_of(*batch)
            heaviest, group = max_by(row, edge_weight, take(self.label, target), len(nodes))
            alone = size if part is None else size + take(part, nodes).long()
            return nodes.int(), group.where(heaviest > 0, alone)

        weight = blocks.own(graph.node_weight)
        is_singleton = take(self._weight, blocks.own(self.label)) == weight
        chosen, _ = graph.select(is_singleton & (weight <= self._max_weight // 2))
        nodes, group = blocks.all_gather(*joined(map(grouped, graph.batches(chosen))))
        group, order = group.sort(stable=True)
        nodes = take(nodes, order)
        first = positions(group[:-1:2] == group[1::2]) * 2
        self.label.scatter_(0, take(nodes, first + 1), take(self.label, take(nodes, first)))
