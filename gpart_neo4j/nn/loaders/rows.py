"""Batches of table rows, for a network that needs no edges."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.nn.loaders.batch import Batch, to_device


@dataclass(frozen=True)
class RowLoader:
    """The rows of `nodes`, in `num_batches` batches on the device of `nodes`."""

    table: Tensor | Features
    """A row for each node of the graph: on the device, or else on the host."""
    nodes: Tensor
    num_batches: int
    shuffle: bool = False

    def __len__(self) -> int:
        return self.num_batches

    def __iter__(self) -> Iterator[Batch]:
        make_order = torch.randperm if self.shuffle else torch.arange
        order = make_order(len(self.nodes), device=self.nodes.device)
        return map(self._batch, order.tensor_split(self.num_batches))

    def _batch(self, input_id: Tensor) -> Batch:
        # A rank with no rows left must still take the step, so it runs one row and wants none.
        nodes = self.nodes[input_id] if len(input_id) else input_id.new_zeros(1)
        if isinstance(self.table, Tensor):
            return Batch(self.table.index_select(0, nodes), None, slice(len(input_id)), input_id)
        x = to_device(self.table[nodes.cpu().numpy()], nodes.device)
        return Batch(x, None, slice(len(input_id)), input_id)
