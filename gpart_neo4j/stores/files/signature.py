"""Recognising a format that keeps a whole graph in one file."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.listing import entries
from gpart_neo4j.stores.files.streams import open_bytes, plain_name

_BYTES_SEARCHED = 4096


@dataclass(frozen=True)
class Signature:
    """A file is in the format if it has one of the suffixes, or if its start has the pattern."""

    suffixes: tuple[str, ...] = ()
    pattern: str | None = None

    def files(self, path: Path) -> list[Path]:
        """The files in the format: `path` itself, or those in that folder."""
        return [own for own in entries(path) or [path] if own.is_file() and self._fits(own)]

    def file(self, path: Path) -> Path:
        """The file to read: `path` itself, or the one in that folder."""
        if path.is_file():
            return path
        found = self.files(path)
        # SuiteSparse names the matrix after its folder, and puts others beside it.
        found = [own for own in found if plain_name(own).stem == path.name.lower()] or found
        if len(found) != 1:
            names = " and ".join(own.name for own in found[:2]) or "no file in that format"
            raise UsageError(f"{path} has {names}. Give the path of the graph's file.")
        return found[0]

    def _fits(self, path: Path) -> bool:
        if plain_name(path).suffix in self.suffixes:
            return True
        if not self.pattern:
            return False
        start = ""
        # A damaged file may be no part of the graph. If it is, reading it will say so.
        with suppress(UsageError), open_bytes(path) as file:
            # The patterns are ASCII, so this finds them whatever the encoding and its mark.
            start = file.read(_BYTES_SEARCHED).replace(b"\0", b"").decode("ascii", "ignore")
        return bool(re.match(self.pattern, start))
