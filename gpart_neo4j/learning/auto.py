"""Which networks to train. Only the sizes of the task, and never its name or scores, decide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Integers
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.presets import INCEPTION, MLP, SAGE, TUNED, as_published
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.loaders.loaders import MAX_KNOWN_AT_ONCE
from gpart_neo4j.nn.network_size import Dimensions, host_bytes
from gpart_neo4j.runtime import memory

_MIN_STEPS, _MAX_STEPS = 200, 3000
_MANY_OUTPUTS = 32
_TELL_TYPES_APART = ("graph-inception", "sage")


def single(
    method: str, paper: bool, data: TrainingData, overrides: Mapping[str, Any]
) -> Hyperparameters:
    """The hparams for a method that the user named."""
    schema = data.relations.schema
    if paper:
        hparams = replace(as_published(method), **overrides)
    else:
        hparams = TUNED[method]
        if _is_demanding(data):
            hparams = _widened(hparams, data, "balanced")
        hparams = replace(_sized(hparams, data), **overrides)
        hparams = replace(
            hparams,
            label_inputs=hparams.row_wise and not data.x.shape[1],
            by_relation=bool(schema.types or schema.weight_unit) and method in _TELL_TYPES_APART,
        )
    hparams = replace(hparams, weighted=bool(schema.weight_unit))
    _require_memory([hparams], data)
    return hparams


def automatic(
    quality: str, data: TrainingData, labels_help: bool, overrides: Mapping[str, Any]
) -> list[Hyperparameters]:
    """Networks that err differently, since that is what an ensemble gains from."""
    by_relation = bool(data.relations.schema)
    seeing = replace(INCEPTION, label_inputs=labels_help)
    versatile = replace(seeing, by_relation=by_relation, symmetric=False, components=256)
    deep = replace(SAGE, epochs=40, components=128, by_relation=by_relation)
    if data.total_nodes > 2 * NODES_PER_BATCH:
        deep = replace(deep, batch_size=NODES_PER_BATCH, epochs=15, learning_rate=0.01)
    if _is_demanding(data):
        recipes = [versatile, _widened(replace(deep, by_relation=False), data, quality)]
    elif quality == "fast":
        recipes = [versatile, MLP]
    else:
        recipes = [
            versatile,
            seeing,
            replace(INCEPTION, components=64, symmetric=False),
            MLP,
            deep,
        ]
    if quality == "best" and not _is_demanding(data):
        wide = [replace(r, hidden_size=128, epochs=2 * r.epochs) for r in recipes[:3]]
        recipes += [*recipes[:3], *wide, replace(seeing, scales=6), TUNED["gcn"]]
        recipes += [replace(TUNED["sage"], layers=5, by_relation=by_relation, components=0)]
    recipes = [_completed(replace(_sized(r, data), **overrides), data) for r in recipes]
    _require_memory(recipes, data)
    return recipes


def labels_are_near(data: TrainingData, nodes: Integers) -> bool:
    """Whether known labels are within two hops of enough of `nodes` to be worth using."""
    data = data.for_whole_graph(1)
    adj, known = data.adjacency(), data.known_labels[0]
    reach = torch.zeros_like(adj.degree).index_fill_(0, known, 1)
    for _ in range(2):
        reach += adj.sum(reach)
    near = np.count_nonzero(reach.cpu().numpy()[nodes])
    return bool(data.comm.sum(near) > data.comm.sum(len(nodes)) / 20)


def _is_demanding(data: TrainingData) -> bool:
    """Many labels on many nodes: far more to learn than a small network can hold."""
    return (
        data.classes.multi_label
        and len(data.classes) >= _MANY_OUTPUTS
        and data.total_known > 10_000
    )


def _widened(hparams: Hyperparameters, data: TrainingData, quality: str) -> Hyperparameters:
    """Wide, deep and hardly regularised."""
    per_output, epochs = {"fast": (2, 10), "balanced": (2, 24), "best": (4, 80)}[quality]
    return replace(
        hparams,
        hidden_size=min(2048, 128 * round(per_output * len(data.classes) / 128) or 128),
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
    steps_per_epoch = -(-data.total_known // ROWS_PER_STEP)
    if hparams.row_wise:
        return replace(hparams, epochs=max(hparams.epochs, _MIN_STEPS // steps_per_epoch))
    if hparams.batch_size is None and data.total_known > MAX_KNOWN_AT_ONCE:
        epochs = max(5, min(hparams.epochs // 2, _MAX_STEPS * 8 // steps_per_epoch))
        return replace(hparams, epochs=epochs, learning_rate=hparams.learning_rate / 4)
    return hparams


def _completed(hparams: Hyperparameters, data: TrainingData) -> Hyperparameters:
    """A network that passes messages takes no labels as input, and weighs its neighbours."""
    if hparams.row_wise:
        return hparams
    return replace(hparams, label_inputs=False, weighted=bool(data.relations.schema.weight_unit))


def _require_memory(recipes: Sequence[Hyperparameters], data: TrainingData) -> None:
    """Only now are the classes, the encoded inputs and the kinds of relationship known."""
    relations = (
        len(data.relations.by_relation) if any(hparams.by_relation for hparams in recipes) else 0
    )
    dims = Dimensions(data.num_nodes, data.x.shape[1], len(data.classes), relations)
    needed, free = host_bytes(recipes, dims, training=True), memory.available()
    if needed > free:
        raise GPartError(
            f"training for {dims.classes:,} classes on {dims.nodes:,} nodes with {dims.inputs:,} "
            f"inputs needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB "
            "is free. Lower `hidden_size` or `layers`, group the classes, select fewer nodes, or "
            "set GPART_MEMORY to what may be used."
        )
