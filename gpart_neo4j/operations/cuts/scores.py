"""The scores of a partition, and the result that reports them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gpart_neo4j.distributed.graph_share import ranks_of
from gpart_neo4j.graph import Graph, Indices, SelectedGraph
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core.results import Result, TextForm
from gpart_neo4j.operations.cuts.groups import GroupScores, group_scores, node_groups
from gpart_neo4j.operations.cuts.local_calls import WorkloadScores, workload_scores
from gpart_neo4j.operations.cuts.weights import node_weights, replicas
from gpart_neo4j.partitioning import replication, workload
from gpart_neo4j.sharding.layout import MAX_SHARDS, Layout

if TYPE_CHECKING:
    from gpart_neo4j.report.figures import Figure


class CutResult(GroupScores, WorkloadScores, Result):
    """The quality of a partition: its cut and its balance."""

    edge_cut: int | float
    """The total weight of the relationships whose ends lie in different parts."""
    cut_fraction: float
    """The edge cut as a fraction of the weight of all relationships."""
    imbalance: float
    """The fraction by which the heaviest part exceeds an even split."""
    part_sizes: list[int]
    """The number of nodes in each part."""
    part_weights: list[int | float]
    """The weight of each part, in the measure that is balanced. Replicas count as 0."""
    normalized_cut: float
    """The weight that leaves each part divided by the part's total degree, summed over the
    parts."""
    balancedness: float
    """The GAP paper's measure of balance, from 0 to 1, where 1 is perfectly even."""
    communication_volume: int
    """The number of other parts in which a node has a neighbour, summed over the nodes."""
    local_path_share: float | None = None
    """The fraction of the workload's paths that stay within one part, if it has queries
    without parameters."""
    edge_cut_with_replicas: int | float | None = None
    """The edge cut without the relationships of replicated nodes, if there are any."""
    replicated_node_count: int | None = None
    """The number of nodes that are copied to every shard."""
    storage_overhead: float | None = None
    """The extra copies of replicated nodes and of the relationships between them, as a fraction of
    all nodes and relationships."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if self.part_weights == self.part_sizes:
            del form.fields["part_weights"]
        return form

    def _headlines(self) -> Iterator[tuple[str, Any]]:
        yield from super()._headlines()
        yield "edge cut", self.edge_cut
        yield "of all weight is cut", f"{self.cut_fraction:.1%}"
        yield "imbalance", f"{self.imbalance:.1%}"

    def _field_figures(self) -> "Iterator[Figure]":
        from gpart_neo4j.report import cuts

        if self.part_sizes:
            yield cuts.part_sizes(self.part_sizes, self._part_names())
        yield from super()._field_figures()

    def _part_names(self) -> Sequence[Any]:
        return range(len(self.part_sizes))


def cut_scores(
    keys: CutKeys, graph: SelectedGraph, part: Indices, num_parts: int
) -> dict[str, Any]:
    """Collective. The fields of a `CutResult`, for the nodes of `graph` in the parts `part`."""
    from gpart_neo4j.partitioning import metrics

    is_replica = replicas(keys, graph)
    # A replica is on every shard, so it weighs on none more than on another.
    weights = node_weights(keys, graph) * ~is_replica
    fields = vars(metrics.score(graph, part, num_parts, weights))
    fields["local_path_share"] = workload.local_path_share(graph, part, is_replica)
    if groups := node_groups(keys, graph, is_replica):
        fields |= group_scores(groups, part, num_parts)
    if graph.workload and num_parts <= MAX_SHARDS:
        fields |= workload_scores(Layout(graph, part, is_replica, num_parts), graph.workload)
    if is_replica.any():
        cuttable = replication.without_replicas(graph, is_replica)
        fields["edge_cut_with_replicas"] = ranks_of(graph).sum(metrics.edge_cut(cuttable, part))
        fields["replicated_node_count"] = int(is_replica.sum())
        fields["storage_overhead"] = replication.storage_overhead(graph, is_replica, num_parts)
    return fields


def cut_figures(graph: Graph, part: Indices, names: Sequence[Any]) -> "Iterator[Figure]":
    """The figures that need the graph. `names` has one entry for each part."""
    from gpart_neo4j.report import cuts

    return cuts.from_graph(graph, part, names)
