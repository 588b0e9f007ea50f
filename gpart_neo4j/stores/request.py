"""What an operation asks a store to read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import GPartError
from gpart_neo4j.features.masking import RelationshipPattern
from gpart_neo4j.graph.arrays import Indices, Integers
from gpart_neo4j.graph.keys import Key
from gpart_neo4j.graph.missing_values import MissingValue
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.graph.workload import WorkloadQuery

NO_TYPE = "GPartNone"
"""A type that no relationship has. It is selected when every real type is excluded."""
CLASS_SAMPLE = 20_000
"""How many labelled nodes `Store.measure` counts the classes of."""


@dataclass(frozen=True)
class NodeSelection:
    """A set of nodes: those with any of `labels` that `query` returns. By default, all nodes."""

    labels: tuple[str, ...] = ()
    query: str | None = None
    target_labels: tuple[str, ...] = ()
    """If there are any, a node must have one of these too."""
    keys: tuple[Key, ...] = ()
    """If there are any, a node must have one of these as its key."""


@dataclass(frozen=True)
class TargetSelection:
    """The target nodes: those with any of `labels`, or else with the labels that carry `target`."""

    labels: tuple[str, ...]
    target: str
    missing_values: tuple[MissingValue, ...] = ()
    """Values of `target` that a node does not count as carrying."""


@dataclass(frozen=True)
class Neighbourhoods:
    """How much to read around each node that was selected by key."""

    hops: int
    hidden: Callable[[Sequence[str]], Sequence[RelationshipPattern]]
    """Given the store's types, the relationships that are not worth following."""
    sampled_labels: tuple[str | None, ...] = ()
    """Labels of which to read a sample from all over the graph too. `None` stands for any node."""
    enlarged: frozenset[int] = frozenset()
    """The positions, among the target nodes, of those that get a larger sample."""


@dataclass(frozen=True)
class NodeParts:
    """A partition that is stored nowhere: each node's id, ascending, and its part."""

    ids: Integers
    part: Indices


@dataclass(frozen=True)
class Size:
    """The counts from which a run's memory is estimated."""

    nodes: int
    relationships: int
    values_per_node: float = 0
    classes: int = 0
    """The distinct values of the target in a sample, or the length of its one-hot lists."""
    values_per_relationship: float = 0
    relationship_properties: int = 0
    """How many different ones are read."""


Budget = Callable[[Size], GPartError | None]
"""A memory check, which returns the error for a graph that is too large, or `None`."""


