"""What one kind of target adds to the networks: a head, a loss and a metric."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray
from torch import Tensor, nn

from gpart_neo4j.graph import Column, Floats, Matrix

Targets = NDArray[Any]
"""The true values of some nodes, a row for each, in whatever form their task encodes them."""


class Task(ABC):
    """A kind of prediction. The trainer and the ensemble know it only through these methods.

    `outputs` are what the head returns, such as logits: (nodes, num_outputs).
    """

    label_gain: ClassVar[float] = 8
    """The factor on the known targets of nearby nodes, as a network's inputs."""
    hyperparameters: ClassVar[Mapping[str, Any]] = {}
    """What it changes in the networks of `auto`."""

    @property
    @abstractmethod
    def num_outputs(self) -> int:
        """How many numbers the head gives for each node."""

    @property
    def multi_label(self) -> bool:
        """Whether each output answers a question of its own."""
        return False

    @property
    def num_free_outputs(self) -> int:
        """How many of the outputs, counted from the last, say everything if the others are 0."""
        return self.num_outputs

    def head(self, in_channels: int) -> nn.Module:
        """The layer from a network's embeddings to its outputs."""
        return nn.Linear(in_channels, self.num_outputs)

    @abstractmethod
    def target_matrix(self, y: Targets) -> Matrix:
        """(nodes, num_outputs): what `loss` compares with, and what spreads along the edges."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The mean training loss, from rows of the `target_matrix`."""

    @abstractmethod
    def node_losses(self, outputs: Matrix, y: Targets) -> Floats:
        """Each node's negative log-likelihood."""

    @abstractmethod
    def derivatives(self, outputs: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
        """The first and second derivative of each node's `loss` by each output."""

    @abstractmethod
    def constant_outputs(self, targets: Matrix) -> Matrix:
        """(num_outputs,): the outputs with the least `loss`, if all nodes get the same."""

    @abstractmethod
    def score(self, outputs: Matrix, y: Targets) -> float:
        """The metric that selects the epoch. Higher is better."""

    def is_score_reliable(self, y: Targets) -> bool:
        """Whether the score on these nodes is steady enough to select an epoch."""
        return True

    def dispersion(self, outputs: Matrix, y: Targets) -> float:
        """What `node_losses` must be divided by to be a likelihood, if its scale is free."""
        return 1


class SupervisedTask(Task):
    """A task whose true values are those of a node property."""

    metric: str
    """The name of what `score` measures."""

    @abstractmethod
    def encode(self, values: Column) -> Targets:
        """From a column that has no gaps."""
