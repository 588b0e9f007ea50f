"""Classification metrics: one to select by during training, and all of them for the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Integers, Matrix
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators

_RARE = 0.1
_RANKING = {"ROC_AUC": "roc_auc_score", "AVERAGE_PRECISION": "average_precision_score"}
"""Each ranking metric's function in scikit-learn."""


class ScoredNodes(NamedTuple):
    """One set of nodes, with their true classes and what the classifier made of them."""

    name: str
    y: Labels
    decided: Labels
    probability: Matrix


@dataclass(frozen=True)
class Tally:
    """Counts for each class, from which the F1 scores are computed.

    Training scores hundreds of times. On 6,500 nodes with 121 labels this took 2 ms, where
    scikit-learn's `f1_score` took 91 ms. Tests hold the two equal.
    """

    hits: Integers
    predicted: Integers
    actual: Integers

    @classmethod
    def of(cls, y: Labels, decided: Labels, num_classes: int) -> "Tally":
        # One more class stands for all those that training never met.
        width = num_classes + (y.ndim == 1)
        truth = indicators(y if y.ndim == 2 else y % width, width)
        guess = indicators(decided, width)
        return cls((truth & guess).sum(0), guess.sum(0), truth.sum(0))

    @property
    def f1(self) -> Floats:
        return np.asarray(2 * self.hits / (self.predicted + self.actual).clip(min=1))


_COUNTING: dict[str, Callable[[Tally], Any]] = {
    "F1_MICRO": lambda t: 2 * t.hits.sum() / (t.predicted.sum() + t.actual.sum() or 1),
    "F1_MACRO": lambda t: t.f1.sum() / (np.count_nonzero(t.predicted + t.actual) or 1),
    "F1_WEIGHTED": lambda t: t.f1 @ t.actual / (t.actual.sum() or 1),
}


def choose(asked: str | None, y: Labels, classes: Classes) -> str:
    """The validation metric. Where one class dwarfs the rest, always giving it is accurate."""
    is_binary = len(classes) == 2 and not classes.multi_label
    if asked in _RANKING and not is_binary:
        raise UsageError(f"`metric` {asked} needs a target with exactly two classes.")
    if asked or classes.multi_label:
        return asked or "F1_MICRO"
    if not is_imbalanced((np.bincount(y) / len(y)).tolist()):
        return "ACCURACY"
    return "AVERAGE_PRECISION" if is_binary else "F1_MACRO"


def is_imbalanced(shares: Sequence[float]) -> bool:
    """Whether one class dwarfs the rest."""
    return max(shares) > 1 - _RARE


def is_ranking(metric: str) -> bool:
    return metric in _RANKING


def score(
    metric: str, y: Labels, decided: Labels, probability: Matrix, positive: int | None
) -> float:
    if metric == "ACCURACY":
        return float((y == decided).reshape(len(y), -1).all(axis=1).mean())
    if metric in _COUNTING:
        return float(_COUNTING[metric](Tally.of(y, decided, probability.shape[1])))
    if not has_both(y, positive):
        return 0.0
    from sklearn import metrics

    return float(getattr(metrics, _RANKING[metric])(y == positive, probability[:, positive]))


def report(
    classes: Classes, scored: ScoredNodes, positive: int | None, train_y: Labels
) -> dict[str, Any]:
    """All the scores of one set of nodes, beside those of always giving the commonest answer."""
    _, y, decided, probability = scored
    share = indicators(train_y, len(classes)).mean(axis=0)
    commonest = np.broadcast_to(share > 0.5 if classes.multi_label else share.argmax(), y.shape)
    is_ranked = len(classes) == 2 and not classes.multi_label and has_both(y, positive)
    names = ["ACCURACY", "F1_MACRO", "F1_WEIGHTED", *["F1_MICRO"] * classes.multi_label]
    names += _RANKING if is_ranked else ()
    scores = {name.lower(): score(name, y, decided, probability, positive) for name in names}
    if is_ranked:
        scores["baseline_average_precision"] = float(np.mean(y == positive))
    for name in ["ACCURACY", *["F1_MICRO"] * classes.multi_label]:
        scores[f"baseline_{name.lower()}"] = score(name, y, commonest, probability, positive)
    tally = Tally.of(y, decided, len(classes))
    shares = tally.hits / np.clip([tally.predicted, tally.actual], 1, None)
    table = np.column_stack([*shares, tally.f1, tally.actual])[: len(classes)]
    per_class = [
        {"value": value, "precision": precision, "recall": recall, "f1": f1, "support": int(count)}
        for value, (precision, recall, f1, count) in zip(
            classes.values, table.tolist(), strict=True
        )
    ]
    return {"node_count": len(probability), **scores, "per_class": per_class}


def has_both(y: Labels, positive: int | None) -> bool:
    """Whether some nodes have the positive class and some do not, as a ranking needs."""
    return 0 < int(np.count_nonzero(y == positive)) < len(y)
