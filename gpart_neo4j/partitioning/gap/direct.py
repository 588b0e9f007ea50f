"""GAP trained on the very graph that it cuts."""

import math
from dataclasses import replace

import torch

from gpart_neo4j.graph import Indices, Matrix
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.partitioning.gap.decoding import best_cut
from gpart_neo4j.partitioning.gap.inputs import FeatureProjection, coordinates
from gpart_neo4j.partitioning.gap.levels import Level, hierarchy, pool, single_level
from gpart_neo4j.partitioning.gap.losses import LOSSES
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import affordable_heads
from gpart_neo4j.partitioning.gap.training import Schedule, TrainingGraph, fit
from gpart_neo4j.partitioning.problem import Problem

# Temperatures: where the coarsest level starts, where each finer one does, and where all but the
# last one end.
_HOTTEST, _REHEATED, _WARM = 0.95, 0.8, 0.65
_MIN_NODES = 1000


def cut_by_training(
    problem: Problem,
    features: Matrix | None,
    settings: GapSettings,
    device: torch.device,
    seed: int,
) -> Indices:
    """Train one network on ever finer copies of the graph, and decode its last answer."""
    settings = replace(settings, heads=affordable_heads(problem, settings.heads))
    generator = torch.Generator(device).manual_seed(seed)
    levels = (
        hierarchy(problem, device, seed, _MIN_NODES)
        if settings.coarsen
        else [single_level(problem, device)]
    )
    with seeded(seed, device):
        inputs = _inputs(levels, features, generator)
        with device:
            network = GapNetwork(inputs[0].shape[1], problem.num_parts, settings)
    loss = LOSSES[settings.loss]()
    free_logits = network.zero_logits(levels[0].graph) if settings.free_logits else None
    for level, x, schedule in zip(levels, inputs, _schedules(len(levels), settings), strict=True):
        if free_logits is not None:
            free_logits = free_logits.detach()[level.parent]
        own = TrainingGraph(level.graph, x, loss, free_logits)
        fit(network, [own], schedule, settings, generator)
    graph = levels[-1].graph
    return best_cut(graph, network.infer(graph, inputs[-1], free_logits))


def _inputs(
    levels: list[Level], features: Matrix | None, generator: torch.Generator
) -> list[torch.Tensor]:
    """The network's inputs at each level. Long-range structure is easiest to find at the first."""
    graph = levels[-1].graph
    x = coordinates(levels[0].graph, generator)
    for level in levels:
        x = x[level.parent]
    if features is not None:
        projection = FeatureProjection.fit([graph], [features])
        x = torch.cat([x, projection(features, graph.device)], dim=1)
    return pool(levels, x)


def _schedules(num_levels: int, settings: GapSettings) -> list[Schedule]:
    """Only the last level cools fully: before it, boundaries must stay soft enough to move."""
    if num_levels == 1:
        return [Schedule(settings.epochs)]
    first = Schedule(settings.epochs, first_temperature=_HOTTEST, last_temperature=_WARM)
    between = Schedule(
        math.ceil(settings.epochs / 6), first_temperature=_REHEATED, last_temperature=_WARM
    )
    last = Schedule(math.ceil(settings.epochs / 3), first_temperature=_REHEATED)
    return [first, *[between] * (num_levels - 2), last]
