"""How a network's inputs reach it: as the whole graph, as groups of parts, or as plain rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import NODES_PER_BATCH, ROWS_PER_STEP, Hyperparameters
from gpart_neo4j.nn.models.layers import ROWS_PER_PASS, Input
from gpart_neo4j.nn.network_size import Dimensions, network_size
from gpart_neo4j.nn.sparse import SparseOperator

# From this many training nodes on, many small steps learn faster than a few whole ones.
MAX_KNOWN_AT_ONCE = 30_000
_MAX_STEPS_PER_EPOCH = 100
_HOST = torch.device("cpu")


@dataclass(frozen=True)
class Batch:
    x: Input
    adj: Adjacency | None
    rows: Tensor | slice
    """The rows of the output that are wanted."""
    places: Tensor
    """Their positions among the nodes that were asked for."""
    on_host: bool = False
    """Whether it is too large for the device, so that the network must come to the host."""


class Loader(Protocol):
    @property
    def steps(self) -> int:
        """The batches in an epoch. Every rank has as many, so one may want no rows at all."""

    def epoch(self) -> Iterable[Batch]:
        """One pass over the known nodes, in a fresh order."""

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        """Batches that give the output for `nodes`. They can be gone through again."""


def to_device(x: Features, device: torch.device) -> Input:
    if isinstance(x, sparse.csr_array):
        return SparseOperator(x, device)
    return torch.as_tensor(x, device=device)


class RowLoader:
    """For a row-wise network. A table that is too large for the device stays on the host."""

    def __init__(self, table: Features, data: TrainingData, hparams: Hyperparameters) -> None:
        self._data = data
        on_device = isinstance(table, np.ndarray) and table.size <= data.memory_budget
        self._table = torch.as_tensor(table, device=data.device) if on_device else table
        width = _width(table, data, hparams)
        self._most_rows = max(1, min(data.comm.all_gather(data.memory_budget // width)))
        size = hparams.batch_size or max(ROWS_PER_STEP, data.total_known // _MAX_STEPS_PER_EPOCH)
        self.steps = -(-data.total_known // min(size, self._most_rows))

    def epoch(self) -> Iterator[Batch]:
        known = self._data.known_labels[0]
        for places in torch.randperm(len(known), device=known.device).tensor_split(self.steps):
            yield self._batch(known[places], places)

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        wanted = torch.tensor(nodes, device=self._data.device)
        size = min(ROWS_PER_PASS, self._most_rows)
        chunks = torch.arange(len(nodes), device=wanted.device).split(size)
        return _Replay(lambda: (self._batch(wanted[places], places) for places in chunks))

    def _batch(self, nodes: Tensor, places: Tensor) -> Batch:
        nodes, wanted = nodes if len(nodes) else nodes.new_zeros(1), slice(len(nodes))
        if isinstance(self._table, Tensor):
            return Batch(self._table.index_select(0, nodes), None, wanted, places)
        x = to_device(self._table[nodes.cpu().numpy()], self._data.device)
        return Batch(x, None, wanted, places)


class SubgraphLoader:
    """For a network that passes messages."""

    def __init__(self, x: Features, data: TrainingData, hparams: Hyperparameters) -> None:
        self._x, self._data = x, data
        self._adj = data.adjacency(hparams.by_relation, hparams.weighted)
        width = _width(x, data, hparams)
        self._fits = data.fits(width)
        self._in_parts = (
            data.part is not None
            or hparams.batch_size is not None
            or not self._fits
            or data.total_known > MAX_KNOWN_AT_ONCE
        )
        degree = self._adj.undirected.nnz // data.num_nodes
        self._most_nodes = max(1, min(data.comm.all_gather(data.memory_budget // (width + degree))))
        self._size = min(hparams.batch_size or NODES_PER_BATCH, self._most_nodes)
        self._one_part = lru_cache(None if self._fits else 0)(self._known_in)

    @cached_property
    def steps(self) -> int:
        if not self._in_parts:
            return 1
        useful = self._data.comm.all_gather(len(self._useful))
        return min(max(useful), -(-sum(useful) // self._parts_for(self._size)))

    def epoch(self) -> Iterator[Batch]:
        if not self._in_parts:
            yield self._whole
            return
        order = self._useful[torch.randperm(len(self._useful), device="cpu").numpy()]
        for group in np.array_split(order, self.steps):
            yield self._one_part(int(group[0])) if len(group) == 1 else self._known_in(*group)

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        """The uncut graph, since a cut would change the answers of the nodes near it.

        Without gradients only one layer's values are alive at a time, and the host holds those
        where the device cannot. Ranks go through the layers together, and swap their halos' rows.
        """
        members = None if self._data.relations.halo else self._connected_to(nodes)
        return [self._batch(members, nodes, on_host=not self._fits)]

    @cached_property
    def _whole(self) -> Batch:
        return self._batch(self._connected_to(self._data.known), self._data.known)

    @cached_property
    def _part(self) -> Indices:
        """The user's parts, unless one is too much for the device."""
        data = self._data
        if data.part is not None and np.bincount(data.part).max() <= self._most_nodes:
            return data.part
        if not data.relations.halo:
            sizes = np.bincount(data.relations.component)
            if sizes.max() <= min(2 * self._size, self._most_nodes):
                # Many small graphs. A cut through one would show the network what it never meets.
                batch = (np.cumsum(sizes) - sizes / 2) // self._size
                number = np.unique(batch, return_inverse=True)[1].astype(np.int32)
                return number[data.relations.component]
        return data.partitioner(max(1, data.num_nodes // self._size))

    @cached_property
    def _useful(self) -> Indices:
        return np.unique(self._part[self._data.known])

    @cached_property
    def _by_part(self) -> list[Integers]:
        order = np.argsort(self._part, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self._part))[:-1])

    def _parts_for(self, num_nodes: int) -> int:
        data = self._data
        return max(1, round(num_nodes * data.comm.sum(len(self._by_part)) / data.total_nodes))

    def _members(self, parts: Iterable[int]) -> Integers:
        members = [self._by_part[part] for part in parts]
        return np.sort(np.concatenate(members)) if members else np.arange(1)

    def _known_in(self, *parts: int) -> Batch:
        known = self._data.known
        return self._batch(self._members(parts), known, np.isin(self._part[known], parts))

    def _connected_to(self, nodes: Integers) -> Integers | None:
        """Other components cannot change the output for `nodes`. `None` stands for all nodes."""
        component = self._data.relations.component
        connected = np.isin(component, component[nodes])
        return None if connected.all() else np.flatnonzero(connected)

    def _batch(
        self,
        members: Integers | None,
        asked: Integers,
        here: Mask | None = None,
        on_host: bool = False,
    ) -> Batch:
        device = _HOST if on_host else self._data.device
        places = np.arange(len(asked)) if here is None else np.flatnonzero(here)
        x, adj, rows = self._x, self._adj.to(device), asked[places]
        if members is not None:
            x, adj, rows = x[members], adj.among(members), np.searchsorted(members, rows)
        return Batch(
            to_device(x, device),
            adj,
            torch.tensor(rows, device=device),
            torch.tensor(places, device=self._data.device),
            on_host,
        )


def _width(x: Features, data: TrainingData, hparams: Hyperparameters) -> int:
    """The inputs and hidden values that each node adds to a batch."""
    relations = len(data.relations.by_relation) if hparams.by_relation else 0
    dims = Dimensions(data.num_nodes, x.shape[1], len(data.classes), relations)
    return network_size(hparams, dims).batch_width + dims.inputs * isinstance(x, np.ndarray)


@dataclass(frozen=True)
class _Replay:
    """Batches that are made anew on each pass, so that only one is held at a time."""

    make: Callable[[], Iterator[Batch]]

    def __iter__(self) -> Iterator[Batch]:
        return self.make()
