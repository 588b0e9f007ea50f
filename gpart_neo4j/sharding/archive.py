"""An export on disk: a manifest, and two Parquet files for each shard."""

import hashlib
import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import properties
from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.sharding import version1
from gpart_neo4j.sharding.folder import MANIFEST, file_names, locate, shard_folder

FORMAT_VERSION = 2

_MIN_BUFFER_BYTES = 32_000_000
# A writer keeps about 20 kB for each row group until it closes, so groups must not be small.
_BUFFER_BYTES_PER_SHARD = 1_000_000
_FILE_BUFFER_BYTES = 16_384
_ROWS_PER_BATCH = 20_000
_FILES: dict[type[Nodes | Relationships], str] = {
    Nodes: "nodes.parquet",
    Relationships: "relationships.parquet",
}
_REPETITIVE = ["labels", "type", *(f"{kind}.key_value.key" for kind in properties.SCHEMA.names)]


class ArchiveWriter:
    """Streams nodes and relationships into the shards' Parquet files, through a bounded buffer."""

    def __init__(self, folder: Path, num_shards: int, files: ExitStack) -> None:
        self._buffers: dict[tuple[int, type], list[pa.RecordBatch]] = defaultdict(list)
        self._sizes, self._buffered = Counter[tuple[int, type]](), 0
        self._limit = max(_MIN_BUFFER_BYTES, num_shards * _BUFFER_BYTES_PER_SHARD)
        self._writers: dict[tuple[int, type], pq.ParquetWriter] = {}
        for shard in range(num_shards):
            shard_folder(folder, shard).mkdir()
            for kind, name in _FILES.items():
                file = _AppendingFile(shard_folder(folder, shard) / name)
                writer = pq.ParquetWriter(
                    files.enter_context(io.BufferedWriter(file, _FILE_BUFFER_BYTES)),
                    kind.SCHEMA,
                    compression="zstd",
                    use_dictionary=_REPETITIVE,
                    write_statistics=False,
                )
                self._writers[shard, kind] = files.enter_context(writer)
        files.callback(self._flush, limit=0)

    def add(self, shard: int, batch: Nodes | Relationships) -> None:
        place, table = (shard, type(batch)), batch.to_arrow()
        size = table.get_total_buffer_size()
        self._buffers[place].append(table)
        self._sizes[place] += size
        self._buffered += size
        self._flush(self._limit)

    def _flush(self, limit: int) -> None:
        """Write the largest buffers until the others fit in `limit` bytes."""
        while self._buffered > limit:
            ((place, _),) = self._sizes.most_common(1)
            self._buffered -= self._sizes.pop(place)
            self._writers[place].write_table(pa.Table.from_batches(self._buffers.pop(place)))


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
    def version(self) -> int:
        return int(self.manifest["formatVersion"])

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

    def nodes(self, shard: int) -> Iterator[Nodes]:
        rules, tables = self.rules, self._tables(shard, Nodes)
        if self.version == 1:
            return (version1.nodes(table, rules, self.as_misread) for table in tables)
        return (Nodes.from_arrow(table, rules) for table in tables)

    def relationships(self, shard: int) -> Iterator[Relationships]:
        tables = self._tables(shard, Relationships)
        if self.version == 1:
            nodes = self._tables(shard, Nodes)
            return version1.relationships(tables, nodes, self.rules, self.as_misread)
        return map(Relationships.from_arrow, tables)

    def _tables(self, shard: int, kind: type) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(locate(self.folder, _name(shard, kind))) as file:
            for group in range(file.num_row_groups):
                yield from file.read_row_group(group).to_batches(_ROWS_PER_BATCH)


def _name(shard: int, kind: type) -> str:
    return (shard_folder(Path(), shard) / _FILES[kind]).as_posix()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
