"""Batches that are induced subgraphs, for a network that passes messages."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.loaders.batch import Batch, to_device
from gpart_neo4j.nn.waiting import upload


def subgraph_batch(
    x: Features,
    adj: GraphAdjacency,
    nodes: Integers,
    members: Integers | None = None,
    is_member: Mask | None = None,
    on_host: bool = False,
) -> Batch:
    """The subgraph of the sorted `members`, or the whole graph, as a batch for `nodes`.

    If only some of `nodes` are members, `is_member` says which.
    """
    input_id = np.arange(len(nodes)) if is_member is None else np.flatnonzero(is_member)
    rows, home = nodes[input_id], adj.device
    adj = adj.to(torch.device("cpu")) if on_host else adj
    if members is not None:
        x, adj, rows = x[members], adj.subgraph(members), np.searchsorted(members, rows)
    return Batch(
        to_device(x, adj.device),
        adj,
        upload(rows, adj.device),
        upload(input_id, home),
        on_host,
    )


class ClusterLoader:
    """Random groups of a partition's parts (Chiang et al. 2019), for training on `nodes`.

    Parts that hold none of `nodes` are left out. With `cache`, a batch of one part is built once.
    """

    def __init__(
        self,
        x: Features,
        adj: GraphAdjacency,
        nodes: Integers,
        part: Indices,
        num_batches: int,
        cache: bool,
    ) -> None:
        self._x, self._adj, self._nodes, self._num_batches = x, adj, nodes, num_batches
        self._part_of_nodes = part[nodes]
        self._parts = np.unique(self._part_of_nodes)
        self._members = np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
        self._single_part = lru_cache(None if cache else 0)(self._batch)

    def __len__(self) -> int:
        return self._num_batches

    def __iter__(self) -> Iterator[Batch]:
        order = self._parts[torch.randperm(len(self._parts), device="cpu").numpy()]
        for group in np.array_split(order, self._num_batches):
            yield self._single_part(int(group[0])) if len(group) == 1 else self._batch(*group)

    def _batch(self, *parts: int) -> Batch:
        # A rank with no parts left must still take the step, so it runs one node and wants none.
        pieces = [self._members[part] for part in parts] or [np.arange(1)]
        members = np.sort(np.concatenate(pieces))
        is_member = np.isin(self._part_of_nodes, parts)
        return subgraph_batch(self._x, self._adj, self._nodes, members, is_member)
