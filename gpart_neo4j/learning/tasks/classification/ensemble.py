"""A classifier's ensemble: its members, label propagation, and the decision on top of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.graph import Floats, Matrix
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate, Member
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.propagation import PropagatingEnsemble, by_folds, guesses
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.tasks.classification.decision import Decision
from gpart_neo4j.learning.tasks.classification.label_sets import LabelSets
from gpart_neo4j.learning.tasks.classification.task import Classification, probabilities
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.learning.validation import Evaluation
from gpart_neo4j.nn.propagation_settings import PropagationSettings

_PROPAGATED = ("label propagation", "correct and smooth")


@dataclass(frozen=True)
class ClassifierEnsemble(PropagatingEnsemble):
    """Its corrected guesses are those of Correct and Smooth."""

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
            found = _propagated(data, trainer.budget, guesses(members, logits), prior.tolist())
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

    def _propagate(
        self,
        data: TrainingData,
        budget: DeviceBudget,
        outputs: Sequence[Matrix],
        label_free: Sequence[Matrix] | None,
    ) -> list[Matrix]:
        spreads, smooths = self._propagated_weights
        if spreads and not self.prior:
            # Format 1 takes the prior from the known nodes, of which an excerpt has too few.
            if data.graph.excerpt:
                raise InconclusiveError([None])
            spreads *= bool(data.known.total)
        prior = self.prior or _prior(data).tolist()
        return _propagated(data, budget, outputs, prior, label_free, (spreads, smooths))

    def _correction_hops(self, settings: PropagationSettings) -> int:
        return settings.correct.steps + settings.smooth.steps

    def combine(self, outputs: Sequence[Matrix]) -> Matrix:
        logits = self.blend(outputs)
        return self.label_sets(logits) if self.label_sets else logits

    def probabilities(self, logits: Sequence[Matrix]) -> Matrix:
        """(nodes, classes), from the candidates' logits."""
        return probabilities(self.combine(logits), self.decision.multi_label)


def _prior(data: TrainingData) -> Floats:
    """Each class's share of the known nodes."""
    return np.asarray(data.label_totals().clip(min=1) / max(1, data.known.total))


def _propagated(
    data: TrainingData,
    budget: DeviceBudget,
    network_logits: Sequence[Matrix],
    prior: Sequence[float],
    label_free: Sequence[Matrix] | None = None,
    weights: Sequence[float] = (1, 1),
) -> list[Matrix]:
    """The logits of the two `_PROPAGATED` candidates."""
    multi_label, smoothing = data.task.multi_label, data.schema.propagation.smoothing
    even = smoothing / (2 if multi_label else data.task.num_outputs)

    def as_logits(probability: Tensor) -> Tensor:
        smoothed = (1 - smoothing) * probability + even
        return smoothed.logit() if multi_label else smoothed.log()

    def spread(labels: LabelPropagation, hidden: Tensor, _: Matrix) -> Tensor:
        shares = torch.tensor(prior, dtype=torch.float32, device=hidden.device)
        return as_logits(labels.spread(hidden, shares))

    def smooth(labels: LabelPropagation, hidden: Tensor, logits: Matrix) -> Tensor:
        guess = torch.tensor(probabilities(logits, multi_label), device=hidden.device)
        return as_logits(labels.correct_and_smooth(hidden, guess))

    return by_folds(data, budget, [spread, smooth], weights, network_logits, label_free)
