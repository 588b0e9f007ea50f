"""What the networks see of a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from gpart_neo4j.distributed.communicator import Team
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Floats, Indices, Integers, Matrix
from gpart_neo4j.learning import label_propagation
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.nn.adjacency import Neighborhood
from gpart_neo4j.nn.relations import Relations

_SAMPLE = 20_000
_COMPONENTS = 256
_LEAST_ROOM = 100_000

T = TypeVar("T")


@dataclass(frozen=True)
class Scene:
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
    room: int
    """How many values of inputs, activations and edges the device can take at once."""
    part: Indices | None = None
    """The parts that the user wants as batches."""

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def team(self) -> Team:
        return self.relations.share.team

    @cached_property
    def total_nodes(self) -> int:
        """On all ranks."""
        return self.team.sum(self.num_nodes)

    @cached_property
    def total_known(self) -> int:
        return self.team.sum(len(self.known))

    @cached_property
    def prior(self) -> Floats:
        """Each class's share of the known nodes."""
        counts = self.team.sum(indicators(self.y, len(self.classes)).sum(axis=0))
        return np.asarray(counts.clip(min=1) / max(1, self.total_known))

    @cached_property
    def known_labels(self) -> tuple[Tensor, Tensor]:
        """On the device: the known nodes, and their labels as rows of zeros and ones."""
        y = indicators(self.y, len(self.classes)).astype(np.float32)
        return torch.tensor(self.known, device=self.device), torch.tensor(y, device=self.device)

    @cached_property
    def principal_components(self) -> tuple[Matrix, Matrix, Matrix]:
        """The features' main directions as columns, the deviation along each, and their mean."""
        team, sample = self.team, self.x[:: self.total_nodes // _SAMPLE + 1]
        count = team.sum(sample.shape[0])
        mean = np.asarray(team.sum(sample.sum(axis=0)) / count, np.float32)
        # Centring would fill a sparse matrix in.
        matrix = sample - mean if isinstance(sample, np.ndarray) else sample
        values, rows = _leading_directions(matrix)
        if team.size > 1:
            sketches = np.vstack(team.gather(values[:, None] * rows))
            values, rows = team.first(lambda: _leading_directions(sketches))
        return rows.T, values / count**0.5, mean

    @cached_property
    def labels_further(self) -> Tensor:
        hashes = torch.tensor(self.hashes, device=self.device)
        return label_propagation.labels_further(self.neighborhood(), *self.known_labels, hashes)

    def neighborhood(self, detailed: bool = False, weighted: bool = False) -> Neighborhood:
        relations = self.relations
        apart = relations.apart if detailed else []
        merged = relations.weighted if weighted else relations.merged
        return Neighborhood(
            merged, apart, self.device, relations.halo, relations.detail.propagation
        )

    def fits(self, width: int) -> bool:
        """Whether the device can take the whole graph, with `width` values for each node."""
        return not self.team.any(self.num_nodes * width + self.relations.merged.nnz > self.room)

    def for_whole_graph(self, width: int) -> "Scene":
        """This scene if it `fits`, and otherwise the same on the host."""
        return self if self.device.type == "cpu" or self.fits(width) else self._on_host

    def within_memory(self, work: Callable[["Scene"], T]) -> T:
        """Repeat `work` with less room, and so with smaller batches, until the device holds it."""
        try:
            return work(self)
        except torch.OutOfMemoryError:
            # A rank cannot start again alone.
            if self.room < _LEAST_ROOM or self.team.size > 1:
                raise
        # Out here the exception is gone, and with it the tensors that its frames held.
        return replace(self, room=self.room // 4).within_memory(work)

    @cached_property
    def _on_host(self) -> "Scene":
        return replace(self, device=torch.device("cpu"))


def _leading_directions(matrix: Features) -> tuple[Matrix, Matrix]:
    _, values, rows = randomized_svd(matrix, _COMPONENTS, n_iter=1, random_state=0)
    return values, rows
