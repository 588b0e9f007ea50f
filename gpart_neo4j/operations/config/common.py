"""The configuration keys that operations share. The text under a key is its help."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.runtime.devices import usable_cores

Name = Annotated[str, StringConstraints(min_length=1, max_length=16_383, pattern=r"^[^\x00]*$")]
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.\-]{0,99}$")]
Names = Annotated[
    Annotated[Sequence[Name], Field(min_length=1)] | None,
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
NamesOrAll = Annotated[Names, AfterValidator(lambda names: None if "*" in (names or ()) else names)]
"""As in GDS, `*` is another way to ask for the default, which is no restriction."""
PropertyName = Annotated[Name | None, Role.READS]
PropertyNames = Annotated[Names, Role.READS]
OutputProperty = Annotated[Name | None, Role.WRITES]
Quality = Literal["fast", "balanced", "best"]


class ThreadKeys(Config):
    concurrency: int = Field(default=usable_cores(), ge=1, le=1024)
    """Threads to use. With 1, the same graph and configuration give the same answer."""


class SubgraphKeys(ThreadKeys):
    node_labels: NamesOrAll = None
    """Select the nodes that have any of these labels. Default, or *: all nodes."""
    relationship_types: NamesOrAll = None
    """Select the relationships of these types. Default, or *: all among the selected nodes."""
    exclude_relationship_types: Names = None
    """Leave out the relationships of these types."""
    node_query: Name | None = None
    """Read-only Cypher that returns the nodes to select, as n."""
    relationship_query: Name | None = None
    """Read-only Cypher that returns nodes as source and target, and optionally a weight."""
    relationship_weight_property: PropertyName = None
    """The property that holds a relationship's weight. One that lacks it weighs 1."""
    key_property: PropertyName = None
    """The property that identifies a node. Default: its label's uniqueness constraint's."""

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
    write_property: OutputProperty = None
    """The node property that receives the answer. Without it, the database is only read."""
    overwrite: bool = False
    """Also replace the values that this operation did not write, or that were edited since."""


class RunKeys(Config):
    device: Annotated[str, StringConstraints(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    """Where to compute: auto, cpu, cuda or cuda:N."""
    random_seed: int = Field(default=42, ge=0, lt=2**31)
    """The seed of every random choice."""


class TrainingKeys(Config):
    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    """The most passes over the training data. Default: the method's own."""
    learning_rate: float | None = Field(default=None, gt=0)
    """Adam's step size. Default: the method's own."""
    hidden_size: int | None = Field(default=None, ge=1, le=16_384)
    """The width of the hidden layers. Default: the method's own."""
    layers: int | None = Field(default=None, ge=1, le=128)
    """The network's depth. Default: the method's own."""
    batch_size: int | None = Field(default=None, ge=1)
    """Nodes per training step. Default: the method's own."""

    def overrides(self, *more: str) -> dict[str, Any]:
        """The training keys, and `more`, that replace the method's own settings."""
        return {key: getattr(self, key) for key in self.changed(*TrainingKeys.model_fields, *more)}
