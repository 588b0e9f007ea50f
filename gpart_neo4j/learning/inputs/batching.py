"""Chooses a network's loaders: plain rows, the whole graph, or groups of parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Indices, Integers
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.loaders.batch import Loader
from gpart_neo4j.nn.loaders.rows import RowLoader
from gpart_neo4j.nn.loaders.subgraphs import ClusterLoader, subgraph_batch
from gpart_neo4j.nn.methods import size_of
from gpart_neo4j.nn.models.layers import ROWS_PER_PASS

MAX_FULL_BATCH_LABELS = 30_000
"""Above this many training nodes, many small steps learn faster than a few whole ones."""
_MAX_STEPS_PER_EPOCH = 100


@dataclass(frozen=True)
class Parts:
    """Where the parts come from, for a network that trains on batches of them."""

    cut: Callable[[int], Indices]
    """Partitions the graph into so many parts."""
    given: Indices | None = None
    """The parts that the user asked for."""


class Loaders(ABC):
    """The loaders for one network's input `x`. Making them is collective."""

    def __init__(
        self, x: Features, data: TrainingData, hparams: Hyperparameters, budget: DeviceBudget
    ) -> None:
        self._x, self._data, self._hparams, self._budget = x, data, hparams, budget
        size = size_of(hparams, replace(data.dimensions, inputs=x.shape[1]))
        self._width = size.batch_width + x.shape[1] * isinstance(x, np.ndarray)

    @staticmethod
    def of(
        x: Features, data: TrainingData, hparams: Hyperparameters, budget: DeviceBudget
    ) -> "Loaders":
        return (_RowLoaders if hparams.row_wise else _GraphLoaders)(x, data, hparams, budget)

    @abstractmethod
    def training(self, parts: Parts) -> Loader:
        """Batches for the known nodes, in a fresh order in each epoch."""

    @abstractmethod
    def inference(self, nodes: Integers) -> Loader:
        """Batches that give the exact outputs for `nodes`."""


class _RowLoaders(Loaders):
    def __init__(
        self, x: Features, data: TrainingData, hparams: Hyperparameters, budget: DeviceBudget
    ) -> None:
        super().__init__(x, data, hparams, budget)
        on_device = isinstance(x, np.ndarray) and x.size <= budget.max_values
        self._table = torch.as_tensor(x, device=budget.device) if on_device else x
        self._max_rows = budget.max_nodes(data, self._width)

    def training(self, parts: Parts) -> Loader:
        known = self._data.known
        size = self._hparams.batch_size or max(ROWS_PER_STEP, known.total // _MAX_STEPS_PER_EPOCH)
        return self._loader(known.nodes, -(-known.total // min(size, self._max_rows)), shuffle=True)

    def inference(self, nodes: Integers) -> Loader:
        return self._loader(nodes, -(-len(nodes) // min(ROWS_PER_PASS, self._max_rows)) or 1)

    def _loader(self, nodes: Integers, num_batches: int, shuffle: bool = False) -> Loader:
        index = torch.tensor(nodes, device=self._budget.device)
        return RowLoader(self._table, index, num_batches, shuffle)


class _GraphLoaders(Loaders):
    def __init__(
        self, x: Features, data: TrainingData, hparams: Hyperparameters, budget: DeviceBudget
    ) -> None:
        super().__init__(x, data, hparams, budget)
        self._adj = data.adjacency(budget.device, hparams.by_relation, hparams.weighted)
        self._fits = budget.fits(data, self._width)

    def training(self, parts: Parts) -> Loader:
        data, known, batch_size = self._data, self._data.known, self._hparams.batch_size
        is_small = self._fits and known.total <= MAX_FULL_BATCH_LABELS
        if is_small and parts.given is None and batch_size is None and not self._adj.halo:
            members = self._components_of(known.nodes)
            return [subgraph_batch(self._x, self._adj, known.nodes, members)]
        max_nodes = self._budget.max_nodes(data, self._width + data.num_edges // data.num_nodes)
        size = min(batch_size or NODES_PER_BATCH, max_nodes)
        part = self._partition(parts, size, max_nodes)
        total_parts = data.comm.sum(int(part.max()) + 1)
        parts_per_batch = max(1, round(size * total_parts / data.total_nodes))
        labelled = data.comm.all_gather(len(np.unique(part[known.nodes])))
        num_batches = min(max(labelled), -(-sum(labelled) // parts_per_batch))
        return ClusterLoader(self._x, self._adj, known.nodes, part, num_batches, cache=self._fits)

    def inference(self, nodes: Integers) -> Loader:
        """The uncut graph, since a cut would change the answers of the nodes near it.

        Without gradients only one layer's values are alive at a time, and the host holds those
        where the device cannot. Ranks go through the layers together, and swap their halos' rows.
        """
        members = None if self._adj.halo else self._components_of(nodes)
        return [subgraph_batch(self._x, self._adj, nodes, members, on_host=not self._fits)]

    def _partition(self, parts: Parts, size: int, max_nodes: int) -> Indices:
        """The user's parts, unless one is too large for the device. Else parts of about `size`."""
        if parts.given is not None and np.bincount(parts.given).max() <= max_nodes:
            return parts.given
        if not self._adj.halo:
            component = self._data.relations.component
            sizes = np.bincount(component)
            if sizes.max() <= min(2 * size, max_nodes):
                # Many small graphs. A cut through one would show the network what it never meets.
                batch = (np.cumsum(sizes) - sizes / 2) // size
                return np.unique(batch, return_inverse=True)[1].astype(np.int32)[component]
        return parts.cut(max(1, self._data.num_nodes // size))

    def _components_of(self, nodes: Integers) -> Integers | None:
        """The nodes connected to `nodes`, which alone can change their outputs. `None` for all."""
        component = self._data.relations.component
        connected = np.isin(component, component[nodes])
        return None if connected.all() else np.flatnonzero(connected)
