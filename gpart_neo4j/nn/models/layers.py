"""Dense layers that several networks use."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from gpart_neo4j.nn.dropout import dropout
from gpart_neo4j.nn.loaders.batch import Input

ROWS_PER_PASS = 16_384
"""How many nodes go at once through the layers that treat each alone."""


class InputLayer(nn.Linear):
    """Dropout at `rate` and then a linear layer. Sparse input stays sparse."""

    def __init__(self, in_channels: int, out_channels: int, rate: float = 0.0) -> None:
        super().__init__(in_channels, out_channels)
        self.rate = rate

    def forward(self, x: Input) -> Tensor:
        if isinstance(x, Tensor):
            return linear(dropout(x, self.rate, self.training), self.weight, self.bias)
        # Hiding whole columns costs nothing, where hiding entries would rebuild the matrix.
        shown = dropout(self.weight.new_ones(self.in_features, 1), self.rate, self.training)
        return x @ (self.weight.T * shown) + self.bias


class BlockLinear(nn.Linear):
    """A linear layer on the concatenation of `blocks` matrices, which holds only one at a time."""

    def __init__(self, blocks: int, in_channels: int, out_channels: int) -> None:
        super().__init__(blocks * in_channels, out_channels)
        self.in_channels = in_channels

    def forward(self, blocks: Iterable[Tensor]) -> Tensor:
        out: Tensor = self.bias
        for block, weight in zip(blocks, self.weight.split(self.in_channels, dim=1), strict=True):
            out = torch.addmm(out, block, weight.T)
        return out


class Lstm(nn.LSTM):
    """An LSTM that stays in float32.

    Under any autocast cuDNN would run it in float16, where small gradients become zero.
    """

    def last_state(self, steps: Tensor) -> Tensor:
        """From (steps, nodes, channels) to (nodes, channels)."""
        with torch.autocast(steps.device.type, enabled=False):
            states: Tensor = self(steps.float())[0]
        return states[-1]
