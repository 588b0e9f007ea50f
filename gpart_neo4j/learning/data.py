"""What the networks see of a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Floats, Indices, Integers, Matrix
from gpart_neo4j.learning import label_propagation
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.relations import Relations

_SAMPLE = 20_000
_COMPONENTS = 256
_MIN_ROOM = 100_000

T = TypeVar("T")


@dataclass(frozen=True)
class TrainingData:
    """It holds the `known` nodes' labels and no others, so no other label can be an input."""

    x: Features
    relations: Relations
    classes: Classes
    known: Integers
    y: Labels
    hashes: Integers
    """For each known node, the random number that puts it in a fold."""
    device: torch.device
    partitioner: Callable[[int], Indices]
    """Cuts the graph into so many parts, for a network that needs batches and was given none."""
    memory_budget: int
    """How many values of inputs, activations and edges the device can take at once."""
    part: Indices | None = None
    """The parts that the user wants as batches."""

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def comm(self) -> Communicator:
        return self.relations.ownership.comm

    @cached_property
    def total_nodes(self) -> int:
        """On all ranks."""
        return self.comm.sum(self.num_nodes)

    @cached_property
    def total_known(self) -> int:
        return self.comm.sum(len(self.known))

    @cached_property
    def prior(self) -> Floats:
        """Each class's share of the known nodes."""
        counts = self.comm.sum(indicators(self.y, len(self.classes)).sum(axis=0))
        return np.asarray(counts.clip(min=1) / max(1, self.total_known))

    @cached_property
    def known_labels(self) -> tuple[Tensor, Tensor]:
        """On the device: the known nodes, and their labels as rows of zeros and ones."""
        y = indicators(self.y, len(self.classes)).astype(np.float32)
        return torch.tensor(self.known, device=self.device), torch.tensor(y, device=self.device)

    @cached_property
    def principal_components(self) -> tuple[Matrix, Matrix, Matrix]:
        """The features' main directions as columns, the deviation along each, and their mean."""
        comm, sample = self.comm, self.x[:: self.total_nodes // _SAMPLE + 1]
        count = comm.sum(sample.shape[0])
        mean = np.asarray(comm.sum(sample.sum(axis=0)) / count, np.float32)
        # Centring would fill a sparse matrix in.
        matrix = sample - mean if isinstance(sample, np.ndarray) else sample
        values, rows = _leading_directions(matrix)
        if comm.size > 1:
            sketches = np.vstack(comm.all_gather(values[:, None] * rows))
            values, rows = comm.broadcast(lambda: _leading_directions(sketches))
        return rows.T, values / count**0.5, mean

    @cached_property
    def labels_further(self) -> Tensor:
        hashes = torch.tensor(self.hashes, device=self.device)
        return label_propagation.labels_further(self.adjacency(), *self.known_labels, hashes)

    def adjacency(self, by_relation: bool = False, weighted: bool = False) -> Adjacency:
        relations = self.relations
        apart = relations.by_relation if by_relation else []
        undirected = relations.weighted if weighted else relations.undirected
        return Adjacency(
            undirected, apart, self.device, relations.halo, relations.schema.propagation
        )

    def fits(self, width: int) -> bool:
        """Whether the device can take the whole graph, with `width` values for each node."""
        return not self.comm.any(
            self.num_nodes * width + self.relations.undirected.nnz > self.memory_budget
        )

    def for_whole_graph(self, width: int) -> "TrainingData":
        """This data if it `fits`, and otherwise the same on the host."""
        return self if self.device.type == "cpu" or self.fits(width) else self._on_host

    def within_memory(self, work: Callable[["TrainingData"], T]) -> T:
        """Repeat `work` with ever smaller batches, until the device holds it."""
        try:
            return work(self)
        except torch.OutOfMemoryError:
            # A rank cannot start again alone.
            if self.memory_budget < _MIN_ROOM or self.comm.size > 1:
                raise
        # Out here the exception is gone, and with it the tensors that its frames held.
        return replace(self, memory_budget=self.memory_budget // 4).within_memory(work)

    @cached_property
    def _on_host(self) -> "TrainingData":
        return replace(self, device=torch.device("cpu"))


def _leading_directions(matrix: Features) -> tuple[Matrix, Matrix]:
    _, values, rows = randomized_svd(matrix, _COMPONENTS, n_iter=1, random_state=0)
    return values, rows
