"""What the networks see of a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from gpart_neo4j.classification.encoding.blocks import Features
from gpart_neo4j.classification.neighborhood import Neighborhood
from gpart_neo4j.classification.relations import Relations
from gpart_neo4j.classification.targets import Classes, Labels, indicators
from gpart_neo4j.graph import Indices, Integers, Matrix

_SAMPLE = 20_000
_COMPONENTS = 256


@dataclass(frozen=True)
class Scene:
    """It holds the training nodes' labels and no others, so no other label can be an input."""

    x: Features
    relations: Relations
    classes: Classes
    known: Integers
    y: Labels
    device: torch.device
    partitioner: Callable[[int], Indices]
    """Cuts the graph into so many parts, for a network that needs batches and was given none."""
    part: Indices | None = None
    """The parts that the user wants as batches."""

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @cached_property
    def known_labels(self) -> tuple[Tensor, Tensor]:
        """On the device: the known nodes, and their labels as rows of zeros and ones."""
        y = indicators(self.y, len(self.classes)).astype(np.float32)
        return torch.tensor(self.known, device=self.device), torch.tensor(y, device=self.device)

    @cached_property
    def principal_components(self) -> tuple[Matrix, Matrix, Matrix]:
        """The features' main directions as columns, the deviation along each, and their mean."""
        sample = self.x[:: self.num_nodes // _SAMPLE + 1]
        mean = np.asarray(sample.mean(axis=0), np.float32)
        # Centring would fill a sparse matrix in.
        matrix = sample - mean if isinstance(sample, np.ndarray) else sample
        _, values, rows = randomized_svd(matrix, _COMPONENTS, n_iter=1, random_state=0)
        return rows.T, values / sample.shape[0] ** 0.5, mean

    def neighborhood(self, detailed: bool = False) -> Neighborhood:
        relations = self.relations
        return Neighborhood(relations.merged, relations.apart if detailed else [], self.device)
