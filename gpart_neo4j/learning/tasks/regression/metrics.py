"""The scores of numeric answers."""

from typing import Any

import numpy as np

from gpart_neo4j.graph import Floats


def r2(truth: Floats, predicted: Floats) -> float:
    """The share of the variance that is explained. It is 0 where there is none to explain."""
    return float(1 - np.square(truth - predicted).mean() / truth.var()) if np.ptp(truth) else 0


def errors(truth: Floats, predicted: Floats) -> tuple[float, float]:
    """The root mean squared error and the mean absolute error."""
    distance = np.abs(truth - predicted)
    return float(np.sqrt(np.square(distance).mean())), float(distance.mean())


def report(truth: Floats, value: Floats, low: Floats, high: Floats, mean: float) -> dict[str, Any]:
    """An entry for a result's `metrics`. The baseline answers training's `mean` for every node."""
    constant = np.full(len(truth), mean)
    (rmse, mae), (baseline_rmse, baseline_mae) = errors(truth, value), errors(truth, constant)
    return {
        "node_count": len(truth),
        "r2": r2(truth, value),
        "baseline_r2": r2(truth, constant),
        "rmse": rmse,
        "baseline_rmse": baseline_rmse,
        "mae": mae,
        "baseline_mae": baseline_mae,
        "coverage": float(((low <= truth) & (truth <= high)).mean()),
        "interval_width": float((high - low).mean()),
    }
