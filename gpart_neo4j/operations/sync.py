"""`sync`: bring written results up to date with the graph."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from gpart_neo4j import columns, devices
from gpart_neo4j.catalog import SavedModel
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Graph, Indices
from gpart_neo4j.operations import footprints, partition, predict
from gpart_neo4j.operations.base import Context, Operation, Outcome, Result, execute
from gpart_neo4j.operations.keys import Name, RunKeys, ThreadKeys
from gpart_neo4j.operations.partition import PartitionConfig
from gpart_neo4j.stores.base import Destination, Request, StoredResult, result_model_name

_MOST_MOVES = 0.02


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


class SyncResult(Result):
    nodes_added: int
    """The nodes that had no value yet."""
    nodes_moved: int
    """The nodes whose part or class changes."""
    results: list[dict[str, Any]]
    """For each result: its property, those counts and, for a partition, its cut and moves."""


def sync(context: Context, config: SyncConfig) -> SyncResult:
    context = replace(context, identify=None)
    done = [
        (_partition if record.operation == "partition" else _prediction)(context, config, record)
        for record in _chosen(context, config)
    ]
    summed = {
        name: sum((getattr(result, name) for result in done), field.annotation())
        for name, field in SyncResult.model_fields.items()
        if field.annotation and name not in ("device", "configuration")
    }
    return SyncResult(
        **summed, device=done[-1].device, configuration=config.model_dump(mode="json")
    )


def _chosen(context: Context, config: SyncConfig) -> list[StoredResult]:
    """One record for each run. A run that wrote a class and its probability has two."""
    stored = [record for record in context.store.results() if record.state != "superseded"]
    named = [record for record in stored if config.write_property in (None, record.property)]
    if not named and config.write_property:
        known = [record.property for record in stored]
        raise unknown_name("gpart has written no result named", config.write_property, known)
    if not named:
        raise UsageError("gpart has written nothing here yet, so there is nothing to sync.")
    runs = list({record.token: record for record in reversed(named)}.values())[::-1]
    if config.parts and [record.operation for record in runs].count("partition") != 1:
        raise UsageError("`parts` needs one partition. Name its `write_property`.")
    return runs


def _partition(context: Context, config: SyncConfig, record: StoredResult) -> SyncResult:
    from gpart_neo4j.partitioning import incremental
    from gpart_neo4j.partitioning.problem import Problem

    before = PartitionConfig.parse(record.configuration)
    if record.state == "unfinished" and not record.is_update:
        raise UsageError(f"{record.property!r} is only partly written. Run partition again.")
    keys = before.model_copy(update={"parts": config.parts or before.parts})
    device_name = devices.resolve("cpu" if config.device == "auto" else config.device)

    def compute(graph: Graph) -> Outcome:
        graph, goal = keys.weigh_relationships(graph), keys.goal(graph)
        goal.require_feasible()
        old = partition.previous_parts(graph)
        travelled = keys.as_travelled(graph)
        problem = Problem.from_graph(travelled, goal.num_parts, goal.imbalance, goal.node_weight)
        old_parts = max(before.parts, int(old.max()) + 1)
        share = _allowance(config, record, graph, old, old_parts, keys.parts)
        budget = int(share * (old >= 0).sum())
        with devices.using(device_name, config.concurrency, graph.num_nodes) as device:
            part = incremental.update(
                problem, goal, old, old_parts, budget, device, config.random_seed
            )
        flows = incremental.flows(old, part)
        moved = flows.total()
        if config.max_moves is not None and moved > config.max_moves * (old >= 0).sum():
            raise UsageError(
                f"balancing {record.property!r} takes {moved:,} moves, "
                f"{moved / (old >= 0).sum():.2%} of the old nodes. Raise `max_moves`."
            )
        scores = keys.scores(graph, part, keys.parts)
        details = {"edgeCut": scores["edge_cut"], "imbalance": scores["imbalance"]}
        moves = [{"from": a, "to": b, "nodes": count} for (a, b), count in sorted(flows.items())]
        fields = _fields(record, int((old < 0).sum()), moved, details | {"moves": moves})
        facts = partition.facts(graph, scores)
        return Outcome(fields, {"partitionId": part.astype("int64")}, device_name, facts=facts)

    destination = _destination(config, record, partitionId=record.property)
    request = context.limited(_with_threads(keys.cut_request(), config), footprints.multilevel)
    return execute(context, keys, SyncResult, compute, request, destination)


def _allowance(
    config: SyncConfig, record: StoredResult, graph: Graph, old: Indices, old_parts: int, parts: int
) -> float:
    """The share of old nodes that may move to improve the cut."""
    from gpart_neo4j.partitioning import metrics

    kept = int((old >= 0).sum())
    cut = metrics.edge_cut(graph, old)
    change = max(
        (graph.num_nodes - kept + abs(record.node_count - kept)) / graph.num_nodes,
        abs(graph.num_relationships - record.facts["relationshipCount"])
        / max(1, graph.num_relationships),
        round(abs(cut - record.facts["edgeCut"]) / (cut or 1), 9),
    )
    resizing = 2 * abs(parts - old_parts) / max(parts, old_parts)
    if config.max_moves is not None and (change or resizing):
        return config.max_moves
    return resizing or min(_MOST_MOVES, 2 * change)


def _prediction(context: Context, config: SyncConfig, record: StoredResult) -> SyncResult:
    content = context.store.models.load(result_model_name(record.token))
    saved = SavedModel.from_bytes(content, f"the model of {record.property!r}")
    written_by = record.configuration
    aliases = {field.alias for field in predict.SelectionKeys.model_fields.values()}
    keys = predict.SelectionKeys.parse({k: v for k, v in written_by.items() if k in aliases})
    classifier, request = predict.prepare(context, keys, saved)
    device_name = devices.resolve(config.device)

    def compute(graph: Graph) -> Outcome:
        answer = classifier.answer(
            predict.apply(classifier, graph, device_name, config.concurrency)
        )
        column = "predictedClass" if "predictedClass" in graph.previous else record.column
        had = columns.present(graph.previous[column])
        moved = int((had & columns.differ(graph.previous[column], answer[column])).sum())
        return Outcome(
            _fields(record, int((~had).sum()), moved, {}), answer, device_name, model=content
        )

    stored = {r.column: r.property for r in context.store.results() if r.token == record.token}
    destination = _destination(config, record, **stored)
    return execute(context, keys, SyncResult, compute, _with_threads(request, config), destination)


def _with_threads(request: Request, config: SyncConfig) -> Request:
    return replace(request, threads=config.concurrency)


def _destination(config: SyncConfig, record: StoredResult, **properties: str) -> Destination:
    mode: Literal["nothing", "changes"] = "nothing" if config.dry_run else "changes"
    return Destination(record.operation, properties, writes=mode, updates=record.token)


def _fields(
    record: StoredResult, added: int, moved: int, details: dict[str, Any]
) -> dict[str, Any]:
    own = {"property": record.property, "nodesAdded": added, "nodesMoved": moved} | details
    return {"nodes_added": added, "nodes_moved": moved, "results": [own]}


SYNC = Operation("sync", SyncConfig, sync)
