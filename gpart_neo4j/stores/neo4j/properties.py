"""Pulling the properties and labels that a request asks for."""

import numpy as np

from gpart_neo4j.entities import GENERATED_KEY
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Column, Integers, Mask
from gpart_neo4j.stores.base import Request, with_values
from gpart_neo4j.stores.neo4j import cypher, nodes, records
from gpart_neo4j.stores.neo4j.connection import Connection
from gpart_neo4j.stores.neo4j.keys import Keys
from gpart_neo4j.stores.neo4j.schema import Schema

_MOST_PROPERTIES = 2_000


class NodeReader:
    def __init__(
        self, connection: Connection, schema: Schema, request: Request, ids: Integers
    ) -> None:
        self._connection, self._schema, self._request, self._ids = connection, schema, request, ids

    def properties(self, ledger: records.Ledger, keys: Keys) -> dict[str, Column]:
        request = self._request
        optional = [n for n in request.optional_properties if n in self._schema.property_keys]
        names = list(dict.fromkeys([*request.properties, *optional, *self._discovered(keys)]))
        if not names:
            return {}
        versions = ledger.finished_versions(names)
        pulled = self._evaluate([f"n.{cypher.quote(name)}" for name in names], "Reading properties")
        if ledger.finished_versions(names) != versions:
            raise GPartError("another run rewrote a property while this one read it. Run again.")
        found = dict(zip(names, map(nodes.as_plain, pulled), strict=True))
        return with_values(found, request, self._schema.property_keys)

    def labels(self) -> dict[str, Mask]:
        (held,) = self._evaluate(["labels(n)"], "Reading labels")
        number: dict[tuple[str, ...], int] = {}
        kind = np.array([number.setdefault(tuple(row or ()), len(number)) for row in held])
        names = self._request.team.union(set().union(*number))
        return {name: np.array([name in labels for labels in number])[kind] for name in names}

    def _discovered(self, keys: Keys) -> list[str]:
        request = self._request
        if request.all_but is None:
            return []
        written = [record.property for record in records.read(self._connection)]
        skipped = {*request.all_but, *keys.names, *written, GENERATED_KEY}
        names = request.team.union(
            nodes.property_names(self._connection, self._ids, request.threads)
        )
        if len(names) > _MOST_PROPERTIES:
            raise UsageError(
                f"the nodes have {len(names):,} different properties, over {_MOST_PROPERTIES:,}. "
                "Name the `feature_properties`."
            )
        return [name for name in names if name not in skipped]

    def _evaluate(self, expressions: list[str], description: str) -> list[Column]:
        threads = self._request.threads
        return nodes.evaluate(self._connection, self._ids, expressions, description, threads)
