"""The `GPartResult` nodes, each of which records one property or type that a run wrote.

A run has a `token`. A result has an `origin`, the token of the run that made it, which it keeps
through every `sync`.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from gpart_neo4j.errors import GPartError, SupersededError
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.cypher import RESULT_CHUNK_LABEL, RESULT_LABEL
from gpart_neo4j.stores.neo4j.metadata import models
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.read.labels import LabelSet, singletons
from gpart_neo4j.stores.request import NodeSelection
from gpart_neo4j.stores.results import LINK_COLUMN, StoredResult, result_model_name

FORMAT_VERSION = 2
FRAME_COLUMN = "value"
"""The column in every record of `write`, so that any frame may replace what another wrote."""
MATCH = f"MATCH (r:{RESULT_LABEL})"
# In one order, so that two runs cannot each hold a lock that the other waits for.
_EACH = f"{MATCH} WHERE [r.token, r.property] IN $records WITH r ORDER BY r.token, r.property"
_MAX_READS = 5
_ORPHAN_MILLIS = 10 * 60_000


@dataclass(frozen=True)
class Record(StoredResult):
    """A `GPartResult` node: a `StoredResult`, plus what is needed to find its values."""

    started: int
    """When its run began, in milliseconds by the server's clock."""
    label_sets: Sequence[LabelSet]
    """The combinations of labels that its nodes had."""
    values: Blob | Mapping[str, Any]
    """Which nodes got which values. A record of version 1 has only their range."""

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Record":
        if stored["formatVersion"] not in (1, FORMAT_VERSION):
            raise GPartError(
                f"the record of {stored.get('property')!r} has format "
                f"{stored['formatVersion']}, which this gpart cannot read. Upgrade gpart."
            )
        configuration = json.loads(stored["configuration"])
        nodes = NodeSelection(
            tuple(stored["nodeLabels"]),
            stored.get("nodeQuery"),
            tuple(stored["targetNodeLabels"]),
            tuple(configuration.get("keys") or ()),
        )
        if stored["formatVersion"] == 1:
            label_sets = singletons(nodes.target_labels or nodes.labels)
            values = json.loads(stored["domain"])
        else:
            label_sets = [*map(tuple, json.loads(stored["labelSets"]))]
            values = Blob(RESULT_CHUNK_LABEL, stored["valuesToken"], stored["valuesSha256"])
        outdated = stored["superseded"] and stored["state"] == "finished"
        return cls(
            property=stored["property"],
            column=stored["column"],
            operation=stored["operation"],
            state="superseded" if outdated else stored["state"],
            nodes=nodes,
            node_count=stored["nodeCount"],
            written_at=datetime.fromtimestamp(stored["writtenAt"] // 1000, UTC).isoformat(),
            configuration=configuration,
            facts=json.loads(stored["facts"]),
            is_update=stored["isUpdate"],
            token=stored["token"],
            origin=stored.get("origin", stored["token"]),
            created=stored.get("createdAt", stored["startedAt"]),
            started=stored["startedAt"],
            label_sets=label_sets,
            values=values,
        )

    def is_version_1(self) -> bool:
        return not isinstance(self.values, Blob)

    def holds(self, content: bytes) -> bool:
        """Whether it is finished, and its chunks have this content."""
        is_same = isinstance(self.values, Blob) and (
            self.values.sha256 == hashlib.sha256(content).hexdigest()
        )
        return is_same and self.state == "finished"

    def is_computed(self) -> bool:
        """Whether gpart computed the values. Those of a user's DataFrame are the user's data."""
        return self.column != FRAME_COLUMN

    def is_answer(self) -> bool:
        """Whether it records the main answer, a class or a part, and not a probability."""
        return bool(self.configuration.get("writeProperty") == self.property)


def read(connection: Connection, names: Iterable[str] | None = None) -> list[Record]:
    """The records of the named node properties, or of all, oldest first."""
    return read_any(connection, names, are_links=False)


def of_links(connection: Connection, name: str | None = None) -> list[Record]:
    """The records of one relationship type, or of all, oldest first."""
    return read_any(connection, None if name is None else [name], are_links=True)


def read_any(
    connection: Connection, names: Iterable[str] | None = None, are_links: bool | None = None
) -> list[Record]:
    """The records of the properties and relationship types with these names, or all."""
    wanted = None if names is None else list(names)
    for _ in range(_MAX_READS):
        found = connection.read(
            f"{MATCH} WHERE ($names IS NULL OR r.property IN $names)"
            " AND ($areLinks IS NULL OR (r.column = $link) = $areLinks)"
            " RETURN properties(r) ORDER BY r.startedAt, r.token, r.property",
            names=wanted,
            areLinks=are_links,
            link=LINK_COLUMN,
        )
        # A read takes no lock, so it can see half of the commit that creates or deletes a record.
        with suppress(KeyError):
            return [Record.parse(stored) for (stored,) in found]
    raise GPartError(f"a {RESULT_LABEL} node is damaged. Delete the one that lacks properties.")


def update(tx: Transaction, records: Iterable[Record], **fields: Any) -> None:
    rows(tx, f"{_EACH} SET r += $fields", records=_keys(records), fields=fields)


def require_writer(tx: Transaction, token: str, count: int, **fields: Any) -> None:
    """Fail the transaction unless `count` records still name `token` as the one that may write.

    The lock lasts until the commit, so no write of a run can land after it was stopped. The
    records get the `fields`.
    """
    ((held,),) = rows(
        tx,
        f"{MATCH} WHERE r.writer = $token WITH r ORDER BY r.token, r.property"
        " SET r.writtenAt = timestamp() WITH r WHERE r.writer = $token SET r += $fields"
        " RETURN count(r)",
        token=token,
        fields=fields,
    )
    if held != count:
        raise superseded()


def delete(tx: Transaction, records: Sequence[Record]) -> None:
    """Delete records and their chunks. A result's model is deleted with its last record."""
    for (token,) in rows(
        tx,
        f"{_EACH} WITH r, r.valuesToken AS token DETACH DELETE r RETURN token",
        records=_keys(records),
    ):
        Blob(RESULT_CHUNK_LABEL, token, "").delete(tx)
    for origin in {record.origin for record in records}:
        if not rows(tx, f"{MATCH} WHERE coalesce(r.origin, r.token) = $own RETURN 1", own=origin):
            models.delete(tx, result_model_name(origin))


def clear_orphans(tx: Transaction) -> None:
    """Delete the chunks of runs that were killed before they had a record."""
    rows(
        tx,
        f"MATCH (c:{RESULT_CHUNK_LABEL}) WHERE c.savedAt < timestamp() - $age"
        f" AND NOT c.token IN COLLECT {{ {MATCH} RETURN coalesce(r.valuesToken, '') }}"
        " DETACH DELETE c",
        age=_ORPHAN_MILLIS,
    )


def superseded() -> SupersededError:
    return SupersededError("a newer run took over this result, so this one stopped.")


def partly_written(record: Record) -> GPartError:
    return GPartError(
        f"{record.property!r} is only partly written. Run {record.operation} again, "
        f"or remove it with: gpart results remove {record.property}"
    )


def _keys(records: Iterable[Record]) -> list[list[str]]:
    return [[record.token, record.property] for record in records]
