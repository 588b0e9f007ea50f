"""A report's figures for a classifier and its predictions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from gpart_neo4j.graph import Column, Floats, columns
from gpart_neo4j.graph.outputs import EXPLANATION
from gpart_neo4j.report import explanations, training
from gpart_neo4j.report.figures import Axis, Bar, Bars, Figure, Heatmap, Line, Lines, Table

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.classification.metrics import ScoredNodes

_MAX_CLASSES = 20
_MAX_NODES = 20
_BINS = 10
_REASONS = "The most certain nodes of each answer. A strength is the log-odds that a reason adds."
_METRICS = {
    "accuracy": "accuracy",
    "baseline_accuracy": "accuracy of the commonest answer",
    "f1_macro": "macro F1",
    "f1_weighted": "weighted F1",
    "f1_micro": "micro F1",
    "baseline_f1_micro": "micro F1 of the commonest answer",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "baseline_average_precision": "average precision by chance",
}


def headline(sets: Mapping[str, Mapping[str, Any]], metric: str) -> tuple[str, str]:
    """The label and value of the score on the last split, which is test if there is one."""
    name, scores = [*sets.items()][-1]
    metric = metric.lower() if metric.lower() in scores else "accuracy"
    return f"{name} {_METRICS[metric]}", f"{scores[metric]:.1%}"


def from_training(
    sets: Mapping[str, Mapping[str, Any]],
    candidates: Sequence[Mapping[str, Any]],
    history: Sequence[Mapping[str, Any]],
    importance: Sequence[Mapping[str, Any]],
    metric: str,
) -> Iterator[Figure]:
    """The scores on each split, the inputs' importance, and the loss curves."""
    yield training.scores(sets, _METRICS)
    yield from explanations.from_importance(importance, _METRICS[metric.lower()])
    yield training.loss_curves(candidates, history)
    name, scores = [*sets.items()][-1]
    ranked = sorted(scores["per_class"], key=lambda row: -row["support"])
    yield Table(
        "Scores per class",
        f"On the {name} nodes.{_limited(len(ranked))}",
        ["class", "precision", "recall", "F1", "nodes"],
        [
            [str(r["value"]), *(f"{r[k]:.3f}" for k in ("precision", "recall", "f1")), r["support"]]
            for r in ranked[:_MAX_CLASSES]
        ],
    )


def from_truth(classes: Sequence[Any], scored: "ScoredNodes") -> Iterator[Figure]:
    """The figures that compare predictions with the true classes: confusion and calibration."""
    name, y, decided, probability = scored
    if y.ndim == 2:
        counts = [(y & decided).sum(0), (y & ~decided).sum(0), (~y & decided).sum(0)]
        ranked = np.argsort(-y.sum(0), kind="stable")[:_MAX_CLASSES]
        yield Table(
            "Confusion",
            f"Each label on the {name} nodes.{_limited(len(classes))}",
            ["label", "found", "missed", "given wrongly"],
            [[str(classes[i]), *(int(count[i]) for count in counts)] for i in ranked],
        )
        yield _calibration(name, probability.ravel(), y.ravel())
        return
    yield _confusion(classes, scored)
    yield _calibration(name, probability.max(axis=1), probability.argmax(axis=1) == y)


def from_answers(rows: Mapping[str, Column], certainty: Floats) -> Iterator[Figure]:
    """The figures of the predictions alone. `rows` has each node's key and its prediction."""
    given = Counter(str(c) for answer in rows["predictedClass"] for c in columns.items(answer))
    bars = [Bar(name, count, f"{count:,}") for name, count in given.most_common(_MAX_CLASSES)]
    note = f"How many nodes were given each.{_limited(len(given))}"
    yield Bars("Predicted classes", note, bars, max(given.values(), default=1))
    keys = {name: rows[name] for name in takewhile("predictedClass".__ne__, rows)}
    if EXPLANATION in rows:
        answers = [", ".join(map(str, columns.items(own))) for own in rows["predictedClass"]]
        yield from explanations.from_reasons(
            [*keys.values()],
            answers,
            rows[EXPLANATION],
            _surest_of_each(answers, certainty),
            _REASONS,
        )
    shown = keys | {"predictedClass": rows["predictedClass"]}
    yield Table(
        "Least certain nodes",
        "A label for one of these is worth most. Certainty is the probability of the answer or, "
        "for a list, of its most doubtful label's being right.",
        [*shown, "certainty"],
        [
            [*(", ".join(map(str, columns.items(c[i]))) for c in shown.values()), certainty[i]]
            for i in np.argsort(certainty, kind="stable")[:_MAX_NODES]
        ],
    )


def _surest_of_each(answers: Sequence[str], certainty: Floats) -> list[int]:
    """The nodes by falling certainty, with the answers taking turns, so that a rare one shows."""
    turn, seen = {}, Counter[str]()
    for node in np.argsort(-certainty, kind="stable").tolist():
        turn[node] = seen[answers[node]]
        seen[answers[node]] += 1
    return sorted(turn, key=turn.__getitem__)


def _confusion(classes: Sequence[Any], scored: "ScoredNodes") -> Figure:
    """The confusion matrix. Rare and unseen classes share its last row and column."""
    support = np.bincount(scored.y[scored.y >= 0], minlength=len(classes))
    shown = np.sort(np.argsort(-support, kind="stable")[:_MAX_CLASSES])
    place = np.full(len(classes) + 1, len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, int)
    np.add.at(counts, (place[scored.y], place[scored.decided]), 1)
    size = len(shown) + bool(counts[-1].any() or counts[:, -1].any())
    counts = counts[:size, :size]
    return Heatmap(
        "Confusion matrix",
        f"The {scored.name} nodes, by true class in rows and predicted class in columns.",
        [*(str(classes[i]) for i in shown.tolist()), "others"][:size],
        counts.tolist(),
        np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1)).tolist(),
    )


def _calibration(name: str, stated: Any, came_true: Any) -> Figure:
    bins = (stated * _BINS).astype(int).clip(max=_BINS - 1)
    count, said, seen = (np.bincount(bins, w, _BINS) for w in (None, stated, came_true))
    # A handful of nodes says little, and would make the curve jump.
    drawn = count >= min(10, int(count.max()))
    points = [*zip(said[drawn] / count[drawn], seen[drawn] / count[drawn], strict=True)]
    return Lines(
        "Calibration",
        f"On the {name} nodes, stated probabilities are off by "
        f"{np.abs(said - seen).sum() / count.sum():.1%} on average. The dashed line is perfect.",
        Axis("stated probability", 1),
        Axis("share that was right", 1),
        {"observed": Line(points, [(0, 0), (1, 1)])},
    )


def _limited(count: int) -> str:
    return f" The {_MAX_CLASSES} commonest of {count:,}." if count > _MAX_CLASSES else ""
