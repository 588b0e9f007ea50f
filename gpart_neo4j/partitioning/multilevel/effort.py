"""The engine's constants, and what each `quality` changes about them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Effort:
    nodes_per_part: int = 160
    """Coarsening stops at this many nodes for each part."""
    fewest_nodes: int = 2000
    """And in any case at this many."""
    shrink: float = 3.0
    """A level's clustering stops once it has shrunk the graph by this factor."""
    rounds: int = 2
    """How often a node may choose its cluster on one level."""
    patience: int = 4
    """Refinement ends after this many move steps that gain next to nothing."""
    tolerance: float = 0.002
    """The share of the cut that counts as next to nothing."""
    cycles: int = 0
    """How often the finished partition is coarsened and refined again."""
    alpha: float = 0.5
    cap: float = 1.0
    initial: str = "default"
    arcs: int = 32
    daring: float = 0.75
    fine_daring: float = 0.25


EFFORTS = {
    "fast": replace(Effort(), patience=2, tolerance=0.005),
    "balanced": Effort(),
    "best": replace(Effort(), patience=12, tolerance=0.001, cycles=3),
}
