"""The multilevel scheme."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Generator, Tensor

from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.partitioning.multilevel.assignment import Anchors, Assignment
from gpart_neo4j.partitioning.multilevel.coarsening import Level, coarsen
from gpart_neo4j.partitioning.multilevel.effort import EFFORTS, Effort
from gpart_neo4j.partitioning.multilevel.initial import initial_partition
from gpart_neo4j.partitioning.multilevel.jet import jet
from gpart_neo4j.partitioning.multilevel.segments import sum_by, take
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem

_PRICE_STEPS = 16
_BUDGET_FOR_CYCLES = 0.04
"""For a smaller share of moves, coarsening pays only on a graph of under `_CHEAP_CYCLES` edges."""
_CHEAP_CYCLES = 300_000
_MIN_NODES = 2000
_NODES_PER_PART, _NODES_PER_PART_IN_CYCLES = 50, 20
_COARSE_DARING, _FINE_DARING = 0.75, 0.25


@torch.inference_mode()
def partition(
    problem: Problem, quality: str, device: torch.device, seed: int, threads: int
) -> Indices:
    """Shrink the graph, cut the small one, then refine the cut on the way back up."""
    effort, rng = EFFORTS[quality], Generator(device).manual_seed(seed)
    graph = TensorGraph.from_problem(problem, device)
    size = max(_MIN_NODES, _NODES_PER_PART * problem.num_parts)
    levels = coarsen(graph, size, rng)
    part = initial_partition(levels[-1].coarse if levels else graph, problem, rng, threads)
    part = _uncoarsen(graph, levels, part, problem, effort, rng)
    for _ in range(effort.cycles):
        part = _cycle(graph, part, problem, effort, rng)
    return _to_host(part)


@torch.inference_mode()
def refine(problem: Problem, start: Indices, device: torch.device, seed: int) -> Indices:
    """Improve any assignment by local search on the graph itself. A valid one gets no worse."""
    graph = TensorGraph.from_problem(problem, device)
    part = torch.as_tensor(start, device=device).long()
    rng = Generator(device).manual_seed(seed)
    return _to_host(_uncoarsen(graph, [], part, problem, EFFORTS["best"], rng))


@torch.inference_mode()
def adapt(
    problem: Problem,
    start: Indices,
    old: Indices,
    is_pinned: Mask,
    budget: int,
    device: torch.device,
    seed: int,
) -> Indices:
    """Refine with a price on leaving the `old` part, raised until the moves fit the budget.

    A pinned node has the highest price from the start, so that it leaves only to restore balance.
    """
    if not budget and not problem.fitness(start)[0]:
        return start
    graph = TensorGraph.from_problem(problem, device)
    # Finer units, so that a move can cost less than an edge.
    total = int(problem.edge_weight.sum())
    steps = max(1, min(_PRICE_STEPS, 2**30 // (total or 1)))
    graph = replace(graph, edge_weight=graph.edge_weight * steps)
    part, home = (torch.as_tensor(values, device=device).long() for values in (start, old))
    had_part, is_anchored = home >= 0, (home >= 0) & (home < problem.num_parts)
    home = home.where(is_anchored, 0)
    rng, effort = Generator(device).manual_seed(seed), EFFORTS["balanced"]
    price = max(1, total * steps // problem.num_nodes // 64)
    ceiling = min(2**30, 2 * steps * int(problem.adjacency().sum(axis=1).max()))
    moved, pinned = problem.num_nodes + 1, torch.as_tensor(is_pinned, device=device)
    while True:
        anchors = Anchors(home, (is_anchored.int() * price).masked_fill_(pinned, ceiling))
        if budget > _BUDGET_FOR_CYCLES * problem.num_nodes or problem.num_edges < _CHEAP_CYCLES:
            part = _cycle(graph, part, problem, effort, rng, anchors)
        state = Assignment(graph, part, problem.num_parts, anchors)
        part = jet(state, problem.capacity, _COARSE_DARING, effort, rng)
        before, moved = moved, int((had_part & ((part != home) | ~is_anchored)).sum())
        if moved <= budget or price >= ceiling:
            return _to_host(part)
        price = min(ceiling, price * (2 if 0.8 * before > moved > 0 and moved < 2 * budget else 4))


def _cycle(
    graph: TensorGraph,
    part: Tensor,
    problem: Problem,
    effort: Effort,
    rng: Generator,
    anchors: Anchors | None = None,
) -> Tensor:
    """A V-cycle: coarsen within the parts, so that refinement can move whole clusters."""
    kind = part * problem.num_parts + anchors.home if anchors else part
    levels = coarsen(graph, _NODES_PER_PART_IN_CYCLES * problem.num_parts, rng, kind)
    anchored = [anchors]
    for level in levels:
        part = level.restrict(part)
        if anchors:
            price = sum_by(level.cluster, anchors.price.long(), len(part)).clamp_(max=2**30)
            anchors = Anchors(level.restrict(anchors.home), price.int())
        anchored.append(anchors)
    return _uncoarsen(graph, levels, part, problem, effort, rng, anchored)


def _uncoarsen(
    graph: TensorGraph,
    levels: list[Level],
    part: Tensor,
    problem: Problem,
    effort: Effort,
    rng: Generator,
    anchored: Sequence[Anchors | None] = (),
) -> Tensor:
    """Refine on each level, coarsest first. This empties `levels`, to free each once it is done."""

    def refined(on: TensorGraph, start: Tensor, daring: float) -> Tensor:
        state = Assignment(
            on, start, problem.num_parts, anchored[len(levels)] if anchored else None
        )
        return jet(state, problem.capacity, daring, effort, rng)

    while levels:
        part = take(refined(levels[-1].coarse, part, _COARSE_DARING), levels.pop().cluster)
    return refined(graph, part, _FINE_DARING)


def _to_host(part: Tensor) -> Indices:
    result: Indices = part.int().cpu().numpy()
    return result
