"""64-bit hashes of nodes and relationships, which compare two graphs without holding either.

A loaded shard stores these hashes, so they must stay the same in every process and release.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Integers, Mask, columns
from gpart_neo4j.graph.entities import Node, Relationship


def node_hashes(batch: Sequence[Node]) -> Integers:
    """A hash of each node's labels and properties. It does not depend on which is the key."""
    return _text_hashes([node.labels + node.properties for node in batch])


def relationship_hashes(batch: Sequence[Relationship]) -> Integers:
    """A hash of each relationship's type, properties and the keys of its ends."""
    sources, targets = np.array([[r.source for r in batch], [r.target for r in batch]], np.int64)
    return with_ends(content_hashes(batch), sources, targets)


def content_hashes(batch: Sequence[Relationship]) -> Integers:
    """A hash of each relationship's type and properties, without its ends."""
    return _text_hashes([each.properties + each.type for each in batch])


def with_ends(content: Integers, sources: Integers, targets: Integers) -> Integers:
    """Add the ends' key digests to `content_hashes`. All are hashes, so a sum mixes them enough."""
    return content + 3 * sources + 5 * targets


def concatenate(pieces: Iterable[NDArray[Any]]) -> Integers:
    """`np.concatenate` to int64, which also accepts no pieces at all."""
    return np.concatenate([np.empty(0, np.int64), *pieces])


def filter_batches[E: (Node, Relationship)](
    batches: Iterable[Sequence[E]], wanted: Mask
) -> Iterator[list[E]]:
    """The batches with only the entities in `wanted`, a mask over all the batches in order."""
    start = 0
    for batch in batches if wanted.any() else ():
        rows = np.flatnonzero(wanted[start : start + len(batch)])
        start += len(batch)
        if len(rows):
            yield [batch[row] for row in rows.tolist()]


def _text_hashes(texts: list[str]) -> Integers:
    return columns.digests(np.array(texts, object)) if texts else np.empty(0, np.int64)
