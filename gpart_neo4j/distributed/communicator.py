"""The processes that carry out one run, and which of them holds which node.

Every rank must make the same calls in the same order. A process that runs alone is a team of one,
so the code above is written once.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError

T = TypeVar("T")
Array = TypeVar("Array", bound=NDArray[Any])


class Team:
    rank = 0
    size = 1

    def exchange(self, outgoing: Sequence[T]) -> list[T]:
        """Send each rank its value, and return what each one sent here."""
        return list(outgoing)

    def gather(self, value: T) -> list[T]:
        return self.exchange([value] * self.size)

    def first(self, make: Callable[[], T]) -> T:
        """What `make` returns on the first rank, the only one that calls it."""
        return cast("T", self.gather(None if self.rank else make())[0])

    def sum(self, value: T) -> T:
        pieces: list[Any] = self.gather(value)
        return cast("T", sum(pieces[1:], pieces[0]))

    def any(self, value: object) -> bool:
        return any(self.gather(bool(value)))

    def union(self, names: Iterable[str]) -> list[str]:
        return sorted({name for own in self.gather(list(names)) for name in own})


ALONE = Team()


@dataclass(frozen=True)
class Share:
    """One rank's nodes. They keep the order that they have in the whole graph."""

    team: Team = ALONE
    owner: NDArray[np.int32] | None = None
    """The rank of each node of the whole graph, if there are several."""

    @classmethod
    def deal(cls, team: Team, part: NDArray[np.int32]) -> "Share":
        """Give each rank a run of parts, since partitioners number near parts alike."""
        sizes = np.bincount(part)
        if len(sizes) < team.size:
            raise UsageError(
                f"`partition_property` has {len(sizes):,} parts, too few for {team.size} ranks."
            )
        middle = np.cumsum(sizes) - sizes / 2
        # A giant part must not leave a rank with none.
        ranks = np.arange(team.size)
        starts = np.searchsorted(middle, ranks * len(part) / team.size)
        starts = np.maximum.accumulate(starts - ranks).clip(max=len(sizes) - team.size) + ranks
        owner = np.searchsorted(starts, np.arange(len(sizes)), "right") - 1
        return cls(team, owner.astype(np.int32)[part])

    def among(self, keep: NDArray[np.bool_]) -> "Share":
        """The same ranks, for only some of the whole graph's nodes."""
        return self if self.owner is None else Share(self.team, self.owner[keep])

    def own(self, values: Array, nodes: NDArray[np.int64] | slice = slice(None)) -> Array:
        """This rank's rows of `values`, which has one for each of the whole graph's `nodes`."""
        if self.owner is None:
            return values
        return cast("Array", values[self.owner[nodes] == self.team.rank])

    def local(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        """This rank's numbers for those of the whole graph's `nodes` that it holds."""
        if self.owner is None:
            return nodes
        return np.searchsorted(np.flatnonzero(self.owner == self.team.rank), self.own(nodes, nodes))

    def pooled(self, values: Array, nodes: NDArray[np.int64] | slice = slice(None)) -> Array:
        """The reverse of `own`: every rank's rows, in the order of `nodes`."""
        if self.owner is None:
            return values
        pieces, owner = self.team.gather(values), self.owner[nodes]
        kinds = {piece.dtype for piece in pieces if len(piece)}
        whole = np.empty(
            (len(owner), *values.shape[1:]), kinds.pop() if len(kinds) == 1 else object
        )
        for rank, piece in enumerate(pieces):
            whole[owner == rank] = piece
        return cast("Array", whole)


WHOLE = Share()
