"""From a data to what one network is fed."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from gpart_neo4j.features.blocks import Features, side_by_side
from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.label_propagation import labels_adjacent
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.loaders import Loader, RowLoader, SubgraphLoader
from gpart_neo4j.nn.models.graph_inception import power_terms
from gpart_neo4j.nn.models.layers import Shape
from gpart_neo4j.runtime import progress

_NARROW = 128


@dataclass(frozen=True)
class InputTransform:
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
    def fit(cls, data: TrainingData, hparams: Hyperparameters) -> "InputTransform":
        profile = data.relations.profile(hparams.by_relation, hparams.weighted)
        profile = profile[data.known].astype(float)
        usual = data.comm.sum(profile.sum(axis=0)) / data.total_known
        spread = np.sqrt(data.comm.sum(np.square(profile - usual).sum(axis=0)) / data.total_known)
        basis = np.zeros((data.x.shape[1], 0), np.float32)
        center = np.zeros(0, np.float32)
        if hparams.components and data.x.shape[1] > _NARROW:
            directions, deviation, mean = data.principal_components
            directions, deviation = (
                directions[:, : hparams.components],
                deviation[: hparams.components],
            )
            basis = directions / np.float32(np.sqrt(np.mean(deviation**2)) or 1)
            center = mean @ basis
        return cls(
            basis, center, usual.astype(np.float32), 1 / spread.astype(np.float32).clip(0.25)
        )

    def loader(self, data: TrainingData, hparams: Hyperparameters) -> tuple[Loader, Shape]:
        classes = len(data.classes)
        x = data.x @ self.basis - self.center if self.basis.size else data.x
        if not (hparams.paper and x.shape[1]):
            profile = data.relations.profile(hparams.by_relation, hparams.weighted)
            x = side_by_side([(profile - self.profile_mean) * self.profile_scale, x])
        if hparams.method == "mlp":
            return RowLoader(x, data, hparams), Shape(x.shape[1], classes)
        if hparams.row_wise:
            table, shape = _propagated(x, data, hparams, self)
            return RowLoader(table, data, hparams), shape
        relations = len(data.relations.by_relation) if hparams.by_relation else 0
        return SubgraphLoader(x, data, hparams), Shape(x.shape[1], classes, relations)


@progress.stage("Propagating features")
def _propagated(
    features: Features, data: TrainingData, hparams: Hyperparameters, inputs: InputTransform
) -> tuple[Matrix, Shape]:
    """All that the fast Graph-Inception needs of the graph, as a row per node."""
    data = data.for_whole_graph(2 * hparams.scales * (features.shape[1] + len(data.classes)))
    dense = features.toarray() if isinstance(features, sparse.csr_array) else features
    x = torch.as_tensor(dense, device=data.device)
    adj = data.adjacency(hparams.by_relation, hparams.weighted)
    context = [x[:, :1], *adj.means_by_relation(x[:, : inputs.columns_apart])]
    if hparams.label_inputs:
        nearby = [labels_adjacent(adj, *data.known_labels), data.labels_further]
        context.append(inputs.label_gain * torch.cat(nearby, dim=1))
    shape = Shape(
        x.shape[1],
        len(data.classes),
        context=sum(block.shape[1] for block in context),
        labels=hparams.label_inputs * context[-1].shape[1],
    )
    terms = power_terms(x, adj.symmetric if hparams.symmetric else adj.mean, hparams.scales)
    table = torch.cat([*terms, *context], dim=1)
    return table.cpu().numpy(), shape
