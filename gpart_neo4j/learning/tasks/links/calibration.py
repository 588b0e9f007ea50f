"""From a ranker's scores to the chance that a link is missing."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from gpart_neo4j.graph import Floats, Integers, Mask, Matrix
from gpart_neo4j.learning.tasks.links.evidence import COLUMNS, FEATURES, Retrieved

_KNOTS = (-30, -5, -3, -1, 1, 30)
_MAX_SHARE = 0.45
_RISING = 2 * (len(_KNOTS) - 1)
_QUERY_COLUMNS = [FEATURES.index(name) for name in COLUMNS["query"]]


def inputs(batch: Retrieved, score: Matrix, columns: Integers, type_share: Floats) -> Matrix:
    """(queries, columns, inputs). The first rise with the score, and the rest describe the query.

    The ranker has seen only queries that lack a link, so it cannot say whether this one does.
    """
    total = logsumexp(np.where(batch.target >= 0, score, -1e4), 1, keepdims=True)
    chosen = np.take_along_axis(score, columns, 1)
    chance = np.exp((chosen - total).clip(-30, -1e-3))
    odds = np.log(chance) - np.log1p(-chance)
    pieces = [own.clip(*span) for own in (chosen, odds) for span in pairwise(_KNOTS)]
    query = batch.features[:, 0, _QUERY_COLUMNS]
    is_new = batch.features[:, 0, FEATURES.index("isNewSource")]
    rarity = np.log(type_share + 1e-4)
    query = np.c_[query, rarity, rarity * is_new][:, None].repeat(columns.shape[1], 1)
    return np.dstack([*pieces, query]).astype(np.float32)


@dataclass(frozen=True)
class Calibration:
    """A logistic regression that keeps the order of each query's candidates."""

    weights: Floats
    bias: float

    @classmethod
    def fit(cls, x: Matrix, is_missing: Mask) -> "Calibration":
        # Platt's targets keep the fit finite where all examples agree.
        found, others = is_missing.sum(), (~is_missing).sum()
        y = np.where(is_missing, (found + 1) / (found + 2), 1 / (others + 2))
        center = x.sum(0, dtype=float) / max(1, len(x))
        design = np.c_[x - center, np.ones(len(x))]
        prior = np.where(np.arange(design.shape[1]) < _RISING, 0.5, 0)
        prior[-1] = np.log((found + 1) / (others + 1))

        def loss(weights: Floats) -> tuple[float, Floats]:
            z, shift = design @ weights, weights - prior
            value = (np.logaddexp(0, z) - y * z).sum() + shift @ shift
            return float(value), (expit(z) - y) @ design + 2 * shift

        bounds = [(0.01 if i < _RISING else -np.inf, np.inf) for i in range(len(prior))]
        weights = minimize(loss, prior, jac=True, bounds=bounds, method="L-BFGS-B").x
        return cls(weights[:-1], float(weights[-1] - center @ weights[:-1]))

    def __call__(self, x: Matrix) -> Floats:
        """The chance of a missing link, if the graph lacks as many as were held out.

        Then, for each held-out link that the regression saw, a missing one counted as false. So
        a share p of held-out links means p / (1 - p) of missing ones among those that remain.
        Shares near a half or above show that fewer are missing, and rise evenly to 1.
        """
        share = expit(x @ self.weights + self.bias)
        below = share.clip(max=_MAX_SHARE)
        corrected = below / (1 - below)
        return np.asarray(corrected + (1 - corrected) * (share - below) / (1 - _MAX_SHARE))
