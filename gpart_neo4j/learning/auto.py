"""Which networks to train. Only the sizes of the task, and never its name or scores, decide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Integers
from gpart_neo4j.learning.data import Scene
from gpart_neo4j.learning.presets import INCEPTION, MLP, SAGE, TUNED, as_published
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Recipe
from gpart_neo4j.nn.loaders.loaders import MOST_KNOWN_AT_ONCE
from gpart_neo4j.nn.network_size import Dimensions, host_bytes
from gpart_neo4j.runtime import memory

_FEWEST_STEPS, _MOST_STEPS = 200, 3000
_MANY_OUTPUTS = 32
_TELL_TYPES_APART = ("graph-inception", "sage")


def single(method: str, paper: bool, scene: Scene, overrides: Mapping[str, Any]) -> Recipe:
    """The recipe for a method that the user named."""
    detail = scene.relations.detail
    if paper:
        recipe = replace(as_published(method), **overrides)
    else:
        recipe = TUNED[method]
        if _is_demanding(scene):
            recipe = _widened(recipe, scene, "balanced")
        recipe = replace(_sized(recipe, scene), **overrides)
        recipe = replace(
            recipe,
            sees_labels=recipe.row_wise and not scene.x.shape[1],
            detailed=bool(detail.types or detail.weight_unit) and method in _TELL_TYPES_APART,
        )
    recipe = replace(recipe, weighted=bool(detail.weight_unit))
    _require_memory([recipe], scene)
    return recipe


def automatic(
    quality: str, scene: Scene, labels_help: bool, overrides: Mapping[str, Any]
) -> list[Recipe]:
    """Networks that err differently, since that is what an ensemble gains from."""
    detailed = bool(scene.relations.detail)
    seeing = replace(INCEPTION, sees_labels=labels_help)
    versatile = replace(seeing, detailed=detailed, symmetric=False, components=256)
    deep = replace(SAGE, epochs=40, components=128, detailed=detailed)
    if scene.total_nodes > 2 * NODES_PER_BATCH:
        deep = replace(deep, batch_size=NODES_PER_BATCH, epochs=15, learning_rate=0.01)
    if _is_demanding(scene):
        recipes = [versatile, _widened(replace(deep, detailed=False), scene, quality)]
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
    if quality == "best" and not _is_demanding(scene):
        wide = [replace(r, hidden_size=128, epochs=2 * r.epochs) for r in recipes[:3]]
        recipes += [*recipes[:3], *wide, replace(seeing, scales=6), TUNED["gcn"]]
        recipes += [replace(TUNED["sage"], layers=5, detailed=detailed, components=0)]
    recipes = [_completed(replace(_sized(r, scene), **overrides), scene) for r in recipes]
    _require_memory(recipes, scene)
    return recipes


def labels_are_near(scene: Scene, nodes: Integers) -> bool:
    """Whether known labels are within two hops of enough of `nodes` to be worth using."""
    scene = scene.for_whole_graph(1)
    hood, known = scene.neighborhood(), scene.known_labels[0]
    reach = torch.zeros_like(hood.degree).index_fill_(0, known, 1)
    for _ in range(2):
        reach += hood.sum(reach)
    near = np.count_nonzero(reach.cpu().numpy()[nodes])
    return bool(scene.team.sum(near) > scene.team.sum(len(nodes)) / 20)


def _is_demanding(scene: Scene) -> bool:
    """Many labels on many nodes: far more to learn than a small network can hold."""
    return (
        scene.classes.multi_label
        and len(scene.classes) >= _MANY_OUTPUTS
        and scene.total_known > 10_000
    )


def _widened(recipe: Recipe, scene: Scene, quality: str) -> Recipe:
    """Wide, deep and hardly regularised."""
    per_output, epochs = {"fast": (2, 10), "balanced": (2, 24), "best": (4, 80)}[quality]
    return replace(
        recipe,
        hidden_size=min(2048, 128 * round(per_output * len(scene.classes) / 128) or 128),
        layers=4,
        dropout=0.1 if quality == "best" else 0,
        input_dropout=0,
        periodic=True,
        epochs=epochs,
        learning_rate=0.015 if quality == "best" else 0.025,
        weight_decay=0.1,
        batch_size=NODES_PER_BATCH,
    )


def _sized(recipe: Recipe, scene: Scene) -> Recipe:
    """Few training nodes need more passes over them, and very many need fewer."""
    steps_per_epoch = -(-scene.total_known // ROWS_PER_STEP)
    if recipe.row_wise:
        return replace(recipe, epochs=max(recipe.epochs, _FEWEST_STEPS // steps_per_epoch))
    if recipe.batch_size is None and scene.total_known > MOST_KNOWN_AT_ONCE:
        epochs = max(5, min(recipe.epochs // 2, _MOST_STEPS * 8 // steps_per_epoch))
        return replace(recipe, epochs=epochs, learning_rate=recipe.learning_rate / 4)
    return recipe


def _completed(recipe: Recipe, scene: Scene) -> Recipe:
    """A network that passes messages takes no labels as input, and weighs its neighbours."""
    if recipe.row_wise:
        return recipe
    return replace(recipe, sees_labels=False, weighted=bool(scene.relations.detail.weight_unit))


def _require_memory(recipes: Sequence[Recipe], scene: Scene) -> None:
    """Only now are the classes, the encoded inputs and the kinds of relationship known."""
    relations = len(scene.relations.apart) if any(recipe.detailed for recipe in recipes) else 0
    dims = Dimensions(scene.num_nodes, scene.x.shape[1], len(scene.classes), relations)
    needed, free = host_bytes(recipes, dims, training=True), memory.available()
    if needed > free:
        raise GPartError(
            f"training for {dims.classes:,} classes on {dims.nodes:,} nodes with {dims.inputs:,} "
            f"inputs needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB "
            "is free. Lower `hidden_size` or `layers`, group the classes, select fewer nodes, or "
            "set GPART_MEMORY to what may be used."
        )
