"""The job queue, which consists of `GPartJob` and `GPartWorker` nodes.

A job goes from `queued` to `running`, and ends as `succeeded`, `failed` or `cancelled`. Whoever
changes one takes its lock first, by setting `changedAt`, and only then looks at its state: a read
without the lock can see half of a commit.

Anyone may create or edit a job in Cypher, so no query here relies on the type of a property.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.errors import SupersededError
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.cypher import JOB_LABEL, ROWS_LABEL, SHARD_LABEL, WORKER_LABEL

FORMAT_VERSION = 1
LEASE_SECONDS = 10
MAX_ATTEMPTS = 3
EVERYTHING = ""
"""Among what a job writes, this stands for all results. No property has an empty name."""
BOOKKEEPING = frozenset(
    {"operation", "config", "mode", "formatVersion", "jobId", "status", "progress", "error"}
    | {"result", "worker", "claim", "attempts", "writes"}
    | {"createdAt", "startedAt", "changedAt", "awaitedAt"}
)
"""The properties of a job node that the queue manages. All others are configuration keys."""

_MAX_ERROR_LENGTH = 2000

_LOCKED = "SET j.changedAt = datetime() WITH j"
_JOB = f"MATCH (j:{JOB_LABEL}) WHERE elementId(j) = $node {_LOCKED}"
_CLAIMED = f"{_JOB} WHERE j.claim = $claim AND j.status = 'running'"
_OPEN = "NOT coalesce(j.status, 'queued') IN ['succeeded', 'failed', 'cancelled']"
_ADMITTED = (
    "(j.jobId IS :: STRING NOT NULL AND j.createdAt IS :: ZONED DATETIME NOT NULL"
    " AND coalesce(j.status IN ['queued', 'running'], false))"
)
_ATTEMPTS = "CASE WHEN j.attempts IN range(0, 1000) THEN toInteger(j.attempts) ELSE 0 END"
_IS_JSON = "all(item IN [] + job[key] WHERE item IS :: STRING | INTEGER | FLOAT | BOOLEAN)"
_AS_TEXT = "{text: coalesce(toStringOrNull(job[key]), valueType(job[key]))}"
# The status is read first, since `JobClaim.finish` writes it last.
_READ = (
    "WITH j, coalesce(j.status, 'queued') AS status WITH j, j {.*, status} AS job"
    f" RETURN elementId(j), {_ADMITTED},"
    f" [key IN keys(job) | [key, CASE WHEN {_IS_JSON} THEN job[key] ELSE {_AS_TEXT} END]]"
)


@dataclass(frozen=True)
class NonJsonValue:
    """A date, point or the like, as text. The driver cannot hydrate all that Neo4j can store."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Job:
    """A job node, as it was when it was read."""

    node: str
    """Its element id. Unlike `jobId`, which a user may choose, no other job has it."""
    is_admitted: bool
    """Whether it is queued or running, and has been given a `jobId` and a `createdAt`."""
    properties: Mapping[str, Any]

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "Job":
        node, is_admitted, pairs = row
        values = {key: NonJsonValue(**v) if isinstance(v, dict) else v for key, v in pairs}
        return cls(node, is_admitted, values)

    @property
    def status(self) -> Any:
        return self.properties["status"]


