"""An undirected, weighted graph as tensors on one device."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.partitioning.multilevel.segments import positions, sum_by, sum_by_pair, take
from gpart_neo4j.partitioning.problem import Problem


class Edges(NamedTuple):
    """The m arcs that leave some nodes, each [m]. `row` is the source's index among those nodes."""

    row: Tensor
    target: Tensor
    weight: Tensor


@dataclass(frozen=True)
class TensorGraph:
    """A graph in CSR form, in which each edge is two arcs, one from each end."""

    degree: Tensor
    """[num_nodes], int64: the number of arcs that leave each node."""
    target: Tensor
    """[num_arcs], int64: the node at which each arc ends. Arcs are sorted by their source."""
    edge_weight: Tensor
    """[num_arcs], int32."""
    node_weight: Tensor
    """[num_nodes], int64."""

    @classmethod
    def from_problem(cls, problem: Problem, device: torch.device) -> "TensorGraph":
        return cls(
            torch.as_tensor(problem.indptr, device=device).diff(),
            torch.as_tensor(problem.neighbors, device=device).long(),
            torch.as_tensor(problem.edge_weight, device=device),
            torch.as_tensor(problem.node_weight, device=device).long(),
        )

    def to_problem(self, num_parts: int, imbalance: float) -> Problem:
        arrays = (self.indptr, self.target.int(), self.edge_weight, self.node_weight.int())
        indptr, target, edge_weight, node_weight = (array.cpu().numpy() for array in arrays)
        return Problem(indptr, target, edge_weight, node_weight, num_parts, imbalance)

    @property
    def device(self) -> torch.device:
        return self.degree.device

    @property
    def num_nodes(self) -> int:
        return len(self.degree)

    @property
    def num_arcs(self) -> int:
        """Twice the number of edges."""
        return len(self.target)

    @cached_property
    def indptr(self) -> Tensor:
        """[num_nodes + 1]: where each node's arcs begin."""
        return torch.cat([self.degree.new_zeros(1), self.degree.cumsum(0)])

    @cached_property
    def source(self) -> Tensor:
        """[num_arcs]: the node at which each arc starts."""
        return torch.repeat_interleave(self.degree, output_size=self.num_arcs)

    def edges_of(self, nodes: Tensor) -> Edges:
        degree = take(self.degree, nodes)
        row = torch.repeat_interleave(degree)
        shift = take(self.indptr, nodes).sub_(degree.cumsum(0)).add_(degree)
        arc = take(shift, row).add_(torch.arange(len(row), device=self.device))
        return Edges(row, take(self.target, arc), take(self.edge_weight, arc))

    def crossing(self, label: Tensor) -> Tensor:
        """A mask [num_arcs] of the arcs whose ends differ in `label` [num_nodes]."""
        return take(label, self.source) != take(label, self.target)

    def keep(self, mask: Tensor) -> "TensorGraph":
        """The graph with only the arcs in `mask` [num_arcs], which must agree on an edge's arcs."""
        arcs = positions(mask)
        degree = take(self.source, arcs).bincount(minlength=self.num_nodes)
        return TensorGraph(
            degree, take(self.target, arcs), take(self.edge_weight, arcs), self.node_weight
        )

    def contract(self, cluster: Tensor, num_clusters: int) -> "TensorGraph":
        """Merge the nodes of each `cluster` [num_nodes] into one, and add up parallel edges."""
        source, target = take(cluster, self.source), take(cluster, self.target)
        arcs = positions(source != target)
        source, target, weight = sum_by_pair(
            take(source, arcs), take(target, arcs), take(self.edge_weight, arcs), num_clusters
        )
        node_weight = sum_by(cluster, self.node_weight, num_clusters)
        return TensorGraph(source.bincount(minlength=num_clusters), target, weight, node_weight)
