"""From a scene to what one network is fed."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from gpart_neo4j.features.blocks import Features, side_by_side
from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import Scene
from gpart_neo4j.learning.label_propagation import labels_adjacent
from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.loaders.loaders import Feed, GraphFeed, RowFeed
from gpart_neo4j.nn.models.graph_inception import power_terms
from gpart_neo4j.nn.models.layers import Shape
from gpart_neo4j.runtime import progress

_NARROW = 128


@dataclass(frozen=True)
class Inputs:
    """What was fitted on the training graph, so that any other is presented in the same way."""

    basis: Matrix
    """(features, components), by falling variance. Empty if the features are used as they are."""
    center: Matrix
    profile_mean: Matrix
    profile_scale: Matrix
    columns_apart: int = 64
    """How many leading columns a row-wise network averages over each kind of relationship."""
    label_gain: float = 8
    """Shares of a class are small, and would be drowned by hundreds of unit-sized features."""

    @classmethod
    def fit(cls, scene: Scene, recipe: Recipe) -> "Inputs":
        profile = scene.relations.profile(recipe.detailed, recipe.weighted)
        profile = profile[scene.known].astype(float)
        usual = scene.team.sum(profile.sum(axis=0)) / scene.total_known
        spread = np.sqrt(scene.team.sum(np.square(profile - usual).sum(axis=0)) / scene.total_known)
        basis = np.zeros((scene.x.shape[1], 0), np.float32)
        center = np.zeros(0, np.float32)
        if recipe.components and scene.x.shape[1] > _NARROW:
            directions, deviation, mean = scene.principal_components
            directions, deviation = (
                directions[:, : recipe.components],
                deviation[: recipe.components],
            )
            basis = directions / np.float32(np.sqrt(np.mean(deviation**2)) or 1)
            center = mean @ basis
        return cls(
            basis, center, usual.astype(np.float32), 1 / spread.astype(np.float32).clip(0.25)
        )

    def feed(self, scene: Scene, recipe: Recipe) -> tuple[Feed, Shape]:
        classes = len(scene.classes)
        x = scene.x @ self.basis - self.center if self.basis.size else scene.x
        if not (recipe.paper and x.shape[1]):
            profile = scene.relations.profile(recipe.detailed, recipe.weighted)
            x = side_by_side([(profile - self.profile_mean) * self.profile_scale, x])
        if recipe.method == "mlp":
            return RowFeed(x, scene, recipe), Shape(x.shape[1], classes)
        if recipe.row_wise:
            table, shape = _propagated(x, scene, recipe, self)
            return RowFeed(table, scene, recipe), shape
        relations = len(scene.relations.apart) if recipe.detailed else 0
        return GraphFeed(x, scene, recipe), Shape(x.shape[1], classes, relations)


@progress.stage("Propagating features")
def _propagated(
    features: Features, scene: Scene, recipe: Recipe, inputs: Inputs
) -> tuple[Matrix, Shape]:
    """All that the fast Graph-Inception needs of the graph, as a row per node."""
    scene = scene.for_whole_graph(2 * recipe.scales * (features.shape[1] + len(scene.classes)))
    dense = features.toarray() if isinstance(features, sparse.csr_array) else features
    x = torch.as_tensor(dense, device=scene.device)
    hood = scene.neighborhood(recipe.detailed, recipe.weighted)
    context = [x[:, :1], *hood.means_apart(x[:, : inputs.columns_apart])]
    if recipe.sees_labels:
        nearby = [labels_adjacent(hood, *scene.known_labels), scene.labels_further]
        context.append(inputs.label_gain * torch.cat(nearby, dim=1))
    shape = Shape(
        x.shape[1],
        len(scene.classes),
        context=sum(block.shape[1] for block in context),
        labels=recipe.sees_labels * context[-1].shape[1],
    )
    terms = power_terms(x, hood.symmetric if recipe.symmetric else hood.mean, recipe.scales)
    table = torch.cat([*terms, *context], dim=1)
    return table.cpu().numpy(), shape
