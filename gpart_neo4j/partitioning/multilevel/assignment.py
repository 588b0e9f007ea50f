"""A partition that is being changed, with what each node would gain by leaving its part."""

from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.partitioning.multilevel.segments import (
    best_by,
    positions,
    sum_by,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph

# A table of nodes by parts is quickest, but is used only while memory stays linear in the edges.
_CELLS_PER_ARC = 8


class Anchors(NamedTuple):
    """A price on leaving a part, which is the same as an edge to a fixed node in it."""

    home: Tensor
    price: Tensor


class Assignment:
    """A node's tie to a part is the weight of its edges into that part."""

    def __init__(
        self, graph: TensorGraph, part: Tensor, num_parts: int, anchors: Anchors | None = None
    ) -> None:
        self._anchors = anchors
        self.graph, self.part, self.num_parts = graph, part.clone(), num_parts
        self.load = sum_by(part, graph.node_weight, num_parts)
        self.own_tie = sum_by(graph.source, graph.edge_weight, graph.num_nodes)
        self.other_tie = torch.zeros_like(self.own_tie)
        """Each node's strongest tie to another part, which is `other_part`. Zero if it has none."""
        self.other_part = torch.zeros_like(part)
        self._volume = self.own_tie.sum()
        self._table = None
        if graph.num_nodes * num_parts <= _CELLS_PER_ARC * graph.num_arcs:
            cell = take(part, graph.target).add_(graph.source, alpha=num_parts)
            self._table = sum_by(cell, graph.edge_weight, graph.num_nodes * num_parts)
            if anchors:
                rows = self._table.view(-1, num_parts)
                rows.scatter_add_(1, anchors.home[:, None], anchors.price[:, None])
            self._refresh(torch.arange(graph.num_nodes, device=graph.device))
        else:
            unsettled = torch.zeros_like(part, dtype=torch.bool)
            if anchors:
                self.own_tie += anchors.price
                unsettled = (part != anchors.home) & (anchors.price > 0)
            unsettled.index_fill_(0, take(graph.source, positions(graph.crossing(part))), True)
            self._refresh(positions(unsettled))

    def cut(self) -> Tensor:
        """With anchors, plus the prices that are being paid."""
        if not self._anchors:
            return (self._volume - self.own_tie.sum()) // 2
        home, price = self._anchors
        kept = (price * (self.part == home)).sum()
        return (self._volume - self.own_tie.sum() + kept) // 2 + price.sum() - kept

    def move(self, nodes: Tensor, destination: Tensor) -> None:
        origin, weight = take(self.part, nodes), take(self.graph.node_weight, nodes)
        self.load.scatter_add_(0, destination, weight).scatter_add_(0, origin, -weight)
        self.part.scatter_(0, nodes, destination)
        row, target, tie = self.graph.edges_of(nodes)
        if self._table is not None:
            for end, change in ((destination, tie), (origin, -tie)):
                self._table.scatter_add_(
                    0, take(end, row).add_(target, alpha=self.num_parts), change
                )
        touched = torch.zeros_like(self.part, dtype=torch.bool)
        self._refresh(positions(touched.index_fill_(0, target, True).index_fill_(0, nodes, True)))

    def ties(self, nodes: Tensor, allowed: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Each node's tie to its own part, its strongest to an `allowed` other, and that part."""
        own = take(self.part, nodes)
        if self._table is not None:
            rows = take(self._table.view(-1, self.num_parts), nodes)
            own_tie = rows.gather(1, own[:, None]).squeeze(1)
            rows.scatter_(1, own[:, None], 0)
            other_tie, other_part = (rows if allowed is None else rows.mul_(allowed)).max(dim=1)
            return own_tie, other_tie, other_part
        row, target, tie = self.graph.edges_of(nodes)
        part = take(self.part, target)
        if self._anchors:
            row = torch.cat([row, torch.arange(len(nodes), device=row.device)])
            part = torch.cat([part, take(self._anchors.home, nodes)])
            tie = torch.cat([tie, take(self._anchors.price, nodes)])
        away = part != take(own, row)
        own_tie = sum_by(row, tie * ~away, len(nodes))
        arcs = positions(away if allowed is None else away & take(allowed, part))
        row, part, tie = sum_by_pair(
            take(row, arcs), take(part, arcs), take(tie, arcs), self.num_parts
        )
        return own_tie, *best_by(row, tie, part, len(nodes))

    def _refresh(self, nodes: Tensor) -> None:
        caches = (self.own_tie, self.other_tie, self.other_part)
        for cache, values in zip(caches, self.ties(nodes), strict=True):
            cache.scatter_(0, nodes, values)
