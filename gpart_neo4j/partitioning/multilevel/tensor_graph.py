"""A problem's graph on a device."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gpart_neo4j.partitioning.multilevel.segments import positions, sum_by, sum_by_pair, take
from gpart_neo4j.partitioning.problem import Problem


class Edges(NamedTuple):
    """The edges of some nodes. `row` is the position of an edge's source among those nodes."""

    row: Tensor
    target: Tensor
    weight: Tensor


@dataclass(frozen=True)
class TensorGraph:
    """CSR, with each edge listed from both ends. Edge weights are int32, and all else int64."""

    degree: Tensor
    """How many edges each node has."""
    target: Tensor
    edge_weight: Tensor
    node_weight: Tensor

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
        return torch.cat([self.degree.new_zeros(1), self.degree.cumsum(0)])

    @cached_property
    def source(self) -> Tensor:
        return torch.repeat_interleave(self.degree, output_size=self.num_arcs)

    def edges_of(self, nodes: Tensor) -> Edges:
        degree = take(self.degree, nodes)
        row = torch.repeat_interleave(degree)
        shift = take(self.indptr, nodes).sub_(degree.cumsum(0)).add_(degree)
        arc = take(shift, row).add_(torch.arange(len(row), device=self.device))
        return Edges(row, take(self.target, arc), take(self.edge_weight, arc))

    def crossing(self, label: Tensor) -> Tensor:
        """Which arcs join nodes with different labels."""
        return take(label, self.source) != take(label, self.target)

    def keep(self, mask: Tensor) -> "TensorGraph":
        """Only the arcs of a symmetric `mask`."""
        arcs = positions(mask)
        degree = take(self.source, arcs).bincount(minlength=self.num_nodes)
        return TensorGraph(
            degree, take(self.target, arcs), take(self.edge_weight, arcs), self.node_weight
        )

    def contract(self, cluster: Tensor, num_clusters: int) -> "TensorGraph":
        """A node for each cluster, and an edge for all those between two clusters."""
        source, target = take(cluster, self.source), take(cluster, self.target)
        arcs = positions(source != target)
        source, target, weight = sum_by_pair(
            take(source, arcs), take(target, arcs), take(self.edge_weight, arcs), num_clusters
        )
        node_weight = sum_by(cluster, self.node_weight, num_clusters)
        return TensorGraph(source.bincount(minlength=num_clusters), target, weight, node_weight)
