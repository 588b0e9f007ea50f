"""From a scene to what one network is fed."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from gpart_neo4j.classification.batches import Feed, GraphFeed, RowFeed
from gpart_neo4j.classification.encoding.blocks import Features, side_by_side
from gpart_neo4j.classification.models.graph_inception import power_terms
from gpart_neo4j.classification.models.layers import Shape
from gpart_neo4j.classification.propagation import labels_nearby
from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.graph import Matrix

_ROWS_PER_STEP = 256
_MOST_STEPS_PER_EPOCH = 100
_PROJECTION_SAMPLE = 20_000
_COMPONENTS_APART = 32


@dataclass(frozen=True)
class Inputs:
    """What was fitted on the training graph, so that any other is presented in the same way."""

    basis: Matrix
    """(features, components), by falling variance. Empty if the network has no use for it."""
    profile_mean: Matrix
    profile_scale: Matrix

    @classmethod
    def fit(cls, scene: Scene, recipe: Recipe, seed: int) -> "Inputs":
        profile = scene.relations.profile(recipe.detailed)[scene.known]
        width = scene.x.shape[1]
        count = 0
        if recipe.row_wise and recipe.method != "mlp":
            if width > recipe.components:
                count = recipe.components
            elif recipe.detailed and width > _COMPONENTS_APART:
                count = _COMPONENTS_APART
        basis = np.zeros((width, 0), np.float32)
        if count:
            sample = scene.x[:: scene.num_nodes // _PROJECTION_SAMPLE + 1]
            basis = randomized_svd(sample, count, n_iter=2, random_state=seed)[2].T
        return cls(basis.astype(np.float32), profile.mean(0), 1 / profile.std(0).clip(min=0.25))

    def feed(self, scene: Scene, recipe: Recipe) -> tuple[Feed, Shape]:
        classes = len(scene.classes)
        profile = scene.relations.profile(recipe.detailed)
        profile = (profile - self.profile_mean) * self.profile_scale
        size = recipe.batch_size or max(_ROWS_PER_STEP, len(scene.known) // _MOST_STEPS_PER_EPOCH)
        if recipe.row_wise and recipe.method != "mlp":
            table, shape = self._propagated(scene, recipe, profile)
            return RowFeed(table, scene, size), shape
        x = scene.x if recipe.paper and scene.x.shape[1] else side_by_side([scene.x, profile])
        if recipe.row_wise:
            return RowFeed(x, scene, size), Shape(x.shape[1], classes)
        relations = len(scene.relations.apart) if recipe.detailed else 0
        return GraphFeed(x, scene, recipe), Shape(x.shape[1], classes, relations)

    def _propagated(self, scene: Scene, recipe: Recipe, profile: Matrix) -> tuple[Matrix, Shape]:
        """All that the fast Graph-Inception needs of the graph, as a row per node."""

        def tensor(*blocks: Features) -> Tensor:
            dense = [b.toarray() if isinstance(b, sparse.csr_array) else b for b in blocks]
            return torch.as_tensor(np.hstack(dense), device=scene.device)

        hood = scene.neighborhood(recipe.detailed)
        projected = scene.x @ self.basis if self.basis.size else scene.x
        x = tensor(projected if scene.x.shape[1] > recipe.components else scene.x, profile)
        leading = tensor(projected[:, :_COMPONENTS_APART], profile[:, :1])
        context = [leading[:, -1:], *hood.means_apart(leading)]
        if recipe.sees_labels:
            context.append(labels_nearby(hood, *scene.known_labels))
        shape = Shape(
            x.shape[1],
            len(scene.classes),
            context=sum(block.shape[1] for block in context),
            labels=recipe.sees_labels * context[-1].shape[1],
        )
        table = torch.cat([*power_terms(x, hood, recipe.scales), *context], dim=1)
        return table.cpu().numpy(), shape
