"""What `apoc.export.json.all` writes: an object for each node and each relationship."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.files import declared_types
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.exported_graph import joined_by_keys
from gpart_neo4j.stores.files.listing import unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.sparse_table import SparseTable
from gpart_neo4j.stores.files.streams import open_text
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.files.typed_header import END, ID, START, TYPE

_SIGNATURE = Signature((".json", ".jsonl", ".ndjson"), r'\s*\[?\{.*"type": ?"(node|relationship)"')


def matches(path: Path, options: FileOptions) -> bool:
    return bool(_SIGNATURE.files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    given, path = path, _SIGNATURE.file(path)
    nodes, edges = SparseTable(str(path)), SparseTable(str(path))
    for line, entity in _objects(path, options):
        try:
            values = {name: _plain(own) for name, own in (entity.get("properties") or {}).items()}
            if entity["type"] == "node":
                nodes.add(values | {ID: _key(entity), LABEL_COLUMN: entity.get("labels")}, line)
            elif entity["type"] == "relationship":
                ends = {START: _key(entity["start"]), END: _key(entity["end"])}
                edges.add(values | ends | {TYPE: str(entity["label"])}, line)
            else:
                raise KeyError("type")
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            raise UsageError(
                f"{path}, line {line} has {describe(entity)}, which is neither a node with an id "
                "nor a relationship with a label, a start and an end. Export with "
                "apoc.export.json.all, in its default format."
            ) from error
    sheets = joined_by_keys(nodes.sheet(_column, [ID]), edges.sheet(_column, [START, END]))
    return assemble(*sheets, unread(given, [path]))


def _objects(path: Path, options: FileOptions) -> Iterator[tuple[int, Any]]:
    with open_text(path, options) as lines:
        for number, line in enumerate(lines, 1):
            try:
                found = json.loads(line) if line.strip() else []
            except (ValueError, RecursionError) as error:
                raise UsageError(
                    f"{path}, line {number} has {describe(line.strip())}, which is not a whole "
                    "JSON object. Each node and each relationship needs a line of its own."
                ) from error
            # The format ARRAY_JSON has them all in one list.
            yield from ((number, own) for own in (found if isinstance(found, list) else [found]))


def _key(entity: Any) -> str:
    if type(key := entity["id"]) not in (int, str):
        raise TypeError(key)
    return str(key)


def _plain(value: Any) -> Any:
    """A point is an object, which stays text as it does in other formats."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [*map(json.dumps, value)]
    return json.dumps(value) if isinstance(value, dict) else value


def _column(name: str, values: list[Any], where: Callable[[int], str]) -> pa.Array:
    """The values as they are. Where their types differ, as Neo4j allows, they make a union."""
    rows = defaultdict[Any, list[int]](list)
    for row, value in enumerate(values):
        rows[type(value), *map(type, value[:1] if isinstance(value, list) else ())].append(row)
    # An empty list belongs with any others.
    if (list,) in rows and (other := next((k for k in rows if len(k) > 1), None)):
        rows[other] = sorted(rows[other] + rows.pop((list,)))
    pieces = [_array(name, values, own, where) for own in rows.values()]
    if len(pieces) <= 1:
        return pieces[0] if pieces else pa.array([], pa.string())
    kind, offset = np.empty(len(values), np.int8), np.empty(len(values), np.int32)
    for number, own in enumerate(rows.values()):
        kind[own], offset[own] = number, np.arange(len(own))
    return pa.UnionArray.from_dense(pa.array(kind), pa.array(offset), pieces)


def _array(name: str, values: list[Any], rows: list[int], where: Callable[[int], str]) -> pa.Array:
    own, expected = [values[row] for row in rows], f"a value that Neo4j can hold in {name!r}"
    return declared_types.convert(own, pa.array, expected, lambda at: where(rows[at]))
