"""Spreading known labels along the edges."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import torch
from torch import Tensor

from gpart_neo4j.learning.data import KnownLabels
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.propagation_settings import Diffusion, PropagationSettings
from gpart_neo4j.nn.waiting import upload

_TINY = 1e-6
_PRIOR_MASS = 0.15
"""Where so much of the known labels arrives, half of their mean error is believed."""


class LabelPropagation:
    """The known labels of a graph, and the ways in which they reach other nodes.

    Every result has a row for each node. A `hidden` argument is a (nodes, 1) mask of known nodes
    whose labels reach their neighbours and go no further, so that they never come back.
    """

    def __init__(
        self, adj: GraphAdjacency, known: KnownLabels, settings: PropagationSettings
    ) -> None:
        self._adj, self._settings, self._views = adj, settings, known.views
        self._known = torch.tensor(known.nodes, device=adj.device)
        self._hashes = torch.tensor(known.hashes, device=adj.device)
        self._y, self._is_in_time_order = known.targets(adj.device), known.order is not None
        # The last column is 1 at each known node, and so measures how much has arrived.
        self._labels = torch.tensor(known.table(len(adj.degree)), device=adj.device)

    def folds(self, count: int) -> Iterator[Tensor]:
        """The known nodes, divided by their hashes into `count` masks of shape (nodes, 1)."""
        fold = self._known.new_full((len(self._labels),), -1)
        fold.index_copy_(0, self._known, self._hashes % count)
        return (fold[:, None] == number for number in range(count))

    def spread(self, hidden: Tensor, prior: Tensor) -> Tensor:
        """Label spreading: the mean of the labels that reach a node, or the `prior` if none do."""
        labels, diffusion = self._labels, self._settings.spread
        reached = self._diffuse(labels * ~hidden, diffusion)
        reached = reached + self._first_step(labels * hidden, diffusion)
        return (reached[:, :-1] + _TINY**2 * prior) / (reached[:, -1:] + _TINY**2)

    def correct_and_smooth(self, hidden: Tensor, guess: Tensor) -> Tensor:
        """Huang et al. 2021: spread the known nodes' errors, then the corrected probabilities."""
        known, y, settings = self._known, self._y, self._settings
        error = torch.zeros_like(guess).index_copy_(0, known, y - guess[known])
        corrected = (guess + self._diffuse(error * ~hidden, settings.correct)).clamp(0, 1)
        truth = corrected.index_copy(0, known, y)
        seed = torch.cat([corrected.where(hidden, truth), torch.ones_like(guess[:, :1])], dim=1)
        smooth = self._diffuse(seed, settings.smooth)
        withheld = self._first_step((truth - corrected) * hidden, settings.smooth)
        return ((smooth[:, :-1] + withheld) / smooth[:, -1:]).clamp(0, 1)

    def corrected(self, hidden: Tensor, guess: Tensor) -> Tensor:
        """Residual propagation (Jia and Benson 2020): the guess, plus the mean error nearby.

        The mean is drawn towards 0 where few known nodes are near.
        """
        known, labels, diffusion = self._known, self._labels, self._settings.correct
        error = torch.zeros_like(guess).index_copy_(0, known, self._y - guess[known])
        seed = torch.cat([error, labels[:, -1:]], dim=1)
        reached = self._diffuse(seed * ~hidden, diffusion) - (1 - diffusion.alpha) * seed * ~hidden
        reached = reached + self._first_step(seed * hidden, diffusion)
        return guess + reached[:, :-1] / (reached[:, -1:] + _PRIOR_MASS)

    def adjacent_labels(self) -> Tensor:
        """The mean known label of a node's neighbours, overall and for each relation."""
        adj = self._adj

        def means(labels: Tensor) -> Iterator[Tensor]:
            return chain([adj.mean(labels)], adj.means_by_relation(labels))

        # One step cannot return to its node, so only time restricts what it may show.
        blocks = self._through_views(means) if self._is_in_time_order else means(self._labels)
        return torch.cat([*map(_normalized, blocks)], dim=1)

    def distant_labels(self) -> Tensor:
        """The mean known label at each of the distances `settings.hops`, through the views."""

        def means(z: Tensor) -> Iterator[Tensor]:
            for reached, wanted in pairwise([0, *self._settings.hops]):
                for _ in range(wanted - reached):
                    z = self._adj.mean(z)
                yield z

        return torch.cat([*map(_normalized, self._through_views(means))], dim=1)

    def _through_views(self, spread: Callable[[Tensor], Iterator[Tensor]]) -> list[Tensor]:
        """The blocks that `spread` makes of the labels, each node's rows from its own views."""
        labels = self._labels
        totals: defaultdict[int, Tensor] = defaultdict(lambda: torch.zeros_like(labels))
        for view in self._views(self._settings.folds, len(labels)):
            visible, weight = (upload(own[:, None], labels.device) for own in view)
            for number, block in enumerate(spread(labels * visible)):
                totals[number] += block * weight
        return list(totals.values())

    def _diffuse(self, seed: Tensor, diffusion: Diffusion) -> Tensor:
        """Zhou et al. 2004: `z <- alpha S z + (1 - alpha) seed`."""
        z = seed
        for _ in range(diffusion.steps):
            z = seed.lerp(self._adj.symmetric(z, loops=False), diffusion.alpha)
        return z

    def _first_step(self, seed: Tensor, diffusion: Diffusion) -> Tensor:
        """The term of `_diffuse` for walks of length one."""
        return diffusion.alpha * (1 - diffusion.alpha) * self._adj.symmetric(seed, loops=False)


def _normalized(block: Tensor) -> Tensor:
    """The labels divided by how much of them has arrived, and then that amount."""
    mass = block[:, -1:]
    return torch.cat([block[:, :-1] / mass.clamp(min=_TINY), mass], dim=1)
