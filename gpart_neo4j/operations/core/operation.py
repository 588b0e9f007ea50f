"""What every operation is made of, and the read-compute-write that they share."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np
from pydantic import SerializationInfo, field_serializer
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column
from gpart_neo4j.operations.config.common import Config
from gpart_neo4j.operations.core.estimates import Estimate, Model, budget, estimate
from gpart_neo4j.operations.core.summary import Summary
from gpart_neo4j.stores.base import Destination, Notes, Request, Store

if TYPE_CHECKING:
    import pandas as pd

    from gpart_neo4j.report.figures import Figure
    from gpart_neo4j.stores.neo4j.store import Neo4jStore

P = ParamSpec("P")
R = TypeVar("R")


class LeftOut(TypedDict):
    """An input, node or relationship that one might think was used, and why it was not."""

    name: str
    reason: str


class Result(Summary):
    node_count: int
    """The selected nodes."""
    relationship_count: int
    """The selected relationships."""
    node_properties_written: int = 0
    """The values that were written."""
    nodes_missed: int = 0
    """The nodes that were deleted during the run, and so received no value."""
    nodes_edited: int = 0
    """The nodes whose value someone else has set. They keep it."""
    left_out: list[LeftOut] = []  # noqa: RUF012  # pydantic copies a default.
    """What one might think was used and was not, each with a name and a reason."""
    pre_processing_millis: int
    """The time taken to read the graph."""
    compute_millis: int
    """The time taken to compute."""
    write_millis: int = 0
    """The time taken to write."""
    device: str
    """Where the work was done."""
    configuration: dict[str, Any]
    """The keys as resolved. Passing them again repeats the run."""

    @field_serializer("configuration")
    def _respell(self, keys: dict[str, Any], info: SerializationInfo) -> dict[str, Any]:
        return {to_camel(key): value for key, value in keys.items()} if info.by_alias else keys


class NodeResult(Result):
    """A result that also has an answer for each node."""

    _columns: Mapping[str, Column] = {}

    @cached_property
    def nodes(self) -> "pd.DataFrame":
        """A row per node: its key, or `nodeId` where it has none, and then its answer."""
        import pandas as pd

        return pd.DataFrame(self._columns)


@dataclass(frozen=True)
class Permissions:
    """What a job may name, since it runs with the worker's rights."""

    cypher: bool = True
    text_models: Collection[str] | None = None
    """`None` allows any."""

    def require_text_model(self, name: str | None) -> None:
        if name and self.text_models is not None and name not in self.text_models:
            raise UsageError(
                f"the text model {name!r} needs a worker that was started with --allow-text-model."
            )


@dataclass(frozen=True)
class Context:
    """What the caller decides, and a configuration cannot."""

    store: Store
    identify: Literal["keys", "ids"] | None = "keys"
    """How the rows of a `NodeResult` name their nodes, if anyone will look at them."""
    permissions: Permissions = Permissions()
    reports: bool = False
    """Whether the result is to have all its figures."""
    comm: Communicator = SINGLE_PROCESS

    def limited(self, request: Request, model: Model) -> Request:
        """The request, to be refused if its graph cannot fit."""
        return replace(request, budget=budget(model, self.comm.size))

    def estimate(self, request: Request, model: Model) -> Estimate:
        return estimate(self.store.measure(request), model, self.comm.size)

    def shared_out(self, request: Request, partition_property: str | None) -> Request:
        """The request, for only this rank's parts."""
        if self.comm.size == 1:
            return request
        if partition_property is None:
            raise UsageError("ranks need a `partition_property`, whose parts they share out.")
        properties = tuple(dict.fromkeys([*request.properties, partition_property]))
        return replace(request, properties=properties, comm=self.comm, shared_by=partition_property)

    def database(self, purpose: str) -> "Neo4jStore":
        from gpart_neo4j.stores.neo4j.store import Neo4jStore

        if not isinstance(self.store, Neo4jStore):
            raise UsageError(f"{purpose} needs a database, and not files.")
        return self.store


