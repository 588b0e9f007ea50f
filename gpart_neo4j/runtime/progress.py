"""Progress and cancellation: long work says where it is to whichever reporter is set.

A `share` says how much of the run a block is, and a `stage` says what it does:

    with share(0.2), stage("Encoding"):
        ...
    with share(0.8):
        for network in weighted(networks, costs):
            for epoch in track(range(epochs), network.name):
                ...

A run lasts as long as its outermost share or stage.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta

_WARM_UP = 0.1
"""The start of a run reads data and loads libraries, whose pace says little about the rest."""
_MIN_MEASURED = 0.02
"""How much of the run must follow the warm-up before its pace is trusted."""


class Run:
    """How far one run has come. Any thread may read it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.description = ""
        """The name of the stage that began last and has not ended."""
        self.done = 0.0
        """The finished share of the run, from 0 to 1."""
        self._clock, self._start = clock, clock()
        self._warmed_up: tuple[float, float] | None = None
        self._expected_end = self._deadline = math.inf

    @property
    def seconds(self) -> float:
        return self._clock() - self._start

    @property
    def seconds_left(self) -> float | None:
        """`None` while there is no telling, which includes a run that is overdue."""
        left = min(self._expected_end, self._deadline) - self.seconds
        return left if 0 < left < math.inf else None

    @property
    def status(self) -> str:
        """Such as "40%, 0:01:30 left". It leaves out what is not known."""
        left = self.seconds_left
        known = [f"{self.done:.0%}"] if self.done else []
        if left:
            known.append(f"{timedelta(seconds=math.ceil(left))} left")
        return ", ".join(known)

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.description, self.status)))

    def reach(self, done: float) -> None:
        """Move forward, and expect the rest at the pace since the warm-up."""
        if done <= self.done:
            return
        self.done, now = done, self.seconds
        if done >= _WARM_UP:
            then, before = self._warmed_up = self._warmed_up or (now, done)
            if done - before >= _MIN_MEASURED:
                self._expected_end = now + (now - then) * (1 - done) / (done - before)

    def end_within(self, seconds: float) -> None:
        self._deadline = self.seconds + seconds


Advance = Callable[[int], None]
Reporter = Callable[[Run], AbstractContextManager[Callable[[], None]]]
"""Watches a run while it lasts. What it yields is called often, and may raise to stop the work."""


def silent(run: Run) -> AbstractContextManager[Callable[[], None]]:
    """The reporter that shows nothing."""
    return nullcontext(lambda: None)


@dataclass(frozen=True)
class _Span:
    """The stretch of a run that the current block stands for."""

    run: Run
    check: Callable[[], None]
    start: float = 0
    width: float = 1
    is_muted: bool = False
    """Whether it lies within a step of a stage, and so neither moves nor renames the bar."""


_reporter: ContextVar[Reporter] = ContextVar("reporter", default=silent)
_span: ContextVar[_Span | None] = ContextVar("span", default=None)


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    """Send the runs inside this block to `reporter`."""
    with _set(_reporter, reporter), _set(_span, None):
        yield


@contextmanager
def share(fraction: float = 1) -> Iterator[None]:
    """Count this block as the next `fraction` of the enclosing share, or as all that is left."""
    with _current() as outer:
        start = max(outer.start, outer.run.done)
        width = max(0, min(fraction * outer.width, outer.start + outer.width - start))
        with _set(_span, replace(outer, start=start, width=width)):
            yield
        outer.run.reach(start + width)


def weighted[T](items: Sequence[T], weights: Sequence[float] | None = None) -> Iterator[T]:
    """Iterate over `items`, dividing what is left of the enclosing share by their `weights`."""
    weights = [1] * len(items) if weights is None else weights
    with share():
        for item, weight in zip(items, weights, strict=True):
            with share(weight / (sum(weights) or 1)):
                yield item


@contextmanager
def stage(description: str, total: int | None = None) -> Iterator[Advance]:
    """Name what this block does. Call what it yields with the steps newly done.

    With a `total` of steps, they fill what is left of the enclosing share, and nothing that runs
    inside a step moves or renames the bar.
    """
    with _current(description) as outer:
        run, steps_done = outer.run, 0
        start, end = run.done, outer.start + outer.width

        def advance(steps: int) -> None:
            nonlocal steps_done
            outer.check()
            steps_done += steps
            if total:
                run.reach(start + (end - start) * min(1, steps_done / total))

        previous = run.description
        run.description = previous if outer.is_muted else description
        try:
            advance(0)
            with _set(_span, replace(outer, width=0, is_muted=True) if total else outer):
                yield advance
        finally:
            run.description = previous or description


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate over `items` as one stage."""
    with stage(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


def end_within(seconds: float) -> None:
    """Say that the run has a time limit, so that no longer wait is shown."""
    if span := _span.get():
        span.run.end_within(seconds)


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Also call `check` at each cancellation point in this block."""
    with _current() as outer:

        def both() -> None:
            outer.check()
            check()

        with _set(_span, replace(outer, check=both)):
            yield


def pulse() -> None:
    """A cancellation point: the reporter may raise an exception here to stop the work."""
    if span := _span.get():
        span.check()


@contextmanager
def _current(description: str = "") -> Iterator[_Span]:
    """The enclosing span, or else all of a new run."""
    if span := _span.get():
        yield span
        return
    run = Run()
    run.description = description
    with _reporter.get()(run) as check:
        yield _Span(run, check)


@contextmanager
def _set[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    # Not by token: an abandoned generator may be closed from another context.
    previous = variable.get()
    variable.set(value)
    try:
        yield
    finally:
        variable.set(previous)
