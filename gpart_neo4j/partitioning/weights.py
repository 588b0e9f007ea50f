"""Arithmetic on the user's weights, which may be fractional, zero or huge."""

import math

import numpy as np

from gpart_neo4j.graph import Floats, Indices

# The native libraries add weights up in 32 bits, and multiply the sums by small factors.
_MAX_TOTAL = 2**28


def quantize(weight: Floats) -> Indices:
    """Positive integers in nearly the same proportions, which total about `_MAX_TOTAL` at most."""
    heaviest = weight.max(initial=0)
    if heaviest == 0:
        return np.ones(len(weight), np.int32)
    relative = weight / heaviest  # The plain total can overflow a float.
    scale = _MAX_TOTAL / relative.sum()
    if heaviest <= scale and weight.min() >= 1 and np.array_equal(weight, np.rint(weight)):
        return weight.astype(np.int32)
    scaled: Indices = np.rint(relative * scale).clip(min=1).astype(np.int32)
    return scaled


def even_share(node_weight: Floats, num_parts: int) -> float:
    """The weight of the heaviest part when the balance is perfect."""
    share = float(node_weight.sum()) / num_parts
    return math.ceil(share) if np.array_equal(node_weight, np.rint(node_weight)) else share
