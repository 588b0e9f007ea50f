"""Trains networks on one graph, and keeps each one's best epoch."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.batching import Loaders, Parts
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.task import Task
from gpart_neo4j.learning.trained_network import Predictor, TrainedNetwork, assemble
from gpart_neo4j.learning.trees.boosting import BoostedTrees
from gpart_neo4j.learning.validation import Evaluation, Validation
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch
from gpart_neo4j.nn.methods import METHODS
from gpart_neo4j.nn.optimizers import Adam, Muon, Optimizer
from gpart_neo4j.nn.reproducibility import seeded
from gpart_neo4j.nn.training import run_epochs
from gpart_neo4j.nn.weights import weights_of
from gpart_neo4j.runtime.deadline import NEVER, Deadline

_EVALUATIONS = 25
"""About how often a network is scored on validation during its training."""
_PATIENCE = 8
"""After this many evaluations without a new best, training stops."""
_TRIAL_SHARE, _MIN_TRIAL_EPOCHS = 1 / 3, 8
_WARM_UP = 0.08
_SEEDS_PER_RANK = 1000


@dataclass(frozen=True)
class EpochLog:
    """Where training stood after an epoch."""

    epoch: int
    loss: float
    validation_loss: float
    validation_score: float

    @property
    def merit(self) -> float:
        return Evaluation(self.validation_loss, self.validation_score).merit


class TrainingRun(NamedTuple):
    member: TrainedNetwork | BoostedTrees
    outputs: Matrix
    """A row for each node of the training graph."""
    history: Sequence[EpochLog]
    """A network's epochs. Trees have none."""

    @property
    def best(self) -> EpochLog:
        return max(self.history, key=lambda log: log.merit)


