"""Which shards hold each node and relationship, and where proxies and replicas go."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.graph import Indices, Mask
from gpart_neo4j.graph.entities import HOME_SHARD, PROXY_LABEL, REPLICA_LABEL, Node, dumps


@dataclass(frozen=True)
class Layout:
    part: Indices
    """Each node's home shard."""
    is_replica: Mask
    num_shards: int

    def relationship_shards(self, source: Indices, target: Indices) -> Iterator[tuple[int, Mask]]:
        """Each shard, with a mask of the relationships that it stores.

        A relationship is stored with its source, or with its target if the source is a replica. One
        between two replicas is on every shard.
        """
        everywhere = self.is_replica[source] & self.is_replica[target]
        home = self.part[np.where(self.is_replica[source], target, source)]
        for shard in range(self.num_shards) if everywhere.any() else np.unique(home).tolist():
            yield shard, everywhere | (home == shard)

    def proxies(self, source: Indices, target: Indices) -> set[tuple[int, int]]:
        """The pairs of node and shard for which these relationships need a proxy."""
        cut = (
            (self.part[source] != self.part[target])
            & ~self.is_replica[source]
            & ~self.is_replica[target]
        )
        return set(zip(target[cut].tolist(), self.part[source[cut]].tolist(), strict=True))

    def placements(
        self, number: int, node: Node, proxy_shards: Sequence[int]
    ) -> Iterator[tuple[int, Node]]:
        """Pairs of shard and node: the node at home, and its replicas or proxies elsewhere."""
        home = int(self.part[number])
        yield home, node
        if self.is_replica[number]:
            replica = _stand_in(node, REPLICA_LABEL, json.loads(node.properties), home)
            yield from ((shard, replica) for shard in range(self.num_shards) if shard != home)
        elif proxy_shards:
            proxy = proxy_of(node, home)
            yield from ((shard, proxy) for shard in proxy_shards)


def proxy_of(node: Node, home: int) -> Node:
    """The stub that stands for `node` on another shard: its labels, its key and its home."""
    _, name, value = json.loads(node.key)
    return _stand_in(node, PROXY_LABEL, {name: value}, home)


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


def _stand_in(node: Node, label: str, properties: dict[str, object], home: int) -> Node:
    labels = dumps(sorted([*json.loads(node.labels), label]))
    return Node(node.key, labels, dumps(properties | {HOME_SHARD: home}))
