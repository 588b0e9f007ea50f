"""What every network is, and the residual form that most of them take."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from gpart_neo4j.graph import Matrix
from gpart_neo4j.nn.dropout import Dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch
from gpart_neo4j.nn.models.layers import InputLayer


@dataclass(frozen=True)
class Shape:
    """The sizes that the data and the task give a network."""

    in_channels: int
    num_outputs: int
    """How many numbers the task needs for each node, such as one for each class."""
    num_relations: int = 0
    """How many relations are told apart. 0 if the network is not `by_relation`."""
    context_channels: int = 0
    """For a precomputed network, the columns that follow the propagated inputs."""
    label_channels: int = 0
    """How many of those, at the end, describe the known labels nearby."""


class Network(nn.Module):
    """Maps a `Batch` to an embedding for each of its nodes. The task adds the head."""

    out_channels: int | None
    """The width of the embeddings. `None` if the last layer gives the task's outputs itself."""

    def forward(self, batch: Batch) -> Tensor:
        """(nodes, channels)"""
        raise NotImplementedError

    def fingerprint(self) -> Matrix | None:
        """For a network whose code is not gpart's: its output on a small fixed graph."""
        return None


class ResidualNetwork(Network):
    """A linear input layer, and then blocks of `h <- h + dropout(relu(norm(layer(h, adj))))`.

    `make_layer` makes one layer, from (nodes, hidden_size) to the same shape.

    Residuals and normalisation are what make the classic layers competitive (Luo et al. 2024).
    The first block has no residual, which would let training memorise the nodes' own features.
    """

    def __init__(
        self, shape: Shape, hparams: Hyperparameters, make_layer: Callable[[], nn.Module]
    ) -> None:
        super().__init__()
        self.out_channels = size = hparams.hidden_size
        self.periodic, self.frequency = hparams.periodic, hparams.frequency
        self.embed = InputLayer(shape.in_channels, size, hparams.input_dropout)
        self.layers = nn.ModuleList(make_layer() for _ in range(hparams.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(hparams.layers))
        self.dropout = Dropout(hparams.dropout)

    def forward(self, batch: Batch) -> Tensor:
        h: Tensor = self.embed(batch.x)
        h = (self.frequency * h).sin() if self.periodic else h
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            out = self.dropout(norm(layer(h, batch.adj)).relu())
            h = h + out if depth else out
        return h
