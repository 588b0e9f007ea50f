"""The constants with which known labels spread. A saved classifier keeps its own."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Diffusion:
    """`steps` rounds of `z <- alpha S z + (1 - alpha) seed`."""

    alpha: float
    steps: int


@dataclass(frozen=True)
class PropagationSettings:
    spread: Diffusion = Diffusion(0.8, 20)
    """For label propagation."""
    correct: Diffusion = Diffusion(0.8, 10)
    """For the first half of Correct and Smooth."""
    smooth: Diffusion = Diffusion(0.7, 10)
    """For its second half."""
    smoothing: float = 0.01
    """The share of both methods' probabilities that is spread evenly over the classes."""
    folds: int = 8
    """Beyond its neighbours, a labelled node sees only the labels outside its own fold."""
    diffusion_folds: int = 4
    """The same for label propagation and Correct and Smooth, where a fold costs more."""
    hops: Sequence[int] = (2, 3, 6)
    """The distances, ascending, at which the mix of labels is an input."""
