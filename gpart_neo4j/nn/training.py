"""The gradient descent loop, which classifiers and GAP share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor

from gpart_neo4j.nn.optimizers import Optimizer
from gpart_neo4j.runtime.progress import track


class Batches[B](Protocol):
    """An epoch's batches. Each pass over them is the next epoch."""

    def __iter__(self) -> Iterator[B]: ...

    def __len__(self) -> int: ...


def run_epochs[B](
    title: str,
    epochs: int,
    batches: Batches[B],
    loss_of: Callable[[B, int], Tensor],
    optimizers: Sequence[Optimizer],
    schedule: Callable[[float], float] | None = None,
) -> Iterator[Tensor]:
    """Take a step for each batch, and yield each epoch's mean loss. Stop reading to stop early.

    `loss_of` takes a batch and the number of finished epochs. `schedule` gives the learning rate
    after so many epochs, a fraction included.
    """
    for epoch in track(range(epochs), title):
        losses = []
        for step, batch in enumerate(batches, 1):
            loss = loss_of(batch, epoch)
            loss.backward()
            for optimizer in optimizers:
                if schedule:
                    optimizer.param_groups[0]["lr"] = schedule(epoch + step / len(batches))
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.detach())
        yield torch.stack(losses).mean()
