"""An export's shards, read back as the one graph that they were cut from."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.graph.entities import HOME_SHARD, Node, Relationship, digests
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.hashes import concatenate
from gpart_neo4j.sharding.stand_ins import role, unmarked

_AT_HOME = -1


class _ShardKeys(NamedTuple):
    """All that is kept of a shard's nodes: the digests of their keys."""

    owned: Integers
    stand_ins: Integers
    """The proxies and replicas. `homes` and `is_replica` have an entry for each."""
    homes: Integers
    """The shard that each proxy or replica names."""
    is_replica: Mask


class Reassembly:
    """Yields each of the source's nodes and relationships once, without proxies and replicas."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._shards = [self._read_keys(shard) for shard in range(archive.num_shards)]
        self._copied = set(concatenate(s.stand_ins for s in self._shards).tolist())
        self._lacking_ends: set[int] = set()

    def nodes(self) -> Iterator[list[Node]]:
        for shard in range(len(self._shards)):
            for batch in self._archive.nodes(shard):
                yield [unmarked(node) for node in batch if role(node) == "nodes"]

    def relationships(self) -> Iterator[list[Relationship]]:
        """A relationship that is on several shards is yielded from the first of them."""
        import pandas as pd

        seen: set[tuple[int, str, int]] = set()
        for shard, keys in enumerate(self._shards):
            shared = set()
            present = pd.Index(concatenate([keys.owned, keys.stand_ins])).unique()
            for batch in self._archive.relationships(shard):
                ends = pd.Index([r.source for r in batch] + [r.target for r in batch])
                if (present.get_indexer(ends) < 0).any():
                    self._lacking_ends.add(shard)
                shared |= {
                    r[:3] for r in batch if not self._copied.isdisjoint((r.source, r.target))
                }
                yield [r for r in batch if r[:3] not in seen]
            seen |= shared

    def faults(self) -> list[str]:
        """Descriptions of dangling relationships, and of proxies that name the wrong home.

        Call this after `relationships` is exhausted, since that finds the dangling ones.
        """
        faults = [
            f"shard {shard} has relationships whose ends it lacks"
            for shard in sorted(self._lacking_ends)
        ]
        owned = {shard: keys.owned for shard, keys in enumerate(self._shards)}
        for shard, keys in enumerate(self._shards):
            if not all(
                np.isin(keys.stand_ins[keys.homes == home], owned.get(home, ())).all()
                for home in np.unique(keys.homes).tolist()
            ):
                faults.append(f"shard {shard} has proxies that name the wrong home")
        return faults

    def _read_keys(self, shard: int) -> _ShardKeys:
        keys, homes, replicas = [], [], []
        for batch in self._archive.nodes(shard):
            roles = list(map(role, batch))
            keys.append(digests(node.key for node in batch))
            homes.append(np.fromiter(map(_home, batch, roles), np.int64))
            replicas.append(np.array(roles) == "replicas")
        key, home = concatenate(keys), concatenate(homes)
        away = home != _AT_HOME
        return _ShardKeys(key[~away], key[away], home[away], concatenate(replicas)[away] > 0)


def _home(node: Node, its_role: str) -> int:
    return _AT_HOME if its_role == "nodes" else int(json.loads(node.properties)[HOME_SHARD])
