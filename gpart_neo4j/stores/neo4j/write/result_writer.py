"""Writing a run's answers to its nodes, while keeping the values that are not gpart's."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import eq, or_

import numpy as np

from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Column, Integers, Mask, SelectedGraph, columns
from gpart_neo4j.graph.outputs import ModelFile, Outputs
from gpart_neo4j.stores.neo4j.driver import cypher, privileges
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.metadata.results import version1
from gpart_neo4j.stores.neo4j.metadata.results.provenance import (
    Provenance,
    ProvenanceReader,
    versions,
)
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.metadata.results.written import WrittenValues
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.read.nodes import values_of
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.write import conflicts, vector_index
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.claim import PropertyClaim
from gpart_neo4j.stores.neo4j.write.leftovers import leftovers
from gpart_neo4j.stores.neo4j.write.setting import Setting, set_properties
from gpart_neo4j.stores.request import NodeSelection
from gpart_neo4j.stores.results import Destination, ExistingValues, RunMetadata, WriteCounts


@dataclass(frozen=True)
class Targets:
    """The nodes that get an answer."""

    selection: NodeSelection
    read_own: Callable[[], KeyedNodes]
    ids: Integers
    """The ids of the target nodes of all ranks, ascending."""
    ownership: NodeOwnership = ALL_NODES

    @cached_property
    def own(self) -> KeyedNodes:
        """The target nodes that this rank writes to. Their keys are read on first use."""
        return self.read_own()


@dataclass(frozen=True)
class _Plan:
    """For one output column: the nodes to write, what to record, and the records it replaces."""

    is_wanted: Mask
    written: WrittenValues
    replaced: Sequence[Record]


class ResultWriter:
    """The `Writer` for Neo4j. Each rank writes its own nodes, and rank 0 also keeps the records."""

    def __init__(
        self,
        reader: ProvenanceReader,
        guard: Guard,
        started: int,
        destination: Destination,
        targets: Targets,
    ) -> None:
        self._reader, self._destination, self._targets = reader, destination, targets
        self._guard, self._comm = guard, targets.ownership.comm
        token = self._comm.broadcast(lambda: uuid.uuid4().hex)
        self._claim = PropertyClaim(reader, destination, targets.selection, token, started)
        self._batches = BatchWriter(
            reader.connection, guard, reader.schema.clustered, self._claim.require
        )
        self._found: dict[str, Provenance] = {}
        self._existing: dict[str, ExistingValues] = {}
        self._written: dict[str, WrittenValues] = {}
        self._edited_meanwhile: dict[str, Mask] = {}
        self._indexes: list[vector_index.VectorIndex] = []
        self._left_out: Sequence[tuple[str, str]] = ()

    @classmethod
    def from_reader(
        cls, reader: Neo4jReader, started: int, destination: Destination, nodes: SelectedGraph
    ) -> "ResultWriter":
        """Make the writer for the targets among the `nodes` that `reader` has read."""
        selection = reader.selection
        is_target = selection.ownership.all_gather(nodes.target_mask)
        target_labels = () if nodes.targets is None else nodes.target_labels
        targets = Targets(
            replace(reader.request.nodes, target_labels=target_labels),
            lambda: reader.keyed if nodes.targets is None else reader.keyed[nodes.targets],
            selection.ids[is_target],
            selection.ownership.among(is_target),
        )
        return cls(reader.provenance, reader.guard, started, destination, targets)

    def inspect(self) -> dict[str, ExistingValues]:
        """What this rank's nodes hold now. Refuses a write that could not be made."""
        if not self._batches.trusts_ids:
            self._batches.require_safe(self._targets.own)
        found, self._left_out = self._comm.broadcast(self._inspect)
        own = self._targets.ownership.local_rows
        return {column: ExistingValues(*map(own, existing)) for column, existing in found.items()}

    def identify_nodes(self) -> None:
        own = self._targets.own
        self._reader.identify(own.ids, own.keys)

    def _labels(self) -> NodeLabels:
        return self._reader.identify(self._targets.ids, self._targets.own.keys).labels

    def write(self, outputs: Outputs, metadata: RunMetadata) -> WriteCounts:
        """Write the node properties, which have a value for each of this rank's target nodes."""
        ownership, comm = self._targets.ownership, self._comm
        answer = {
            column: outputs.node_properties[column] for column in self._destination.properties
        }
        whole = {column: ownership.all_gather(values) for column, values in answer.items()}
        self._batches.require_safe(self._targets.own)
        is_claimed, edited, planned = comm.broadcast(
            lambda: self._prepare(whole, metadata, outputs.model)
        )
        if not is_claimed:
            return WriteCounts(edited_nodes=edited, left_out=self._left_out)
        settings, unchanged = [], 0
        for column, arrays in planned.items():
            is_wanted, existing = map(ownership.local_rows, arrays)
            is_held = self._already_held(column, answer[column], is_wanted, existing)
            name, unchanged = self._destination.properties[column], unchanged + int(is_held.sum())
            held = None if self._destination.overwrite else existing
            settings.append(Setting(name, answer[column], is_wanted & ~is_held, held))
        sent = set_properties(self._batches, self._targets.own, settings, self._reader.threads)
        overtaken = np.logical_or.reduce(sent.is_edited).sum()
        # No rank gets past this before all have written.
        counts = comm.sum(np.array([sent.tried, sent.reached, overtaken, sent.written, unchanged]))
        tried, reached, overtaken, written, unchanged = counts.tolist()
        if overtaken:
            is_edited = map(ownership.all_gather, sent.is_edited)
            self._edited_meanwhile = dict(zip(planned, is_edited, strict=True))
            comm.broadcast(self._disown)
        if tried == len(self._targets.ids) and not reached:
            raise GPartError("none of the nodes that were read is still there. Run again.")
        comm.broadcast(self._claim.finish)
        if vectors := self._destination.vectors:
            vector_index.create(self._reader.connection, self._indexes, vectors.dimensions)
        missed, edited = tried - reached, edited + overtaken
        return WriteCounts(
            written + unchanged, missed, edited, unchanged=unchanged, left_out=self._left_out
        )

    def edited_ids(self) -> Integers:
        """The nodes that are known to have someone else's value. Only the first rank knows them."""
        masks = [own.is_edited for own in self._existing.values()]
        return self._targets.ids[np.logical_or.reduce([*masks, *self._edited_meanwhile.values()])]

    def _inspect(self) -> tuple[dict[str, ExistingValues], list[tuple[str, str]]]:
        reader, destination, targets = self._reader, self._destination, self._targets
        if destination.writes != "nothing":
            names = list(destination.properties.values())
            privileges.require_write(
                reader.connection, cypher.RESULT_LABEL, int(targets.ids[0]), names
            )
            for name in {*names}.intersection(reader.schema.property_keys):
                version1.migrate(reader.connection, reader.schema, name)
        self._read(refuse=True)
        if destination.vectors:
            (name,) = destination.properties.values()
            labels = self._labels().in_use()
            self._indexes = vector_index.plan(reader.connection, name, destination.vectors, labels)
        left_out = leftovers(reader, destination, targets.selection, targets.ids, self._found)
        return self._existing, [*left_out]

    def _read(self, refuse: bool = False) -> None:
        destination, targets = self._destination, self._targets

        def is_same_result(record: Record) -> bool:
            return record.origin == destination.updates or record.nodes == targets.selection

        self._found = {
            column: self._reader.read(name, targets.ids, self._claim.token, is_same_result)
            for column, name in destination.properties.items()
        }
        found = {column: own.among(targets.ids) for column, own in self._found.items()}
        if updated := self._claim.updated(self._records()):
            self._existing = conflicts.for_update(
                destination, updated, found, self._labels(), self._reader.lists
            )
            return
        if refuse and any(own.has_value.any() for own in found.values()):
            conflicts.require_only_edits(destination, targets.selection, found, self._labels())
        self._existing = conflicts.for_new_result(destination, found)

    def _records(self) -> list[Record]:
        return [record for own in self._found.values() for record in own.records]

    def _prepare(
        self, answer: Mapping[str, Column], metadata: RunMetadata, model: ModelFile | None
    ) -> tuple[bool, int, dict[str, tuple[Mask, Column]]]:
        """Claim the result, unless there is nothing to do.

        Returns whether it did, the edited nodes, and for each column where to write it and what
        those nodes are expected to hold.
        """
        plans = self._plans(answer)
        if self._destination.writes == "nothing":
            self._add_to_dry_run(plans)
        is_claimed = self._destination.writes != "nothing" and not self._is_current(plans, metadata)
        if is_claimed:
            self._written = {column: plan.written for column, plan in plans.items()}
            others = self._claim.acquire(self._written, metadata, model)
            is_being_written = any(record.state == "unfinished" for record in others)
            if is_being_written or versions(others) != versions(self._records()):
                # Another run has written since the values were read.
                self._read()
                plans = self._plans(answer)
                self._written = {column: plan.written for column, plan in plans.items()}
                self._claim.record_values(self._written)
            self._claim.replace([record for plan in plans.values() for record in plan.replaced])
        planned = {c: (plan.is_wanted, self._existing[c].values) for c, plan in plans.items()}
        return is_claimed, len(self.edited_ids()), planned

    def _disown(self) -> None:
        """Record that the values which were set during the run are not gpart's."""
        ids, written, is_edited = self._targets.ids, self._written, self._edited_meanwhile
        self._claim.record_values({c: written[c].disowning(ids[is_edited[c]]) for c in written})

    def _add_to_dry_run(self, plans: Mapping[str, _Plan]) -> None:
        dry_run, origin = self._destination.dry_run, self._destination.updates or ""
        for column, plan in plans.items():
            name, written = self._destination.properties[column], plan.written
            dry_run.nodes.setdefault(name, {})[origin] = written.nodes.ids[written.is_selected]
            dry_run.replaced += [record for record in plan.replaced if record.origin != origin]
            dry_run.changed |= {name} if plan.is_wanted.any() else set()

    def _plans(self, answer: Mapping[str, Column]) -> dict[str, _Plan]:
        return {column: self._plan(column, values) for column, values in answer.items()}

    def _plan(self, column: str, answer: Column) -> _Plan:
        found, existing, ids = self._found[column], self._existing[column], self._targets.ids
        is_wanted = ~(existing.is_edited | existing.is_skipped)
        if self._destination.writes != "all":
            same = is_wanted & existing.is_own
            is_wanted[same] = columns.differ(existing.values[same], answer[same])

        rows = found.rows_of(ids[~existing.is_skipped])
        is_selected, is_own = np.zeros(len(found.ids), np.bool_), found.owner >= 0
        is_selected[rows], is_own[rows] = True, ~existing.is_edited[~existing.is_skipped]
        digest = found.digest.copy()
        digest[rows[is_wanted[~existing.is_skipped]]] = columns.digests(
            answer[is_wanted], exact=True
        )

        replaced = [
            number
            for number in range(len(found.records))
            if self._replaces(found, number, column, is_selected)
        ]
        # The values that those leave on other nodes stay gpart's, so that they can be removed.
        inherited = [number for number in replaced if found.records[number].column == column]
        is_listed = (
            is_selected | np.isin(found.listed_by, inherited) | np.isin(found.owner, inherited)
        )
        # So do those on nodes whose label was renamed, in case it is renamed back.
        away = [self._reader.relabelled(found, found.records[n], ~is_listed) for n in inherited]
        away = [own for own in away if len(own.digest)]
        keys = reduce(or_, [*(own.nodes.keys for own in away), self._targets.own.keys])
        written = WrittenValues(
            self._reader.identify(found.ids[is_listed], keys),
            np.where(is_own, digest, 0)[is_listed],
            is_own[is_listed],
            is_selected[is_listed],
        )
        written = reduce(WrittenValues.adding, away, written)
        return _Plan(is_wanted, written, [found.records[number] for number in replaced])

    def _replaces(self, found: Provenance, number: int, column: str, is_selected: Mask) -> bool:
        """Whether a record is of the same result, or has no nodes but this run's."""
        record = found.records[number]
        is_same = record.column == column and self._claim.has_same_selection(record)
        updates = self._destination.updates
        if record.origin == updates or (is_same and not updates):
            return True
        owned = found.owner == number
        if record.column == column:
            owned &= found.is_selected
        overlaps = self._reader.lists_any(record, found.ids[is_selected])
        return overlaps and not (owned & ~is_selected).any()

    def _is_current(self, plans: Mapping[str, _Plan], metadata: RunMetadata) -> bool:
        """Whether the nodes and the records already say all that this run would."""

        def is_unchanged(plan: _Plan) -> bool:
            return not plan.is_wanted.any() and all(
                record.holds(plan.written.content) and record.facts == metadata.facts
                for record in plan.replaced
            )

        return self._destination.writes == "changes" and all(map(is_unchanged, plans.values()))

    def _already_held(self, column: str, answer: Column, is_wanted: Mask, existing: Column) -> Mask:
        """Mask the wanted values that their nodes held when the run began, and hold still.

        Any other goes through the write, which counts a node that was edited or deleted meanwhile.
        """
        is_held = np.zeros_like(is_wanted)
        rows = np.flatnonzero(is_wanted & columns.present(existing))
        if self._destination.writes != "all" or not len(rows):
            return is_held
        rows = rows[columns.identical(existing[rows], answer[rows])]
        connection, threads, keyed = (
            self._reader.connection,
            self._reader.threads,
            self._targets.own[rows],
        )
        now, _ = values_of(connection, keyed.ids, self._destination.properties[column], threads)
        is_held[rows] = [*map(eq, now.tolist(), existing[rows].tolist())]
        if not (self._guard.holds() and self._batches.trusts_ids):
            self._batches.require_safe(keyed)
            is_held[rows] &= (
                keyed.digests == KeyedNodes.read(connection, keyed.ids, keyed.keys, threads).digests
            )
        return is_held
