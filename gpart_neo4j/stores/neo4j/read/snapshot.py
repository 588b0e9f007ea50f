"""A subgraph that has been pulled, and the way back to its nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import DatabaseError, UnreachableError
from gpart_neo4j.graph import Column, columns
from gpart_neo4j.stores.base import Destination, Notes, Request, Written, require_key
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.written import Identities, identifier
from gpart_neo4j.stores.neo4j.read import nodes, paths, relationships
from gpart_neo4j.stores.neo4j.read.keys import NO_KEY, KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.read.properties import NodeReader
from gpart_neo4j.stores.neo4j.read.selection import Selection
from gpart_neo4j.stores.neo4j.read.targets import choose_targets
from gpart_neo4j.stores.neo4j.write.result_writer import ResultWriter, Targets


class Neo4jSnapshot:
    def __init__(
        self,
        connection: Connection,
        guard: Guard,
        request: Request,
        destination: Destination | None,
    ) -> None:
        self._connection, self._guard, self._request = connection, guard, request
        # This also makes the ranks wait until every guard is open, before any id is read.
        started = request.comm.broadcast(lambda: guard.started)
        selection = Selection.of(connection, request, destination)
        ids, labels = selection.ownership.local_rows(selection.ids), None
        self._keyed = KeyedNodes.read(connection, ids, selection.keys, request.threads)
        if request.targets or request.with_labels or destination:
            labels = NodeLabels.read(connection, selection.schema, ids, request.threads)
        provenance = self._provenance(selection, labels)
        found = self._read_nodes(selection, provenance, labels)
        self._answered = self._keyed if found.targets is None else self._keyed[found.targets]
        self.ids = self._answered.ids
        """The nodes that get an answer."""
        self._require_named_key()
        self._writer = None
        if destination:
            targets = self._targets(selection, found)
            self._writer = ResultWriter(provenance, guard, started, destination, targets)
            found = replace(found, previous=self._writer.inspect())
        self.graph = replace(found, **self._read_structure(selection))
        self.require_stable_ids()

    def require_stable_ids(self) -> None:
        if not self._guard.holds():
            raise UnreachableError(
                "the server ended the run's transaction during the read. Run again."
            )

    def identifiers(self, context_too: bool = False) -> dict[str, Column]:
        keyed, request = self._keyed if context_too else self._answered, self._request
        named, sufficient = keyed.identifiers()
        if not request.comm.any(not sufficient):
            return named
        (element_ids,) = nodes.evaluate(
            self._connection, keyed.ids, ["elementId(n)"], "Reading element ids", request.threads
        )
        if not self._guard.holds():
            raise DatabaseError(
                "the server ended the run's transaction, so its nodes can no longer be named. "
                "Run again, or name a `key_property`."
            )
        return named | {"nodeId": element_ids}

    def write(self, answer: Mapping[str, Column], notes: Notes) -> Written:
        return self._writer.write(answer, notes) if self._writer else Written()

    def _read_nodes(
        self, selection: Selection, provenance: ProvenanceReader, labels: NodeLabels | None
    ) -> LocalGraph:
        request, ownership, ids = self._request, selection.ownership, self._keyed.ids
        reader = NodeReader(provenance, request, ids)
        found = reader.read(
            selection.keys, labels if request.targets or request.with_labels else None
        )
        target_labels, focus = choose_targets(
            request.targets, found.labels, found.properties, ownership
        )
        if selection.is_context.any():
            focus = ~ownership.local_rows(selection.is_context) & (True if focus is None else focus)
        if request.targets:
            digests = self._keyed.digests
            found = replace(found, key_digest=np.where(digests == NO_KEY, ids, digests))
        return replace(found, targets=focus, target_labels=target_labels, ownership=ownership)

    def _read_structure(self, selection: Selection) -> dict[str, Any]:
        connection, request, ids = self._connection, self._request, selection.ids
        pulled = relationships.pull(connection, selection.schema, request, ids, self._keyed.ids)
        own = LocalGraph.of(pulled, selection.ownership)
        fields = own.relationships() | {"type_names": own.type_names, "halo": own.halo}
        if request.workload:
            number = relationships.Numbering(ids).number
            fields["paths"] = paths.pull(connection, request.workload, number)
        return fields

    def _require_named_key(self) -> None:
        """A node that is gone needs none."""
        if name := self._request.key_property:
            given = self._answered.values[0]
            exists = columns.present(given) | self._answered.is_keyless
            require_key(np.concatenate(self._request.comm.all_gather(given[exists])), name)

    def _provenance(self, selection: Selection, labels: NodeLabels | None) -> ProvenanceReader:
        keyed, threads = self._keyed, self._request.threads
        known = Identities(keyed.ids, keyed.keys, keyed.digests, labels) if labels else None
        identify = identifier(self._connection, selection.schema, threads, known)
        return ProvenanceReader(self._connection, selection.schema, identify, threads)

    def _targets(self, selection: Selection, found: LocalGraph) -> Targets:
        is_target = selection.ownership.all_gather(found.target_mask)
        target_labels = () if found.targets is None else found.target_labels
        return Targets(
            replace(self._request.nodes, target_labels=target_labels),
            selection.ids[is_target],
            selection.ownership.among(is_target),
            self._answered,
        )
