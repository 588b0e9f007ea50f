"""Spreading known labels along the relationships."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.propagation_settings import Diffusion

_TINY = 1e-6


def diffuse(adj: Adjacency, seed: Tensor, diffusion: Diffusion) -> Tensor:
    """Label spreading (Zhou et al. 2004): `z <- alpha S z + (1 - alpha) seed`."""
    z = seed
    for _ in range(diffusion.steps):
        z = seed.lerp(adj.symmetric(z, loops=False), diffusion.alpha)
    return z


def label_propagation(
    adj: Adjacency, known: Tensor, y: Tensor, hidden: Tensor, prior: Tensor
) -> Tensor:
    """Each class's share among the labels that reach a node. Where none do, its `prior`.

    The labels of the `hidden` nodes, a (nodes, 1) mask, reach their neighbours and go no further,
    so they never come back.
    """
    labels, spread = _with_mass(adj, known, y), adj.propagation.spread
    reached = diffuse(adj, labels * ~hidden, spread) + _one_step(adj, labels * hidden, spread)
    return (reached[:, :-1] + _TINY**2 * prior) / (reached[:, -1:] + _TINY**2)


def correct_and_smooth(
    adj: Adjacency, known: Tensor, y: Tensor, hidden: Tensor, guess: Tensor
) -> Tensor:
    """Huang et al. 2021: spread the known nodes' errors, and then the corrected guesses.

    `hidden` is as in `label_propagation`.
    """
    settings = adj.propagation
    error = torch.zeros_like(guess).index_copy_(0, known, y - guess[known])
    corrected = (guess + diffuse(adj, error * ~hidden, settings.correct)).clamp(0, 1)
    truth = corrected.index_copy(0, known, y)
    seed = torch.cat([corrected.where(hidden, truth), torch.ones_like(guess[:, :1])], dim=1)
    smooth = diffuse(adj, seed, settings.smooth)
    withheld = _one_step(adj, (truth - corrected) * hidden, settings.smooth)
    return ((smooth[:, :-1] + withheld) / smooth[:, -1:]).clamp(0, 1)


def folds(adj: Adjacency, known: Tensor, hashes: Tensor, count: int) -> Iterator[Tensor]:
    """The known nodes, dealt by their `hashes` into `count` masks of shape (nodes, 1)."""
    fold = known.new_full((len(adj.degree),), -1).index_copy_(0, known, hashes % count)
    return (fold[:, None] == number for number in range(count))


def labels_adjacent(adj: Adjacency, known: Tensor, y: Tensor) -> Tensor:
    """The mix of known labels among a node's neighbours, and over each kind of relationship."""
    labels = _with_mass(adj, known, y)
    return torch.cat([*map(_mix, [adj.mean(labels), *adj.means_by_relation(labels)])], dim=1)


def labels_further(
    adj: Adjacency, known: Tensor, y: Tensor, hashes: Tensor | None = None
) -> Tensor:
    """The mix of known labels at each of the distances `adj.propagation.hops`.

    A node must not see its own label, even echoed back. So a known node sees only the labels
    outside its own fold. Any other sees the mean of those views, in which all labels weigh alike.
    """
    labels = _with_mass(adj, known, y)
    count, hops = adj.propagation.folds, adj.propagation.hops
    further = [torch.zeros_like(labels) for _ in hops]
    for fold in folds(adj, known, known if hashes is None else hashes, count):
        z, weight = adj.mean(labels * ~fold), fold + (1 - labels[:, -1:]) / count
        for block, (reached, wanted) in zip(further, pairwise([1, *hops]), strict=True):
            for _ in range(wanted - reached):
                z = adj.mean(z)
            block += z * weight
    return torch.cat([*map(_mix, further)], dim=1)


def _one_step(adj: Adjacency, seed: Tensor, diffusion: Diffusion) -> Tensor:
    """The term of `diffuse` for walks of length one."""
    return diffusion.alpha * (1 - diffusion.alpha) * adj.symmetric(seed, loops=False)


def _with_mass(adj: Adjacency, known: Tensor, y: Tensor) -> Tensor:
    """The labels, and a last column that is 1 where one is known."""
    rows = torch.cat([y, y.new_ones(len(y), 1)], dim=1)
    return y.new_zeros(len(adj.degree), rows.shape[1]).index_copy_(0, known, rows)


def _mix(block: Tensor) -> Tensor:
    mass = block[:, -1:]
    return torch.cat([block[:, :-1] / mass.clamp(min=_TINY), mass], dim=1)
