"""`classify`: learn from the labelled nodes, and label all the target nodes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Self, TypedDict

from pydantic import BeforeValidator, Field, model_validator

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Indices, columns
from gpart_neo4j.graph.outputs import ModelFile, Outputs
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.nn.methods import METHODS, USER_NETWORK
from gpart_neo4j.operations import explanations, models, replacement
from gpart_neo4j.operations.class_results import ClassResult, class_fields
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import (
    ModelName,
    Name,
    PropertyName,
    Quality,
    RunKeys,
    TrainingKeys,
)
from gpart_neo4j.operations.config.features import InputKeys, PredictionKeys
from gpart_neo4j.operations.config.network import NetworkKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryUsage
from gpart_neo4j.operations.core.execute import Existing, Outcome, execute
from gpart_neo4j.operations.core.key_order import in_key_order
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.refresh import Refresh
from gpart_neo4j.operations.core.results import LeftOut, Printed, TextForm, spelt_twice
from gpart_neo4j.operations.cuts.batches import cut_into_batches
from gpart_neo4j.operations.features import excluded, feature_request, task_spec
from gpart_neo4j.operations.predict import PREDICTION_COLUMNS, answer_figures, plan_prediction
from gpart_neo4j.runtime import devices, progress
from gpart_neo4j.runtime.deadline import Deadline
from gpart_neo4j.stores.request import Request, Size

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.classification.comparison import Benchmark
    from gpart_neo4j.learning.tasks.classification.fit import FitResult
    from gpart_neo4j.report.figures import Figure

Metric = Annotated[
    Literal["ACCURACY", "F1_MACRO", "F1_WEIGHTED", "F1_MICRO", "ROC_AUC", "AVERAGE_PRECISION"],
    BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name),
]
if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[("auto", *(name for name, own in METHODS.items() if own.is_public))]
_PRINTED_INPUTS = 5
_ROWS = {"baseline_average_precision": "average precision by chance"}


class ClassifyConfig(TrainingKeys, RunKeys, InputKeys, PredictionKeys, NetworkKeys):
    """Train on the nodes that have a class, and predict one for every target node."""

    target_property: Annotated[Name, Role.READS]
    """Reads each node's class from this property: a string, an integer, a boolean, or a list of
    them, which may be one-hot. A node without it is unlabelled."""
    method: MethodName = "auto"
    """Trains this kind of network. auto trains several, and weighs them by how well they do on the
    validation nodes."""
    quality: Quality = "balanced"
    """Sets how many networks auto trains, and for how long."""
    time_limit: float | None = Field(default=None, gt=0)
    """Returns the best answer that fits into this many seconds. Reading the graph and training one
    candidate briefly are never skipped."""
    structural_embedding: bool = True
    """Lets auto learn from each node's position in the graph, where features are few. A model that
    does so serves only that graph, as it changes."""
    metric: Metric | None = None
    """Selects each network's best epoch and the decision thresholds by this validation metric. The
    default is accuracy, unless a class is rare or the target is a list."""
    positive_class: str | bool | int | None = None
    """Makes predictedProbability the probability of this class for every node, so that sorting by
    it ranks the nodes. With two classes, ranking metrics look for this one, or else the rarer."""
    model_name: Annotated[ModelName | None, Role.WRITES] = None
    """Saves the classifier under this name, for predict to use."""
    replace_model: bool = False
    """Replaces a saved model of the same name, and scores both on the same nodes."""
    parts: int | None = Field(default=None, ge=1)
    """Cuts the graph into this many parts, and trains on batches of them."""
    partition_property: PropertyName = None
    """Trains on batches of the parts that this node property holds. Under torchrun, each rank
    takes some of the parts."""
    preset: Literal["paper"] | None = None
    """Uses the method exactly as it was published."""
    scales: int | None = Field(default=None, ge=1, le=16)
    """Sets how many neighbourhood sizes graph-inception and n-gcn see side by side."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """Drops this fraction of the hidden values in training. Each method has its own default."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        self.forbid_together("parts", "partition_property")
        self.forbid_together(
            "network", "method", "preset", "hidden_size", "layers", "scales", "dropout"
        )
        if self.preset and METHODS[self.resolved_method].paper is None:
            raise UsageError(f"`method` {self.method} has no `preset`. Leave that key out.")
        return self

    @property
    def resolved_method(self) -> str:
        return "graph-inception" if self.preset and self.method == "auto" else self.method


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


