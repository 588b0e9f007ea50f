"""A graph and its partition during refinement, with each node's connectivity kept up to date."""

from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.partitioning.multilevel.segments import (
    max_by,
    positions,
    sum_by,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph

_MAX_CELLS_PER_ARC = 8
"""A dense table of connectivity is quickest, but is used only while it is linear in the arcs."""


class MigrationCosts(NamedTuple):
    """What each node adds to the cut while it is outside its old part.

    Such a cost acts like an edge of that weight to a node that is fixed in the old part.
    """

    old_part: Tensor
    """[num_nodes]"""
    cost: Tensor
    """[num_nodes], int32, in units of edge weight."""


class PartitionedGraph:
    """A partition whose nodes can be moved in batches.

    A node's connectivity to a part, conn(v, p), is the total weight of its edges into that part.
    The gain of moving it to `destination` is `external_conn - internal_conn`, which is how far the
    cut falls if no other node moves.

    Attributes:
        part: [num_nodes], each node's part.
        part_weight: [num_parts], the total node weight of each part.
        internal_conn: [num_nodes], each node's connectivity to its own part.
        external_conn: [num_nodes], its highest connectivity to another part, or 0 off the boundary.
        destination: [num_nodes], that other part.
    """

    def __init__(
        self,
        graph: TensorGraph,
        part: Tensor,
        num_parts: int,
        migration: MigrationCosts | None = None,
    ) -> None:
        self._migration = migration
        self.graph, self.part, self.num_parts = graph, part.clone(), num_parts
        self.part_weight = sum_by(part, graph.node_weight, num_parts)
        self.internal_conn = sum_by(graph.source, graph.edge_weight, graph.num_nodes)
        self.external_conn = torch.zeros_like(self.internal_conn)
        self.destination = torch.zeros_like(part)
        self._volume = self.internal_conn.sum()
        self._table = None
        if graph.num_nodes * num_parts <= _MAX_CELLS_PER_ARC * graph.num_arcs:
            cell = take(part, graph.target).add_(graph.source, alpha=num_parts)
            self._table = sum_by(cell, graph.edge_weight, graph.num_nodes * num_parts)
            if migration:
                rows = self._table.view(-1, num_parts)
                rows.scatter_add_(1, migration.old_part[:, None], migration.cost[:, None])
            self._refresh(torch.arange(graph.num_nodes, device=graph.device))
        else:
            on_boundary = torch.zeros_like(part, dtype=torch.bool)
            if migration:
                self.internal_conn += migration.cost
                on_boundary = (part != migration.old_part) & (migration.cost > 0)
            on_boundary.index_fill_(0, take(graph.source, positions(graph.crossing(part))), True)
            self._refresh(positions(on_boundary))

    def cut(self) -> Tensor:
        """A scalar: the weight of the cut edges, plus the migration costs of the moved nodes."""
        if not self._migration:
            return (self._volume - self.internal_conn.sum()) // 2
        old_part, cost = self._migration
        kept = (cost * (self.part == old_part)).sum()
        return (self._volume - self.internal_conn.sum() + kept) // 2 + cost.sum() - kept

    def move(self, nodes: Tensor, destination: Tensor) -> None:
        """Move the distinct `nodes` [n] to the parts in `destination` [n], all at once."""
        origin, weight = take(self.part, nodes), take(self.graph.node_weight, nodes)
        self.part_weight.scatter_add_(0, destination, weight).scatter_add_(0, origin, -weight)
        self.part.scatter_(0, nodes, destination)
        row, target, edge_weight = self.graph.edges_of(nodes)
        if self._table is not None:
            for end, change in ((destination, edge_weight), (origin, -edge_weight)):
                self._table.scatter_add_(
                    0, take(end, row).add_(target, alpha=self.num_parts), change
                )
        touched = torch.zeros_like(self.part, dtype=torch.bool)
        self._refresh(positions(touched.index_fill_(0, target, True).index_fill_(0, nodes, True)))

    def connectivity(
        self, nodes: Tensor, allowed: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The internal connectivity, external connectivity and destination of `nodes`, each [n].

        `allowed` is a mask [num_parts] of the parts that may be destinations.
        """
        own = take(self.part, nodes)
        if self._table is not None:
            rows = take(self._table.view(-1, self.num_parts), nodes)
            internal_conn = rows.gather(1, own[:, None]).squeeze(1)
            rows.scatter_(1, own[:, None], 0)
            if allowed is not None:
                rows.mul_(allowed)
            external_conn, destination = rows.max(dim=1)
            return internal_conn, external_conn, destination
        row, target, edge_weight = self.graph.edges_of(nodes)
        part = take(self.part, target)
        if self._migration:
            row = torch.cat([row, torch.arange(len(nodes), device=row.device)])
            part = torch.cat([part, take(self._migration.old_part, nodes)])
            edge_weight = torch.cat([edge_weight, take(self._migration.cost, nodes)])
        is_external = part != take(own, row)
        internal_conn = sum_by(row, edge_weight * ~is_external, len(nodes))
        arcs = positions(is_external if allowed is None else is_external & take(allowed, part))
        row, part, conn = sum_by_pair(
            take(row, arcs), take(part, arcs), take(edge_weight, arcs), self.num_parts
        )
        return internal_conn, *max_by(row, conn, part, len(nodes))

    def _refresh(self, nodes: Tensor) -> None:
        caches = (self.internal_conn, self.external_conn, self.destination)
        for cache, values in zip(caches, self.connectivity(nodes), strict=True):
            cache.scatter_(0, nodes, values)
