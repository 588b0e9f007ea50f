"""How good a soft assignment is: the paper's loss, and one that trains well."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpart_neo4j.partitioning.gap.batches import Batch
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph, by_node, by_part

_STIFFNESS = 4.0
_PRICE_STEP = 0.2


@dataclass(frozen=True)
class Totals:
    """The sums over nodes that the losses are made of, each as (heads, parts)."""

    volume: Tensor
    """`d' y`"""
    inside: Tensor
    """`y' A y`"""
    entropy: Tensor
    """`-d' (y log y)`"""
    share: Tensor
    """The part's share of the total node weight."""


class Ledger:
    """Every node's latest probabilities, so that a batch is scored against the whole graph.

    A batch of random nodes has hardly any edges within it, so it cannot be scored on its own.
    """

    def __init__(self, graph: SoftGraph, y: Tensor) -> None:
        self._graph = graph
        self._rows = by_node(y)
        self._share = y @ graph.share

    def enter(self, batch: Batch, logits: Tensor) -> Totals:
        """Record the targets' new logits, and estimate the graph's totals from them."""
        problem = self._graph.problem
        degree, share = self._graph.degree[batch.targets], self._graph.share[batch.targets]
        y = logits.softmax(dim=1)
        added = y @ share
        with torch.no_grad():
            self._share += added - (share @ self._rows[batch.targets]).view_as(added)
            self._rows[batch.targets] = y.flatten(0, 1).T
            pull = by_part(batch.adjacency @ self._rows, problem.num_parts)
            # As a constant this gives the same gradient, since probabilities sum to one.
            surprise = logits.log_softmax(dim=1).mul_(-degree)
        inside = (y * pull).sum(dim=2)
        scale = problem.num_nodes / len(degree)
        return Totals(
            volume=scale * (y @ degree),
            # `pull` is a constant here, and A is symmetric: the true gradient is twice this one.
            inside=scale * (2 * inside - inside.detach()),
            entropy=scale * (y * surprise).sum(dim=2),
            share=self._share + scale * (added - added.detach()),
        )


class PaperLoss:
    """The expected normalised cut, plus `sum_c (size_c - n / k)^2`."""

    def __call__(self, totals: Totals, graph: SoftGraph, heat: float) -> Tensor:
        problem = graph.problem
        normalized_cut = (totals.volume - totals.inside) / totals.volume.clamp(min=TINY)
        excess = problem.num_nodes * (totals.share - 1 / problem.num_parts)
        return (normalized_cut + excess.square()).sum(dim=1).mean()


class AnnealedLoss:
    """The expected cut fraction, less temperature times entropy, plus a price on overload.

    `heat` is the temperature as a share of 2 / k, above which equal probabilities are the minimum.
    The price is an augmented Lagrangian's, and each call moves its multipliers one step.
    """

    def __init__(self) -> None:
        self._price: Tensor | float = 0.0

    def __call__(self, totals: Totals, graph: SoftGraph, heat: float) -> Tensor:
        num_parts = graph.problem.num_parts
        energy = totals.volume - totals.inside - heat * 2 / num_parts * totals.entropy
        overload = num_parts * totals.share - graph.target_load
        penalty = (self._price + _STIFFNESS * overload).relu().square() / (2 * _STIFFNESS)
        self._price = (self._price + _PRICE_STEP * overload.detach()).relu()
        return energy.sum(dim=1).mean() / graph.degree.sum().clamp(min=TINY) + penalty.mean()


Loss = PaperLoss | AnnealedLoss
LOSSES: dict[str, type[Loss]] = {"annealed": AnnealedLoss, "paper": PaperLoss}
