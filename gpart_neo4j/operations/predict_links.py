"""`predict-links`: find the relationships that are likeliest to be missing at each node."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic.alias_generators import to_camel

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column
from gpart_neo4j.graph.outputs import ModelFile, Outputs
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import link_results, models
from gpart_neo4j.operations.config.links import TRAINING_KEYS, PredictLinksConfig
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryModel
from gpart_neo4j.operations.core.execute import Compute, Existing, Outcome, execute
from gpart_neo4j.operations.core.operation import Operation, OutputColumn
from gpart_neo4j.operations.core.refresh import Refresh, RefreshPlan
from gpart_neo4j.operations.core.requests import subgraph_request
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.link_results import PredictLinksResult
from gpart_neo4j.runtime import devices, progress
from gpart_neo4j.runtime.deadline import Deadline
from gpart_neo4j.stores.request import Request, TargetSelection
from gpart_neo4j.stores.results import Destination, StoredResult

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.links.fit import FitResult
    from gpart_neo4j.learning.tasks.links.model import LinkModel
    from gpart_neo4j.learning.tasks.links.spec import LinkSpec
    from gpart_neo4j.report.figures import Figure

_NODE_KEYS = ("node_labels", "node_query")
_RELATIONSHIP_KEYS = ("relationship_types", "exclude_relationship_types", "relationship_query")
_DESCRIBED = (
    *("target_relationship_types", "relationship_types", "feature_properties"),
    *("metrics", "candidates"),
)
"""The result's fields that a saved model keeps in its description."""


@dataclass(frozen=True)
class _Run:
    """A run's keys, what it reads, and how it computes its links."""

    config: PredictLinksConfig
    request: Request
    compute: Compute


def predict_links(context: Context, config: PredictLinksConfig) -> PredictLinksResult:
    saved = _saved_model(context, config)
    if config.model_name and not saved:
        models.require_free(context.store, config.model_name, config.replace_model)
    run = _plan(context, config, saved)
    request = context.with_memory_budget(run.request, _memory(run.config))
    destination = None
    if written := config.write_relationship_type:
        destination = Destination(PREDICT_LINKS.name, {}, relationship_type=written)
    return execute(context, run.config, PredictLinksResult, run.compute, request, destination)


def estimate_links(context: Context, config: PredictLinksConfig) -> Estimate:
    run = _plan(context, config, _saved_model(context, config))
    return context.estimate(run.request, _memory(run.config))


def plan_refresh(context: Context, config: SyncConfig, record: StoredResult) -> RefreshPlan:
    """Plan for `sync` to apply a result's own copy of its model to the graph as it is now."""
    given = {"device": config.device, "concurrency": config.concurrency}
    keys = PredictLinksConfig.parse({**record.configuration, **given})
    run = _applying(context, keys, models.of_result(context.store, record))

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        outcome = run.compute(graph, existing)
        return replace(outcome, fields={"linkCount": outcome.fields["link_count"]})

    return RefreshPlan(keys, context.with_memory_budget(run.request, _memory(keys)), compute)


def _saved_model(context: Context, config: PredictLinksConfig) -> SavedModel | None:
    """The model to apply in place of training one."""
    name = config.model_name
    if not name or config.replace_model or not context.store.models.is_taken(name):
        return None
    return models.load(context.store, name, "links")


def _plan(context: Context, config: PredictLinksConfig, saved: SavedModel | None) -> _Run:
    if not saved:
        return _training(context, config)
    run = _applying(context, _as_trained(context, config, saved), saved)
    # A label or type that only training named may be gone.
    return replace(run, request=run.request.inheriting(_request(config).names))


def _training(context: Context, config: PredictLinksConfig) -> _Run:
    context.permissions.require_text_model(config.text_model)
    deadline, device_name = Deadline(config.time_limit or math.inf), devices.resolve(config.device)
    spec = _spec(config)

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        from gpart_neo4j.learning.tasks.links.fit import fit

        with (
            progress.share(0.8),
            devices.using(device_name, config.concurrency, graph.num_nodes) as device,
        ):
            fitted = fit(graph, spec, device, deadline)
        fields, model = _fields(fitted), None
        if config.model_name or config.write_relationship_type:
            content = _to_save(fitted.model, fields, config).to_bytes()
            model = ModelFile(content, config.model_name, config.replace_model)
        reasons = [(name, "this property was excluded") for name in spec.reserved]
        described = fields | {"is_trained": True}
        return _predicted(fitted.model, graph, config, described, model, reasons + fitted.left_out)

    excluded = tuple(spec.reserved)
    request = replace(
        _request(config),
        properties=tuple(spec.feature_properties or ()),
        all_properties_except=excluded if spec.feature_properties is None else None,
        excluded_properties=excluded,
        relationship_properties=tuple(filter(None, [config.split_property])),
    )
    return _Run(config, request, compute)


def _applying(context: Context, config: PredictLinksConfig, saved: SavedModel) -> _Run:
    from gpart_neo4j.learning.tasks.links.file_format import from_saved

    model = from_saved(saved)
    for name in model.text_models:
        context.permissions.require_text_model(name)
    fields = {name: saved.description[to_camel(name)] for name in _DESCRIBED}

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        copy = ModelFile(saved.to_bytes()) if config.write_relationship_type else None
        described = fields | {"is_trained": False}
        return _predicted(model, graph, config, described, copy)

    request = replace(_request(config), optional_properties=tuple(model.properties))
    return _Run(config, request, compute)


