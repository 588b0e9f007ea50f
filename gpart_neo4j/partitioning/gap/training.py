"""Gradient descent on GAP's loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding

from gpart_neo4j.nn.dropout import dropout
from gpart_neo4j.nn.optimizers import Adam
from gpart_neo4j.partitioning.gap.batches import Batch, NeighborSampler
from gpart_neo4j.partitioning.gap.losses import Ledger, Loss
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph
from gpart_neo4j.runtime.progress import track

# Gradients shrink by orders of magnitude as probabilities harden, so Adam must forget quickly.
_BETAS = (0.9, 0.9)
_FREE_LOGIT_SPEEDUP = 10

_Optimizer = Adam | torch.optim.SparseAdam


@dataclass(frozen=True)
class Example:
    """A graph to train on, and what training keeps for it alone."""

    graph: SoftGraph
    x: Tensor
    loss: Loss
    free_logits: Tensor | None
    """(nodes, heads * parts). Training changes them in place."""


@dataclass(frozen=True)
class Course:
    """How long one spell of training lasts, how it cools, and what keeps it general."""

    epochs: int
    first_heat: float = 0.9
    last_heat: float = 0.0
    dropout: float = 0.0
    imitation: float = 0.0
    """How hard the network alone is pulled towards the answer that has the free logits in it."""

    def heat(self, epoch: int) -> float:
        progress = epoch / (0.95 * self.epochs)
        return max(self.last_heat, self.first_heat * (1 - progress**2))


def fit(
    network: GapNetwork,
    examples: Sequence[Example],
    course: Course,
    settings: GapSettings,
    generator: torch.Generator,
) -> list[float]:
    """Train `network` and the examples' free logits in place. Return each epoch's mean loss."""
    optimizer = _adam(network.parameters(), settings.learning_rate)
    lessons = [_Lesson(network, example, course, settings, generator) for example in examples]
    history = []
    for epoch in track(range(course.epochs), "Training GAP"):
        losses = [
            lesson.step(batch, course.heat(epoch), optimizer)
            for lesson in lessons
            for batch in lesson.batches
        ]
        history.append(torch.stack(losses).mean())
    return torch.stack(history).tolist() if history else []


class _Lesson:
    """One example's side of the training loop."""

    def __init__(
        self,
        network: GapNetwork,
        example: Example,
        course: Course,
        settings: GapSettings,
        generator: torch.Generator,
    ) -> None:
        self._network, self._example, self._course = network, example, course
        graph, free_logits = example.graph, example.free_logits
        self._ledger = Ledger(graph, network.infer(graph, example.x, free_logits).softmax(dim=1))
        size = settings.nodes_per_step(graph.problem.num_nodes, graph.problem.num_parts)
        sampled = size < graph.problem.num_nodes
        self.batches: Iterable[Batch] = (
            NeighborSampler(graph, size, network.depth, settings.neighbors, generator)
            if sampled
            else [Batch.whole(graph, network.depth)]
        )
        self._own_optimizers = []
        if free_logits is not None:
            rate = _FREE_LOGIT_SPEEDUP * settings.learning_rate
            self._own_optimizers.append(_adam([free_logits.requires_grad_()], rate, sampled))

    def step(self, batch: Batch, heat: float, shared: _Optimizer) -> Tensor:
        loss = self._loss(batch, heat)
        loss.backward()
        for optimizer in (shared, *self._own_optimizers):
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    def _loss(self, batch: Batch, heat: float) -> Tensor:
        network, example, course = self._network, self._example, self._course
        rows = network(dropout(example.x[batch.sources], course.dropout), batch.hops)
        free = example.free_logits
        if free is not None and isinstance(batch.sources, Tensor):
            free = embedding(batch.sources[: len(rows)], free, sparse=True)
        logits = network.smooth(rows if free is None else rows + free, batch.hops)
        loss = example.loss(self._ledger.enter(batch, logits), example.graph, heat)
        if free is None or not course.imitation:
            return loss
        alone = network.smooth(rows, batch.hops).log_softmax(dim=1)
        cross_entropy = -(logits.detach().softmax(dim=1) * alone).sum(dim=1).mean(dim=0)
        degree = example.graph.degree[batch.targets]
        return loss + course.imitation * (cross_entropy @ degree) / degree.sum().clamp(min=TINY)


def _adam(parameters: Iterable[Tensor], rate: float, sparse: bool = False) -> _Optimizer:
    if sparse:
        return torch.optim.SparseAdam(parameters, rate, _BETAS, eps=TINY)
    return Adam(parameters, rate, betas=_BETAS, eps=TINY)
