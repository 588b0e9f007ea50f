"""A report's figures for a regressor and its predictions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise, takewhile
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Floats
from gpart_neo4j.graph.outputs import EXPLANATION
from gpart_neo4j.report import explanations, training
from gpart_neo4j.report.figures import Bar, Bars, Figure, Table

_BINS, _MAX_NODES = 10, 20
_ANSWER = ("predictedValue", "predictedLow", "predictedHigh")
_METRICS = {
    "r2": "R²",
    "baseline_r2": "R² of the mean",
    "rmse": "RMSE",
    "baseline_rmse": "RMSE of the mean",
    "mae": "MAE",
    "baseline_mae": "MAE of the mean",
    "coverage": "coverage of the 90% intervals",
    "interval_width": "their mean width",
}
_REASONS = (
    "The nodes with the highest and the lowest answers. A strength is how far a reason moves the "
    "answer from the mean, in standard deviations of the target."
)


def headlines(sets: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """The labels and values of the scores on the last split, which is test if there is one."""
    name, scores = [*sets.items()][-1]
    yield f"{name} R²", f"{scores['r2']:.3f}"
    yield f"{name} coverage", f"{scores['coverage']:.1%}"


def from_training(
    sets: Mapping[str, Mapping[str, Any]],
    candidates: Sequence[Mapping[str, Any]],
    history: Sequence[Mapping[str, Any]],
    importance: Sequence[Mapping[str, Any]],
) -> Iterator[Figure]:
    """The scores on each split, the inputs' importance, and the loss curves."""
    yield training.scores(sets, _METRICS)
    yield from explanations.from_importance(importance, _METRICS["r2"])
    if history:
        yield training.loss_curves(candidates, history)


def from_truth(name: str, truth: Floats, answers: Mapping[str, Column]) -> Iterator[Figure]:
    """The answers beside the true values, from the lowest answers to the highest."""
    value, low, high = (answers[column] for column in _ANSWER)
    is_covered = (low <= truth) & (truth <= high)
    groups = np.array_split(np.argsort(value, kind="stable"), min(_BINS, len(value)))
    yield Table(
        "Calibration",
        f"The {name} nodes in equal groups, by their answer. The two means should be alike.",
        ["nodes", "mean answer", "mean true value", "mean interval width", "coverage"],
        [
            [
                len(rows),
                *(_number(own[rows].mean()) for own in (value, truth, high - low)),
                f"{is_covered[rows].mean():.0%}",
            ]
            for rows in groups
        ],
    )


def from_answers(rows: Mapping[str, Column], certainty: Floats) -> Iterator[Figure]:
    """The figures of the predictions alone. `rows` has each node's key and its prediction."""
    value = rows[_ANSWER[0]]
    if not len(value):
        return
    # A model that answers all nodes alike leaves no range to divide.
    counts, edges = np.histogram(value, np.linspace(value.min(), value.max(), _BINS + 1))
    bars = [
        Bar(f"{_number(start)} to {_number(end)}", count, f"{count:,}")
        for count, (start, end) in zip(counts.tolist(), pairwise(edges), strict=True)
    ]
    yield Bars("Predicted values", "How many nodes got one in each range.", bars, counts.max())
    keys = {name: rows[name] for name in takewhile(_ANSWER[0].__ne__, rows)}
    if EXPLANATION in rows:
        ranked = np.argsort(value, kind="stable").tolist()
        order = [*chain.from_iterable(zip(ranked[::-1], ranked, strict=True))][: len(ranked)]
        answers = [*map(_number, value)]
        yield from explanations.from_reasons(
            [*keys.values()], answers, rows[EXPLANATION], order, _REASONS
        )
    yield Table(
        "Least certain nodes",
        "They have the widest intervals, so a true value for one of these is worth most.",
        [*keys, *_ANSWER],
        [
            [
                *("" if own[i] is None else str(own[i]) for own in keys.values()),
                *(_number(rows[name][i]) for name in _ANSWER),
            ]
            for i in np.argsort(certainty, kind="stable")[:_MAX_NODES]
        ],
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
