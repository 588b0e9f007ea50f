"""A subgraph that has been pulled, and the write back to its nodes."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.errors import DatabaseError, GPartError, UnreachableError
from gpart_neo4j.graph import Column, Graph, Integers
from gpart_neo4j.stores import halo
from gpart_neo4j.stores.base import Destination, Notes, Request, Written, require_key
from gpart_neo4j.stores.neo4j import cypher, nodes, paths, relationships
from gpart_neo4j.stores.neo4j.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.focus import choose_focus
from gpart_neo4j.stores.neo4j.guard import Guard
from gpart_neo4j.stores.neo4j.properties import NodeReader
from gpart_neo4j.stores.neo4j.records import Ledger
from gpart_neo4j.stores.neo4j.selection import Selection

NODES_PER_WRITE = 20_000
# After a run this long, look again for values that someone else has put in the way.
_RECHECK_SECONDS = 5


class _GuardLostError(Exception):
    """Rolls back a batch that trusted ids for too long."""


class Neo4jSnapshot:
    def __init__(
        self,
        connection: Connection,
        guard: Guard,
        request: Request,
        destination: Destination | None,
    ) -> None:
        self._connection, self._guard = connection, guard
        self._request, self._destination = request, destination
        self._opened = time.monotonic()
        # This also makes the ranks wait until every guard is open, before any id is read.
        self._started = request.team.first(lambda: guard.started)
        selection = Selection.of(connection, request, destination)
        self._schema, self._keys = selection.schema, selection.keys
        self._selected = selection.share.own(selection.ids)
        found = self._read_nodes(selection)
        self.ids = self._selected[found.answered()]
        """The nodes that get an answer."""
        self._ledger = self._ledger_of(
            selection.ids[selection.share.pooled(found.answered())],
            () if found.focus is None else found.focus_labels,
        )
        previous = self._require_own()
        self._key_values, self._has_keys = self._read_keys()
        self.graph = replace(found, **self._read_structure(selection), previous=previous)
        self.require_stable_ids()

    def _read_nodes(self, selection: Selection) -> Graph:
        request, none = self._request, np.empty(0, np.int32)
        reader = NodeReader(self._connection, self._schema, request, self._selected)
        properties = reader.properties(self._ledger_of(selection.ids), self._keys)
        labels = reader.labels() if request.focus or request.with_labels else {}
        focus_labels, focus = choose_focus(request.focus, labels, properties, selection.share)
        return Graph(
            len(self._selected),
            none,
            none,
            properties=properties,
            labels=labels,
            focus=focus,
            focus_labels=focus_labels,
            share=selection.share,
        )

    def _read_keys(self) -> tuple[list[Column], bool]:
        """The keys, and whether every node has one. A node that is gone needs none."""
        values = self._evaluate(self.ids, self._keys.expressions, "Reading keys")
        is_covered = False
        if values:
            exists = columns.present(values[0])
            (found,) = self._evaluate(self.ids[~exists], ["id(n)"], "Reading keys")
            exists[~exists] = keyless = columns.present(found)
            is_covered = not keyless.any()
        if name := self._request.key_property:
            require_key(np.concatenate(self._request.team.gather(values[0][exists])), name)
        if self._destination and self._schema.clustered and not is_covered:
            raise DatabaseError(_without_keys("on a cluster, node ids can change hands"))
        return values, is_covered

    def _read_structure(self, selection: Selection) -> dict[str, Any]:
        connection, request, ids = self._connection, self._request, selection.ids
        pulled = relationships.pull(connection, self._schema, request, ids, self._selected)
        own = halo.settle(pulled, selection.share)
        fields = own.relationships() | {"type_names": own.type_names, "halo": own.halo}
        if request.workload:
            number = relationships.Numbering(ids).number
            fields["paths"] = paths.pull(connection, request.workload, number)
        return fields

    def _ledger_of(self, ids: Integers, also_labels: tuple[str, ...] = ()) -> Ledger:
        nodes = replace(self._request.nodes, also_labels=also_labels)
        return Ledger(self._connection, self._schema, nodes, ids, self._started, self._request.team)

    def _require_own(self) -> dict[str, Column]:
        if self._destination is None:
            return {}
        return self._ledger.require_own(self._destination, self.ids, self._request.threads)

    def require_stable_ids(self) -> None:
        if not self._guard.holds():
            raise UnreachableError(
                "the server ended the run's transaction during the read. Run again."
            )

    def identifiers(self, context_too: bool = False) -> dict[str, Column]:
        ids, values = self.ids, self._key_values
        if context_too and self.graph.focus is not None:
            ids = self._selected
            values = self._evaluate(ids, self._keys.expressions, "Reading keys")
        named, sufficient = self._keys.identifiers(values)
        if not self._request.team.any(not sufficient):
            return named
        (element_ids,) = self._evaluate(ids, ["elementId(n)"], "Reading element ids")
        if not self._guard.holds():
            raise DatabaseError(
                "the server ended the run's transaction, so its nodes can no longer be named. "
                "Run again, or name a `key_property`."
            )
        return named | {"nodeId": element_ids}

    def write(self, answer: Mapping[str, Column], notes: Notes) -> Written:
        destination = self._destination
        if destination is None or destination.writes == "nothing":
            return Written()
        values = {name: answer[column] for column, name in destination.properties.items()}
        wanted = np.arange(len(self.ids))
        if destination.writes == "changes":
            changes = [columns.differ(held, answer[c]) for c, held in self.graph.previous.items()]
            wanted = np.flatnonzero(np.logical_or.reduce(changes))
            if not len(wanted) and self._ledger.is_current(destination, notes):
                return Written()
        trust_ids = not self._schema.clustered and self._guard.holds()
        if not trust_ids:
            self._require_keys()
        if time.monotonic() - self._opened > _RECHECK_SECONDS:
            self._require_own()
        self._ledger.claim(destination, answer, notes)
        try:
            reached = self._write(values, wanted, trust_ids)
        except _GuardLostError:
            self._require_keys()
            reached = self._write(values, wanted, trust_ids=False)
        # No rank gets past this before all have written.
        team = self._request.team
        reached, tried = team.sum(reached), team.sum(len(wanted))
        if tried == team.sum(len(self.ids)) and not reached:
            raise GPartError("none of the nodes that were read is still there. Run again.")
        self._ledger.finish()
        return Written(properties=reached * len(values), missed_nodes=tried - reached)

    def _write(self, values: Mapping[str, Column], wanted: Integers, trust_ids: bool) -> int:
        checks = [] if trust_ids else self._keys.expressions
        lists = {f"value{i}": column for i, column in enumerate(values.values())}
        lists |= {f"key{i}": self._key_values[i] for i in range(len(checks))}
        query = (
            "UNWIND range(0, size($ids) - 1) AS i MATCH (n) WHERE id(n) = $ids[i]"
            + "".join(f" AND {check} = $key{i}[i]" for i, check in enumerate(checks))
            + "".join(
                f" SET n.{cypher.quote(name)} = $value{i}[i]" for i, name in enumerate(values)
            )
            + " RETURN count(n)"
        )

        def write_batch(tx: Transaction, batch: Span) -> int:
            parameters = {
                name: column[wanted[batch.rows]].tolist() for name, column in lists.items()
            }
            ((reached,),) = rows(tx, query, ids=self.ids[wanted[batch.rows]].tolist(), **parameters)
            # Asked after the match and before the commit, this proves that the match was right.
            if trust_ids and not self._guard.holds():
                raise _GuardLostError
            self._ledger.require_claim(tx)
            return int(reached)

        batches = Span.covering(0, len(wanted), NODES_PER_WRITE)
        threads = self._request.threads
        return sum(self._connection.in_chunks("Writing", write_batch, batches, threads, write=True))

    def _evaluate(self, ids: Integers, expressions: list[str], description: str) -> list[Column]:
        threads = self._request.threads
        return nodes.evaluate(self._connection, ids, expressions, description, threads)

    def _require_keys(self) -> None:
        if not self._has_keys:
            lost = "the server ended the transaction that kept node ids stable"
            raise UnreachableError(_without_keys(lost))


def _without_keys(reason: str) -> str:
    return (
        f"{reason}, and not every node has a unique key to check instead. "
        "Add a uniqueness constraint, or name a `key_property`."
    )
