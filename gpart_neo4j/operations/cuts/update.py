"""How `sync` brings a written partition up to date."""

from dataclasses import replace

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import SelectedGraph, columns
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import MemoryUsage
from gpart_neo4j.operations.core.execute import Existing, Outcome
from gpart_neo4j.operations.core.refresh import RefreshPlan
from gpart_neo4j.operations.cuts.partition_input import COLUMN, PartitionInput
from gpart_neo4j.operations.cuts.scores import cut_scores
from gpart_neo4j.operations.cuts.weights import cut_request
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.request import Size
from gpart_neo4j.stores.results import StoredResult

_MAX_MOVES = 0.02


def plan_update(context: Context, config: SyncConfig, record: StoredResult) -> RefreshPlan:
    """Plan to place the new nodes and restore the balance, while moving few of the old nodes."""
    from gpart_neo4j.partitioning.incremental import repartitioning
    from gpart_neo4j.partitioning.problem import Problem

    before = PartitionConfig.parse(record.configuration)
    if record.state == "unfinished" and not record.is_update:
        raise UsageError(f"{record.property!r} is only partly written. Run partition again.")
    recorded = before.model_copy(update={"parts": config.parts or before.parts})
    device_name = devices.resolve("cpu" if config.device == "auto" else config.device)

    def compute(selected: SelectedGraph, existing: Existing) -> Outcome:
        keys = _without_taken_groups(recorded, selected, existing)
        prepared = PartitionInput.of(keys, selected, existing)
        goal, old = prepared.goal, prepared.old_cuttable_part
        problem = Problem.from_graph(
            prepared.cuttable, keys.parts, keys.imbalance, goal.node_weight
        )
        old_parts, old_nodes = max(before.parts, int(old.max()) + 1), int((old >= 0).sum())
        budget = int(_movable_share(config, record, prepared, old_parts) * old_nodes)
        cut = repartitioning.repartition(
            problem,
            goal,
            old,
            old_parts,
            budget,
            device_name,
            config.random_seed,
            config.concurrency,
        )
        flows = repartitioning.count_moves(old, cut)
        if config.max_moves is not None and flows.total() > config.max_moves * old_nodes:
            raise UsageError(
                f"balancing {record.property!r} takes {flows.total():,} moves, "
                f"{flows.total() / old_nodes:.2%} of the old nodes. Raise `max_moves`."
            )
        part = prepared.with_replicas(cut)
        scores = cut_scores(keys, prepared.graph, part, keys.parts)
        details = {
            "edgeCut": scores["edge_cut"],
            "imbalance": scores["imbalance"],
            "moves": [{"from": a, "to": b, "nodes": n} for (a, b), n in sorted(flows.items())],
        }
        if keys.balance_by:
            details["groupImbalance"] = scores["group_imbalance"]
        return Outcome(
            details,
            prepared.outputs(part),
            device_name,
            facts=prepared.facts(scores),
            left_out=list(prepared.left_out()),
        )

    def memory(size: Size) -> MemoryUsage:
        return replace(footprints.multilevel(size), advice="Run partition again instead")

    return RefreshPlan(recorded, context.with_memory_budget(cut_request(recorded), memory), compute)


def _without_taken_groups(
    keys: PartitionConfig, selected: SelectedGraph, existing: Existing
) -> PartitionConfig:
    """Drop `balance_by` if newer results have taken every node that has a value of it."""
    if not keys.balance_property:
        return keys
    has_value = columns.present(selected.properties[keys.balance_property])
    is_taken = existing[COLUMN].is_taken[has_value]
    return (
        keys.model_copy(update={"balance_by": None}) if is_taken.any() and is_taken.all() else keys
    )


def _movable_share(
    config: SyncConfig, record: StoredResult, prepared: PartitionInput, old_parts: int
) -> float:
    """The share of the old nodes that may change part to improve the cut."""
    from gpart_neo4j.partitioning import metrics

    graph, facts, parts = prepared.graph, record.facts, prepared.goal.num_parts
    kept, cut = int((prepared.old_part >= 0).sum()), metrics.edge_cut(graph, prepared.old_part)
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
