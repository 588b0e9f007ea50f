"""Running read queries on a set of shards, with the source's rows as of the export, or an error."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import neo4j

from gpart_neo4j.errors import RefusedError, UnreachableError, UsageError, unknown_name
from gpart_neo4j.graph.entities import MARK_LABELS, MARK_PROPERTIES
from gpart_neo4j.operations.shard.routing import MAX_BORROWED
from gpart_neo4j.operations.shard.routing.call import Call, Route
from gpart_neo4j.operations.shard.routing.deployment import Deployment, Inspector
from gpart_neo4j.operations.shard.routing.directory import Directory
from gpart_neo4j.operations.shard.routing.survey import Survey, Surveyor
from gpart_neo4j.stores.neo4j.driver.connection import Connection, Reply
from gpart_neo4j.stores.neo4j.reach import reach_of
from gpart_neo4j.stores.neo4j.reach.query_text import QueryText, with_parameters
from gpart_neo4j.stores.neo4j.shards.gaps import GapProbe
from gpart_neo4j.stores.neo4j.shards.loaded import ShardChangedError

_MAX_ROUTES = 1_000
_ATTEMPTS = 3


class Answer(neo4j.EagerResult):
    """The driver's `records`, `summary` and `keys`, and how many shards it took to get them."""

    shard: int
    """The shard that ran the query."""
    shard_count: int
    """That shard, and the others that lent it something."""

    @classmethod
    def of(cls, reply: Reply, shard: int, shard_count: int) -> Self:
        for node in reply.nodes:
            # The driver has no public way to change a node, or to build a path of other nodes.
            node._labels -= MARK_LABELS
            for name in MARK_PROPERTIES:
                node._properties.pop(name, None)
        answer = cls(reply.records, reply.summary, reply.keys)
        answer.shard, answer.shard_count = shard, shard_count
        return answer


class _Routes:
    """All that is known of one deployment. It is dropped as a whole when a shard changes."""

    def __init__(self, deployment: Deployment, surveyor: Surveyor) -> None:
        self.deployment, self.directory = deployment, Directory(deployment.shards)
        self._routes: dict[str, Route] = {}
        self._surveyor = surveyor

    def route(self, query: str, parameters: Mapping[str, Any]) -> tuple[Route, Mapping[str, Any]]:
        """The query's route, and its literals. Queries that differ only in those share a route."""
        if route := self._routes.get(query):
            return route, route.reach.literals
        general, literals = with_parameters(query)
        if route := self._routes.get(general):
            return route, literals
        reach = reach_of(self.deployment.shards[0].connection, query, parameters)
        self.deployment.require_exported(reach)
        shards, labels = self.deployment.shards, self.deployment.export.labels
        route = Route(reach, GapProbe(reach, labels), Survey(reach, shards, labels, self._surveyor))
        if len(self._routes) > _MAX_ROUTES:
            self._routes = {}
        # A server may plan for the label that a parameter names, and then the plan serves no other.
        if not QueryText(query).has_dynamic_names:
            self._routes |= dict.fromkeys([query, general] if reach.literals else [query], route)
        return route, reach.literals


class Router:
    """Sends each query to one of the shards behind `connections`. Threads may share it."""

    def __init__(self, connections: Sequence[Connection], max_borrowed: int = MAX_BORROWED) -> None:
        if not connections:
            raise UsageError("name the database of each shard.")
        if type(max_borrowed) is not int or max_borrowed < 0:
            raise UsageError("`max_borrowed` must be a whole number, and not negative.")
        self._inspector, self._max_borrowed = Inspector(connections), max_borrowed
        self._lock, self._surveyor = threading.Lock(), Surveyor()
        self._routes: _Routes | None = None
        self._attempt(lambda routes: None)

    def execute(self, query: str, parameters: Mapping[str, Any]) -> Answer:
        def answer(routes: _Routes) -> Answer:
            route, literals = routes.route(query, parameters)
            if missing := sorted(route.reach.parameters - parameters.keys()):
                raise UsageError(f"the query needs the parameter {missing[0]!r}.")
            values = {**parameters, **literals}
            call = Call(routes.deployment, routes.directory, route, values, self._max_borrowed)
            return Answer.of(call.run(query, parameters), call.shard.number, len(call.shards))

        return self._attempt(answer)

    def locate(self, label: str, key: Any) -> int | None:
        def home(routes: _Routes) -> int | None:
            export, shards = routes.deployment.export, routes.deployment.shards
            if label not in export.labels:
                raise unknown_name("no exported node has the label", label, export.labels)
            homes = [shard.number for shard in shards if shard.owns(label, key)]
            if len(homes) > 1:
                raise UsageError(f"several nodes with the label {label!r} have the key {key!r}.")
            return homes[0] if homes else None

        return self._attempt(home)

    def close(self) -> None:
        """Stop reading in the background. The connections stay open."""
        self._surveyor.close()

    def _attempt[T](self, work: Callable[[_Routes], T]) -> T:
        """Do the work on checked shards. If one has changed meanwhile, check and do it again."""
        has_reconnected = False
        for _ in range(_ATTEMPTS):
            routes = self._routes
            try:
                routes = routes or self._inspect()
                return work(routes)
            except ShardChangedError:
                if self._routes is routes:
                    self._routes = None
            except UnreachableError:
                # After a restart, a server's pooled connections fail once.
                if has_reconnected:
                    raise
                has_reconnected = True
        raise RefusedError(
            "a shard keeps changing, so it is being loaded or written to. Try later."
        )

    def _inspect(self) -> _Routes:
        with self._lock:
            routes = self._routes or _Routes(self._inspector.deployment(), self._surveyor)
            self._routes = routes
            return routes
