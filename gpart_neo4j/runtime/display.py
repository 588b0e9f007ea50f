"""Showing a run's progress to the user. A run that ends at once is never shown."""

import contextvars
import html
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpart_neo4j.runtime.progress import Run

_QUIET_SECONDS = 0.5
_TERMINAL_SECONDS, _NOTEBOOK_SECONDS = 0.1, 0.5
_LOG_QUIET_SECONDS = 2
_LOG_SECONDS = 10

_screen = threading.Lock()


def is_interactive() -> bool:
    """Whether the user is at a terminal or in a notebook."""
    return _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def show(run: Run) -> Iterator[Callable[[], None]]:
    """A reporter: a bar on a terminal or in a notebook, and occasional lines in a log."""
    # Of runs in several threads, only the first is shown.
    if not _screen.acquire(blocking=False):
        yield lambda: None
        return
    ended = threading.Event()
    watch = _draw_in_notebook if _is_notebook() else _draw if is_interactive() else _log
    # A kernel finds the cell that an output belongs to in the context.
    watcher = threading.Thread(target=contextvars.copy_context().run, args=(watch, run, ended))
    try:
        watcher.start()
        yield lambda: None
    finally:
        ended.set()
        watcher.join()
        _screen.release()


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _draw(run: Run, ended: threading.Event) -> None:
    if ended.wait(_QUIET_SECONDS):
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    with progress.Progress(
        progress.TimeElapsedColumn(),
        progress.BarColumn(bar_width=20),
        # The line is cut at its end, so the stage's name comes last.
        progress.TextColumn(
            "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
        ),
        expand=True,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None)
        while not ended.wait(_TERMINAL_SECONDS):
            text, total = f"{run.status}  {run.description}", 1 if run.done else None
            bar.update(task, description=text, completed=run.done, total=total, refresh=True)


def _draw_in_notebook(run: Run, ended: threading.Event) -> None:
    """One output that is updated in place, which needs no widgets."""
    if ended.wait(_QUIET_SECONDS):
        return
    from IPython.display import DisplayHandle

    def forms() -> dict[str, str]:
        text, value = str(run), f' value="{run.done:.3f}"' if run.done else ""
        bar = f"<progress{value}></progress> {html.escape(text)}"
        return {"text/plain": text, "text/html": bar}

    output = DisplayHandle()
    output.display(forms(), raw=True)
    while not ended.wait(_NOTEBOOK_SECONDS):
        output.update(forms(), raw=True)
    output.update({"text/plain": "", "text/html": ""}, raw=True)


def _log(run: Run, ended: threading.Event) -> None:
    pause = _LOG_QUIET_SECONDS
    while not ended.wait(pause):
        sys.stderr.write(f"[{run.seconds:.0f} s] {run}\n")
        pause = _LOG_SECONDS
