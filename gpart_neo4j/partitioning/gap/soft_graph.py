"""A partitioning problem on a device, for working with probabilities of parts.

Throughout this package a soft assignment `y`, and its logits, have the shape
(heads, parts, nodes). With the parts last, torch's softmax is twenty times slower on a CPU.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.partitioning.problem import Problem

TINY = 1e-12
"""A floor for divisors that are zero where there are no edges."""

_SPARE_ENTRIES = 20_000_000


@dataclass(frozen=True)
class SoftGraph:
    """Edge weights are scaled to a mean of 1, and node weights to a total of 1."""

    problem: Problem
    adj: GraphAdjacency
    share: Tensor
    """Each node's share of the total weight."""

    @classmethod
    def from_problem(cls, problem: Problem, device: torch.device) -> "SoftGraph":
        unit = problem.edge_weight.mean() if problem.num_edges else 1
        adjacency = problem.adjacency().astype(np.float32)
        adjacency.data /= np.float32(unit)
        share = problem.node_weight / problem.node_weight.sum()
        return cls(
            problem,
            GraphAdjacency(adjacency, [], device),
            share=torch.tensor(share, dtype=torch.float32, device=device),
        )

    @property
    def device(self) -> torch.device:
        return self.adj.device

    @property
    def degree(self) -> Tensor:
        """(nodes,)"""
        return self.adj.degree[:, 0]

    @property
    def target_load(self) -> float:
        """The load to aim under, in even shares: short of the limit, since rounding adds some."""
        return 1 + 0.9 * self.problem.imbalance

    def connection(self, y: Tensor) -> Tensor:
        """`A y`: the expected weight of each node's edges into each part."""
        return by_part(self.adj.sum(by_node(y)), self.problem.num_parts)

    def expected_cut(self, y: Tensor) -> Tensor:
        """The expected weight of the edges between parts, for each head."""
        return ((1 - y) * self.connection(y)).sum((1, 2)) / 2


def by_node(y: Tensor) -> Tensor:
    """(heads, parts, nodes) as (nodes, heads * parts), which layers and sparse products use."""
    return y.flatten(0, 1).T.contiguous()


def by_part(rows: Tensor, num_parts: int) -> Tensor:
    """The inverse of `by_node`."""
    return rows.T.contiguous().view(-1, num_parts, len(rows))


def affordable_heads(problem: Problem, wanted: int) -> int:
    """As many of the wanted heads as are cheap at this size, and at least one."""
    return max(1, min(wanted, _SPARE_ENTRIES // (problem.num_nodes * problem.num_parts)))