@dataclass(frozen=True)
class JobClaim:
    """A worker's right to run one job. It lapses if the job is cancelled or taken over."""

    connection: Connection
    job: Job

    @property
    def _key(self) -> dict[str, Any]:
        return {"node": self.job.node, "claim": self.job.properties["claim"]}

    @property
    def job_identity(self) -> str:
        """An id that is the same in every attempt at this job, and that no later job shares."""
        return f"{self.job.node}@{self.job.properties['startedAt']}"

    def require(self, tx: Transaction) -> None:
        """Fail the transaction if the claim has lapsed. Otherwise lock it until the commit."""
        if not rows(tx, f"{_CLAIMED} RETURN 1", **self._key):
            raise SupersededError("the job was cancelled, or another worker took it over.")

    def update(self, **properties: Any) -> bool:
        """Change the job, and say whether the claim still held."""
        query = f"{_CLAIMED} SET j += $properties RETURN 1"
        return bool(self.connection.write(query, properties=properties, **self._key))

    def finish(self, result: str | None = None, error: str | None = None) -> bool:
        """End the job with its result or its error, and say whether the claim still held."""
        if error and len(error) > _MAX_ERROR_LENGTH:  # It may quote a value of any size.
            error = f"{error[: _MAX_ERROR_LENGTH // 2]} ... {error[-_MAX_ERROR_LENGTH // 2 :]}"
        # In two commits, so that whoever polls the status finds the outcome already there.
        self.update(result=result, error=error, progress=None)
        return self.update(status="failed" if result is None else "succeeded")

    def requeue(self) -> None:
        """Queue the job again, without counting this attempt."""
        self.update(status="queued", claim=None, attempts=self.job.properties["attempts"] - 1)

    def put_rows(self, offset: int, layout: str, content: bytes) -> None:
        """Store one chunk of a stream's rows, for the waiting procedure to read."""
        self.connection.write(
            f"{_CLAIMED} MERGE (c:{ROWS_LABEL} {{claim: $claim, offset: $offset}})"
            " SET c.job = $node, c.jobId = j.jobId, c.layout = $layout, c.bytes = $content",
            offset=offset,
            layout=layout,
            content=content,
            **self._key,
        )


