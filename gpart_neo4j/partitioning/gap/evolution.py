"""Training the annealer by evolution strategies (Salimans et al. 2017).

Gradients through its steps explode where the parts first form, but it has few weights, and one
run tries many variations of them side by side as its heads.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from gpart_neo4j.nn.optimizers import Adam
from gpart_neo4j.partitioning.gap.annealer import WEIGHTS_SHAPE, anneal
from gpart_neo4j.partitioning.gap.decoding import decode
from gpart_neo4j.partitioning.gap.levels import Level
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import TINY, affordable_heads
from gpart_neo4j.runtime.progress import track

_PAIRS = 6
_SIGMA = 0.2
_BOUND = 0.1
_SHRINKAGE = 0.01
"""Keeps at zero the weights that the training graphs say nothing about."""


def evolve(
    hierarchies: Sequence[list[Level]], settings: GapSettings, generator: torch.Generator
) -> tuple[Tensor, list[float]]:
    """The weights, and each epoch's mean cut fraction. An epoch takes the next graph in turn."""
    weights = torch.zeros(WEIGHTS_SHAPE, device=generator.device)
    optimizer = Adam([weights], weight_decay=_SHRINKAGE)
    history = []
    for epoch in track(range(settings.epochs), "Training GAP"):
        levels = hierarchies[epoch % len(hierarchies)]
        pairs = max(1, affordable_heads(levels[-1].graph.problem, 2 * _PAIRS) // 2)
        change = torch.randn(pairs, *WEIGHTS_SHAPE, generator=generator, device=weights.device)
        cuts = _cut_fractions(levels, weights + _SIGMA * torch.cat([change, -change]), generator)
        # Ratios make graphs comparable, and the bound keeps one bad start from steering.
        worse = ((cuts[:pairs] + TINY) / (cuts[pairs:] + TINY)).log().clamp(-_BOUND, _BOUND)
        weights.grad = torch.tensordot(worse, change, dims=1) / (2 * _SIGMA * pairs)
        # The noise in these gradients never dies down, so the steps must.
        optimizer.param_groups[0]["lr"] = 3 * settings.learning_rate * (1 - epoch / settings.epochs)
        optimizer.step()
        history.append(cuts.mean().item())
    return weights, history


def _cut_fractions(levels: list[Level], population: Tensor, generator: torch.Generator) -> Tensor:
    """The cut fraction of each set of weights. All start from the same noise."""
    graph, coarsest = levels[-1].graph, levels[0].graph.problem
    shape = (1, coarsest.num_parts, coarsest.num_nodes)
    noise = torch.randn(shape, generator=generator, device=graph.device)
    logits = anneal(levels, population, noise.expand(len(population), -1, -1), survival=1)
    total = max(1, int(graph.problem.edge_weight.sum()) // 2)
    cuts = [graph.problem.cut(decode(graph, head)) / total for head in logits]
    return torch.tensor(cuts, device=graph.device)
