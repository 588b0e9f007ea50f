"""Which shards own a node with a given value in a property, known without asking them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.neo4j.shards.loaded import LoadedShard

MAX_NODES_PER_SHARD = 5_000_000
# Reading this many values takes about as long as a few lookups, each of which asks every shard.
_NODES_PER_LOOKUP = 5_000


class Directory:
    """Hashes of each shard's values, read for a property once its lookups have cost as much.

    Threads may share it: at worst, two of them read the same values.
    """

    def __init__(self, shards: Sequence[LoadedShard]) -> None:
        self._shards = shards
        self._lookups = Counter[tuple[str, str]]()
        self._sizes: dict[str, int] = {}
        self._hashes: dict[tuple[str, str], list[Integers]] = {}

    def homes(self, label: str, name: str, value: Any) -> list[int] | None:
        """The only shards that may own such a node, or `None` if they must be asked."""
        if type(value) not in (int, float, str):
            return None
        if (label, name) not in self._hashes:
            if not self._is_worth_reading(label, name):
                return None
            self._hashes[label, name] = [
                np.unique(np.fromiter(map(hash, shard.values(label, name)), np.int64))
                for shard in self._shards
            ]
        wanted = hash(value)  # Like Cypher's equality, it takes 1 and 1.0 for the same.
        return [
            number
            for number, hashes in enumerate(self._hashes[label, name])
            if (i := hashes.searchsorted(wanted)) < len(hashes) and hashes[i] == wanted
        ]

    def _is_worth_reading(self, label: str, name: str) -> bool:
        earlier = self._lookups[label, name]
        self._lookups[label, name] += 1
        if not earlier:
            return False
        if label not in self._sizes:
            self._sizes[label] = max(shard.count(label) for shard in self._shards)
        return self._sizes[label] <= min(MAX_NODES_PER_SHARD, earlier * _NODES_PER_LOOKUP)
