"""What each `quality` changes about the engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    patience: int
    """Refinement ends after this many move steps that gain next to nothing."""
    tolerance: float
    """The share of the cut that counts as next to nothing."""
    cycles: int = 0
    """How often the finished partition is coarsened and refined again."""


EFFORTS = {
    "fast": Effort(patience=2, tolerance=0.005),
    "balanced": Effort(patience=4, tolerance=0.002),
    "best": Effort(patience=12, tolerance=0.001, cycles=3),
}
