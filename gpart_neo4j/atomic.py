"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpart_neo4j.errors import UsageError


def require_writable(path: Path, key: str, suffixes: Sequence[str]) -> None:
    """Find out before the work, and not after it."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"`{key}` must end in {' or '.join(suffixes)}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(
            f"`{key}` needs a folder that can be written to, and {path.parent} is not."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """The same for a folder."""
    path = path.resolve()
    draft, former = (path.with_name(f".{path.name}.{os.getpid()}.{end}") for end in ("part", "old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(former)
        draft.rename(path)
        shutil.rmtree(former, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
