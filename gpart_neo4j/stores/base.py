"""The seam between operations and stores."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import GPartError, UsageError, unknown_name
from gpart_neo4j.graph import Column, Floats, Integers, columns

NO_TYPE = "GPartNone"
"""A relationship type that nothing has, to select where all the others are excluded."""
CLASS_SAMPLE = 20_000
"""How many labelled nodes `Store.measure` counts the classes of."""
IS_KEY = "it is the nodes' key"


@dataclass(frozen=True)
class NodeSelection:
    """The nodes that have any of `labels` and that `query` returns. Neither means all nodes."""

    labels: tuple[str, ...] = ()
    query: str | None = None
    target_labels: tuple[str, ...] = ()
    """If there are any, a node must have one of these too."""


@dataclass(frozen=True)
class TargetSelection:
    """The nodes that get an answer: those with any of `labels`, or else like the `target`'s."""

    labels: tuple[str, ...]
    target: str


@dataclass(frozen=True)
class Size:
    nodes: int
    relationships: int
    values_per_node: float = 0
    classes: int = 0
    """The distinct values of the target in a sample, where they were counted."""


Budget = Callable[[Size], GPartError | None]
"""The refusal that a graph of some size gets, if any."""


@dataclass(frozen=True)
class Request:
    """What to read."""

    nodes: NodeSelection = NodeSelection()
    context: tuple[NodeSelection, ...] = ()
    """More nodes to read, which get no answer: the first of these selections that holds all the
    nodes that get one, or else the last."""
    relationship_types: tuple[str, ...] = ()
    excluded_types: tuple[str, ...] = ()
    weighted_types: tuple[str, ...] = ()
    """Types that must be among the selected ones."""
    relationship_query: str | None = None
    weight_property: str | None = None
    with_types: bool = False
    properties: tuple[str, ...] = ()
    optional_properties: tuple[str, ...] = ()
    """Read if any selected node has them."""
    all_but: tuple[str, ...] | None = None
    """If given, also read every property but these, and those that are only bookkeeping."""
    excluded: tuple[str, ...] = ()
    """Not read, but checked, since a misspelt exclusion would let the property in."""
    targets: TargetSelection | None = None
    """With a focus, the nodes' labels are read too."""
    with_labels: tuple[str, ...] = ()
    """Labels that must exist, and be read."""
    workload: tuple[tuple[str, float], ...] = ()
    """Queries that return paths, and how often each runs."""
    key_property: str | None = None
    threads: int = 1
    comm: Communicator = SINGLE_PROCESS
    shared_by: str | None = None
    """With several ranks, the property whose parts they share out."""
    budget: Budget | None = None
    inherited: frozenset[str] = frozenset()
    """The labels and types that an earlier run named. If one has gone since, that is no typo."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label that it names."""
        return (
            *self.nodes.labels,
            *(self.targets.labels if self.targets else ()),
            *self.with_labels,
        )

    @property
    def names(self) -> frozenset[str]:
        """Every label and type that it names."""
        types = (*self.relationship_types, *self.excluded_types, *self.weighted_types)
        return frozenset([*self.labels, *types])

    def inheriting(self, given: Iterable[str] = ()) -> "Request":
        """The same, where only the labels and types that the caller has `given` must exist."""
        return replace(self, inherited=self.names.difference(given))

    def typed_in(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that are not inherited."""
        return [name for name in names if name not in self.inherited]

    def reads(self, name: str) -> bool:
        """Whether a node property of this name may be among those read."""
        is_named = name in self.properties or name in self.optional_properties
        return is_named or (self.all_but is not None and name not in self.all_but)


@dataclass(frozen=True)
class Destination:
    """What will be written. A store vets it before reading, so that a refusal comes early."""

    operation: str
    properties: Mapping[str, str]
    """For each column of the answer that is to be stored, the property that receives it."""
    overwrite: bool = False
    writes: Literal["all", "changes", "nothing"] = "all"
    updates: str | None = None
    """The origin of the result that this run brings up to date."""


@dataclass(frozen=True)
class Notes:
    """What is remembered with a written result, for `sync`."""

    configuration: Mapping[str, Any]
    facts: Mapping[str, Any]
    model: bytes | None


@dataclass(frozen=True)
class Written:
    properties: int = 0
    missed_nodes: int = 0
    """Nodes that were gone by the time of the write."""
    edited_nodes: int = 0
    """Nodes that kept a value which someone else had set."""


@dataclass(frozen=True)
class StoredResult:
    """What the database remembers of one written property."""

    property: str
    column: str
    operation: str
    state: Literal["finished", "unfinished", "superseded", "stale"]
    nodes: NodeSelection
    node_count: int
    written_at: str
    configuration: Mapping[str, Any]
    facts: Mapping[str, Any]
    is_update: bool
    """Whether `sync` wrote it, so that even an unfinished write has left a usable result."""
    token: str
    """Shared by the records of one run."""
    origin: str
    """The token of the run that made the result, which `sync` keeps."""
    created: int
    """When that run began, in milliseconds."""


class OutdatedResultError(UsageError):
    """There is nothing left of a result to keep current: its nodes are gone, or its values."""


def result_model_name(origin: str) -> str:
    """Where a prediction keeps its own copy of its model. No user's name has a colon."""
    return f"result:{origin}"


class Snapshot(Protocol):
    """A graph that has been read, and the way back to its nodes."""

    @property
    def graph(self) -> LocalGraph: ...

    @property
    def ids(self) -> Integers:
        """The store's own numbers for the nodes that get an answer."""

    def identifiers(self, context_too: bool = False) -> dict[str, Column]:
        """The columns that tell the user which node a row of the answer is about."""

    def write(self, answer: Mapping[str, Column], notes: Notes) -> Written:
        """Store the columns that the destination names, if there is one."""


class ModelShelf(Protocol):
    """Named blobs, each of which appears whole or not at all."""

    def names(self) -> list[str]: ...

    def require_writable(self) -> None:
        """Refuse now what `save` would refuse for want of permission."""

    def is_taken(self, name: str) -> bool:
        """Whether saving under `name` would replace a model that is not this run's own."""

    def load(self, name: str) -> bytes: ...

    def save(self, name: str, content: bytes, replace: bool) -> None: ...

    def drop(self, name: str) -> None: ...


class Store(Protocol):
    has_labels: bool
    """Whether nodes can be selected, by label or by Cypher."""

    @property
    def models(self) -> ModelShelf: ...

    def members(self) -> Sequence["Store"]:
        """A store per graph, where this one was given several."""

    def open(
        self, request: Request, destination: Destination | None = None
    ) -> AbstractContextManager[Snapshot]: ...

    def measure(self, request: Request) -> Size:
        """Without reading the graph."""

    def results(self, name: str | None = None, check: bool = False) -> list[StoredResult]:
        """Those in one property, or all, oldest first. Only with `check` can one be stale."""

    def remove_result(self, name: str) -> int:
        """Remove a written property and its record, and count the values removed."""

    def close(self) -> None: ...


def relationship_weights(
    column: Column | None, request: Request, known: Iterable[str]
) -> Floats | None:
    """The weights that the request asks for, from the column that holds its weight property."""
    name = request.weight_property
    if name is None or column is None:
        return None
    if request.comm.any(len(column)) and not request.comm.any(columns.present(column).any()):
        raise unknown_name("no selected relationship has the property", name, known)
    return columns.as_weights(column, name, "relationship_weight_property")


def selected_types(request: Request, known: Sequence[str]) -> tuple[str, ...]:
    """The relationship types to read, of the `known` ones. None at all stands for every type."""
    kept = tuple(t for t in request.relationship_types or known if t not in request.excluded_types)
    named = request.typed_in([*request.relationship_types, *request.excluded_types])
    require_known(named, known, "no relationship has the type")
    weighted = request.typed_in(request.weighted_types)
    require_known(weighted, kept, "no selected relationship has the type")
    return (kept or (NO_TYPE,)) if request.excluded_types else request.relationship_types


def with_values(
    properties: Mapping[str, Column], request: Request, known: Iterable[str]
) -> dict[str, Column]:
    """The properties that some node has. Refuses one that was asked for and that none has."""
    filled = request.comm.union(n for n, c in properties.items() if columns.present(c).any())
    for name in request.properties:
        if name not in filled:
            raise unknown_name("no selected node has the property", name, known)
    return {name: column for name, column in properties.items() if name in filled}


def width_of(sample: Sequence[Mapping[str, Any]], request: Request) -> float:
    """How many values the request reads per node, judging by a sample of nodes."""
    return sum(
        len(value) if isinstance(value, Sized) else 1
        for node in sample
        for name, value in node.items()
        if request.reads(name)
    ) / max(1, len(sample))


def require_known(names: Iterable[str], known: Sequence[str], problem: str) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(problem, name, known)


def require_key(column: Column, name: str) -> None:
    """Refuse a key that does not tell all nodes apart."""
    if missing := len(column) - int(columns.present(column).sum()):
        raise UsageError(f"{name!r} cannot be the key: {missing:,} of the nodes lack it.")
    if repeats := len(column) - len(columns.categories(column, name)[0]):
        raise UsageError(f"{name!r} cannot be the key: {repeats:,} of its values are repeats.")


def no_such_model(name: str, shelf: ModelShelf) -> UsageError:
    return unknown_name("there is no model named", name, shelf.names())


def model_exists(name: str) -> UsageError:
    return UsageError(
        f"a model named {name!r} exists. Choose another name, or pass `replace_model`."
    )
