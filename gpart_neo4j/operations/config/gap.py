"""The keys with which `partition` and `train-gap` both set up GAP."""

from typing import Literal

from pydantic import Field

from gpart_neo4j.operations.config.common import PropertyNames, TrainingKeys


class GapKeys(TrainingKeys):
    embedder: Literal["gcn", "sage"] | None = None
    """GAP's embedder. Default: sage."""
    feature_properties: PropertyNames = None
    """Numeric node properties that GAP takes as input. Default: only the graph's structure."""
    preset: Literal["paper"] | None = None
    """Use GAP exactly as published, which cuts far worse."""
    loss: Literal["annealed", "paper"] | None = None
    """GAP's loss: annealed (the default), or the paper's normalised cut plus balance."""
    neighbors: int | None = Field(default=None, ge=1)
    """How many neighbours a node samples per hop in one of GAP's mini-batches."""
