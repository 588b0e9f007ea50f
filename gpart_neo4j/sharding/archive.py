"""An export on disk: a manifest, and two Parquet files for each shard."""

import hashlib
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph.entities import Node, Relationship, digests
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.sharding import version1
from gpart_neo4j.sharding.folder import MANIFEST, file_names, locate, shard_folder

FORMAT_VERSION = 2

_BUFFER_BYTES = 32_000_000
_FILES = {Node: "nodes.parquet", Relationship: "relationships.parquet"}


class ArchiveWriter:
    """Streams nodes and relationships into the shards' Parquet files, through a bounded buffer."""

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
                file = _AppendingFile(shard_folder(folder, shard) / name)
                writer = pq.ParquetWriter(file, pa.schema(types), compression="zstd")
                self._writers[shard, kind] = files.enter_context(writer)
        files.callback(self._flush)

    def add(self, shard: int, entity: Node | Relationship) -> None:
        self._buffers[shard, type(entity)].append(entity)
        self._buffered += 250 + len(entity.properties)
        if self._buffered > _BUFFER_BYTES:
            self._flush()

    def _flush(self) -> None:
        buffers, self._buffers, self._buffered = self._buffers, defaultdict(list), 0
        for place, entities in buffers.items():
            writer = self._writers[place]
            fields = [list(map(itemgetter(i), entities)) for i in range(len(writer.schema))]
            writer.write_table(pa.table(fields, schema=writer.schema))


class _AppendingFile(io.RawIOBase):
    """A file that is open only during a write, since macOS lets a process have only 256 open."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        with self._path.open("ab") as file:
            return file.write(content)


def write_manifest(folder: Path, fields: Mapping[str, Any]) -> None:
    """Write the manifest, with a checksum for every other file."""
    files = {name: _sha256(folder / name) for name in file_names(folder)}
    manifest = {"formatVersion": FORMAT_VERSION, **fields, "files": files}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


@dataclass(frozen=True)
class Archive:
    """An export in Parquet format, opened for reading."""

    folder: Path
    manifest: Mapping[str, Any]
    as_misread: bool = False
    """Whether to repeat gpart 0.1's mistake with time zones, to know what it loaded from here."""

    @classmethod
    def open(cls, folder: Path) -> "Archive":
        path = locate(folder, MANIFEST)
        if not path.is_file():
            raise UsageError(f"{folder} has no {MANIFEST}, so it is not a shard export.")
        try:
            manifest = json.loads(path.read_bytes())
            if manifest["formatVersion"] not in (1, FORMAT_VERSION):
                raise GPartError(f"{folder} has format {manifest['formatVersion']}. Upgrade gpart.")
            if manifest["format"] != "parquet":
                raise UsageError(f"{folder} is a CSV export, which only neo4j-admin can load.")
        except (ValueError, LookupError, TypeError) as error:
            raise GPartError(f"{path} is damaged. Export again.") from error
        return cls(folder, manifest)

    def misread_export(self, export_id: str, shard: int) -> "Archive | None":
        """The export that gpart 0.1 loaded a shard from, if it is this one or lies beside it."""
        beside = (path.parent for path in self.folder.resolve().parent.glob(f"*/{MANIFEST}"))
        for folder in (self.folder, *beside):
            with suppress(GPartError, OSError):
                if (found := Archive.open(folder)).manifest.get("exportId") == export_id:
                    found.require_intact(shard)
                    return replace(found, as_misread=True)
        return None

    @property
    def num_shards(self) -> int:
        return len(self.manifest["shards"])

    @property
    def rules(self) -> KeyRules:
        return KeyRules.from_pairs(self.manifest["keys"])

    def require_intact(self, shard: int) -> None:
        """Check the shard's files against the manifest's checksums."""
        if shard >= self.num_shards:
            raise UsageError(f"`shard` must be below {self.num_shards}, the number of shards.")
        for name in (_name(shard, kind) for kind in _FILES):
            path = locate(self.folder, name)
            if not path.is_file() or _sha256(path) != self.manifest["files"].get(name):
                raise GPartError(f"{path} is missing or damaged. Copy or export it again.")

    def nodes(self, shard: int) -> Iterator[list[Node]]:
        for batch in self._batches(shard, Node):
            if self.manifest["formatVersion"] == 1:
                batch = [Node(self._upgrade(k), labels, self._upgrade(p)) for k, labels, p in batch]
            yield batch

    def relationships(self, shard: int) -> Iterator[list[Relationship]]:
        if self.manifest["formatVersion"] != 1:
            yield from self._batches(shard, Relationship)
            return
        # An upgraded key has a new digest, and relationships name their ends by digest.
        keys = (node.key for batch in self._batches(shard, Node) for node in batch)
        upgraded = {key: new for key in keys if (new := self._upgrade(key)) != key}
        ends = dict(np.column_stack([digests(upgraded), digests(upgraded.values())]).tolist())
        for batch in self._batches(shard, Relationship):
            yield [
                Relationship(ends.get(a, a), name, ends.get(b, b), self._upgrade(properties))
                for a, name, b, properties in batch
            ]

    def _upgrade(self, text: str) -> str:
        return version1.upgrade(text, self.as_misread)

    def _batches(self, shard: int, kind: type) -> Iterator[list[Any]]:
        with pq.ParquetFile(locate(self.folder, _name(shard, kind))) as file:
            for group in range(file.num_row_groups):
                for batch in file.read_row_group(group).to_batches(20_000):
                    yield list(map(kind, *(column.to_pylist() for column in batch.columns)))


def _name(shard: int, kind: type) -> str:
    return (shard_folder(Path(), shard) / _FILES[kind]).as_posix()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
