"""Access by key and by node to the selected graph in Neo4j, with no scan of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpart_neo4j.distributed.ownership import ALL_NODES
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.masking import RelationshipPattern
from gpart_neo4j.graph import Integers
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.checks import selected_types
from gpart_neo4j.stores.neighbourhood import keys
from gpart_neo4j.stores.neighbourhood.search import Ends
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes, relationships, sizing
from gpart_neo4j.stores.neo4j.read.keys import key_expressions
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.read.selection import Selection, checked_keys, checked_schema
from gpart_neo4j.stores.request import NO_TYPE, NodeSelection, Request
from gpart_neo4j.stores.results import Destination

# The subquery keeps the planner from starting at the relationships, which would scan them.
_EACH = "UNWIND range(0, size($ids) - 1) AS i CALL (i) { MATCH (a) WHERE id(a) = $ids[i] RETURN a }"
_ARROWS = ("(a)-[{}]->({})", "(a)<-[{}]-({})")
_SCANNED_FOR_SAMPLE = 50_000


@dataclass(frozen=True)
class Neo4jIndex:
    """The `GraphIndex` of a database, whose ids `guard` keeps stable."""

    connection: Connection
    guard: Guard
    request: Request
    schema: Schema
    key_rules: KeyRules

    @classmethod
    def open(
        cls, connection: Connection, guard: Guard, request: Request, destination: Destination | None
    ) -> "Neo4jIndex":
        schema = checked_schema(connection, request)
        return cls(connection, guard, request, schema, checked_keys(schema, request, destination))

    @cached_property
    def targets(self) -> Integers:
        request, rules = self.request, self.key_rules
        if request.key_property:
            rules = KeyRules(((request.target_labels or request.nodes.labels, rules.names[0]),))
        else:
            # A node may have its constraint under another of its labels.
            rules |= self.schema.key_rules()
        if not rules.rules:
            raise UsageError(
                "`keys` needs a uniqueness constraint on the target nodes, or a `key_property`."
            )
        seeks = " UNION ".join(
            f"MATCH (n{cypher.any_of(labels)}) WHERE n.{cypher.quote(name)} IN $values RETURN n"
            for labels, name in rules.rules
        )
        found = self.connection.read(
            f"CALL () {{ {seeks} }} WITH n, {key_expressions(rules)[0]} AS key WHERE key IN $values"
            f" AND NOT n{cypher.any_of(self.schema.own_labels)} RETURN id(n), key, labels(n)",
            values=[each for key in request.nodes.keys for each in keys.spellings(key)],
        )
        name = repr(rules.names[0]) if len(rules.names) == 1 else "key"
        return np.array(keys.match(request, map(keys.Candidate._make, found), name))

    @cached_property
    def node_count(self) -> int:
        return int(self.connection.value("RETURN COUNT { () }"))

    @property
    def labels(self) -> Collection[str]:
        return self.schema.labels

    @cached_property
    def type_names(self) -> Sequence[str]:
        selected = selected_types(self.request, self.schema.types)
        return [name for name in self.schema.types if name in selected or not selected]

    def degrees(self, ids: Integers) -> Integers:
        types = cypher.any_of(self._followed or [NO_TYPE])
        query = f"{_EACH} RETURN collect(i), collect(COUNT {{ (a)-[{types}]-() }})"
        ((found, counts),) = self.connection.read(query, ids=ids.tolist())
        degree = np.zeros(len(ids), np.int64)
        degree[found] = counts
        return degree

    def ends(self, ids: Integers, limit: int | None = None) -> Ends:
        def pull(tx: Transaction, chunk: Span) -> Ends:
            own = ids[chunk.rows]
            if limit:
                return Ends.joined([*self._shortened(tx, own, limit)])
            return Ends.joined([self._list(tx, own, self._followed, way) for way in (0, 1)])

        chunks = [Span(0, len(ids))] if self._followed else []
        return Ends.joined(self.connection.in_chunks("Reading neighbours", pull, chunks))

    def sample(self, label: str | None, count: int) -> Integers:
        found = self.connection.value(
            f"MATCH (b{cypher.any_of(filter(None, [label]))}) WITH b LIMIT {_SCANNED_FOR_SAMPLE}"
            f" WHERE {self._is_selected} WITH collect(id(b)) AS ids"
            " RETURN [i IN range(0, size(ids) - 1, size(ids) / $count + 1) | ids[i]]",
            count=count,
        )
        ids, (_, selected) = np.array(found, np.int64), self._context
        return ids if selected is None else ids[np.isin(ids, selected)]

    def relationship_values(self, ids: Integers) -> dict[str, Any]:
        return relationships.values_by_id(self.connection, self.request, ids)

    def reader(self, ids: Integers | None) -> Neo4jReader:
        if ids is None:
            context, ids = self._context
            ids = nodes.select(self.connection, self.schema, context) if ids is None else ids
            ids = np.union1d(ids, self.targets)
        if len(self.targets) > 1 or not self.request.neighbourhoods:
            sizing.require_budget(self.connection, self.schema, self.request, ids)
        is_context = ~np.isin(ids, self.targets)
        selection = Selection(self.schema, self.key_rules, ids, is_context, ALL_NODES)
        return Neo4jReader(self.connection, self.guard, self.request, selection)

    def _shortened(self, tx: Transaction, ids: Integers, limit: int) -> Iterator[Ends]:
        """A node keeps its relationships by type and direction, so each has a limit of its own."""
        relations = [(name, way) for name in self._followed for way in (0, 1)]
        patterns = (_ARROWS[way].format(cypher.any_of([name]), "") for name, way in relations)
        counts = ", ".join(f"COUNT {{ {pattern} }}" for pattern in patterns)
        ((found, table),) = rows(
            tx, f"{_EACH} RETURN collect(i), collect([{counts}])", ids=ids.tolist()
        )
        degrees = np.zeros((len(ids), len(relations)))
        degrees[found] = table or 0
        for (name, way), degree in zip(relations, degrees.T, strict=True):
            if degree.any():
                ends = self._list(tx, ids[degree > 0], [name], way, limit)
                total = degree[np.searchsorted(ids, ends.node)]
                yield ends._replace(multiplicity=np.maximum(1, total / limit))

    def _list(
        self, tx: Transaction, ids: Integers, types: Sequence[str], is_incoming: int, limit: int = 0
    ) -> Ends:
        """The nodes' relationships in one direction, as two packed lists."""
        match = f"MATCH {_ARROWS[is_incoming].format(f'r{cypher.any_of(types)}', 'b')}"
        if limit:
            match = f"CALL (a) {{ {match} RETURN r, b LIMIT $limit }} WITH *"
        type_code = "$codes[type(r)]" if len(types) > 1 else "$codes[$first]"
        ((packed, relationship),) = rows(
            tx,
            f"{_EACH} {match} WHERE {self._is_followed} RETURN"
            f" collect((id(b) * $count + i) * $types + {type_code}), collect(id(r))",
            ids=ids.tolist(),
            count=len(ids),
            types=len(self.type_names),
            codes={name: code for code, name in enumerate(self.type_names)},
            first=types[0],
            limit=limit,
        )
        pair, code = np.divmod(np.array(packed, np.int64), len(self.type_names))
        other, row = np.divmod(pair, len(ids))
        found = (ids[row], other, np.array(relationship, np.int64), 2 * code + is_incoming)
        _, selected = self._context
        keep = slice(None) if selected is None else np.isin(other, selected)
        return Ends._make(own[keep] for own in (*found, np.ones(len(row))))

    @cached_property
    def _context(self) -> tuple[NodeSelection, Integers | None]:
        """The selection that surrounds the targets and, if it has a query, its nodes."""
        *queries, last = self.request.context or [NodeSelection(self.request.nodes.labels)]
        for selection in queries:
            ids = nodes.select(self.connection, self.schema, selection)
            if np.isin(self.targets, ids).all():
                return selection, ids
        return last, None

    @cached_property
    def _hidden(self) -> Sequence[RelationshipPattern]:
        wanted = self.request.neighbourhoods
        return wanted.hidden(self.type_names) if wanted else ()

    @cached_property
    def _followed(self) -> list[str]:
        everywhere = {own.type for own in self._hidden if not (own.label or own.other_label)}
        return [name for name in self.type_names if everywhere.isdisjoint([name, None])]

    @cached_property
    def _is_selected(self) -> str:
        """Cypher that tests the node `b`."""
        if labels := self._context[0].labels:
            return f"b{cypher.any_of(labels)}"
        return f"NOT b{cypher.any_of(self.schema.own_labels)}"

    @cached_property
    def _is_followed(self) -> str:
        """Cypher that tests the relationship `r` between `a` and `b`."""

        def having(name: str, label: str | None) -> str:
            return f"{name}{cypher.any_of([label])}" if label else "true"

        tests = [
            f"NOT ({having('r', own.type)} AND {having(a, own.label)}"
            f" AND {having(b, own.other_label)})"
            for own in self._hidden
            if own.label or own.other_label
            for a, b in ("ab", "ba")
        ]
        return " AND ".join([self._is_selected if self._joins_others else "true", *tests])

    @cached_property
    def _joins_others(self) -> bool:
        """Whether a relationship might lead out of the selection. The count store tells at once.

        If none can, the neighbours' labels need not be fetched.
        """
        if self._context[0].labels:
            return True
        own = [cypher.any_of([name]) for name in self.schema.own_labels]
        counts = " + ".join(
            f"COUNT {{ ({name})-->() }} + COUNT {{ ({name})<--() }}" for name in own
        )
        return bool(self.connection.value(f"RETURN {counts}"))
