"""`embed`: give each node a vector, from its properties and neighbourhood or from a saved model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column
from gpart_neo4j.graph.outputs import EMBEDDING, ModelFile, Outputs
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models, predict
from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.operations.config.common import (
    AnswerKeys,
    ModelName,
    Name,
    NamesOrAll,
    NamesOrNone,
    PropertyNames,
    RunKeys,
    SubgraphKeys,
)
from gpart_neo4j.operations.config.features import InputKeys
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryModel
from gpart_neo4j.operations.core.execute import Existing, Outcome, execute
from gpart_neo4j.operations.core.key_order import in_key_order
from gpart_neo4j.operations.core.operation import Operation, OutputColumn
from gpart_neo4j.operations.core.refresh import Refresh, RefreshPlan
from gpart_neo4j.operations.core.results import LeftOut, NodeResult, Printed
from gpart_neo4j.operations.features import excluded, feature_request, task_spec
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import EMBEDDED_PROPERTIES, StoredResult, VectorFormat

if TYPE_CHECKING:
    import torch

    from gpart_neo4j.learning.tasks.embedding.description import Description
    from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
    from gpart_neo4j.report.figures import Figure

KIND = "embedding"
_MAX_DIMENSIONS = 4_096
"""The most that a vector index takes."""


def _as_flag_or_name(given: Any) -> Any:
    """The command line has only text."""
    return {"true": True, "false": False}.get(given, given) if isinstance(given, str) else given


class _SourceKeys(Config):
    """The keys that say what to embed from, where no saved model does."""

    feature_properties: Annotated[NamesOrNone, Role.READS] = None
    """Embeds these node properties, or with [] none. By default, gpart uses all but keys,
    identifiers, splits and its own results."""
    relationship_properties: Annotated[NamesOrNone, Role.READS] = None
    """Embeds these relationship properties, or with [] none. By default, gpart uses all that it can
    encode."""
    exclude_properties: PropertyNames = None
    """Never embeds these properties, whether nodes or relationships have them. Name here whatever
    you will predict from the vectors."""
    text_model: Name | None = None
    """Embeds free text with this sentence-transformers model, given as a name or a folder. By
    default, text is encoded with TF-IDF."""
    structural_embedding: bool = True
    """Includes each node's position in the graph. A model that does so serves only that graph, as
    it changes."""


class EmbedConfig(RunKeys, SubgraphKeys, AnswerKeys, _SourceKeys):
    """Give each node a vector, such that nodes with like properties and neighbours lie close."""

    dimensions: int = Field(default=128, ge=2, le=_MAX_DIMENSIONS)
    """Sets how many numbers each vector has."""
    target_node_labels: NamesOrAll = None
    """Gives vectors only to the nodes with these labels. The other selected nodes still serve as
    input."""
    model_name: Annotated[ModelName | None, Role.READS] = None
    """Takes the vectors from this saved model: a supervised one's hidden layers, or one that embed
    saved. By default, the nodes are then selected as its training did."""
    save_as: Annotated[ModelName | None, Role.WRITES] = None
    """Saves the model under this name, so that a later embed gives vectors in the same space."""
    replace_model: bool = False
    """Replaces a saved model of the same name."""
    vector_index: Annotated[Name | bool, BeforeValidator(_as_flag_or_name)] = False
    """Creates a cosine vector index of this name on the written property. With true, it is named
    after the label and the property."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        self.forbid_together("model_name", *_SourceKeys.model_fields)
        if self.vector_index and not self.write_property:
            raise UsageError("a `vector_index` needs a `write_property`.")
        if self.save_as and self.save_as == self.model_name:
            raise UsageError("`save_as` and `model_name` must differ.")
        return self


class EmbedResult(NodeResult):
    dimensions: int
    """How many numbers each vector has."""
    feature_properties: list[str]
    """The node properties that were embedded."""
    relationship_properties: list[str]
    """The relationship properties that were embedded."""
    relationship_types: list[str]
    """The relationship types that were followed."""
    hops: int
    """From how far away a change can reach a node's vector."""
    variance_kept: float
    """The share of the variance of the model's inputs that so many dimensions hold."""
    model_name: str | None = None
    """The name that the model was saved under."""
    vector_indexes: Annotated[list[str], Printed.IF_ANY] = Field(default=[])
    """The names of the vector indexes on the written property."""

    def _title(self) -> str:
        return "Embedding"

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        yield from super()._headlines()
        yield "dimensions", self.dimensions


