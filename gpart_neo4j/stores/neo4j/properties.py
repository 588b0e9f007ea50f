"""Pulling the properties and labels that a request asks for."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpart_neo4j.entities import GENERATED_KEY
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Bookkeeping, Column, Graph, Integers
from gpart_neo4j.stores.base import IS_KEY, Request, with_values
from gpart_neo4j.stores.neo4j import cypher, nodes, records
from gpart_neo4j.stores.neo4j.connection import Connection
from gpart_neo4j.stores.neo4j.keys import Keys
from gpart_neo4j.stores.neo4j.labels import LabelSet, NodeLabels
from gpart_neo4j.stores.neo4j.schema import Schema

_MOST_PROPERTIES = 2_000


class NodeReader:
    """Reads the nodes `ids`, which on several ranks are this one's share."""

    def __init__(
        self, connection: Connection, schema: Schema, request: Request, ids: Integers
    ) -> None:
        self._connection, self._schema, self._request, self._ids = connection, schema, request, ids

    def read(self, ledger: records.Ledger, keys: Keys, labels: NodeLabels | None) -> Graph:
        """The nodes as a graph with no relationships."""
        request, none = self._request, np.empty(0, np.int32)
        optional = [n for n in request.optional_properties if n in self._schema.property_keys]
        names, bookkeeping, masks = [*request.properties, *optional], {}, {}
        if labels:
            masks = {n: labels.having(n) for n in request.team.union(chain(*labels.in_use()))}
        if labels and request.focus:
            found, known = self._discovered(), self._bookkeeping(keys)
            bookkeeping = {name: known[name] for name in (*names, *found) if name in known}
            names += [name for name in found if self._is_data(labels, known.get(name, ()))]
        return Graph(
            len(self._ids),
            none,
            none,
            properties=self._properties(list(dict.fromkeys(names)), ledger),
            labels=masks,
            bookkeeping=bookkeeping,
        )

    def _properties(self, names: list[str], ledger: records.Ledger) -> dict[str, Column]:
        if not names:
            return {}
        versions = ledger.finished_versions(names)
        pulled = nodes.evaluate(
            self._connection,
            self._ids,
            [f"n.{cypher.quote(name)}" for name in names],
            "Reading properties",
            self._request.threads,
        )
        if ledger.finished_versions(names) != versions:
            raise GPartError("another run rewrote a property while this one read it. Run again.")
        found = dict(zip(names, map(nodes.as_plain, pulled), strict=True))
        return with_values(found, self._request, self._schema.property_keys)

    def _discovered(self) -> list[str]:
        request = self._request
        if request.all_but is None:
            return []
        names = request.team.union(
            nodes.property_names(self._connection, self._ids, request.threads)
        )
        if len(names) > _MOST_PROPERTIES:
            raise UsageError(
                f"the nodes have {len(names):,} different properties, over {_MOST_PROPERTIES:,}. "
                "Name the `feature_properties`."
            )
        return [name for name in names if name not in request.all_but]

    def _bookkeeping(self, keys: Keys) -> dict[str, list[Bookkeeping]]:
        known = defaultdict(list, {GENERATED_KEY: [Bookkeeping((), IS_KEY)]})
        for labels, name in keys.rules:
            known[name] += [Bookkeeping(own, IS_KEY) for own in _each(labels)]
        for record in records.read(self._connection):
            reason = f"gpart's {record.operation} wrote it"
            labels = record.nodes.also_labels or record.nodes.labels
            known[record.property] += [Bookkeeping(own, reason) for own in _each(labels)]
        return dict(known)

    def _is_data(self, labels: NodeLabels, uses: Sequence[Bookkeeping]) -> bool:
        """Whether a property with these `uses` could be anything else on some node."""
        free = (not any({*use.labels} <= {*own} for use in uses) for own in labels.in_use())
        return not uses or self._request.team.any(any(free))


def _each(labels: Sequence[str]) -> list[LabelSet]:
    """The nodes with any of `labels`, or all for none, as sets of labels that a node has all of."""
    return [(name,) for name in labels] or [()]
