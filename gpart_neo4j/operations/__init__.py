"""One module per operation: its configuration, its result, and what joins store and algorithm.

Everything here is imported for `gpart --help`, so torch, pandas and the driver load inside the
functions that use them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpart_neo4j.operations.core.operation import Operation

NAMES = (
    "partition",
    "evaluate",
    "train-gap",
    "classify",
    "regress",
    "predict",
    "embed",
    "predict-links",
    "sync",
)
"""The operations that every interface has. `train_gap.py` declares `TRAIN_GAP`, and so on."""

OPERATIONS: "tuple[Operation[..., Any], ...]"
"""Their declarations, which load on first use."""


def named(name: str) -> "Operation[..., Any]":
    """Load the declaration of one of `NAMES`."""
    module = name.replace("-", "_")
    found: Operation[..., Any] = getattr(import_module(f"{__name__}.{module}"), module.upper())
    return found


def __getattr__(name: str) -> "tuple[Operation[..., Any], ...]":
    if name != "OPERATIONS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return tuple(map(named, NAMES))
