"""What `fit` does for a numeric target."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Integers, Mask, Matrix
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.fit import Learner, ModelFields, ScoredSet, TargetKind
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.regression import metrics
from gpart_neo4j.learning.tasks.regression.ensemble import RegressorEnsemble
from gpart_neo4j.learning.tasks.regression.intervals import Intervals
from gpart_neo4j.learning.tasks.regression.regressor import OUTPUT, Regressor, skill
from gpart_neo4j.learning.tasks.regression.retransformation import Retransformation
from gpart_neo4j.learning.tasks.regression.target_checks import settled
from gpart_neo4j.learning.tasks.regression.task import Regression
from gpart_neo4j.learning.tasks.regression.transform import LOGARITHMIC, Transform
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import Deadline

_CLEARLY = 2.5
"""In standard errors."""
_MIN_SPREAD = 2
"""A sample that misses the far end of a tail understates its own spread."""


class _NumberLearner(Learner[Regressor]):
    task: Regression

    def __init__(self, spec: TaskSpec, values: Column, nodes: Integers) -> None:
        if not np.ptp(values):
            raise UsageError(
                f"the training nodes' {spec.target_property!r} has only the value {values[0]:g}, "
                "so there is nothing to learn."
            )
        self._values, self._nodes, self._seed = values, nodes, spec.seed
        self._transforms = Transform.candidates(values)
        self.task = Regression(self._transforms[0])

    def tuned(self, trainer: Trainer, plain: Mask, deadline: Deadline) -> Trainer:
        """Choose the transform under which quick trees err least in the user's units."""
        if len(self._transforms) == 1:
            return trainer
        data, truth = trainer.data, trainer.validation.y
        values = data.graph.local_rows(self._values, self._nodes)

        def trainer_for(task: Regression) -> Trainer:
            return trainer.for_task(task, task.target_matrix(values))

        def errors(task: Regression) -> Floats:
            run = trainer_for(task).boost(plain, "fast", self._seed, deadline.share(0.5))
            outputs = _held_out(trainer, run.outputs)
            back = Retransformation.fit(task.transform, outputs, truth)
            return np.asarray(np.abs(truth - back(task.transform, outputs)))

        tasks = [*map(Regression, self._transforms)]
        with progress.stage("Choosing the target's scale"):
            found = np.array([errors(task) for task in progress.weighted(tasks)])
        favours_first = tasks[0].transform.name == LOGARITHMIC
        self.task = tasks[data.comm.broadcast(lambda: _best(found, favours_first))]
        return trainer_for(self.task)

    def model(
        self, trainer: Trainer, search: Search, propagates: bool, fields: ModelFields
    ) -> tuple[Regressor, list[Matrix], list[Candidate]]:
        ensemble, outputs, candidates = RegressorEnsemble.fit(trainer, search, propagates)
        combined, transform = ensemble.combine(outputs), self.task.transform
        held_out, plain = _held_out(trainer, combined), fields["encoding"].plain_columns
        least = self._values.min()
        model = Regressor(
            ensemble=ensemble,
            transform=transform,
            retransformation=Retransformation.fit(transform, held_out, trainer.validation.y),
            intervals=Intervals.fit(trainer, combined, plain, self._seed),
            floor=float(least / 2) if least >= 0 else None,
            **fields,
        )
        return model, outputs, candidates

    def scores(self, model: Regressor, scored: ScoredSet) -> dict[str, Any]:
        value, low, high = model.answer(scored.estimates).values()
        return metrics.report(scored.truth, value, low, high, self._values.mean())

    def validated(self, model: Regressor, scored: ScoredSet) -> Regressor:
        outputs = scored.estimates[:, OUTPUT].astype(float)
        return replace(model, validation_skill=skill(model.transform(scored.truth), outputs))


def _best(errors: Floats, favours_first: bool) -> int:
    """The row of (scales, nodes) absolute errors with the least product of RMSE and MAE.

    RMSE alone would be decided by a few outliers, and MAE alone would favour the median. A few
    nodes in a tail decide even the product, so a favoured row loses only to a clearly better one.
    """
    mae, mse = (np.mean(errors**power, axis=1, keepdims=True) + 1e-300 for power in (1, 2))
    loss = np.log(mae * np.sqrt(mse))[:, 0]
    if favours_first:
        influence = errors / mae + errors**2 / (2 * mse)
        spread = (influence - influence[0]).std(axis=1).clip(min=_MIN_SPREAD)
        noise = spread / np.sqrt(errors.shape[1])
        loss[loss + _CLEARLY * noise > loss[0]] = np.inf
    return int(np.argmin(loss))


def _held_out(trainer: Trainer, outputs: Matrix) -> Floats:
    """Collective. The validation nodes' one output."""
    return trainer.validation.select(outputs)[:, 0].astype(float)


REGRESSION = TargetKind(settled, _NumberLearner)
