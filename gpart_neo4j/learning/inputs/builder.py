"""From a graph's features and known labels to the input of one network."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.features.blocks import Features, dense, side_by_side
from gpart_neo4j.graph import Integers, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.inputs.spectral import SpectralEmbedding
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.graph_inception import power_terms
from gpart_neo4j.nn.models.network import Shape
from gpart_neo4j.runtime import progress

_MAX_UNREDUCED_COLUMNS = 128
_MIN_COMPONENTS, _MAX_COMPONENTS = 64, 256
_VARIANCE_KEPT = 0.97
"""Of those components' variance. The rest is too faint for a network to use, and costs time."""
_PCA_SAMPLE_NODES = 20_000


@dataclass(frozen=True)
class InputTransform:
    """The projection and scales that were fitted for one network on its training graph."""

    basis: Matrix
    """(features, components), by falling variance. Empty if the features are used as they are.

    The members of an ensemble share one, of which each takes as many components as it wants.
    """
    gain: float
    """The factor on the components, which gives them about unit size."""
    center: Matrix
    """The mean of the projected features."""
    degree_mean: Matrix
    degree_scale: Matrix
    """These two standardise `Relations.degree_features`."""
    relation_columns: int = 64
    """How many leading columns a precomputed network averages over each relation."""
    label_gain: float = 8
    """The factor on nearby labels, which hundreds of unit-sized features would otherwise drown."""
    embedding: SpectralEmbedding | None = None


class _Components(NamedTuple):
    directions: Matrix
    """(features, components)"""
    deviation: Matrix
    mean: Matrix


class InputBuilder:
    """Builds each network's input from one graph. What they share is computed only once.

    Its methods are collective.
    """

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self._components: _Components | None = None

    def fit(self, hparams: Hyperparameters, budget: DeviceBudget) -> InputTransform:
        data, known = self.data, self.data.known
        degrees = data.relations.degree_features(hparams.by_relation, hparams.weighted)
        degrees = degrees[known.nodes].astype(float)
        mean = data.comm.sum(degrees.sum(axis=0)) / known.total
        deviation = np.sqrt(data.comm.sum(np.square(degrees - mean).sum(axis=0)) / known.total)
        scale = 1 / deviation.astype(np.float32).clip(0.25)
        projection = self._projection(hparams.components)
        transform = InputTransform(
            *projection, mean.astype(np.float32), scale, label_gain=data.task.label_gain
        )
        if not hparams.spectral:
            return transform
        device = budget.device_for(data, 4 * hparams.spectral)
        return replace(transform, embedding=SpectralEmbedding.fit(data, hparams.spectral, device))

    def build(
        self,
        hparams: Hyperparameters,
        transform: InputTransform,
        budget: DeviceBudget,
        rows: Integers | slice = slice(None),
    ) -> tuple[Features, Shape]:
        """The inputs of the nodes in `rows`, and the shape of the network that reads them."""
        data = self.data
        x, basis = data.x, transform.basis[:, : hparams.components].astype(np.float32)
        if basis.size:
            x = transform.gain * (x @ basis) - transform.center
        if transform.embedding:
            x = side_by_side([x, transform.embedding(data)])
        if not (hparams.paper and x.shape[1]):
            degrees = data.relations.degree_features(hparams.by_relation, hparams.weighted)
            x = side_by_side([(degrees - transform.degree_mean) * transform.degree_scale, x])
        if hparams.precomputed:
            return self._precompute(x, hparams, transform, budget, rows)
        relations = data.schema.num_relations if hparams.by_relation else 0
        return x[rows], Shape(x.shape[1], data.task.num_outputs, relations)

    def components(self, count: int) -> Matrix:
        """(features, count): the leading principal components of wide features."""
        return self._projection(count)[0][:, :count].copy()

    def _projection(self, count: int) -> tuple[Matrix, float, Matrix]:
        """The `basis`, `gain` and `center` for `count` components, if the features are wide."""
        width = self.data.x.shape[1]
        if not count or width <= _MAX_UNREDUCED_COLUMNS:
            return np.zeros((width, 0), np.float32), 1, np.zeros(0, np.float32)
        self._components = found = self._components or _principal_components(self.data)
        count = min(count, len(found.deviation))
        gain = 1 / float(np.sqrt(np.mean(found.deviation[:count] ** 2)) or 1)
        return found.directions, gain, gain * (found.mean @ found.directions[:, :count])

    @progress.stage("Propagating features")
    def _precompute(
        self,
        features: Features,
        hparams: Hyperparameters,
        transform: InputTransform,
        budget: DeviceBudget,
        rows: Integers | slice,
    ) -> tuple[Matrix, Shape]:
        """Pass all the messages now: each scale's term, then the context, as a row per node."""
        data, num_outputs = self.data, self.data.task.num_outputs
        device = budget.device_for(data, 2 * hparams.scales * (features.shape[1] + num_outputs))
        x = torch.as_tensor(dense(features), device=device)
        adj = data.adjacency(device, hparams.by_relation, hparams.weighted)
        context = [x[:, :1], *adj.means_by_relation(x[:, : transform.relation_columns])]
        if hparams.label_inputs:
            labels = LabelPropagation(adj, data.known, data.schema.propagation)
            kind = ("adjacent", hparams.by_relation, hparams.weighted)
            adjacent = data.cached(kind, lambda: labels.adjacent_labels().cpu())
            distant = data.cached("distant", lambda: self._distant_labels(device))
            context.append(transform.label_gain * torch.cat([adjacent, distant], 1).to(device))
        shape = Shape(
            x.shape[1],
            num_outputs,
            context_channels=sum(block.shape[1] for block in context),
            label_channels=hparams.label_inputs * context[-1].shape[1],
        )
        terms = power_terms(x, adj.symmetric if hparams.symmetric else adj.mean, hparams.scales)
        return torch.cat([block[rows] for block in [*terms, *context]], dim=1).cpu().numpy(), shape

    def _distant_labels(self, device: torch.device) -> Tensor:
        data = self.data
        labels = LabelPropagation(data.adjacency(device), data.known, data.schema.propagation)
        return labels.distant_labels().cpu()


def _principal_components(data: TrainingData) -> _Components:
    """From a sample of the nodes. Ranks merge the sketches of their own samples."""
    stride = (data.num_fitted or data.total_nodes) // _PCA_SAMPLE_NODES + 1
    comm, sample = data.comm, data.x[: data.num_fitted : stride]
    count = comm.sum(sample.shape[0])
    mean = np.asarray(comm.sum(sample.sum(axis=0)) / count, np.float32)
    # Centring would fill a sparse matrix in.
    values, rows = _leading_directions(sample - mean if isinstance(sample, np.ndarray) else sample)
    if comm.size > 1:
        sketches = np.vstack(comm.all_gather(values[:, None] * rows))
        values, rows = comm.broadcast(lambda: _leading_directions(sketches))
    energy = np.cumsum(np.square(values, dtype=float))
    kept = max(_MIN_COMPONENTS, 1 + int(np.searchsorted(energy, _VARIANCE_KEPT * energy[-1])))
    # Half precision halves a model's file, and any nearby basis serves as well.
    return _Components(rows[:kept].T.astype(np.float16), values[:kept] / count**0.5, mean)


def _leading_directions(matrix: Features) -> tuple[Matrix, Matrix]:
    from sklearn.utils.extmath import randomized_svd

    _, values, rows = randomized_svd(matrix, _MAX_COMPONENTS, n_iter=1, random_state=0)
    return values, rows
