"""Which shard holds what."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.graph.entities import HOME_SHARD, PROXY_LABEL, REPLICA_LABEL, Node, dumps


@dataclass(frozen=True)
class Layout:
    part: Indices
    copied: Mask
    num_shards: int

    def relationship_shards(self, source: Indices, target: Indices) -> Iterator[tuple[int, Mask]]:
        """A relationship lives with its source or, if that is on every shard, its target."""
        everywhere = self.copied[source] & self.copied[target]
        home = self.part[np.where(self.copied[source], target, source)]
        for shard in range(self.num_shards) if everywhere.any() else np.unique(home).tolist():
            yield shard, everywhere | (home == shard)

    def proxies(self, source: Indices, target: Indices) -> set[tuple[int, int]]:
        """The pairs of node and shard for which these relationships need a proxy."""
        cut = (self.part[source] != self.part[target]) & ~self.copied[source] & ~self.copied[target]
        return set(zip(target[cut].tolist(), self.part[source[cut]].tolist(), strict=True))

    def placements(
        self, number: int, node: Node, wanted_by: Sequence[int]
    ) -> Iterator[tuple[int, Node]]:
        """The node on its own shard, and its stand-ins on the others."""
        home = int(self.part[number])
        yield home, node
        if self.copied[number]:
            replica = _stand_in(node, REPLICA_LABEL, json.loads(node.properties), home)
            yield from ((shard, replica) for shard in range(self.num_shards) if shard != home)
        elif wanted_by:
            proxy = proxy_of(node, home)
            yield from ((shard, proxy) for shard in wanted_by)


def proxy_of(node: Node, home: int) -> Node:
    _, name, value = json.loads(node.key)
    return _stand_in(node, PROXY_LABEL, {name: value}, home)


def role(node: Node) -> str:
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


def _stand_in(node: Node, label: str, properties: dict[str, object], home: int) -> Node:
    labels = dumps(sorted([*json.loads(node.labels), label]))
    return Node(node.key, labels, dumps(properties | {HOME_SHARD: home}))
