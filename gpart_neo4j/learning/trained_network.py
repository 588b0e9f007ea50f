"""One trained network, and how it predicts."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.inputs.batching import Loaders
from gpart_neo4j.learning.inputs.builder import InputBuilder, InputTransform
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.task import Task
from gpart_neo4j.model_file import damaged
from gpart_neo4j.nn import methods
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch, Loader
from gpart_neo4j.nn.models.network import Network
from gpart_neo4j.nn.reproducibility import full_precision, seeded
from gpart_neo4j.nn.weights import load_weights

_MAX_USER_HOPS = 128
"""The depth of a user's network is unknown."""


class Predictor(nn.Module):
    """A network with a task's head on it."""

    def __init__(self, network: Network, task: Task) -> None:
        super().__init__()
        self.network, width = network, network.out_channels
        self.head = nn.Identity() if width is None else task.head(width)

    def forward(self, batch: Batch) -> Tensor:
        """The outputs of the rows that were asked for."""
        outputs: Tensor = self.head(self.network(batch))[batch.rows]
        return outputs.float()

    @torch.no_grad()
    def infer(self, loader: Loader) -> Matrix:
        """The outputs of the nodes that the loader was asked for, in that order.

        They are computed in full float32, so that the device and the batches hardly change them.
        """
        self.eval()
        pieces = []
        with full_precision():
            for batch in loader:
                model = copy.deepcopy(self).cpu() if batch.on_host else self
                pieces.append((model(batch).cpu(), batch.input_id.cpu()))
        self.train()
        rows, input_id = map(torch.cat, zip(*pieces, strict=True))
        outputs: Matrix = torch.empty_like(rows).index_copy_(0, input_id, rows).numpy()
        return outputs


def assemble(
    inputs: InputBuilder,
    hparams: Hyperparameters,
    transform: InputTransform,
    budget: DeviceBudget,
    rows: Integers | slice = slice(None),
) -> tuple[Predictor, Loaders]:
    """An untrained network on the device, and the loaders that feed it those `rows`."""
    x, shape = inputs.build(hparams, transform, budget, rows)
    with budget.device:
        model = Predictor(methods.build(shape, hparams), inputs.data.task)
    return model, Loaders.of(x, inputs.data, hparams, budget)


@dataclass(frozen=True)
class TrainedNetwork:
    """A trained network and its fitted input transform. Kept on the host between uses."""

    hparams: Hyperparameters
    transform: InputTransform
    weights: Sequence[Matrix]
    fingerprint: Matrix | None = None
    """For a user's own network. It shows whether a factory makes the model that was trained."""

    def __post_init__(self) -> None:
        if self.hparams.method not in methods.METHODS:
            raise ValueError(f"there is no method {self.hparams.method!r}")

    @property
    def name(self) -> str:
        return self.hparams.name

    @property
    def uses_labels(self) -> bool:
        """Whether the known labels around a node are an input."""
        return self.hparams.label_inputs

    @property
    def hops(self) -> int:
        """From how far away a node's properties can reach an output. Labels may come further."""
        own = self.hparams
        if own.method == "mlp":
            return int(own.spectral > 0)
        if own.method == methods.USER_NETWORK:
            return _MAX_USER_HOPS
        return own.layers * (own.scales - 1 if own.method in ("graph-inception", "n-gcn") else 1)

    def outputs(
        self, inputs: InputBuilder, budget: DeviceBudget, wanted: Mask, headless: bool = False
    ) -> Matrix:
        """(nodes, num_outputs). Only the rows of the `wanted` nodes are computed.

        With `headless` they are the network's embeddings, which the head would read.
        """
        # A rank that wants none must still take part, with a batch that is not empty.
        nodes = np.flatnonzero(wanted) if wanted.any() else np.zeros(1, int)
        rows, asked = (
            (nodes, np.arange(len(nodes))) if self.hparams.row_wise else (slice(None), nodes)
        )

        def attempt(budget: DeviceBudget) -> Matrix:
            with seeded(0, budget.device):  # Initial weights are drawn only to be replaced.
                model, loaders = assemble(inputs, self.hparams, self.transform, budget, rows)
            self._restore(model)
            model.head = nn.Identity() if headless else model.head
            return model.infer(loaders.inference(asked))

        found = budget.retrying(inputs.data, attempt)
        outputs = np.zeros((len(wanted), found.shape[1]), np.float32)
        outputs[nodes] = found
        return outputs

    def _restore(self, model: Predictor) -> None:
        try:
            load_weights(model, self.weights)
        except ValueError as error:
            if self.fingerprint is None:
                raise damaged("the model", str(error)) from error
            raise OtherNetworkError("its weights have other shapes") from error
        if self.fingerprint is not None:
            found, slack = model.network.fingerprint(), 1e-4 * np.abs(self.fingerprint).max()
            if found is None or not np.allclose(found, self.fingerprint, 0, slack, equal_nan=True):
                raise OtherNetworkError("it gives other outputs with the same weights")


class OtherNetworkError(UsageError):
    """A user's factory makes another model than the one that was trained."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"`network` does not make the model that was trained: {reason}. Pass the function "
            "that classify got, or train again."
        )
