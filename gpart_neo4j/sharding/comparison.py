"""Telling two graphs apart by their digests."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from gpart_neo4j.entities import Node, Relationship, digests
from gpart_neo4j.graph import Integers, Mask

E = TypeVar("E", Node, Relationship)


def digests_of(batches: Iterable[Sequence[E]]) -> Integers:
    return np.concatenate([np.empty(0, np.int64), *map(digests, batches)])


def picked(batches: Iterable[Sequence[E]], wanted: Mask) -> Iterator[list[E]]:
    """The batches again, with only the `wanted` entities."""
    start = 0
    for batch in batches if wanted.any() else ():
        rows = np.flatnonzero(wanted[start : start + len(batch)])
        start += len(batch)
        if len(rows):
            yield [batch[row] for row in rows.tolist()]
