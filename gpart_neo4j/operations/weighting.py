"""What a cut and a part weigh: the keys and fields that the partitioning operations share."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from gpart_neo4j import columns
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Floats, Graph
from gpart_neo4j.operations.base import Result
from gpart_neo4j.operations.keys import Name, SubgraphKeys
from gpart_neo4j.stores.base import Request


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
        with_types = bool(self.relationship_type_weights)
        return self.request(self.node_weight_property, *properties, with_types=with_types)

    def weigh_relationships(self, graph: Graph) -> Graph:
        factors = self.relationship_type_weights or {}
        for name in factors:
            if name not in graph.type_names:
                raise unknown_name("no selected relationship has the type", name, graph.type_names)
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
    """What each part weighs, by the measure that is balanced."""
    normalized_cut: float
    """The sum over the parts of the weight that leaves a part, divided by the part's volume."""
    balancedness: float
    """The GAP paper's measure of balance, from 0 to 1."""
    communication_volume: int
    """The sum over the nodes of the other parts in which a node has a neighbour."""
