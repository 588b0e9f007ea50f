"""`classify`: learn from the labelled nodes, and label all the target nodes."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Indices, columns
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models
from gpart_neo4j.operations.config.common import ModelName, Name, Quality, RunKeys, TrainingKeys
from gpart_neo4j.operations.config.features import FeatureKeys, PredictionKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.estimates import Estimate, Needs
from gpart_neo4j.operations.core.operation import (
    Context,
    LeftOut,
    NodeResult,
    Operation,
    Outcome,
    SavedAs,
    execute,
)
from gpart_neo4j.operations.predict import answer_figures
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.base import Request, Size

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.classification.classifier import Fitted
    from gpart_neo4j.report.figures import Figure

Metric = Annotated[
    Literal["ACCURACY", "F1_MACRO", "F1_WEIGHTED", "F1_MICRO", "ROC_AUC", "AVERAGE_PRECISION"],
    BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name),
]
_spelt_twice = with_config(ConfigDict(alias_generator=to_camel, validate_by_name=True))


class ClassifyConfig(TrainingKeys, RunKeys, FeatureKeys, PredictionKeys):
    """Train on the nodes that have a class, and predict one for every target node."""

    target_property: Name
    """The property that holds a node's class: a string, integer or boolean, or a list of them."""
    method: Literal["auto", "graph-inception", "cluster-gcn", "n-gcn", "sage", "gcn"] = "auto"
    """The network. auto trains several, and weighs them by how they do on validation."""
    quality: Quality = "balanced"
    """How many networks auto trains, and for how long."""
    metric: Metric | None = None
    """What to choose by. Default: accuracy, unless a class is rare or the target is a list."""
    positive_class: str | bool | int | None = None
    """The class that matters, and whose probability is reported."""
    model_name: ModelName | None = None
    """Save the classifier under this name, for predict to use."""
    replace_model: bool = False
    """Replace a model of the same name."""
    parts: int | None = Field(default=None, ge=1)
    """Cut the graph into this many parts, and train on batches of them."""
    partition_property: Name | None = None
    """Train on batches of the parts that this property holds. Ranks share them out."""
    preset: Literal["paper"] | None = None
    """Use the method exactly as published."""
    scales: int | None = Field(default=None, ge=1, le=16)
    """How many neighbourhood sizes graph-inception and n-gcn see side by side."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of hidden values that training hides. Default: the method's own."""

    @model_validator(mode="after")
    def _one_source_of_batches(self) -> Self:
        self.forbid_together("parts", "partition_property")
        return self

    @property
    def resolved_method(self) -> str:
        return "graph-inception" if self.preset and self.method == "auto" else self.method

    @property
    def written(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.write_property, self.predicted_probability_property]))

    def training_request(self) -> Request:
        return self.feature_request(self.partition_property, unread=self.written)

    def footprint(self, size: Size) -> Needs:
        return footprints.training(
            size, self.resolved_method, self.quality, bool(self.preset), self.overrides("scales")
        )


@_spelt_twice
class ClassScores(TypedDict):
    value: Any
    precision: float
    recall: float
    f1: float
    support: int


@_spelt_twice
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
    per_class: list[ClassScores]


@_spelt_twice
class Candidate(TypedDict):
    name: str
    validation_score: float
    weight: float


@_spelt_twice
class Epoch(TypedDict):
    candidate: int
    epoch: int
    loss: float
    validation_loss: float
    validation_score: float


class ClassifyResult(NodeResult):
    classes: list[Any]
    """The classes that the training nodes have."""
    feature_properties: list[str]
    """The properties that were learnt from."""
    relationship_types: list[str]
    """The relationship types that were learnt from."""
    metric: str
    """What the choices were made by."""
    metrics: dict[str, Scores]
    """The scores on train, validation and test, beside the majority class's."""
    candidates: list[Candidate]
    """What was tried, and its weight in the answer."""
    history: list[Epoch]
    """The losses during each candidate's training."""
    model_name: str | None = None
    """The name that the classifier was saved under."""


