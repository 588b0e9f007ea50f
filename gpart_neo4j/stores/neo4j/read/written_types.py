"""Keeping the relationships that gpart predicted out of the graph that later runs read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import Destination

_REASON = (
    "gpart predicted the relationships of this type, so they are not data. Name it in "
    "`relationship_types` to read them"
)
# A relationship pattern that names no type, such as `(a)-->(b)`, `(a)-[r*2]-(b)` or `[:!A]`.
_ANY_TYPE = re.compile(r"\)\s*<?-\s*(\[\s*\w*\s*([]*{]|:\s*[!%]|(?i:WHERE)\b)|-)")


class _Written(NamedTuple):
    """What every rank needs to know of a record."""

    name: str
    token: str
    refusal: str | None
    """Why the type cannot be read, if it is only partly written."""

    @classmethod
    def of(cls, record: Record) -> "_Written":
        refusal = str(records.partly_written(record)) if record.state == "unfinished" else None
        return cls(record.property, record.token, refusal)


@dataclass(frozen=True)
class WrittenTypes:
    """The relationship types that have a record, as one request meets them."""

    connection: Connection
    request: Request
    found: Sequence[_Written]

    @classmethod
    def read(cls, connection: Connection, request: Request) -> "WrittenTypes":
        """Collective."""
        found = request.comm.broadcast(lambda: [*map(_Written.of, records.of_links(connection))])
        return cls(connection, request, [*map(_Written._make, found)])

    @property
    def left_out(self) -> dict[str, str]:
        """The types that are hidden although the request would select them, with the reason."""
        request = self.request
        if request.relationship_types or request.relationship_query or request.with_predicted:
            return {}
        return {r.name: _REASON for r in self.found if r.name not in request.excluded_types}

    def hiding(self) -> Request:
        """The request, without those types. A type may have a record and no relationships."""
        request, hidden = self.request, self.left_out
        return replace(
            request,
            excluded_types=(*request.excluded_types, *hidden),
            inherited=request.inherited.union(hidden),
        )

    def require_readable(self, destination: Destination | None) -> None:
        """Refuse to read a type that is partly written, that the run writes, or unawares."""
        if destination and (name := destination.relationship_type) and self._reads(name):
            raise UsageError(
                f"this run reads the type {name!r}, so it cannot also write it. Choose another "
                "`write_relationship_type`."
            )
        for record in self.found:
            if record.refusal and self._reads(record.name):
                raise GPartError(record.refusal)
        written = [record.name for record in self.found]
        written += filter(None, [destination.relationship_type] if destination else ())
        unnamed = [name for name in written if not self._reads(name)]
        if unnamed and _ANY_TYPE.search(self.request.relationship_query or ""):
            raise UsageError(
                "`relationship_query` follows relationships of any type, so it would read "
                f"{unnamed[0]!r}, which gpart predicts. Name the types in its patterns."
            )

    def require_unchanged(self) -> None:
        """Collective. Refuse a graph that was read while a run wrote a type that it may hold."""
        request, known = self.request, {record.token for record in self.found}
        reads_all = not (request.relationship_types or request.relationship_query)
        hidden = self.hiding().excluded_types
        for record in WrittenTypes.read(self.connection, request).found:
            name = record.name
            if record.token not in known and (self._reads(name) or (reads_all and not hidden)):
                raise GPartError(f"another run wrote {name!r} while this one read it. Run again.")

    def _reads(self, name: str) -> bool:
        """Whether the request asks for this type by name, or for all without exception."""
        request = self.request
        if query := request.relationship_query:
            return cypher.mentions(query, name)
        is_named = request.with_predicted or name in request.relationship_types
        return is_named and name not in request.excluded_types
