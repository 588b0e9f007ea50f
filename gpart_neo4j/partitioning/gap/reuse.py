"""GAP trained on some graphs, to cut others."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Matrix
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.nn.weights import weights_of
from gpart_neo4j.partitioning.gap.annealer import MIN_NODES
from gpart_neo4j.partitioning.gap.evolution import evolve
from gpart_neo4j.partitioning.gap.inputs import FeatureProjection
from gpart_neo4j.partitioning.gap.levels import hierarchy
from gpart_neo4j.partitioning.gap.losses import LOSSES
from gpart_neo4j.partitioning.gap.model import FeatureModel, GapModel, StructureModel
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph, affordable_heads
from gpart_neo4j.partitioning.gap.training import Schedule, TrainingGraph, fit
from gpart_neo4j.partitioning.problem import Problem

_DISTILLATION = 0.03


def train(
    graphs: Sequence[tuple[Problem, Matrix | None]],
    settings: GapSettings,
    device: torch.device,
    seed: int,
) -> GapModel:
    """A `FeatureModel` if the graphs have node features, and a `StructureModel` if not."""
    if not graphs:
        raise UsageError("there is no graph to train on.")
    problems = [problem for problem, _ in graphs]
    if len({None if x is None else x.shape[1] for _, x in graphs}) > 1:
        raise UsageError("the graphs differ in how many features their `feature_properties` give.")
    if features := [x for _, x in graphs if x is not None]:
        return _train_network(problems, features, settings, device, seed)
    return _train_annealer(problems, settings, device, seed)


def _train_network(
    problems: list[Problem],
    features: list[Matrix],
    settings: GapSettings,
    device: torch.device,
    seed: int,
) -> FeatureModel:
    """Free logits lead the network out of poor minima, and are dropped afterwards."""
    num_parts = problems[0].num_parts
    if any(problem.num_parts != num_parts for problem in problems):
        raise UsageError("a model that reads node features is trained for one value of `parts`.")
    heads = min(affordable_heads(problem, settings.heads) for problem in problems)
    settings = replace(settings, heads=heads)
    graphs = [SoftGraph.from_problem(problem, device) for problem in problems]
    schedule = Schedule(settings.epochs, input_dropout=settings.dropout, distillation=_DISTILLATION)
    with seeded(seed, device):
        projection = FeatureProjection.fit(graphs, features)
        with device:
            network = GapNetwork(projection.basis.shape[1], num_parts, settings)
        training_graphs = [
            TrainingGraph(
                graph,
                projection(x, device),
                LOSSES[settings.loss](),
                network.zero_logits(graph) if settings.free_logits else None,
            )
            for graph, x in zip(graphs, features, strict=True)
        ]
        generator = torch.Generator(device).manual_seed(seed)
        history = fit(network, training_graphs, schedule, settings, generator)
    return FeatureModel(settings, history, num_parts, projection, weights_of(network))


def _train_annealer(
    problems: list[Problem], settings: GapSettings, device: torch.device, seed: int
) -> StructureModel:
    if settings.loss == "paper":
        raise UsageError(
            "the paper's network carries to other graphs only through node features. "
            "Name `feature_properties`, or leave the `preset` and the loss at their defaults."
        )
    hierarchies = [hierarchy(problem, device, seed, MIN_NODES) for problem in problems]
    weights, history = evolve(hierarchies, settings, torch.Generator(device).manual_seed(seed))
    return StructureModel(settings, history, weights.cpu().numpy())
