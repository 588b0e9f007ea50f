"""The loss and the validation metric of regression."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from gpart_neo4j.graph import Column, Floats, Matrix
from gpart_neo4j.learning.task import SupervisedTask
from gpart_neo4j.learning.tasks.regression import metrics
from gpart_neo4j.learning.tasks.regression.transform import Transform

_MIN_DISPERSION = 1e-6


@dataclass(frozen=True)
class Regression(SupervisedTask):
    """The one output is the target on the scale of the `transform`. The loss is squared error."""

    # A standardised target is larger than a class's share, and dropout blurs a precise input.
    label_gain: ClassVar[float] = 2
    hyperparameters: ClassVar[Mapping[str, Any]] = {"dropout": 0.1, "input_dropout": 0}

    transform: Transform = field(default_factory=Transform)
    metric: str = "R2"

    @property
    def num_outputs(self) -> int:
        return 1

    def encode(self, values: Column) -> Floats:
        return np.asarray(values, float)

    def target_matrix(self, y: Floats) -> Matrix:
        return self.transform(y).astype(np.float32)[:, None]

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(outputs.float(), targets) / 2

    def node_losses(self, outputs: Matrix, y: Floats) -> Floats:
        return np.asarray(np.square(outputs[:, 0] - self.transform(y)) / 2)

    def derivatives(self, outputs: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
        return outputs - targets, np.ones_like(outputs)

    def constant_outputs(self, targets: Matrix) -> Matrix:
        return np.asarray(targets.mean(axis=0), np.float32)

    def score(self, outputs: Matrix, y: Floats) -> float:
        return metrics.r2(self.transform(y), outputs[:, 0].astype(float))

    def dispersion(self, outputs: Matrix, y: Floats) -> float:
        return max(_MIN_DISPERSION, 2 * float(self.node_losses(outputs, y).mean()))
