"""`partition`: cut the graph into k balanced parts."""

from dataclasses import replace
from functools import partial
from importlib import import_module

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import SelectedGraph
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import models
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.all_nodes import on_all_nodes
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryUsage
from gpart_neo4j.operations.core.execute import Existing, Outcome, execute
from gpart_neo4j.operations.core.operation import Operation, OutputColumn
from gpart_neo4j.operations.core.refresh import Refresh
from gpart_neo4j.operations.core.results import NodeResult
from gpart_neo4j.operations.cuts.gap import gap_memory, gap_settings
from gpart_neo4j.operations.cuts.partition_input import COLUMN, PartitionInput
from gpart_neo4j.operations.cuts.scores import CutResult, cut_figures, cut_scores
from gpart_neo4j.operations.cuts.update import plan_update
from gpart_neo4j.operations.cuts.weights import cut_request, weighted_request
from gpart_neo4j.partitioning.goal import require_enough_nodes
from gpart_neo4j.partitioning.native.process import start_library
from gpart_neo4j.runtime import devices
from gpart_neo4j.runtime.background import alongside
from gpart_neo4j.stores.request import Size

_SINGLE_PROCESS_KEYS = ("model_name", "workload")


class PartitionResult(CutResult, NodeResult):
    method: str
    """The partitioner that made the cut, such as kaminpar or mtkahypar."""
    edge_cut_before_refinement: int | float | None = None
    """The edge cut of GAP's network before local search, if the method is gap."""


def partition(context: Context, config: PartitionConfig) -> PartitionResult:
    _require_ranks_can_run(context, config)
    if config.device != "auto":
        devices.resolve(config.device)
    saved = _saved_model(context, config)
    inputs = _gap_inputs(config, saved)
    if config.method == "auto" and not saved and context.comm.size == 1:
        start_library(config.quality, config.concurrency)

    def compute(selected: SelectedGraph, existing: Existing) -> Outcome:
        loading.result()
        from gpart_neo4j.partitioning import methods, metrics, on_ranks, spreading

        prepared = PartitionInput.of(config, selected, existing)
        graph, matrix = prepared.graph, None
        if inputs:
            from gpart_neo4j.features import numeric

            matrix = numeric.numeric(graph, inputs)[~prepared.is_replica]
        plan = methods.PartitionOptions(
            method="gap" if saved else config.method,
            quality=config.quality,
            device=config.device,
            seed=config.random_seed,
            threads=config.concurrency,
            gap=methods.GapOptions(gap_settings(config), matrix, saved, config.refine),
            old=prepared.old_cuttable_part,
        )
        if context.comm.size > 1:
            cut = on_ranks.partition(prepared.cuttable, prepared.goal, plan, context.comm)
        else:
            cut = methods.partition(prepared.cuttable, prepared.goal, plan)
        if (load := prepared.cuttable_load) is not None:
            cut = spreading.with_load_spread(cut, load, prepared.cuttable, prepared.goal, plan)
        part = prepared.with_replicas(cut.part)
        fields = cut_scores(config, graph, part, config.parts)
        if cut.unrefined is not None:
            unrefined = prepared.with_replicas(cut.unrefined)
            fields["edge_cut_before_refinement"] = metrics.edge_cut(graph, unrefined)
        return Outcome(
            fields | {"method": cut.solver},
            prepared.outputs(part),
            cut.device,
            {"method": plan.method, "device": cut.device, "feature_properties": inputs or None},
            prepared.facts(fields),
            figures=lambda rows: cut_figures(graph, part, range(config.parts)),
            left_out=list(prepared.left_out(config)),
        )

    request = replace(cut_request(config, *inputs, with_types=context.reports), comm=context.comm)
    request = context.with_memory_budget(request, partial(_memory, context, config, saved))
    destination = PARTITION.destination(config)
    # SciPy takes as long to load as a small graph takes to arrive.
    with alongside(partial(import_module, "scipy.sparse.csgraph")) as loading:
        return execute(
            context, config, PartitionResult, on_all_nodes(compute), request, destination
        )


def _require_ranks_can_run(context: Context, config: PartitionConfig) -> None:
    """Refuse, on several ranks, what needs all relationships in one place."""
    given = [f"`{key}`" for key in _SINGLE_PROCESS_KEYS if getattr(config, key)]
    given += [f"`method` {config.method}"] * (config.method not in ("auto", "multilevel"))
    given += ["`report`"] * context.reports
    if given and context.comm.size > 1:
        raise UsageError(f"{given[0]} needs one process. Leave it out, or run without torchrun.")


def _memory(
    context: Context, config: PartitionConfig, saved: SavedModel | None, size: Size
) -> MemoryUsage:
    usage = _method_memory(context, config, saved, size)
    return footprints.with_groups(usage, size, context.comm.size) if config.balance_by else usage


def _method_memory(
    context: Context, config: PartitionConfig, saved: SavedModel | None, size: Size
) -> MemoryUsage:
    if (ranks := context.comm.size) > 1:
        return footprints.multilevel_share(size, ranks)
    require_enough_nodes(size.nodes, config.parts)
    if config.method == "gap" or config.model_name:
        return gap_memory(config, size, config.parts, saved)
    if config.method == "multilevel":
        return footprints.multilevel(size)
    return footprints.native(size, config.parts, config.method, config.quality)


def _saved_model(context: Context, config: PartitionConfig) -> SavedModel | None:
    return models.load(context.store, config.model_name, "gap") if config.model_name else None


def _gap_inputs(config: PartitionConfig, saved: SavedModel | None) -> list[str]:
    """The feature properties: those named, or else those that the model was trained on."""
    trained_on = saved.description.get("featureProperties") if saved else None
    if saved and config.feature_properties and not trained_on:
        raise UsageError(f"the model {config.model_name!r} takes no `feature_properties`.")
    return list(config.feature_properties or trained_on or ())


def estimate_partition(context: Context, config: PartitionConfig) -> Estimate:
    _require_ranks_can_run(context, config)
    saved = _saved_model(context, config)
    request = weighted_request(config, *_gap_inputs(config, saved))
    return context.estimate(request, partial(_memory, context, config, saved))


PARTITION = Operation(
    "partition",
    PartitionConfig,
    partition,
    estimator=estimate_partition,
    columns=[OutputColumn(COLUMN, int, "write_property")],
    refresh=Refresh(plan_update, own_keys=("parts",)),
    reports=True,
    runs_on_ranks=True,
)
