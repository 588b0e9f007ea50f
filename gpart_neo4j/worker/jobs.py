"""Parsing a job node into an operation and its keys, and running it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json, to_json

from gpart_neo4j.errors import GPartError, UsageError, unknown_name
from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import RowResult
from gpart_neo4j.operations.models import DROP_MODEL
from gpart_neo4j.stores.neo4j.metadata import queue
from gpart_neo4j.stores.neo4j.metadata.queue import Job, JobClaim
from gpart_neo4j.worker import packing

_OPERATIONS = {operation.name: operation for operation in (*OPERATIONS, DROP_MODEL)}
_MODES = ("write", "stats", "stream", "estimate", "run")


@dataclass(frozen=True)
class JobRequest:
    """What a job asks for, once it has been checked."""

    operation: Operation[..., Any]
    config: Config
    mode: str
    """The procedure's mode: write, stats, stream or estimate. A job with no mode has run."""

    @classmethod
    def of(cls, job: Job) -> "JobRequest":
        given = job.properties
        if given.get("formatVersion", queue.FORMAT_VERSION) != queue.FORMAT_VERSION:
            raise GPartError("this job has a newer format. Upgrade the worker.")
        if "operation" not in given:
            raise UsageError(f"a job needs an operation: one of {', '.join(_OPERATIONS)}.")
        operation, mode = _operation(str(given["operation"])), given.get("mode", "run")
        if mode not in _MODES:
            raise unknown_name("there is no mode named", str(mode), _MODES)
        try:
            # Unlike `json`, this parser refuses lone surrogates and limits the nesting.
            nested = {**from_json(given.get("config", "{}"))}
        except (ValueError, TypeError) as error:
            raise UsageError(f"a job's config must be a map, written as JSON: {error}.") from error
        plain = {key: value for key, value in given.items() if key not in queue.BOOKKEEPING}
        config = operation.config.parse(plain | nested, camel=True)
        _require_fitting_mode(operation, config, mode)
        return cls(operation, config, mode)

    @property
    def writes(self) -> set[str]:
        """The properties and models that the job changes."""
        names = set() if self.mode == "estimate" else self.config.writes()
        return {queue.EVERYTHING} if names is None else names

    @property
    def mentions(self) -> set[str]:
        """The properties and models that the job reads or changes."""
        return self.config.reads() | (self.config.writes() or self.writes)

    def run(self, context: Context, claim: JobClaim) -> str:
        """Carry the job out, and return its result as JSON."""
        if self.mode == "estimate":
            return _json(self.operation.estimate(context, self.config))
        streams = self.mode == "stream"
        result = self.operation.run(
            replace(context, identify="ids" if streams else None), self.config
        )
        if streams and isinstance(result, RowResult):
            for offset, layout, content in packing.chunks(result._columns):
                claim.put_rows(offset, _json(layout), content)
        return _json(result)


def startable(jobs: Iterable[Job]) -> Iterator[tuple[Job, list[str]]]:
    """The queued jobs that need not wait for an older one, and what each writes."""
    written: set[str] = set()
    mentioned: set[str] = set()
    for job in jobs:
        try:
            request = JobRequest.of(job)
            writes, mentions = request.writes, request.mentions
        except Exception:  # noqa: BLE001  It is raised again, and reported, once it is claimed.
            writes = mentions = set()
        waits = _clash(written, mentions) or _clash(writes, mentioned)
        if job.status == "queued" and job.is_admitted and not waits:
            yield job, sorted(writes)
        written |= writes
        mentioned |= mentions


def _operation(name: str) -> Operation[..., Any]:
    """The operation with this name, in the spelling of any interface."""
    letters = name.lower().replace("_", "").replace("-", "")
    for known, operation in _OPERATIONS.items():
        if known.replace("-", "") == letters:
            return operation
    raise unknown_name("there is no operation named", name, _OPERATIONS)


def _require_fitting_mode(operation: Operation[..., Any], config: Config, mode: str) -> None:
    written = operation.written_properties(config)
    if mode in ("write", "stream") and not operation.columns:
        raise UsageError(f"{operation.name} has no mode {mode}. Leave the mode out.")
    if mode == "write" and operation.columns[0].name not in written:
        key = operation.columns[0].key
        raise UsageError(f"`{key}` is required. To write nothing, call stats or stream.")
    if mode in ("stats", "stream") and (written if operation.columns else config.writes() != set()):
        raise UsageError(f"{mode} writes no properties. Call write instead.")


def _clash(writes: set[str], mentions: set[str]) -> bool:
    is_general = queue.EVERYTHING in writes | mentions
    return bool(writes and mentions if is_general else writes & mentions)


def _json(value: Any) -> str:
    return to_json(value, by_alias=True, inf_nan_mode="null").decode()
