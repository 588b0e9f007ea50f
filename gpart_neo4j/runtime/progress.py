"""Progress and cancellation: long work announces its stages to whichever reporter is set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Reporter = Callable[[str, int | None], AbstractContextManager[Advance]]


def silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """The reporter that shows nothing."""
    return nullcontext(lambda steps: None)


_reporter: ContextVar[Reporter] = ContextVar("reporter", default=silent)
_advance: ContextVar[Advance] = ContextVar("advance", default=lambda steps: None)


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    """Send the stages that run inside this block to `reporter`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


@contextmanager
def stage(description: str, total: int | None = None) -> Iterator[Advance]:
    """Announce a stage of `total` steps. Call what this yields with the steps newly done."""
    with _reporter.get()(description, total) as advance:
        outer = _advance.get()
        _advance.set(advance)
        try:
            yield advance
        finally:
            _advance.set(outer)


def pulse() -> None:
    """A cancellation point: the reporter may raise an exception here to stop the work."""
    _advance.get()(0)


def track[T](items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate over `items` as one stage."""
    with stage(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)
