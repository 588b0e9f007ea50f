"""A small network that weighs the evidence for each candidate, trained on validation links."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.tasks.links.evidence import COLUMNS, FEATURES
from gpart_neo4j.learning.tasks.links.factorization import Shuffled
from gpart_neo4j.nn.optimizers import Adam
from gpart_neo4j.nn.training import run_epochs
from gpart_neo4j.nn.waiting import upload

_HIDDEN = 32
_BATCH, _STEPS, _MAX_EPOCHS = 64, 600, 30
_LEARNING_RATE, _WEIGHT_DECAY = 0.02, 0.1
_POINTWISE_LOSS = 0.3
"""The weight of the loss that gives scores the same meaning in every query."""
_PRIOR = {"anyRule": 0.5, "twoStepRules": 0.3, "logChance": 0.5, "targetCount": 0.2}
"""Where training starts, which is what a graph with few links to validate on stays near."""
_WITHOUT_VECTORS = 0.06
"""The share of queries, and of candidates, that train without vectors, as new nodes have none."""
_MAX_DEVIATIONS = 8


class Examples(NamedTuple):
    """Queries, with their candidates padded to one number."""

    relation: Integers
    features: Matrix
    is_true: Mask
    is_false: Mask


@dataclass(frozen=True)
class Ranker:
    """score = x @ linear + relu(x @ hidden + by_relation[relation]) @ output + bias"""

    center: Matrix
    scale: Matrix
    linear: Matrix
    hidden: Matrix
    by_relation: Matrix
    output: Matrix
    bias: Matrix

    @classmethod
    def fit(
        cls, examples: Examples, used: Integers, num_relations: int, seed: int, device: torch.device
    ) -> "Ranker":
        """Train on the `used` rows of the examples."""
        rng, size = np.random.default_rng(seed), len(FEATURES)
        sample = rng.permutation(used)[:1000]
        seen = examples.features[sample][(examples.is_true | examples.is_false)[sample]]
        seen = seen if len(seen) else np.zeros((1, size), np.float32)
        center, scale = seen.mean(0), seen.std(0).clip(0.1)
        is_vector_column = np.isin(FEATURES, COLUMNS["factorization"])
        starts = [
            np.array([_PRIOR.get(name, 0.0) for name in FEATURES]),
            rng.normal(0, size**-0.5, (size, _HIDDEN)),
            np.zeros((num_relations, _HIDDEN)),
            rng.normal(0, 0.02, _HIDDEN),
            np.zeros(_HIDDEN),
            np.array([-5.0]),
        ]
        weights = [torch.tensor(own, dtype=torch.float32, device=device) for own in starts]
        linear, hidden, by_relation, output, shared, bias = (w.requires_grad_() for w in weights)

        def loss_of(rows: Integers, _: int) -> Tensor:
            chosen = used[rows]
            relation, x = examples.relation[chosen], examples.features[chosen]
            is_true, is_false = examples.is_true[chosen], examples.is_false[chosen]
            is_new = rng.random(x.shape[:2]) < _WITHOUT_VECTORS
            is_new |= rng.random((len(x), 1)) < _WITHOUT_VECTORS
            x[is_new] *= ~is_vector_column
            inputs, kind, true, false = (
                upload(own, device)
                for own in (_standardized(x, center, scale), relation, is_true, is_false)
            )
            units = (inputs @ hidden + (by_relation[kind] + shared)[:, None]).relu()
            score = inputs @ linear + units @ output + bias
            rivals = score.masked_fill(~false, -1e4).logsumexp(1, keepdim=True)
            listwise = functional.softplus(rivals - score) * true
            pointwise = functional.softplus(-score) * true + functional.softplus(score) * false
            return (listwise + _POINTWISE_LOSS * pointwise).sum() / len(rows)

        if len(used):
            batches = Shuffled(len(used), _BATCH, rng)
            epochs = int(np.clip(_STEPS // len(batches), 3, _MAX_EPOCHS))
            optimizers = [
                Adam([linear, shared, bias]),
                Adam([hidden, output], weight_decay=_WEIGHT_DECAY, decoupled=True),
                Adam([by_relation], weight_decay=1e-3),
            ]

            def rate(done: float) -> float:
                return _LEARNING_RATE * (1 - done / epochs)

            list(run_epochs("Weighing the evidence", epochs, batches, loss_of, optimizers, rate))
        final = linear, hidden, by_relation + shared, output, bias
        return cls(center, scale, *(own.detach().cpu().numpy() for own in final))

    def __call__(self, features: Matrix, relation: Integers) -> Matrix:
        """(queries, candidates)"""
        x = _standardized(features, self.center, self.scale)
        units = (x @ self.hidden + self.by_relation[relation, None]).clip(0)
        return np.asarray(x @ self.linear + units @ self.output + self.bias)


def mean_score(rankers: Sequence[Ranker], features: Matrix, relation: Integers) -> Matrix:
    return np.asarray(np.mean([ranker(features, relation) for ranker in rankers], axis=0))


def _standardized(features: Matrix, center: Matrix, scale: Matrix) -> Matrix:
    return np.asarray(((features - center) / scale).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS))
