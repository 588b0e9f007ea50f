"""`predict`: apply a saved model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Protocol

from pydantic import Field
from pydantic.alias_generators import to_camel

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.outputs import EXPLANATION, ModelFile, Outputs
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import by_key, explanations, models
from gpart_neo4j.operations.answers import Answers
from gpart_neo4j.operations.by_key import ByKeyKeys
from gpart_neo4j.operations.class_results import CLASSES, ClassResult
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import (
    ModelName,
    NamesOrAll,
    PropertyName,
    RunKeys,
)
from gpart_neo4j.operations.config.features import (
    ClassKeys,
    IntervalKeys,
    PredictionKeys,
    ProbabilityKeys,
)
from gpart_neo4j.operations.config.network import NetworkKeys
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate
from gpart_neo4j.operations.core.execute import Compute, Existing, Outcome, execute
from gpart_neo4j.operations.core.key_order import in_key_order
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.refresh import Refresh, RefreshPlan, ResultSkippedError
from gpart_neo4j.operations.core.requests import subgraph_request
from gpart_neo4j.operations.core.results import LeftOut, Printed, TextForm
from gpart_neo4j.operations.cuts.ranks import split_across_ranks
from gpart_neo4j.operations.value_results import VALUES
from gpart_neo4j.runtime import devices, progress
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request, TargetSelection
from gpart_neo4j.stores.results import Destination, StoredResult

if TYPE_CHECKING:
    from gpart_neo4j.features.encoding import FeatureEncoding
    from gpart_neo4j.learning.spec import TaskSpec
    from gpart_neo4j.learning.supervised import SupervisedModel

_ANSWERS: Mapping[str, Answers[Any, Any]] = {each.kind: each for each in (CLASSES, VALUES)}
MODEL_KINDS = tuple(_ANSWERS)
_NEEDS_NETWORK = (
    "is your own network, whose code is not saved. In Python, pass the same network= to"
)
_NODE_KEYS = ("node_labels", "node_query", "target_node_labels")
_RELATIONSHIP_KEYS = ("relationship_types", "relationship_query")


class ModelInputs(Protocol):
    """What a saved model says of the properties and labels that it reads."""

    @property
    def spec(self) -> "TaskSpec": ...

    @property
    def encoding(self) -> "FeatureEncoding": ...


class SelectionKeys(ByKeyKeys):
    target_node_labels: NamesOrAll = None
    """Predicts only for the nodes with these labels. By default, these are the labels that the
    model was trained to predict for."""


class RecordedKeys(SelectionKeys, ProbabilityKeys):
    """The keys of a written result that `sync` applies again."""


class PredictConfig(RunKeys, RecordedKeys, PredictionKeys, ClassKeys, IntervalKeys, NetworkKeys):
    """Apply a saved node model. By default, select them as its training did."""

    model_name: Annotated[ModelName, Role.READS]
    """Applies the model that classify or regress saved under this name."""
    partition_property: PropertyName = None
    """Under torchrun, gives each rank some of the parts that this node property holds. By default,
    it is the property that training used. With none, the ranks cut the graph themselves."""


class PredictResult(ClassResult):
    """What `predict` answered."""

    predictions: Annotated[list[dict[str, Any]], Printed.AS_TABLE] = Field(default=[])
    """With `keys`, each node's key and answer."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if self.predictions and EXPLANATION in self.predictions[0]:
            form.tables = explanations.printed(self.predictions)
        return form

    def _title(self) -> str:
        return f"Prediction of {self.target_property}"


def predict(context: Context, config: PredictConfig) -> PredictResult:
    device_name = devices.resolve(config.device)
    saved, model = _load(context, config.model_name)
    config, request = _prepare_as_trained(context, config, saved, model)
    if model.needs_factory != bool(config.network):
        raise UsageError(
            f"{config.model_name!r} is one of gpart's own networks, so leave `network` out."
            if config.network
            else f"{config.model_name!r} {_NEEDS_NETWORK} predict."
        )
    model, answers = model.with_factory(config.network), _ANSWERS[saved.kind]
    destination = _destination(config, answers)
    skips_query = _skips_query(context, config, saved)

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        outcome = _apply(
            answers,
            model,
            graph,
            config,
            device_name,
            config.concurrency,
            skips_query,
            config.explain,
        )
        file = ModelFile(saved.to_bytes()) if destination else None
        return replace(
            outcome,
            fields=answers.fields(model, config),
            outputs=replace(outcome.outputs, model=file),
            resolved={"device": device_name},
        )

    trained_on = _trained(saved, "partition_property")
    request = split_across_ranks(context, request, config.partition_property or trained_on)
    lists_rows = config.keys and context.identify != "ids"
    context = replace(context, identify="keys") if lists_rows else context
    request = explanations.requested(request, context, config)
    ordered = _in_order(compute, config, config.concurrency)
    result = execute(context, config, PredictResult, ordered, request, destination)
    if not lists_rows:
        return result
    return result.model_copy(update={"predictions": by_key.as_rows(result._columns)})