@spelt_twice
class Candidate(TypedDict):
    name: str
    validation_score: float
    weight: float


@spelt_twice
class Importance(TypedDict):
    name: str
    kind: str
    importance: float
    loss_increase: float
    group_size: int


@spelt_twice
class Epoch(TypedDict):
    candidate: int
    epoch: int
    loss: float
    validation_loss: float
    validation_score: float


class ClassifyResult(ClassResult):
    feature_properties: list[str]
    """The properties that were learnt from."""
    relationship_properties: list[str]
    """The relationship properties that were learnt from."""
    relationship_types: list[str]
    """The relationship types that were learnt from."""
    metric: str
    """The validation metric that selected the epochs and the decision thresholds."""
    metrics: Annotated[dict[str, Scores], Printed.NEVER]
    """The scores on train, validation and test, beside those of the commonest class alone."""
    candidates: Annotated[list[Candidate], Printed.NEVER]
    """Each network or propagation method, with its validation score and weight in the answer."""
    importance: Annotated[list[Importance], Printed.NEVER]
    """The properties and relationship types, by what the validation score loses without each."""
    history: Annotated[list[Epoch], Printed.NEVER]
    """The losses during each candidate's training."""
    model_name: str | None = None
    """The name that the classifier was saved under."""
    replaced_model: Annotated[replacement.ReplacedModel | None, Printed.NEVER] = None
    """The scores of the model that was replaced and of the new one, on the same nodes."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if used := [f"{c['name']} ({c['weight']:.0%})" for c in self.candidates if c["weight"]]:
            form.fields["made_of"] = used
        if self.replaced_model:
            form.lines.append(self.replaced_model["note"])
        if ranked := [
            f"{e['name']} ({e['importance']:.3f})" for e in self.importance if e["importance"]
        ]:
            form.fields["most_important"] = ranked[:_PRINTED_INPUTS]
        splits = [dict(scores) for scores in self.metrics.values()]
        names = dict.fromkeys(name for scores in splits for name in scores if name != "per_class")
        rows = [
            [_ROWS.get(n, n.replace("_", " ")), *(scores.get(n, "") for scores in splits)]
            for n in names
        ]
        form.tables.append([["", *self.metrics], *rows])
        return form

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


def classify(context: Context, config: ClassifyConfig) -> ClassifyResult:
    deadline = Deadline(config.time_limit or math.inf)
    context.permissions.require_text_model(config.text_model)
    if config.time_property and context.comm.size > 1:
        raise UsageError(
            "training with a `time_property` needs one process. Run it without torchrun."
        )
    device_name = devices.resolve(config.device)
    if config.model_name:
        models.require_free(context.store, config.model_name, config.replace_model)
    replaced = replacement.load_replaced(context, config.model_name)
    benchmarks: list[Benchmark] = []
    for_training = deadline.share(1 - replacement.TIME_SHARE) if replaced else deadline

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        from gpart_neo4j.learning.tasks.classification.comparison import Benchmark
        from gpart_neo4j.learning.tasks.classification.fit import fit

        options = replace(
            _options(config), part=_given_batches(graph, config), deadline=for_training
        )
        progress.end_within(deadline.seconds_left)
        spec = task_spec(config, config.random_seed, config.partition_property)
        with (
            progress.share(0.3 if config.explain else 1),
            devices.using(device_name, config.concurrency, graph.num_nodes) as device,
        ):
            fitted = fit(
                graph, spec, options, cut_into_batches, device, config.metric, config.positive_class
            )
        if replaced:
            benchmarks.append(Benchmark.of(fitted, graph))
        fields = _fields(fitted) | {"model_name": config.model_name}
        classifier, probability = fitted.classifier, fitted.probability[graph.target_mask]
        # Naming a property would bring back what was left out of it.
        is_partial = classifier.encoding.properties.keys() & dict(fitted.left_out)
        features = None if is_partial else fields["feature_properties"]
        resolved = {
            "method": config.resolved_method,
            "device": device_name,
            "metric": fitted.metric,
            "feature_properties": features or config.feature_properties,
            "target_node_labels": graph.target_labels or None,
        }
        model = None
        if config.model_name or destination:
            content = _saved(fitted, config.model_copy(update=resolved)).to_bytes()
            model = ModelFile(content, config.model_name, config.replace_model)

        def figures(rows: Mapping[str, Column]) -> "Iterator[Figure]":
            from gpart_neo4j.report import classifiers

            yield from classifiers.from_truth(classifier.classes.values, fitted.scored)
            yield from answer_figures(classifier, graph, probability, rows)

        outcome = Outcome(
            fields,
            Outputs(classifier.answer(probability, config.wants_all_classes), model),
            device_name,
            resolved,
            figures=figures,
            left_out=_left_out(fitted, config),
        )
        if not config.explain:
            return outcome
        return explanations.added(outcome, classifier, fitted.data, probability, config.concurrency)

    request = context.split_across_ranks(_request(config), config.partition_property)
    request = context.with_memory_budget(request, partial(_memory, config))
    request = explanations.requested(request, context, config)
    destination = CLASSIFY.destination(config)
    ordered = in_key_order(compute, config.concurrency)
    result = execute(context, config, ClassifyResult, ordered, request, destination)
    if replaced is None:
        return result
    compared = replacement.compare(context, config, replaced, benchmarks[0], deadline)
    return result.model_copy(update={"replaced_model": compared})


def _written(config: ClassifyConfig) -> list[str]:
    return list(CLASSIFY.written_properties(config).values())


def _request(config: ClassifyConfig) -> Request:
    return feature_request(config, config.partition_property, unread=_written(config))


def _options(config: ClassifyConfig) -> TrainingOptions:
    return TrainingOptions(
        method=USER_NETWORK if config.network else config.resolved_method,
        quality=config.quality,
        paper=bool(config.preset),
        overrides=config.overrides("scales", "dropout") | {"factory": config.network},
        num_parts=config.parts,
        embeds=config.structural_embedding,
    )


def _memory(config: ClassifyConfig, size: Size) -> MemoryUsage:
    if config.time_property:  # Training holds two snapshots, each at most the whole graph.
        size = replace(size, nodes=2 * size.nodes, relationships=2 * size.relationships)
    return footprints.training(size, _options(config))


def _given_batches(graph: LocalGraph, config: ClassifyConfig) -> Indices | None:
    name = config.partition_property
    return columns.as_parts(graph.properties[name], name) if name else None


def _left_out(fitted: "FitResult", config: ClassifyConfig) -> list[LeftOut]:
    reasons = excluded(config)
    if config.feature_properties is None:
        reasons += [(name, "this run writes it, so it was not read") for name in _written(config)]
    if (name := config.partition_property) and name not in (config.feature_properties or ()):
        reasons.append((name, "it holds the parts to train on"))
    if fitted.classifier.requirements is None:
        reasons.append(("importance", "the time limit left no time to measure it"))
    return [LeftOut(name=name, reason=reason) for name, reason in [*reasons, *fitted.left_out]]


def _fields(fitted: "FitResult") -> dict[str, Any]:
    return {
        **class_fields(fitted.classifier),
        "feature_properties": list(fitted.classifier.encoding.properties),
        "relationship_properties": fitted.classifier.encoding.relationship_properties,
        "relationship_types": fitted.relationship_types,
        "metric": fitted.metric,
        "metrics": fitted.scores,
        "candidates": [vars(candidate) for candidate in fitted.candidates],
        "importance": fitted.importance,
        "history": [
            {"candidate": number, **vars(check)}
            for number, candidate in enumerate(fitted.candidates)
            for check in candidate.history
        ],
    }


def _saved(fitted: "FitResult", config: ClassifyConfig) -> SavedModel:
    from gpart_neo4j.learning.serialization.file_format import CODEC

    classifier = fitted.classifier
    description = {
        "classes": list(classifier.classes.values),
        "featureProperties": list(classifier.encoding.properties),
        "relationshipProperties": classifier.encoding.relationship_properties,
        "textModel": config.text_model,
        "needsNetwork": classifier.needs_factory,
        "accuracy": {name: scores["accuracy"] for name, scores in fitted.scores.items()},
        "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "configuration": config.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
    return SavedModel("classifier", description, *CODEC.encode(classifier))


def estimate_classify(context: Context, config: ClassifyConfig) -> Estimate:
    return context.estimate(_request(config), partial(_memory, config))


CLASSIFY = Operation(
    "classify",
    ClassifyConfig,
    classify,
    estimator=estimate_classify,
    columns=PREDICTION_COLUMNS,
    refresh=Refresh(plan_prediction),
    reports=True,
    report_names_nodes=True,
    runs_on_ranks=True,
)
