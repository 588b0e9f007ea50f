"""The `GPartJob` and `GPartWorker` nodes.

A job goes from `queued` to `running`, and ends as `succeeded`, `failed` or `cancelled`. Whoever
changes one takes its lock first, by setting `changedAt`, and only then looks at its state.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.errors import SupersededError
from gpart_neo4j.stores.neo4j.chunks import Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.cypher import JOB_LABEL, ROWS_LABEL, WORKER_LABEL

FORMAT_VERSION = 1
LEASE_SECONDS = 10
MOST_ATTEMPTS = 3
EVERYTHING = ""
"""Among what a job writes, this stands for all results. No property has an empty name."""
BOOKKEEPING = frozenset(
    {"operation", "config", "mode", "formatVersion", "jobId", "status", "progress", "error"}
    | {"result", "worker", "claim", "attempts", "writes"}
    | {"createdAt", "startedAt", "changedAt", "awaitedAt"}
)
"""A job's other properties are its configuration."""

_JOB = f"MATCH (j:{JOB_LABEL} {{jobId: $id}})"
_LOCKED = "SET j.changedAt = datetime() WITH j"
_CLAIMED = (
    f"MATCH (j:{JOB_LABEL}) WHERE elementId(j) = $node AND j.claim = $claim {_LOCKED}"
    " WHERE j.claim = $claim AND j.status = 'running'"
)
_OPEN = "coalesce(j.status, 'queued') IN ['queued', 'running']"
_ORPHANED = (
    f"j.status = 'running' AND NOT EXISTS {{ (w:{WORKER_LABEL} {{workerId: j.worker}})"
    " WHERE w.aliveUntil > datetime() }"
)


@dataclass(frozen=True)
class Job:
    node: str
    properties: Mapping[str, Any]

    @property
    def status(self) -> Any:
        return self.properties.get("status", "queued")


@dataclass(frozen=True)
class Claim:
    """A worker's right to run one job. It lapses if the job is cancelled or taken over."""

    connection: Connection
    job: Job

    @property
    def _key(self) -> dict[str, Any]:
        return {"node": self.job.node, "claim": self.job.properties["claim"]}

    def require(self, tx: Transaction) -> None:
        """Fail the transaction if the claim has lapsed. If not, it cannot until the commit."""
        if not rows(tx, f"{_CLAIMED} RETURN 1", **self._key):
            raise SupersededError("the job was cancelled, or another worker took it over.")

    def update(self, **properties: Any) -> bool:
        """Change the job, and say whether the claim still held."""
        query = f"{_CLAIMED} SET j += $properties RETURN 1"
        return bool(self.connection.write(query, properties=properties, **self._key))

    def put_rows(self, offset: int, columns: str) -> None:
        self.connection.write(
            f"{_CLAIMED} MERGE (c:{ROWS_LABEL} {{jobId: j.jobId, claim: $claim, offset: $offset}})"
            " SET c.columns = $columns",
            offset=offset,
            columns=columns,
            **self._key,
        )