@dataclass(frozen=True)
class Operation(Generic[P, R]):
    """A name, a configuration and a function. Each interface is derived from these."""

    name: str
    keys: Callable[P, Config]
    """The configuration's class, typed as a callable so that `P` captures its keys."""
    run: Callable[[Context, Any], R]
    estimator: Callable[[Context, Any], Estimate] | None = None
    reports: bool = False

    def estimate(self, context: Context, config: Config) -> Estimate:
        if self.estimator is None:
            raise UsageError(f"{self.name} has no estimate.")
        return self.estimator(context, config)

    @property
    def config(self) -> type[Config]:
        return cast("type[Config]", self.keys)

    def __call__(self, context: Context, keys: Mapping[str, Any]) -> R:
        return self.run(context, self.config.parse(keys))


class SavedAs(NamedTuple):
    """The name that a model gets, and whether it may replace another of that name."""

    name: str
    replace: bool


@dataclass(frozen=True)
class Outcome:
    """What an algorithm made of a graph."""

    fields: Mapping[str, Any]
    columns: Mapping[str, Column] = field(default_factory=dict)
    device: str = "cpu"
    resolved: Mapping[str, Any] = field(default_factory=dict)
    """The keys whose values the run chose."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What `sync` will need to tell how much has changed."""
    model: bytes | None = None
    """What `sync` will predict with."""
    figures: Callable[[Mapping[str, Column]], Iterable["Figure"]] = lambda rows: ()
    """For a report, given the rows of the answer."""
    saves: SavedAs | None = None
    """Where `model` also goes, for `predict`."""
    left_out: Sequence[LeftOut] = ()


class Stopwatch:
    def __init__(self) -> None:
        self._last = time.perf_counter()

    def lap(self) -> int:
        """The milliseconds since the last lap."""
        previous, self._last = self._last, time.perf_counter()
        return round(1000 * (self._last - previous))


ResultT = TypeVar("ResultT", bound=Result)


def execute(
    context: Context,
    config: Config,
    result_type: type[ResultT],
    compute: Callable[[LocalGraph], Outcome],
    request: Request,
    destination: Destination | None = None,
) -> ResultT:
    """Read the graph, compute, write the answer back, and say what happened."""
    watch = Stopwatch()
    identify = context.identify if issubclass(result_type, NodeResult) else None
    with context.store.open(request, destination) as snapshot:
        identifiers = snapshot.identifiers() if identify == "keys" else {"id": snapshot.ids}
        reading = watch.lap()
        outcome = compute(snapshot.graph)
        computing = watch.lap()
        resolved = config.model_copy(update=outcome.resolved)
        notes = Notes(resolved.model_dump(mode="json", by_alias=True), outcome.facts, outcome.model)
        written = snapshot.write(outcome.columns, notes)
    # Last, so that a run whose write failed can simply be repeated.
    if (saves := outcome.saves) and (model := outcome.model):
        context.comm.broadcast(lambda: context.store.models.save(saves.name, model, saves.replace))
    node_count, relationship_count = snapshot.graph.totals()
    result = result_type(
        node_count=node_count,
        relationship_count=relationship_count,
        node_properties_written=written.properties,
        nodes_missed=written.missed_nodes,
        nodes_edited=written.edited_nodes,
        left_out=[*_left_out_by(request, relationship_count), *outcome.left_out],
        pre_processing_millis=reading,
        compute_millis=computing,
        write_millis=watch.lap() if destination else 0,
        device=outcome.device,
        configuration=resolved.model_dump(mode="json"),
        **outcome.fields,
    )
    rows = _rows(snapshot.graph, identifiers, outcome.columns) if identify else {}
    if isinstance(result, NodeResult):
        result._columns = rows
    if context.reports:
        result._figures = list(outcome.figures(rows))
    return result


def _left_out_by(request: Request, relationship_count: int) -> Iterator[LeftOut]:
    for name in request.excluded_types:
        yield LeftOut(name=name, reason="this relationship type was excluded")
    if not relationship_count:
        yield LeftOut(
            name="relationships",
            reason="no selected relationship has both of its ends among the selected nodes",
        )


def _rows(
    graph: LocalGraph, keys: Mapping[str, Column], answer: Mapping[str, Column]
) -> dict[str, Column]:
    """The answers of all ranks. One of them may have no node with some key."""
    names = dict.fromkeys(name for own in graph.comm.all_gather([*keys]) for name in own)
    missing = np.broadcast_to(np.array(None), int(graph.target_mask.sum()))
    # A key may be named like a column of the answer.
    named = {f"{name}Key" if name in answer else name: keys.get(name, missing) for name in names}
    return {name: graph.gather_targets(column) for name, column in {**named, **answer}.items()}
