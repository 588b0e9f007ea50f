"""The settings of one network and of its training. Importing this does not load torch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

NODES_PER_BATCH = 2_000
"""The usual size of a batch of parts."""
ROWS_PER_STEP = 256
"""The usual size of a batch of rows."""

NetworkFactory = Callable[..., Any]
"""A user's function that makes an untrained `torch.nn.Module`."""


@dataclass(frozen=True)
class Hyperparameters:
    method: str
    """A key of `METHODS`."""
    hidden_size: int = 64
    layers: int = 2
    scales: int = 4
    """For Graph-Inception and N-GCN, how many neighbourhood sizes are seen side by side."""
    dropout: float = 0.3
    input_dropout: float = 0.0
    epochs: int = 100
    learning_rate: float = 0.01
    weight_decay: float = 0.01
    muon: bool = True
    """Whether the hidden layers are trained by Muon, and not by Adam."""
    batch_size: int | None = None
    """Nodes per step. `None` takes the whole graph where that is best, and parts of it if not."""
    components: int = 0
    """If not 0, wide input is first projected onto so many principal components."""
    spectral: int = 0
    """If not 0, a spectral embedding of the graph with so many dimensions is an input."""
    periodic: bool = False
    """Whether the first layer ends in a sine, which keeps inputs distinct after averaging."""
    frequency: float = 4
    """That sine's frequency."""
    symmetric: bool = False
    """Whether precomputed terms use the symmetric normalisation `Â`, and not the mean."""
    label_inputs: bool = False
    """Whether the known labels around a node are an input. Only a row-wise network takes them."""
    by_relation: bool = False
    """Whether relationships are told apart by type and direction."""
    relation_terms: bool = True
    """Whether a stacked Graph-Inception that is `by_relation` has a term for each relation."""
    weighted: bool = False
    """Whether a neighbour counts by the weight of its relationships, and not as one."""
    paper: bool = False
    """Whether the network and its training are exactly as published."""
    factory: NetworkFactory | None = field(default=None, metadata={"saved": False})
    """What makes a user's own network. It is code, so a saved model does not hold it."""

    @property
    def precomputed(self) -> bool:
        """Whether the messages are passed once, before training, as in SIGN."""
        return self.method == "graph-inception" and self.layers == 1 and not self.paper

    @property
    def row_wise(self) -> bool:
        """Whether the network takes each node's row alone, with no edges."""
        return self.precomputed or self.method == "mlp"

    @property
    def name(self) -> str:
        """What results and progress bars call the network."""
        extras = [("labels", self.label_inputs), ("relationship detail", self.by_relation)]
        extras += [("sine encoding", self.periodic), ("spectral embedding", bool(self.spectral))]
        return " + ".join([self.method, *(name for name, used in extras if used)])
