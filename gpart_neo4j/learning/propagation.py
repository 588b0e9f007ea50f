"""An ensemble's two candidates that need no training: they spread the known labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Ensemble, Member
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.nn.propagation_settings import PropagationSettings
from gpart_neo4j.runtime import progress

Propagate = Callable[[LabelPropagation, Tensor, Matrix], Tensor]
"""From the labels, the mask of the hidden ones and the networks' mean outputs to new outputs."""


@dataclass(frozen=True)
class PropagatingEnsemble(Ensemble, ABC):
    """An ensemble that may also spread the labels, and correct its networks' guesses by them."""

    propagates: bool
    """Whether those two are the last candidates."""

    def candidate_outputs(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        earlier: Sequence[Matrix] = (),
        held_out_only: bool = False,
    ) -> list[Matrix]:
        outputs = super().candidate_outputs(data, budget, earlier)
        if not self.propagates:
            return outputs
        # A neighbour's guess would hand a node's label back to it, if the network had seen that.
        label_free = None if held_out_only else guesses(self.members, outputs, label_free=True)
        return outputs + self._propagate(data, budget, guesses(self.members, outputs), label_free)

    def hops(self, settings: PropagationSettings) -> int:
        spreads, corrects = self._propagated_weights
        hops = super().hops(settings) + (self._correction_hops(settings) if corrects else 0)
        return max(hops, settings.spread.steps if spreads else 0)

    @abstractmethod
    def _propagate(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        outputs: Sequence[Matrix],
        label_free: Sequence[Matrix] | None,
    ) -> list[Matrix]:
        """The outputs of the two candidates, from the `guesses`."""

    @abstractmethod
    def _correction_hops(self, settings: PropagationSettings) -> int:
        """How far the second candidate carries a guess."""

    @property
    def _propagated_weights(self) -> Sequence[float]:
        return self.blend.weights[len(self.members) :] or (0, 0)

    def _wanted(self, member: Member, data: TrainingData) -> Mask:
        """A correction starts from the networks' guesses for all the nodes."""
        return data.wanted | (self._corrects and isinstance(member, TrainedNetwork))

    @property
    def _corrects(self) -> bool:
        return self._propagated_weights[1] > 0

    def _is_used(self, member: int) -> bool:
        """A correction starts from the mean of all the networks."""
        return super()._is_used(member) or self._corrects


def guesses(
    members: Sequence[Member], outputs: Sequence[Matrix], label_free: bool = False
) -> list[Matrix]:
    """What a correction starts from: the networks' outputs, which cover every node."""
    found = [
        own
        for member, own in zip(members, outputs, strict=True)
        if isinstance(member, TrainedNetwork) and not (label_free and member.uses_labels)
    ]
    return found or [np.zeros_like(outputs[0])]


@progress.stage("Propagating labels")
def by_folds(
    data: TrainingData,
    budget: DeviceBudget,
    methods: Sequence[Propagate],
    weights: Sequence[float],
    outputs: Sequence[Matrix],
    label_free: Sequence[Matrix] | None,
) -> list[Matrix]:
    """Collective. Each method's outputs, or zeros for one whose weight is 0.

    Given the outputs of the networks that saw no labels, the known nodes are answered a fold at a
    time. Without those, a known node is handed its own label.
    """
    settings = data.schema.propagation

    def attempt(budget: DeviceBudget) -> list[Matrix]:
        device = budget.device_for(data, 8 * data.task.num_outputs)
        labels = LabelPropagation(data.adjacency(device), data.known, settings)

        def outputs_of(method: Propagate) -> Matrix:
            nobody = torch.zeros(data.num_nodes, 1, dtype=torch.bool, device=device)
            found = method(labels, nobody, np.mean(outputs, axis=0))
            if label_free is not None and data.known.total:
                guess = np.mean(label_free, axis=0)
                for fold in labels.folds(settings.diffusion_folds):
                    if data.graph.any(data.wanted & fold.cpu().numpy()[:, 0]):
                        found = method(labels, fold, guess).where(fold, found)
            return np.asarray(found.cpu().numpy())

        return [
            outputs_of(method) if weight else np.zeros_like(outputs[0])
            for method, weight in zip(methods, weights, strict=True)
        ]

    return budget.retrying(data, attempt)
