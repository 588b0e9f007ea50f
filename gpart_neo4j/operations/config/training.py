"""The keys of every operation that learns a node property."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.nn.methods import METHODS
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import (
    ModelName,
    PropertyName,
    Quality,
    RunKeys,
    TrainingKeys,
)
from gpart_neo4j.operations.config.features import InputKeys, PredictionKeys
from gpart_neo4j.operations.config.network import NetworkKeys

if TYPE_CHECKING:
    MethodName = str
else:
    MethodName = Literal[("auto", *(name for name, own in METHODS.items() if own.is_public))]


class SupervisedKeys(TrainingKeys, RunKeys, InputKeys, PredictionKeys, NetworkKeys):
    """The keys that say how a node model is trained and saved."""

    method: MethodName = "auto"
    """Trains this kind of network. auto trains several, and weighs them by how well they do on the
    validation nodes."""
    quality: Quality = "balanced"
    """Sets how many networks auto trains, and for how long."""
    time_limit: float | None = Field(default=None, gt=0)
    """Returns the best answer that fits into this many seconds. Reading the graph and training one
    candidate briefly are never skipped."""
    structural_embedding: bool = True
    """Lets auto learn from each node's position in the graph, where features are few. A model that
    does so serves only that graph, as it changes."""
    model_name: Annotated[ModelName | None, Role.WRITES] = None
    """Saves the model under this name, for predict to use."""
    replace_model: bool = False
    """Replaces a saved model of the same name, and scores both on the same nodes."""
    parts: int | None = Field(default=None, ge=1)
    """Cuts the graph into this many parts, and trains on batches of them."""
    partition_property: PropertyName = None
    """Trains on batches of the parts that this node property holds. Under torchrun, each rank
    takes some of the parts. Without it, the ranks cut the graph themselves."""
    preset: Literal["paper"] | None = None
    """Uses the method exactly as it was published."""
    scales: int | None = Field(default=None, ge=1, le=16)
    """Sets how many neighbourhood sizes graph-inception and n-gcn see side by side."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """Drops this fraction of the hidden values in training. Each method has its own default."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        self.forbid_together("parts", "partition_property")
        self.forbid_together(
            "network", "method", "preset", "hidden_size", "layers", "scales", "dropout"
        )
        if self.preset and METHODS[self.resolved_method].paper is None:
            raise UsageError(f"`method` {self.method} has no `preset`. Leave that key out.")
        return self

    @property
    def resolved_method(self) -> str:
        return "graph-inception" if self.preset and self.method == "auto" else self.method
