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
from gpart_neo4j.learning.tasks.regression.transform import Transform
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import Deadline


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
        """Choose the transform under which quick trees have the least errors in the user's units.

        RMSE alone would be decided by a few outliers, and MAE alone would favour the median.
        """
        if len(self._transforms) == 1:
            return trainer
        data, truth = trainer.data, trainer.validation.y
        values = data.graph.local_rows(self._values, self._nodes)

        def trainer_for(task: Regression) -> Trainer:
            return trainer.for_task(task, task.target_matrix(values))

        def error(task: Regression) -> float:
            run = trainer_for(task).boost(plain, "fast", self._seed, deadline.share(0.5))
            outputs = _held_out(trainer, run.outputs)
            back = Retransformation.fit(task.transform, outputs, truth)
            return float(np.prod(metrics.errors(truth, back(task.transform, outputs))))

        tasks = [*map(Regression, self._transforms)]
        with progress.stage("Choosing the target's scale"):
            errors = [error(task) for task in progress.weighted(tasks)]
        self.task = tasks[data.comm.broadcast(lambda: int(np.argmin(errors)))]
        return trainer_for(self.task)

    def model(
        self, trainer: Trainer, search: Search, propagates: bool, fields: ModelFields
    ) -> tuple[Regressor, list[Matrix], list[Candidate]]:
        ensemble, outputs, candidates = RegressorEnsemble.fit(trainer, search, propagates)
        combined, transform = ensemble.combine(outputs), self.task.transform
        held_out, plain = _held_out(trainer, combined), fields["encoding"].plain_columns
        model = Regressor(
            ensemble=ensemble,
            transform=transform,
            retransformation=Retransformation.fit(transform, held_out, trainer.validation.y),
            intervals=Intervals.fit(trainer, combined, plain, self._seed),
            is_nonnegative=bool(self._values.min() >= 0),
            **fields,
        )
        return model, outputs, candidates

    def scores(self, model: Regressor, scored: ScoredSet) -> dict[str, Any]:
        value, low, high = model.answer(scored.estimates).values()
        return metrics.report(scored.truth, value, low, high, self._values.mean())

    def validated(self, model: Regressor, scored: ScoredSet) -> Regressor:
        outputs = scored.estimates[:, OUTPUT].astype(float)
        return replace(model, validation_skill=skill(model.transform(scored.truth), outputs))


def _held_out(trainer: Trainer, outputs: Matrix) -> Floats:
    """Collective. The validation nodes' one output."""
    return trainer.validation.select(outputs)[:, 0].astype(float)


REGRESSION = TargetKind(settled, _NumberLearner)