def plan_prediction(context: Context, config: SyncConfig, record: StoredResult) -> RefreshPlan:
    """Plan for `sync` to apply a result's own copy of its model to the graph as it is now."""
    saved = models.of_result(context.store, record)
    keys = RecordedKeys.among(record.configuration)
    model, answers = decoded(saved), _ANSWERS[saved.kind]
    request = replace(input_request(context, keys, saved, model), inherits_keys=True)
    request = _narrowed(context, request, keys, model)
    if model.needs_factory and not config.network:
        raise ResultSkippedError(f"its model {_NEEDS_NETWORK} sync")
    model, device_name = (
        model.with_factory(config.network),
        devices.resolve(config.device),
    )
    skips_query = _skips_query(context, keys, saved)

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        from gpart_neo4j.learning.trained_network import OtherNetworkError

        try:
            return _apply(answers, model, graph, keys, device_name, config.concurrency, skips_query)
        except OtherNetworkError as error:
            # Results can have different networks, and each call of sync brings one of them.
            raise ResultSkippedError(
                "its model is another network than this one. Sync again with that one"
            ) from error

    return RefreshPlan(keys, request, _in_order(compute, keys, config.concurrency))


def _in_order(compute: Compute, keys: SelectionKeys, threads: int) -> Compute:
    """A whole graph is sorted as in training. A neighbourhood has an order of its own."""
    return compute if keys.keys else in_key_order(compute, threads)


def read_as_trained(
    context: Context, config: PredictConfig, saved: SavedModel
) -> tuple["SupervisedModel", LocalGraph]:
    """A saved model, and the graph that `predict` would apply it to."""
    model = decoded(saved)
    config, request = _prepare_as_trained(context, config, saved, model)
    if model.needs_factory and not config.network:
        raise UsageError(f"it {_NEEDS_NETWORK} {model.trained_by}.")
    with context.store.open(split_across_ranks(context, request, config.partition_property)) as own:
        return model.with_factory(config.network), materialize(own.reader)


def estimate_predict(context: Context, config: PredictConfig) -> Estimate:
    saved, model = _load(context, config.model_name)
    _, request = _prepare_as_trained(context, config, saved, model)
    return context.estimate(request, partial(footprints.predicting, model=model))


def _load(context: Context, name: str) -> tuple[SavedModel, "SupervisedModel"]:
    def load() -> tuple[SavedModel, "SupervisedModel"]:
        saved = models.load(context.store, name, *_ANSWERS)
        return saved, decoded(saved)

    return context.models.get(context.store.models, name, load)


def _prepare_as_trained(
    context: Context, config: PredictConfig, saved: SavedModel, model: "SupervisedModel"
) -> tuple[PredictConfig, Request]:
    config, request = as_trained(context, config, saved, model)
    return config, _narrowed(context, request, config, model)


def _narrowed(
    context: Context, request: Request, keys: SelectionKeys, model: "SupervisedModel"
) -> Request:
    footprint = partial(footprints.predicting, model=model)
    return context.with_memory_budget(by_key.narrowed(request, keys, model), footprint)


def as_trained[K: SelectionKeys](
    context: Context, keys: K, saved: SavedModel, model: ModelInputs
) -> tuple[K, Request]:
    """A label or type that only training named may be gone. The model says if that matters."""
    given = subgraph_request(keys).names | {*(keys.target_node_labels or ())}
    keys = _selecting_as_trained(keys, saved, _can_select(context, saved))
    return keys, input_request(context, keys, saved, model).inheriting(given)


def input_request(
    context: Context, keys: SelectionKeys, saved: SavedModel, model: ModelInputs
) -> Request:
    """What the model needs to read."""
    for name in model.encoding.text_models:
        context.permissions.require_text_model(name)
    spec = model.spec
    names = [
        *model.encoding.properties,
        spec.target_property,
        spec.split_property,
        spec.key_property,
        spec.time_property,
    ]
    request = replace(
        subgraph_request(keys, with_types=True),
        optional_properties=tuple(filter(None, names)),
        optional_relationship_properties=tuple(model.encoding.relationship_properties),
        context=_context(keys, saved, model) if _can_select(context, saved) else (),
        targets=TargetSelection(tuple(keys.target_node_labels or ()), ""),
    )
    if _skips_query(context, keys, saved):
        return replace(request, context=request.context[-1:])
    return request


def _skips_query(context: Context, keys: SelectionKeys, saved: SavedModel) -> bool:
    """Whether a run by key does without training's `node_query`, which a worker may not run.

    Anyone who can write to the database can save a model, so a model's query is not trusted.
    """
    return bool(keys.keys and _trained(saved, "node_query") and not context.permissions.cypher)