class Queue:
    """The operations on a database's job and worker nodes."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def jobs(self, only_open: bool = False) -> list[Job]:
        """List the jobs, oldest first."""
        found = self.connection.read(
            f"MATCH (j:{JOB_LABEL}) WHERE NOT $only_open OR {_OPEN}"
            f" WITH j ORDER BY j.createdAt, id(j) {_READ}",
            only_open=only_open,
        )
        return [Job.from_row(row) for row in found]

    def cancel(self, job_id: str) -> None:
        """Cancel the open jobs that have this id."""
        self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE coalesce(toStringOrNull(j.jobId), $id) = $id"
            f" WITH j ORDER BY id(j) {_LOCKED} WHERE toStringOrNull(j.jobId) = $id AND {_OPEN}"
            " SET j.status = 'cancelled'",
            id=job_id,
        )

    def prune(self, days: float) -> int:
        """Delete the jobs that ended more than so many days ago, and count them."""
        ((count,),) = self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE NOT ({_OPEN})"
            " AND NOT j.awaitedAt IS :: ZONED DATETIME NOT NULL"
            " AND coalesce(j.changedAt <= datetime() - duration({days: $days}), true)"
            " DETACH DELETE j RETURN count(*)",
            days=days,
        )
        return int(count)

    def admit(self) -> None:
        """Give a `jobId`, a `createdAt` and a status to jobs that were created in plain Cypher."""
        new = f"{_OPEN} AND NOT {_ADMITTED}"
        self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE {new} WITH j ORDER BY id(j) {_LOCKED} WHERE {new}"
            " SET j.jobId = coalesce(toStringOrNull(j.jobId), randomUUID()),"
            " j.createdAt = datetime(), j.status = coalesce(j.status, 'queued')"
            " WITH j WHERE NOT j.status IN ['queued', 'running']"
            " SET j.status = 'failed', j.error = $error",
            error="a job's status must be queued, running, succeeded, failed or cancelled. "
            "Leave it out of a new job.",
        )

    def claim(self, job: Job, worker: str, writes: Sequence[str]) -> JobClaim | None:
        """Start a queued job, unless a running one writes the same property or model."""
        token = uuid.uuid4().hex

        def attempt(tx: Transaction) -> JobClaim | None:
            # Each worker locks them all, so that no two claims are judged at once.
            rows(tx, f"MATCH (w:{WORKER_LABEL}) WITH w ORDER BY id(w) SET w.changedAt = datetime()")
            found = rows(
                tx,
                f"{_JOB} WHERE {_ADMITTED} AND j.jobId = $id"
                " AND (j.claim = $claim OR j.status = 'queued' AND NOT EXISTS {"
                f" (other:{JOB_LABEL} {{status: 'running'}})"
                " WHERE any(a IN [] + other.writes"
                " WHERE any(b IN $writes WHERE a = b OR '' IN [a, b])) })"
                " SET j += $fields, j.claim = $claim, j.error = null, j.result = null,"
                f" j.attempts = {_ATTEMPTS} + 1, j.startedAt = CASE"
                " WHEN j.startedAt IS :: ZONED DATETIME NOT NULL THEN j.startedAt"
                " ELSE datetime() END,"
                f" j.formatVersion = coalesce(j.formatVersion, $version) {_READ}",
                node=job.node,
                id=job.properties["jobId"],
                claim=token,
                writes=writes,
                version=FORMAT_VERSION,
                fields={"status": "running", "worker": worker, "writes": writes},
            )
            return JobClaim(self.connection, Job.from_row(found[0])) if found else None

        return self.connection.transact(attempt, write=True)

    def release(self, worker: str, error: str) -> None:
        """Requeue this worker's running jobs. One with no attempts left fails with `error`."""
        self._retry("j.worker = $worker", error, worker=worker)

    def recover(self) -> None:
        """Queue again the jobs whose worker has died, and clear what dead processes left."""
        self._retry(
            f"NOT EXISTS {{ (w:{WORKER_LABEL}) WHERE w.workerId = j.worker"
            " AND w.aliveUntil > datetime() }",
            f"a worker died in this job {MAX_ATTEMPTS} times. It may need more memory.",
        )
        unclaimed = f"NOT EXISTS {{ (:{JOB_LABEL} {{claim: n.claim}}) }}"
        for leftover in (
            f"(n:{WORKER_LABEL}) WHERE n.aliveUntil < datetime() - duration('PT1M')",
            # A waiting CALL renews this every second, so its server must have stopped.
            f"(n:{JOB_LABEL}) WHERE n.awaitedAt < datetime() - duration('PT1M')",
            f"(n:{ROWS_LABEL}) WHERE {unclaimed}"
            f" OPTIONAL MATCH (j:{JOB_LABEL}) WHERE elementId(j) = n.job {_LOCKED}, n"
            f" WHERE {unclaimed}",
        ):
            self.connection.write(f"MATCH {leftover} DETACH DELETE n")

    def _retry(self, condition: str, error: str, **parameters: Any) -> None:
        stranded = f"j.status = 'running' AND {condition}"
        self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE {stranded} WITH j ORDER BY id(j) {_LOCKED}"
            f" WHERE {stranded} WITH j, {_ATTEMPTS} >= $max_attempts AS spent"
            " SET j.status = CASE WHEN spent THEN 'failed' ELSE 'queued' END, j.claim = null,"
            " j.progress = null, j.error = CASE WHEN spent THEN $error END",
            max_attempts=MAX_ATTEMPTS,
            error=error,
            **parameters,
        )

    def waits_for_lock(self) -> bool:
        """Whether one of gpart's transactions is blocked. Any account may see its own."""
        ((count,),) = self.connection.write(  # On a cluster, only the leader knows.
            "SHOW TRANSACTIONS YIELD metaData, resourceInformation"
            " WHERE metaData.app = 'gpart' AND resourceInformation.lockMode IS NOT NULL"
            " RETURN count(*)"
        )
        return bool(count)

    def heartbeat(self, worker: str, properties: Mapping[str, Any]) -> None:
        """Record a worker's heartbeat, which renews its lease."""
        self.connection.write(
            f"MERGE (w:{WORKER_LABEL} {{workerId: $id}}) SET w += $properties,"
            " w.formatVersion = $version, w.aliveUntil = datetime() + duration({seconds: $lease})",
            id=worker,
            properties=properties,
            version=FORMAT_VERSION,
            lease=LEASE_SECONDS,
        )

    def is_idle_shard(self) -> bool:
        """Whether the database holds a shard, and has no open job."""
        is_shard = self.connection.value(f"RETURN EXISTS {{ (:{SHARD_LABEL}) }}")
        return is_shard and not self.jobs(only_open=True)

    def live_workers(self) -> int:
        query = f"MATCH (w:{WORKER_LABEL}) WHERE w.aliveUntil > datetime() RETURN count(w)"
        return int(self.connection.value(query))

    def deregister(self, worker: str) -> None:
        """Delete a worker's node when it stops."""
        self.connection.write(
            f"MATCH (w:{WORKER_LABEL} {{workerId: $id}}) DETACH DELETE w", id=worker
        )
