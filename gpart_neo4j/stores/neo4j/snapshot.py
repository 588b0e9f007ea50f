"""A subgraph that has been pulled, and the write back to its nodes."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.errors import DatabaseError, GPartError, UnreachableError, UsageError
from gpart_neo4j.graph import Column, Integers
from gpart_neo4j.stores.base import Destination, Notes, Request, Written, require_key
from gpart_neo4j.stores.neo4j import cypher, nodes, paths, relationships
from gpart_neo4j.stores.neo4j.connection import Connection, Span, Transaction, rows
from gpart_neo4j.stores.neo4j.focus import choose_focus
from gpart_neo4j.stores.neo4j.guard import Guard
from gpart_neo4j.stores.neo4j.keys import Keys
from gpart_neo4j.stores.neo4j.properties import NodeReader
from gpart_neo4j.stores.neo4j.records import Ledger
from gpart_neo4j.stores.neo4j.schema import Schema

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
        self._connection = connection
        self._guard = guard
        self._opened = time.monotonic()
        self._request = request
        self._destination = destination
        self._schema = schema = Schema.read(connection)
        self._keys = Keys.of(request, schema)
        self._check_names()
        self._selected = ids = nodes.select(connection, schema, request.nodes)
        if not len(ids):
            raise UsageError(
                "`node_query` selects no nodes."
                if request.nodes.query
                else f"the database {connection.database!r} has no nodes to select."
            )
        reader = NodeReader(connection, schema, request, ids)
        whole = Ledger(connection, schema, request.nodes, ids, guard.started)
        properties = reader.properties(whole, self._keys)
        labels = reader.labels() if request.focus or request.with_labels else {}
        focus_labels, focus = choose_focus(request.focus, labels, properties)
        self.ids = ids if focus is None else ids[focus]
        """The nodes that get an answer."""
        selection = replace(request.nodes, also_labels=() if focus is None else focus_labels)
        self._ledger = Ledger(connection, schema, selection, self.ids, guard.started)
        previous = self._ledger.require_own(destination, request.threads) if destination else {}
        self._key_values = self._evaluate(self.ids, self._keys.expressions, "Reading keys")
        if request.key_property:
            require_key(self._key_values[0], request.key_property)
        if destination and schema.clustered:
            self._require_keys("on a cluster, node ids can change hands during a run")
        self.graph = replace(
            relationships.pull(connection, schema, request, ids),
            properties=properties,
            labels=labels,
            focus=focus,
            focus_labels=focus_labels,
            paths=paths.pull(connection, request.workload, relationships.Numbering(ids).number)
            if request.workload
            else None,
            previous=previous,
        )
        self.require_stable_ids()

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
        if sufficient:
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
        lost = "the server ended the transaction that kept node ids stable"
        if not trust_ids:
            self._require_keys(lost)
        if time.monotonic() - self._opened > _RECHECK_SECONDS:
            self._ledger.require_own(destination, self._request.threads)
        self._ledger.claim(destination, answer, notes)
        try:
            reached = self._write(values, wanted, trust_ids)
        except _GuardLostError:
            self._require_keys(lost)
            reached = self._write(values, wanted, trust_ids=False)
        if len(wanted) == len(self.ids) and not reached:
            raise GPartError("none of the nodes that were read is still there. Run again.")
        self._ledger.finish()
        return Written(properties=reached * len(values), missed_nodes=len(wanted) - reached)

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

    def _check_names(self) -> None:
        request, schema = self._request, self._schema
        schema.require_labels(request.nodes.labels)
        schema.require_labels(request.focus.labels if request.focus else ())
        schema.require_labels(request.with_labels)
        schema.require_types(request.relationship_types)
        schema.require_properties([*request.properties, *request.excluded])
        schema.require_properties(filter(None, [request.key_property]))
        schema.require_properties(filter(None, [request.weight_property]), holder="relationship")
        queries = [*filter(None, [request.nodes.query, request.relationship_query])]
        queries += [text for text, _ in request.workload]
        for name in self._destination.properties.values() if self._destination else ():
            in_query = any(cypher.mentions_property(query, name) for query in queries)
            if in_query or name in (
                *request.properties,
                *request.optional_properties,
                *self._keys.names,
            ):
                raise UsageError(
                    f"this run reads {name!r}, so it cannot also write it. "
                    "Write to another property."
                )

    def _evaluate(self, ids: Integers, expressions: list[str], description: str) -> list[Column]:
        threads = self._request.threads
        return nodes.evaluate(self._connection, ids, expressions, description, threads)

    def _require_keys(self, reason: str) -> None:
        if not self._keys.cover(self._key_values):
            raise (DatabaseError if self._schema.clustered else UnreachableError)(
                f"{reason}, and not every node has a unique key to check instead. "
                "Add a uniqueness constraint, or name a `key_property`."
            )
