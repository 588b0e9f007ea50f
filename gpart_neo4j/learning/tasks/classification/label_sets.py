"""For a target of lists: leaning towards the combinations of labels that training has seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from gpart_neo4j.graph import Mask, Matrix

_MAX_CELLS = 1_000_000
_CELLS_PER_PASS = 10_000_000
_SHARES = (0.5, 0.9, 0.99)


@dataclass(frozen=True)
class LabelSets:
    """A network predicts each label alone, but labels come in combinations that repeat.

    A seen set S has a probability in proportion to `count(S) exp(sum of its labels' logits)`. That
    corrects a few wrong labels by the many right ones, as an error-correcting code does.
    """

    sets: Mask
    log_count: Matrix
    share: float
    """The sets' share of the answer. The rest is the labels' own, so a new set stays possible."""

    @classmethod
    def fit(cls, y: Mask, logits: Matrix, merit: Callable[[Matrix], float]) -> "LabelSets | None":
        """From the training nodes' labels and the validation nodes' logits, if it helps."""
        sets, count = np.unique(y, axis=0, return_counts=True)
        kept = np.argsort(-count, kind="stable")[: _MAX_CELLS // y.shape[1]]
        seen = cls(sets[kept], np.log(count[kept], dtype=np.float32), 0)
        marginal = seen._marginal(logits)
        merits = {share: merit(_mixed(logits, marginal, share)) for share in (0, *_SHARES)}
        share = max(merits, key=lambda share: merits[share])
        return replace(seen, share=share) if share else None

    def __call__(self, logits: Matrix) -> Matrix:
        return _mixed(logits, self._marginal(logits), self.share)

    def _marginal(self, logits: Matrix) -> Matrix:
        sets = self.sets.astype(np.float32)
        chunks = np.array_split(logits, 1 + len(logits) * len(sets) // _CELLS_PER_PASS)
        # Below this, products are denormal numbers, on which a CPU is many times slower.
        weights = (special.softmax(c @ sets.T + self.log_count, axis=1).clip(1e-20) for c in chunks)
        return np.concatenate([weight @ sets for weight in weights])


def _mixed(logits: Matrix, marginal: Matrix, share: float) -> Matrix:
    probability = share * marginal + (1 - share) * special.expit(logits)
    mixed: Matrix = special.logit(probability.clip(1e-7, 1 - 1e-7))
    return mixed