def classify(context: Context, config: ClassifyConfig) -> ClassifyResult:
    context.permissions.require_text_model(config.text_model)
    device_name = devices.resolve(config.device)
    if config.model_name:
        models.require_free(context.store, config.model_name, config.replace_model)
    method = config.resolved_method

    def compute(graph: LocalGraph) -> Outcome:
        from gpart_neo4j.learning.tasks.classification.classifier import Plan, fit

        plan = Plan(
            method=method,
            quality=config.quality,
            paper=bool(config.preset),
            metric=config.metric,
            positive_class=config.positive_class,
            overrides=config.overrides("scales", "dropout"),
            part=_given_batches(graph, config),
            num_parts=config.parts,
            is_kept=is_kept,
        )
        with devices.using(device_name, config.concurrency, graph.num_nodes) as device:
            fitted = fit(
                graph, config.task(config.random_seed, config.partition_property), plan, device
            )
        fields = _fields(fitted) | {"model_name": config.model_name}
        classifier, probability = fitted.classifier, fitted.probability[graph.target_mask]
        # Naming a property would bring back what was left out of it.
        is_partial = classifier.encoding.properties.keys() & dict(fitted.left_out)
        features = None if is_partial else fields["feature_properties"]
        resolved = {
            "method": method,
            "device": device_name,
            "metric": fitted.metric,
            "feature_properties": features or config.feature_properties,
            "target_node_labels": graph.target_labels or None,
        }
        content = _saved(fitted, config.model_copy(update=resolved)).to_bytes() if is_kept else None

        def figures(rows: Mapping[str, Column]) -> "Iterator[Figure]":
            from gpart_neo4j.report import classifiers

            yield from classifiers.from_truth(classifier.classes.values, fitted.judged)
            yield from answer_figures(classifier, graph, probability, rows)

        return Outcome(
            fields,
            classifier.answer(probability),
            device_name,
            resolved,
            model=content,
            figures=figures,
            saves=SavedAs(config.model_name, config.replace_model) if config.model_name else None,
            left_out=_left_out(fitted, config),
        )

    request = context.shared_out(config.training_request(), config.partition_property)
    request = context.limited(request, config.footprint)
    destination = config.prediction_destination("classify")
    is_kept = bool(config.model_name or destination)
    return execute(context, config, ClassifyResult, compute, request, destination)


def _given_batches(graph: LocalGraph, config: ClassifyConfig) -> Indices | None:
    name = config.partition_property
    return columns.as_parts(graph.properties[name], name) if name else None


def _left_out(fitted: "Fitted", config: ClassifyConfig) -> list[LeftOut]:
    reasons = [(name, "this property was excluded") for name in config.exclude_properties or ()]
    if config.feature_properties is None:
        reasons += [(name, "this run writes it, so it was not read") for name in config.written]
    if (name := config.partition_property) and name not in (config.feature_properties or ()):
        reasons.append((name, "it holds the parts to train on"))
    return [LeftOut(name=name, reason=reason) for name, reason in [*reasons, *fitted.left_out]]


def _fields(fitted: "Fitted") -> dict[str, Any]:
    return {
        "classes": list(fitted.classifier.classes.values),
        "feature_properties": list(fitted.classifier.encoding.properties),
        "relationship_types": fitted.relationship_types,
        "metric": fitted.metric,
        "metrics": fitted.scores,
        "candidates": [vars(candidate) for candidate in fitted.candidates],
        "history": [
            {"candidate": number, **vars(check)}
            for number, candidate in enumerate(fitted.candidates)
            for check in candidate.history
        ],
    }


def _saved(fitted: "Fitted", config: ClassifyConfig) -> SavedModel:
    from gpart_neo4j.learning.serialization import records

    classifier = fitted.classifier
    description = {
        "classes": list(classifier.classes.values),
        "featureProperties": list(classifier.encoding.properties),
        "textModel": config.text_model,
        "accuracy": {name: scores["accuracy"] for name, scores in fitted.scores.items()},
        "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "configuration": config.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
    arrays, architecture = records.to_arrays(classifier)
    return SavedModel("classifier", description, architecture, arrays)


def estimate_classify(context: Context, config: ClassifyConfig) -> Estimate:
    return context.estimate(config.training_request(), config.footprint)


CLASSIFY = Operation("classify", ClassifyConfig, classify, estimate_classify, reports=True)
