"""Joining several opinions into calibrated probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from gpart_neo4j.graph import Floats, Matrix
from gpart_neo4j.learning.tasks.classification.classes import indicators
from gpart_neo4j.learning.validation import Validation, probabilities

# Priors, in nats. They decide when there are few validation nodes, and fade when there are many.
_WEIGHT_STIFFNESS = 10.0
_BIAS_STIFFNESS = 4.0


@dataclass(frozen=True)
class Blend:
    """A weighted sum of logits, plus a bias for each class. For one opinion, a temperature."""

    weights: Sequence[float]
    bias: Sequence[float]

    @classmethod
    def plain(cls, count: int, num_classes: int) -> "Blend":
        """The mean of `count` opinions, with nothing fitted."""
        return cls([1 / count] * count, [0.0] * num_classes)

    @classmethod
    def fit(cls, opinions: Sequence[Matrix], validation: Validation) -> "Blend":
        """Maximise the validation nodes' likelihood. An opinion that adds nothing gets weight 0."""
        stacked = np.stack(opinions).astype(float)
        count, _, num_classes = stacked.shape
        y = indicators(validation.y, num_classes)
        # A node of a class that training never met says nothing about the weights.
        counts = 1 if validation.multi_label else y.any(axis=1, keepdims=True)
        prior = np.r_[np.full(count, 1 / count), np.zeros(num_classes)]
        stiffness = np.r_[np.full(count, _WEIGHT_STIFFNESS), np.full(num_classes, _BIAS_STIFFNESS)]

        def objective(x: Floats) -> tuple[float, Floats]:
            logits = np.tensordot(x[:count], stacked, 1) + x[count:]
            error = (probabilities(logits, validation.multi_label) - y) * counts
            gradient = np.r_[np.tensordot(stacked, error, 2), error.sum(axis=0)]
            pull = stiffness * (x - prior)
            return validation.loss(logits) + pull @ (x - prior) / 2, gradient + pull

        bounds = [(0, None)] * count + [(None, None)] * num_classes
        x = optimize.minimize(objective, prior, jac=True, bounds=bounds, options={"maxiter": 60}).x
        return cls(x[:count].tolist(), x[count:].tolist())

    def __call__(self, opinions: Sequence[Matrix]) -> Matrix:
        logits = np.array(self.bias, np.float32)
        for weight, opinion in zip(self.weights, opinions, strict=True):
            logits = logits + weight * opinion
        return logits
