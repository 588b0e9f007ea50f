"""Chooses the networks to train, and fits their settings to the size of the graph."""

from dataclasses import replace

import numpy as np
import torch

from gpart_neo4j.learning.batching import MAX_FULL_BATCH_LABELS
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.memory import require_memory
from gpart_neo4j.learning.options import INCEPTION, MLP, SAGE, TrainingOptions
from gpart_neo4j.learning.trainer import Trainer, TrainingRun
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.methods import METHODS, tuned
from gpart_neo4j.nn.models import pyg_adapter
from gpart_neo4j.nn.models.network import Shape

_MIN_STEPS, _MAX_STEPS = 200, 3000
_MANY_OUTPUTS = 32


def train_networks(
    trainer: Trainer, options: TrainingOptions, label_inputs: bool, seed: int
) -> list[TrainingRun]:
    """Train the method that the user named, or the portfolio of `auto`."""
    data = trainer.data
    is_auto = options.method == "auto"
    networks = _portfolio(options, data, label_inputs) if is_auto else [_named(options, data)]
    require_memory(networks, data.dimensions)
    return [trainer.fit(hparams, seed + number) for number, hparams in enumerate(networks)]


def labels_are_near(trainer: Trainer) -> bool:
    """Whether known labels are within two hops of enough validation nodes to be worth using."""
    data, nodes = trainer.data, trainer.validation.local_nodes
    adj = data.adjacency(trainer.budget.device_for(data, 1))
    reach = torch.zeros_like(adj.degree)
    reach.index_fill_(0, torch.tensor(data.known.nodes, device=adj.device), 1)
    for _ in range(2):
        reach += adj.sum(reach)
    near = np.count_nonzero(reach.cpu().numpy()[nodes])
    return bool(data.comm.sum(near) > len(trainer.validation.nodes) / 20)


def _named(options: TrainingOptions, data: TrainingData) -> Hyperparameters:
    hparams, schema = options.named_network(), data.schema
    if options.paper:
        hparams = replace(hparams, **options.overrides)
    else:
        if _is_demanding(data):
            hparams = _widened(hparams, data, "balanced")
        hparams = replace(_sized(hparams, data), **options.overrides)
        has_types = bool(schema.types or schema.weight_unit)
        hparams = replace(
            hparams,
            label_inputs=hparams.row_wise and not data.x.shape[1],
            by_relation=hparams.by_relation or (has_types and METHODS[hparams.method].uses_types),
        )
    if hparams.factory:
        shape = Shape(max(1, data.x.shape[1]), data.task.num_outputs, schema.num_relations)
        return pyg_adapter.with_edge_inputs(hparams, shape, bool(schema.weight_unit))
    uses_weights = METHODS[hparams.method].uses_weights
    return replace(hparams, weighted=bool(schema.weight_unit) and uses_weights)


def _portfolio(
    options: TrainingOptions, data: TrainingData, label_inputs: bool
) -> list[Hyperparameters]:
    """Networks that err differently, since that is what an ensemble gains from."""
    by_relation, quality = not data.schema.is_plain, options.quality
    with_labels = replace(INCEPTION, label_inputs=label_inputs)
    versatile = replace(with_labels, by_relation=by_relation, symmetric=False, components=256)
    deep = replace(SAGE, epochs=40, components=128, by_relation=by_relation)
    if data.total_nodes > 2 * NODES_PER_BATCH:
        deep = replace(deep, batch_size=NODES_PER_BATCH, epochs=15, learning_rate=0.01)
    if _is_demanding(data):
        networks = [versatile, _widened(replace(deep, by_relation=False), data, quality)]
    elif quality == "fast":
        networks = [versatile, MLP]
    else:
        narrow = replace(INCEPTION, components=64, symmetric=False)
        networks = [versatile, with_labels, narrow, MLP, deep]
    if quality == "best" and not _is_demanding(data):
        wide = [replace(n, hidden_size=128, epochs=2 * n.epochs) for n in networks[:3]]
        networks += [*networks[:3], *wide, replace(with_labels, scales=6), tuned("gcn")]
        networks += [replace(SAGE, layers=5, by_relation=by_relation)]
    return [_completed(replace(_sized(n, data), **options.overrides), data) for n in networks]


def _is_demanding(data: TrainingData) -> bool:
    """Many labels on many nodes: far more to learn than a small network can hold."""
    task = data.task
    return task.multi_label and task.num_outputs >= _MANY_OUTPUTS and data.known.total > 10_000


def _widened(hparams: Hyperparameters, data: TrainingData, quality: str) -> Hyperparameters:
    """Wide, deep and hardly regularised."""
    per_output, epochs = {"fast": (2, 10), "balanced": (2, 24), "best": (4, 80)}[quality]
    return replace(
        hparams,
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


def _sized(hparams: Hyperparameters, data: TrainingData) -> Hyperparameters:
    """Few training nodes need more passes over them, and very many need fewer."""
    steps_per_epoch = -(-data.known.total // ROWS_PER_STEP)
    if hparams.row_wise:
        return replace(hparams, epochs=max(hparams.epochs, _MIN_STEPS // steps_per_epoch))
    if hparams.batch_size is None and data.known.total > MAX_FULL_BATCH_LABELS:
        epochs = max(5, min(hparams.epochs // 2, _MAX_STEPS * 8 // steps_per_epoch))
        return replace(hparams, epochs=epochs, learning_rate=hparams.learning_rate / 4)
    return hparams


def _completed(hparams: Hyperparameters, data: TrainingData) -> Hyperparameters:
    """A network that passes messages takes no labels as input, and weighs its neighbours."""
    if hparams.row_wise:
        return hparams
    return replace(hparams, label_inputs=False, weighted=bool(data.schema.weight_unit))
