"""An undirected, weighted graph as tensors on one device, or one rank's share of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.distributed.blocks import ONE_BLOCK, NodeBlocks
from gpart_neo4j.nn import waiting
from gpart_neo4j.partitioning.multilevel.segments import (
    expand,
    joined,
    positions,
    starts,
    sum_by,
    sum_by_pair,
    take,
)
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.problem_share import ProblemShare

_CPU_BATCH_ARCS, _GPU_BATCH_ARCS = 2**19, 2**31
"""Work on arcs needs about 100 bytes for each. A GPU would wait for the host between batches."""


class Edges(NamedTuple):
    """The m arcs that leave some rows, each [m]. `row` is the source's index among those rows."""

    row: Tensor
    target: Tensor
    weight: Tensor


class Selection(NamedTuple):
    """Some rows [n], and the number of their arcs if a GPU has already counted them."""

    rows: Tensor
    num_arcs: int | None = None


@dataclass(frozen=True)
class TensorGraph:
    """A graph in CSR form, in which each edge is two arcs, one from each end.

    A rank has every node's weight, but only the arcs of its own nodes, which are its *rows*.
    """

    indptr: Tensor
    """[num_rows + 1], int32: where each row's arcs begin."""
    target: Tensor
    """[arcs of the rows], int32: the node at which each arc ends."""
    edge_weight: Tensor
    """[arcs of the rows], int32 or narrower. In `Edges` it is always int32."""
    node_weight: Tensor
    """[num_nodes], int32."""
    blocks: NodeBlocks
    num_arcs: int
    """Twice the number of edges of the whole graph."""

    @classmethod
    def from_problem(cls, problem: Problem, device: torch.device) -> "TensorGraph":
        blocks = ONE_BLOCK
        if isinstance(problem, ProblemShare):
            blocks = NodeBlocks(problem.comm, problem.starts)
        arrays = (problem.indptr, problem.neighbors, problem.edge_weight, problem.node_weight)
        indptr, target, weight, node_weight = (torch.as_tensor(a, device=device) for a in arrays)
        return cls(indptr.int(), target, weight, node_weight, blocks, 2 * problem.num_edges)

    def to_problem(self, num_parts: int, imbalance: float) -> Problem:
        """Collective. The whole graph, on the host."""
        (degree,) = self.blocks.all_gather(self.indptr.diff())
        arcs = self.blocks.all_gather(self.target, self.edge_weight.int())
        arrays = (starts(degree).long(), *arcs, self.node_weight)
        indptr, target, edge_weight, node_weight = (array.cpu().numpy() for array in arrays)
        return Problem(indptr, target, edge_weight, node_weight, num_parts, imbalance)

    @property
    def device(self) -> torch.device:
        return self.indptr.device

    @property
    def num_nodes(self) -> int:
        return len(self.node_weight)

    @property
    def num_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def batch_arcs(self) -> int:
        return _GPU_BATCH_ARCS if waiting.is_queued(self.indptr) else _CPU_BATCH_ARCS

    def select(self, mask: Tensor, *scalars: Tensor) -> tuple[Selection, list[int]]:
        """The rows in `mask` [num_rows], and the values of `scalars`, for one wait in all."""
        if not waiting.is_queued(mask):
            return Selection(positions(mask)), [*map(int, scalars)]
        sizes = mask.sum(), (self.indptr.diff() * mask).sum()
        num_rows, num_arcs, *values = torch.stack([*sizes, *scalars]).tolist()
        return Selection(mask.nonzero_static(size=num_rows).squeeze(1), num_arcs), values

    def batches(self, chosen: Selection) -> Sequence[Selection]:
        """Split the rows, in order, into one or more runs of about `batch_arcs` arcs."""
        if len(self.target) <= self.batch_arcs:
            return [chosen]
        rows = chosen.rows
        ends = (take(self.indptr[1:], rows) - take(self.indptr, rows)).cumsum(0, dtype=torch.int32)
        return [*map(Selection, rows.tensor_split(self._batch_starts(ends)))]

    def edges_of(self, rows: Tensor, num_arcs: int | None = None) -> Edges:
        row, arc = expand(self.indptr, rows, num_arcs)
        return Edges(row, take(self.target, arc), take(self.edge_weight, arc).int())

    def all_edges(self) -> Iterator[tuple[slice, Edges]]:
        """All of this rank's arcs, in batches of consecutive rows."""
        if len(self.target) <= self.batch_arcs:
            bounds, arcs = [0, self.num_rows], [0, len(self.target)]
        else:
            bounds = [0, *self._batch_starts(self.indptr[1:]), self.num_rows]
            arcs = self.indptr[bounds].tolist()
        for (first, last), (start, stop) in zip(pairwise(bounds), pairwise(arcs), strict=True):
            degree = self.indptr[first : last + 1].diff().long()
            row = torch.repeat_interleave(degree, output_size=stop - start)
            edges = Edges(row, self.target[start:stop], self.edge_weight[start:stop].int())
            yield slice(first, last), edges

    def weighted_degree(self) -> Tensor:
        """[num_rows], int32."""
        batches = self.all_edges()
        return torch.cat([sum_by(e.row, e.weight, rows.stop - rows.start) for rows, e in batches])

    def at_sources(self, values: Tensor, rows: slice, edges: Edges) -> Tensor:
        """`values` [num_nodes] at the source of each arc in a batch of `all_edges`."""
        return take(self.blocks.own(values)[rows], edges.row)

    def keep(self, choose: Callable[[slice, Edges], Tensor]) -> "TensorGraph":
        """Collective. The graph with the arcs in the mask that `choose` gives for each batch.

        It must treat both arcs of an edge alike.
        """

        def chosen(rows: slice, edges: Edges) -> tuple[Tensor, ...]:
            row, target, weight = waiting.kept(choose(rows, edges), *edges)
            return sum_by(row, torch.ones_like(weight), rows.stop - rows.start), target, weight

        return self._with_arcs(*joined(chosen(*batch) for batch in self.all_edges()))

    def within(self, label: Tensor) -> "TensorGraph":
        """Collective. The graph with only the arcs whose ends agree in `label` [num_nodes]."""
        return self.keep(lambda rows, e: self.at_sources(label, rows, e) == take(label, e.target))

    def contract(self, cluster: Tensor, num_clusters: int) -> "TensorGraph":
        """Collective. Merge the nodes of each `cluster` [num_nodes], and add up parallel edges."""
        own_cluster = self.blocks.own(cluster)
        blocks, batches, max_arcs = self._plan_contraction(own_cluster, num_clusters)
        node_weight = sum_by(cluster, self.node_weight, num_clusters)
        degree = torch.zeros_like(blocks.own(node_weight))
        # Memory that is never written costs a host nothing, and joining pieces would double it.
        targets, weights, count = (
            self.target.new_empty(max_arcs),
            self.target.new_empty(max_arcs),
            0,
        )
        for cluster_of_row, (row, target, weight) in batches:
            source, target = take(cluster_of_row, row), take(cluster, target)
            source, target, weight = blocks.to_owners(
                *waiting.kept(source != target, source, target, weight)
            )
            source, target, weight = sum_by_pair(source.long(), target, weight, num_clusters)
            degree.scatter_add_(0, source, torch.ones_like(weight))
            here = slice(count, count := count + len(weight))
            targets[here], weights[here] = target, weight
        targets, weights = (
            own[:count] if own.is_cpu else own[:count].clone() for own in (targets, weights)
        )
        coarse = replace(self, node_weight=node_weight, blocks=blocks)
        return coarse._with_arcs(degree, targets, weights)

    def _plan_contraction(
        self, own_cluster: Tensor, num_clusters: int
    ) -> tuple[NodeBlocks, Iterable[tuple[Tensor, Edges]], int]:
        """Collective. Deal out the clusters so that each rank gets equally many of these arcs.

        Returns the clusters' owners, batches of rows' clusters and arcs, and how many arcs this
        rank can get. All arcs of one cluster are in batches with the same number, on every rank.
        """
        comm = self.blocks.comm
        num_batches = self.num_arcs // (comm.size * self.batch_arcs) + 1
        if num_batches == comm.size == 1:
            batches = ((own_cluster[rows], edges) for rows, edges in self.all_edges())
            return self.blocks, batches, len(self.target)
        arcs = self.blocks.sum(sum_by(own_cluster, self.indptr.diff(), num_clusters))
        run = arcs.cumsum(0).sub_(arcs).mul_(comm.size * num_batches) // (self.num_arcs + 1)
        first_runs = torch.arange(comm.size, device=self.device) * num_batches
        blocks = NodeBlocks(comm, torch.searchsorted(run, first_runs).tolist())
        batch, order = take(run.remainder_(num_batches).int(), own_cluster).sort(stable=True)
        split = order.split(batch.bincount(minlength=num_batches).tolist())
        batches = ((take(own_cluster, rows), self.edges_of(rows)) for rows in split)
        return blocks, batches, int(blocks.own(arcs).sum())

    def _with_arcs(self, degree: Tensor, target: Tensor, weight: Tensor) -> "TensorGraph":
        num_arcs = self.blocks.comm.sum(len(target))
        return TensorGraph(starts(degree), target, weight, self.node_weight, self.blocks, num_arcs)

    def _batch_starts(self, ends: Tensor) -> list[int]:
        """Where each batch but the first begins, given the running total of the rows' arcs."""
        limits = torch.arange(
            self.batch_arcs, len(self.target), self.batch_arcs, dtype=ends.dtype, device=self.device
        )
        return sorted({*torch.searchsorted(ends, limits).tolist()} - {0, len(ends)})
