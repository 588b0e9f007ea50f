"""How a network's inputs reach it: as the whole graph, as groups of parts, or as plain rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from gpart_neo4j.classification.encoding.blocks import Features
from gpart_neo4j.classification.models.layers import Input
from gpart_neo4j.classification.neighborhood import Neighborhood
from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.tensors import SparseOperator

# From this many training nodes on, many small steps learn faster than a few whole ones.
MOST_KNOWN_AT_ONCE = 30_000
_MOST_ACTIVATIONS = 250_000_000
_NODES_PER_BATCH = 2_000
_ROWS_PER_PASS = 16_384


@dataclass(frozen=True)
class Batch:
    x: Input
    hood: Neighborhood | None
    rows: Tensor | slice
    """The rows of the output that are wanted."""
    places: Tensor
    """Their positions among the nodes that were asked for."""


class Feed(Protocol):
    def epoch(self) -> Iterable[Batch]:
        """One pass over the known nodes, in a fresh order."""

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        """Batches that give the output for `nodes`. They can be gone through again."""


def to_device(x: Features, device: torch.device) -> Input:
    if isinstance(x, sparse.csr_array):
        return SparseOperator.from_scipy(x, device)
    return torch.as_tensor(x, device=device)


class RowFeed:
    """For a row-wise network. A table that is too large for the device stays on the host."""

    def __init__(self, table: Features, scene: Scene, batch_size: int) -> None:
        self._scene, self._batch_size = scene, batch_size
        on_device = isinstance(table, np.ndarray) and table.size <= _MOST_ACTIVATIONS
        self._table = torch.as_tensor(table, device=scene.device) if on_device else table

    def epoch(self) -> Iterator[Batch]:
        known = self._scene.known_labels[0]
        order = torch.randperm(len(known), device=known.device)
        for places in order.tensor_split(-(-len(known) // self._batch_size)):
            yield self._batch(known[places], places)

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        wanted = torch.tensor(nodes, device=self._scene.device)
        chunks = torch.arange(len(nodes), device=wanted.device).split(_ROWS_PER_PASS)
        return _Replay(lambda: (self._batch(wanted[places], places) for places in chunks))

    def _batch(self, nodes: Tensor, places: Tensor) -> Batch:
        if isinstance(self._table, Tensor):
            return Batch(self._table.index_select(0, nodes), None, slice(None), places)
        x = to_device(self._table[nodes.cpu().numpy()], self._scene.device)
        return Batch(x, None, slice(None), places)


class GraphFeed:
    """For a network that passes messages."""

    def __init__(self, x: Features, scene: Scene, recipe: Recipe) -> None:
        self._x, self._scene, self._recipe = x, scene, recipe
        self._hood = scene.neighborhood(recipe.detailed)
        width = recipe.hidden_size * (recipe.layers + 1) + (not sparse.issparse(x)) * x.shape[1]
        self._fits = scene.num_nodes * width + self._hood.merged.nnz <= _MOST_ACTIVATIONS
        self._in_parts = (
            scene.part is not None
            or recipe.batch_size is not None
            or not self._fits
            or len(scene.known) > MOST_KNOWN_AT_ONCE
        )
        self._one_part = lru_cache(None if self._fits else 0)(self._known_in)

    def epoch(self) -> Iterator[Batch]:
        if not self._in_parts:
            yield self._whole
            return
        useful = np.unique(self._part[self._scene.known])
        order = useful[torch.randperm(len(useful), device="cpu").numpy()]
        for group in self._groups(order, self._recipe.batch_size or _NODES_PER_BATCH):
            yield self._one_part(int(group[0])) if len(group) == 1 else self._known_in(*group)

    def covering(self, nodes: Integers) -> Iterable[Batch]:
        """The whole graph if it fits. If not, groups of parts, each with the nodes next to it."""
        if self._fits:
            return [self._batch(self._connected_to(nodes), nodes)]

        def batches() -> Iterator[Batch]:
            for group in self._groups(np.unique(self._part[nodes]), 8 * _NODES_PER_BATCH):
                inside = self._members(group)
                around = np.union1d(inside, self._hood.merged[inside].indices)
                yield self._batch(around, nodes, np.isin(self._part[nodes], group))

        return _Replay(batches)

    @cached_property
    def _whole(self) -> Batch:
        return self._batch(self._connected_to(self._scene.known), self._scene.known)

    @cached_property
    def _part(self) -> Indices:
        scene = self._scene
        if scene.part is not None:
            return scene.part
        size = self._recipe.batch_size or _NODES_PER_BATCH
        return scene.partitioner(min(scene.num_nodes, max(1, scene.num_nodes // size)))

    @cached_property
    def _by_part(self) -> list[Integers]:
        order = np.argsort(self._part, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self._part))[:-1])

    def _groups(self, parts: Indices, size: int) -> list[Indices]:
        per_batch = max(1, round(size * len(self._by_part) / self._scene.num_nodes))
        return np.array_split(parts, -(-len(parts) // per_batch))

    def _members(self, parts: Iterable[int]) -> Integers:
        return np.sort(np.concatenate([self._by_part[part] for part in parts]))

    def _known_in(self, *parts: int) -> Batch:
        known = self._scene.known
        return self._batch(self._members(parts), known, np.isin(self._part[known], parts))

    def _connected_to(self, nodes: Integers) -> Integers:
        """Other components cannot change the output for `nodes`."""
        component = connected_components(self._hood.merged, connection="strong")[1]
        return np.flatnonzero(np.isin(component, component[nodes]))

    def _batch(self, members: Integers, asked: Integers, here: Mask | None = None) -> Batch:
        device = self._scene.device
        places = np.arange(len(asked)) if here is None else np.flatnonzero(here)
        rows = np.searchsorted(members, asked[places])
        is_whole = len(members) == self._scene.num_nodes
        return Batch(
            to_device(self._x if is_whole else self._x[members], device),
            self._hood if is_whole else self._hood.among(members),
            torch.tensor(rows, device=device),
            torch.tensor(places, device=device),
        )


@dataclass(frozen=True)
class _Replay:
    """Batches that are made anew on each pass, so that only one is held at a time."""

    make: Callable[[], Iterator[Batch]]

    def __iter__(self) -> Iterator[Batch]:
        return self.make()