def _predicted(
    model: "LinkModel",
    graph: LocalGraph,
    config: PredictLinksConfig,
    fields: Mapping[str, Any],
    model_file: ModelFile | None,
    reasons: Sequence[tuple[str, str]] = (),
) -> Outcome:
    device_name = devices.resolve(config.device)
    with devices.using(device_name, config.concurrency, graph.num_nodes) as device:
        found = model.predict(graph, config.top_k, device)
    links = link_results.as_output(found, graph.node_keys, config.min_probability)
    left_out = [LeftOut(name=name, reason=why) for name, why in [*reasons, *found.left_out]]
    if dropped := len(found) - len(links.source):
        reason = "their probability is below `min_probability`"
        left_out.append(LeftOut(name=f"{dropped:,} links", reason=reason))
    if name := config.relationship_weight_property:
        left_out.append(LeftOut(name=name, reason="links are predicted without weights"))
    return Outcome(
        {**fields, "link_count": len(links.source), "model_name": config.model_name},
        Outputs(links=links, model=model_file),
        device_name,
        {"device": device_name},
        figures=_figures,
        left_out=left_out,
    )


def _figures(rows: Mapping[str, Column]) -> "Iterator[Figure]":
    from gpart_neo4j.report import links

    return links.from_links(rows)


def _request(config: PredictLinksConfig) -> Request:
    """The graph with its types, labels and keys. The target type is always among those read."""
    request, target = subgraph_request(config, with_types=True), config.target_relationship_type
    types = request.relationship_types
    return replace(
        request,
        relationship_types=tuple(dict.fromkeys([*types, target])) if types and target else types,
        with_labels=(*(config.source_node_labels or ()), *(config.target_node_labels or ())),
        targets=TargetSelection((), ""),
        names_all_nodes=True,
        with_stored=True,
    )


def _spec(config: PredictLinksConfig) -> "LinkSpec":
    from gpart_neo4j.learning.tasks.links.spec import LinkSpec

    excluded, named = list(config.exclude_properties or ()), config.feature_properties
    undirected = config.undirected_relationship_types
    return LinkSpec(
        target_type=config.target_relationship_type,
        source_labels=list(config.source_node_labels or ()),
        target_labels=list(config.target_node_labels or ()),
        split_property=config.split_property,
        seed=config.random_seed,
        quality=config.quality,
        feature_properties=named
        and [name for name in dict.fromkeys(named) if name not in excluded],
        reserved=excluded,
        text_model=config.text_model,
        undirected_types=undirected and list(undirected),
    )


def _as_trained(
    context: Context, config: PredictLinksConfig, saved: SavedModel
) -> PredictLinksConfig:
    """Fill in training's keys, and refuse those that ask for another model than the saved one."""
    trained = PredictLinksConfig.parse(saved.description["configuration"])
    for key in config.changed(*TRAINING_KEYS):
        if (settled := getattr(trained, key)) != getattr(config, key):
            raise UsageError(
                f"the model {config.model_name!r} was trained with "
                + (f"no `{key}`" if settled is None else f"`{key}` {settled!r}")
                + ". Leave that key out to apply it, or pass `replace_model` to train anew."
            )
    inherited = [*TRAINING_KEYS]
    for keys in (_NODE_KEYS, _RELATIONSHIP_KEYS):
        inherited += () if config.changed(*keys) else keys
    if not context.store.runs_cypher:
        inherited = [key for key in inherited if not key.endswith("_query")]
    if not config.key_property:
        inherited.append("key_property")
    return config.model_copy(update={key: getattr(trained, key) for key in inherited})


def _fields(fitted: "FitResult") -> dict[str, Any]:
    return {
        "target_relationship_types": [*filter(None, fitted.model.target_types)],
        "relationship_types": [*filter(None, fitted.relationship_types)],
        "feature_properties": fitted.model.properties,
        "metrics": fitted.metrics,
        "candidates": [
            {"name": each.name, "validationScore": each.validation_score}
            for each in fitted.candidates
        ],
    }


def _to_save(
    model: "LinkModel", fields: Mapping[str, Any], config: PredictLinksConfig
) -> SavedModel:
    from gpart_neo4j.learning.tasks.links.file_format import to_saved

    description = {
        **{to_camel(name): fields[name] for name in _DESCRIBED},
        "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "configuration": config.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
    return to_saved(model, description)


def _memory(config: PredictLinksConfig) -> MemoryModel:
    return partial(footprints.predicting_links, top_k=config.top_k, quality=config.quality)


PREDICT_LINKS = Operation(
    "predict-links",
    PredictLinksConfig,
    predict_links,
    estimator=estimate_links,
    columns=(
        OutputColumn("type", str, "write_relationship_type"),
        OutputColumn("probability", float),
        OutputColumn("path", str),
    ),
    refresh=Refresh(plan_refresh),
    reports=True,
    report_names_nodes=True,
)