def _apply(
    answers: Answers[Any, Any],
    model: "SupervisedModel",
    graph: LocalGraph,
    keys: RecordedKeys,
    device_name: str,
    threads: int,
    skips_query: bool,
    explains: bool = False,
) -> Outcome:
    """Answer the target nodes. Refuses if an input that the model needs is gone."""
    if graph.excerpt and len(graph.excerpt.is_approximate) == 1:
        threads = 1  # Its many small products would mostly wait for each other.
    with (
        progress.share(0.01 if explains else 1),
        devices.using(device_name, threads, graph.num_nodes) as device,
    ):
        prediction = model.predict(graph, device, keys.relationship_types or ())
    estimates = prediction.estimates[graph.target_mask]
    outcome = Outcome(
        {},
        Outputs(answers.node_properties(model, estimates, keys)),
        device_name,
        left_out=[LeftOut(name=name, reason=why) for name, why in prediction.left_out.items()],
        figures=lambda rows: answers.figures(
            rows, graph.gather_targets(model.certainty(estimates))
        ),
    )
    if explains:
        outcome = explanations.added(outcome, model, prediction.data, estimates, threads)
    return by_key.with_caveats(outcome, model, prediction.data, skips_query)


def decoded(saved: SavedModel) -> "SupervisedModel":
    model: SupervisedModel = _ANSWERS[saved.kind].decode(saved)
    return model


def _destination(config: PredictConfig, answers: Answers[Any, Any]) -> Destination | None:
    """Where this kind of model's columns go. Refuses the keys of other kinds."""
    for other in _ANSWERS.values():
        if other is not answers and (given := config.changed(*other.own_keys.model_fields)):
            raise UsageError(
                f"`{given[0]}` is for a {other.kind}, but {config.model_name!r} is a "
                f"{answers.kind}. Leave that key out."
            )
    return replace(PREDICT, columns=answers.columns).destination(config)


def _trained(saved: SavedModel, key: str) -> Any:
    """The value that a key had in training."""
    return saved.description.get("configuration", {}).get(to_camel(key))


def _can_select(context: Context, saved: SavedModel) -> bool:
    """Whether the store can select nodes and relationships in the way that training did."""
    used_cypher = _trained(saved, "node_query") or _trained(saved, "relationship_query")
    return context.store.runs_cypher if used_cypher else context.store.has_labels(context.comm)


def _context(
    keys: SelectionKeys, saved: SavedModel, model: ModelInputs
) -> tuple[NodeSelection, ...]:
    """The nodes to read around those that get an answer, so that asking for fewer changes none."""
    trained, named = {*(_trained(saved, "node_labels") or ())}, {*(keys.node_labels or ())}
    met = {*model.spec.target_node_labels, *model.encoding.node_labels}
    # A model of a whole graph gets the whole graph, unless this one has labels of its own.
    kinds = (trained or met) | named if trained or named - met else set()
    around = NodeSelection(tuple(sorted(kinds)))
    query = _trained(saved, "node_query")
    return (NodeSelection(tuple(sorted(trained)), query), around) if query else (around,)


def _selecting_as_trained[K: SelectionKeys](config: K, saved: SavedModel, can_select: bool) -> K:
    """Select the nodes as training did, unless told otherwise, and likewise the relationships."""
    inherited: list[str] = []
    if can_select:
        inherited += [] if config.changed("node_labels", "node_query") else _NODE_KEYS
        if not config.changed(*_RELATIONSHIP_KEYS):
            inherited += ["relationship_types", "exclude_relationship_types"]
            inherited += [] if config.exclude_relationship_types else ["relationship_query"]
        targets = set(_trained(saved, "target_node_labels") or ())
        if not config.node_labels or targets & set(config.node_labels):
            inherited.append("target_node_labels")
    if not config.relationship_query:
        inherited.append("relationship_weight_property")
    if config.keys:
        # Training's query still selects the context, but a key may name any node.
        inherited = [*(key for key in inherited if key != "node_query"), "key_property"]
    given = {key: value for key, value in config if value is not None}
    if "exclude_relationship_types" in inherited and config.exclude_relationship_types:
        earlier = _trained(saved, "exclude_relationship_types") or ()
        given["exclude_relationship_types"] = sorted({*earlier, *config.exclude_relationship_types})
    return config.parse({key: _trained(saved, key) for key in inherited} | given)


PREDICT = Operation(
    "predict",
    PredictConfig,
    predict,
    estimator=estimate_predict,
    columns=(*CLASSES.columns, *VALUES.columns, explanations.COLUMN, *by_key.CAVEAT_COLUMNS),
    refresh=Refresh(plan_prediction),
    reports=True,
    report_names_nodes=True,
    runs_on_ranks=True,
)
