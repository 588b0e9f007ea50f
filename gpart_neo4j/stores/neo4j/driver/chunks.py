"""Splitting work into chunks of one transaction each, and halving a chunk that is too large."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Protocol, Self

import neo4j
from neo4j.exceptions import Neo4jError

from gpart_neo4j.errors import DatabaseError

# The driver would repeat these unchanged, or not at all. A smaller chunk gets past them.
_TOO_LARGE = {
    "Neo.TransientError.General.MemoryPoolOutOfMemoryError",
    "Neo.TransientError.General.TransactionMemoryLimit",
    "Neo.ClientError.General.TransactionOutOfMemoryError",
}
_TOO_SLOW = {
    "Neo.ClientError.Transaction.TransactionTimedOut",
    "Neo.ClientError.Transaction.TransactionTimedOutClientConfiguration",
    "Neo.ClientError.Statement.EntityNotFound",
}
_MAX_HALVINGS = 10


class Chunk(Protocol):
    """A unit of work that can be split if it is too much for one transaction."""

    def halves(self) -> Sequence[Self]: ...


@dataclass(frozen=True)
class Span:
    """The chunk `start <= i < stop` of ids or rows."""

    start: int
    stop: int

    @classmethod
    def covering(cls, start: int, stop: int, size: int) -> list["Span"]:
        return [cls(first, min(first + size, stop)) for first in range(start, stop, size)]

    @classmethod
    def evenly(cls, count: int, max_size: int, threads: int = 1) -> list["Span"]:
        """With no short last span: Neo4j plans a query again for lists of a much smaller size.

        Where the `threads` have several turns, each has a span in the last turn too.
        """
        spans = math.ceil(count / max_size)
        spans += -spans % threads if spans > threads else 0
        return cls.covering(0, count, math.ceil(count / spans)) if count else []

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def halves(self) -> list["Span"]:
        return Span.covering(self.start, self.stop, (self.stop - self.start + 1) // 2)


@dataclass(frozen=True)
class Stripe:
    """The chunk of the ids for which `id % stride == offset`."""

    stride: int
    offset: int

    def holding(self, variable: str) -> str:
        """Cypher that tests whether an entity is in it, given its fields as parameters."""
        return f"id({variable}) % $stride = $offset" if self.stride > 1 else "true"

    def halves(self) -> list[Self]:
        offsets = (self.offset, self.offset + self.stride)
        return [replace(self, stride=2 * self.stride, offset=offset) for offset in offsets]


Transaction = neo4j.ManagedTransaction | neo4j.Transaction


class _ChunkFailedError(Exception):
    """Signals that a chunk must be split. The driver does not retry this type of error."""

    def __init__(self, is_too_large: bool) -> None:
        self.is_too_large = is_too_large


@dataclass
class ChunkRunner[C: Chunk, T]:
    """Runs `work` on chunks. Once one has been too large, the others are halved beforehand."""

    work: Callable[[Transaction, C], T]
    transact: Callable[[Callable[[Transaction], T]], T]
    is_cancelled: bool = False
    _min_halvings: int = 0

    def run(self, chunk: C, halvings: int = 0) -> list[T]:
        if halvings >= self._min_halvings:
            try:
                return [self._attempt(chunk, may_fail=halvings < _MAX_HALVINGS)]
            except _ChunkFailedError as failure:
                if failure.is_too_large:
                    self._min_halvings = max(self._min_halvings, halvings + 1)
        return [done for half in chunk.halves() for done in self.run(half, halvings + 1)]

    def _attempt(self, chunk: C, may_fail: bool) -> T:
        reached_commit = False

        def raise_if_halving_helps(error: BaseException | None) -> None:
            if may_fail and isinstance(error, Neo4jError) and error.code in _TOO_LARGE | _TOO_SLOW:
                raise _ChunkFailedError(error.code in _TOO_LARGE) from error

        def work(tx: Transaction) -> T:
            nonlocal reached_commit
            if self.is_cancelled:
                raise CancelledError
            # A commit needs memory too, and the driver hides its failure behind the next try.
            if reached_commit and may_fail:
                raise _ChunkFailedError(is_too_large=True)
            try:
                result = self.work(tx, chunk)
            except Neo4jError as error:
                raise_if_halving_helps(error)
                raise
            reached_commit = True
            return result

        try:
            return self.transact(work)
        except DatabaseError as error:
            raise_if_halving_helps(error.__cause__)
            raise
