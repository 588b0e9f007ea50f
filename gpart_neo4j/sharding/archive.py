"""An export on disk: a manifest, and two Parquet files for each shard."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j.entities import Node, Relationship
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Integers

FORMAT_VERSION = 1
MANIFEST = "manifest.json"

E = TypeVar("E", Node, Relationship)

_BUFFER_BYTES = 32_000_000
_FILES = {Node: "nodes.parquet", Relationship: "relationships.parquet"}


def shard_folder(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard}"


class ArchiveWriter:
    """Holds a bounded buffer, and never the graph."""

    def __init__(self, folder: Path, num_shards: int, files: ExitStack) -> None:
        self._buffers: dict[tuple[int, type], list[Any]] = defaultdict(list)
        self._buffered = 0
        self._writers = {}
        for shard in range(num_shards):
            shard_folder(folder, shard).mkdir()
            for kind, name in _FILES.items():
                types = {
                    k: pa.int64() if t is int else pa.string()
                    for k, t in kind.__annotations__.items()
                }
                writer = pq.ParquetWriter(
                    shard_folder(folder, shard) / name, pa.schema(types), compression="zstd"
                )
                self._writers[shard, kind] = files.enter_context(writer)
        files.callback(self._flush)

    def add(self, shard: int, entity: Node | Relationship) -> None:
        self._buffers[shard, type(entity)].append(entity)
        self._buffered += 250 + len(entity.properties)
        if self._buffered > _BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        for place, entities in self._buffers.items():
            writer = self._writers[place]
            fields = [list(map(itemgetter(i), entities)) for i in range(len(writer.schema))]
            writer.write_table(pa.table(fields, schema=writer.schema))
        self._buffers.clear()
        self._buffered = 0


def seal(folder: Path, fields: Mapping[str, Any]) -> None:
    """Write the manifest, with a checksum for every shard's files."""
    files = {
        path.relative_to(folder).as_posix(): _sha256(path) for path in sorted(folder.glob("*/*"))
    }
    manifest = {"formatVersion": FORMAT_VERSION, **fields, "files": files}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Archive:
    folder: Path
    manifest: Mapping[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Archive":
        if not (folder / MANIFEST).is_file():
            raise UsageError(f"{folder} has no {MANIFEST}, so it is not a shard export.")
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["formatVersion"] != FORMAT_VERSION:
                raise GPartError(f"{folder} has format {manifest['formatVersion']}. Upgrade gpart.")
            if manifest["format"] != "parquet":
                raise UsageError(f"{folder} is a CSV export, which only neo4j-admin can load.")
        except (ValueError, LookupError, TypeError) as error:
            raise GPartError(f"{folder / MANIFEST} is damaged. Export again.") from error
        return cls(folder, manifest)

    @property
    def num_shards(self) -> int:
        return len(self.manifest["shards"])

    def require_intact(self, shard: int) -> None:
        if shard >= self.num_shards:
            raise UsageError(f"`shard` must be below {self.num_shards}, the number of shards.")
        for path in (shard_folder(self.folder, shard) / name for name in _FILES.values()):
            expected = self.manifest["files"].get(path.relative_to(self.folder).as_posix())
            if not path.is_file() or _sha256(path) != expected:
                raise GPartError(f"{path} is missing or damaged. Copy or export it again.")

    def ends(self, shard: int) -> Integers:
        """The digests that the shard's relationships have as their sources and targets."""
        file = shard_folder(self.folder, shard) / _FILES[Relationship]
        with pq.ParquetFile(file) as table:
            return np.concatenate(table.read(["source", "target"]).columns)

    def batches(self, shard: int, kind: type[E]) -> Iterator[list[E]]:
        with pq.ParquetFile(shard_folder(self.folder, shard) / _FILES[kind]) as file:
            for group in range(file.num_row_groups):
                for batch in file.read_row_group(group).to_batches(20_000):
                    yield list(map(kind, *(column.to_pylist() for column in batch.columns)))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
