"""What a store is asked to write, and what it remembers of the results that it has written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Integers, Mask
from gpart_neo4j.stores.request import NodeSelection

LINK_COLUMN = "link"
"""The column in the record of a relationship type."""
EMBEDDED_PROPERTIES = "embeddedProperties"
"""The fact in an embedding's record that lists the node properties which went into it."""


@dataclass(frozen=True)
class VectorFormat:
    """The vectors that a run will write, and the index that is wanted on them."""

    dimensions: int
    index: str | bool = False
    """Its name, or true to name it after its label and property."""
    labels: tuple[str, ...] = ()
    """The labels to prefer for it."""


@dataclass
class DryRun:
    """What the results that a dry run has tried would have changed, for the next ones to go by."""

    nodes: dict[str, dict[str, Integers]] = field(default_factory=dict)
    """By property and then by origin, the ids of the nodes that a result would cover."""
    replaced: "list[StoredResult]" = field(default_factory=list)
    """The records of other results that would be left with no nodes."""
    changed: set[str] = field(default_factory=set)
    """The properties that would get other values."""


@dataclass(frozen=True)
class Destination:
    """What a run will write. A store checks it before reading, to fail early."""

    operation: str
    properties: Mapping[str, str]
    """For each output column that is to be stored, the node property that receives it."""
    overwrite: bool = False
    writes: Literal["all", "changes", "nothing"] = "all"
    """Which values the run answers for: `sync` only for those that change by more than rounding,
    and a dry run for none. A value that its node already holds is never sent."""
    updates: str | None = None
    """The origin of the result that this run brings up to date."""
    is_partial: bool = False
    """Whether only some selected nodes are written, so that results on the others stay."""
    vectors: VectorFormat | None = None
    """Set if the one property gets vectors."""
    relationship_type: str | None = None
    """The type that receives the links, for a run that writes those and no node properties."""
    has_extras: bool = False
    """Whether the operation can write properties beside its answer, such as a probability."""
    dry_run: DryRun = field(default_factory=DryRun)
    """Shared by the results of one `sync`. Only a run that writes nothing adds to it."""

    @property
    def names(self) -> Mapping[str, str]:
        """For each record that the run keeps, by its column, the property or the type."""
        return {LINK_COLUMN: self.relationship_type} if self.relationship_type else self.properties


class ExistingValues(NamedTuple):
    """What the target nodes hold in a property before a run writes it, with a row for each."""

    values: Column
    is_own: Mask
    """The value is one that this result wrote."""
    is_edited: Mask
    """Someone else has set the value, so it stays."""
    is_skipped: Mask
    """The node is not written: a newer result owns it, or its label has its own such property."""
    is_taken: Mask
    """It is skipped because its value belongs to another result."""
    is_lost: Mask
    """It has been taken since this result was last written."""


@dataclass(frozen=True)
class RunMetadata:
    """What is recorded with a written result, so that `sync` can refresh it."""

    configuration: Mapping[str, Any]
    facts: Mapping[str, Any]
    """Statistics of the run, from which `sync` tells how much the graph has changed since."""


class LinkCounts(NamedTuple):
    """What became of the relationships of a written type. A dry run counts what it would do."""

    created: int = 0
    unchanged: int = 0
    """Those that an earlier run wrote, and this one would write again."""
    removed: int = 0
    edited: int = 0
    """Those that stayed because someone else had added or changed them."""
    missed: int = 0
    """Those with an end that was gone by the time of the write."""


@dataclass(frozen=True)
class WriteCounts:
    """What became of the values that a run set out to write."""

    properties: int = 0
    """The values that were written, and those that were `unchanged`."""
    missed_nodes: int = 0
    """The nodes that were gone by the time of the write."""
    edited_nodes: int = 0
    """The nodes that kept a value which someone else had set."""
    links: LinkCounts = field(default_factory=LinkCounts)
    unchanged: int = 0
    """The values that the nodes held already. `sync` does not count them."""
    left_out: Sequence[tuple[str, str]] = ()
    """The name and the reason of each group of earlier runs' values that stays in place."""


@dataclass(frozen=True)
class StoredResult:
    """The record of one property or relationship type that a run wrote."""

    property: str
    """The property's name, or the type's if `column` is `LINK_COLUMN`."""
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
    """The id of the run that wrote it, which all records of that run share."""
    origin: str
    """The token of the run that made the result, which `sync` keeps."""
    created: int
    """When that run began, in milliseconds."""

    def scope(self) -> str:
        """Words such as " on :Person", which tell it from other results in the same property."""
        nodes = self.nodes
        labels = "|".join(nodes.target_labels or nodes.labels)
        which = [labels and f":{labels}", nodes.query and f"({' '.join(nodes.query.split())})"]
        which += [f"{len(nodes.keys):,} keys"] if nodes.keys else []
        return f" on {' '.join(filter(None, which))}" if any(which) else ""


class OutdatedResultError(UsageError):
    """A result cannot be synced, because its nodes are gone or its values were replaced."""


def result_model_name(origin: str) -> str:
    """The name of a prediction's private copy of its model. A user's name cannot have a colon."""
    return f"result:{origin}"
