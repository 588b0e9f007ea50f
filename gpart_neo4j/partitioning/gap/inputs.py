"""What the network reads: coordinates made from the edges, and node features put on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gpart_neo4j.graph import Floats, Matrix
from gpart_neo4j.partitioning.gap.batches import Batch
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph

_COORDINATES = 32
_COMPONENTS = 64
_MAX_DEVIATIONS = 10


def coordinates(graph: SoftGraph, generator: torch.Generator) -> Tensor:
    """Noise smoothed over the edges until it nearly spans the graph's leading eigenvectors."""
    shape = (graph.problem.num_nodes, _COORDINATES)
    x = torch.randn(shape, generator=generator, device=graph.device)
    # The mean degree keeps dangling paths and small components from taking the eigenvectors.
    scale = (graph.degree + graph.degree.mean()).clamp(min=TINY).rsqrt()[:, None]
    for _ in range(10):
        for _ in range(10):
            x = x.lerp(scale * (graph.adjacency @ (scale * x)), 0.7)
        x = torch.linalg.qr(x).Q
    x = normalize(x, dim=1)
    x = x - x.mean(dim=0)
    return x / _size(x)


@dataclass(frozen=True)
class FeatureScaling:
    """Standardises node features, and keeps the directions that neighbours have most in common."""

    mean: Floats
    deviation: Floats
    basis: Matrix
    """(features, inputs)"""

    @classmethod
    def fit(cls, graphs: Sequence[SoftGraph], features: Sequence[Matrix]) -> "FeatureScaling":
        """Draws on torch's own generator, so call it inside `seeded`."""
        stacked = np.concatenate(features)
        mean = stacked.mean(axis=0, dtype=np.float64)
        deviation = stacked.std(axis=0, dtype=np.float64)
        deviation[deviation == 0] = 1
        standard = [_standardize(x, mean, deviation, graphs[0].device) for x in features]
        shared = torch.cat([_blur(graph, x) for graph, x in zip(graphs, standard, strict=True)])
        basis = torch.svd_lowrank(shared, q=min(_COMPONENTS, *shared.shape))[2]
        basis = basis / _size(torch.cat([x @ basis for x in standard]))
        return cls(mean, deviation, basis.contiguous().cpu().numpy())

    def __call__(self, features: Matrix, device: torch.device) -> Tensor:
        standard = _standardize(features, self.mean, self.deviation, device)
        return standard @ torch.tensor(self.basis, device=device)


def _standardize(features: Matrix, mean: Floats, deviation: Floats, device: torch.device) -> Tensor:
    standard = features - mean
    standard /= deviation
    standard.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=standard)
    return torch.tensor(standard, dtype=torch.float32, device=device)


def _blur(graph: SoftGraph, x: Tensor) -> Tensor:
    for hop in Batch.whole(graph, depth=2).hops:
        x = x.lerp(hop.mean(x), 0.9)
    return x


def _size(x: Tensor) -> Tensor:
    """The root mean square, or 1 where all is zero."""
    size = x.square().mean().sqrt()
    return size.where(size > TINY, 1.0)
