"""Turning the weighting keys into a read request, and into node and relationship weights."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Graph, Mask, columns
from gpart_neo4j.graph.workload import WorkloadQuery
from gpart_neo4j.operations.config.weighting import CutKeys, Query, WeightKeys
from gpart_neo4j.operations.core.requests import subgraph_request
from gpart_neo4j.partitioning import replication
from gpart_neo4j.stores.request import Request


def weighted_request(keys: WeightKeys, *properties: str | None) -> Request:
    """Ask for the subgraph with all that its weights depend on, and with `properties`."""
    types = tuple(keys.relationship_type_weights or ())
    request = subgraph_request(keys, keys.node_weight_property, *properties, with_types=bool(types))
    return replace(request, weighted_types=types, node_weight_property=keys.node_weight_property)


def cut_request(keys: CutKeys, *properties: str | None, with_types: bool = False) -> Request:
    """Ask for the weighted subgraph, its groups, the workload's calls and the replicas' labels."""
    queries = [Query.of(given) for given in keys.workload or ()]
    request = weighted_request(keys, keys.balance_property, *properties)
    return replace(
        request,
        with_all_labels=keys.balance_by == "labels",
        with_types=with_types or request.with_types or bool(queries),
        with_labels=tuple(keys.replicate_labels or ()),
        workload=tuple(WorkloadQuery(q.query, q.frequency, q.parameters) for q in queries),
    )


def with_optional_groups(keys: CutKeys, request: Request) -> Request:
    """For a `balance_by` from a record: it is no error if no selected node has the property now."""
    name = keys.balance_property
    if not name or name == keys.node_weight_property:
        return request
    required = tuple(own for own in request.properties if own != name)
    return replace(request, properties=required, optional_properties=(name,))


def weigh_relationships[G: Graph](keys: WeightKeys, graph: G) -> G:
    """The graph with each relationship's weight multiplied by its type's factor."""
    factors = keys.relationship_type_weights or {}
    if not factors or graph.type_code is None:
        return graph
    # The last entry serves a type that was first used during the read.
    weight = np.array([*(factors.get(name, 1) for name in graph.type_names), 1.0])
    with np.errstate(over="ignore"):
        weight = weight[graph.type_code] * (1 if graph.weight is None else graph.weight)
        if np.isinf(4 * weight.sum()):
            raise UsageError("`relationship_type_weights` are too large to add up.")
    return replace(graph, weight=weight)


def node_weights(keys: WeightKeys, graph: Graph) -> Floats:
    """Return each node's weight, in the measure that the parts are balanced by."""
    if name := keys.node_weight_property:
        return columns.as_weights(graph.properties[name], name, "node_weight_property")
    if keys.balance == "relationships":
        return graph.degree().astype(float)
    return np.ones(graph.num_nodes)


def replicas(keys: CutKeys, graph: Graph) -> Mask:
    """Which nodes are copied to every shard."""
    return replication.choose_replicas(graph, keys.replicate_labels or (), keys.replicate_hubs)
