"""The device that networks run on, and how much of a graph it can take at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from gpart_neo4j.learning import memory
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.runtime import devices

# A value in a batch has its gradient, and the copies that normalisation and dropout keep.
_BYTES_PER_VALUE = 32
_MIN_VALUES = 100_000


@dataclass(frozen=True)
class DeviceBudget:
    device: torch.device
    max_values: int
    """How many inputs, hidden values and edges a batch may have."""

    @classmethod
    def of(cls, device: torch.device) -> "DeviceBudget":
        if device.type != "cuda":
            return cls(device, memory.MAX_BATCH_VALUES)
        free = devices.free_bytes(str(device)) // _BYTES_PER_VALUE
        return cls(device, min(memory.MAX_BATCH_VALUES, free))

    def fits(self, data: TrainingData, width: int) -> bool:
        """Collective. Whether the whole graph fits, with `width` values for each node."""
        return not data.comm.any(data.num_nodes * width + data.num_edges > self.max_values)

    def max_nodes(self, data: TrainingData, width: int) -> int:
        """Collective. How many nodes of `width` values fit in a batch on every rank."""
        return max(1, min(data.comm.all_gather(self.max_values // width)))

    def device_for(self, data: TrainingData, width: int) -> torch.device:
        """Collective. Where to work on the whole graph: the device if it `fits`, else the host."""
        is_small = self.device.type == "cpu" or self.fits(data, width)
        return self.device if is_small else torch.device("cpu")

    def retrying[T](self, data: TrainingData, work: Callable[["DeviceBudget"], T]) -> T:
        """Repeat `work` with an ever smaller budget, until the device's memory holds it."""
        try:
            return work(self)
        except torch.OutOfMemoryError:
            # A rank cannot start again alone.
            if self.max_values < _MIN_VALUES or data.comm.size > 1:
                raise
        # Out here the exception is gone, and with it the tensors that its frames held.
        return replace(self, max_values=self.max_values // 4).retrying(data, work)
