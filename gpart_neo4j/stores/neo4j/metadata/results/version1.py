"""Records of version 1, which know only the range of their values.

Such a record adopts the values in that range on its selection. The first run that may write stores
them, so that it happens once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Mask, columns
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.cypher import RESULT_CHUNK_LABEL
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.metadata.results.written import WrittenValues, identity_reader
from gpart_neo4j.stores.neo4j.read import nodes

# Version 1 left a probability that changed by less than this, and narrowed the range regardless.
_ROUNDING = 1e-4


def adopted(
    connection: Connection, schema: Schema, record: Record, domain: Mapping[str, Any]
) -> WrittenValues:
    """Reconstruct which values a version 1 record wrote, from the range `domain` that it stores."""
    ids = nodes.select(connection, schema, record.nodes)
    values, has_value = nodes.values_of(connection, ids, record.property)
    ids, values = ids[has_value], values[has_value]
    # An unfinished write has left some of the values that it was replacing.
    inside = np.ones(len(ids), np.bool_) if record.state == "unfinished" else _in(domain, values)
    keys = schema.key_rules(record.nodes.labels, record.configuration.get("keyProperty"))
    found = identity_reader(connection, schema, 1)(ids, keys)
    # Any other value on such labels counts against the record, as one that no longer matches.
    kept = np.isin(found.labels.code, found.labels.code[inside]) | ~inside.any()
    digest = np.where(inside, digests := columns.digests(values, exact=True), ~digests)
    return WrittenValues(found[kept], digest[kept], kept[kept], kept[kept])


def migrate(connection: Connection, schema: Schema, name: str) -> None:
    """Rewrite the version 1 records of the property `name` in today's format."""
    for record in records.read(connection, [name]):
        if not isinstance(record.values, Blob):
            written = adopted(connection, schema, record, record.values)
            _store(connection, record, written.save(connection, name))


def _store(connection: Connection, record: Record, fields: Mapping[str, Any]) -> None:
    def store(tx: Transaction) -> None:
        own = f"{records.MATCH} WHERE r.token = $token AND r.property = $name"
        stored = rows(
            tx,
            f"{own} SET r.origin = r.token WITH r WHERE coalesce(r.valuesToken, $blob) = $blob"
            " SET r += $fields, r.createdAt = r.startedAt, r.domain = null RETURN 1",
            token=record.token,
            name=record.property,
            blob=fields["valuesToken"],
            fields=fields,
        )
        if not stored:  # Another run was first.
            Blob(RESULT_CHUNK_LABEL, fields["valuesToken"], "").delete(tx)

    connection.transact(store, write=True)


def _in(domain: Mapping[str, Any], values: Column) -> Mask:
    """Mask the values in `domain`: any list, the listed `values`, or a range of one `type`."""
    listed = set(map(columns.identity, domain["values"] or ()))
    margin = _ROUNDING * (domain["type"] == "float")

    def contains(value: Any) -> bool:
        if domain["type"] == "list":
            return isinstance(value, list | np.ndarray)
        if domain["type"] == "listed":
            return columns.identity(value) in listed
        is_type = type(value).__name__ == domain["type"]
        return bool(is_type and domain["low"] - margin <= value <= domain["high"] + margin)

    return np.fromiter(map(contains, values.tolist()), np.bool_, len(values))
