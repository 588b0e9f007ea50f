"""How good a soft assignment is: the paper's loss, and one that trains well."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gpart_neo4j.nn.loaders.neighbors import NeighborLoader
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


class RunningAssignment:
    """Every node's latest probabilities, so that a batch is scored against the whole graph.

    A batch of random nodes has hardly any edges within it, so it cannot be scored on its own.
    Without a `sampler`, every batch is the whole graph.
    """

    def __init__(self, graph: SoftGraph, y: Tensor, sampler: NeighborLoader | None = None) -> None:
        self._graph, self._sampler = graph, sampler
        self._rows = by_node(y)
        self._share = y @ graph.share

    def update(self, nodes: Tensor, logits: Tensor) -> Totals:
        """Record the new logits of `nodes`, and estimate the graph's totals from them."""
        graph, sampler, problem = self._graph, self._sampler, self._graph.problem
        index = nodes if sampler else slice(None)
        degree, share, y = graph.degree[index], graph.share[index], logits.softmax(dim=1)
        added = y @ share
        with torch.no_grad():
            self._share += added - (share @ self._rows[index]).view_as(added)
            self._rows[index] = y.flatten(0, 1).T
            sums = sampler.estimate_sum(nodes, self._rows) if sampler else graph.adj.sum(self._rows)
            connection = by_part(sums, problem.num_parts)
            # As a constant this gives the same gradient, since probabilities sum to one.
            surprise = logits.log_softmax(dim=1).mul_(-degree)
        inside = (y * connection).sum(dim=2)
        scale = problem.num_nodes / len(degree)
        return Totals(
            volume=scale * (y @ degree),
            # `connection` is a constant here, and A is symmetric: the true gradient is twice this.
            inside=scale * (2 * inside - inside.detach()),
            entropy=scale * (y * surprise).sum(dim=2),
            share=self._share + scale * (added - added.detach()),
        )


class PaperLoss:
    """The expected normalised cut, plus `sum_c (size_c - n / k)^2`."""

    def __call__(self, totals: Totals, graph: SoftGraph, temperature: float) -> Tensor:
        problem = graph.problem
        normalized_cut = (totals.volume - totals.inside) / totals.volume.clamp(min=TINY)
        excess = problem.num_nodes * (totals.share - 1 / problem.num_parts)
        return (normalized_cut + excess.square()).sum(dim=1).mean()


class AnnealedLoss:
    """The expected cut fraction, less temperature times entropy, plus a price on overload.

    `temperature` is in units of 2 / k, above which equal probabilities are the minimum.
    The price is an augmented Lagrangian's, and each call moves its multipliers one step.
    """

    def __init__(self) -> None:
        self._price: Tensor | float = 0.0

    def __call__(self, totals: Totals, graph: SoftGraph, temperature: float) -> Tensor:
        num_parts = graph.problem.num_parts
        energy = totals.volume - totals.inside - temperature * 2 / num_parts * totals.entropy
        overload = num_parts * totals.share - graph.target_load
        penalty = (self._price + _STIFFNESS * overload).relu().square() / (2 * _STIFFNESS)
        self._price = (self._price + _PRICE_STEP * overload.detach()).relu()
        return energy.sum(dim=1).mean() / graph.degree.sum().clamp(min=TINY) + penalty.mean()


Loss = PaperLoss | AnnealedLoss
LOSSES: dict[str, type[Loss]] = {"annealed": AnnealedLoss, "paper": PaperLoss}
