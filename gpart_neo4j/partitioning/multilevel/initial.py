"""The first partition, of the coarsest graph. It is small, so a native library makes it."""

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.problem import Problem

_ARCS_PER_NODE = 24


def initial_partition(graph: TensorGraph, problem: Problem, rng: Generator, threads: int) -> Tensor:
    coarsest = _sparsify(graph, rng).to_problem(problem.num_parts, problem.imbalance)
    part, _ = portfolio.solve(coarsest, "fast", rng.initial_seed(), threads)
    return torch.as_tensor(part, device=graph.device).long()


def _sparsify(graph: TensorGraph, rng: Generator) -> TensorGraph:
    """Keep the edges that matter most to either end. A social graph coarsens to a dense one."""
    budget = _ARCS_PER_NODE * graph.num_nodes
    if graph.num_arcs <= 1.5 * budget:
        return graph
    volume = sum_by(graph.source, graph.edge_weight, graph.num_nodes).float()
    luck = torch.rand(graph.num_nodes, generator=rng, device=graph.device)
    share = graph.edge_weight / take(volume, graph.source).minimum(take(volume, graph.target))
    share *= (take(luck, graph.source) + take(luck, graph.target)).frac_() + 1
    sample = share[:: graph.num_arcs // 10_000 + 1]
    return graph.keep(share >= sample.quantile(1 - budget / graph.num_arcs))
