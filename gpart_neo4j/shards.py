"""The Python interface to a graph that is deployed as shards."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpart_neo4j.operations.shard.routing import MAX_BORROWED

if TYPE_CHECKING:
    from gpart_neo4j.operations.shard.router import Answer
    from gpart_neo4j.stores.neo4j.driver.connection import Connection

# The driver's ways to choose a server, which a program may pass on. gpart makes that choice.
_IGNORED_OPTIONS = ("database_", "routing_")


class Shards:
    """Runs unchanged read queries on the shards of one export. Threads may share it.

    A query gives the source's rows as of the export, or raises an error.

    ::

        with Shards.connect([uri0, uri1, uri2], auth=("neo4j", password)) as shards:
            records, summary, keys = shards.execute_query(query, {"id": 42})
    """

    def __init__(
        self, connections: Sequence["Connection"], max_borrowed: int = MAX_BORROWED
    ) -> None:
        """Use `connect` instead."""
        from gpart_neo4j.operations.shard.router import Router

        self._connections, self._router = connections, Router(connections, max_borrowed)

    @classmethod
    def connect(
        cls, uris: Sequence[str | Path], *, auth: Any = None, max_borrowed: int = MAX_BORROWED
    ) -> Self:
        """Connect to every shard of an export, in any order, and check that they belong together.

        Name each shard as `shard_deploy` does: by a URI, which may end in /DATABASE, or by an env
        file. A query that would borrow over `max_borrowed` nodes and relationships is refused.
        """
        from gpart_neo4j.stores.neo4j.driver.address import Address
        from gpart_neo4j.stores.neo4j.driver.connection import Connection

        with ExitStack() as opened:
            connections = []
            for uri in [uris] if isinstance(uris, str | Path) else uris:
                connections.append(Connection.open(Address.of_shard(uri, auth)))
                opened.callback(connections[-1].close)
            shards = cls(connections, max_borrowed)
            opened.pop_all()
        return shards

    def execute_query(
        self, query: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> "Answer":
        """Run a read query. As with the driver, parameters may also be keyword arguments.

        Raises `RefusedError` if the shards cannot be sure to give the source's rows.
        """
        given = {**(parameters or {}), **(more.pop("parameters_", None) or {})}
        if isinstance(more.get("parameters"), Mapping):
            given |= more.pop("parameters")
        for name, value in more.items():
            if not name.endswith("_"):
                given[name] = value
            elif name not in _IGNORED_OPTIONS:
                raise TypeError(f"execute_query does not take the driver's option {name}.")
        return self._router.execute(str(query), given)

    def locate(self, label: str, key: Any) -> int | None:
        """The number of the shard that owns the node with this label and key, or `None`."""
        return self._router.locate(label, key)

    def close(self) -> None:
        self._router.close()
        for connection in self._connections:
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
