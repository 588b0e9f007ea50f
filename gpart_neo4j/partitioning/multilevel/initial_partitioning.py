"""The first partition, of the coarsest graph. It is small, so a native library makes it."""

from dataclasses import replace

import torch
from torch import Generator, Tensor

from gpart_neo4j.partitioning.multilevel.segments import take
from gpart_neo4j.partitioning.multilevel.tensor_graph import Edges, TensorGraph
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.weights import quantize

_ARCS_PER_NODE = 24
_SAMPLE_ARCS = 10_000


def initial_partition(graph: TensorGraph, problem: Problem, rng: Generator, threads: int) -> Tensor:
    """Collective. Partition the coarsest `graph` on the first rank's CPU, as `problem` asks."""
    coarsest = _sparsify(graph, rng).to_problem(problem.num_parts, problem.imbalance)
    if coarsest.edge_weight.sum() >= 2**31:  # Several ranks can hold more than a library can add.
        coarsest = replace(coarsest, edge_weight=quantize(coarsest.edge_weight.astype(float)))
    part = graph.blocks.comm.broadcast(
        lambda: portfolio.solve(coarsest, "fast", rng.initial_seed(), threads)[0]
    )
    return torch.as_tensor(part, device=graph.device).long()


def _sparsify(graph: TensorGraph, rng: Generator) -> TensorGraph:
    """Thin a dense graph, such as a coarsened social network, to about `_ARCS_PER_NODE`.

    An edge scores its weight over the smaller weighted degree of its ends, times a random factor
    from 1 to 2 that is the same for both of its arcs. The edges that score highest are kept.
    """
    budget = _ARCS_PER_NODE * graph.num_nodes
    if graph.num_arcs <= 1.5 * budget:
        return graph
    noise = torch.rand(graph.num_nodes, generator=rng, device=graph.device)
    # Both ends of an edge must see the same values, whichever ranks they are on.
    degree, noise = graph.blocks.all_gather(
        graph.weighted_degree().float(), graph.blocks.own(noise)
    )

    def score(rows: slice, edges: Edges) -> Tensor:
        smaller = graph.at_sources(degree, rows, edges).minimum(take(degree, edges.target))
        factor = (graph.at_sources(noise, rows, edges) + take(noise, edges.target)).frac_() + 1
        return edges.weight / smaller * factor

    comm, stride, pieces = graph.blocks.comm, graph.num_arcs // _SAMPLE_ARCS + 1, []
    before = sum(comm.all_gather(len(graph.target))[: comm.rank])
    for rows, edges in graph.all_edges():
        pieces.append(score(rows, Edges(*(own[-before % stride :: stride] for own in edges))))
        before += len(edges.row)
    (sample,) = graph.blocks.all_gather(torch.cat(pieces))
    threshold = sample.quantile(1 - budget / graph.num_arcs)
    return graph.keep(lambda rows, edges: score(rows, edges) >= threshold)
