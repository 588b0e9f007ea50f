"""`partition`: k balanced parts with a small cut."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gpart_neo4j import devices, features
from gpart_neo4j.catalog import SavedModel
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph
from gpart_neo4j.operations import models
from gpart_neo4j.operations.base import Context, NodeResult, Operation, Outcome, execute
from gpart_neo4j.operations.estimates import Estimate, Footprint, estimate
from gpart_neo4j.operations.gap_keys import GapKeys
from gpart_neo4j.operations.keys import AnswerKeys, ModelName, Quality, RunKeys
from gpart_neo4j.operations.weighting import CutResult, WeightKeys


class PartitionConfig(GapKeys, RunKeys, WeightKeys, AnswerKeys):
    """Cut the graph into balanced parts, with as little weight between them as possible."""

    parts: int = Field(ge=1)
    """How many parts to make."""
    method: Literal["auto", "metis", "multilevel", "gap"] = "auto"
    """The partitioner. auto takes the best one for the machine and the graph's size."""
    quality: Quality = "balanced"
    """How much time auto and multilevel spend on a smaller cut."""
    imbalance: float = Field(default=0.03, ge=0, le=100)
    """By what share a part may exceed an even split."""
    model_name: ModelName | None = None
    """A saved GAP model, which then cuts the graph without training."""
    refine: bool = True
    """Finish GAP's cut with local search."""

    @model_validator(mode="after")
    def _gap_keys_need_gap(self) -> Self:
        given = self.changed(*GapKeys.model_fields, "model_name", "refine")
        if given and self.method != "gap" and not (self.method == "auto" and self.model_name):
            raise UsageError(f"`{given[0]}` applies only where `method` is gap.")
        self.forbid_together(
            "model_name", *sorted({*GapKeys.model_fields} - {"feature_properties"})
        )
        return self


class PartitionResult(CutResult, NodeResult):
    method: str
    """What made the cut."""
    edge_cut_before_refinement: int | float | None = None
    """For GAP, the cut that the network made alone."""


def partition(context: Context, config: PartitionConfig) -> PartitionResult:
    from gpart_neo4j.partitioning import methods, metrics
    from gpart_neo4j.partitioning.goal import Goal

    if config.device != "auto":
        devices.resolve(config.device)
    saved = models.load(context.store, config.model_name, "gap") if config.model_name else None
    inputs = _gap_inputs(config, saved)

    def compute(graph: Graph) -> Outcome:
        graph = config.weigh_relationships(graph)
        weight_key = "balance" if config.balance == "relationships" else "node_weight_property"
        goal = Goal(config.parts, config.imbalance, config.node_weights(graph), weight_key)
        matrix = features.numeric(graph, inputs) if inputs else None
        plan = methods.Plan(
            method="gap" if saved else config.method,
            quality=config.quality,
            device=config.device,
            seed=config.random_seed,
            threads=config.concurrency,
            gap=methods.GapOptions(config.gap_settings(), matrix, saved, config.refine),
        )
        cut = methods.partition(graph, goal, plan)
        fields = vars(metrics.score(graph, cut.part, config.parts, goal.node_weight))
        if cut.unrefined is not None:
            fields["edge_cut_before_refinement"] = metrics.edge_cut(graph, cut.unrefined)
        return Outcome(
            fields | {"method": cut.solver},
            {"partitionId": cut.part.astype("int64")},
            cut.device,
            {"method": plan.method, "device": cut.device, "feature_properties": inputs or None},
        )

    request = config.weighted_request(*inputs)
    destination = config.destination("partition", partitionId=config.write_property)
    return execute(context, config, PartitionResult, compute, request, destination)


def _gap_inputs(config: PartitionConfig, saved: SavedModel | None) -> list[str]:
    """The feature properties: those named, or else those that the model was trained on."""
    trained_on = saved.description.get("featureProperties") if saved else None
    if saved and config.feature_properties and not trained_on:
        raise UsageError(f"the model {config.model_name!r} takes no `feature_properties`.")
    return list(config.feature_properties or trained_on or ())


def estimate_partition(context: Context, config: PartitionConfig) -> Estimate:
    size = context.store.measure(config.weighted_request(*config.feature_properties or ()))
    # The ties of each node to each part are kept in a table only while that is small.
    table = 4 * config.parts if size.nodes * config.parts <= 150e6 else 0
    if config.method == "gap" or config.model_name:
        soft = Footprint(700e6, 3000 + 60 * config.parts, 300, 24)
        return estimate(size, soft, soft)
    tensors = Footprint(400e6, 200, 220)
    if config.method == "multilevel":
        return estimate(size, tensors, tensors)
    is_lean = config.method == "metis" or config.quality == "fast" or size.relationships > 10e6
    native = Footprint(200e6, 150, 110) if is_lean else Footprint(230e6, 250 + table, 220)
    return estimate(size, native, tensors)


PARTITION = Operation("partition", PartitionConfig, partition, estimate_partition)
