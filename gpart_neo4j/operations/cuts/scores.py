"""The scores of a partition, and the result that reports them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gpart_neo4j.graph import Graph, Indices, SelectedGraph
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core.results import Result, TextForm
from gpart_neo4j.operations.cuts.weights import node_weights, replicas
from gpart_neo4j.partitioning import replication, workload

if TYPE_CHECKING:
    from gpart_neo4j.report.figures import Figure


class CutResult(Result):
    edge_cut: int | float
    """The total weight of the relationships whose ends lie in different parts."""
    cut_fraction: float
    """That weight as a share of all relationships' weight."""
    imbalance: float
    """By what share the heaviest part exceeds an even split."""
    part_sizes: list[int]
    """The nodes in each part."""
    part_weights: list[int | float]
    """What each part weighs, by the measure that is balanced. A replica weighs nothing."""
    normalized_cut: float
    """The sum over the parts of the weight that leaves a part, divided by the part's volume."""
    balancedness: float
    """The GAP paper's measure of balance, from 0 to 1."""
    communication_volume: int
    """The sum over the nodes of the other parts in which a node has a neighbour."""
    local_path_share: float | None = None
    """With a workload, the share of its paths that stay in one shard."""
    edge_cut_with_replicas: int | float | None = None
    """With replication, the cut that is left."""
    replicated_node_count: int | None = None
    """The nodes that are on every shard."""
    storage_overhead: float | None = None
    """The copies of them and of the relationships among them, as a share of all entities."""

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

    def _part_names(self) -> Sequence[Any]:
        return range(len(self.part_sizes))


def cut_scores(
    keys: CutKeys, graph: SelectedGraph, part: Indices, num_parts: int
) -> dict[str, Any]:
    """The fields of a `CutResult`, for the nodes of `graph` in the parts `part`."""
    from gpart_neo4j.partitioning import metrics

    is_replica = replicas(keys, graph)
    # A replica is on every shard, so it weighs on none more than on another.
    weights = node_weights(keys, graph) * ~is_replica
    fields = vars(metrics.score(graph, part, num_parts, weights))
    fields["local_path_share"] = workload.local_path_share(graph, part, is_replica)
    if is_replica.any():
        cuttable = replication.without_replicas(graph, is_replica)
        fields["edge_cut_with_replicas"] = metrics.edge_cut(cuttable, part)
        fields["replicated_node_count"] = int(is_replica.sum())
        fields["storage_overhead"] = replication.storage_overhead(graph, is_replica, num_parts)
    return fields


def cut_figures(graph: Graph, part: Indices, names: Sequence[Any]) -> "Iterator[Figure]":
    """The figures that need the graph. `names` has one entry for each part."""
    from gpart_neo4j.report import cuts

    return cuts.from_graph(graph, part, names)
