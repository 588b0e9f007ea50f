"""Showing progress on standard error. A stage that ends at once is never shown."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gpart_neo4j.runtime.progress import Advance

_QUIET_SECONDS = 0.5
_LOG_QUIET_SECONDS = 2
_LOG_SECONDS = 10


def is_interactive() -> bool:
    """Whether standard error goes to a terminal or a notebook."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@dataclass
class _Stage:
    description: str
    total: int | None
    done: int = 0

    def advance(self, steps: int) -> None:
        self.done += steps


_screen = threading.Lock()


@contextmanager
def show(description: str, total: int | None) -> Iterator[Advance]:
    """A reporter: a bar on a terminal or in a notebook, and occasional lines in a log."""
    stage = _Stage(description, total)
    ended = threading.Event()
    # Only the outermost stage is shown.
    if not _screen.acquire(blocking=False):
        yield stage.advance
        return
    watcher = threading.Thread(target=_draw if is_interactive() else _log, args=(stage, ended))
    try:
        watcher.start()
        yield stage.advance
    finally:
        ended.set()
        watcher.join()
        _screen.release()


def _draw(stage: _Stage, ended: threading.Event) -> None:
    if ended.wait(_QUIET_SECONDS):
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(stage.description, total=stage.total)
        while not ended.wait(0.1):
            bar.update(task, completed=stage.done, refresh=True)


def _log(stage: _Stage, ended: threading.Event) -> None:
    start = time.monotonic()
    pause = _LOG_QUIET_SECONDS
    while not ended.wait(pause):
        share = f", {stage.done / stage.total:.0%}" if stage.total else ""
        sys.stderr.write(f"{stage.description} ({time.monotonic() - start:.0f} s{share})\n")
        pause = _LOG_SECONDS
