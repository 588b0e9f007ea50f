"""Chooses the candidates to train, and fits their settings to the size of the graph."""

import math
from dataclasses import replace

import numpy as np
import torch

from gpart_neo4j.graph import Mask
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs import spectral
from gpart_neo4j.learning.inputs.batching import MAX_FULL_BATCH_LABELS
from gpart_neo4j.learning.memory import require_memory
from gpart_neo4j.learning.options import INCEPTION, MLP, SAGE, SPECTRAL, TrainingOptions
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.trainer import Trainer, TrainingRun
from gpart_neo4j.learning.trees import boosting
from gpart_neo4j.learning.trees.boosting import BoostedTrees
from gpart_neo4j.learning.trees.walks import ANY_STEP
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.methods import METHODS, tuned
from gpart_neo4j.nn.models import pyg_adapter
from gpart_neo4j.nn.models.network import Shape
from gpart_neo4j.runtime import progress

_MIN_STEPS, _MAX_STEPS = 200, 3000
_AMPLE_LABELS = 12_000
_LATE = 0.8
"""A network whose validation loss is lowest after this share of its epochs has not overfitted."""
_FAR_BETTER = 0.5
"""With at most this share of a small network's loss, a wide one gains nothing from their help."""
_TRAINING_TIME = 0.6
"""The share of a time limit that training gets. The rest is for scores, answers and writing."""
_MIN_GAIN = 0.01
"""If the first network takes less than this share off the validation loss, no others like it
are trained. The share grows with their cost."""
_MIN_EMBEDDING_GAIN = 0.05
"""An embedding ties a model to its graph, and so must be worth more than other candidates."""
_MAX_DEEP_DEGREE, _MIN_DEEP_LABELS, _MAX_DEEP_STEPS = 20, 1000, 1000
_DEEP_HANDICAP = 1.25
"""A deep network learns slowly at first, so it is given up only if it is this far behind."""


def train_candidates(
    trainer: Trainer, options: TrainingOptions, plain: Mask, label_inputs: bool, seed: int
) -> Search:
    """Train the method that the user named, or the portfolio of `auto`, cheapest first.

    `plain` marks the feature columns that trees read. A costly candidate is trained only where
    the earlier ones show that it may help.
    """
    data, search = trainer.data, Search(trainer, seed, options.deadline.share(_TRAINING_TIME))
    if options.method != "auto":
        _train_first(search, _named(options, data), options, data)
        return search
    first, *more = _portfolio(options, data, label_inputs)
    require_memory([first, *more], data.dimensions)
    # Trees and a stored embedding fit their training nodes perfectly, so those cannot judge them.
    can_judge = not data.comm.any(np.isin(trainer.validation.local_nodes, data.known.nodes).any())
    is_thorough, trees = options.quality == "best", None
    with progress.share(0.15):
        if can_judge and data.task.num_outputs <= boosting.MAX_OUTPUTS:
            trees = search.trees(plain, options.quality).member
    with progress.share(0.25):
        leader = _train_first(search, first, options, data)
    with progress.share(0.1):
        if can_judge and _may_need_structure(options, data, plain):
            embedded = search.network(_for_portfolio(SPECTRAL, options, data))
            luck = 2 / len(trainer.validation.nodes) ** 0.5
            if embedded and search.gain(embedded) < max(_MIN_EMBEDDING_GAIN, luck):
                search.reject(embedded)
    if leader is None or (not is_thorough and search.gain(leader) < _MIN_GAIN * search.cost):
        more = []
    with progress.share(0.4):
        for hparams in progress.weighted(more):
            search.network(hparams)
    if isinstance(trees, BoostedTrees) and _may_need_depth(options, data, trees):
        search.network(_deep(options, data), loss_to_beat=_DEEP_HANDICAP * search.loss())
    return search


