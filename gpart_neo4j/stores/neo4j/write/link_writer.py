"""Writing predicted links as relationships of one type, and keeping those that are not gpart's."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.graph.outputs import Outputs
from gpart_neo4j.stores.neo4j.driver import cypher, privileges
from gpart_neo4j.stores.neo4j.metadata.results import links, records
from gpart_neo4j.stores.neo4j.metadata.results.links import LinkRows, StoredLinks, WrittenLinks
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.claim import LinkClaim
from gpart_neo4j.stores.neo4j.write.creation import create_relationships
from gpart_neo4j.stores.results import (
    LINK_COLUMN,
    Destination,
    ExistingValues,
    LinkCounts,
    OutdatedResultError,
    RunMetadata,
    WriteCounts,
)


@dataclass(frozen=True)
class _Plan:
    """What turns the stored relationships into the wanted ones."""

    stored: StoredLinks
    is_surplus: Mask
    """Which stored ones are gpart's, and unwanted or repeated."""
    is_lacking: Mask
    """Which wanted ones are to be created. None is put beside a relationship of someone else's."""

    @classmethod
    def of(cls, stored: StoredLinks, wanted: LinkRows) -> "_Plan":
        is_kept = np.zeros(len(stored.ids), np.bool_)
        is_kept[np.unique(stored.rows.by_id, return_index=True)[1]] = True
        is_kept &= np.isin(stored.rows.by_id, wanted.by_id)
        is_there = np.isin(wanted.by_id, stored.rows.by_id)
        is_there |= np.isin(wanted.pairs, stored.rows.pairs[~stored.is_own])
        return cls(stored, stored.is_own & ~is_kept, ~is_there)

    @property
    def counts(self) -> LinkCounts:
        is_own = self.stored.is_own
        return LinkCounts(
            created=int(self.is_lacking.sum()),
            unchanged=int((is_own & ~self.is_surplus).sum()),
            removed=int(self.is_surplus.sum()),
            edited=int((~is_own).sum()),
        )


