"""The `GPartResult` nodes: which properties gpart wrote, on which nodes, and whether it finished.

A run creates its own records, one per property, and only then looks for others on the same
property and nodes. So of two runs at least one sees the other, and the older gives way, with no
constraint or lock to depend on.
"""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.errors import GPartError, SupersededError, UsageError
from gpart_neo4j.graph import Column, Integers, Mask
from gpart_neo4j.stores.base import (
    Destination,
    NodeSelection,
    Notes,
    StoredResult,
    result_model_name,
)
from gpart_neo4j.stores.neo4j import cypher, models, nodes
from gpart_neo4j.stores.neo4j.chunks import Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.domain import Domain
from gpart_neo4j.stores.neo4j.schema import Schema
from gpart_neo4j.team import Team

FORMAT_VERSION = 1
_MATCH = f"MATCH (r:{cypher.RESULT_LABEL})"


@dataclass(frozen=True)
class Record(StoredResult):
    started: int
    domain: Domain

    def explains(self, values: Column) -> Mask:
        """Which values could be this result's. Any other was put there by someone else."""
        # An unfinished write has left some of the values that it was replacing.
        unfinished = self.state == "unfinished"
        return columns.present(values) if unfinished else self.domain.contains(values)

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Record":
        if stored.get("formatVersion") != FORMAT_VERSION:
            raise GPartError(
                f"the record of {stored.get('property')!r} has format "
                f"{stored.get('formatVersion')}, which this gpart cannot read. Upgrade gpart."
            )
        outdated = stored["superseded"] and stored["state"] == "finished"
        return cls(
            property=stored["property"],
            column=stored["column"],
            operation=stored["operation"],
            state="superseded" if outdated else stored["state"],
            nodes=NodeSelection(
                tuple(stored["nodeLabels"]),
                stored.get("nodeQuery"),
                tuple(stored["targetNodeLabels"]),
            ),
            node_count=stored["nodeCount"],
            written_at=datetime.fromtimestamp(stored["writtenAt"] // 1000, UTC).isoformat(),
            configuration=json.loads(stored["configuration"]),
            facts=json.loads(stored["facts"]),
            is_update=stored["isUpdate"],
            token=stored["token"],
            started=stored["startedAt"],
            domain=Domain(**json.loads(stored["domain"])),
        )


def read(connection: Connection, names: Iterable[str] | None = None) -> list[Record]:
    """The records of the named properties, or all, oldest first."""
    found = connection.read(
        f"{_MATCH} WHERE $names IS NULL OR r.property IN $names"
        " RETURN properties(r) ORDER BY r.startedAt, r.token, r.property",
        names=None if names is None else list(names),
    )
    return [Record.parse(stored) for (stored,) in found]


def supersede(connection: Connection, record: Record) -> None:
    """Stop the record's run if it still writes, and mark all that it wrote as out of date."""
    connection.write(f"{_MATCH} WHERE r.token = $token SET r.superseded = true", token=record.token)


def abandon(connection: Connection, record: Record) -> None:
    """Stop the record's run if it still writes, and mark the property as incomplete."""
    connection.write(
        f"{_MATCH} WHERE r.token = $token AND r.property = $name"
        " SET r.state = 'unfinished', r.superseded = true",
        token=record.token,
        name=record.property,
    )


def delete(connection: Connection, record: Record) -> None:
    """The run's last record takes the run's model with it."""

    def remove(tx: Transaction) -> None:
        own = f"{_MATCH} WHERE r.token = $token"
        rows(
            tx,
            f"{own} AND r.property = $name DETACH DELETE r",
            token=record.token,
            name=record.property,
        )
        if not rows(tx, f"{own} RETURN 1", token=record.token):
            models.delete(tx, result_model_name(record.token))

    connection.transact(remove, write=True)


class Ledger:
    """The records as they bear on one run, which reads and writes the nodes `ids`.

    The ranks of a team share one token, and the first of them keeps the records.
    """

    def __init__(
        self,
        connection: Connection,
        schema: Schema,
        selection: NodeSelection,
        ids: Integers,
        started: int,
        team: Team,
    ) -> None:
        self._connection = connection
        self._schema = schema
        self._selection = selection
        self._ids = ids
        self._started = started
        self._team = team
        self._token = team.first(lambda: uuid.uuid4().hex)
        self._claims = 0
        self._selected = {selection: ids}

    def finished_versions(self, names: Iterable[str]) -> set[tuple[str, str]]:
        """Which runs wrote the properties that this one reads. Refuses one that is half written."""
        found = list(self._overlapping(names))
        for record in found:
            if record.state == "unfinished":
                raise GPartError(
                    f"{record.property!r} is only partly written. Run {record.operation} again, "
                    f"or remove it with: gpart results remove {record.property}"
                )
        return {(record.property, record.token) for record in found}

    def require_own(
        self, destination: Destination, ids: Integers, threads: int
    ) -> dict[str, Column]:
        """What `ids` hold now. Refuses values that the same kind of operation did not write."""
        in_use = "CALL db.propertyKeys() YIELD propertyKey AS k WHERE k = $name RETURN count(k)"
        previous = {}
        for column, name in destination.properties.items():
            previous[column] = np.full(len(ids), None)
            if not self._connection.value(in_use, name=name):
                continue
            expressions = [f"n.{cypher.quote(name)}"]
            (held,) = nodes.evaluate(
                self._connection, ids, expressions, f"Checking {name}", threads
            )
            previous[column] = held
            foreign = columns.present(held) & (not destination.overwrite)
            for record in self._overlapping([name]) if foreign.any() else ():
                if record.column == column:
                    covered = np.isin(ids, self._ids_of(record), assume_unique=True)
                    foreign &= ~(covered & record.explains(held))
            if count := int(foreign.sum()):
                raise UsageError(
                    f"{count:,} nodes already have a {name!r} that gpart's {destination.operation} "
                    "did not write. Write to another property, or pass `overwrite`."
                )
        return previous

    def is_current(self, destination: Destination, notes: Notes) -> bool:
        """Whether the records already say all that this run would."""
        return all(
            record.state == "finished"
            and record.node_count == len(self._ids)
            and record.facts == notes.facts
            for record in self._overlapping(destination.properties.values())
            if record.token == destination.updates
        )

    def claim(
        self,
        destination: Destination,
        answer: Mapping[str, Column],
        notes: Notes,
    ) -> None:
        """Record an unfinished write, and stop the older runs on the same result."""
        domains = {c: Domain.across(self._team, answer[c]) for c in destination.properties}
        self._team.first(lambda: self._claim(destination, domains, notes))
        self._claims = len(destination.properties)

    def _claim(self, destination: Destination, domains: Mapping[str, Domain], notes: Notes) -> None:
        configuration = dict(notes.configuration)
        if destination.updates:
            found = self._overlapping(destination.properties.values())
            updated = next((r for r in found if r.token == destination.updates), None)
            if updated is None:
                raise _superseded()
            configuration = {**updated.configuration, **configuration}
        shared = {
            "formatVersion": FORMAT_VERSION,
            "operation": destination.operation,
            "state": "unfinished",
            "superseded": False,
            "nodeLabels": list(self._selection.labels),
            "nodeQuery": self._selection.query,
            "targetNodeLabels": list(self._selection.also_labels),
            "nodeCount": len(self._ids),
            "configuration": json.dumps(configuration),
            "facts": json.dumps(notes.facts),
            "isUpdate": bool(destination.updates),
            "startedAt": self._started,
        }
        ((now,),) = self._connection.write(
            f"UNWIND keys($names) AS column MERGE (r:{cypher.RESULT_LABEL}"
            " {token: $token, column: column, property: $names[column]})"
            " SET r += $shared, r.domain = $domains[column], r.writtenAt = timestamp()"
            " RETURN max(r.writtenAt)",
            domains={column: json.dumps(asdict(domain)) for column, domain in domains.items()},
            names=dict(destination.properties),
            token=self._token,
            shared=shared,
        )
        rivals = [
            record
            for record in self._overlapping(destination.properties.values())
            if record.token != self._token
        ]
        for record in rivals:
            # A start in the future comes from a clock that has since been put back.
            newer = (record.started, record.token) > (self._started, self._token)
            if newer and record.started < now + 60_000:
                self._connection.write(
                    f"{_MATCH} WHERE r.token = $token DELETE r", token=self._token
                )
                raise _superseded()
        if notes.model:
            models.ModelNodes(self._connection).save(
                result_model_name(self._token), notes.model, True
            )
        for record in rivals:
            supersede(self._connection, record)
            if np.isin(self._ids_of(record), self._ids, assume_unique=True).all():
                delete(self._connection, record)

    def require_claim(self, tx: Transaction) -> None:
        """Fail the transaction if a newer run has taken over.

        The lock lasts until the commit, so no write of this run can land after the takeover.
        """
        ((held,),) = rows(
            tx,
            f"{_MATCH} WHERE r.token = $token WITH r ORDER BY r.property"
            " SET r.writtenAt = timestamp() WITH r WHERE NOT r.superseded RETURN count(r)",
            token=self._token,
        )
        if held != self._claims:
            raise _superseded()

    def finish(self) -> None:
        def mark(tx: Transaction) -> None:
            self.require_claim(tx)
            rows(tx, f"{_MATCH} WHERE r.token = $token SET r.state = 'finished'", token=self._token)

        self._team.first(lambda: self._connection.transact(mark, write=True))

    def _overlapping(self, names: Iterable[str]) -> Iterator[Record]:
        for record in read(self._connection, names):
            same = record.nodes == self._selection
            if same or np.isin(self._ids, self._ids_of(record), assume_unique=True).any():
                yield record

    def _ids_of(self, record: Record) -> Integers:
        if record.nodes not in self._selected:
            self._selected[record.nodes] = nodes.select(
                self._connection, self._schema, record.nodes
            )
        return self._selected[record.nodes]


def _superseded() -> SupersededError:
    return SupersededError("a newer run took over this result, so this one stopped.")
