"""Several trained models whose outputs are blended into one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.learning.trainer import EpochLog
from gpart_neo4j.learning.trees.boosting import BoostedTrees
from gpart_neo4j.nn.propagation_settings import PropagationSettings

_LARGE_PART = 0.25

Member = TrainedNetwork | BoostedTrees
"""A trained model in an ensemble. Each has a `name`, `uses_labels`, `hops` and `outputs`."""


@dataclass(frozen=True)
class Candidate:
    """How one network, or another source of outputs, did on validation."""

    name: str
    validation_score: float
    weight: float
    """Its weight in the blend."""
    history: Sequence[EpochLog]
    """Its epochs. Empty if it is not a network."""


@dataclass(frozen=True)
class Ensemble:
    """A task may extend it with candidates that need no training. They come after the members."""

    members: Sequence[Member]
    """Without those that validation rejected."""
    blend: Blend

    @property
    def networks(self) -> list[TrainedNetwork]:
        return [member for member in self.members if isinstance(member, TrainedNetwork)]

    @property
    def uses_labels(self) -> bool:
        """Whether known labels are an input. They are to all the candidates after the members."""
        propagates = any(self.blend.weights[len(self.members) :])
        return propagates or any(member.uses_labels for member in self.members)

    def candidate_outputs(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        earlier: Sequence[Matrix] = (),
        held_out_only: bool = False,
    ) -> list[Matrix]:
        """Each candidate's outputs, right for the wanted nodes. None has seen the node's own label.

        `earlier` are the outputs on the same graph with other known labels, which saves work.
        `held_out_only` may save more, and then spoils the rows of the known nodes.
        """
        inputs, outputs = InputBuilder(data), []
        for number, member in enumerate(self.members):
            if not self._is_used(number):
                outputs.append(np.zeros((data.num_nodes, data.task.num_outputs), np.float32))
            elif earlier and not member.uses_labels:
                outputs.append(earlier[number])
            else:
                outputs.append(member.outputs(inputs, budget, self._wanted(member, data)))
        return outputs

    def hops(self, settings: PropagationSettings) -> int:
        """From how far away a node's properties or its label can reach another's output."""
        used = (member for number, member in enumerate(self.members) if self._is_used(number))
        return max((max(own.hops, own.uses_labels * max(settings.hops)) for own in used), default=0)

    def combine(self, outputs: Sequence[Matrix]) -> Matrix:
        """The ensemble's own outputs, from its candidates'."""
        return self.blend(outputs)

    def strongest(self, count: int) -> Self:
        """A cheaper approximation, with only the `count` members of the largest weights."""
        own, rest = np.split(np.array(self.blend.weights), [len(self.members)])
        kept = np.argsort(-own, kind="stable")[:count]
        weights = own[kept] * own.sum() / (own[kept].sum() or 1)
        blend = replace(self.blend, weights=[*weights.tolist(), *rest.tolist()])
        return replace(self, members=[self.members[i] for i in kept], blend=blend)

    def _wanted(self, member: Member, data: TrainingData) -> Mask:
        """The nodes for which a member's outputs are needed."""
        return data.wanted

    def trees_alone(self) -> Self | None:
        """A far cheaper approximation, if boosted trees have a large part in the blend."""
        weights = np.array(self.blend.weights)
        for number, member in enumerate(self.members):
            if isinstance(member, BoostedTrees) and weights[number] >= _LARGE_PART * weights.sum():
                rest = [0.0] * (len(weights) - len(self.members))
                blend = replace(self.blend, weights=[float(weights.sum()), *rest])
                return replace(self, members=[member], blend=blend)
        return None

    def _is_used(self, member: int) -> bool:
        """A model of format 1 may have members of weight 0."""
        return self.blend.weights[member] > 0
