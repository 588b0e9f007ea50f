"""Collective operations among the ranks of a run.

Every rank must make the same calls in the same order. A single process uses the base class, whose
collectives are trivial, so one code path serves both.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from torch import Tensor, nn


class Communicator:
    """One rank's connection to the others. A transport overrides the first three methods."""

    rank = 0
    size = 1

    def all_to_all[T](self, outgoing: Sequence[T]) -> list[T]:
        """Send `outgoing[r]` to each rank r, and return the value that each rank sent here."""
        return list(outgoing)

    def exchange_rows(self, rows: "Tensor", sent: list[int], received: list[int]) -> "Tensor":
        """`all_to_all` for a tensor on its device: (sum(sent), ...) to (sum(received), ...).

        Both lists give a number of rows for each rank.
        """
        return rows

    def data_parallel(self, network: "nn.Module") -> "nn.Module":
        """The network with the first rank's weights, and with gradients averaged over all ranks."""
        return network

    def all_gather[T](self, value: T) -> list[T]:
        """Every rank's value, in the order of the ranks."""
        return self.all_to_all([value] * self.size)

    def broadcast[T](self, make: Callable[[], T]) -> T:
        """Call `make` on the first rank only, and return its result on every rank."""
        return cast("T", self.all_gather(None if self.rank else make())[0])

    def sum[T](self, value: T) -> T:
        pieces: list[Any] = self.all_gather(value)
        return cast("T", sum(pieces[1:], pieces[0]))

    def any(self, value: object) -> bool:
        return any(self.all_gather(bool(value)))

    def union(self, names: Iterable[str]) -> list[str]:
        """The names that any rank has, sorted."""
        return sorted({name for own in self.all_gather(list(names)) for name in own})


SINGLE_PROCESS = Communicator()
