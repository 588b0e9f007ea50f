"""How `sync` brings a written partition up to date."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import SelectedGraph
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import MemoryUsage
from gpart_neo4j.operations.core.execute import Existing, Outcome
from gpart_neo4j.operations.core.refresh import RefreshPlan
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.partition_input import COLUMN, PartitionInput
from gpart_neo4j.operations.cuts.scores import cut_scores
from gpart_neo4j.operations.cuts.weights import cut_request, with_optional_groups
from gpart_neo4j.runtime import devices
from gpart_neo4j.stores.request import Size
from gpart_neo4j.stores.results import StoredResult

_MAX_MOVES = 0.02
_IS_UNBALANCED = "isUnbalanced"
"""The fact that a newer result took nodes, and the rest has not been balanced since."""


def plan_update(context: Context, config: SyncConfig, record: StoredResult) -> RefreshPlan:
    """Plan to place the new nodes and restore the balance, while moving few of the old nodes."""
    from gpart_neo4j.partitioning.incremental import repartitioning
    from gpart_neo4j.partitioning.problem import Problem

    before = PartitionConfig.parse(record.configuration)
    if record.state == "unfinished" and not record.is_update:
        raise UsageError(f"{record.property!r} is only partly written. Run partition again.")
    keys = before.model_copy(update={"parts": config.parts or before.parts})
    device_name = devices.resolve("cpu" if config.device == "auto" else config.device)

    def compute(selected: SelectedGraph, existing: Existing) -> Outcome:
        prepared = PartitionInput.of(keys, selected, existing)
        goal, old = prepared.goal, prepared.old_cuttable_part
        problem = Problem.from_graph(
            prepared.cuttable, keys.parts, keys.imbalance, goal.node_weight
        )
        old_parts, old_nodes = max(before.parts, int(old.max()) + 1), int((old >= 0).sum())
        # Losing nodes to a newer result is no change of the graph, so no reason to move the rest.
        is_remainder = existing[COLUMN].is_lost.any() or _IS_UNBALANCED in record.facts
        stays = is_remainder and config.max_moves is None and old_parts == keys.parts
        budget = (
            0 if stays else int(_movable_share(config, record, prepared, old_parts) * old_nodes)
        )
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
        left_out, facts = [*prepared.left_out(keys)], {}
        if stays and flows.total() > _MAX_MOVES * old_nodes:
            left_out.append(_unbalanced(flows.total(), old_nodes))
            cut, facts = np.where(old >= 0, old, cut), {_IS_UNBALANCED: True}
            flows.clear()
        part = prepared.with_replicas(cut)
        scores = cut_scores(keys, prepared.graph, part, keys.parts)
        details = {
            "edgeCut": scores["edge_cut"],
            "imbalance": scores["imbalance"],
            "moves": [{"from": a, "to": b, "nodes": n} for (a, b), n in sorted(flows.items())],
        }
        if goal.groups:
            details["groupImbalance"] = scores["group_imbalance"]
        return Outcome(
            details,
            prepared.outputs(part),
            device_name,
            facts=prepared.facts(scores) | facts,
            left_out=left_out,
        )

    def memory(size: Size) -> MemoryUsage:
        return replace(footprints.multilevel(size), advice="Run partition again instead")

    request = with_optional_groups(keys, cut_request(keys))
    return RefreshPlan(keys, context.with_memory_budget(request, memory), compute)


def _unbalanced(moves: int, old_nodes: int) -> LeftOut:
    reason = (
        f"a newer result took some of its nodes. Balancing the other {old_nodes:,} takes "
        f"{moves:,} moves, so they stay where they are. Sync with a `max_moves` to balance them"
    )
    return LeftOut(name="the balance", reason=reason)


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
