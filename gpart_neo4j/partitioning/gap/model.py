"""Trained models, which cut unseen graphs with no gradient step."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Indices, Matrix
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.partitioning.gap.annealer import MIN_NODES, WEIGHTS_SHAPE, anneal
from gpart_neo4j.partitioning.gap.decoding import best_cut
from gpart_neo4j.partitioning.gap.inputs import FeatureScaling
from gpart_neo4j.partitioning.gap.levels import hierarchy
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import DAMAGED, GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph, affordable_heads
from gpart_neo4j.partitioning.problem import Problem

Arrays = dict[str, NDArray[Any]]

_STARTS = 8
_SURVIVAL = 0.6


@dataclass(frozen=True, eq=False)
class GapModel(ABC):
    """A model lives on the host, and goes to a device for each cut."""

    kind: ClassVar[str]

    settings: GapSettings
    history: list[float]
    """The loss in each epoch of training."""

    @abstractmethod
    def cut(
        self, problem: Problem, features: Matrix | None, device: torch.device, seed: int
    ) -> Indices:
        """The model's own answer, decoded with capacities and not refined."""

    @abstractmethod
    def to_arrays(self) -> tuple[Arrays, dict[str, Any]]:
        """The weights, and a description that JSON can hold."""

    @staticmethod
    def from_arrays(arrays: Arrays, description: Mapping[str, Any]) -> "GapModel":
        """The inverse of `to_arrays`. A model may come from anywhere, so it is checked."""
        try:
            settings, history = GapSettings.of_model(description), description["history"]
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("some weights are not finite")
            if description["kind"] == StructureModel.kind:
                return StructureModel(settings, history, arrays["annealer"].reshape(WEIGHTS_SHAPE))
            weights = dict(arrays)
            scaling = FeatureScaling(*map(weights.pop, ("mean", "deviation", "basis")))
            model = FeatureModel(settings, history, description["parts"], scaling, weights)
            model.network(torch.device("cpu"))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(DAMAGED) from error
        return model

    def _description(self) -> dict[str, Any]:
        return {"kind": self.kind, "settings": asdict(self.settings), "history": self.history}


@dataclass(frozen=True, eq=False)
class FeatureModel(GapModel):
    """The paper's network, for graphs whose nodes have the features that it was trained on."""

    kind = "features"

    num_parts: int
    scaling: FeatureScaling
    weights: Arrays

    def cut(
        self, problem: Problem, features: Matrix | None, device: torch.device, seed: int
    ) -> Indices:
        if problem.num_parts != self.num_parts:
            raise UsageError(
                f"the model was trained on node features for {self.num_parts} parts, not "
                f"{problem.num_parts}. Change `parts`, or train a model with no features."
            )
        width = len(self.scaling.mean)
        if features is None or features.shape[1] != width:
            raise UsageError(
                f"the model was trained on {width} features per node, and this graph gives "
                f"{'none' if features is None else features.shape[1]}. "
                "Name the same `feature_properties` as in training."
            )
        graph = SoftGraph.from_problem(problem, device)
        return best_cut(graph, self.network(device).infer(graph, self.scaling(features, device)))

    def network(self, device: torch.device) -> GapNetwork:
        with seeded(0, device):  # Initial weights are drawn only to be replaced.
            network = GapNetwork(self.scaling.basis.shape[1], self.num_parts, self.settings, device)
        state = {name: torch.tensor(array, device=device) for name, array in self.weights.items()}
        network.load_state_dict(state)
        return network

    def to_arrays(self) -> tuple[Arrays, dict[str, Any]]:
        sizes = {"parts": self.num_parts, "features": len(self.scaling.mean)}
        return self.weights | asdict(self.scaling), self._description() | sizes


@dataclass(frozen=True, eq=False)
class StructureModel(GapModel):
    """The annealer, for any graph and any number of parts. It reads no features."""

    kind = "structure"

    weights: Matrix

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

    def to_arrays(self) -> tuple[Arrays, dict[str, Any]]:
        return {"annealer": self.weights}, self._description()
