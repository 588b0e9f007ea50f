"""Proxies and replicas: the labels and properties that set them apart from a shard's own nodes."""

import json
from collections.abc import Iterable, Sequence

from gpart_neo4j.graph.entities import HOME_SHARD, MISSING, PROXY_LABEL, REPLICA_LABEL, Node, dumps


def marked(node: Node, label: str | None, home: int, missing: Sequence[str]) -> Node:
    """The node as a shard stores it. It has no `label` at its home."""
    marks = ({HOME_SHARD: home} if label else {}) | ({MISSING: sorted(missing)} if missing else {})
    if not marks:
        return node
    labels = sorted([*json.loads(node.labels), *filter(None, [label])])
    return Node(node.key, dumps(labels), dumps(json.loads(node.properties) | marks))


def unmarked(node: Node) -> Node:
    """One of a shard's own nodes as the source has it."""
    if MISSING not in node.properties:
        return node
    properties = json.loads(node.properties)
    properties.pop(MISSING, None)
    return node._replace(properties=dumps(properties))


def role(node: Node) -> str:
    """Which of a shard's groups the node is in: `nodes` (its own), `proxies` or `replicas`."""
    labels = json.loads(node.labels) if "GPart" in node.labels else ()
    return (
        "proxies" if PROXY_LABEL in labels else "replicas" if REPLICA_LABEL in labels else "nodes"
    )


def proxy_keys(nodes: Iterable[Node]) -> set[tuple[str, str]]:
    """Each label that a proxy among the nodes has, paired with the property of its key."""
    return {
        (label, json.loads(node.key)[1])
        for node in nodes
        if role(node) == "proxies"
        for label in json.loads(node.labels)
    }
