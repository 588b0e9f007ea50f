"""A learned decoder that treats all parts alike, and so carries to any graph and any k.

It repeats one mean-field step, from the coarsest copy of the graph to the graph itself::

    y <- y + rate * (softmax(beta * ((A y + weight * price) / degree - reaction * y)) - y)

One linear layer reads each node's degree features and sets its `beta`, `rate` and `reaction`.
With weights of zero, what is left is a fixed schedule that is the same for every node.
"""

import math

import torch
from torch import Tensor

from gpart_neo4j.partitioning.gap.levels import Level
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph
from gpart_neo4j.runtime.progress import track

WEIGHTS_SHAPE = (2, 4, 4)
"""For the coarsest level and for the others, four controls from four degree features."""

MIN_NODES = 200
"""How far a graph is coarsened for the annealer."""

_FIRST_BETA, _LAST_BETA = 1.2, 6.0
_FIRST_STEPS, _LATER_STEPS, _LAST_STEPS = 60, 15, 30


def anneal(levels: list[Level], weights: Tensor, noise: Tensor, survival: float) -> Tensor:
    """The logits of the finest level, from (heads, parts, coarsest nodes) `noise`.

    Each head has its own `weights`. The best `survival` of the heads go on to each next level.
    """
    y, logits = noise.softmax(dim=1), noise
    for index in track(range(len(levels)), "Annealing"):
        level, is_last = levels[index], index == len(levels) - 1
        steps = _FIRST_STEPS if index == 0 else _LAST_STEPS if is_last else _LATER_STEPS
        controls = weights[:, min(index, 1)] @ _degree_features(level.graph)
        y, logits = _anneal_level(level.graph, y[:, :, level.parent], controls, steps)
        if survival < 1 and not is_last:
            count = math.ceil(survival * len(y) - 0.5)
            best = level.graph.expected_cut(y).topk(max(count, 1), largest=False).indices
            y, weights = y[best], weights[best]
    return logits


def _degree_features(graph: SoftGraph) -> Tensor:
    """(4, nodes) numbers that depend on neither the graph's size nor its units."""
    degree = graph.degree
    reciprocal = degree.clamp(min=TINY).reciprocal()
    # The share of its neighbours' edges that lead to the node, summed over those neighbours.
    influence = graph.adj.sum(reciprocal[:, None])[:, 0]
    logs = torch.stack([degree, influence, graph.share * len(degree)]).log1p()
    centered = logs - logs.mean(dim=1, keepdim=True)
    return torch.cat([torch.ones_like(degree)[None], (centered / 2).tanh()])


def _anneal_level(
    graph: SoftGraph, y: Tensor, controls: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Run `steps` steps while beta rises geometrically. Return `y` and the last logits."""
    first, last, rate, reaction = controls[:, :, None].unbind(dim=1)
    first, last = first + math.log(_FIRST_BETA), last + math.log(_LAST_BETA)
    beta = first.exp() * graph.problem.num_parts**0.75
    growth = ((last - first) / (steps - 1)).exp()
    rate, reaction = (rate + 1).sigmoid(), reaction / 4
    # A node with no edges follows the prices as a leaf would.
    inverse_degree = graph.degree.where(graph.degree > 0, 1.0).reciprocal()
    price, logits = y.new_zeros(*y.shape[:2], 1), y
    for _ in range(steps):
        preference = (
            (graph.connection(y) * inverse_degree).addcmul_(reaction, y, value=-1).mul_(beta)
        )
        sensitivity = beta * (graph.share * inverse_degree)
        for _ in range(2):
            price = _reprice(graph, preference, sensitivity, price)
        logits = preference.addcmul_(price, sensitivity)
        y, beta = y.lerp(logits.softmax(dim=1), rate), beta * growth
    return y, logits


def _reprice(graph: SoftGraph, preference: Tensor, sensitivity: Tensor, price: Tensor) -> Tensor:
    """One damped Newton step towards the prices, none above zero, that overload no part."""
    num_parts = graph.problem.num_parts
    y = preference.addcmul(price, sensitivity).softmax(dim=1)
    slack = graph.target_load / num_parts - (y @ graph.share)[:, :, None]
    response = (sensitivity * graph.share).mT
    # The floor bounds the step once all probabilities are near 0 or 1.
    slope = y.addcmul(y, y, value=-1) @ response + 1e-3 * response.sum(1, keepdim=True) / num_parts
    price = price + 0.6 * slack / slope
    return (price - price.amax(dim=1, keepdim=True).clamp(max=0)).clamp(max=0)
