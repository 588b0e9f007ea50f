"""Which networks to train. Only the sizes of the task, and never its name or scores, decide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gpart_neo4j.classification.batches import MOST_KNOWN_AT_ONCE, NODES_PER_BATCH, ROWS_PER_STEP
from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.graph import Integers

_INCEPTION = Recipe(
    "graph-inception",
    layers=1,
    input_dropout=0.2,
    epochs=10,
    learning_rate=0.007,
    weight_decay=0.1,
    components=128,
    symmetric=True,
)
_SAGE = Recipe(
    "sage", layers=3, dropout=0.4, input_dropout=0.2, learning_rate=0.02, weight_decay=0.1
)
TUNED = {
    "graph-inception": replace(_INCEPTION, hidden_size=96, epochs=20),
    "sage": replace(_SAGE, epochs=100, components=256),
    "gcn": replace(_SAGE, method="gcn", layers=2, epochs=100, components=256),
    "cluster-gcn": Recipe(
        "cluster-gcn", 128, layers=3, epochs=60, batch_size=NODES_PER_BATCH, components=256
    ),
    "n-gcn": Recipe("n-gcn", 32, epochs=150, dropout=0.5, components=256),
}
_MLP = replace(_INCEPTION, method="mlp", components=0, learning_rate=0.002)

_FEWEST_STEPS, _MOST_STEPS = 200, 3000
_MANY_OUTPUTS = 32

_AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "graph-inception": {
        "hidden_size": 128,
        "epochs": 1000,
        "learning_rate": 0.005,
        "batch_size": 128,
    },
    "cluster-gcn": {"hidden_size": 400, "layers": 4, "epochs": 200, "weight_decay": 0},
    "n-gcn": {"hidden_size": 16, "scales": 6, "epochs": 600},
    "sage": {"epochs": 1000, "learning_rate": 0.001},
    "gcn": {"epochs": 1000, "learning_rate": 0.001},
}


def single(method: str, paper: bool, scene: Scene, overrides: Mapping[str, Any]) -> Recipe:
    """The recipe for a method that the user named."""
    if paper:
        published: dict[str, Any] = {
            "paper": True,
            "muon": False,
            "weight_decay": 5e-5,
            "components": 0,
            "input_dropout": 0,
        } | _AS_PUBLISHED[method]
        return replace(TUNED[method], **published | dict(overrides))
    recipe = TUNED[method]
    if _is_demanding(scene):
        recipe = _widened(recipe, scene, "balanced")
    recipe = replace(_sized(recipe, scene), **overrides)
    detail = scene.relations.detail
    return replace(
        recipe,
        sees_labels=recipe.row_wise and not scene.x.shape[1],
        detailed=bool(detail.weight_unit) and (recipe.row_wise or method == "sage"),
    )


def automatic(
    quality: str, scene: Scene, labels_help: bool, overrides: Mapping[str, Any]
) -> list[Recipe]:
    """Networks that err differently, since that is what an ensemble gains from."""
    detailed = bool(scene.relations.detail)
    seeing = replace(_INCEPTION, sees_labels=labels_help)
    versatile = replace(seeing, detailed=detailed, symmetric=False, components=256)
    deep = replace(_SAGE, epochs=40, components=128, detailed=detailed)
    if scene.total_nodes > 2 * NODES_PER_BATCH:
        deep = replace(deep, batch_size=NODES_PER_BATCH, epochs=15, learning_rate=0.01)
    if _is_demanding(scene):
        recipes = [versatile, _widened(replace(deep, detailed=False), scene, quality)]
    elif quality == "fast":
        recipes = [versatile, _MLP]
    else:
        recipes = [
            versatile,
            seeing,
            replace(_INCEPTION, components=64, symmetric=False),
            _MLP,
            deep,
        ]
    if quality == "best" and not _is_demanding(scene):
        wide = [replace(r, hidden_size=128, epochs=2 * r.epochs) for r in recipes[:3]]
        recipes += [*recipes[:3], *wide, replace(seeing, scales=6), TUNED["gcn"]]
        recipes += [replace(TUNED["sage"], layers=5, detailed=detailed, components=0)]
    return [_overridden(_sized(recipe, scene), overrides) for recipe in recipes]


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


def _overridden(recipe: Recipe, overrides: Mapping[str, Any]) -> Recipe:
    recipe = replace(recipe, **overrides)
    return recipe if recipe.row_wise else replace(recipe, sees_labels=False)
