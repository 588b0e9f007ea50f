"""A graph and its partition during refinement, with each node's connectivity kept up to date."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.coarsening import Level
from gpart_neo4j.partitioning.multilevel.segments import (
    joined,
    max_by,
    positions,
    sum_by,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.multilevel.tensor_graph import Selection, TensorGraph

_MAX_CELLS_PER_ARC = 8
"""A dense table of connectivity is quickest, but is used only while it is linear in the arcs."""


class MigrationCosts(NamedTuple):
    """What each node adds to the cut while it is outside its old part.

    Such a cost acts like an edge of that weight to a node that is fixed in the old part. Only a
    single process has such costs.
    """

    old_part: Tensor
    """[num_nodes]"""
    cost: Tensor
    """[num_nodes], int32, in units of edge weight."""

    def coarsened(self, level: Level) -> "MigrationCosts":
        """The costs of `level`'s clusters, none of which may mix old parts."""
        cost = sum_by(level.cluster, self.cost.long(), level.coarse.num_nodes).clamp_(max=2**30)
        return MigrationCosts(level.restrict(self.old_part), cost.int())


class PartitionedGraph:
    """A partition whose nodes can be moved in batches.

    A node's connectivity to a part, conn(v, p), is the total weight of its edges into that part.
    The gain of moving it to `destination` is `external_conn - internal_conn`, which is how far the
    cut falls if no other node moves.

    Attributes:
        part: [num_nodes], int32, each node's part.
        part_weight: [num_parts], the total node weight of each part.
        internal_conn: [num_rows], each row's connectivity to its own part.
        external_conn: [num_rows], its highest connectivity to another part, or 0 off the boundary.
        destination: [num_nodes], int32, that other part. A rank keeps it current for its own nodes.
    """

    def __init__(
        self,
        graph: TensorGraph,
        part: Tensor,
        num_parts: int,
        migration: MigrationCosts | None = None,
    ) -> None:
        self._migration = migration
        self.graph, self.part, self.num_parts = graph, part.to(torch.int32, copy=True), num_parts
        self.part_weight = sum_by(part, graph.node_weight, num_parts).long()
        self.internal_conn = graph.weighted_degree()
        self.external_conn = torch.zeros_like(self.internal_conn)
        self.destination = torch.zeros_like(self.part)
        self._volume = self.internal_conn.sum()
        self._table = None
        if graph.num_nodes * num_parts <= _MAX_CELLS_PER_ARC * graph.num_arcs:
            self._table = self.internal_conn.new_zeros(graph.num_rows, num_parts)
            for rows, (row, target, edge_weight) in graph.all_edges():
                cell = row.mul_(num_parts).add_(take(self.part, target))
                self._table[rows].view(-1).scatter_add_(0, cell, edge_weight)
            if migration:
                self._table.scatter_add_(1, migration.old_part[:, None], migration.cost[:, None])
            self._refresh(None)
        else:
            on_boundary = torch.zeros_like(self.internal_conn, dtype=torch.bool)
            if migration:
                self.internal_conn += migration.cost
                on_boundary = (part != migration.old_part) & (migration.cost > 0)
            for rows, edges in graph.all_edges():
                crossing = graph.at_sources(self.part, rows, edges) != take(self.part, edges.target)
                on_boundary[rows].index_fill_(0, take(edges.row, positions(crossing)), True)
            self._refresh(on_boundary)

    def cut(self) -> Tensor:
        """Collective. A scalar: the weight of the cut edges, plus the moved nodes' costs."""
        if not self._migration:
            return self.graph.blocks.sum(self._volume - self.internal_conn.sum()) // 2
        old_part, cost = self._migration
        kept = (cost * (self.part == old_part)).sum()
        return (self._volume - self.internal_conn.sum() + kept) // 2 + cost.sum() - kept

    def move(self, nodes: Tensor, destination: Tensor, num_arcs: int | None = None) -> None:
        """Collective. Move the distinct `nodes` [n] to the parts in `destination` [n], at once.

        Every rank passes the moves of all ranks. `num_arcs` is as in a `Selection` of its own.
        """
        graph, blocks, destination = self.graph, self.graph.blocks, destination.int()
        origin, weight = take(self.part, nodes), take(graph.node_weight, nodes).long()
        self.part_weight.scatter_add_(0, destination, weight).scatter_add_(0, origin, -weight)
        self.part.scatter_(0, nodes, destination)
        rows, origin, destination = blocks.keep_own(nodes, origin, destination)
        touched = torch.zeros_like(self.internal_conn, dtype=torch.bool).index_fill_(0, rows, True)
        start = 0
        for batch in blocks.in_step(
            graph.batches(Selection(rows, num_arcs)), Selection(rows[:0], 0)
        ):
            row, target, edge_weight = graph.edges_of(*batch)
            here = slice(start, start := start + len(batch.rows))
            if self._table is None:
                (target,) = blocks.to_owners(target)
            else:
                target, edge_weight, left, entered = blocks.to_owners(
                    target, edge_weight, take(origin[here], row), take(destination[here], row)
                )
                first_cell = target.long().mul_(self.num_parts)
                self._table.view(-1).scatter_add_(0, first_cell + entered, edge_weight)
                self._table.view(-1).scatter_add_(0, first_cell.add_(left), -edge_weight)
            touched.index_fill_(0, target.long(), True)
        # With a table, a GPU refreshes all rows sooner than it could tell the host which changed.
        is_dense = self._table is not None and waiting.is_queued(touched)
        self._refresh(None if is_dense else touched)

    def connectivity(self, chosen: Selection, allowed: Tensor | None = None) -> list[Tensor]:
        """The internal connectivity, external connectivity and destination of rows, each [n].

        `allowed` is a mask [num_parts] of the parts that may be destinations.
        """
        return joined(self._connectivity(*batch, allowed) for batch in self.batches(chosen))

    def options(self, rows: Tensor, further: Tensor) -> list[Tensor]:
        """Each part that `rows` [n] could move to: the row's index, the part, and its connectivity.

        Those are the parts that a row is connected to, and its `further` one [n].
        """
        own = take(self.graph.blocks.own(self.part), rows).long()
        if self._table is not None:
            conn = take(self._table, rows)
            is_option = (conn > 0).scatter_(1, further[:, None], True)
            cell = positions(is_option.scatter_(1, own[:, None], False).view(-1))
            return [cell // self.num_parts, cell % self.num_parts, take(conn.view(-1), cell)]
        row, part, edge_weight = self._arcs_into_parts(
            rows, None, (further, torch.zeros_like(own, dtype=torch.int32))
        )
        row, part, edge_weight = waiting.kept(part != take(own, row), row, part, edge_weight)
        return [*sum_by_pair(row, part, edge_weight, self.num_parts)]

    def batches(self, chosen: Selection) -> Sequence[Selection]:
        """Split the rows, in order, into one or more runs whose connectivity fits in memory."""
        if self._table is None:
            return self.graph.batches(chosen)
        size = _MAX_CELLS_PER_ARC * self.graph.batch_arcs // self.num_parts + 1
        return [*map(Selection, chosen.rows.split(size))]

    def _connectivity(
        self, rows: Tensor, num_arcs: int | None, allowed: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        own = take(self.graph.blocks.own(self.part), rows)
        if self._table is not None:
            conn, own = take(self._table, rows), own.long()[:, None]
            internal_conn = conn.gather(1, own).squeeze(1)
            conn.scatter_(1, own, 0)
            if allowed is not None:
                conn.mul_(allowed)
            external_conn, destination = conn.max(dim=1)
            return internal_conn, external_conn, destination.int()
        row, part, edge_weight = self._arcs_into_parts(rows, num_arcs)
        is_external = part != take(own, row)
        internal_conn = sum_by(row, edge_weight * ~is_external, len(rows))
        counts = is_external if allowed is None else is_external & take(allowed, part)
        counts, row, part, edge_weight = waiting.narrowed(counts, row, part, edge_weight)
        row, part, conn = sum_by_pair(
            row, part, edge_weight * counts, self.num_parts, may_repeat=True
        )
        external_conn, destination = max_by(row, conn, part, len(rows))
        return internal_conn, external_conn, destination.int()

    def _arcs_into_parts(
        self, rows: Tensor, num_arcs: int | None, *further: tuple[Tensor, Tensor]
    ) -> list[Tensor]:
        """The row's index, the part and the weight of each arc, and of each migration cost.

        Each of `further` adds an arc to every row, as a part [n] and a weight [n].
        """
        row, target, edge_weight = self.graph.edges_of(rows, num_arcs)
        if migration := self._migration:
            further += ((take(migration.old_part, rows), take(migration.cost, rows)),)
        added = ((torch.arange(len(rows), device=row.device), *own) for own in further)
        return joined([(row, take(self.part, target), edge_weight), *added])

    def _refresh(self, mask: Tensor | None) -> None:
        """Update the rows in `mask` [num_rows], or else all."""
        graph = self.graph
        if mask is None:
            chosen = Selection(torch.arange(graph.num_rows, device=graph.device))
        else:
            chosen, _ = graph.select(mask)
        caches = (self.internal_conn, self.external_conn, graph.blocks.own(self.destination))
        for batch in self.batches(chosen):
            for cache, values in zip(caches, self._connectivity(*batch), strict=True):
                cache.scatter_(0, batch.rows, values)