_Fit = Callable[[LocalGraph, "torch.device"], tuple["Embedder", "Description"]]


@dataclass(frozen=True)
class _Plan:
    """What a run reads, and how it gets its embedder."""

    config: EmbedConfig
    request: Request
    memory: MemoryModel
    fit: _Fit
    selection: Mapping[str, Any] | None = None
    """The configuration of a saved model's training, which says what surrounds the nodes."""


def embed(context: Context, config: EmbedConfig) -> EmbedResult:
    device_name = devices.resolve(config.device)
    if config.save_as:
        models.require_free(context.store, config.save_as, config.replace_model)
    plan = _plan(context, config)
    config = plan.config
    if destination := EMBED.destination(config):
        labels = (*(config.target_node_labels or config.node_labels or ()),)
        vectors = VectorFormat(config.dimensions, config.vector_index, labels)
        destination = replace(destination, vectors=vectors)

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        with devices.using(device_name, config.concurrency, graph.num_nodes) as device:
            embedder, described = plan.fit(graph, device)
        outcome = _outcome(embedder, described, device_name)
        file = None
        if destination or config.save_as:
            file = ModelFile(
                _saved(embedder, plan).to_bytes(), config.save_as, config.replace_model
            )
        return replace(
            outcome,
            fields=_fields(embedder, described) | {"model_name": config.save_as},
            outputs=replace(outcome.outputs, model=file),
            resolved={"device": device_name},
        )

    request = context.with_memory_budget(plan.request, plan.memory)
    ordered = in_key_order(compute, config.concurrency)
    result = execute(context, config, EmbedResult, ordered, request, destination)
    if not config.write_property:
        return result
    names = context.database("writing").vector_indexes(config.write_property)
    return result.model_copy(update={"vector_indexes": names})


def estimate_embed(context: Context, config: EmbedConfig) -> Estimate:
    plan = _plan(context, config)
    return context.estimate(plan.request, plan.memory)


def plan_refresh(context: Context, config: SyncConfig, record: StoredResult) -> RefreshPlan:
    """Plan for `sync` to apply a result's own copy of its model to the graph as it is now."""
    saved = models.of_result(context.store, record)
    embedder, device_name = _decoded(saved), devices.resolve(config.device)
    keys = predict.SelectionKeys.among(record.configuration)
    request = predict.input_request(context, keys, saved, embedder.source)

    def compute(graph: LocalGraph, existing: Existing) -> Outcome:
        with devices.using(device_name, config.concurrency, graph.num_nodes) as device:
            described = embedder.source.describe(graph, device, keys.relationship_types or ())
        return _outcome(embedder, described, device_name)

    request = context.with_memory_budget(request, _memory(embedder))
    return RefreshPlan(keys, request, in_key_order(compute, config.concurrency))


def _plan(context: Context, config: EmbedConfig) -> _Plan:
    if not config.model_name:
        return _without_labels(context, config)
    saved = models.load(context.store, config.model_name, KIND, *predict.MODEL_KINDS)
    return (_as_saved if saved.kind == KIND else _from_supervised)(context, config, saved)


def _without_labels(context: Context, config: EmbedConfig) -> _Plan:
    context.permissions.require_text_model(config.text_model)
    keys = InputKeys.among(config.model_dump(by_alias=True, exclude={"feature_properties"}))
    # Unlike a supervised model, this one may be told to read none.
    keys = keys.model_copy(update={"feature_properties": config.feature_properties})
    unread = [config.write_property] if config.write_property else []
    left_out = excluded(keys)
    if config.feature_properties is None:
        left_out += [(name, "this run writes it, so it was not read") for name in unread]

    def fit(graph: LocalGraph, device: "torch.device") -> tuple["Embedder", "Description"]:
        from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
        from gpart_neo4j.learning.tasks.embedding.unsupervised import FeaturePropagation

        source, described = FeaturePropagation.fit(
            graph,
            task_spec(keys, config.random_seed),
            config.dimensions,
            config.structural_embedding,
            device,
        )
        embedder = Embedder.fit(source, described, config.dimensions, config.random_seed)
        return embedder, described._replace(left_out=left_out + described.left_out)

    memory = partial(footprints.embedding, dimensions=config.dimensions)
    return _Plan(config, feature_request(keys, unread=unread), memory, fit)


