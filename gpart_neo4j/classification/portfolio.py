"""Which networks to train. Only the sizes of the task, and never its name or scores, decide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.graph import Integers

TUNED = {
    "graph-inception": Recipe("graph-inception", 96, layers=1, epochs=20, learning_rate=0.004),
    "sage": Recipe("sage", 64, layers=3, epochs=100),
    "gcn": Recipe("gcn", 64, layers=3, epochs=100),
    "cluster-gcn": Recipe("cluster-gcn", 128, layers=3, epochs=40, batch_size=1000, dropout=0.2),
    "n-gcn": Recipe("n-gcn", 32, epochs=150, dropout=0.5),
    "mlp": Recipe("mlp", 64, layers=1, epochs=12, learning_rate=0.004, dropout=0.5),
}

_AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "graph-inception": {"epochs": 1000, "learning_rate": 0.005, "batch_size": 128},
    "cluster-gcn": {"hidden_size": 400, "layers": 4, "epochs": 200, "weight_decay": 0},
    "n-gcn": {"hidden_size": 16, "scales": 6, "epochs": 600},
    "sage": {"epochs": 1000, "learning_rate": 0.001},
    "gcn": {"epochs": 1000, "learning_rate": 0.001},
}


def single(method: str, paper: bool, scene: Scene, overrides: Mapping[str, Any]) -> Recipe:
    """The recipe for a method that the user named."""
    if paper:
        published: dict[str, Any] = {"paper": True, "weight_decay": 5e-5} | _AS_PUBLISHED[method]
        return replace(TUNED[method], **published | dict(overrides))
    recipe = replace(_sized(TUNED[method], scene), **overrides)
    detail = scene.relations.detail
    return replace(
        recipe,
        sees_labels=recipe.row_wise and not scene.x.shape[1],
        detailed=bool(detail.weight_unit) and (recipe.row_wise or method == "sage"),
    )


def automatic(
    quality: str, scene: Scene, labels_help: bool, overrides: Mapping[str, Any]
) -> list[Recipe]:
    detailed = bool(scene.relations.detail)
    inception = replace(TUNED["graph-inception"], sees_labels=labels_help, detailed=detailed)
    recipes = [inception, TUNED["mlp"]]
    if quality != "fast":
        recipes.append(TUNED["sage"])
    return [_overridden(_sized(recipe, scene), overrides) for recipe in recipes]


def labels_are_near(scene: Scene, nodes: Integers) -> bool:
    """Whether known labels are within two hops of enough of `nodes` to be worth using."""
    reach = np.zeros(scene.num_nodes, np.float32)
    reach[scene.known] = 1
    for _ in range(2):
        reach += scene.relations.merged @ reach
    return bool(np.count_nonzero(reach[nodes]) > len(nodes) / 20)


def _sized(recipe: Recipe, scene: Scene) -> Recipe:
    return recipe


def _overridden(recipe: Recipe, overrides: Mapping[str, Any]) -> Recipe:
    recipe = replace(recipe, **overrides)
    return recipe if recipe.row_wise else replace(recipe, sees_labels=False)
