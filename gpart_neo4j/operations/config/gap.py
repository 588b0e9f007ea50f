"""The keys that configure GAP, the neural partitioner, in both `partition` and `train-gap`."""

from typing import Literal

from pydantic import Field

from gpart_neo4j.operations.config.common import PropertyNames, TrainingKeys


class GapKeys(TrainingKeys):
    embedder: Literal["gcn", "sage"] | None = None
    """Chooses the network with which GAP embeds the nodes. The default is sage."""
    feature_properties: PropertyNames = None
    """Gives GAP these numeric node properties as input. By default, it sees only the graph's
    structure."""
    preset: Literal["paper"] | None = None
    """Runs GAP exactly as its paper describes, which gives much larger cuts than the default."""
    loss: Literal["annealed", "paper"] | None = None
    """Chooses GAP's loss function. The default is annealed, and paper is the published sum of the
    normalised cut and a balance term."""
    neighbors: int | None = Field(default=None, ge=1)
    """Samples this many neighbours per node and hop when GAP trains on mini-batches."""
