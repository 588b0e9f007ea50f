"""The worker's main loop, which runs one job at a time, and its heartbeat thread."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import metadata

from pydantic.alias_generators import to_camel

from gpart_neo4j.errors import DatabaseError, GPartError, UnreachableError, respell
from gpart_neo4j.operations.core.context import Context, Permissions
from gpart_neo4j.operations.core.loaded_models import LoadedModels
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.metadata.queue import LEASE_SECONDS, JobClaim, Queue
from gpart_neo4j.stores.neo4j.store import Neo4jStore
from gpart_neo4j.worker.jobs import JobRequest, startable

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1
_LOGGED_ID_LENGTH = 100
_BUSY_POLL, _IDLE_POLL = 0.02, 0.05


class _Abandoned(BaseException):
    """Aborts a cancelled job. As a `BaseException`, it passes any `except Exception`."""


class Worker:
    """Claims the jobs of one database and runs them, one at a time."""

    def __init__(self, connection: Connection, permissions: Permissions) -> None:
        self._queue, self._permissions = Queue(connection), permissions
        self._id = uuid.uuid4().hex[:12]
        self._models = LoadedModels()
        self._version = metadata.version("gpart-neo4j")
        self._stopping = False
        self._last_beat = 0.0
        self._claim: JobClaim | None = None
        self._lapsed: JobClaim | None = None
        self._run: progress.Run | None = None

    def stop(self) -> None:
        """Hand any running job back, and return from `run`. A signal handler may call this."""
        self._stopping = True

    def run(self, drain: bool = False) -> None:
        """Work until stopped or, to `drain`, until no job is open."""
        self._heartbeat()
        log.info("Worker %s is waiting for jobs in %r.", self._id, self._queue.connection.database)
        ended = threading.Event()
        heartbeats = threading.Thread(target=self._heartbeat_loop, args=(ended,))
        heartbeats.start()
        try:
            last_job = time.monotonic()
            while not self._stopping:
                try:
                    started, is_empty = self._step()
                except DatabaseError as error:
                    log.warning("Trying again: %s", error)
                    time.sleep(_BEAT_SECONDS)
                    continue
                if drain and is_empty:
                    return
                if started:
                    last_job = time.monotonic()
                else:
                    if not drain:
                        # Loads torch now, and not during the first job that needs it.
                        from gpart_neo4j.learning import node_model  # noqa: F401
                    time.sleep(_BUSY_POLL if time.monotonic() - last_job < 60 else _IDLE_POLL)
        finally:
            ended.set()
            heartbeats.join()
            with suppress(DatabaseError):
                self._queue.deregister(self._id)

    def _step(self) -> tuple[bool, bool]:
        """Run the next job, if any. Return whether one ran, and whether the queue is empty."""
        jobs = self._queue.jobs(only_open=True)
        if not all(job.is_admitted for job in jobs):
            self._queue.admit()
            jobs = self._queue.jobs(only_open=True)
        # The answer to a claim, or to a job's last update, was lost with the connection.
        if any(
            job.status == "running" and job.properties.get("worker") == self._id for job in jobs
        ):
            self._queue.release(self._id, "the connection to Neo4j failed.")
        for job, writes in startable(jobs):
            if time.monotonic() - self._last_beat > 2 * _BEAT_SECONDS:
                self._heartbeat()  # A claim needs a live worker, and this one may have been silent.
            if claim := self._queue.claim(job, self._id, writes):
                self._run_job(claim)
                return True, False
        return False, not jobs

    def _run_job(self, claim: JobClaim) -> None:
        job_id = claim.job.properties["jobId"][:_LOGGED_ID_LENGTH]
        connection = self._queue.connection.for_job(
            claim.require, self._permissions.cypher, claim.job_identity
        )
        context = Context(
            Neo4jStore(connection), permissions=self._permissions, models=self._models
        )
        self._claim, self._run = claim, None
        log.info("Job %r started.", job_id)
        try:
            with progress.reporting_to(self._watch):
                result = JobRequest.of(claim.job).run(context, claim)
            outcome = {"result": result}
        except _Abandoned:
            claim.requeue()
            log.info("Job %r was left unfinished.", job_id)
            return
        except UnreachableError as error:
            self._queue.release(self._id, str(error))
            return
        except GPartError as error:
            outcome = {"error": respell(str(error), to_camel)}
        except Exception as error:
            log.exception("Job %r met a fault in gpart.", job_id)
            outcome = {"error": f"{type(error).__name__}. See the worker's log."}
        finally:
            self._claim = None
        ending = "failed" if "error" in outcome else "succeeded"
        log.info("Job %r %s.", job_id, ending if claim.finish(**outcome) else "was left unfinished")

    def _watch(self, run: progress.Run) -> AbstractContextManager[Callable[[], None]]:
        self._run = run
        return nullcontext(self._stop_if_abandoned)

    def _stop_if_abandoned(self) -> None:
        if self._stopping or self._lapsed is self._claim:
            raise _Abandoned

    def _heartbeat(self) -> None:
        about = {
            "version": self._version,
            "allowsCypher": self._permissions.cypher,
            # For a waiting CALL, whose user may not be allowed to see the worker's transactions.
            "waitsForLock": self._claim is not None and self._queue.waits_for_lock(),
        }
        self._queue.heartbeat(self._id, about)
        self._last_beat = time.monotonic()

    def _heartbeat_loop(self, ended: threading.Event) -> None:
        last_beat = settled = time.monotonic()
        while not ended.wait(_BEAT_SECONDS):
            with suppress(DatabaseError):
                # Each commit makes a router verify the shard again. A CALL waits for a beat.
                if self._queue.is_idle_shard():
                    continue
                self._heartbeat()
                previous, last_beat = last_beat, time.monotonic()
                if last_beat - previous > LEASE_SECONDS / 2:
                    # The server was away, so the others have had no chance to renew their leases.
                    settled = last_beat + LEASE_SECONDS
                status = str(run) if (run := self._run) else None
                if (claim := self._claim) and not claim.update(progress=status):
                    self._lapsed = claim
                if last_beat >= settled:
                    self._queue.recover()
                    settled = last_beat + 2 * _BEAT_SECONDS
