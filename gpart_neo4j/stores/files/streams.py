"""Opening a file that may be compressed, as bytes or as text."""

import bz2
import codecs
import gzip
import io
import lzma
import mmap
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.shares import IndivisibleError, RowShare

type Content = bytes | mmap.mmap

_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
}
MAX_EXPANSION = 500
"""How many times its own size a compressed file may unpack to, once past `FREE_BYTES`."""
FREE_BYTES = 2**28
_BLOCK = 2**18


def plain_name(path: Path) -> Path:
    """A file's name in lower case and without its compression: edges.csv for Edges.CSV.gz."""
    name = Path(path.name.lower())
    return Path(name.stem) if name.suffix in _DECOMPRESSORS else name


def require_no_bomb(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise UsageError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it first."
        )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, and decompress it if its name ends in .gz, .bz2, .xz or .zst."""
    decompress = _DECOMPRESSORS.get(path.suffix.lower())
    try:
        with decompress(path) if decompress else path.open("rb") as file:
            yield io.BufferedReader(_Bounded(file, path)) if decompress else file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error


@contextmanager
def open_text(path: Path, options: FileOptions) -> Iterator[IO[str]]:
    """Open a file as text in the encoding that `options` name. Lines keep their own endings."""
    encoding = "utf-8-sig" if is_utf8(options) else options.encoding
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise _undecodable(path, options) from error


def read_utf8(path: Path, options: FileOptions) -> Content:
    """A file's whole text as UTF-8. A file that should be UTF-8 already is not checked."""
    if not is_utf8(options):
        with open_text(path, options) as text:
            return text.read().encode()
    with open_bytes(path) as file:
        if path.suffix.lower() in _DECOMPRESSORS or not path.stat().st_size:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def read_lines(path: Path, options: FileOptions, share: RowShare) -> tuple[int, bytes]:
    """The lines that begin in a share of a file's bytes, and the position of the first.

    A compressed file is unpacked in passing, once for its length and once up to the share.
    """
    if not is_utf8(options):
        raise IndivisibleError(f"{path} is not in UTF-8.")
    is_packed, length = path.suffix.lower() in _DECOMPRESSORS, path.stat().st_size
    if is_packed:
        length = sum(map(len, _blocks(path)))
    span = share.of(length)
    with open_bytes(path) as file:
        if (start := span.start) and is_packed:
            for done in range(0, start - 1, _BLOCK):
                file.read(min(_BLOCK, start - 1 - done))
        elif start:
            file.seek(start - 1)
        start += len(file.readline()) - 1 if start else 0
        lines = file.read(max(0, span.stop - start))
        return start, lines + file.readline() if lines[-1:] not in (b"", b"\n") else lines


def count_lines(path: Path, stop: int) -> int:
    """How many lines of a file end before the byte `stop`."""
    starts = zip(range(0, stop, _BLOCK), _blocks(path), strict=False)
    return sum(block.count(b"\n", 0, stop - start) for start, block in starts)


def _blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        yield from iter(lambda: file.read(_BLOCK), b"")


def is_utf8(options: FileOptions) -> bool:
    return codecs.lookup(options.encoding or "utf-8").name in ("utf-8", "utf-8-sig")


def _undecodable(path: Path, options: FileOptions) -> UsageError:
    place, encoding = str(path), options.encoding or "UTF-8"
    with open_bytes(path) as file:
        try:
            file.read().decode(encoding)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
            place = f"{path}, line {line}, with the byte {error.object[error.start]:#04x},"
    return UsageError(
        f"{place} is not {encoding}. Give its `encoding`, such as cp1252 or utf-16, "
        "or save it as UTF-8."
    )


class _Bounded(io.RawIOBase):
    """A decompressed stream that refuses to grow past the limit."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path = file, path
        self._packed, self._unpacked = path.stat().st_size, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._read(len(buffer))
        buffer[: len(block)] = block
        return len(block)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        whole.writelines(iter(lambda: self._read(_BLOCK), b""))
        return whole.getvalue()

    def _read(self, size: int) -> bytes:
        block = self._file.read(size)
        self._unpacked += len(block)
        require_no_bomb(self._path, self._packed, self._unpacked)
        return block
