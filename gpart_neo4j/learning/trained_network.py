"""One trained network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.input_transform import InputTransform
from gpart_neo4j.learning.trainer import EpochLog, infer, train
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.model_file import damaged
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.loaders import Loader
from gpart_neo4j.nn.models import MODELS
from gpart_neo4j.nn.reproducibility import seeded

_SEEDS_PER_RANK = 1000


@dataclass(frozen=True)
class TrainedNetwork:
    """It lives on the host, and goes to the device when it is used."""

    hparams: Hyperparameters
    inputs: InputTransform
    weights: Sequence[Matrix]
    """In the order of the network's `state_dict`, so that no attribute's name is saved."""

    def __post_init__(self) -> None:
        if self.hparams.method not in MODELS:
            raise ValueError(f"there is no method {self.hparams.method!r}")

    @classmethod
    def fit(
        cls, data: TrainingData, hparams: Hyperparameters, validation: Validation, seed: int
    ) -> tuple["TrainedNetwork", Matrix, list[EpochLog]]:
        """The member, its logits for every node, and how its training went."""
        inputs = InputTransform.fit(data, hparams)

        def attempt(data: TrainingData) -> tuple[TrainedNetwork, Matrix, list[EpochLog]]:
            with seeded(seed + _SEEDS_PER_RANK * data.comm.rank, data.device):
                network, loader = _assemble(data, hparams, inputs)
                history = train(network, loader, data, hparams, validation)
            weights = [value.cpu().numpy() for value in network.state_dict().values()]
            return cls(hparams, inputs, weights), _all_logits(network, loader, data), history

        return data.within_memory(attempt)

    def logits(self, data: TrainingData) -> Matrix:
        def attempt(data: TrainingData) -> Matrix:
            with seeded(0, data.device):  # Initial weights are drawn only to be replaced.
                network, loader = _assemble(data, self.hparams, self.inputs)
            _load(network, self.weights)
            return _all_logits(network, loader, data)

        return data.within_memory(attempt)


def _assemble(
    data: TrainingData, hparams: Hyperparameters, inputs: InputTransform
) -> tuple[nn.Module, Loader]:
    loader, shape = inputs.loader(data, hparams)
    with data.device:
        return MODELS[hparams.method](shape, hparams), loader


def _load(network: nn.Module, weights: Sequence[Matrix]) -> None:
    slots = network.state_dict().values()
    if [slot.shape for slot in slots] != [array.shape for array in weights]:
        raise damaged("the model", "its weights do not fit its network")
    for slot, array in zip(slots, weights, strict=True):
        slot.copy_(torch.tensor(array, device=slot.device))


def _all_logits(network: nn.Module, loader: Loader, data: TrainingData) -> Matrix:
    batches = loader.covering(np.arange(data.num_nodes))
    logits: Matrix = infer(network, batches, data.num_nodes).cpu().numpy()
    return logits
