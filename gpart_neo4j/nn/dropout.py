"""Dropout that is quick on a CPU."""

import torch
from torch import Tensor


def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """Dropout in steps of 1/256. Torch's own draws a number per value, a third of a CPU's time."""
    if not (training and rate):
        return x
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
    hidden = min(255, round(256 * rate))
    return x * draws.ge_(hidden).to(x.dtype).mul_(256 / (256 - hidden))


class Dropout(torch.nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)
