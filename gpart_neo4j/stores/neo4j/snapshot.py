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
from gpart_neo4j.stores.neo4j.connection import Connection
from gpart_neo4j.stores.neo4j.focus import choose_focus
from gpart_neo4j.stores.neo4j.guard import Guard
from gpart_neo4j.stores.neo4j.keys import NO_KEY, KeyedNodes
from gpart_neo4j.stores.neo4j.labels import NodeLabels
from gpart_neo4j.stores.neo4j.properties import NodeReader
from gpart_neo4j.stores.neo4j.records import Ledger
from gpart_neo4j.stores.neo4j.selection import Selection
from gpart_neo4j.stores.neo4j.writer import BatchWriter

NODES_PER_WRITE = 20_000
# After a run this long, look again for values that someone else has put in the way.
_RECHECK_SECONDS = 5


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
        self._writer = BatchWriter(
            connection, guard, self._schema.clustered, self._ledger.require_claim
        )
        self._keyed = KeyedNodes.read(connection, self._selected, self._keys, request.threads)
        self._answered = self._keyed[found.answered()]
        if name := request.key_property:
            given = self._answered.values[0]
            exists = columns.present(given) | self._answered.is_keyless
            require_key(np.concatenate(request.team.gather(given[exists])), name)
        if destination:
            self._writer.require_safe(self._answered)
        if request.focus:
            digests = self._keyed.digests()
            found = replace(found, key_digest=np.where(digests == NO_KEY, self._selected, digests))
        self.graph = replace(found, **self._read_structure(selection), previous=previous)
        self.require_stable_ids()

    def _read_nodes(self, selection: Selection) -> Graph:
        request, share, labels = self._request, selection.share, None
        if request.focus or request.with_labels:
            labels = NodeLabels.read(
                self._connection, self._schema, self._selected, request.threads
            )
        reader = NodeReader(self._connection, self._schema, request, self._selected)
        found = reader.read(self._ledger_of(selection.ids), self._keys, labels)
        focus_labels, focus = choose_focus(request.focus, found.labels, found.properties, share)
        if selection.is_context.any():
            focus = ~share.own(selection.is_context) & (True if focus is None else focus)
        return replace(found, focus=focus, focus_labels=focus_labels, share=share)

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
        keyed = self._keyed if context_too else self._answered
        named, sufficient = keyed.identifiers()
        if not self._request.team.any(not sufficient):
            return named
        (element_ids,) = self._evaluate(keyed.ids, ["elementId(n)"], "Reading element ids")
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
        self._writer.require_safe(self._answered)
        if time.monotonic() - self._opened > _RECHECK_SECONDS:
            self._require_own()
        self._ledger.claim(destination, answer, notes)
        reached = self._write(values, wanted)
        # No rank gets past this before all have written.
        team = self._request.team
        reached, tried = team.sum(reached), team.sum(len(wanted))
        if tried == team.sum(len(self.ids)) and not reached:
            raise GPartError("none of the nodes that were read is still there. Run again.")
        self._ledger.finish()
        return Written(properties=reached * len(values), missed_nodes=tried - reached)

    def _write(self, values: Mapping[str, Column], wanted: Integers) -> int:
        lists = {f"value{i}": column[wanted] for i, column in enumerate(values.values())}
        counts = self._writer.write(
            "Writing",
            " ".join(f"SET n.{cypher.quote(n)} = $value{i}[i]" for i, n in enumerate(values)),
            len(wanted),
            {"n": self._answered[wanted]},
            lambda batch: {name: column[batch].tolist() for name, column in lists.items()},
            threads=self._request.threads,
            batch_size=NODES_PER_WRITE,
        )
        return sum(count for (count,) in counts)

    def _evaluate(self, ids: Integers, expressions: list[str], description: str) -> list[Column]:
        threads = self._request.threads
        return nodes.evaluate(self._connection, ids, expressions, description, threads)
