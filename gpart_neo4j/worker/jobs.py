"""What a job asks for, and carrying it out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json, to_json

from gpart_neo4j.errors import GPartError, UsageError, unknown_name
from gpart_neo4j.operations import OPERATIONS
from gpart_neo4j.operations.config.common import Config
from gpart_neo4j.operations.core.operation import Context, NodeResult, Operation
from gpart_neo4j.operations.models import DROP_MODEL
from gpart_neo4j.stores.neo4j.metadata import queue
from gpart_neo4j.stores.neo4j.metadata.queue import Claim, Job

_OPERATIONS = {operation.name: operation for operation in (*OPERATIONS, DROP_MODEL)}
_MODES = ("write", "stats", "stream", "estimate", "run")
_PROPERTY_KEYS = ("write_property", "predicted_probability_property")
_ROWS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Order:
    """What a job asks for, once it has been checked."""

    operation: Operation[..., Any]
    config: Config
    mode: str
    """write, stats, stream or estimate, from the procedure's name. Otherwise run."""

    @classmethod
    def of(cls, job: Job) -> "Order":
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
        order = cls(operation, operation.config.parse(plain | nested, camel=True), mode)
        if order.mode == "write" and not order._values("write_property"):
            raise UsageError(
                "`write_property` is required. To write nothing, call stats or stream."
            )
        if order.mode in ("stats", "stream") and order._values(*_PROPERTY_KEYS):
            raise UsageError(f"{order.mode} writes no properties. Call write instead.")
        return order

    @property
    def writes(self) -> set[str]:
        """The properties and models that it changes."""
        if self.operation.name == "sync" and not self._values("write_property"):
            return {queue.EVERYTHING}
        reads_model = self.operation.name in ("partition", "predict")
        names = self._values(*_PROPERTY_KEYS, *([] if reads_model else ["model_name"]))
        return set() if self.mode == "estimate" else names

    @property
    def mentions(self) -> set[str]:
        """Every name in its configuration, which covers what it reads."""
        keys = type(self.config).model_fields
        return self._values(*(k for k in keys if k.endswith(("property", "properties", "name"))))

    def run(self, context: Context, claim: Claim) -> str:
        """The result, as JSON."""
        if self.mode == "estimate":
            return _json(self.operation.estimate(context, self.config))
        streams = self.mode == "stream"
        result = self.operation.run(
            replace(context, identify="ids" if streams else None), self.config
        )
        if streams and isinstance(result, NodeResult):
            columns = result._columns
            for start in range(0, len(columns["id"]), _ROWS_PER_CHUNK):
                rows = slice(start, start + _ROWS_PER_CHUNK)
                claim.put_rows(start, _json({k: v[rows].tolist() for k, v in columns.items()}))
        return _json(result)

    def _values(self, *keys: str) -> set[str]:
        values = (getattr(self.config, key, None) or () for key in keys)
        return {name for value in values for name in ([value] if isinstance(value, str) else value)}


def startable(jobs: Iterable[Job]) -> Iterator[tuple[Job, list[str]]]:
    """The queued jobs that need not wait for an older one, and what each writes."""
    written: set[str] = set()
    mentioned: set[str] = set()
    for job in jobs:
        try:
            order = Order.of(job)
            writes, mentions = order.writes, order.mentions | order.writes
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


def _clash(writes: set[str], mentions: set[str]) -> bool:
    is_general = queue.EVERYTHING in writes | mentions
    return bool(writes and mentions if is_general else writes & mentions)


def _json(value: Any) -> str:
    return to_json(value, by_alias=True, inf_nan_mode="null").decode()