class Trainer:
    """The one trainer, for every network and every task. Its methods are collective."""

    def __init__(
        self, data: TrainingData, validation: Validation, budget: DeviceBudget, parts: Parts
    ) -> None:
        self.data, self.validation, self.budget = data, validation, budget
        self._parts, self._inputs = parts, InputBuilder(data)

    def for_task(self, task: Task, y: Matrix) -> "Trainer":
        """The trainer for another form of the same targets. `y` has the known nodes' new rows."""
        data = replace(self.data, task=task, known=replace(self.data.known, y=y))
        return Trainer(data, replace(self.validation, task=task), self.budget, self._parts)

    def fit(
        self,
        hparams: Hyperparameters,
        seed: int,
        loss_to_beat: float = math.inf,
        deadline: Deadline = NEVER,
    ) -> TrainingRun:
        """Train one network. If the device runs out of memory, start again with smaller batches.

        A network that has had its chance to get below `loss_to_beat` on validation is given up.
        At the `deadline`, the best epoch so far counts.
        """
        data, transform = self.data, self._inputs.fit(hparams, self.budget)

        def attempt(budget: DeviceBudget) -> TrainingRun:
            with seeded(seed + _SEEDS_PER_RANK * data.comm.rank, budget.device):
                model, loaders = assemble(self._inputs, hparams, transform, budget)
                history = self._train(model, loaders, hparams, loss_to_beat, deadline)
            outputs = model.infer(loaders.inference(np.arange(data.num_nodes)))
            network = TrainedNetwork(
                hparams, transform, weights_of(model), model.network.fingerprint()
            )
            return TrainingRun(network, outputs, history)

        return self.budget.retrying(data, attempt)

    def boost(self, plain: Mask, quality: str, seed: int, deadline: Deadline) -> TrainingRun:
        """Train boosted trees on the `plain` columns of the features, and their means nearby."""
        trees = BoostedTrees.fit(self._inputs, plain, self.validation, quality, seed, deadline)
        return TrainingRun(trees, trees.outputs(self._inputs, self.budget, self.data.wanted), [])

    def _train(
        self,
        model: Predictor,
        loaders: Loaders,
        hparams: Hyperparameters,
        loss_to_beat: float,
        deadline: Deadline,
    ) -> list[EpochLog]:
        """Train in place, and leave the weights that did best on validation."""
        comm, task, known = self.data.comm, self.data.task, self.data.known
        validation, device = self.validation, self.budget.device
        replicated, targets = comm.data_parallel(model), known.targets(device)
        # Gradients are averaged over the ranks, of which one may know more labels than another.
        weight = comm.size * len(targets) / known.total
        totals = targets.new_zeros(hparams.epochs)

        def loss_of(batch: Batch, epoch: int) -> Tensor:
            with _mixed_precision(device):
                outputs: Tensor = replicated(batch)
            loss = task.loss(outputs, targets[batch.input_id]) if len(outputs) else outputs.sum()
            totals[epoch] += loss.detach() * len(outputs)
            return weight * loss

        held_out = loaders.inference(validation.local_nodes)
        epochs = run_epochs(
            f"Training {hparams.name}",
            hparams.epochs,
            loaders.training(self._parts),
            loss_of,
            _optimizers(model, hparams),
            partial(_learning_rate, hparams),
        )
        interval = 1 if hparams.paper else max(1, hparams.epochs // _EVALUATIONS)
        selects_epoch = hparams.paper or task.is_score_reliable(validation.y)
        history: list[EpochLog] = []
        best, best_state = -math.inf, None
        for epoch, _ in enumerate(epochs, 1):
            is_late = deadline.seconds < math.inf and comm.any(deadline.is_late())
            if epoch % interval and epoch < hparams.epochs and not is_late:
                continue
            outputs = validation.gather(model.infer(held_out))
            # One rank evaluates, so that rounding cannot make them stop at different epochs.
            evaluation = comm.broadcast(partial(_evaluate, validation, outputs))
            loss = comm.sum(totals[epoch - 1].item()) / known.total
            history.append(log := EpochLog(epoch, loss, *evaluation))
            if not math.isfinite(log.loss):
                raise GPartError(f"training {hparams.name} diverged. Lower `learning_rate`.")
            if selects_epoch and log.merit > best:
                best, best_state = log.merit, {k: v.clone() for k, v in model.state_dict().items()}
            if is_late or (selects_epoch and _has_stalled(history, hparams)):
                break
            has_had_its_chance = epoch >= max(_MIN_TRIAL_EPOCHS, _TRIAL_SHARE * hparams.epochs)
            if has_had_its_chance and min(log.validation_loss for log in history) > loss_to_beat:
                break
        model.load_state_dict(best_state or model.state_dict())
        return history


def _evaluate(validation: Validation, outputs: Matrix) -> list[float]:
    return list(validation.evaluate(outputs))


def _optimizers(model: Predictor, hparams: Hyperparameters) -> list[Optimizer]:
    """Adam and, if asked for, Muon for the matrices between the input layer and the head."""
    named = dict(model.named_parameters())
    matrices = [name for name, weights in named.items() if weights.ndim == 2]
    hidden = [named.pop(name) for name in matrices[1:-1]] if hparams.muon else []
    adam = Adam(named.values(), weight_decay=hparams.weight_decay, decoupled=not hparams.paper)
    return [adam, Muon(hidden, hparams.weight_decay)]


def _mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled)


def _learning_rate(hparams: Hyperparameters, epochs_done: float) -> float:
    """A linear warm-up, a plateau and a linear decay, or else the paper's schedule."""
    if hparams.paper:
        period = METHODS[hparams.method].paper_halving
        return float(hparams.learning_rate / 2 ** (epochs_done // period if period else 0))
    progress = epochs_done / (hparams.epochs + 1)
    return hparams.learning_rate * min(progress / _WARM_UP, 1, 2 * (1 - progress))


def _has_stalled(history: list[EpochLog], hparams: Hyperparameters) -> bool:
    if hparams.paper:
        patience = METHODS[hparams.method].paper_patience or math.inf
        lowest = min(history, key=lambda log: log.validation_loss)
        return history[-1].epoch - lowest.epoch >= patience
    best = max(range(len(history)), key=lambda index: history[index].merit)
    return len(history) - 1 - best >= _PATIENCE
