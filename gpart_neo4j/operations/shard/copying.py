"""The step of an export that decides what each shard stores, and its part of the result."""

from typing import Any

from gpart_neo4j.graph import Indices, SelectedGraph
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.local_calls import WorkloadScores, workload_scores
from gpart_neo4j.operations.cuts.weights import replicas
from gpart_neo4j.partitioning.replication import choose_replicas
from gpart_neo4j.runtime import progress
from gpart_neo4j.sharding.layout import Layout


class CopyingResult(WorkloadScores):
    """What the shards store beyond their own nodes, and what that gains."""

    overhead: float
    """The proxies and replicas on all shards, as a fraction of the nodes. The nodes of replicated
    labels are left out of both counts."""
    hubs_replicated: int | None = None
    """The number of nodes that the export chose to put on every shard for the workload. Like other
    such replicas, they do not have all their relationships at home."""


def lay_out(
    keys: CutKeys, graph: SelectedGraph, part: Indices, max_overhead: float
) -> tuple[Layout, dict[str, Any], list[LeftOut]]:
    """The shards, the fields of `CopyingResult`, and a note if the limit ruled out copies."""
    from gpart_neo4j.sharding.copies import plan

    plain = Layout(graph, part, replicas(keys, graph), int(part.max()) + 1)
    is_reference = choose_replicas(graph, keys.replicate_labels or (), hubs=0)
    if not graph.workload:
        return plain, {"overhead": plan.overhead(plain, is_reference)}, []
    with progress.stage("Choosing copies"):
        layout = plan.with_copies(plain, graph.workload.calls, is_reference, max_overhead)
    overhead = plan.overhead(layout, is_reference)
    fields = workload_scores(layout, graph.workload) | {
        "overhead": overhead,
        "hubs_replicated": int((layout.is_replica & ~plain.is_replica).sum()),
    }
    reason = (
        f"the proxies and replicas that the shards must hold are an overhead of {overhead:.3f}, "
        f"over the `max_overhead` of {max_overhead:g}. Raise it, or cut the graph into fewer parts"
    )
    over_limit = LeftOut(name="copies for the workload", reason=reason)
    return layout, fields, [over_limit] if overhead > max_overhead else []
