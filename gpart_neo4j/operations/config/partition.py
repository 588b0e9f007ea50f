"""The keys of `partition`, which `evaluate`, `sync` and `shard export` read from its records."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import AnswerKeys, ModelName, Quality, RunKeys
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.config.weighting import CutKeys


class PartitionConfig(GapKeys, RunKeys, CutKeys, AnswerKeys):
    """Cut the graph into balanced parts, with as few relationships between them as possible."""

    parts: int = Field(ge=1)
    """Cuts the graph into this many parts."""
    method: Literal["auto", "metis", "multilevel", "gap"] = "auto"
    """Chooses the partitioning algorithm. With auto, gpart picks the best one for the machine and
    the graph's size."""
    quality: Quality = "balanced"
    """Trades running time for a smaller cut. It applies to the methods auto and multilevel."""
    imbalance: float = Field(default=0.03, ge=0, le=100)
    """Lets a part be heavier than an even split by this fraction, so 0.03 allows 3% more."""
    model_name: Annotated[ModelName | None, Role.READS] = None
    """Cuts the graph with the saved GAP model of this name, without training."""
    refine: bool = True
    """Improves GAP's cut afterwards with local search."""

    @model_validator(mode="after")
    def _gap_keys_need_gap(self) -> Self:
        given = self.changed(*GapKeys.model_fields, "model_name", "refine")
        if given and self.method != "gap" and not (self.method == "auto" and self.model_name):
            raise UsageError(f"`{given[0]}` applies only where `method` is gap.")
        self.forbid_together(
            "model_name", *sorted({*GapKeys.model_fields} - {"feature_properties"})
        )
        return self
