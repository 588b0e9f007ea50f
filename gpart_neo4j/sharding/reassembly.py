"""An export's shards, read back as the one graph that they were cut from."""

import json
from collections.abc import Iterator
from itertools import chain

import numpy as np

from gpart_neo4j.entities import HOME_SHARD, Node, Relationship, digests
from gpart_neo4j.graph import Integers
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.layout import role


class Reassembly:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._shards = range(archive.num_shards)
        self._owned: list[Integers] = []
        self._stand_ins: list[list[Node]] = []
        for shard in self._shards:
            self._stand_ins.append([])
            self._owned.append(digests(self._own_keys(shard, self._stand_ins[-1])))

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
        for shard, stand_ins in enumerate(self._stand_ins):
            named = digests(node.key for node in stand_ins)
            ends, keys = self._archive.ends(shard), np.concatenate([self._owned[shard], named])
            if not np.isin(ends, keys).all():
                faults.append(f"shard {shard} has relationships whose ends it lacks")
            home = np.array([json.loads(node.properties)[HOME_SHARD] for node in stand_ins])
            if not all(np.isin(named[home == h], self._owned[h]).all() for h in np.unique(home)):
                faults.append(f"shard {shard} has proxies that name the wrong home")
        return faults

    def _replicated(self) -> Integers:
        """Of any two shards, at least one has a replica of each replicated node."""
        return digests(n.key for own in self._stand_ins[:2] for n in own if role(n) == "replicas")

    def _own_keys(self, shard: int, stand_ins: list[Node]) -> Iterator[str]:
        """The other nodes go to `stand_ins`."""
        for node in chain.from_iterable(self._archive.batches(shard, Node)):
            if role(node) == "nodes":
                yield node.key
            else:
                stand_ins.append(node)
