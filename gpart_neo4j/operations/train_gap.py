"""`train-gap`: train a GAP model that cuts other graphs without training again."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from pydantic import Field

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import numeric
from gpart_neo4j.graph import Graph, columns
from gpart_neo4j.graph.outputs import ModelFile
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import ModelName, PropertyName, RunKeys
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.config.weighting import WeightKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryUsage, estimate, require_memory
from gpart_neo4j.operations.core.execute import Stopwatch, save_model
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Printed, Result
from gpart_neo4j.operations.cuts.gap import gap_settings
from gpart_neo4j.operations.cuts.weights import node_weights, weigh_relationships, weighted_request
from gpart_neo4j.partitioning import limits
from gpart_neo4j.partitioning.gap import file_format
from gpart_neo4j.partitioning.gap.settings import STRUCTURE
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import Request, Size

_MAX_GRAPHS = 10_000


class TrainGapConfig(GapKeys, RunKeys, WeightKeys):
    """Train a GAP model on one graph or several, and save it for partition to use."""

    model_name: Annotated[ModelName, Role.WRITES]
    """The name to save the model under."""
    parts: int = Field(ge=2)
    """How many parts to train for. A model with no feature properties serves any number."""
    imbalance: float = Field(default=0.03, ge=0, le=100)
    """By what share a part may exceed an even split."""
    graph_property: PropertyName = None
    """A node property whose values tell several training graphs apart."""
    replace_model: bool = False
    """Replace a model of the same name."""


class TrainGapResult(Result):
    model_name: str
    """The name that the model was saved under."""
    graph_count: int
    """The graphs that it was trained on."""
    history: Annotated[list[float], Printed.NEVER]
    """The loss at each epoch."""


def train_gap(context: Context, config: TrainGapConfig) -> TrainGapResult:
    from gpart_neo4j.partitioning.gap.api import train
    from gpart_neo4j.partitioning.problem import Problem

    watch = Stopwatch()
    device_name = devices.resolve(config.device)
    models.require_free(context.store, config.model_name, config.replace_model)
    inputs = list(config.feature_properties or ())
    graphs = list(_training_graphs(context, config))
    total = Size(sum(g.num_nodes for g in graphs), sum(g.num_relationships for g in graphs))
    require_memory(total, partial(_total_memory, config))
    reading = watch.lap()

    examples = [
        (
            Problem.from_graph(graph, config.parts, config.imbalance, node_weights(config, graph)),
            numeric.numeric(graph, inputs) if inputs else None,
        )
        for graph in graphs
    ]
    largest = max(graph.num_nodes for graph in graphs)
    with devices.using(device_name, config.concurrency, largest) as device:
        model = train(examples, gap_settings(config, for_reuse=True), device, config.random_seed)
    computing = watch.lap()

    resolved = config.model_copy(update={"device": device_name})
    description = {
        "parts": config.parts if inputs else None,
        "featureProperties": inputs,
        "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
        "graphCount": len(graphs),
        "configuration": resolved.model_dump(mode="json", by_alias=True, exclude_defaults=True),
    }
    content = SavedModel("gap", description, *file_format.codec().encode(model)).to_bytes()
    save_model(context, ModelFile(content, config.model_name, config.replace_model))
    return TrainGapResult(
        node_count=total.nodes,
        relationship_count=total.relationships,
        pre_processing_millis=reading,
        compute_millis=computing,
        write_millis=watch.lap(),
        device=device_name,
        configuration=resolved.model_dump(mode="json"),
        model_name=config.model_name,
        graph_count=len(graphs),
        history=list(model.history),
    )


def _request(config: TrainGapConfig) -> Request:
    return weighted_request(config, config.graph_property, *config.feature_properties or ())


def _total_memory(config: TrainGapConfig, size: Size) -> MemoryUsage:
    """The memory for all the training graphs together."""
    # A model that reads no features has no network.
    settings = gap_settings(config) if config.feature_properties else STRUCTURE
    return footprints.gap(size, config.parts, settings, is_one_graph=False)


def _store_memory(config: TrainGapConfig, size: Size) -> MemoryUsage:
    """The memory for the graphs of one store. Refuses a single graph too large for GAP."""
    if config.graph_property is None:
        limits.require_gap_fits(size.nodes, config.parts)
    return _total_memory(config, size)


def _training_graphs(context: Context, config: TrainGapConfig) -> Iterator[Graph]:
    request = context.with_memory_budget(_request(config), partial(_store_memory, config))
    for store in context.store.members():
        with store.open(request) as snapshot:
            whole = weigh_relationships(config, materialize(snapshot.reader))
        for graph in _split(whole, config.graph_property):
            if graph.num_nodes < config.parts:
                raise UsageError(
                    f"a training graph's {graph.num_nodes:,} nodes cannot fill "
                    f"{config.parts:,} parts. Lower `parts`."
                )
            limits.require_gap_fits(graph.num_nodes, config.parts)
            yield graph


def _split(graph: Graph, name: str | None) -> list[Graph]:
    if name is None:
        return [graph]
    values, member = columns.categories(graph.properties[name], name)
    if len(values) > _MAX_GRAPHS:
        raise UsageError(f"`graph_property` makes {len(values):,} graphs, over {_MAX_GRAPHS:,}.")
    return [graph.subgraph(member == code) for code in range(len(values))]


def estimate_train_gap(context: Context, config: TrainGapConfig) -> Estimate:
    sizes = [store.measure(_request(config)) for store in context.store.members()]
    for size in sizes:
        _store_memory(config, size)
    nodes, relationships = sum(s.nodes for s in sizes), sum(s.relationships for s in sizes)
    return estimate(
        Size(nodes, relationships, sizes[0].values_per_node), partial(_total_memory, config)
    )


TRAIN_GAP = Operation("train-gap", TrainGapConfig, train_gap, estimator=estimate_train_gap)
