"""`sync`: bring written results up to date with the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import GPartError, UnreachableError, UsageError, unknown_name
from gpart_neo4j.graph import Column, columns
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations import predict
from gpart_neo4j.operations.config.common import Name, RunKeys, ThreadKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.assignment import COLUMN, Assignment
from gpart_neo4j.operations.core.estimates import Needs
from gpart_neo4j.operations.core.operation import (
    Context,
    LeftOut,
    Operation,
    Outcome,
    Result,
    execute,
)
from gpart_neo4j.operations.partition import PartitionConfig
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.base import (
    Destination,
    OutdatedResultError,
    Request,
    Size,
    StoredResult,
    result_model_name,
)

_MAX_MOVES = 0.02


class SyncConfig(RunKeys, ThreadKeys):
    """Bring written results up to date with the graph, and write only the values that change."""

    write_property: Name | None = None
    """The result to update. Default: every result."""
    max_moves: float | None = Field(default=None, ge=0, le=1)
    """The share of old nodes that may change part. Default: by how much changed, up to 0.02."""
    parts: int | None = Field(default=None, ge=1)
    """Grow or shrink a partition to this many parts."""
    dry_run: bool = False
    """Report what would change, and write nothing."""
    overwrite: bool = False
    """Also replace the values that someone has set or edited."""


class SyncResult(Result):
    nodes_added: int
    """The nodes that had no value yet."""
    nodes_moved: int
    """The nodes whose part or class changes."""
    results: list[dict[str, Any]]
    """For each result: its property, its counts and, for a partition, its cut and moves."""


class PartlySyncedError(UsageError):
    """Some results could not be brought up to date. The others were."""


def sync(context: Context, config: SyncConfig) -> SyncResult:
    context = replace(context, identify=None)
    done: list[SyncResult] = []
    failed: list[tuple[str, GPartError]] = []
    # Newest first: where results share a property, a newer one has first call on a node.
    for origin in reversed(_chosen(context, config)):
        # One that was synced a moment ago may have taken all of this one's nodes.
        if records := _latest([r for r in context.store.results() if r.origin == origin]):
            refresh = _partition if records[0].column == COLUMN else _prediction
            try:
                done.insert(0, _with_counts(refresh(context, config, records)))
            except UnreachableError:
                raise
            except GPartError as error:
                failed.insert(0, (records[0].property, error))
    _require_success(failed, len(done))
    summed = {
        name: sum((getattr(result, name) for result in done), field.annotation())
        for name, field in SyncResult.model_fields.items()
        if field.annotation and name not in ("device", "configuration")
    }
    summed["left_out"] += [LeftOut(name=name, reason=str(e).rstrip(".")) for name, e in failed]
    device = done[-1].device if done else "cpu"
    return SyncResult(**summed, device=device, configuration=config.model_dump(mode="json"))


def _chosen(context: Context, config: SyncConfig) -> list[str]:
    """The origins of the results to update, oldest first."""
    stored = [record for record in context.store.results() if record.state != "superseded"]
    named = [record for record in stored if config.write_property in (None, record.property)]
    if not named and config.write_property:
        known = [record.property for record in stored]
        raise unknown_name("gpart has written no result named", config.write_property, known)
    if not named:
        raise UsageError("gpart has written nothing here yet, so there is nothing to sync.")
    if config.parts and len({record.origin for record in named if record.column == COLUMN}) != 1:
        raise UsageError("`parts` needs one partition. Name its `write_property`.")
    return list(dict.fromkeys(r.origin for r in sorted(named, key=lambda r: (r.created, r.origin))))


def _latest(records: Sequence[StoredResult]) -> list[StoredResult]:
    """One result's newest record for each property, with a class before its probability."""
    by_column = {record.column: record for record in records if record.state != "superseded"}
    return [by_column[column] for column in sorted(by_column)]


def _require_success(failed: Sequence[tuple[str, GPartError]], synced: int) -> None:
    """A result with nothing left to keep current is no failure, unless nothing else was synced."""
    faults = [(n, e) for n, e in failed if not (synced and isinstance(e, OutdatedResultError))]
    if len(faults) == 1 and not synced and not isinstance(faults[0][1], UsageError):
        raise faults[0][1]
    if faults:
        reasons = " ".join(f"{name!r} was not synced: {error}" for name, error in faults)
        raise PartlySyncedError(reasons + (" The other results were." if synced else ""))


def _with_counts(result: SyncResult) -> SyncResult:
    counts = {
        "nodesAdded": result.nodes_added,
        "nodesMoved": result.nodes_moved,
        "nodesEdited": result.nodes_edited,
    }
    (own,) = result.results
    return result.model_copy(update={"results": [{"property": own["property"]} | counts | own]})


