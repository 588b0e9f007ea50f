"""The first partition, of the coarsest graph. It is small, so a native library makes it."""

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.effort import Effort
from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.native.libraries import libraries
from gpart_neo4j.partitioning.problem import Problem


def initial_partition(
    graph: TensorGraph, problem: Problem, effort: Effort, rng: Generator, threads: int
) -> Tensor:
    coarsest = _sparsify(graph, effort.arcs, rng).to_problem(problem.num_parts, problem.imbalance)
    with libraries(coarsest, threads) as native:
        if effort.initial == "metis":
            part = native.metis(rng.initial_seed())
        elif effort.initial == "mt":
            part = native.mtkahypar(rng.initial_seed())
        else:
            part = native.kaminpar(effort.initial, rng.initial_seed())
    return torch.as_tensor(part, device=graph.device).long()


def _sparsify(graph: TensorGraph, per_node: int, rng: Generator) -> TensorGraph:
    """Keep the edges that matter most to either end. A social graph coarsens to a dense one."""
    budget = per_node * graph.num_nodes
    if graph.num_arcs <= 1.5 * budget:
        return graph
    volume = sum_by(graph.source, graph.edge_weight, graph.num_nodes).float()
    luck = torch.rand(graph.num_nodes, generator=rng, device=graph.device)
    share = graph.edge_weight / take(volume, graph.source).minimum(take(volume, graph.target))
    share *= (take(luck, graph.source) + take(luck, graph.target)).frac_() + 1
    sample = share[:: graph.num_arcs // 10_000 + 1]
    return graph.keep(share >= sample.quantile(1 - budget / graph.num_arcs))