class Queue:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def jobs(self, only_open: bool = False) -> list[Job]:
        """Oldest first."""
        found = self.connection.read(
            f"MATCH (j:{JOB_LABEL}) WHERE NOT $only_open OR {_OPEN}"
            " RETURN elementId(j), properties(j) ORDER BY j.createdAt, id(j)",
            only_open=only_open,
        )
        return [Job(*row) for row in found]

    def cancel(self, job_id: str) -> bool:
        """Whether the job was still open."""
        query = f"{_JOB} {_LOCKED} WHERE {_OPEN} SET j.status = 'cancelled' RETURN 1"
        return bool(self.connection.write(query, id=job_id))

    def prune(self, days: float) -> int:
        """Delete the jobs that ended more than so many days ago, and count them."""
        ((count,),) = self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE NOT {_OPEN} AND j.awaitedAt IS NULL"
            " AND coalesce(j.changedAt <= datetime() - duration({days: $days}), true)"
            " DETACH DELETE j RETURN count(*)",
            days=days,
        )
        return int(count)

    def admit(self) -> None:
        """Give an id and a place in line to the jobs that were created in plain Cypher."""
        new = f"(j.createdAt IS NULL OR j.status IS NULL) AND {_OPEN}"
        self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE {new} WITH j ORDER BY id(j) {_LOCKED} WHERE {new}"
            " SET j.jobId = coalesce(toStringOrNull(j.jobId), randomUUID()), j.status = 'queued',"
            " j.createdAt = datetime(), j.attempts = null"
        )

    def claim(self, job: Job, worker: str, writes: Sequence[str]) -> Claim | None:
        """Start a queued job, unless a running one writes the same property or model."""
        token = uuid.uuid4().hex

        def attempt(tx: Transaction) -> Claim | None:
            # Each worker locks them all, so that no two claims are judged at once.
            rows(tx, f"MATCH (w:{WORKER_LABEL}) WITH w ORDER BY id(w) SET w.changedAt = datetime()")
            found = rows(
                tx,
                f"MATCH (j:{JOB_LABEL}) WHERE elementId(j) = $node AND j.jobId = $id {_LOCKED}"
                f" WHERE j.claim = $claim OR j.status = 'queued' AND NOT EXISTS {{"
                f" (other:{JOB_LABEL} {{status: 'running'}})"
                " WHERE any(a IN other.writes"
                " WHERE any(b IN $writes WHERE a = b OR '' IN [a, b])) }"
                " SET j += $fields, j.claim = $claim, j.startedAt = datetime(), j.error = null,"
                " j.attempts = coalesce(j.attempts, 0) + 1,"
                " j.formatVersion = coalesce(j.formatVersion, $version) RETURN properties(j)",
                node=job.node,
                id=job.properties["jobId"],
                claim=token,
                writes=writes,
                version=FORMAT_VERSION,
                fields={"status": "running", "worker": worker, "writes": writes},
            )
            return Claim(self.connection, Job(job.node, found[0][0])) if found else None

        return self.connection.transact(attempt, write=True)

    def recover(self) -> None:
        """Queue again the jobs whose worker has died, and clear what dead processes left."""
        self.connection.write(
            f"MATCH (j:{JOB_LABEL}) WHERE {_ORPHANED} {_LOCKED} WHERE {_ORPHANED}"
            " WITH j, j.attempts >= $most AS spent"
            " SET j.status = CASE WHEN spent THEN 'failed' ELSE 'queued' END, j.claim = null,"
            " j.progress = null, j.error = CASE WHEN spent THEN $error END",
            most=MOST_ATTEMPTS,
            error=f"a worker died in this job {MOST_ATTEMPTS} times. It may need more memory.",
        )
        for leftover in (
            f"(n:{WORKER_LABEL}) WHERE n.aliveUntil < datetime() - duration('PT1M')",
            # A waiting CALL renews this every second, so its server must have stopped.
            f"(n:{JOB_LABEL}) WHERE n.awaitedAt < datetime() - duration('PT1M')",
            f"(n:{ROWS_LABEL}) WHERE NOT EXISTS {{ (:{JOB_LABEL} {{claim: n.claim}}) }}",
        ):
            self.connection.write(f"MATCH {leftover} DETACH DELETE n")

    def beat(self, worker: str, properties: Mapping[str, Any]) -> None:
        self.connection.write(
            f"MERGE (w:{WORKER_LABEL} {{workerId: $id}}) SET w += $properties,"
            " w.formatVersion = $version, w.aliveUntil = datetime() + duration({seconds: $lease})",
            id=worker,
            properties=properties,
            version=FORMAT_VERSION,
            lease=LEASE_SECONDS,
        )

    def live_workers(self) -> int:
        query = f"MATCH (w:{WORKER_LABEL}) WHERE w.aliveUntil > datetime() RETURN count(w)"
        return int(self.connection.value(query))

    def leave(self, worker: str) -> None:
        self.connection.write(
            f"MATCH (w:{WORKER_LABEL} {{workerId: $id}}) DETACH DELETE w", id=worker
        )
