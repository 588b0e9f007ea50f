"""A run's claim on its result, which makes the newer of two runs win.

A run creates its own records, and only then looks for others on the same property and nodes. So of
two runs at least one sees the other, and the older gives way, with no constraint or lock to depend
on. The records that a run replaces stay until it has finished, as they own what it has not reached.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from gpart_neo4j.graph.outputs import ModelFile
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import rows
from gpart_neo4j.stores.neo4j.metadata.models import ModelNodes
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.metadata.results.links import WrittenLinks
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.metadata.results.written import WrittenValues
from gpart_neo4j.stores.request import NodeSelection
from gpart_neo4j.stores.results import Destination, RunMetadata, result_model_name

_CLOCK_MILLIS = 60_000


class Claim[W: (WrittenValues, WrittenLinks)](ABC):
    """A run's right to write its result. `started` is its start by the server's clock."""

    def __init__(
        self,
        reader: ProvenanceReader,
        destination: Destination,
        selection: NodeSelection,
        token: str,
        started: int,
    ) -> None:
        self._reader, self._connection = reader, reader.connection
        self._destination, self._selection = destination, selection
        self.token, self._started = token, started
        self._replaced: Sequence[Record] = ()

    def updated(self, found: Sequence[Record]) -> Record | None:
        """For `sync`, the latest record of the result that it brings up to date."""
        if not (origin := self._destination.updates):
            return None
        own = [r for r in found if r.origin == origin and r.token != self.token]
        if all(record.state == "superseded" for record in own):
            raise records.superseded()
        return max(own, key=lambda record: record.started)

    def acquire(
        self, written: Mapping[str, W], metadata: RunMetadata, model: ModelFile | None
    ) -> list[Record]:
        """Record an unfinished write, and stop older runs on the same nodes.

        Returns the other records of the same properties, as they are once those have stopped.
        """
        destination, selection = self._destination, self._selection
        updated = self.updated(self._others()) if destination.updates else None
        shared = {
            "operation": destination.operation,
            "state": "unfinished",
            "superseded": False,
            "writer": self.token,
            "origin": updated.origin if updated else self.token,
            "createdAt": updated.created if updated else self._started,
            "startedAt": self._started,
            "isUpdate": bool(updated),
            "nodeLabels": list(selection.labels),
            "nodeQuery": selection.query,
            "targetNodeLabels": list(selection.target_labels),
            "configuration": json.dumps(
                {**(updated.configuration if updated else {}), **metadata.configuration}
            ),
            "facts": json.dumps(metadata.facts),
        }
        now = self.record_values(written, shared)
        others = self._others()
        by_name = {destination.names[column]: own for column, own in written.items()}
        running = [r for r in others if r.state == "unfinished" or r.started >= self._started]
        rivals = [record for record in running if self._overlaps(record, by_name[record.property])]
        # A start in the future comes from a clock that has since been put back.
        starts = [(r.started, r.token) for r in rivals if r.started < now + _CLOCK_MILLIS]
        if any(start > (self._started, self.token) for start in starts):
            own = [r for r in records.read_any(self._connection) if r.token == self.token]
            self._connection.transact(lambda tx: records.delete(tx, own), write=True)
            raise records.superseded()
        if model and not updated:
            ModelNodes(self._connection).save(result_model_name(self.token), model.content, True)
        if not rivals:
            return others
        self._connection.transact(lambda tx: records.update(tx, rivals, writer=None), write=True)
        return self._others()

    def record_values(
        self, written: Mapping[str, W], shared: Mapping[str, Any] | None = None
    ) -> int:
        """Store which values the run will leave, and return the time."""
        names = self._destination.names
        fields = {
            column: {**(shared or {}), **own.save(self._connection, names[column])}
            | {"nodeCount": own.node_count}
            for column, own in written.items()
        }
        query = (
            "UNWIND keys($names) AS column"
            f" {'MERGE' if shared else 'MATCH'} (r:{cypher.RESULT_LABEL}"
            " {token: $token, column: column, property: $names[column]})"
            " WITH r, r.valuesToken AS former, $fields[column] AS fields"
            " SET r += fields, r.writtenAt = timestamp() WITH r, former"
            f" OPTIONAL MATCH (c:{cypher.RESULT_CHUNK_LABEL} {{token: former}})"
            " WHERE former <> r.valuesToken DETACH DELETE c RETURN max(r.writtenAt)"
        )

        def store(tx: Transaction) -> int:
            if not shared:
                self.require(tx)
            return int(rows(tx, query, names=dict(names), fields=fields, token=self.token)[0][0])

        return self._connection.transact(store, write=True)

    def replace(self, replaced: Sequence[Record]) -> None:
        """Mark records as out of date, and the probabilities that went with them."""
        self._replaced = replaced

        def mark(tx: Transaction) -> None:
            self.require(tx)
            records.update(tx, replaced, superseded=True, writer=None)
            rows(
                tx,
                f"{records.MATCH} WHERE r.token IN $tokens SET r.superseded = true",
                tokens=[record.token for record in replaced if record.is_answer()],
            )

        if replaced:
            self._connection.transact(mark, write=True)

    def require(self, tx: Transaction, **fields: Any) -> None:
        """Fail the transaction if a newer run has taken over. Else give the records `fields`."""
        records.require_writer(tx, self.token, len(self._destination.names), **fields)

    def finish(self) -> None:
        """Mark the run's records as finished, and delete those that they replace."""

        def mark(tx: Transaction) -> None:
            self.require(tx, state="finished")
            if self._replaced:
                records.delete(tx, self._replaced)
                records.clear_orphans(tx)

        self._connection.transact(mark, write=True)

    def _others(self) -> list[Record]:
        return [record for record in self._records() if record.token != self.token]

    @abstractmethod
    def _records(self) -> list[Record]:
        """All records of what the run writes."""

    @abstractmethod
    def _overlaps(self, record: Record, written: W) -> bool:
        """Whether another run's record covers any of what this one writes."""


class PropertyClaim(Claim[WrittenValues]):
    """A claim on node properties, which results on other nodes may share."""

    def has_same_selection(self, record: Record) -> bool:
        """Whether a record has this run's selection, and so is certain to cover the same nodes."""
        return record.nodes == self._selection and not self._destination.is_partial

    def _records(self) -> list[Record]:
        return records.read(self._connection, self._destination.properties.values())

    def _overlaps(self, record: Record, written: WrittenValues) -> bool:
        ids = written.nodes.ids[written.is_selected]
        return self.has_same_selection(record) or self._reader.lists_any(record, ids)


class LinkClaim(Claim[WrittenLinks]):
    """A claim on a relationship type, which has only one result."""

    def _records(self) -> list[Record]:
        return records.of_links(self._connection, self._destination.relationship_type)

    def _overlaps(self, record: Record, written: WrittenLinks) -> bool:
        return True
