"""The keys that say what a cut and a part weigh, which the partitioning operations share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.operations.config.common import Name, Names, PropertyName, SubgraphKeys


class WeightKeys(SubgraphKeys):
    balance: Literal["nodes", "relationships"] = "nodes"
    """What the parts share evenly: nodes, or the ends of relationships."""
    node_weight_property: PropertyName = None
    """The property that holds a node's weight. One that lacks it weighs 1."""
    relationship_type_weights: dict[Name, NonNegativeFloat] | None = None
    """What cutting a relationship of each type costs, as a factor. Other types have 1."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        self.forbid_together("balance", "node_weight_property")
        self.forbid_together("relationship_query", "relationship_type_weights")
        return self


class Query(Config):
    """One entry of a workload, which may be given as a map, a pair or a string."""

    query: Name
    frequency: PositiveFloat = 1

    @classmethod
    def of(cls, given: Mapping[str, Any] | tuple[str, float] | str) -> "Query":
        listed = (given,) if isinstance(given, str) else given
        return cls.parse(
            listed
            if isinstance(listed, Mapping)
            else dict(zip(cls.model_fields, listed, strict=False))
        )


class CutKeys(WeightKeys):
    workload: Annotated[Sequence[dict[str, Any] | tuple[str, float] | str] | None, Role.QUERIES] = (
        None
    )
    """Read-only queries that return paths, each with a frequency. On the command line, a file."""
    replicate_labels: Names = None
    """Copy nodes with these labels to every shard, so that their relationships are never cut."""
    replicate_hubs: int = Field(default=0, ge=0)
    """Also copy this many of the nodes that have the most relationships."""