class LinkWriter:
    """The `Writer` of relationships in Neo4j."""

    def __init__(self, reader: Neo4jReader, started: int, destination: Destination) -> None:
        self._connection, self._keyed, self._destination = (
            reader.connection,
            reader.keyed,
            destination,
        )
        self._name, self._threads = destination.names[LINK_COLUMN], reader.request.threads
        self._claim = LinkClaim(
            reader.provenance, destination, reader.request.nodes, uuid.uuid4().hex, started
        )
        self._batches = BatchWriter(
            reader.connection, reader.guard, reader.selection.schema.clustered, self._claim.require
        )

    def inspect(self) -> dict[str, ExistingValues]:
        """Refuse a write that could not be made, or a type that has another use."""
        self._batches.require_safe(self._keyed)
        if self._destination.writes != "nothing":
            privileges.require_write(
                self._connection, cypher.RESULT_LABEL, relationship_type=self._name
            )
        self._require_own_type(self._read())
        return {}

    def identify_nodes(self) -> None:
        _ = self._keyed.digests

    def write(self, outputs: Outputs, metadata: RunMetadata) -> WriteCounts:
        """Make the type's relationships those of `outputs`, apart from someone else's."""
        found, ids = outputs.links, self._keyed.ids
        if found is None:
            return WriteCounts()
        values = [found.properties[name] for name in links.PROPERTIES]
        wanted = LinkRows(ids[found.source], ids[found.target], values)
        written = WrittenLinks.of(wanted, self._keyed)
        self._batches.require_safe(self._keyed)
        if self._destination.writes != "all":
            counts = _Plan.of(self._read(), wanted).counts
            if self._destination.writes == "nothing" or self._is_current(counts, written):
                return WriteCounts(links=counts)
        replaced = self._claim.acquire({LINK_COLUMN: written}, metadata, outputs.model)
        self._claim.replace(replaced)
        # Older runs have stopped by now, so all that they wrote is seen.
        plan = _Plan.of(self._read(), wanted)
        removed = delete_links(self._batches, plan.stored, plan.is_surplus)
        created = self._create(wanted, np.flatnonzero(plan.is_lacking))
        planned = plan.counts
        if planned.created and not (created or planned.unchanged):
            raise GPartError("none of the nodes that were read is still there. Run again.")
        self._claim.finish()
        counts = planned._replace(
            created=created, removed=removed, missed=planned.created - created
        )
        return WriteCounts(missed_nodes=self._gone(wanted) if counts.missed else 0, links=counts)

    def _read(self) -> StoredLinks:
        return links.read_attributed(self._connection, self._name, self._threads)

    def _require_own_type(self, stored: StoredLinks) -> None:
        if stored.is_taken_over:
            error = OutdatedResultError if self._destination.updates else UsageError
            raise error(
                f"{len(stored.ids):,} relationships already have the type {self._name!r}, and none "
                "is as gpart wrote it. Choose another `write_relationship_type`."
            )

    def _is_current(self, counts: LinkCounts, written: WrittenLinks) -> bool:
        """Whether the relationships and the record already say all that this run would."""
        found = records.of_links(self._connection, self._name)
        is_recorded = all(record.holds(written.content) for record in found)
        return is_recorded and not (counts.created or counts.removed)

    def _create(self, wanted: LinkRows, rows: Integers) -> int:
        keyed, values = self._keyed, _Values([column[rows] for column in wanted.values])
        source, target = (
            keyed[np.searchsorted(keyed.ids, ids[rows])] for ids in (wanted.source, wanted.target)
        )
        types = [self._name] * len(rows)
        created = create_relationships(self._batches, "Writing", (source, target), types, values)
        if values.rows_sent > len(rows):
            # A batch was repeated, and its first commit may have landed with no reply.
            plan = _Plan.of(self._read(), wanted)
            delete_links(self._batches, plan.stored, plan.is_surplus)
        return created

    def _gone(self, wanted: LinkRows) -> int:
        """Count the ends that are no longer the nodes that were read."""
        before = self._keyed[np.searchsorted(self._keyed.ids, wanted.end_ids)]
        now = KeyedNodes.read(self._connection, before.ids, before.keys)
        (found,) = nodes.evaluate(self._connection, before.ids, ["id(n)"], "Counting nodes")
        return int((~columns.present(found) | (now.digests != before.digests)).sum())


@dataclass
class _Values:
    """The `Properties` of new links."""

    values: Sequence[Column]
    rows_sent: int = 0
    clause = "SET r.probability = $probability[i], " + ", ".join(
        f"r.{name} = nullIf(${name}[i], '')" for name in links.PROPERTIES[1:]
    )

    def parameters(self, batch: slice) -> Mapping[str, Any]:
        self.rows_sent += batch.stop - batch.start
        return {
            n: own[batch].tolist() for n, own in zip(links.PROPERTIES, self.values, strict=True)
        }


def delete_links(batches: BatchWriter, stored: StoredLinks, chosen: Mask) -> int:
    """Delete the chosen relationships that are still as they were read, and count them."""
    found = stored.rows
    lists = [own[chosen] for own in (stored.ids, found.source, found.target, *found.values)]
    held = ["id(startNode(n))", "id(endNode(n))", *links.VALUES]
    is_same = " AND ".join(f"{each} = $list{k}[i]" for k, each in enumerate(held, 1))
    counts = batches.write(
        "Removing",
        # The SET takes the lock, so an edit that is still being committed is seen.
        "CALL (i) { MATCH ()-[n]->() WHERE id(n) = $list0[i] RETURN n }"
        f" SET n.probability = n.probability WITH i, n WHERE {is_same} DELETE n",
        len(lists[0]),
        {},
        lambda batch: {f"list{k}": own[batch].tolist() for k, own in enumerate(lists)},
    )
    return sum(count for (count,) in counts)
