"""Running one function on several items at once, in threads that stop on Ctrl-C."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import nullcontext

from gpart_neo4j.runtime import progress

_MAX_THREADS = 8


def side_by_side[T, R](description: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map `work` over `items` as one stage. If it fails for some, the others still finish."""
    interrupted = threading.Event()

    def stop_if_interrupted() -> None:
        if interrupted.is_set():
            raise CancelledError

    def run(item: T) -> R:
        stop_if_interrupted()
        with progress.reporting_to(lambda _: nullcontext(stop_if_interrupted)):
            return work(item)

    with (
        progress.stage(description, len(items)) as advance,
        ThreadPoolExecutor(_MAX_THREADS) as pool,
    ):
        try:
            futures = [pool.submit(run, item) for item in items]
            for _ in as_completed(futures):
                advance(1)
        finally:
            interrupted.set()
    return [future.result() for future in futures]