@dataclass(frozen=True)
class Request:
    """The nodes, relationships and properties that an operation asks a store to read."""

    nodes: NodeSelection = NodeSelection()
    context: tuple[NodeSelection, ...] = ()
    """Candidate selections of context nodes, which are read but get no answer. The first that
    contains all target nodes is used, or else the last."""
    neighbourhoods: Neighbourhoods | None = None
    """For `nodes` with keys. Without it, all of the context is read."""
    relationship_types: tuple[str, ...] = ()
    excluded_types: tuple[str, ...] = ()
    with_predicted: bool = False
    """Whether the types that gpart wrote are read without being named, as for a copy."""
    weighted_types: tuple[str, ...] = ()
    """The relationship types that were given a weight. Each must be among the selected types."""
    relationship_query: str | None = None
    with_stored: bool = False
    """Whether a graph from a `relationship_query` gets the `stored` relationships too."""
    weight_property: str | None = None
    node_weight_property: str | None = None
    """The one of `properties` that weighs the nodes."""
    with_types: bool = False
    properties: tuple[str, ...] = ()
    optional_properties: tuple[str, ...] = ()
    """Node properties that are read if any selected node has them, and are no error otherwise."""
    all_properties_except: tuple[str, ...] | None = None
    """If set, every other property is read too, except these and gpart's keys and results."""
    excluded_properties: tuple[str, ...] = ()
    """Properties that must exist but are not read. A misspelt exclusion would let one in."""
    relationship_properties: tuple[str, ...] = ()
    optional_relationship_properties: tuple[str, ...] | None = ()
    """Read if any selected relationship has them. `None` reads all but `excluded_properties`."""
    targets: TargetSelection | None = None
    """If given, the nodes' labels are read too."""
    with_labels: tuple[str, ...] = ()
    """Labels that must exist, and be read."""
    with_all_labels: bool = False
    """Whether the nodes' labels are read, whichever they have."""
    workload: tuple[WorkloadQuery, ...] = ()
    """Needs `with_types`. The nodes' labels are read too."""
    key_property: str | None = None
    names_all_nodes: bool = False
    """Whether the graph gets its nodes' `keys`, so that an output can name any of them."""
    threads: int = 1
    comm: Communicator = SINGLE_PROCESS
    partition_property: str | None = None
    """With several ranks, the property whose parts they share out."""
    parts: NodeParts | None = None
    """Or else these parts. With neither, the ranks take the nodes in turn, and get no halos."""
    budget: Budget | None = None
    inherited: frozenset[str] = frozenset()
    """Labels, types and queries from an earlier run's record. It is no error if none matches."""
    inherits_keys: bool = False
    """Whether the keys come from such a record too, so that some may name no node."""

    @property
    def target_labels(self) -> tuple[str, ...]:
        return self.targets.labels if self.targets else ()

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label that it names."""
        return (*self.nodes.labels, *self.target_labels, *self.with_labels)

    @property
    def needs_labels(self) -> bool:
        """Whether the nodes' labels are to be read."""
        return bool(self.targets or self.with_labels or self.with_all_labels or self.workload)

    @property
    def names(self) -> frozenset[str]:
        """Every label, type and workload query that it names."""
        types = (*self.relationship_types, *self.excluded_types, *self.weighted_types)
        return frozenset([*self.labels, *types, *(query.text for query in self.workload)])

    @property
    def queries(self) -> list[str]:
        """All of the user's Cypher that it runs."""
        given = [own.query for own in (self.nodes, *self.context)] + [self.relationship_query]
        return [*filter(None, given), *(query.text for query in self.workload)]

    @property
    def named_relationship_properties(self) -> tuple[str, ...] | None:
        """The relationship properties to read, or `None` for all but `excluded_properties`."""
        optional = self.optional_relationship_properties
        return None if optional is None else (*self.relationship_properties, *optional)

    @property
    def reads_relationship_properties(self) -> bool:
        return self.named_relationship_properties != () and not self.relationship_query

    def reads_of_relationships(self, name: str) -> bool:
        """Whether a relationship property of this name is among those read."""
        named = self.named_relationship_properties
        return name not in self.excluded_properties if named is None else name in named

    def structure(self) -> "Request":
        """Ask for the same nodes and relationships, without their properties."""
        return replace(
            self,
            properties=(),
            optional_properties=(),
            all_properties_except=None,
            weight_property=None,
            with_types=False,
            relationship_properties=(),
            optional_relationship_properties=(),
        )

    def inheriting(self, given: Iterable[str] = ()) -> "Request":
        """Mark all `names` as inherited, except those that the caller has `given`."""
        return replace(self, inherited=self.names.difference(given))

    def widened(self, doubt: InconclusiveError) -> "Request":
        """Add what might settle the doubt or, if that has been tried, read the whole graph."""
        around = self.neighbourhoods
        if around is None or (doubt.labels and around.sampled_labels):
            return replace(self, neighbourhoods=None)
        labels = doubt.labels or around.sampled_labels
        around = replace(
            around, sampled_labels=labels, enlarged=around.enlarged | doubt.close_calls
        )
        return replace(self, neighbourhoods=around)

    def not_inherited(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that are not inherited."""
        return [name for name in names if name not in self.inherited]

    def reads(self, name: str) -> bool:
        """Whether a node property of this name may be among those read."""
        is_named = name in self.properties or name in self.optional_properties
        return is_named or (
            self.all_properties_except is not None and name not in self.all_properties_except
        )
