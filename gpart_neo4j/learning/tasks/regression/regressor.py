"""A trained regressor, and its answers on any graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Floats, Matrix, columns
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.requirements.fall import Fall
from gpart_neo4j.learning.supervised import SupervisedModel
from gpart_neo4j.learning.tasks.regression import metrics
from gpart_neo4j.learning.tasks.regression.ensemble import RegressorEnsemble
from gpart_neo4j.learning.tasks.regression.intervals import Intervals
from gpart_neo4j.learning.tasks.regression.retransformation import Retransformation
from gpart_neo4j.learning.tasks.regression.target_checks import other_values
from gpart_neo4j.learning.tasks.regression.task import Regression
from gpart_neo4j.learning.tasks.regression.transform import Transform

VALUE, LOW, HIGH, OUTPUT = range(4)
"""The columns of the estimates. The last is the ensemble's output, on the transformed scale."""


@dataclass(frozen=True, kw_only=True)
class Regressor(SupervisedModel):
    trained_by: ClassVar[str] = "regress"

    ensemble: RegressorEnsemble
    transform: Transform
    retransformation: Retransformation
    intervals: Intervals
    floor: float | None
    """The least answer: half the least training value. `None` if that was negative."""
    validation_skill: Sequence[float] | None = None
    """What `skill` gave. `None` without validation nodes."""

    @property
    def task(self) -> Regression:
        return Regression(self.transform)

    def estimates(
        self, data: TrainingData, budget: DeviceBudget, outputs: Sequence[Matrix]
    ) -> Matrix:
        """(nodes, 4), in double precision, which a large target with a small spread needs."""
        combined = self.ensemble.combine(outputs)
        output, half = (
            combined[:, 0].astype(float),
            self.intervals.half_widths(data, budget, combined),
        )
        value = self.retransformation(self.transform, output)
        low = np.minimum(value, self.transform.inverse(output - half))
        high = np.maximum(value, self.transform.inverse(output + half))
        answers = np.column_stack([value, low, high])
        return np.column_stack([answers.clip(min=self.floor), output])

    def answer(self, estimates: Matrix) -> dict[str, Column]:
        """The columns of a result: each node's value and the ends of its interval."""
        names = {"predictedValue": VALUE, "predictedLow": LOW, "predictedHigh": HIGH}
        return {name: estimates[:, column].copy() for name, column in names.items()}

    def certainty(self, estimates: Matrix) -> Floats:
        """The width of each node's interval, negated."""
        return np.asarray(estimates[:, LOW] - estimates[:, HIGH], float)

    def explain(self, data: TrainingData, estimates: Matrix, device: torch.device) -> Column:
        """A reason moves the answer away from training's mean, to the side where it lies."""
        side = np.where(estimates[:, OUTPUT] < 0, -1.0, 1.0)
        return self.reasons(data, device, lambda outputs: side * outputs[:, 0])

    def unusable_targets(self, graph: LocalGraph) -> dict[str, str]:
        values = other_values(self.spec, self.spec.all_nodes(graph))
        if not len(values):
            return {}
        reason = (
            f"{len(values):,} nodes have a value that is no number, such as "
            f"{columns.describe(values[0])}, and count as unlabelled"
        )
        return {f"some nodes' {self.spec.target_property!r}": reason}

    def scores_beside(
        self, old: Self, metric: str, truth: Column, theirs: Matrix, own: Matrix
    ) -> tuple[float, float]:
        return metrics.r2(truth, theirs[:, VALUE].astype(float)), metrics.r2(
            truth, own[:, VALUE].astype(float)
        )

    def _fall(self, data: TrainingData, estimates: Matrix) -> Fall | None:
        if self.validation_skill is None:
            return None
        both = np.column_stack([data.known.y, estimates[:, OUTPUT]])
        before, variance = self.validation_skill
        return Fall(before, variance, *skill(*np.vstack(data.comm.all_gather(both)).T))


def skill(targets: Floats, outputs: Floats) -> tuple[float, float]:
    """The share of the targets' variance that `outputs` explain, and the variance of that share.

    Both are on the transformed scale. Nodes whose targets vary less than training's did are
    not held against the model, as they would be by R².
    """
    errors = np.square(targets - outputs) / max(1, targets.var())
    return float(1 - errors.mean()), float(errors.var() / len(errors))
