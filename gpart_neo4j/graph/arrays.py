"""Names for the kinds of array that gpart passes around."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
Column = NDArray[Any]
"""One property, a row per node. See `gpart_neo4j.graph.columns` for the forms that it takes."""


def take_rows(table: Mapping[str, Any], keep: Mask | Integers | slice) -> dict[str, Any]:
    """Some rows of a table, whose values are columns or such tables."""
    return {
        name: take_rows(own, keep) if isinstance(own, Mapping) else own[keep]
        for name, own in table.items()
    }
