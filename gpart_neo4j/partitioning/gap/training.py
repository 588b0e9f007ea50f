"""Gradient descent on GAP's loss."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding

from gpart_neo4j.nn.loaders.batch import Batch, Loader
from gpart_neo4j.nn.loaders.neighbors import NeighborLoader
from gpart_neo4j.nn.optimizers import Adam, Optimizer
from gpart_neo4j.nn.training import run_epochs
from gpart_neo4j.partitioning.gap.losses import Loss, RunningAssignment
from gpart_neo4j.partitioning.gap.network import GapNetwork
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph

# Gradients shrink by orders of magnitude as probabilities harden, so Adam must forget quickly.
_BETAS = (0.9, 0.9)
_FREE_LOGIT_SPEEDUP = 10


@dataclass(frozen=True)
class TrainingGraph:
    """A graph to train on, and what training keeps for it alone."""

    graph: SoftGraph
    x: Tensor
    loss: Loss
    free_logits: Tensor | None
    """(nodes, heads * parts): parameters that are added to the network's logits."""


@dataclass(frozen=True)
class Schedule:
    """How long one phase of training lasts, how it anneals, and how it is regularised."""

    epochs: int
    first_temperature: float = 0.9
    last_temperature: float = 0.0
    input_dropout: float = 0.0
    distillation: float = 0.0
    """How hard the network alone is pulled towards the answer that includes the free logits."""

    def temperature(self, epoch: int) -> float:
        progress = epoch / (0.95 * self.epochs)
        return max(self.last_temperature, self.first_temperature * (1 - progress**2))


def fit(
    network: GapNetwork,
    graphs: Sequence[TrainingGraph],
    schedule: Schedule,
    settings: GapSettings,
    generator: torch.Generator,
) -> list[float]:
    """Train `network` and the graphs' free logits in place. Return each epoch's mean loss."""
    objectives = [_Objective(network, own, schedule, settings, generator) for own in graphs]
    optimizers = [_adam(network.parameters(), settings.learning_rate)]
    optimizers += [own.optimizer for own in objectives if own.optimizer]
    losses = run_epochs(
        "Training GAP",
        schedule.epochs,
        _GraphsInTurn(objectives),
        lambda step, epoch: step[0].loss(step[1], schedule.temperature(epoch)),
        optimizers,
    )
    return [loss.item() for loss in list(losses)]


class _Objective:
    """One graph's batches, and the loss on each."""

    def __init__(
        self,
        network: GapNetwork,
        own: TrainingGraph,
        schedule: Schedule,
        settings: GapSettings,
        generator: torch.Generator,
    ) -> None:
        self._network, self._own, self._schedule = network, own, schedule
        graph, problem = own.graph, own.graph.problem
        size, sampler = settings.nodes_per_step(problem.num_nodes, problem.num_parts), None
        if size < problem.num_nodes:
            hops = (network.depth, settings.neighbors)
            sampler = NeighborLoader(own.x, graph.adj, size, *hops, generator)
        self.loader: Loader = sampler or [Batch.whole(own.x, graph.adj)]
        y = network.infer(graph, own.x, own.free_logits).softmax(dim=1)
        self._assignment = RunningAssignment(graph, y, sampler)
        self.optimizer = None
        if own.free_logits is not None:
            lr = _FREE_LOGIT_SPEEDUP * settings.learning_rate
            self.optimizer = _adam([own.free_logits.requires_grad_()], lr, sampler is not None)

    def loss(self, batch: Batch, temperature: float) -> Tensor:
        network, own, schedule = self._network, self._own, self._schedule
        rows, free = network(batch, schedule.input_dropout), own.free_logits
        if free is not None and batch.n_id is not None:
            free = embedding(batch.n_id[: len(rows)], free, sparse=True)
        logits = network.smooth(rows if free is None else rows + free, batch)
        loss = own.loss(self._assignment.update(batch.input_id, logits), own.graph, temperature)
        if free is None or not schedule.distillation:
            return loss
        alone = network.smooth(rows, batch).log_softmax(dim=1)
        cross_entropy = -(logits.detach().softmax(dim=1) * alone).sum(dim=1).mean(dim=0)
        degree = own.graph.degree[batch.input_id]
        mean = (cross_entropy @ degree) / degree.sum().clamp(min=TINY)
        return loss + schedule.distillation * mean


@dataclass(frozen=True)
class _GraphsInTurn:
    """An epoch: all the batches of one graph, and then those of the next."""

    objectives: Sequence[_Objective]

    def __len__(self) -> int:
        return sum(len(own.loader) for own in self.objectives)

    def __iter__(self) -> Iterator[tuple[_Objective, Batch]]:
        return ((own, batch) for own in self.objectives for batch in own.loader)


def _adam(parameters: Iterable[Tensor], lr: float, sparse: bool = False) -> Optimizer:
    if sparse:
        return torch.optim.SparseAdam(parameters, lr, _BETAS, eps=TINY)
    return Adam(parameters, lr, betas=_BETAS, eps=TINY)
