"""Turning the keys that select a subgraph into a read request for a store."""

from gpart_neo4j.operations.config.common import SubgraphKeys
from gpart_neo4j.stores.request import NodeSelection, Request


def subgraph_request(
    keys: SubgraphKeys, *properties: str | None, with_types: bool = False
) -> Request:
    """Ask for the selected subgraph, with those of the node `properties` that are not `None`."""
    return Request(
        nodes=NodeSelection(tuple(sorted(set(keys.node_labels or ()))), keys.node_query),
        relationship_types=tuple(dict.fromkeys(keys.relationship_types or ())),
        excluded_types=tuple(dict.fromkeys(keys.exclude_relationship_types or ())),
        relationship_query=keys.relationship_query,
        weight_property=keys.relationship_weight_property,
        with_types=with_types,
        properties=tuple(dict.fromkeys(filter(None, properties))),
        key_property=keys.key_property,
        threads=keys.concurrency,
    )
