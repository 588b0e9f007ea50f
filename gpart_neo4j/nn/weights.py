"""A network's weights as plain arrays, for saving."""

from collections.abc import Sequence

import torch
from torch import nn

from gpart_neo4j.graph import Matrix


def weights_of(network: nn.Module) -> list[Matrix]:
    """In the order of the `state_dict`, so that a file does not depend on attributes' names."""
    return [value.cpu().numpy() for value in network.state_dict().values()]


def load_weights(network: nn.Module, weights: Sequence[Matrix]) -> None:
    """The inverse of `weights_of`. Raises `ValueError` if the shapes differ."""
    slots = network.state_dict().values()
    if [slot.shape for slot in slots] != [array.shape for array in weights]:
        raise ValueError("its weights do not fit its network")
    for slot, array in zip(slots, weights, strict=True):
        slot.copy_(torch.tensor(array, device=slot.device))
