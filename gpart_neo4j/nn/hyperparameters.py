"""One network and how it is trained. Importing this does not load torch."""

from dataclasses import dataclass

NODES_PER_BATCH = 2_000
ROWS_PER_STEP = 256


@dataclass(frozen=True)
class Hyperparameters:
    method: str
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
    periodic: bool = False
    """Whether the inputs pass through a sine, so that a mean of neighbours tells which they are."""
    frequency: float = 4
    """That sine's frequency."""
    symmetric: bool = False
    """Whether a row-wise network's terms are powers of `Â`, and not of the neighbours' mean."""
    label_inputs: bool = False
    """Whether the labels around a node are an input. Only a row-wise network can take them."""
    by_relation: bool = False
    """Whether relationships are told apart by type, direction and weight."""
    relation_terms: bool = True
    """Whether a stacked Graph-Inception that is `by_relation` has a term for each such kind."""
    weighted: bool = False
    """Whether a neighbour counts by the weight of its relationships, and not as one."""
    paper: bool = False
    """Whether the network and its training are exactly as published."""

    @property
    def row_wise(self) -> bool:
        """Whether all use of the graph can be done once, before training."""
        fast_inception = self.method == "graph-inception" and self.layers == 1 and not self.paper
        return fast_inception or self.method == "mlp"

    @property
    def name(self) -> str:
        extras = [("labels", self.label_inputs), ("relationship detail", self.by_relation)]
        return " + ".join([self.method, *(name for name, used in extras if used)])
