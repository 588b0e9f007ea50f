"""The user's choices about training, and the networks that `auto` starts from.

Importing this does not load torch.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpart_neo4j.graph import Graph, Indices
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.methods import as_published, tuned
from gpart_neo4j.runtime.deadline import NEVER, Deadline

INCEPTION = replace(tuned("graph-inception"), hidden_size=64, epochs=10)
SAGE = replace(tuned("sage"), components=0)
MLP = tuned("mlp")
SPECTRAL = replace(MLP, spectral=128, hidden_size=128, epochs=30, learning_rate=0.005)

Partitioner = Callable[[Graph, int], Indices]
"""Cuts a graph into so many parts."""


@dataclass(frozen=True)
class TrainingOptions:
    """How to train, for any task."""

    method: str = "auto"
    quality: str = "balanced"
    paper: bool = False
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Hyperparameters` that the user set."""
    part: Indices | None = None
    """The parts to train on, if the user gave them."""
    num_parts: int | None = None
    """Or how many to cut."""
    embeds: bool = True
    """Whether `auto` may store an embedding of the graph's structure in the model."""
    deadline: Deadline = NEVER
    """When the model and its answers must be ready."""

    @property
    def ablation_passes(self) -> int:
        """How often the validation nodes may be scored to find the inputs that matter."""
        return {"fast": 24, "balanced": 32, "best": 64}[self.quality]

    def named_network(self) -> Hyperparameters:
        """The settings of `method`, if it is not `auto`, before they are fitted to a graph."""
        return as_published(self.method) if self.paper else tuned(self.method)

    def typical_networks(self) -> list[Hyperparameters]:
        """Networks about as large as those that will be trained, for a graph not yet read."""
        if self.method == "auto":
            networks = [replace(INCEPTION, label_inputs=True), MLP]
            networks += [] if self.quality == "fast" else [INCEPTION, INCEPTION, SAGE]
            networks *= 3 if self.quality == "best" else 1
        else:
            networks = [self.named_network()]
        return [replace(hparams, **self.overrides) for hparams in networks]
