"""Trained models, which cut unseen graphs with no gradient step."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Indices, Matrix
from gpart_neo4j.model_file import damaged
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.nn.weights import load_weights
from gpart_neo4j.partitioning.gap.annealer import MIN_NODES, WEIGHTS_SHAPE, anneal
from gpart_neo4j.partitioning.gap.decoding import best_cut
from gpart_neo4j.partitioning.gap.inputs import FeatureProjection
from gpart_neo4j.partitioning.gap.levels import hierarchy
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph, affordable_heads
from gpart_neo4j.partitioning.problem import Problem

_STARTS = 8
_SURVIVAL = 0.6


@dataclass(frozen=True, eq=False)
class GapModel(ABC):
    """A trained model. It is kept on the host between cuts."""

    settings: GapSettings
    history: Sequence[float]
    """The loss in each epoch of training."""

    @abstractmethod
    def cut(
        self, problem: Problem, features: Matrix | None, device: torch.device, seed: int
    ) -> Indices:
        """The model's own answer, decoded with capacities and not refined."""


@dataclass(frozen=True, eq=False)
class FeatureModel(GapModel):
    """The paper's network, for graphs whose nodes have the features that it was trained on."""

    num_parts: int
    projection: FeatureProjection
    weights: Sequence[Matrix]

    def __post_init__(self) -> None:
        scales = self.projection.standardization
        _require_finite(*self.weights, self.projection.basis, scales.center, scales.scale)

    def cut(
        self, problem: Problem, features: Matrix | None, device: torch.device, seed: int
    ) -> Indices:
        if problem.num_parts != self.num_parts:
            raise UsageError(
                f"the model was trained on node features for {self.num_parts} parts, not "
                f"{problem.num_parts}. Change `parts`, or train a model with no features."
            )
        width = len(self.projection.basis)
        if features is None or features.shape[1] != width:
            raise UsageError(
                f"the model was trained on {width} features per node, and this graph gives "
                f"{'none' if features is None else features.shape[1]}. "
                "Name the same `feature_properties` as in training."
            )
        graph = SoftGraph.from_problem(problem, device)
        return best_cut(
            graph, self._network(device).infer(graph, self.projection(features, device))
        )

    def _network(self, device: torch.device) -> GapNetwork:
        with seeded(0, device), device:  # Initial weights are drawn only to be replaced.
            network = GapNetwork(self.projection.basis.shape[1], self.num_parts, self.settings)
        try:
            load_weights(network, self.weights)
        except ValueError as error:
            raise damaged("the model", str(error)) from error
        return network


@dataclass(frozen=True, eq=False)
class StructureModel(GapModel):
    """The annealer, for any graph and any number of parts. It reads no features."""

    weights: Matrix

    def __post_init__(self) -> None:
        _require_finite(self.weights.reshape(WEIGHTS_SHAPE))

    def cut(
        self, problem: Problem, features: Matrix | None, device: torch.device, seed: int
    ) -> Indices:
        levels = hierarchy(problem, device, seed, MIN_NODES)
        heads = affordable_heads(problem, _STARTS)
        shape = (heads, problem.num_parts, levels[0].graph.problem.num_nodes)
        generator = torch.Generator(device).manual_seed(seed)
        noise = torch.randn(shape, generator=generator, device=device)
        weights = torch.tensor(self.weights, dtype=torch.float32, device=device)
        logits = anneal(levels, weights.expand(heads, *WEIGHTS_SHAPE), noise, _SURVIVAL)
        return best_cut(levels[-1].graph, logits)


def _require_finite(*arrays: NDArray[Any]) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("some weights are not finite")
