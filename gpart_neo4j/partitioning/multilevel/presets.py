"""How much refinement each `quality` buys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    patience: int
    """Refinement of a level ends after this many iterations in a row without an improvement."""
    tolerance: float
    """The fraction by which the cut must fall to count as an improvement."""
    v_cycles: int = 0
    """How many times the finished partition is coarsened and refined again."""


PRESETS = {
    "fast": Preset(patience=2, tolerance=0.005),
    "balanced": Preset(patience=4, tolerance=0.002),
    "best": Preset(patience=12, tolerance=0.001, v_cycles=3),
}
