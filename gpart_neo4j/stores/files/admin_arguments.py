"""Which files of a `neo4j-admin` import belong together, and what labels or type they have."""

import argparse
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.listing import entries
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.streams import open_text

FILE_NAME = "import.args"
_HARMLESS = re.compile(
    r"--(strict|verbose|overwrite-destination|read-buffer-size|threads|max-off-heap-memory"
    r"|high-parallel-io|report-file|format|additional-config|expand-commands)(=.*)?"
)


@dataclass(frozen=True)
class FileGroup:
    """The files of one `--nodes` or `--relationships`. Only the first has a header."""

    paths: Sequence[Path]
    prefix: str = ""
    """The labels of all its nodes, as in Person:Actor, or the type of its relationships."""


@dataclass(frozen=True)
class Arguments:
    """What `neo4j-admin database import` would be told."""

    groups: Sequence[FileGroup]
    options: FileOptions
    id_type: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, options: FileOptions) -> "Arguments":
        """Read a file with the command's options. The keys in `options` come before its own."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
        parser.add_argument("--nodes", "--relationships", action="extend", nargs="+", default=[])
        for name in ("delimiter", "array-delimiter", "input-encoding", "id-type"):
            parser.add_argument(f"--{name}")
        parser.add_argument("--multiline-fields", nargs="?", const="true")
        with open_text(path, FileOptions()) as file:
            command = re.sub(r"\\\r?\n", " ", file.read())
        try:
            given, others = parser.parse_known_args(shlex.split(command, comments=True))
        except (argparse.ArgumentError, ValueError) as error:
            raise UsageError(f"{path} does not hold neo4j-admin's options: {error}") from error
        stated = {
            "separator": given.delimiter and _character(given.delimiter),
            "array_delimiter": given.array_delimiter and _character(given.array_delimiter),
            "encoding": given.input_encoding,
            "quotes": "doubled" if given.multiline_fields == "true" else None,
        }
        try:
            options = FileOptions(**stated | options.model_dump(exclude_none=True))
        except ValidationError as error:
            raise UsageError(f"in {path}, {error.errors()[0]['ctx']['error']}") from error
        if (id_type := given.id_type and given.id_type.lower()) not in (None, "string", "integer"):
            raise UsageError(f"{path} has --id-type={given.id_type}. Give string or integer.")
        ignored = [own for own in others if own.startswith("--") and not _HARMLESS.fullmatch(own)]
        return cls(
            [_group(own, path) for own in given.nodes],
            options,
            id_type,
            dict.fromkeys(ignored, f"gpart does not follow this option of {FILE_NAME}"),
        )


def _character(spelling: str) -> str:
    if code := re.fullmatch(r"U\+([0-9A-F]{4})", spelling):
        return chr(int(code[1], 16))
    return "\t" if spelling in ("TAB", "\\t") else spelling


def _group(argument: str, source: Path) -> FileGroup:
    prefix, _, names = argument.rpartition("=")
    return FileGroup([own for name in names.split(",") for own in _files(name, source)], prefix)


def _files(name: str, source: Path) -> list[Path]:
    """The file of this name, or as for neo4j-admin, those that match it as a regular expression."""
    path = source.parent / name
    try:
        if path.is_file():
            return [path]
        found = [own for own in entries(path.parent) if re.fullmatch(path.name, own.name)]
    except (OSError, ValueError, re.error):
        found = []
    if not found:
        raise UsageError(f"{source} names {name!r}, but {source.parent} has no such file.")
    return sorted(found, key=lambda own: re.sub(r"\d+", lambda n: n[0].zfill(20), own.name))
