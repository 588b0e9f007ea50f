"""Telling two graphs apart by their entities' hashes.

A hash has 64 bits, so that no graph need be held. A loaded shard stores them, so they must stay
the same in every process and release.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Integers, Mask, columns
from gpart_neo4j.graph.entities import Node, Relationship

E = TypeVar("E", Node, Relationship)


def node_hashes(batch: Sequence[Node]) -> Integers:
    """Of the labels and properties, and so the same whichever property is the key."""
    return _text_hashes([node.labels + node.properties for node in batch])


def relationship_hashes(batch: Sequence[Relationship]) -> Integers:
    sources, targets = np.array([[r.source for r in batch], [r.target for r in batch]], np.int64)
    return with_ends(content_hashes(batch), sources, targets)


def content_hashes(batch: Sequence[Relationship]) -> Integers:
    """Of the type and properties alone."""
    return _text_hashes([each.properties + each.type for each in batch])


def with_ends(content: Integers, sources: Integers, targets: Integers) -> Integers:
    """Whole relationships' hashes. The terms are hashes already, so a sum mixes them enough."""
    return content + 3 * sources + 5 * targets


def joined(pieces: Iterable[NDArray[Any]]) -> Integers:
    return np.concatenate([np.empty(0, np.int64), *pieces])


def picked(batches: Iterable[Sequence[E]], wanted: Mask) -> Iterator[list[E]]:
    """The batches again, with only the `wanted` entities."""
    start = 0
    for batch in batches if wanted.any() else ():
        rows = np.flatnonzero(wanted[start : start + len(batch)])
        start += len(batch)
        if len(rows):
            yield [batch[row] for row in rows.tolist()]


def _text_hashes(texts: list[str]) -> Integers:
    return columns.digests(np.array(texts, object)) if texts else np.empty(0, np.int64)
