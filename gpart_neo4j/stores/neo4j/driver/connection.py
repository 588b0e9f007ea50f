"""The one place that talks to the driver: sessions, retries, chunks and errors."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any, NamedTuple

import neo4j
import neo4j.graph
from neo4j import exceptions

from gpart_neo4j.errors import DatabaseError, GPartError, UnreachableError, UsageError
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver.address import Address
from gpart_neo4j.stores.neo4j.driver.chunks import Chunk, ChunkRunner, Transaction

_CONNECT_SECONDS = 5
# Aura closes a connection that has been idle for an hour.
_CONNECTION_SECONDS = 50 * 60
_MAX_THREADS = 8


def rows(tx: Transaction, query: str, **parameters: Any) -> list[neo4j.Record]:
    return list(tx.run(query, parameters))


class Reply(NamedTuple):
    """The whole result of a query."""

    records: list[neo4j.Record]
    summary: neo4j.ResultSummary
    keys: list[str]
    nodes: list[neo4j.graph.Node]
    """Every node that the records hold, however deeply."""
    bookmark: frozenset[str] = frozenset()
    """The database's state when the query ended. It changes with every committed write."""

    @classmethod
    def of(cls, result: neo4j.Result) -> "Reply":
        keys, records = list(result.keys()), list(result)
        nodes = list(result.graph().nodes)
        return cls(records, result.consume(), keys, nodes)


