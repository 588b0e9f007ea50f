"""Atomic file writes: a file appears complete or not at all."""

import glob
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gpart_neo4j.errors import GPartError, UsageError


def require_writable(path: Path, key: str, suffixes: Sequence[str]) -> None:
    """Refuse an output path with a wrong suffix or an unwritable folder. `key` is its option."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"`{key}` must end in {' or '.join(suffixes)}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(
            f"`{key}` needs a folder that can be written to, and {path.parent} is not."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    with _draft(path, "part") as draft:
        yield draft
        draft.replace(path)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """An empty folder beside `path`, which is cleared unless the block moves it elsewhere."""
    with _draft(path.resolve(), "part") as draft:
        draft.mkdir(parents=True)
        yield draft


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder among the temporary files."""
    with _draft(Path(tempfile.gettempdir(), "gpart"), uuid.uuid4().hex) as folder:
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def _draft(path: Path, ending: str) -> Iterator[Path]:
    """A temporary path beside `path`, removed on exit or, after a kill, by the next process."""
    import psutil

    draft = path.with_name(f".{path.name}.{os.getpid()}.{ending}")
    for other in path.parent.glob(f".{glob.escape(path.name)}.*"):
        match = re.fullmatch(r"(\d+)\.(part|[0-9a-f]{32})", other.name[len(path.name) + 2 :])
        if match and (other == draft or not psutil.pid_exists(int(match[1]))):
            _remove(other)
    try:
        yield draft
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise GPartError(f"could not write to {path.parent}: {reason}.") from error
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def file_version(path: Path) -> tuple[int, ...]:
    """Numbers that change when the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
