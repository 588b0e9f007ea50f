"""The keys that weigh nodes and relationships, which the partitioning operations share."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.operations.config.common import Name, Names, PropertyName, SubgraphKeys

# A workload is stored whole in the record of a partition, and in the manifest of an export.
_MAX_WORKLOAD_BYTES = 4_000_000


class WeightKeys(SubgraphKeys):
    """The keys that say what a node weighs, and what it costs to cut a relationship."""

    balance: Literal["nodes", "relationships"] = "nodes"
    """Chooses what is balanced between the parts: the number of nodes, or the number of
    relationships that those nodes have."""
    node_weight_property: PropertyName = None
    """Balances the parts by the sum of this node property. A node without it weighs 1."""
    relationship_type_weights: dict[Name, NonNegativeFloat] | None = None
    """Multiplies the cost of cutting a relationship by a factor for its type. A type that is not
    listed has the factor 1."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        self.forbid_together("balance", "node_weight_property")
        self.forbid_together("relationship_query", "relationship_type_weights")
        return self


class Query(Config):
    """One entry of a workload, which may be given as a map, a pair or a string."""

    query: Name
    frequency: PositiveFloat = 1
    parameters: list[dict[str, Any]] | None = Field(default=None, min_length=1)

    @classmethod
    def of(cls, given: Mapping[str, Any] | tuple[str, float] | str) -> "Query":
        listed = (given,) if isinstance(given, str) else given
        return cls.parse(
            listed
            if isinstance(listed, Mapping)
            else dict(zip(cls.model_fields, listed, strict=False))
        )


class CutKeys(WeightKeys):
    """The weighting keys, plus groups to spread, a workload and the nodes to replicate."""

    balance_by: PropertyName = None
    """Spreads groups of nodes evenly over the parts too, within the same imbalance. Give the word
    labels for a group per label, or a node property for a group per value."""
    workload: Annotated[Sequence[dict[str, Any] | tuple[str, float] | str] | None, Role.QUERIES] = (
        None
    )
    """Lists the application's read queries, so that one shard can answer them where possible. Each
    is a map with the query, its frequency, and a list of sample parameters. A query without
    parameters must return paths. The command line takes them as a file."""
    replicate_labels: Names = None
    """Copies the nodes with these labels to every shard, so that their relationships are never
    cut."""
    replicate_hubs: int = Field(default=0, ge=0)
    """Also copies this many nodes to every shard, choosing those with the most relationships."""

    @field_validator("balance_by")
    @classmethod
    def _labels_as_in_a_table(cls, name: str | None) -> str | None:
        return "labels" if name == ":LABEL" else name

    @property
    def balance_property(self) -> str | None:
        """`balance_by`, if it names a property."""
        return None if self.balance_by == "labels" else self.balance_by

    @field_validator("workload")
    @classmethod
    def _parameters_as_json(cls, entries: Sequence[Any] | None) -> Sequence[Any] | None:
        if not entries:
            return entries
        from gpart_neo4j.stores.neo4j.driver.parameters import to_json

        entries = [to_json(entry) if isinstance(entry, dict) else entry for entry in entries]
        if (size := len(json.dumps(entries))) > _MAX_WORKLOAD_BYTES:
            raise UsageError(
                f"the `workload` takes {size:,} bytes as JSON, over {_MAX_WORKLOAD_BYTES:,}. "
                "Give fewer sample `parameters`."
            )
        return entries
