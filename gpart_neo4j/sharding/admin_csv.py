"""Shards as CSV files for `neo4j-admin database import`.

A column has one type, so entities go into one file for each combination of names and types.
"""

import csv
import json
import re
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.sharding.folder import shard_folder

_COLUMN_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}
_BUFFER_ROWS = 50_000
_MAX_FILES = 1_000
_DEFAULT_READ_BUFFER = 4 * 2**20
_OFFSET_WITH_SECONDS = re.compile(r"[+-]\d\d:\d\d:\d\d(\[|$)")


class CsvWriter:
    """Streams nodes and relationships into the shards' CSV files, through a bounded buffer."""

    def __init__(self, folder: Path, num_shards: int, files: ExitStack) -> None:
        self._folders = [shard_folder(folder, shard) for shard in range(num_shards)]
        for own in self._folders:
            own.mkdir()
        self._paths: list[dict[tuple[str, ...], Path]] = [{} for _ in self._folders]
        self._buffers: dict[Path, list[Any]] = defaultdict(list)
        self._buffered = 0
        self._longest_row = [0] * num_shards
        files.callback(self._finish)

    def add(self, shard: int, batch: Nodes | Relationships) -> None:
        leading: dict[str, list[Any]]
        if isinstance(batch, Nodes):
            labels = [_array_cell(each, "a label") for each in batch.label_lists()]
            kind, leading = "nodes", {":ID": batch.keys.tolist(), ":LABEL": labels}
        else:
            ends = {":START_ID": batch.source.tolist(), ":END_ID": batch.target.tolist()}
            kind, leading = "relationships", {**ends, ":TYPE": batch.type_list()}
        for properties, *cells in zip(batch.properties.maps(), *leading.values(), strict=True):
            self._add_row(shard, kind, dict(zip(leading, cells, strict=True)), properties)

    def _add_row(
        self, shard: int, kind: str, cells: dict[str, Any], properties: dict[str, Any]
    ) -> None:
        length = 0
        for name, value in sorted(properties.items()):
            if name != name.strip() or set(name) & set(":{}()\r\n"):
                raise _refusal("the name", name)
            type_name, text = _cell(value, name)
            cells[f"{name}:{type_name}"] = text
            length += len(text) + 3
        paths, header = self._paths[shard], tuple(cells)
        if header not in paths:
            if len(paths) == _MAX_FILES:
                raise _refusal("so many combinations of properties as in shard", shard)
            paths[header] = self._folders[shard] / f"{kind}-{len(paths)}.csv"
            self._buffers[paths[header]].append(header)
        self._buffers[paths[header]].append(tuple(cells.values()))
        self._longest_row[shard] = max(self._longest_row[shard], length)
        self._buffered += 1 + length // 500
        if self._buffered > _BUFFER_ROWS:
            self._flush()

    def _flush(self) -> None:
        for path, rows in self._buffers.items():
            with path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
        self._buffers.clear()
        self._buffered = 0

    def _finish(self) -> None:
        self._flush()
        for folder, paths, longest in zip(
            self._folders, self._paths, self._longest_row, strict=True
        ):
            options = ["--strict=true", "--multiline-fields=true", "--input-encoding=UTF-8"]
            # The buffer must hold a whole row. Doubled quotes can make it over twice as long.
            if 3 * longest > _DEFAULT_READ_BUFFER:
                options.append(f"--read-buffer-size={3 * longest}")
            options += [f"--{path.name.partition('-')[0]}={path.name}" for path in paths.values()]
            (folder / "import.args").write_text("\n".join(options) + "\n", encoding="utf-8")


def _cell(value: Any, name: str) -> tuple[str, str]:
    """The column's type, and the value's text."""
    if isinstance(value, list):
        if not value:
            raise _refusal("the empty list in", name)
        types, texts = zip(*(_cell(item, name) for item in value), strict=True)
        return f"{types[0]}[]", _array_cell(texts, f"the list in {name!r}, which has")
    if isinstance(value, dict):
        ((kind, text),) = value.items()
        if kind in ("bytes", "vector"):
            raise _refusal(f"the {kind} in", name)
        if _OFFSET_WITH_SECONDS.search(text):
            raise _refusal(f"the seconds of the offset in {name!r}, which has", text)
        return kind, text
    if isinstance(value, str) and ("\0" in value or "\\" in value[-1:] or '\\"' in value):
        raise _refusal("a NUL, or a backslash before a quote or at the end, in", name)
    return _COLUMN_TYPES[type(value)], value if isinstance(value, str) else json.dumps(value)


def _array_cell(items: Any, what: str) -> str:
    for item in items:
        if ";" in item or not item or item != item.strip():
            raise _refusal(what, item)
    return ";".join(items)


def _refusal(what: str, value: object) -> UsageError:
    return UsageError(f"neo4j-admin's CSV cannot carry {what} {value!r}. Set `format` to parquet.")
