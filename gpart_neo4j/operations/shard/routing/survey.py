"""Finding out in bulk which calls of a query need no probe, since their shard lacks nothing.

A probe takes about as long as a short query, mostly for the round trip. Probing all start nodes
at once costs far less for each, and a call that is known to lack nothing is then a single query.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gpart_neo4j.errors import GPartError
from gpart_neo4j.stores.neo4j.reach.steps import Reach, Start, for_any_other_parameters
from gpart_neo4j.stores.neo4j.shards.gaps import GapProbe
from gpart_neo4j.stores.neo4j.shards.loaded import LoadedShard, ShardChangedError

MAX_NODES = 500_000
"""The most start nodes that are surveyed for one query."""

_CALLS_BEFORE = 10
# A survey may take this long, and then as long again as the probes of single calls have taken.
_FIRST_SECONDS = 2.0
_FIRST_PAGE, _PAGE_SECONDS = 16, 0.05


class Surveyor:
    """The background thread, which works on one survey at a time."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self.is_closed = False

    def offer(self, work: Callable[[], None]) -> None:
        """Start the work, unless other work is running."""

        def run() -> None:
            try:
                work()
            finally:
                self._busy.release()

        if not self.is_closed and self._busy.acquire(blocking=False):
            threading.Thread(target=run, name="gpart survey", daemon=True).start()

    def close(self) -> None:
        """Wait for the current page."""
        self.is_closed = True
        with self._busy:
            pass


class Survey:
    """The survey for one query. It goes on a page at a time, as the query's calls pay for it."""

    def __init__(
        self,
        reach: Reach,
        shards: Sequence[LoadedShard],
        labels: Collection[str],
        surveyor: Surveyor,
    ) -> None:
        self._shards, self._surveyor = shards, surveyor
        self._whole: list[set[Any]] = [set() for _ in shards]
        self._calls, self._seconds_left = 0, _FIRST_SECONDS
        self._start, general = reach.start, for_any_other_parameters(reach)
        self._pages = None
        if general and self._start:
            self._pages = self._survey(GapProbe(general, labels), self._start)

    def lacks_nothing(self, shard: int, parameters: Mapping[str, Any]) -> bool:
        """Whether the shard is known to have all that this call reaches from its start nodes."""
        value = parameters[self._start.parameter] if self._start else None
        return type(value) in (int, float, str) and value in self._whole[shard]

    def note_probe(self, seconds: float) -> None:
        """Count a call that had to be probed, and go on with the survey if that pays for it."""
        self._calls, self._seconds_left = self._calls + 1, self._seconds_left + seconds
        if self._pages and self._calls >= _CALLS_BEFORE and self._seconds_left > 0:
            self._surveyor.offer(self._go_on)

    def _go_on(self) -> None:
        # A failed survey only leaves the calls to be probed. They meet its error themselves.
        with suppress(GPartError, ShardChangedError):
            for seconds in self._pages or ():
                self._seconds_left -= seconds
                if self._seconds_left < 0 or self._surveyor.is_closed:
                    return
        self._pages = None

    def _survey(self, probe: GapProbe, start: Start) -> Iterator[float]:
        """Survey one page after another, and yield the seconds that each took."""
        size = _FIRST_PAGE
        for shard, whole in zip(self._shards, self._whole, strict=True):
            done, total = 0, min(shard.count(start.label), MAX_NODES // len(self._shards))
            while done < total:
                began = time.perf_counter()
                whole.update(probe.survey(shard.read, start, range(done, done + size)))
                seconds = time.perf_counter() - began
                done, size = done + size, 4 * size if seconds < _PAGE_SECONDS else size
                yield seconds
