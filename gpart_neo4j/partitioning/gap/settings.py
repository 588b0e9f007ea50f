"""What can be chosen about GAP. Importing this loads neither torch nor numpy."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class GapSettings:
    """The network, its loss and its training."""

    embedder: Literal["gcn", "sage"] = "sage"
    loss: Literal["annealed", "paper"] = "annealed"
    epochs: int = 200
    learning_rate: float = 0.01
    hidden_size: int = 32
    layers: int = 1
    batch_size: int | None = None
    """Nodes per step. `None` takes the whole graph if it fits, and mini-batches if not."""
    neighbors: int = 10
    """How many neighbours a node samples per hop in a mini-batch."""


PAPER = replace(GapSettings(), embedder="gcn", loss="paper", layers=3)
"""The method as published."""
