"""`classify`: learn from the labelled nodes, and label all the target nodes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import BeforeValidator

from gpart_neo4j.operations import explanations
from gpart_neo4j.operations.class_results import CLASSES, ClassResult
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import Name
from gpart_neo4j.operations.config.features import ClassKeys
from gpart_neo4j.operations.config.training import SupervisedKeys
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.refresh import Refresh
from gpart_neo4j.operations.core.results import Printed, spelt_twice
from gpart_neo4j.operations.predict import plan_prediction
from gpart_neo4j.operations.training import Training
from gpart_neo4j.operations.training_results import TrainingResult

if TYPE_CHECKING:
    from gpart_neo4j.learning.fit import FitResult, TargetKind
    from gpart_neo4j.learning.tasks.classification.classifier import Classifier
    from gpart_neo4j.report.figures import Figure

Metric = Annotated[
    Literal["ACCURACY", "F1_MACRO", "F1_WEIGHTED", "F1_MICRO", "ROC_AUC", "AVERAGE_PRECISION"],
    BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name),
]


class ClassifyConfig(SupervisedKeys, ClassKeys):
    """Train on the nodes that have a class, and predict one for every target node."""

    target_property: Annotated[Name, Role.READS]
    """Reads each node's class from this property: a string, an integer, a boolean, or a list of
    them, which may be one-hot. A node without it is unlabelled."""
    metric: Metric | None = None
    """Selects each network's best epoch and the decision thresholds by this validation metric. The
    default is accuracy, unless a class is rare or the target is a list."""
    positive_class: str | bool | int | None = None
    """Makes predictedProbability the probability of this class for every node, so that sorting by
    it ranks the nodes. With two classes, ranking metrics look for this one, or else the rarer."""


@spelt_twice
class ClassScores(TypedDict):
    value: Any
    precision: float
    recall: float
    f1: float
    support: int


@spelt_twice
class Scores(TypedDict):
    node_count: int
    accuracy: float
    baseline_accuracy: float
    f1_macro: float
    f1_weighted: float
    f1_micro: NotRequired[float]
    baseline_f1_micro: NotRequired[float]
    roc_auc: NotRequired[float]
    average_precision: NotRequired[float]
    baseline_average_precision: NotRequired[float]
    per_class: list[ClassScores]


class ClassifyResult(TrainingResult, ClassResult):
    metrics: Annotated[dict[str, Scores], Printed.NEVER]
    """The scores on train, validation and test, beside those of the commonest class alone."""

    def _title(self) -> str:
        return f"Classification of {self.target_property}"

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        from gpart_neo4j.report import classifiers

        yield from super()._headlines()
        yield classifiers.headline(self.metrics, self.metric)

    def _field_figures(self) -> "Iterator[Figure]":
        from gpart_neo4j.report import classifiers

        return classifiers.from_training(
            self.metrics, self.candidates, self.history, self.importance, self.metric
        )


class _Classifying(Training["Classifier", ClassifyConfig]):
    answers = CLASSES

    def target_kind(self, config: ClassifyConfig) -> "TargetKind[Classifier]":
        from gpart_neo4j.learning.tasks.classification.learner import classification

        return classification(config.metric, config.positive_class)

    def description(self, fitted: "FitResult[Classifier]") -> dict[str, Any]:
        return {
            "classes": list(fitted.model.classes.values),
            "accuracy": {name: scores["accuracy"] for name, scores in fitted.scores.items()},
        }

    def resolved(self, fitted: "FitResult[Classifier]") -> dict[str, Any]:
        return {"metric": fitted.metric}

    def figures(self, fitted: "FitResult[Classifier]") -> "Iterator[Figure]":
        from gpart_neo4j.learning.tasks.classification.learner import scored_nodes
        from gpart_neo4j.report import classifiers

        model = fitted.model
        return classifiers.from_truth(model.classes.values, scored_nodes(model, fitted.scored))


def classify(context: Context, config: ClassifyConfig) -> ClassifyResult:
    return _Classifying(CLASSIFY).run(context, config, ClassifyResult)


def estimate_classify(context: Context, config: ClassifyConfig) -> Estimate:
    return _Classifying(CLASSIFY).estimate(context, config)


CLASSIFY = Operation(
    "classify",
    ClassifyConfig,
    classify,
    estimator=estimate_classify,
    columns=(*CLASSES.columns, explanations.COLUMN),
    refresh=Refresh(plan_prediction),
    reports=True,
    report_names_nodes=True,
    runs_on_ranks=True,
)
