"""A record's chunks, which hold one compressed Arrow table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from gpart_neo4j.graph import Column
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.cypher import RESULT_CHUNK_LABEL
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.metadata.results.records import FORMAT_VERSION
from gpart_neo4j.stores.neo4j.read.labels import LabelSet


class StoredTable(NamedTuple):
    columns: Mapping[str, Column]
    keys: KeyRules
    """The rules by which the run read its nodes' keys."""
    label_sets: list[LabelSet]


def encode(
    columns: Mapping[str, Column], keys: KeyRules, label_sets: Sequence[LabelSet] = ()
) -> bytes:
    about = json.dumps({"keys": keys.rules, "labelSets": label_sets})
    table = pa.table(dict(columns), metadata={"gpart": about})
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())


def save(
    connection: Connection, name: str, content: bytes, label_sets: Sequence[LabelSet] = ()
) -> dict[str, Any]:
    """Store the chunks, and return the fields by which a record refers to them."""
    blob = Blob.save(connection, RESULT_CHUNK_LABEL, name, content)
    return {
        "formatVersion": FORMAT_VERSION,
        "labelSets": json.dumps(label_sets),
        "valuesToken": blob.token,
        "valuesSha256": blob.sha256,
    }


def decode(content: bytes) -> StoredTable:
    table = pa.ipc.open_stream(content).read_all()
    about = json.loads(table.schema.metadata[b"gpart"])
    return StoredTable(
        {name: table[name].to_numpy() for name in table.column_names},
        KeyRules(tuple((tuple(labels), name) for labels, name in about["keys"])),
        [*map(tuple, about["labelSets"])],
    )
