"""64-bit hashes of nodes and relationships, which compare two graphs without holding either.

A loaded shard stores these hashes, so they must stay the same in every process and release.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Integers, Mask, hashing
from gpart_neo4j.graph.batches import Nodes, Relationships


def node_hashes(batch: Nodes) -> Integers:
    """A hash of each node's labels and properties. It does not depend on which is the key."""
    return hashing.mix(hashing.of_values(batch.labels) + batch.properties.hashes())


def relationship_hashes(batch: Relationships) -> Integers:
    """A hash of each relationship's type, properties and the keys of its ends."""
    return with_ends(content_hashes(batch), batch.source, batch.target)


def content_hashes(batch: Relationships) -> Integers:
    """A hash of each relationship's type and properties, without its ends."""
    return hashing.mix(hashing.of_values(batch.types) + batch.properties.hashes())


def with_ends(content: Integers, sources: Integers, targets: Integers) -> Integers:
    """Add the ends' key digests to `content_hashes`."""
    return hashing.mix(content + 3 * sources + 5 * targets)


def concatenate(pieces: Iterable[NDArray[Any]]) -> Integers:
    """`np.concatenate` to int64, which also accepts no pieces at all."""
    return np.concatenate([np.empty(0, np.int64), *pieces])


def filter_batches[B: (Nodes, Relationships)](batches: Iterable[B], wanted: Mask) -> Iterator[B]:
    """The batches with only the entities in `wanted`, a mask over all the batches in order."""
    start = 0
    for batch in batches if wanted.any() else ():
        rows = np.flatnonzero(wanted[start : start + len(batch)])
        start += len(batch)
        if len(rows):
            yield batch.take(rows)
