"""`regress`: learn a number from the nodes that have it, and predict it for all target nodes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from gpart_neo4j.operations import explanations
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import Name
from gpart_neo4j.operations.config.features import IntervalKeys
from gpart_neo4j.operations.config.training import SupervisedKeys
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.refresh import Refresh
from gpart_neo4j.operations.core.results import Printed, spelt_twice
from gpart_neo4j.operations.predict import plan_prediction
from gpart_neo4j.operations.training import Training
from gpart_neo4j.operations.training_results import TrainingResult
from gpart_neo4j.operations.value_results import VALUES

if TYPE_CHECKING:
    from gpart_neo4j.learning.fit import FitResult, TargetKind
    from gpart_neo4j.learning.tasks.regression.regressor import Regressor
    from gpart_neo4j.report.figures import Figure


class RegressConfig(SupervisedKeys, IntervalKeys):
    """Train on the nodes that have a number, and predict one, with an interval, for each target."""

    target_property: Annotated[Name, Role.READS]
    """Reads each node's number from this property, which may hold it as text. A node without it is
    unlabelled."""


@spelt_twice
class RegressionScores(TypedDict):
    node_count: int
    r2: float
    baseline_r2: float
    rmse: float
    baseline_rmse: float
    mae: float
    baseline_mae: float
    coverage: float
    interval_width: float


class RegressResult(TrainingResult):
    """What `regress` learnt, and how well."""

    metrics: Annotated[dict[str, RegressionScores], Printed.NEVER]
    """The scores on train, validation and test, beside those of the training nodes' mean, and the
    share of the values that lie in their intervals."""
    scale: str
    """The scale on which the target was learnt: plain, damped, logarithmic or capped."""

    def _title(self) -> str:
        return f"Regression of {self.target_property}"

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        from gpart_neo4j.report import regressors

        yield from super()._headlines()
        yield from regressors.headlines(self.metrics)

    def _field_figures(self) -> "Iterator[Figure]":
        from gpart_neo4j.report import regressors

        return regressors.from_training(
            self.metrics, self.candidates, self.history, self.importance
        )


class _Regressing(Training["Regressor", RegressConfig]):
    answers = VALUES

    def target_kind(self, config: RegressConfig) -> "TargetKind[Regressor]":
        from gpart_neo4j.learning.tasks.regression.learner import REGRESSION

        return REGRESSION

    def description(self, fitted: "FitResult[Regressor]") -> dict[str, Any]:
        return {"r2": {name: scores["r2"] for name, scores in fitted.scores.items()}}

    def fields(self, fitted: "FitResult[Regressor]") -> dict[str, Any]:
        return {"scale": fitted.model.transform.name}

    def figures(self, fitted: "FitResult[Regressor]") -> "Iterator[Figure]":
        from gpart_neo4j.report import regressors

        name, truth, estimates = fitted.scored
        return regressors.from_truth(name, truth, fitted.model.answer(estimates))


def regress(context: Context, config: RegressConfig) -> RegressResult:
    return _Regressing(REGRESS).run(context, config, RegressResult)


def estimate_regress(context: Context, config: RegressConfig) -> Estimate:
    return _Regressing(REGRESS).estimate(context, config)


REGRESS = Operation(
    "regress",
    RegressConfig,
    regress,
    estimator=estimate_regress,
    columns=(*VALUES.columns, explanations.COLUMN),
    refresh=Refresh(plan_prediction),
    reports=True,
    report_names_nodes=True,
    runs_on_ranks=True,
)
