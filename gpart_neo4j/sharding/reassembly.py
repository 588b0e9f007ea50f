"""An export's shards, read back as the one graph that they were cut from."""

import json
from collections.abc import Iterator

import numpy as np

from gpart_neo4j.entities import HOME_SHARD, Node, Relationship, digests
from gpart_neo4j.graph import Integers
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.layout import role


class Reassembly:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._shards = range(archive.num_shards)
        self._owned = [
            digests(node.key for node in self._all(shard) if role(node) == "nodes")
            for shard in self._shards
        ]

    def nodes(self) -> Iterator[list[Node]]:
        for shard in self._shards:
            for batch in self._archive.batches(shard, Node):
                yield [node for node in batch if role(node) == "nodes"]

    def relationships(self) -> Iterator[list[Relationship]]:
        """One between two replicas is on every shard, and counts where its source is at home."""
        everywhere = set(self._replicated().tolist())
        for shard, owned in zip(self._shards, self._owned, strict=True):
            visitors = everywhere.difference(owned.tolist())
            for batch in self._archive.batches(shard, Relationship):
                yield [r for r in batch if not (r.source in visitors and r.target in everywhere)]

    def faults(self) -> list[str]:
        """What would keep a shard from standing alone, or a query from finding its way on."""
        faults = []
        for shard in self._shards:
            keys = digests(node.key for node in self._all(shard))
            batches = self._archive.batches(shard, Relationship)
            ends = np.fromiter(
                (end for b in batches for r in b for end in (r.source, r.target)), np.int64
            )
            if not np.isin(ends, keys).all():
                faults.append(f"shard {shard} has relationships whose ends it lacks")
            stand_ins = [node for node in self._all(shard) if role(node) != "nodes"]
            home = np.array([json.loads(node.properties)[HOME_SHARD] for node in stand_ins])
            named = digests(node.key for node in stand_ins)
            if not all(np.isin(named[home == h], self._owned[h]).all() for h in np.unique(home)):
                faults.append(f"shard {shard} has proxies that name the wrong home")
        return faults

    def _replicated(self) -> Integers:
        """Of any two shards, at least one has a replica of each replicated node."""
        return digests(
            n.key for s in self._shards[:2] for n in self._all(s) if role(n) == "replicas"
        )

    def _all(self, shard: int) -> Iterator[Node]:
        return (node for batch in self._archive.batches(shard, Node) for node in batch)
