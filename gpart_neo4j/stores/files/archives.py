"""Reading a graph from a zip or tar archive, by way of a temporary folder."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from weakref import finalize

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.streams import open_bytes, plain_name, require_no_bomb
from gpart_neo4j.stores.files.tables import Tables

_FAULTS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)


def is_archive(path: Path) -> bool:
    return path.is_file() and bool(re.fullmatch(r"\.(zip|tar|tgz)", plain_name(path).suffix))


def read_archive(path: Path, read: Callable[[Path], Tables]) -> Tables:
    """Unpack the archive and `read` it as a folder. Messages name the archive, not that folder."""
    folder = mkdtemp(prefix="gpart-")

    def renamed(text: str) -> str:
        return text.replace(folder, str(path))

    def moved(sheet: Sheet) -> Sheet:
        return replace(sheet, name=renamed(sheet.name), where=lambda r: renamed(sheet.where(r)))

    # A later message may need the files, to find a row's line.
    finalize(renamed, rmtree, folder, ignore_errors=True)
    try:
        _unpack(path, folder)
        tables = read(Path(folder))
    except UsageError as error:
        raise UsageError(renamed(str(error))) from error
    return replace(
        tables,
        node_sheets=[replace(own, sheet=moved(own.sheet)) for own in tables.node_sheets],
        edge_sheets=[replace(own, sheet=moved(own.sheet)) for own in tables.edge_sheets],
        left_out={renamed(name): renamed(why) for name, why in tables.left_out.items()},
    )


def _unpack(path: Path, folder: str) -> None:
    packed, unpacked = path.stat().st_size, 0
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                require_no_bomb(path, packed, sum(own.file_size for own in archive.infolist()))
                archive.extractall(folder)
            return
        with open_bytes(path) as file, tarfile.open(fileobj=file, mode="r|*") as stream:
            for member in stream:
                require_no_bomb(path, packed, unpacked := unpacked + member.size)
                stream.extract(member, folder, filter="data")
    # zipfile has a RuntimeError for a password, and for a method that it lacks.
    except (*_FAULTS, EOFError, OSError, RuntimeError) as error:
        raise UsageError(f"{path} cannot be unpacked: {error}") from error
