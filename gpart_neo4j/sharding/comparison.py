"""Telling two graphs apart by their entities' hashes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from gpart_neo4j.entities import Node, Relationship
from gpart_neo4j.graph import Integers, Mask

E = TypeVar("E", Node, Relationship)


def hashes(batches: Iterable[Sequence[E]]) -> Integers:
    """64 bits for each entity, so that no graph need be held. Other processes get other bits."""
    return np.fromiter(map(hash, chain.from_iterable(batches)), np.int64)


def picked(batches: Iterable[Sequence[E]], wanted: Mask) -> Iterator[list[E]]:
    """The batches again, with only the `wanted` entities."""
    start = 0
    for batch in batches if wanted.any() else ():
        rows = np.flatnonzero(wanted[start : start + len(batch)])
        start += len(batch)
        if len(rows):
            yield [batch[row] for row in rows.tolist()]
