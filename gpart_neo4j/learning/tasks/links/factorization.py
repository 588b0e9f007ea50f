"""ComplEx with N3 and reciprocal relations (Lacroix et al. 2018), trained on shared negatives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.effort import Effort
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples
from gpart_neo4j.learning.trainer import EpochLog
from gpart_neo4j.nn.optimizers import Adagrad
from gpart_neo4j.nn.training import run_epochs
from gpart_neo4j.nn.waiting import upload
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import NEVER, Deadline

_LEARNING_RATE, _N3 = 0.1, 0.035
_RELATION_LOSS = 0.25
"""The weight of predicting the relation from both ends (Chen et al. 2021)."""
_MIN_EPOCHS, _PATIENCE, _MIN_GAIN = 3, 2, 1.005
_COOL_DOWN = 2
"""In these last epochs the learning rate falls to 0, which takes the noise out of the vectors."""
_MAX_BATCH, _MIN_BATCHES = 1000, 16
_VALIDATION_SAMPLE = 2000
_WITNESSES = 4
_FEW_TYPES = 2
"""With no more, paths say nearly all that vectors could, so these are smaller and trained less."""


@dataclass(frozen=True)
class Factorization:
    """Complex vectors, each number's two parts side by side. A score is Re(s * r * conj(t))."""

    keys: Integers
    nodes: NDArray[np.float16]
    """A row for each of the ascending `keys`."""
    relations: Matrix
    witnesses: Integers
    """(nodes, some): a few of each node's triples, as `neighbour * relations + relation`."""

    def vectors(self, keys: Integers, graph: Multigraph) -> tuple[Matrix, Mask]:
        """The vectors of the graph's nodes, and which have one. The others get zeros.

        A node with none of its witnesses has none: it may have taken a deleted node's id or key.
        """
        row = segments.find(self.keys, keys)
        neighbour, relation = np.divmod(self.witnesses[row], len(self.relations))
        neighbour = segments.find(keys, self.keys)[neighbour]
        is_kept = (neighbour >= 0) & graph.has(np.arange(len(keys))[:, None], relation, neighbour)
        is_known = (row >= 0) & is_kept.any(1)
        return self.nodes[row].astype(np.float32) * is_known[:, None], is_known

    def queries(self, vectors: Matrix, relation: Integers, backwards: bool = False) -> Matrix:
        """Vectors whose dot product with a target's is its score, or `backwards` a source's."""
        rotation = self.relations[relation].view(np.complex64)
        turned = vectors.view(np.complex64) * (rotation.conj() if backwards else rotation)
        return np.asarray(turned.view(np.float32))


