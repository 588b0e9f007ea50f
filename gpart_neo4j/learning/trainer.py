"""The one training loop."""

import copy
import math
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gpart_neo4j.errors import GPartError
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.validation import Validation, merit
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.loaders import Batch, Loader
from gpart_neo4j.nn.optimizers import optimizers_for
from gpart_neo4j.nn.reproducibility import full_precision
from gpart_neo4j.runtime.progress import track

_CHECKS = 25
_PATIENCE = 8
_PAPER_PATIENCE = 10
_WARM_UP = 0.08


@dataclass(frozen=True)
class EpochLog:
    """Where training stood after an epoch."""

    epoch: int
    loss: float
    validation_loss: float
    validation_score: float

    def merit(self) -> float:
        return merit(self.validation_loss, self.validation_score)


def train(
    network: nn.Module,
    loader: Loader,
    data: TrainingData,
    hparams: Hyperparameters,
    validation: Validation,
) -> list[EpochLog]:
    """Train in place, and leave the weights that did best on validation."""
    comm, y = data.comm, data.known_labels[1]
    shared, optimizers = comm.data_parallel(network), optimizers_for(network, hparams)
    objective = binary_cross_entropy_with_logits if data.classes.multi_label else cross_entropy
    # Gradients are averaged over the ranks, of which one may know more labels than another.
    weight = comm.size * len(y) / data.total_known
    held_out = loader.covering(validation.own)
    interval = 1 if hparams.paper else max(1, hparams.epochs // _CHECKS)
    history: list[EpochLog] = []
    best, weights = -math.inf, None
    for epoch in track(range(1, hparams.epochs + 1), f"Training {hparams.name}"):
        network.train()
        total = y.new_zeros(())
        for step, batch in enumerate(loader.epoch(), 1):
            with _mixed_precision(data.device):
                output = _logits(shared, batch)
            loss = objective(output, y[batch.places]) if len(output) else output.sum()
            (weight * loss).backward()
            rate = _learning_rate(hparams, epoch - 1 + step / loader.steps)
            for optimizer in optimizers:
                optimizer.rate = rate
                optimizer.step()
            network.zero_grad()
            total += loss.detach() * len(output)
        if epoch % interval and epoch < hparams.epochs:
            continue
        logits = validation.pooled(infer(network, held_out, len(validation.own)).cpu().numpy())
        # One rank judges, so that rounding cannot make them stop at different epochs.
        verdict = comm.broadcast(partial(validation.judge, logits))
        check = EpochLog(epoch, comm.sum(total.item()) / data.total_known, *verdict)
        if not math.isfinite(check.loss):
            raise GPartError(f"training {hparams.name} diverged. Lower `learning_rate`.")
        history.append(check)
        if not (validation.can_choose_an_epoch or hparams.paper):
            continue
        if check.merit() > best:
            best, weights = check.merit(), {k: v.clone() for k, v in network.state_dict().items()}
        if _has_stalled(history, hparams):
            break
    network.load_state_dict(weights or network.state_dict())
    return history


@torch.no_grad()
def infer(network: nn.Module, batches: Iterable[Batch], count: int) -> Tensor:
    """The logits of the `count` nodes that the batches cover.

    They are computed in full float32, so that the device and the batches hardly change them.
    """
    network.eval()
    with full_precision():
        pieces = [((_on_host if b.on_host else _logits)(network, b), b.places) for b in batches]
    rows, places = map(torch.cat, zip(*pieces, strict=True))
    return rows.new_empty(count, rows.shape[1]).index_copy_(0, places, rows)


def _logits(network: nn.Module, batch: Batch) -> Tensor:
    logits: Tensor = network(batch.x, batch.adj)[batch.rows]
    return logits.float()


def _on_host(network: nn.Module, batch: Batch) -> Tensor:
    logits: Tensor = copy.deepcopy(network).cpu()(batch.x, batch.adj)
    return logits[batch.rows].to(batch.places.device)


def _mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled)


def _learning_rate(hparams: Hyperparameters, epochs_done: float) -> float:
    if hparams.paper:
        halvings = epochs_done // 200 if hparams.method == "graph-inception" else 0
        return float(hparams.learning_rate / 2**halvings)
    progress = epochs_done / (hparams.epochs + 1)
    return hparams.learning_rate * min(progress / _WARM_UP, 1, 2 * (1 - progress))


def _has_stalled(history: list[EpochLog], hparams: Hyperparameters) -> bool:
    if hparams.paper:
        lowest = min(history, key=lambda check: check.validation_loss)
        stops_early = hparams.method == "graph-inception"
        return stops_early and history[-1].epoch - lowest.epoch >= _PAPER_PATIENCE
    return len(history) - 1 - history.index(max(history, key=EpochLog.merit)) >= _PATIENCE
