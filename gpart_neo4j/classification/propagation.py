"""Spreading known labels along the relationships."""

from itertools import pairwise

import torch
from torch import Tensor

from gpart_neo4j.classification.neighborhood import Neighborhood
from gpart_neo4j.classification.propagation_settings import Diffusion

_TINY = 1e-6


def diffuse(hood: Neighborhood, seed: Tensor, diffusion: Diffusion) -> Tensor:
    """Label spreading (Zhou et al. 2004): `z <- alpha S z + (1 - alpha) seed`."""
    z = seed
    for _ in range(diffusion.steps):
        z = seed.lerp(hood.symmetric(z, loops=False), diffusion.alpha)
    return z


def label_propagation(hood: Neighborhood, known: Tensor, y: Tensor, prior: Tensor) -> Tensor:
    """Each class's share among the labels that reach a node. Where none do, its `prior`."""
    reached = diffuse(hood, _with_mass(hood, known, y), hood.propagation.spread)
    return (reached[:, :-1] + _TINY**2 * prior) / (reached[:, -1:] + _TINY**2)


def correct_and_smooth(hood: Neighborhood, known: Tensor, y: Tensor, guess: Tensor) -> Tensor:
    """Huang et al. 2021: spread the known nodes' errors, and then the corrected guesses."""
    error = torch.zeros_like(guess).index_copy_(0, known, y - guess[known])
    corrected = (guess + diffuse(hood, error, hood.propagation.correct)).clamp(0, 1)
    seed = torch.cat([corrected.index_copy_(0, known, y), torch.ones_like(guess[:, :1])], dim=1)
    smooth = diffuse(hood, seed, hood.propagation.smooth)
    return smooth[:, :-1] / smooth[:, -1:]


def labels_adjacent(hood: Neighborhood, known: Tensor, y: Tensor) -> Tensor:
    """The mix of known labels among a node's neighbours, and over each kind of relationship."""
    labels = _with_mass(hood, known, y)
    return torch.cat([*map(_mix, [hood.mean(labels), *hood.means_apart(labels)])], dim=1)


def labels_further(hood: Neighborhood, known: Tensor, y: Tensor) -> Tensor:
    """The mix of known labels at each of the distances `hood.propagation.hops`.

    A node must not see its own label, even echoed back. So the known nodes are dealt into folds,
    and every node sees only the labels outside its own fold.
    """
    labels = _with_mass(hood, known, y)
    folds, hops = hood.propagation.folds, hood.propagation.hops
    fold = torch.arange(len(labels), device=y.device)[:, None] % folds
    further = [torch.zeros_like(labels) for _ in hops]
    for number in range(folds):
        z = hood.mean(labels * (fold != number))
        for block, (reached, wanted) in zip(further, pairwise([1, *hops]), strict=True):
            for _ in range(wanted - reached):
                z = hood.mean(z)
            block += z * (fold == number)
    return torch.cat([*map(_mix, further)], dim=1)


def _with_mass(hood: Neighborhood, known: Tensor, y: Tensor) -> Tensor:
    """The labels, and a last column that is 1 where one is known."""
    rows = torch.cat([y, y.new_ones(len(y), 1)], dim=1)
    return y.new_zeros(len(hood.degree), rows.shape[1]).index_copy_(0, known, rows)


def _mix(block: Tensor) -> Tensor:
    mass = block[:, -1:]
    return torch.cat([block[:, :-1] / mass.clamp(min=_TINY), mass], dim=1)