def _train_first(
    search: Search, hparams: Hyperparameters, options: TrainingOptions, data: TrainingData
) -> TrainingRun | None:
    """Train the first network. Returns it, if others of its size may add to it.

    Lists of labels can hold more than a small network can learn. So if it has not overfitted, a
    wide one challenges it, and validation chooses between them.
    """
    can_widen = data.task.multi_label and not (options.paper or hparams.factory)
    with progress.share(0.5 if can_widen else 1):
        first = search.network(hparams)
    if first is None or not can_widen:
        return first
    lowest = min(first.history, key=lambda log: log.validation_loss)
    if lowest.epoch <= _LATE * hparams.epochs:
        return first
    wide = search.network(_challenger(options, data), loss_to_beat=lowest.validation_loss)
    if wide and wide.best.merit <= first.best.merit:
        search.reject(wide)
    elif wide and (
        options.method != "auto" or wide.best.validation_loss < _FAR_BETTER * lowest.validation_loss
    ):
        search.reject(first)
        return None
    return first


def _may_need_structure(options: TrainingOptions, data: TrainingData, plain: Mask) -> bool:
    """Whether the features are few, and the graph is one whose embedding a model can store."""
    few = {"fast": len(data.graph.distinguishing_labels()), "balanced": 32, "best": 64}[
        options.quality
    ]
    has_size = SPECTRAL.spectral < data.total_nodes // 4 and data.total_nodes <= spectral.MAX_NODES
    can_store = options.embeds and not data.known.order  # It would hold the later periods too.
    return can_store and has_size and int(plain.sum()) <= few and data.comm.any(data.num_edges)


def _may_need_depth(options: TrainingOptions, data: TrainingData, trees: BoostedTrees) -> bool:
    """Whether a few properties of like neighbours decide much, where few hops reach few nodes."""
    is_sparse = data.comm.sum(data.num_edges) <= _MAX_DEEP_DEGREE * data.total_nodes
    is_adjacent = any(ANY_STEP in path.steps for path in trees.table.paths)
    suits = is_sparse and is_adjacent and not trees.table.basis.size
    enough = {"fast": math.inf, "balanced": 0.4, "best": 0.2}[options.quality]
    has_labels = data.known.total >= _MIN_DEEP_LABELS
    return suits and has_labels and trees.neighbours_share(data.task) >= enough


def _deep(options: TrainingOptions, data: TrainingData) -> Hyperparameters:
    hparams = tuned("deep-sage")
    if data.total_nodes > MAX_FULL_BATCH_LABELS:
        epochs = max(5, _MAX_DEEP_STEPS * NODES_PER_BATCH // data.total_nodes)
        hparams = replace(hparams, batch_size=NODES_PER_BATCH, epochs=epochs, learning_rate=0.02)
    return _for_portfolio(hparams, options, data)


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
        is_large = data.known.total > _AMPLE_LABELS
        networks = [replace(versatile, components=64, epochs=5) if is_large else versatile, MLP]
    elif options.quality == "best":
        larger = [replace(n, hidden_size=128, epochs=2 * n.epochs) for n in networks[:3]]
        networks += [*networks[:3], *larger, replace(with_labels, scales=6), tuned("gcn")]
        networks += [replace(SAGE, layers=5, by_relation=by_relation)]
    return [_for_portfolio(_sized(hparams, data), options, data) for hparams in networks]


def _sized(hparams: Hyperparameters, data: TrainingData) -> Hyperparameters:
    """Few training nodes need more passes over them, and very many need fewer."""
    steps_per_epoch = -(-data.known.total // ROWS_PER_STEP)
    if hparams.row_wise:
        enough = max(hparams.epochs // 2, round(hparams.epochs * _AMPLE_LABELS / data.known.total))
        return replace(
            hparams, epochs=max(min(hparams.epochs, enough), _MIN_STEPS // steps_per_epoch)
        )
    if hparams.batch_size is None and data.known.total > MAX_FULL_BATCH_LABELS:
        epochs = max(5, min(hparams.epochs // 2, _MAX_STEPS * 8 // steps_per_epoch))
        return replace(hparams, epochs=epochs, learning_rate=hparams.learning_rate / 4)
    return hparams


def _for_portfolio(
    hparams: Hyperparameters, options: TrainingOptions, data: TrainingData
) -> Hyperparameters:
    """Apply the user's settings. A network that passes messages takes weights, and no labels."""
    hparams = replace(hparams, **{**data.task.hyperparameters, **options.overrides})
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
