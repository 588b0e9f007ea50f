"""Chooses the networks to train, and fits their settings to the size of the graph."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.batching import MAX_FULL_BATCH_LABELS
from gpart_neo4j.learning.memory import require_memory
from gpart_neo4j.learning.options import INCEPTION, MLP, SAGE, TrainingOptions
from gpart_neo4j.learning.trainer import Trainer, TrainingRun
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.methods import METHODS, tuned
from gpart_neo4j.nn.models import pyg_adapter
from gpart_neo4j.nn.models.network import Shape

_MIN_STEPS, _MAX_STEPS = 200, 3000
_LATE = 0.8
"""A network whose validation loss is lowest after this share of its epochs has not overfitted."""
_FAR_BETTER = 0.5
"""With at most this share of a small network's loss, a wide one gains nothing from their help."""


class Selection(NamedTuple):
    """The networks that were trained."""

    kept: list[TrainingRun]
    rejected: list[TrainingRun]


def train_networks(
    trainer: Trainer, options: TrainingOptions, label_inputs: bool, seed: int
) -> Selection:
    """Train the method that the user named, or the portfolio of `auto`.

    Lists of labels can hold more than a small network can learn. So if the first network has not
    overfitted, a wide one challenges it, and validation chooses between them.
    """
    data, is_auto = trainer.data, options.method == "auto"
    networks = _portfolio(options, data, label_inputs) if is_auto else [_named(options, data)]
    require_memory(networks, data.dimensions)
    first = trainer.fit(networks[0], seed)
    kept, rejected = [first], []
    lowest = min(first.history, key=lambda log: log.validation_loss)
    can_widen = data.task.multi_label and not (options.paper or networks[0].factory)
    if can_widen and lowest.epoch > _LATE * networks[0].epochs:
        hparams = _challenger(options, data)
        require_memory([hparams], data.dimensions)
        wide = trainer.fit(hparams, seed + 1, loss_to_beat=lowest.validation_loss)
        if wide.best.merit <= first.best.merit:
            rejected.append(wide)
        elif not is_auto or wide.best.validation_loss < _FAR_BETTER * lowest.validation_loss:
            return Selection([wide], [first])
        else:
            kept.append(wide)
    kept += [trainer.fit(hparams, seed + turn) for turn, hparams in enumerate(networks[1:], 1)]
    return Selection(kept, rejected)


def labels_are_near(trainer: Trainer) -> bool:
    """Whether known labels are within two hops of enough validation nodes to be worth using."""
    data, nodes = trainer.data, trainer.validation.local_nodes
    adj = data.adjacency(trainer.budget.device_for(data, 1))
    reach = torch.tensor(data.known.table(data.num_nodes)[:, -1:], device=adj.device)
    for _ in range(2):
        reach += adj.sum(reach)
    near = np.count_nonzero(reach.cpu().numpy()[nodes])
    return bool(data.comm.sum(near) > len(trainer.validation.nodes) / 20)


def _named(options: TrainingOptions, data: TrainingData) -> Hyperparameters:
    hparams = options.named_network()
    return _for_method(hparams if options.paper else _sized(hparams, data), options, data)


def _challenger(options: TrainingOptions, data: TrainingData) -> Hyperparameters:
    """A wide, deep and hardly regularised GraphSAGE, or such a form of the named method."""
    is_auto = options.method == "auto"
    quality = options.quality if is_auto else "balanced"
    per_output, epochs = {"fast": (2, 10), "balanced": (2, 24), "best": (4, 80)}[quality]
    hparams = replace(
        replace(SAGE, components=128) if is_auto else options.named_network(),
        hidden_size=min(2048, 128 * round(per_output * data.task.num_outputs / 128) or 128),
        layers=4,
        dropout=0.1 if quality == "best" else 0,
        input_dropout=0,
        periodic=True,
        epochs=epochs,
        learning_rate=0.015 if quality == "best" else 0.025,
        weight_decay=0.1,
        batch_size=NODES_PER_BATCH,
    )
    return (_for_portfolio if is_auto else _for_method)(hparams, options, data)


def _portfolio(
    options: TrainingOptions, data: TrainingData, label_inputs: bool
) -> list[Hyperparameters]:
    """Networks that err differently, since that is what an ensemble gains from."""
    by_relation = not data.schema.is_plain
    with_labels = replace(INCEPTION, label_inputs=label_inputs)
    versatile = replace(with_labels, by_relation=by_relation, symmetric=False, components=256)
    narrow = replace(INCEPTION, components=64, symmetric=False)
    deep = replace(SAGE, epochs=40, components=128, by_relation=by_relation)
    if data.total_nodes > 2 * NODES_PER_BATCH:
        deep = replace(deep, batch_size=NODES_PER_BATCH, epochs=15, learning_rate=0.01)
    networks = [versatile, with_labels, narrow, MLP, deep]
    if options.quality == "fast":
        networks = [versatile, MLP]
    elif options.quality == "best":
        larger = [replace(n, hidden_size=128, epochs=2 * n.epochs) for n in networks[:3]]
        networks += [*networks[:3], *larger, replace(with_labels, scales=6), tuned("gcn")]
        networks += [replace(SAGE, layers=5, by_relation=by_relation)]
    return [_for_portfolio(_sized(hparams, data), options, data) for hparams in networks]


def _sized(hparams: Hyperparameters, data: TrainingData) -> Hyperparameters:
    """Few training nodes need more passes over them, and very many need fewer."""
    steps_per_epoch = -(-data.known.total // ROWS_PER_STEP)
    if hparams.row_wise:
        return replace(hparams, epochs=max(hparams.epochs, _MIN_STEPS // steps_per_epoch))
    if hparams.batch_size is None and data.known.total > MAX_FULL_BATCH_LABELS:
        epochs = max(5, min(hparams.epochs // 2, _MAX_STEPS * 8 // steps_per_epoch))
        return replace(hparams, epochs=epochs, learning_rate=hparams.learning_rate / 4)
    return hparams


def _for_portfolio(
    hparams: Hyperparameters, options: TrainingOptions, data: TrainingData
) -> Hyperparameters:
    """Apply the user's settings. A network that passes messages takes weights, and no labels."""
    hparams = replace(hparams, **options.overrides)
    if hparams.row_wise:
        return hparams
    return replace(hparams, label_inputs=False, weighted=bool(data.schema.weight_unit))


def _for_method(
    hparams: Hyperparameters, options: TrainingOptions, data: TrainingData
) -> Hyperparameters:
    """Apply the user's settings, and give a lone network all of the graph that it can take."""
    hparams, schema = replace(hparams, **options.overrides), data.schema
    method, has_weights = METHODS[hparams.method], bool(schema.weight_unit)
    if hparams.factory:
        shape = Shape(1 + data.x.shape[1], data.task.num_outputs, schema.num_relations)
        return pyg_adapter.with_edge_inputs(hparams, shape, has_weights)
    takes_types = method.uses_types and not hparams.paper and bool(schema.types or has_weights)
    return replace(
        hparams,
        label_inputs=hparams.row_wise and not data.x.shape[1],
        by_relation=hparams.by_relation or takes_types,
        weighted=has_weights and method.uses_weights,
    )
