"""Doing one piece of a run in a thread, while the run goes on with another."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, nullcontext

from gpart_neo4j.runtime import progress

THREAD_NAME = "gpart-background"
_PULSE_SECONDS = 0.1


@contextmanager
def alongside[T](work: Callable[[], T], in_thread: bool = True) -> Iterator[Future[T]]:
    """Run `work` during the block, which ends only once the future has its result.

    If either fails, the other stops at its next cancellation point. Without `in_thread`, `work`
    simply runs first, as it must if both talk to other ranks.
    """
    outcome, has_ended = Future[T](), threading.Event()
    if not in_thread:
        outcome.set_result(work())
        yield outcome
        return

    def stop_if_block_ended() -> None:
        if has_ended.is_set():
            raise CancelledError

    def stop_if_work_failed() -> None:
        if outcome.done():
            outcome.result()

    def run() -> None:
        try:
            with progress.reporting_to(lambda run: nullcontext(stop_if_block_ended)):
                outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001  The block's thread raises it again.
            outcome.set_exception(error)

    # A daemon, so that Ctrl-C ends the process even if the work waits for a lock.
    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    try:
        with progress.checking(stop_if_work_failed):
            yield outcome
        result_of(outcome)
    except Exception:
        has_ended.set()
        _await(outcome)
        raise
    finally:
        has_ended.set()


def result_of[T](future: Future[T]) -> T:
    """Wait for a future. The wait can be cancelled, and ends if work `alongside` it fails."""
    _await(future)
    return future.result()


def _await[T](outcome: Future[T]) -> None:
    while not wait([outcome], _PULSE_SECONDS).done:
        progress.pulse()