@dataclass(frozen=True)
class Shuffled:
    """The batches of an epoch over so many rows, as `run_epochs` takes them."""

    size: int
    batch_size: int
    rng: np.random.Generator
    deadline: Deadline = NEVER
    """An epoch ends early if this passes."""

    def __len__(self) -> int:
        return -(-self.size // self.batch_size)

    def __iter__(self) -> Iterator[Integers]:
        for rows in np.array_split(self.rng.permutation(self.size), len(self)):
            progress.pulse()
            yield rows
            if self.deadline.is_late():
                return


class Factorizer:
    """The tables of a `Factorization` while they are trained."""

    def __init__(self, graph: Multigraph, effort: Effort, seed: int, device: torch.device) -> None:
        self._graph, self._device, self._rng = graph, device, np.random.default_rng(seed)
        saving = 4 if graph.num_relations <= 2 * _FEW_TYPES else 1
        self._epochs = min(effort.epochs // saving + 1, effort.samples // graph.triples.size)
        self._negatives = effort.negatives // min(2, saving)
        width = effort.width(graph.num_nodes, saving)
        self._nodes, self._relations = (
            self._tensor(
                1e-3 * self._rng.standard_normal((rows, width), np.float32)
            ).requires_grad_()
            for rows in (graph.num_nodes, graph.num_relations)
        )
        self._optimizer = Adagrad([self._nodes, self._relations], _LEARNING_RATE)
        # Half the negatives are drawn evenly and half by degree. Scores are corrected for that.
        chance = (1 / graph.num_nodes + graph.degree / graph.triples.size) / 2
        self._correction = self._tensor(-np.log(self._negatives * chance, dtype=np.float32))

    @staticmethod
    def is_affordable(graph: Multigraph, effort: Effort) -> bool:
        return _MIN_EPOCHS * graph.triples.size <= effort.samples

    def train(self, validation: Triples, deadline: Deadline) -> list[EpochLog]:
        """Train until the MRR of `validation` among sampled negatives stops rising."""
        graph, history = self._graph, list[EpochLog]()
        own = validation.take(slice(_VALIDATION_SAMPLE)).both_ways(graph.inverse)
        negatives = self._drawn()
        is_true = graph.has(own.source[:, None], own.relation[:, None], negatives)
        is_filtered = self._tensor(is_true | (own.target[:, None] == negatives))

        def record(loss: Tensor) -> float:
            with torch.no_grad():
                true, others, _ = self._scores(own, negatives)
                others = others.masked_fill(is_filtered, -torch.inf)
                weight = self._correction[self._tensor(negatives)]
                rank = 1 + (others - weight > true[:, None]).float() @ weight.exp()
                score, held_out_loss = (1 / rank).mean().item(), _softmax_loss(true, others).item()
            history.append(EpochLog(len(history) + 1, loss.item(), held_out_loss, score))
            return score

        best, best_epoch = 0.0, 0
        for loss in self._run(graph.triples, self._epochs - _COOL_DOWN, deadline.share(0.75)):
            if (score := record(loss)) > _MIN_GAIN * best:
                best, best_epoch = score, len(history)
            if len(history) - best_epoch >= _PATIENCE:
                break
        for loss in self._run(graph.triples, _COOL_DOWN, deadline, _LEARNING_RATE):
            record(loss)
        return history

    def absorb(self, held_out: Triples, deadline: Deadline) -> None:
        """Learn the triples that were held out, in both directions, among as many of the others."""
        old = self._graph.triples
        mixed = held_out.joined(old.take(self._rng.integers(old.size, size=held_out.size)))
        for _ in self._run(mixed, _COOL_DOWN, deadline, _LEARNING_RATE):
            pass

    def result(self, keys: Integers, graph: Multigraph) -> Factorization:
        """The vectors of the nodes with relationships in `graph`, which they were trained on."""
        is_trained, degree = graph.degree > 0, graph.degree[graph.degree > 0, None]
        rows = degree.cumsum(0) - degree + np.arange(_WITNESSES) * degree // _WITNESSES
        _, relation, neighbour = graph.triples.take(rows)
        witnesses = (is_trained.cumsum() - 1)[neighbour] * graph.num_relations + relation
        nodes, relations = (own.detach().cpu().numpy() for own in (self._nodes, self._relations))
        return Factorization(
            keys[is_trained], nodes[is_trained].astype(np.float16), relations.copy(), witnesses
        )

    def _run(
        self, triples: Triples, epochs: int, deadline: Deadline, falling_from: float | None = None
    ) -> Iterator[Tensor]:
        """Each epoch's loss. The learning rate is constant, or falls to 0."""

        def loss_of(rows: Integers, _: int) -> Tensor:
            true, others, penalty = self._scores(triples.take(rows), self._drawn())
            return _softmax_loss(true, others) + penalty

        def rate(done: float) -> float:
            return falling_from * (1 - done / epochs) if falling_from else _LEARNING_RATE

        size = int(np.clip(triples.size // _MIN_BATCHES, 64, _MAX_BATCH))
        batches = Shuffled(triples.size, size, self._rng, deadline)
        for loss in run_epochs("Factorising", epochs, batches, loss_of, [self._optimizer], rate):
            yield loss
            if deadline.is_late():
                return

    def _drawn(self) -> Integers:
        graph, half = self._graph, self._negatives // 2
        by_degree = graph.triples.target[self._rng.integers(graph.triples.size, size=half)]
        return np.concatenate([self._rng.integers(graph.num_nodes, size=half), by_degree])

    def _scores(self, triples: Triples, negatives: Integers) -> tuple[Tensor, Tensor, Tensor]:
        """The triples' scores, (triples, negatives) those of false ones, and the other losses."""
        nodes = self._tensor(np.concatenate([triples.source, triples.target, negatives]))
        sizes, relation = (
            [triples.size, triples.size, len(negatives)],
            self._tensor(triples.relation),
        )
        source, target, others = functional.embedding(nodes, self._nodes, sparse=True).split(sizes)
        rotation = self._relations.index_select(0, relation)
        query = _real(_complex(source) * _complex(rotation))
        between = _real(_complex(source).conj() * _complex(target))
        uses = self._tensor(np.bincount(triples.relation, minlength=len(self._relations))).float()
        cubes = _Cubes.apply(source).sum() + _Cubes.apply(target).sum()
        cubes = cubes + _Cubes.apply(self._relations) @ uses
        penalty = _N3 * cubes / triples.size
        penalty += _RELATION_LOSS * functional.cross_entropy(between @ self._relations.T, relation)
        scores = torch.addmm(self._correction[nodes[2 * triples.size :]], query, others.T)
        return (query * target).sum(1), scores, penalty

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return upload(array, self._device)


class _Cubes(torch.autograd.Function):
    """Each row's sum of cubed moduli. Autograd's own way took longer than the scores."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        squares = x * x
        squared = squares[:, ::2] + squares[:, 1::2]
        modulus = squared.sqrt()
        ctx.save_for_backward(x, modulus)
        return (squared * modulus).sum(1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        x, modulus = ctx.saved_tensors
        factor = modulus * (3 * gradients[0][:, None])
        return torch.view_as_real(torch.complex(factor, factor)).flatten(1).mul_(x)


def _softmax_loss(true: Tensor, others: Tensor) -> Tensor:
    # The first column of a fused log-softmax gives the sum more quickly than `logsumexp` does.
    return -torch.cat([true[:, None], others], 1).log_softmax(1)[:, 0].mean()


def _complex(x: Tensor) -> Tensor:
    return torch.view_as_complex(x.unflatten(1, (-1, 2)))


def _real(x: Tensor) -> Tensor:
    return torch.view_as_real(x).flatten(1)
