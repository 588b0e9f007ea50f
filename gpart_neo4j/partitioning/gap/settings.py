"""What can be chosen about GAP. Importing this loads neither torch nor numpy."""

from dataclasses import dataclass, replace
from typing import Literal

_ACTIVATIONS_PER_STEP = 100_000_000
_MIN_BATCH_SIZE = 1024


@dataclass(frozen=True)
class GapSettings:
    """The network, its loss and its training."""

    embedder: Literal["gcn", "sage"] = "sage"
    loss: Literal["annealed", "paper"] = "annealed"
    epochs: int = 200
    """Passes over the graph. With `coarsen`, over the coarsest; each finer one gets a share."""
    learning_rate: float = 0.01
    hidden_size: int = 32
    layers: int = 1
    batch_size: int | None = None
    """Nodes per step. `None` takes the whole graph if it fits, and mini-batches if not."""
    neighbors: int = 10
    """How many neighbours a node samples per hop in a mini-batch."""
    heads: int = 4
    """How many cuts the network proposes at once. The smallest is kept."""
    smoothing: int = 2
    """How often the logits are averaged over neighbours."""
    free_logits: bool = True
    """Whether training gives each node logits of its own, on top of the network's."""
    coarsen: bool = True
    """Whether training on the graph itself starts on coarser copies of it."""
    dropout: float = 0.3
    """The share of inputs that is hidden from a network in training for reuse."""

    @property
    def reach(self) -> int:
        """The most nodes that a mini-batch samples for each of its own."""
        return int((1 + self.neighbors) ** (self.layers + self.smoothing))

    def nodes_per_step(self, num_nodes: int, num_parts: int) -> int:
        """`batch_size` if it is set; else all the nodes if they fit, or as many as do."""
        if self.batch_size is not None:
            return self.batch_size
        fitting = _ACTIVATIONS_PER_STEP // (self.layers * self.hidden_size + self.heads * num_parts)
        return num_nodes if num_nodes <= fitting else max(_MIN_BATCH_SIZE, fitting // self.reach)


STRUCTURE = replace(GapSettings(), epochs=60)
"""For a reusable model that reads no features. It has few weights, and costly epochs."""

PAPER = replace(
    GapSettings(),
    embedder="gcn",
    loss="paper",
    layers=3,
    heads=1,
    smoothing=0,
    free_logits=False,
    coarsen=False,
    dropout=0.0,
)
"""The method as published."""
