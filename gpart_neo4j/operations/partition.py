"""`partition`: k balanced parts with a small cut."""

from functools import partial
from typing import Literal, Self

from pydantic import Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import numeric
from gpart_neo4j.graph import SelectedGraph
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models
from gpart_neo4j.operations.config.common import AnswerKeys, ModelName, Quality, RunKeys
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.config.weighting import CutKeys, CutResult, cut_figures
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.assignment import Assignment
from gpart_neo4j.operations.core.estimates import Estimate, Needs
from gpart_neo4j.operations.core.operation import Context, NodeResult, Operation, Outcome, execute
from gpart_neo4j.partitioning.goal import require_enough_nodes
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.base import Size


class PartitionConfig(GapKeys, RunKeys, CutKeys, AnswerKeys):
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

    def needs(self, size: Size, saved: SavedModel | None = None) -> Needs:
        require_enough_nodes(size.nodes, self.parts)
        if self.method == "gap" or self.model_name:
            return self.gap_needs(size, self.parts, saved)
        if self.method == "multilevel":
            return footprints.multilevel(size)
        return footprints.native(size, self.parts, self.method == "metis" or self.quality == "fast")


class PartitionResult(CutResult, NodeResult):
    method: str
    """What made the cut."""
    edge_cut_before_refinement: int | float | None = None
    """For GAP, the cut that the network made alone."""


def partition(context: Context, config: PartitionConfig) -> PartitionResult:
    from gpart_neo4j.partitioning import methods, metrics

    if config.device != "auto":
        devices.resolve(config.device)
    saved = _saved_model(context, config)
    inputs = _gap_inputs(config, saved)

    def compute(selected: SelectedGraph) -> Outcome:
        assignment = Assignment.of(config, selected)
        graph, matrix = assignment.graph, None
        if inputs:
            matrix = numeric.numeric(graph, inputs)[~assignment.is_replica]
        plan = methods.PartitionOptions(
            method="gap" if saved else config.method,
            quality=config.quality,
            device=config.device,
            seed=config.random_seed,
            threads=config.concurrency,
            gap=methods.GapOptions(config.gap_settings(), matrix, saved, config.refine),
            old=assignment.old_cuttable,
        )
        cut = methods.partition(assignment.cuttable, assignment.goal, plan)
        part = assignment.with_replicas(cut.part)
        fields = config.scores(graph, part, config.parts)
        if cut.unrefined is not None:
            unrefined = assignment.with_replicas(cut.unrefined)
            fields["edge_cut_before_refinement"] = metrics.edge_cut(graph, unrefined)
        return Outcome(
            fields | {"method": cut.solver},
            assignment.answer(part),
            cut.device,
            {"method": plan.method, "device": cut.device, "feature_properties": inputs or None},
            assignment.facts(fields),
            figures=lambda rows: cut_figures(graph, part, range(config.parts)),
            left_out=list(assignment.left_out()),
        )

    request = config.cut_request(*inputs, with_types=context.reports)
    request = context.limited(request, partial(config.needs, saved=saved))
    destination = config.destination("partition", partitionId=config.write_property)
    return execute(context, config, PartitionResult, compute, request, destination)


def _saved_model(context: Context, config: PartitionConfig) -> SavedModel | None:
    return models.load(context.store, config.model_name, "gap") if config.model_name else None


def _gap_inputs(config: PartitionConfig, saved: SavedModel | None) -> list[str]:
    """The feature properties: those named, or else those that the model was trained on."""
    trained_on = saved.description.get("featureProperties") if saved else None
    if saved and config.feature_properties and not trained_on:
        raise UsageError(f"the model {config.model_name!r} takes no `feature_properties`.")
    return list(config.feature_properties or trained_on or ())


def estimate_partition(context: Context, config: PartitionConfig) -> Estimate:
    saved = _saved_model(context, config)
    request = config.weighted_request(*_gap_inputs(config, saved))
    return context.estimate(request, partial(config.needs, saved=saved))


PARTITION = Operation("partition", PartitionConfig, partition, estimate_partition, reports=True)
