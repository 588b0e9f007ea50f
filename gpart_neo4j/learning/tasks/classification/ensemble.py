"""A classifier's ensemble: its members, label propagation, and the decision on top of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.graph import Floats, Mask, Matrix
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate, Ensemble, Member
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.tasks.classification.decision import Decision
from gpart_neo4j.learning.tasks.classification.label_sets import LabelSets
from gpart_neo4j.learning.tasks.classification.task import Classification, probabilities
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.learning.validation import Evaluation
from gpart_neo4j.nn.propagation_settings import PropagationSettings
from gpart_neo4j.runtime import progress

_PROPAGATED = ("label propagation", "correct and smooth")


@dataclass(frozen=True)
class ClassifierEnsemble(Ensemble):
    propagates: bool
    """Whether label propagation and Correct and Smooth are the last two candidates."""
    label_sets: LabelSets | None
    decision: Decision
    prior: Sequence[float] | None
    """Each class's share in training. Format 1 did not store it."""

    @classmethod
    def fit(
        cls, task: Classification, trainer: Trainer, search: Search, propagates: bool
    ) -> tuple["ClassifierEnsemble", list[Matrix], list[Candidate]]:
        """Weigh and calibrate on validation, and drop the members that add nothing.

        Also returns the logits of the candidates that stay, and a record of all.
        """
        data, validation, prior = trainer.data, trainer.validation, _prior(trainer.data)

        def propagate(members: Sequence[Member], logits: Sequence[Matrix]) -> dict[str, Matrix]:
            found = _propagated(data, trainer.budget, _guesses(members, logits), prior.tolist())
            return dict(zip(_PROPAGATED, found, strict=True))

        def decide(logits: Matrix) -> Decision:
            probability = probabilities(logits, task.multi_label)
            return Decision.fit(probability, validation.y, prior, task.metric, task.positive)

        def merit(logits: Matrix) -> float:
            score = task.score(logits, validation.y, decide(logits))
            return Evaluation(float(validation.losses(logits).mean()), score).merit

        members, logits, blend, candidates = search.select(propagate if propagates else None)
        blended, label_sets = blend([*map(validation.select, logits)]), None
        if isinstance(members[0], TrainedNetwork) and members[0].hparams.paper:
            blend = Blend.mean(len(logits), task.num_outputs)
            decision = Decision.plain(task.num_outputs, task.multi_label)
        else:
            if task.multi_label:
                seen = np.concatenate(data.comm.all_gather(data.known.y > 0))
                label_sets = LabelSets.fit(seen, blended, merit)
            decision = decide(label_sets(blended) if label_sets else blended)
        propagates = len(logits) > len(members)
        ensemble = cls(members, blend, propagates, label_sets, decision, prior.tolist())
        return ensemble, logits, candidates

    def candidate_outputs(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        earlier: Sequence[Matrix] = (),
        held_out_only: bool = False,
    ) -> list[Matrix]:
        logits = super().candidate_outputs(data, budget, earlier)
        if not self.propagates:
            return logits
        spreads, smooths = self.blend.weights[len(self.members) :]
        if spreads and not self.prior:
            # Format 1 takes the prior from the known nodes, of which an excerpt has too few.
            if data.graph.excerpt:
                raise InconclusiveError([None])
            spreads *= bool(data.known.total)
        # A neighbour's guess would hand a node's label back to it, if the network had seen that.
        return logits + _propagated(
            data,
            budget,
            _guesses(self.members, logits),
            self.prior or _prior(data).tolist(),
            None if held_out_only else _guesses(self.members, logits, label_free=True),
            (spreads, smooths),
        )

    def hops(self, settings: PropagationSettings) -> int:
        hops = super().hops(settings)
        spreads, smooths = self.blend.weights[len(self.members) :] or (0, 0)
        hops += settings.correct.steps + settings.smooth.steps if smooths else 0
        return max(hops, settings.spread.steps if spreads else 0)

    def combine(self, outputs: Sequence[Matrix]) -> Matrix:
        logits = self.blend(outputs)
        return self.label_sets(logits) if self.label_sets else logits

    def probabilities(self, logits: Sequence[Matrix]) -> Matrix:
        """(nodes, classes), from the candidates' logits."""
        return probabilities(self.combine(logits), self.decision.multi_label)

    def _wanted(self, member: Member, data: TrainingData) -> Mask:
        """Correct and Smooth starts from the networks' guesses for all the nodes."""
        return data.wanted | (self._smooths and isinstance(member, TrainedNetwork))

    @property
    def _smooths(self) -> bool:
        return self.propagates and self.blend.weights[-1] > 0

    def _is_used(self, member: int) -> bool:
        """Correct and Smooth starts from the mean of all the networks."""
        return super()._is_used(member) or self._smooths


def _guesses(
    members: Sequence[Member], logits: Sequence[Matrix], label_free: bool = False
) -> list[Matrix]:
    """What Correct and Smooth starts from: the networks' logits, which cover every node."""
    found = [
        own
        for member, own in zip(members, logits, strict=True)
        if isinstance(member, TrainedNetwork) and not (label_free and member.uses_labels)
    ]
    return found or [np.zeros_like(logits[0])]


def _prior(data: TrainingData) -> Floats:
    """Each class's share of the known nodes."""
    return np.asarray(data.label_totals().clip(min=1) / max(1, data.known.total))


@progress.stage("Propagating labels")
def _propagated(
    data: TrainingData,
    budget: DeviceBudget,
    network_logits: Sequence[Matrix],
    prior: Sequence[float],
    label_free: Sequence[Matrix] | None = None,
    weights: Sequence[float] = (1, 1),
) -> list[Matrix]:
    """The logits of the two `_PROPAGATED` candidates, or zeros for one whose weight is 0.

    Given the logits of the networks that saw no labels, the known nodes are answered a fold at a
    time. Without those, a known node is handed its own label.
    """
    multi_label, num_classes = data.task.multi_label, data.task.num_outputs
    settings = data.schema.propagation

    def attempt(budget: DeviceBudget) -> list[Matrix]:
        device = budget.device_for(data, 8 * num_classes)
        labels = LabelPropagation(data.adjacency(device), data.known, settings)

        def spread(hidden: Tensor, _: Sequence[Matrix]) -> Tensor:
            return labels.spread(hidden, torch.tensor(prior, dtype=torch.float32, device=device))

        def smooth(hidden: Tensor, logits: Sequence[Matrix]) -> Tensor:
            guess = probabilities(np.mean(logits, axis=0), multi_label)
            return labels.correct_and_smooth(hidden, torch.tensor(guess, device=device))

        def logits_of(method: Callable[[Tensor, Sequence[Matrix]], Tensor]) -> Matrix:
            nobody = torch.zeros(data.num_nodes, 1, dtype=torch.bool, device=device)
            probability = method(nobody, network_logits)
            if label_free is not None and data.known.total:
                for fold in labels.folds(settings.diffusion_folds):
                    if data.graph.any(data.wanted & fold.cpu().numpy()[:, 0]):
                        probability = method(fold, label_free).where(fold, probability)
            even = settings.smoothing / (2 if multi_label else num_classes)
            smoothed = (1 - settings.smoothing) * probability + even
            result: Matrix = (smoothed.logit() if multi_label else smoothed.log()).cpu().numpy()
            return result

        unused = np.zeros_like(network_logits[0])
        return [
            logits_of(spread) if weights[0] else unused,
            logits_of(smooth) if weights[1] else unused,
        ]

    return budget.retrying(data, attempt)
