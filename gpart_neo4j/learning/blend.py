"""Combines several candidates' outputs into one, which also calibrates it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from gpart_neo4j.graph import Floats, Matrix
from gpart_neo4j.learning.validation import Validation

# The precisions of Gaussian priors around the plain mean. They decide when there are few
# validation nodes, and fade when there are many.
_WEIGHT_PRECISION = 10.0
_BIAS_PRECISION = 4.0
_MIN_SHARE = 0.02
_STOP: Any = {"maxiter": 60, "ftol": 1e-5}


@dataclass(frozen=True)
class Blend:
    """A weighted sum of outputs, plus a bias for each column. For one candidate, a temperature."""

    weights: Sequence[float]
    bias: Sequence[float]

    @classmethod
    def mean(cls, count: int, num_outputs: int) -> "Blend":
        """The plain mean of `count` candidates, with nothing fitted."""
        return cls([1 / count] * count, [0.0] * num_outputs)

    @classmethod
    def fit(cls, outputs: Sequence[Matrix], validation: Validation) -> "Blend":
        """Maximise the validation nodes' likelihood. What adds nothing gets the weight 0."""
        stacked, task, y = np.stack(outputs).astype(float), validation.task, validation.y
        (count, _, width), targets = stacked.shape, task.target_matrix(y)
        prior = np.r_[np.full(count, 1 / count), np.zeros(width)]
        precision = np.r_[np.full(count, _WEIGHT_PRECISION), np.full(width, _BIAS_PRECISION)]
        dispersion = min(task.dispersion(own, y) for own in outputs)

        def objective(x: Floats) -> tuple[float, Floats]:
            blended = np.tensordot(x[:count], stacked, 1) + x[count:]
            error, pull = task.derivatives(blended, targets)[0], precision * (x - prior)
            gradient = np.r_[np.tensordot(stacked, error, 2), error.sum(axis=0)]
            loss = task.node_losses(blended, y).sum() / dispersion
            return loss + pull @ (x - prior) / 2, gradient / dispersion + pull

        bounds = [(0, None)] * count + [(None, None)] * width
        x = optimize.minimize(objective, prior, jac=True, bounds=bounds, options=_STOP).x
        return cls(x[:count].tolist(), x[count:].tolist())

    @property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return np.asarray(np.divide(self.weights, sum(self.weights) or 1))

    def useful(self, count: int) -> list[int]:
        """Those of the first `count` candidates whose share is worth their cost, or the best."""
        shares = self.shares[:count]
        return np.flatnonzero(shares >= _MIN_SHARE).tolist() or [int(shares.argmax())]

    def __call__(self, outputs: Sequence[Matrix]) -> Matrix:
        total = np.array(self.bias, np.float32)
        for weight, own in zip(self.weights, outputs, strict=True):
            total = total + weight * own
        return total
