"""Pulling a selected subgraph from Neo4j, one piece at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import DatabaseError
from gpart_neo4j.graph import Column, Graph, Integers, Mask, columns
from gpart_neo4j.graph.entities import NODE_ID
from gpart_neo4j.graph.workload import Workload
from gpart_neo4j.stores.checks import require_key
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.written import Identities
from gpart_neo4j.stores.neo4j.read import nodes, relationships
from gpart_neo4j.stores.neo4j.read.keys import NO_KEY, KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.read.properties import NodeReader
from gpart_neo4j.stores.neo4j.read.selection import Selection
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import Destination
from gpart_neo4j.stores.targets import with_targets


@dataclass(frozen=True)
class Neo4jReader:
    """The `Reader` of a selection's nodes, whose ids `guard` keeps stable.

    Their keys and labels are read when they are first used, which may be never.
    """

    connection: Connection
    guard: Guard
    request: Request
    selection: Selection

    @classmethod
    def open(
        cls,
        connection: Connection,
        guard: Guard,
        request: Request,
        destination: Destination | None = None,
    ) -> "Neo4jReader":
        reader = cls(connection, guard, request, Selection.of(connection, request, destination))
        if destination and reader.selection.schema.clustered:
            _ = reader.keyed  # No guard keeps ids stable there, so the keys must follow at once.
        return reader

    @cached_property
    def ids(self) -> Integers:
        return self.selection.ownership.local_rows(self.selection.ids)

    @cached_property
    def keyed(self) -> KeyedNodes:
        keys = self.selection.keys
        keyed = KeyedNodes.read(self.connection, self.ids, keys, self.request.threads)
        if keyed.values:
            self.guard.require_holding()
        return keyed

    @cached_property
    def labels(self) -> NodeLabels:
        schema = self.selection.schema
        return NodeLabels.read(self.connection, schema, self.ids, self.request.threads)

    @cached_property
    def provenance(self) -> ProvenanceReader:
        schema, threads = self.selection.schema, self.request.threads
        return ProvenanceReader.with_known_nodes(
            self.connection, schema, threads, lambda: Identities.of(self.keyed, self.labels)
        )

    def nodes(self) -> LocalGraph:
        request, selection, ownership = self.request, self.selection, self.selection.ownership
        graph = NodeReader(self.provenance, request, self.ids).read(
            selection.keys, self.labels if request.needs_labels else None
        )
        graph, extra = replace(graph, ownership=ownership), selection.schema.extra_labels
        graph = with_targets(graph, request.targets, selection.is_context, extra)
        if request.key_property:
            self._require_key(request.key_property, graph.targets)
        if request.targets:
            digests = self.keyed.digests
            graph = replace(
                graph,
                relationship_keys=selection.schema.relationship_keys,
                key_digest=np.where(digests == NO_KEY, self.ids, digests),
            )
        if request.with_stored and (query := request.relationship_query):
            named = (*(own for own in selection.schema.types if cypher.mentions(query, own)),)
            plain = Request(request.nodes, relationship_types=named, threads=request.threads)
            graph = replace(graph, stored=self._pull(plain))
        return graph

    def relationships(self) -> Graph:
        return self._pull(self.request)

    def workload(self, graph: Graph) -> Workload | None:
        if not self.request.workload:
            return None
        from gpart_neo4j.stores.neo4j.read import workload  # It loads SciPy, which is slow.

        return workload.pull(self.connection, self.request, graph, self.selection.ids)

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        keyed, request = self.keyed[rows], self.request
        named, are_sufficient = keyed.identifiers()
        if not request.comm.any(not are_sufficient):
            return named
        (element_ids,) = nodes.evaluate(
            self.connection, keyed.ids, ["elementId(n)"], "Reading element ids", request.threads
        )
        if not self.guard.holds():
            raise DatabaseError(
                "the server ended the run's transaction, so its nodes can no longer be named. "
                "Run again, or name a `key_property`."
            )
        return named | {NODE_ID: element_ids}

    def require_stable_ids(self) -> None:
        self.guard.require_holding()

    def _pull(self, request: Request) -> Graph:
        schema, selected = self.selection.schema, self.selection.ids
        return relationships.pull(self.connection, schema, request, selected, self.ids)

    def _require_key(self, name: str, targets: Mask | None) -> None:
        """Refuse a key that does not tell the target nodes apart. A deleted node needs none."""
        keyed = self.keyed if targets is None else self.keyed[targets]
        given = keyed.values[0]
        exists = columns.present(given) | keyed.is_keyless
        require_key(np.concatenate(self.request.comm.all_gather(given[exists])), name)
