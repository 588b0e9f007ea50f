"""What a cut and a part weigh: the keys and fields that the partitioning operations share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Graph, Indices, Mask, SelectedGraph, columns
from gpart_neo4j.operations.config.common import Config, Name, Names, SubgraphKeys
from gpart_neo4j.operations.core.operation import Result
from gpart_neo4j.partitioning import replication, workload
from gpart_neo4j.stores.base import Request

if TYPE_CHECKING:
    from gpart_neo4j.report.figures import Figure


G = TypeVar("G", bound=Graph)


class WeightKeys(SubgraphKeys):
    balance: Literal["nodes", "relationships"] = "nodes"
    """What the parts share evenly: nodes, or the ends of relationships."""
    node_weight_property: Name | None = None
    """The property that holds a node's weight. One that lacks it weighs 1."""
    relationship_type_weights: dict[Name, NonNegativeFloat] | None = None
    """What cutting a relationship of each type costs, as a factor. Other types have 1."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        self.forbid_together("balance", "node_weight_property")
        self.forbid_together("relationship_query", "relationship_type_weights")
        return self

    def weighted_request(self, *properties: str | None) -> Request:
        weighted = tuple(self.relationship_type_weights or ())
        request = self.request(self.node_weight_property, *properties, with_types=bool(weighted))
        return replace(request, weighted_types=weighted)

    def weigh_relationships(self, graph: G) -> G:
        factors = self.relationship_type_weights or {}
        if not factors or graph.type_code is None:
            return graph
        # The last entry serves a type that was first used during the read.
        weight = np.array([*(factors.get(name, 1) for name in graph.type_names), 1.0])
        with np.errstate(over="ignore"):
            weight = weight[graph.type_code] * (1 if graph.weight is None else graph.weight)
            if np.isinf(4 * weight.sum()):
                raise UsageError("`relationship_type_weights` are too large to add up.")
        return replace(graph, weight=weight)

    def node_weights(self, graph: Graph) -> Floats:
        if name := self.node_weight_property:
            return columns.as_weights(graph.properties[name], name, "node_weight_property")
        if self.balance == "relationships":
            return graph.degree().astype(float)
        return np.ones(graph.num_nodes)


class Query(Config):
    query: Name
    frequency: PositiveFloat = 1

    @classmethod
    def of(cls, given: Mapping[str, Any] | tuple[str, float] | str) -> "Query":
        listed = (given,) if isinstance(given, str) else given
        return cls.parse(
            listed
            if isinstance(listed, Mapping)
            else dict(zip(cls.model_fields, listed, strict=False))
        )


class CutKeys(WeightKeys):
    workload: Sequence[dict[str, Any] | tuple[str, float] | str] | None = None
    """Read-only queries that return paths, each with a frequency. On the command line, a file."""
    replicate_labels: Names = None
    """Copy nodes with these labels to every shard, so that their relationships are never cut."""
    replicate_hubs: int = Field(default=0, ge=0)
    """Also copy this many of the nodes that have the most relationships."""

    def cut_request(self, *properties: str | None, with_types: bool = False) -> Request:
        queries = [Query.of(given) for given in self.workload or ()]
        request = self.weighted_request(*properties)
        return replace(
            request,
            with_types=with_types or request.with_types,
            with_labels=tuple(self.replicate_labels or ()),
            workload=tuple((query.query, query.frequency) for query in queries),
        )

    def replicas(self, graph: Graph) -> Mask:
        return replication.choose_replicas(graph, self.replicate_labels or (), self.replicate_hubs)

    def node_weights(self, graph: Graph) -> Floats:
        """A replica is on every shard, so it weighs on none more than on another."""
        return super().node_weights(graph) * ~self.replicas(graph)

    def as_travelled(self, graph: SelectedGraph) -> Graph:
        return workload.with_workload(graph, self.replicas(graph))

    def scores(self, graph: SelectedGraph, part: Indices, num_parts: int) -> dict[str, Any]:
        """The fields of a `CutResult`."""
        from gpart_neo4j.partitioning import metrics

        copied = self.replicas(graph)
        fields = vars(metrics.score(graph, part, num_parts, self.node_weights(graph)))
        fields["local_path_share"] = workload.local_path_share(graph, part, copied)
        if copied.any():
            fields["edge_cut_with_replicas"] = metrics.edge_cut(
                replication.without_replicas(graph, copied), part
            )
            fields["replicated_node_count"] = int(copied.sum())
            fields["storage_overhead"] = replication.storage_overhead(graph, copied, num_parts)
        return fields


def cut_figures(graph: Graph, part: Indices, names: Sequence[Any]) -> "Iterator[Figure]":
    from gpart_neo4j.report import cuts

    return cuts.from_graph(graph, part, names)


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
