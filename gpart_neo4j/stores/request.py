"""What an operation asks a store to read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import GPartError

NO_TYPE = "GPartNone"
"""A relationship type that nothing has, to select where all the others are excluded."""
CLASS_SAMPLE = 20_000
"""How many labelled nodes `Store.measure` counts the classes of."""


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
    all_properties_except: tuple[str, ...] | None = None
    """If given, also read every property but these, and those that are only bookkeeping."""
    excluded_properties: tuple[str, ...] = ()
    """Not read, but checked, since a misspelt exclusion would let the property in."""
    targets: TargetSelection | None = None
    """If given, the nodes' labels are read too."""
    with_labels: tuple[str, ...] = ()
    """Labels that must exist, and be read."""
    workload: tuple[tuple[str, float], ...] = ()
    """Queries that return paths, and how often each runs."""
    key_property: str | None = None
    threads: int = 1
    comm: Communicator = SINGLE_PROCESS
    partition_property: str | None = None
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
    def needs_labels(self) -> bool:
        """Whether the nodes' labels are to be read."""
        return bool(self.targets or self.with_labels)

    @property
    def names(self) -> frozenset[str]:
        """Every label and type that it names."""
        types = (*self.relationship_types, *self.excluded_types, *self.weighted_types)
        return frozenset([*self.labels, *types])

    def inheriting(self, given: Iterable[str] = ()) -> "Request":
        """The same, where only the labels and types that the caller has `given` must exist."""
        return replace(self, inherited=self.names.difference(given))

    def not_inherited(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that are not inherited."""
        return [name for name in names if name not in self.inherited]

    def reads(self, name: str) -> bool:
        """Whether a node property of this name may be among those read."""
        is_named = name in self.properties or name in self.optional_properties
        return is_named or (
            self.all_properties_except is not None and name not in self.all_properties_except
        )
