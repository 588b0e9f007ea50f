"""The first partition, of the coarsest graph. It is small, so a native library makes it."""

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.problem import Problem

_ARCS_PER_NODE = 24


def initial_partition(graph: TensorGraph, problem: Problem, rng: Generator, threads: int) -> Tensor:
    """Partition the coarsest `graph` on the CPU, with the parts and imbalance of `problem`."""
    coarsest = _sparsify(graph, rng).to_problem(problem.num_parts, problem.imbalance)
    part, _ = portfolio.solve(coarsest, "fast", rng.initial_seed(), threads)
    return torch.as_tensor(part, device=graph.device).long()


def _sparsify(graph: TensorGraph, rng: Generator) -> TensorGraph:
    """Thin a dense graph, such as a coarsened social network, to about `_ARCS_PER_NODE`.

    An edge scores its weight over the smaller weighted degree of its ends, times a random factor
    from 1 to 2 that is the same for both of its arcs. The edges that score highest are kept.
    """
    budget = _ARCS_PER_NODE * graph.num_nodes
    if graph.num_arcs <= 1.5 * budget:
        return graph
    weighted_degree = sum_by(graph.source, graph.edge_weight, graph.num_nodes).float()
    noise = torch.rand(graph.num_nodes, generator=rng, device=graph.device)
    score = graph.edge_weight / take(weighted_degree, graph.source).minimum(
        take(weighted_degree, graph.target)
    )
    score *= (take(noise, graph.source) + take(noise, graph.target)).frac_() + 1
    sample = score[:: graph.num_arcs // 10_000 + 1]
    return graph.keep(score >= sample.quantile(1 - budget / graph.num_arcs))
