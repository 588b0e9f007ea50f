"""GAP trained on the very graph that it cuts."""

import math
from dataclasses import replace

import torch

from gpart_neo4j.graph import Indices, Matrix
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.partitioning.gap.decoding import best_cut
from gpart_neo4j.partitioning.gap.inputs import FeatureScaling, coordinates
from gpart_neo4j.partitioning.gap.levels import Level, hierarchy, pool, single_level
from gpart_neo4j.partitioning.gap.losses import LOSSES
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import affordable_heads
from gpart_neo4j.partitioning.gap.training import Course, Example, fit
from gpart_neo4j.partitioning.problem import Problem

_MELT, _REHEAT, _WARM = 0.95, 0.8, 0.65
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
        network = GapNetwork(inputs[0].shape[1], problem.num_parts, settings, device)
    loss = LOSSES[settings.loss]()
    free_logits = network.blank_logits(levels[0].graph) if settings.free_logits else None
    for level, x, course in zip(levels, inputs, _courses(len(levels), settings), strict=True):
        if free_logits is not None:
            free_logits = free_logits.detach()[level.parent]
        fit(network, [Example(level.graph, x, loss, free_logits)], course, settings, generator)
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
        scaling = FeatureScaling.fit([graph], [features])
        x = torch.cat([x, scaling(features, graph.device)], dim=1)
    return pool(levels, x)


def _courses(num_levels: int, settings: GapSettings) -> list[Course]:
    """Only the last level cools fully: before it, boundaries must stay soft enough to move."""
    if num_levels == 1:
        return [Course(settings.epochs)]
    first = Course(settings.epochs, first_heat=_MELT, last_heat=_WARM)
    between = Course(math.ceil(settings.epochs / 6), first_heat=_REHEAT, last_heat=_WARM)
    last = Course(math.ceil(settings.epochs / 3), first_heat=_REHEAT)
    return [first, *[between] * (num_levels - 2), last]
