"""What the network reads: coordinates made from the edges, and node features put on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from gpart_neo4j.features.scaling import Standardization
from gpart_neo4j.graph import Matrix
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
            x = x.lerp(scale * graph.adj.sum(scale * x), 0.7)
        x = torch.linalg.qr(x).Q
    x = normalize(x, dim=1)
    x = x - x.mean(dim=0)
    return x / _size(x)


@dataclass(frozen=True)
class FeatureProjection:
    """Standardises node features, and keeps the directions that neighbours have most in common."""

    standardization: Standardization
    basis: Matrix
    """(features, inputs)"""
    clip_limit: float = _MAX_DEVIATIONS
    """The largest magnitude of a standardised value."""

    @classmethod
    def fit(cls, graphs: Sequence[SoftGraph], features: Sequence[Matrix]) -> "FeatureProjection":
        """Draws on torch's own generator, so call it inside `seeded`."""
        scales = Standardization.of(np.concatenate(features))
        standard = [_clipped(scales, x, _MAX_DEVIATIONS, graphs[0].device) for x in features]
        shared = torch.cat([_smoothed(graph, x) for graph, x in zip(graphs, standard, strict=True)])
        basis = torch.svd_lowrank(shared, q=min(_COMPONENTS, *shared.shape))[2]
        basis = basis / _size(torch.cat([x @ basis for x in standard]))
        return cls(scales, basis.contiguous().cpu().numpy())

    def __call__(self, features: Matrix, device: torch.device) -> Tensor:
        standard = _clipped(self.standardization, features, self.clip_limit, device)
        return standard @ torch.tensor(self.basis, device=device)


def _clipped(scales: Standardization, x: Matrix, limit: float, device: torch.device) -> Tensor:
    standard = torch.as_tensor(scales.standardize(x), dtype=torch.float32, device=device)
    return standard.clamp_(-limit, limit)


def _smoothed(graph: SoftGraph, x: Tensor) -> Tensor:
    for _ in range(2):
        x = x.lerp(graph.adj.mean(x), 0.9)
    return x


def _size(x: Tensor) -> Tensor:
    """The root mean square, or 1 where all is zero."""
    size = x.square().mean().sqrt()
    return size.where(size > TINY, 1.0)
