"""A graph and its coarser copies, in the order in which GAP works through them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph
from gpart_neo4j.partitioning.multilevel.coarsening import coarsen
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem

_NODES_PER_PART = 25


@dataclass(frozen=True)
class Level:
    graph: SoftGraph
    parent: Tensor
    """Where each node lies in the level before. In the first level, the node itself."""


def single_level(problem: Problem, device: torch.device) -> Level:
    """The graph with nothing coarser before it."""
    identity = torch.arange(problem.num_nodes, device=device)
    return Level(SoftGraph.from_problem(problem, device), identity)


def hierarchy(problem: Problem, device: torch.device, seed: int, min_nodes: int) -> list[Level]:
    """The coarsest copy, of about `min_nodes` nodes or more, first, and the graph itself last."""
    size = max(min_nodes, _NODES_PER_PART * problem.num_parts)
    generator = torch.Generator(device).manual_seed(seed)
    steps = coarsen(TensorGraph.from_problem(problem, device), size, generator)[::-1]
    problems = [step.coarse.to_problem(problem.num_parts, problem.imbalance) for step in steps]
    coarsest, *finer = *problems, problem
    return [single_level(coarsest, device)] + [
        Level(SoftGraph.from_problem(fine, device), step.cluster.long())
        for fine, step in zip(finer, steps, strict=True)
    ]


def pool(levels: list[Level], x: Tensor) -> list[Tensor]:
    """A row for each node of each level: the mean of the rows of `x` that the node stands for."""
    means = [x]
    for fine, coarse in zip(levels[:0:-1], levels[-2::-1], strict=True):
        total = x.new_zeros(coarse.graph.problem.num_nodes, x.shape[1])
        total.index_add_(0, fine.parent, means[0] * fine.graph.share[:, None])
        means.insert(0, total / coarse.graph.share[:, None])
    return means