def _from_supervised(context: Context, config: EmbedConfig, saved: SavedModel) -> _Plan:
    model = predict.decoded(saved)
    if model.needs_factory:
        raise UsageError(
            f"{config.model_name!r} is your own network, whose code is not saved. Export the graph "
            "with to_pyg, and store that network's embeddings with write."
        )
    keys, request = predict.as_trained(context, _selection(config), saved, model)

    def fit(graph: LocalGraph, device: "torch.device") -> tuple["Embedder", "Description"]:
        from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
        from gpart_neo4j.learning.tasks.embedding.supervised import HiddenLayers

        source, described = HiddenLayers.fit(graph, model, device, keys.relationship_types or ())
        return Embedder.fit(source, described, config.dimensions, config.random_seed), described

    memory = partial(footprints.embedding, dimensions=config.dimensions, model=model)
    return _Plan(_selecting(config, keys), request, memory, fit, _training_keys(saved))


def _as_saved(context: Context, config: EmbedConfig, saved: SavedModel) -> _Plan:
    embedder = _decoded(saved)
    dimensions = embedder.projection.dimensions
    if "dimensions" in config.model_fields_set and config.dimensions != dimensions:
        raise UsageError(
            f"{config.model_name!r} gives vectors of {dimensions} dimensions. Leave `dimensions` "
            "out, or embed without that model."
        )
    keys, request = predict.as_trained(context, _selection(config), saved, embedder.source)

    def fit(graph: LocalGraph, device: "torch.device") -> tuple["Embedder", "Description"]:
        return embedder, embedder.source.describe(graph, device, keys.relationship_types or ())

    config = _selecting(config, keys).model_copy(update={"dimensions": dimensions})
    return _Plan(config, request, _memory(embedder), fit, _training_keys(saved))


def _training_keys(saved: SavedModel) -> Mapping[str, Any]:
    return dict(saved.description.get("configuration", {}))


def _selection(config: EmbedConfig) -> predict.SelectionKeys:
    return predict.SelectionKeys.among(config.model_dump(by_alias=True))


def _selecting(config: EmbedConfig, keys: predict.SelectionKeys) -> EmbedConfig:
    return config.model_copy(update=keys.model_dump(exclude={"keys"}))


def _memory(embedder: "Embedder") -> MemoryModel:
    model = getattr(embedder.source, "model", None)
    return partial(footprints.embedding, dimensions=embedder.projection.dimensions, model=model)


def _outcome(embedder: "Embedder", described: "Description", device_name: str) -> Outcome:
    vectors, read = embedder(described), embedder.source.encoding.properties
    uses = (use for name in read for use in described.graph.bookkeeping.get(name, ()))
    embedded = {*read, *(name for use in uses for name in use.embedded)}

    def figures(rows: Mapping[str, Column]) -> "Iterator[Figure]":
        from gpart_neo4j.report import embeddings

        return embeddings.figures(described.graph, vectors, rows)

    return Outcome(
        {},
        Outputs({EMBEDDING: np.fromiter(vectors, object, len(vectors))}),
        device_name,
        facts={EMBEDDED_PROPERTIES: sorted(embedded)},
        figures=figures,
        left_out=[LeftOut(name=name, reason=reason) for name, reason in described.left_out],
    )


def _fields(embedder: "Embedder", described: "Description") -> dict[str, Any]:
    return {
        "dimensions": embedder.projection.dimensions,
        "feature_properties": list(embedder.source.encoding.properties),
        "relationship_properties": embedder.source.encoding.relationship_properties,
        "relationship_types": described.graph.used_types(),
        "hops": embedder.source.hops,
        "variance_kept": embedder.projection.variance_kept,
    }


def _saved(embedder: "Embedder", plan: _Plan) -> SavedModel:
    from gpart_neo4j.learning.tasks.embedding.file_format import CODEC

    own = plan.config.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    description = {
        "dimensions": embedder.projection.dimensions,
        "featureProperties": list(embedder.source.encoding.properties),
        "relationshipProperties": embedder.source.encoding.relationship_properties,
        "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "configuration": own if plan.selection is None else plan.selection,
    }
    return SavedModel(KIND, description, *CODEC.encode(embedder))


def _decoded(saved: SavedModel) -> "Embedder":
    from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
    from gpart_neo4j.learning.tasks.embedding.file_format import CODEC

    return CODEC.decode(Embedder, saved.architecture, saved.arrays)


EMBED = Operation(
    "embed",
    EmbedConfig,
    embed,
    estimator=estimate_embed,
    columns=(OutputColumn(EMBEDDING, list[float], "write_property"),),
    refresh=Refresh(plan_refresh),
    reports=True,
    report_names_nodes=True,
)
