"""One trained network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import Scene
from gpart_neo4j.learning.input_transform import Inputs
from gpart_neo4j.learning.trainer import Check, infer, train
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.model_file import damaged
from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.loaders.loaders import Feed
from gpart_neo4j.nn.models import MODELS
from gpart_neo4j.nn.tensors import seeded

_SEEDS_PER_RANK = 1000


@dataclass(frozen=True)
class Member:
    """It lives on the host, and goes to the device when it is used."""

    recipe: Recipe
    inputs: Inputs
    weights: Sequence[Matrix]
    """In the order of the network's `state_dict`, so that no attribute's name is saved."""

    def __post_init__(self) -> None:
        if self.recipe.method not in MODELS:
            raise ValueError(f"there is no method {self.recipe.method!r}")

    @classmethod
    def fit(
        cls, scene: Scene, recipe: Recipe, validation: Validation, seed: int
    ) -> tuple["Member", Matrix, list[Check]]:
        """The member, its logits for every node, and how its training went."""
        inputs = Inputs.fit(scene, recipe)

        def attempt(scene: Scene) -> tuple[Member, Matrix, list[Check]]:
            with seeded(seed + _SEEDS_PER_RANK * scene.team.rank, scene.device):
                network, feed = _assemble(scene, recipe, inputs)
                history = train(network, feed, scene, recipe, validation)
            weights = [value.cpu().numpy() for value in network.state_dict().values()]
            return cls(recipe, inputs, weights), _all_logits(network, feed, scene), history

        return scene.within_memory(attempt)

    def logits(self, scene: Scene) -> Matrix:
        def attempt(scene: Scene) -> Matrix:
            with seeded(0, scene.device):  # Initial weights are drawn only to be replaced.
                network, feed = _assemble(scene, self.recipe, self.inputs)
            _load(network, self.weights)
            return _all_logits(network, feed, scene)

        return scene.within_memory(attempt)


def _assemble(scene: Scene, recipe: Recipe, inputs: Inputs) -> tuple[nn.Module, Feed]:
    feed, shape = inputs.feed(scene, recipe)
    with scene.device:
        return MODELS[recipe.method](shape, recipe), feed


def _load(network: nn.Module, weights: Sequence[Matrix]) -> None:
    slots = network.state_dict().values()
    if [slot.shape for slot in slots] != [array.shape for array in weights]:
        raise damaged("the model", "its weights do not fit its network")
    for slot, array in zip(slots, weights, strict=True):
        slot.copy_(torch.tensor(array, device=slot.device))


def _all_logits(network: nn.Module, feed: Feed, scene: Scene) -> Matrix:
    batches = feed.covering(np.arange(scene.num_nodes))
    logits: Matrix = infer(network, batches, scene.num_nodes).cpu().numpy()
    return logits
