"""The configuration keys that operations share. The text under a key is its help."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from gpart_neo4j.graph.missing_values import MissingValue
from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.runtime.devices import usable_cores

Name = Annotated[str, StringConstraints(min_length=1, max_length=16_383, pattern=r"^[^\x00]*$")]
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.\-]{0,99}$")]


def as_values(given: Any) -> list[Any] | None:
    """Accept one value, or any collection of them, such as a column of a DataFrame."""
    if given is None:
        return None
    is_many = isinstance(given, Collection) and not isinstance(given, str | bytes | dict)
    return [
        own.item() if isinstance(own, np.generic) else own
        for own in (given if is_many else [given])
    ]


_one_as_list = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
_star_as_default = AfterValidator(lambda names: None if "*" in (names or ()) else names)
Names = Annotated[Annotated[Sequence[Name], Field(min_length=1)] | None, _one_as_list]
NamesOrAll = Annotated[Names, _star_as_default]
"""As in GDS, `*` is another way to ask for the default, which is no restriction."""
NamesOrNone = Annotated[Sequence[Name] | None, _one_as_list, _star_as_default]
"""As `NamesOrAll`, but the list may be empty."""
Values = Annotated[list[MissingValue] | None, BeforeValidator(as_values)]
PropertyName = Annotated[Name | None, Role.READS]
PropertyNames = Annotated[Names, Role.READS]
OutputProperty = Annotated[Name | None, Role.WRITES]
Quality = Literal["fast", "balanced", "best"]


class ThreadKeys(Config):
    """The key that every operation on a graph has."""

    concurrency: int = Field(default=usable_cores(), ge=1, le=1024)
    """The number of threads to use. With 1, the same graph and configuration always give the same
    answer."""


class SubgraphKeys(ThreadKeys):
    """The keys that select the nodes and relationships to read."""

    node_labels: NamesOrAll = None
    """Selects the nodes that have any of these labels. By default, or with *, all nodes are
    selected."""
    relationship_types: NamesOrAll = None
    """Selects the relationships of these types. By default, or with *, all relationships between
    the selected nodes are selected."""
    exclude_relationship_types: Names = None
    """Leaves out the relationships of these types."""
    node_query: Name | None = None
    """Selects the nodes that this read-only Cypher query returns in a column named n."""
    relationship_query: Name | None = None
    """Takes the relationships from this read-only Cypher query. It must return nodes in columns
    named source and target, and may return a column named weight."""
    relationship_weight_property: PropertyName = None
    """Reads each relationship's weight from this property. A relationship without it weighs 1."""
    key_property: PropertyName = None
    """Identifies each node by this property, whose values must be unique. By default, gpart uses
    the property that has a uniqueness constraint on the node's label."""

    @model_validator(mode="after")
    def _one_source_of_relationships(self) -> Self:
        self.forbid_together(
            "relationship_query",
            "relationship_types",
            "exclude_relationship_types",
            "relationship_weight_property",
        )
        return self


class AnswerKeys(Config):
    """The keys that say where each node's answer is written."""

    write_property: OutputProperty = None
    """Writes each node's answer to this property. Without it, no answer is written."""
    overwrite: bool = False
    """Also replaces values that this operation did not write, or that someone has edited since."""


class RunKeys(Config):
    """The keys that choose the device and the random seed."""

    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """Chooses where to compute: cpu, cuda or cuda:N. With auto, a GPU is used if one can help."""
    random_seed: int = Field(default=42, ge=0, lt=2**31)
    """Seeds every random choice, so that a run can be repeated."""


class TrainingKeys(Config):
    """The hyperparameters that every neural method accepts."""

    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    """Trains for at most this many passes over the data. The default depends on the method."""
    learning_rate: float | None = Field(default=None, gt=0)
    """Sets the optimiser's learning rate. The default depends on the method."""
    hidden_size: int | None = Field(default=None, ge=1, le=16_384)
    """Sets the width of the network's hidden layers. The default depends on the method."""
    layers: int | None = Field(default=None, ge=1, le=128)
    """Sets the number of layers in the network. The default depends on the method."""
    batch_size: int | None = Field(default=None, ge=1)
    """Sets the number of nodes in each training step. The default depends on the method."""

    def overrides(self, *more: str) -> dict[str, Any]:
        """Return the training keys, and those named in `more`, that the user has set."""
        return {key: getattr(self, key) for key in self.changed(*TrainingKeys.model_fields, *more)}
