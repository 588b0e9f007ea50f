"""The configuration keys that operations share. The text under a key is its help."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.runtime.devices import usable_cores
from gpart_neo4j.stores.base import Destination, NodeSelection, Request

Name = Annotated[str, StringConstraints(min_length=1, max_length=16_383, pattern=r"^[^\x00]*$")]
ModelName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.\-]{0,99}$")]
Names = Annotated[
    Annotated[Sequence[Name], Field(min_length=1)] | None,
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
_PATTERN_MEANINGS = {
    "model_name": "up to 100 letters, digits, dots, hyphens and underscores",
    "device": "auto, cpu, cuda or cuda:N",
}


class Config(BaseModel):
    """A set of keys, spelt as in Python or as in Cypher."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
        loc_by_alias=False,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        validate_by_name=True,
    )

    @classmethod
    def parse(cls, keys: Mapping[str, Any], camel: bool = False) -> Self:
        """Validate `keys`, and explain the first fault in one sentence."""
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        if isinstance(cause := fault.get("ctx", {}).get("error"), UsageError):
            raise cause
        key = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            known = map(to_camel, cls.model_fields) if camel else cls.model_fields
            raise unknown_name("there is no key named", key, known)
        if fault["type"] == "missing":
            raise UsageError(f"`{key}` is required.")
        reason = fault["msg"][0].lower() + fault["msg"][1:]
        if fault["type"] == "string_pattern_mismatch" and key in _PATTERN_MEANINGS:
            reason = f"it should be {_PATTERN_MEANINGS[key]}"
        raise UsageError(f"`{key}` cannot be {fault['input']!r}: {reason}.")

    def changed(self, *keys: str) -> list[str]:
        """Those of `keys` that differ from their defaults."""
        fields = type(self).model_fields
        return [key for key in keys if getattr(self, key) != fields[key].default]

    def forbid_together(self, key: str, *others: str) -> None:
        if self.changed(key) and (clashes := self.changed(*others)):
            raise UsageError(f"`{key}` and `{clashes[0]}` cannot be used together.")


class ThreadKeys(Config):
    concurrency: int = Field(default=usable_cores(), ge=1, le=1024)
    """Threads to use. With 1, the same graph and configuration give the same answer."""


class SubgraphKeys(ThreadKeys):
    node_labels: Names = None
    """Select the nodes that have any of these labels. Default: all nodes."""
    relationship_types: Names = None
    """Select the relationships of these types. Default: all among the selected nodes."""
    exclude_relationship_types: Names = None
    """Leave out the relationships of these types."""
    node_query: Name | None = None
    """Read-only Cypher that returns the nodes to select, as n."""
    relationship_query: Name | None = None
    """Read-only Cypher that returns nodes as source and target, and optionally a weight."""
    relationship_weight_property: Name | None = None
    """The property that holds a relationship's weight. One that lacks it weighs 1."""
    key_property: Name | None = None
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

    def request(self, *properties: str | None, with_types: bool = False) -> Request:
        """The selected subgraph, with those of the node `properties` that are given."""
        return Request(
            nodes=NodeSelection(tuple(sorted(set(self.node_labels or ()))), self.node_query),
            relationship_types=tuple(dict.fromkeys(self.relationship_types or ())),
            excluded_types=tuple(dict.fromkeys(self.exclude_relationship_types or ())),
            relationship_query=self.relationship_query,
            weight_property=self.relationship_weight_property,
            with_types=with_types,
            properties=tuple(dict.fromkeys(filter(None, properties))),
            key_property=self.key_property,
            threads=self.concurrency,
        )


class AnswerKeys(Config):
    write_property: Name | None = None
    """The node property that receives the answer. Without it, the database is only read."""
    overwrite: bool = False
    """Also replace the values that this operation did not write, or that were edited since."""

    def destination(self, operation: str, **properties: str | None) -> Destination | None:
        """Where each column of the answer goes, if any is to be written."""
        named = {column: name for column, name in properties.items() if name}
        return Destination(operation, named, self.overwrite) if named else None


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


Quality = Literal["fast", "balanced", "best"]
