"""What a graph's folder holds."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

_NO_DATA = re.compile(r"(?i)readme.*|(licen[cs]e|notice|citation)(\.(txt|cff))?|.*\.(md|html|pdf)")
_TABLES = {".csv", ".tsv", ".txt", ".parquet"}
_MAX_NAMED = 10


def entries(folder: Path) -> list[Path]:
    """A folder's files and subfolders that may hold data: no README, `_SUCCESS` or hidden file."""
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [own for own in found if own.name[0] not in "._" and not _NO_DATA.fullmatch(own.name)]


def visible_files(path: Path) -> list[Path]:
    """A file, or the files among the `entries` of a folder and of its subfolders."""
    if not path.is_dir():
        return [path] if path.is_file() else []
    above = {folder.resolve() for folder in (path, *path.absolute().parents)}
    inside = (own for own in entries(path) if not (own.is_symlink() and own.resolve() in above))
    return [file for own in inside for file in visible_files(own)]


def unread(folder: Path, read: Collection[Path | None]) -> dict[str, str]:
    """A folder's other `entries`, for a result's `left_out`."""
    entered = {above for own in read if own for above in own.parents}

    def others(inside: Path) -> Iterator[Path]:
        for own in entries(inside):
            if own in entered:
                yield from others(own)
            elif own not in read and _may_be_data(own):
                yield own

    names = [str(own.relative_to(folder)) for own in others(folder)]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED - 1 :] = [f"{len(names) - _MAX_NAMED + 1:,} more files"]
    return dict.fromkeys(names, _why_unread(folder))


def is_unread(file: Path, left_out: Mapping[str, str]) -> bool:
    """Whether `unread` has named a file, or a folder above it, in `left_out`."""
    return any(
        left_out.get(str(own.relative_to(folder))) == _why_unread(folder)
        for own in (file, *file.parents)
        for folder in own.parents
    )


def _why_unread(folder: Path) -> str:
    return f"it is in {folder}, but is not one of the graph's tables"


def _may_be_data(entry: Path) -> bool:
    return entry.is_file() or any(_TABLES & {*own.suffixes} for own in entries(entry))