class Connection:
    """One database behind a driver. It closes the driver only if it opened it."""

    def __init__(self, driver: neo4j.Driver, database: str | None = None) -> None:
        self._driver = driver
        self._owns_driver = False
        self._fence: Callable[[Transaction], None] = lambda tx: None
        self.allows_queries = True
        """Whether Cypher that a user wrote may run."""
        self.job: str | None = None
        """The id of the job that this connection serves, which is the same in every attempt."""
        self.database = database
        # Outside a transaction function, so that a wrong address is not retried for 30 seconds.
        with self.session() as session:
            found = session.run("CALL db.info() YIELD name")
            self.stored_name: str = found.single(strict=True)["name"]
            """The database's name on its own server, which an alias hides."""
            # Behind a remote alias, that name may belong to another database on this server.
            self.database = database or found.consume().database

    @classmethod
    def open(cls, address: Address) -> "Connection":
        try:
            driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=address.auth,
                connection_timeout=_CONNECT_SECONDS,
                max_connection_lifetime=_CONNECTION_SECONDS,
                telemetry_disabled=True,
            )
        except (exceptions.ConfigurationError, ValueError) as error:
            raise UsageError(
                f"{address.uri!r} is not a Neo4j URI. One looks like neo4j://host:7687."
            ) from error
        try:
            connection = cls(driver, address.database)
        except GPartError as error:
            driver.close()
            if isinstance(error.__cause__, exceptions.DriverError):
                raise UnreachableError(
                    f"no Neo4j answers at {address.uri}. Check the address, "
                    "or run one here with: gpart server start"
                ) from error.__cause__
            raise
        connection._owns_driver = True
        return connection

    def for_job(
        self, fence: Callable[[Transaction], None], allows_queries: bool, job: str | None = None
    ) -> "Connection":
        """Copy the connection for a job. Each write calls `fence`, which may veto its commit."""
        own = copy(self)
        own._fence, own.allows_queries, own._owns_driver = fence, allows_queries, False
        own.job = job
        return own

    def close(self) -> None:
        if self._owns_driver:
            self._driver.close()

    @contextmanager
    def session(self, write: bool = False) -> Iterator[neo4j.Session]:
        """A session that sees this connection's earlier writes, and raises gpart's errors."""
        try:
            with self._driver.session(
                database=self.database,
                default_access_mode=neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
                bookmark_manager=self._driver.execute_query_bookmark_manager,
                notifications_min_severity="OFF",
                fetch_size=20_000,
            ) as session:
                yield session
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            raise self._explain(error) from error

    def transact[T](
        self, work: Callable[[Transaction], T], write: bool = False, tag: str = ""
    ) -> T:
        """Run `work` in a transaction. The driver may call it again, so it must be repeatable."""

        @neo4j.unit_of_work(metadata={"app": "gpart", "tag": tag})
        def fenced(tx: neo4j.ManagedTransaction) -> T:
            result = work(tx)
            self._fence(tx)
            return result

        with self.session(write) as session:
            return session.execute_write(fenced) if write else session.execute_read(work)

    def read(self, query: str, **parameters: Any) -> list[neo4j.Record]:
        """Run a read query. It takes one round trip, where a transaction function takes three."""
        with self.session() as session:
            try:
                return list(session.run(neo4j.Query(query, {"app": "gpart"}), parameters))
            except (exceptions.Neo4jError, exceptions.DriverError) as error:
                if not error.is_retryable():
                    raise
        return self.transact(lambda tx: rows(tx, query, **parameters))

    def write(self, query: str, **parameters: Any) -> list[neo4j.Record]:
        return self.transact(lambda tx: rows(tx, query, **parameters), write=True)

    def value(self, query: str, **parameters: Any) -> Any:
        """Read a query that returns one value."""
        return self.read(query, **parameters)[0][0]

    def run(self, query: str, parameters: Mapping[str, Any]) -> "Reply":
        """Run a read query in one round trip. It is not retried, and waits for no bookmark."""
        with self.bare_session(neo4j.READ_ACCESS) as session:
            reply = Reply.of(session.run(query, dict(parameters)))
            return reply._replace(bookmark=session.last_bookmarks().raw_values)

    @contextmanager
    def bare_session(self, access_mode: str) -> Iterator[neo4j.Session]:
        """A session for users' queries, in which a wrong statement is a `UsageError`."""
        try:
            with self._driver.session(
                database=self.database,
                default_access_mode=access_mode,
                notifications_min_severity="OFF",
                fetch_size=-1,
            ) as session:
                yield session
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            if isinstance(error, exceptions.ClientError) and ".Statement." in str(error.code):
                raise UsageError(f"the query failed: {first_line(error)}") from error
            raise self._explain(error) from error

    def database_id(self) -> str:
        """The id that tells this database from others, under any name. A copy has the same."""
        return str(self.value("CALL db.info() YIELD id RETURN id"))

    def in_chunks[C: Chunk, T](
        self,
        description: str,
        work: Callable[[Transaction, C], T],
        chunks: Sequence[C],
        threads: int = 1,
        write: bool = False,
    ) -> list[T]:
        """Run `work` on each chunk, in order, halving those that are too much for the server."""
        tag = uuid.uuid4().hex
        runner = ChunkRunner(work, lambda own: self.transact(own, write, tag))
        results: list[T] = []
        with (
            progress.stage(description, len(chunks)) as advance,
            ThreadPoolExecutor(min(threads, _MAX_THREADS)) as pool,
        ):
            try:
                for done in pool.map(runner.run, chunks):
                    results += done
                    advance(1)
            except KeyboardInterrupt:
                runner.is_cancelled = True
                if write:
                    self._terminate(tag)
                raise
        return results

    def stream[C: Chunk, T](
        self, work: Callable[[Transaction, C], T], chunks: Iterable[C], threads: int
    ) -> Iterator[T]:
        """Read as `in_chunks` does, but yield each result while only a few more are under way."""
        runner, pending = ChunkRunner(work, self.transact), deque[Future[list[T]]]()
        with ThreadPoolExecutor(threads) as pool:
            try:
                for chunk in chunks:
                    pending.append(pool.submit(runner.run, chunk))
                    if len(pending) > threads:
                        yield from pending.popleft().result()
                while pending:
                    yield from pending.popleft().result()
            finally:
                runner.is_cancelled = True

    def _terminate(self, tag: str) -> None:
        """End the tagged transactions. One that waits for a lock would keep the process alive."""
        with suppress(GPartError), self.session(write=True) as session:
            session.run(
                "SHOW TRANSACTIONS YIELD transactionId AS own, metaData WHERE metaData.tag = $tag"
                " TERMINATE TRANSACTIONS own YIELD message RETURN count(message)",
                tag=tag,
            ).consume()

    def _explain(self, error: exceptions.Neo4jError | exceptions.DriverError) -> GPartError:
        if isinstance(error, exceptions.DriverError | exceptions.DatabaseUnavailable):
            return UnreachableError("the connection to Neo4j failed. Check that the server is up.")
        match error.code:
            case "Neo.ClientError.Security.Unauthorized":
                return DatabaseError(
                    "Neo4j refused the username or password. Check NEO4J_USERNAME and "
                    "NEO4J_PASSWORD."
                )
            case "Neo.ClientError.Database.DatabaseNotFound":
                return UsageError(f"the server has no database named {self.database!r}.")
        return DatabaseError(f"Neo4j answered: {first_line(error)}")


def first_line(error: exceptions.Neo4jError) -> str:
    return (error.message or str(error.code)).strip().splitlines()[0]
