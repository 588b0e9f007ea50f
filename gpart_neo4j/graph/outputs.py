"""What a computation returns to be stored. It writes nothing itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from gpart_neo4j.graph.arrays import Column, Indices

EMBEDDING = "embedding"
"""The per-node column that holds a vector, as an array."""
EXPLANATION = "explanation"
"""The per-node column that holds a list of `Reason`s."""


class Reason(TypedDict):
    """One reason for a node's answer. Its keys are spelt alike in every interface."""

    text: str
    strength: float
    kind: str
    property: str | None
    value: Any
    relationshipType: str | None
    neighbor: Any
    """The key of the node at the relationship's other end."""
    count: int
    """Above 1, the reason is that many alike, of which the other entries describe the strongest."""


@dataclass(frozen=True)
class ModelFile:
    """A serialised model. A written result keeps its own copy, for `sync` to apply."""

    content: bytes
    name: str | None = None
    """The name to save it under as well, for later runs to load."""
    replace: bool = False
    """Whether it may replace another model of that name."""


@dataclass(frozen=True)
class Links:
    """Relationships that a run proposes, by the positions of their ends in the graph."""

    source: Indices
    target: Indices
    properties: Mapping[str, Column]
    """Each one's `type`, `probability` and `path`. An empty text stands for none."""


@dataclass(frozen=True)
class Outputs:
    """The outputs of one run, with a field for each kind that a store can write."""

    node_properties: Mapping[str, Column] = field(default_factory=dict)
    """By output column, a value for each target node."""
    model: ModelFile | None = None
    links: Links | None = None