def _partition(context: Context, config: SyncConfig, records: Sequence[StoredResult]) -> SyncResult:
    from gpart_neo4j.partitioning.incremental import repartitioning
    from gpart_neo4j.partitioning.problem import Problem

    (record,) = records
    before = PartitionConfig.parse(record.configuration)
    if record.state == "unfinished" and not record.is_update:
        raise UsageError(f"{record.property!r} is only partly written. Run partition again.")
    keys = before.model_copy(update={"parts": config.parts or before.parts})
    device_name = devices.resolve("cpu" if config.device == "auto" else config.device)

    def compute(selected: LocalGraph) -> Outcome:
        assignment = Assignment.of(keys, selected)
        goal, old = assignment.goal, assignment.old_cuttable
        problem = Problem.from_graph(
            assignment.cuttable, keys.parts, keys.imbalance, goal.node_weight
        )
        old_parts, old_nodes = max(before.parts, int(old.max()) + 1), int((old >= 0).sum())
        budget = int(_allowance(config, record, assignment, old_parts) * old_nodes)
        with devices.using(device_name, config.concurrency, selected.num_nodes) as device:
            cut = repartitioning.repartition(
                problem, goal, old, old_parts, budget, device, config.random_seed
            )
        flows = repartitioning.count_moves(old, cut)
        if config.max_moves is not None and flows.total() > config.max_moves * old_nodes:
            raise UsageError(
                f"balancing {record.property!r} takes {flows.total():,} moves, "
                f"{flows.total() / old_nodes:.2%} of the old nodes. Raise `max_moves`."
            )
        part = assignment.with_replicas(cut)
        scores, answer = keys.scores(assignment.graph, part, keys.parts), assignment.answer(part)
        details = {
            "edgeCut": scores["edge_cut"],
            "imbalance": scores["imbalance"],
            "moves": [{"from": a, "to": b, "nodes": n} for (a, b), n in sorted(flows.items())],
        }
        return Outcome(
            _fields(record, selected, answer, details),
            answer,
            device_name,
            facts=assignment.facts(scores),
            left_out=[*assignment.left_out(), *_skipped(record, selected)],
        )

    def needs(size: Size) -> Needs:
        return replace(footprints.multilevel(size), advice="Run partition again instead")

    request = context.limited(_as_recorded(keys.cut_request(), config), needs)
    return execute(context, keys, SyncResult, compute, request, _destination(config, records))


def _allowance(
    config: SyncConfig, record: StoredResult, assignment: Assignment, old_parts: int
) -> float:
    """The share of old nodes that may move to improve the cut."""
    from gpart_neo4j.partitioning import metrics

    graph, facts, parts = assignment.graph, record.facts, assignment.goal.num_parts
    kept, cut = int((assignment.old >= 0).sum()), metrics.edge_cut(graph, assignment.old)
    gone = abs(facts.get("nodeCount", record.node_count) - kept)
    change = max(
        (graph.num_nodes - kept + gone) / graph.num_nodes,
        abs(graph.num_relationships - facts["relationshipCount"]) / max(1, graph.num_relationships),
        round(abs(cut - facts["edgeCut"]) / (cut or 1), 9),
    )
    resizing = 2 * abs(parts - old_parts) / max(parts, old_parts)
    if config.max_moves is not None and (change or resizing):
        return config.max_moves
    return resizing or min(_MAX_MOVES, 2 * change)


def _prediction(
    context: Context, config: SyncConfig, records: Sequence[StoredResult]
) -> SyncResult:
    record = records[0]
    if not context.store.models.is_taken(name := result_model_name(record.origin)):
        raise UsageError(f"{record.property!r} has lost its model. Run {record.operation} again.")
    saved = SavedModel.from_bytes(
        context.store.models.load(name), f"the model of {record.property!r}"
    )
    aliases = {field.alias for field in predict.SelectionKeys.model_fields.values()}
    keys = predict.SelectionKeys.parse(
        {k: v for k, v in record.configuration.items() if k in aliases}
    )
    classifier, request = predict.prepare(context, keys, saved)
    device_name = devices.resolve(config.device)

    def compute(graph: LocalGraph) -> Outcome:
        probability = predict.apply(classifier, graph, device_name, config.concurrency)
        answer = classifier.answer(probability)
        fields = _fields(record, graph, answer, {})
        left_out = predict.left_out(classifier, graph) + _skipped(record, graph)
        return Outcome(fields, answer, device_name, left_out=left_out)

    request = _as_recorded(request, config)
    return execute(context, keys, SyncResult, compute, request, _destination(config, records))


def _as_recorded(request: Request, config: SyncConfig) -> Request:
    return replace(request, threads=config.concurrency).inheriting()


def _destination(config: SyncConfig, records: Sequence[StoredResult]) -> Destination:
    mode: Literal["nothing", "changes"] = "nothing" if config.dry_run else "changes"
    properties = {record.column: record.property for record in records}
    return Destination(records[0].operation, properties, config.overwrite, mode, records[0].origin)


def _fields(
    record: StoredResult,
    graph: LocalGraph,
    answer: Mapping[str, Column],
    details: Mapping[str, Any],
) -> dict[str, Any]:
    held = graph.previous[record.column]
    is_free = ~(held.is_edited | held.is_skipped)
    had_value = is_free & columns.present(held.values)
    return {
        "nodes_added": int((is_free & ~had_value).sum()),
        "nodes_moved": int(
            columns.differ(held.values[had_value], answer[record.column][had_value]).sum()
        ),
        "results": [{"property": record.property, **details}],
    }


def _skipped(record: StoredResult, graph: LocalGraph) -> list[LeftOut]:
    count = int(graph.previous[record.column].is_skipped.sum())
    reason = (
        f"their {record.property!r} belongs to a newer result, or gpart never wrote to their label "
        "and takes the values there for yours. Remove those to have the label synced"
    )
    return [LeftOut(name=f"{count:,} nodes", reason=reason)] if count else []


SYNC = Operation("sync", SyncConfig, sync)
