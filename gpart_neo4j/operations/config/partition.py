"""The keys of `partition`, which `evaluate`, `sync` and `shard export` read from its records."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import AnswerKeys, ModelName, Quality, RunKeys
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.config.weighting import CutKeys


class PartitionConfig(GapKeys, RunKeys, CutKeys, AnswerKeys):
    """Cut the graph into balanced parts, with as little weight between them as possible."""

    parts: int = Field(ge=1)
    """How many parts to make."""
    method: Literal["auto", "metis", "multilevel", "gap"] = "auto"
    """The partitioner. auto takes the best one for the machine and the graph's size."""
    quality: Quality = "balanced"
    """How much time auto and multilevel spend on a smaller cut."""
    imbalance: float = Field(default=0.03, ge=0, le=100)
    """By what share a part may exceed an even split."""
    model_name: Annotated[ModelName | None, Role.READS] = None
    """A saved GAP model, which then cuts the graph without training."""
    refine: bool = True
    """Finish GAP's cut with local search."""

    @model_validator(mode="after")
    def _gap_keys_need_gap(self) -> Self:
        given = self.changed(*GapKeys.model_fields, "model_name", "refine")
        if given and self.method != "gap" and not (self.method == "auto" and self.model_name):
            raise UsageError(f"`{given[0]}` applies only where `method` is gap.")
        self.forbid_together(
            "model_name", *sorted({*GapKeys.model_fields} - {"feature_properties"})
        )
        return self
