"""Arithmetic on the user's weights, which may be fractional, zero or huge."""

import math

import numpy as np

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.graph import Floats, Indices

# The native libraries add weights up in 32 bits, and multiply the sums by small factors.
_MAX_TOTAL = 2**28


def quantize(weight: Floats, comm: Communicator = SINGLE_PROCESS) -> Indices:
    """Collective. Positive integers in nearly the same proportions as all ranks' weights.

    They total about `_MAX_TOTAL` at most.
    """
    heaviest = max(comm.all_gather(float(weight.max(initial=0))))
    if heaviest == 0:
        return np.ones(len(weight), np.int32)
    relative = weight / heaviest  # The plain total can overflow a float.
    scale = _MAX_TOTAL / comm.sum(float(relative.sum()))
    are_whole = weight.min(initial=1) >= 1 and np.array_equal(weight, np.rint(weight))
    if heaviest <= scale and not comm.any(not are_whole):
        return weight.astype(np.int32)
    scaled: Indices = np.rint(relative * scale).clip(min=1).astype(np.int32)
    return scaled


def even_share(node_weight: Floats, num_parts: int) -> float:
    """The weight of the heaviest part when the balance is perfect."""
    share = float(node_weight.sum()) / num_parts
    return math.ceil(share) if np.array_equal(node_weight, np.rint(node_weight)) else share
