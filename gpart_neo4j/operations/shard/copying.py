"""The step of an export that decides what each shard stores, and its part of the result."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.graph import Indices, Mask, SelectedGraph
from gpart_neo4j.graph.workload import Workload, abbreviate
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.local_calls import WorkloadScores, workload_scores
from gpart_neo4j.operations.cuts.weights import replicas
from gpart_neo4j.partitioning.replication import choose_replicas
from gpart_neo4j.runtime import progress
from gpart_neo4j.sharding.layout import Layout

if TYPE_CHECKING:
    from gpart_neo4j.stores.neo4j.driver.connection import Connection


class CopyingResult(WorkloadScores):
    """What the shards store beyond their own nodes, and what that gains."""

    overhead: float
    """The proxies and replicas on all shards, as a fraction of the nodes. The nodes of replicated
    labels are left out of both counts."""
    hubs_replicated: int | None = None
    """The number of nodes that the export chose to put on every shard for the workload. Like other
    such replicas, they do not have all their relationships at home."""


def lay_out(keys: CutKeys, graph: SelectedGraph, part: Indices, max_overhead: float) -> Layout:
    """The shards of a partition, with what `max_overhead` allows to be copied for its workload."""
    from gpart_neo4j.sharding.copies import plan

    plain = Layout(graph, part, replicas(keys, graph), int(part.max()) + 1)
    if not graph.workload:
        return plain
    with progress.stage("Choosing copies"):
        return plan.with_copies(plain, graph.workload.calls, _reference(keys, graph), max_overhead)


def refused_queries(
    connection: "Connection", workload: Workload | None, labels: Iterable[str], types: Iterable[str]
) -> dict[int, str]:
    """By position, why the shards will refuse a query, if these labels and types are left out."""
    from gpart_neo4j.operations.shard.routing.deployment import require_exported
    from gpart_neo4j.stores.neo4j.driver.parameters import from_json
    from gpart_neo4j.stores.neo4j.reach import reach_of

    reasons, left_out = {}, (frozenset(labels), frozenset(types))
    for position, query in enumerate(workload.queries if workload and any(left_out) else ()):
        try:
            if query.parameters:
                reach = reach_of(connection, query.text, from_json(query.parameters[0]))
                require_exported(reach, *left_out)
        except RefusedError as error:
            reasons[position] = str(error).removesuffix(".")
    return reasons


def describe_copies(
    keys: CutKeys,
    graph: SelectedGraph,
    layout: Layout,
    max_overhead: float,
    refused: Mapping[int, str],
) -> tuple[dict[str, Any], list[LeftOut]]:
    """The fields of `CopyingResult`, and notes on what the workload does not get."""
    from gpart_neo4j.sharding.copies import plan

    overhead = plan.overhead(layout, _reference(keys, graph))
    if not (workload := graph.workload):
        return {"overhead": overhead}, []
    unmatched = set(range(len(workload.queries))).difference(workload.calls.query.tolist())
    outdated = "it matches none of the exported nodes, so nothing was copied for it"
    notes = [
        LeftOut(name=abbreviate(workload.queries[position].text), reason=reason)
        for position, reason in sorted({**dict.fromkeys(unmatched, outdated), **refused}.items())
    ]
    if overhead > max_overhead:
        reason = (
            f"the proxies and replicas that the shards need are an overhead of {overhead:.3f}, "
            f"over the `max_overhead` of {max_overhead:g}. Raise it, or choose fewer parts"
        )
        notes.append(LeftOut(name="copies for the workload", reason=reason))
    hubs = int((layout.is_replica & ~replicas(keys, graph)).sum())
    fields = {"overhead": overhead, "hubs_replicated": hubs}
    return fields | workload_scores(layout, workload, refused.keys()), notes


def _reference(keys: CutKeys, graph: SelectedGraph) -> Mask:
    """Which nodes are reference data, which no overhead counts."""
    return choose_replicas(graph, keys.replicate_labels or (), hubs=0)
