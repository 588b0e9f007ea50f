"""A regressor's ensemble: its members, and the propagation of targets and residuals."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate, Member
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.propagation import PropagatingEnsemble, by_folds, guesses
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.nn.propagation_settings import PropagationSettings

_PROPAGATED = ("label propagation", "residual propagation")


@dataclass(frozen=True)
class RegressorEnsemble(PropagatingEnsemble):
    """It corrects its networks' guesses by their residuals on the known nodes nearby."""

    @classmethod
    def fit(
        cls, trainer: Trainer, search: Search, propagates: bool
    ) -> tuple["RegressorEnsemble", list[Matrix], list[Candidate]]:
        """Weigh on validation. Also returns the outputs of those that stay, and a record of all."""

        def propagate(members: Sequence[Member], outputs: Sequence[Matrix]) -> dict[str, Matrix]:
            found = _propagated(trainer.data, trainer.budget, (1, 1), guesses(members, outputs))
            return dict(zip(_PROPAGATED, found, strict=True))

        members, outputs, blend, candidates = search.select(propagate if propagates else None)
        return cls(members, blend, len(outputs) > len(members)), outputs, candidates

    def hops(self, settings: PropagationSettings) -> int:
        """An interval goes by the neighbours, even where no member does."""
        return max(1, super().hops(settings))

    def _propagate(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        outputs: Sequence[Matrix],
        label_free: Sequence[Matrix] | None,
    ) -> list[Matrix]:
        return _propagated(data, budget, self._propagated_weights, outputs, label_free)

    def _correction_hops(self, settings: PropagationSettings) -> int:
        return settings.correct.steps


def _propagated(
    data: TrainingData,
    budget: DeviceBudget,
    weights: Sequence[float],
    outputs: Sequence[Matrix],
    label_free: Sequence[Matrix] | None = None,
) -> list[Matrix]:
    """The outputs of the two `_PROPAGATED` candidates."""

    def spread(labels: LabelPropagation, hidden: Tensor, _: Matrix) -> Tensor:
        return labels.spread(hidden, torch.zeros(1, device=hidden.device))

    def correct(labels: LabelPropagation, hidden: Tensor, guess: Matrix) -> Tensor:
        return labels.corrected(hidden, torch.tensor(guess, device=hidden.device))

    return by_folds(data, budget, [spread, correct], weights, outputs, label_free)
