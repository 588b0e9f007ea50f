"""Several networks, and the label propagation on top of them, as one classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning import label_propagation
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.tasks.classification.decision import Decision
from gpart_neo4j.learning.tasks.classification.label_sets import LabelSets
from gpart_neo4j.learning.trained_network import TrainedNetwork
from gpart_neo4j.learning.trainer import EpochLog
from gpart_neo4j.learning.validation import Validation, probabilities
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.runtime import progress

_PROPAGATED = ("label propagation", "correct and smooth")


@dataclass(frozen=True)
class Candidate:
    """How one opinion fared."""

    name: str
    validation_score: float
    weight: float
    history: Sequence[EpochLog]


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[TrainedNetwork]
    propagates: bool
    blend: Blend
    label_sets: LabelSets | None
    decision: Decision
    prior: Sequence[float] | None
    """Each class's share in training. Format 1 did not store it."""

    @classmethod
    def fit(
        cls,
        data: TrainingData,
        recipes: Sequence[Hyperparameters],
        propagates: bool,
        validation: Validation,
        seed: int,
    ) -> tuple["Ensemble", list[Matrix], list[Candidate]]:
        """The ensemble, each opinion's logits for every node, and what each contributed."""
        fitted = [TrainedNetwork.fit(data, r, validation, seed + i) for i, r in enumerate(recipes)]
        members, opinions, histories = map(list, zip(*fitted, strict=True))
        names, prior = [hparams.name for hparams in recipes], data.prior.tolist()
        if propagates:
            opinions += _propagated(data, opinions, prior)
            names += _PROPAGATED
            histories += [[]] * len(_PROPAGATED)
        held_out = [validation.pooled(opinion[validation.own]) for opinion in opinions]
        if all(hparams.paper for hparams in recipes):
            blend, label_sets = Blend.plain(len(opinions), len(prior)), None
            decision = Decision.plain(len(prior), validation.multi_label)
        else:
            blend, label_sets, decision = _calibration(data, held_out, validation)
        scores = [validation.judge(opinion)[1] for opinion in held_out]
        candidates = list(map(Candidate, names, scores, blend.weights, histories))
        return cls(members, propagates, blend, label_sets, decision, prior), opinions, candidates

    def opinions(
        self, data: TrainingData, earlier: Sequence[Matrix] = (), held_out_only: bool = False
    ) -> list[Matrix]:
        """Each opinion's logits for every node. None has seen the node's own label.

        `earlier` are the opinions on the same graph with other known labels, to save work.
        `held_out_only` saves more, and spoils the rows of the known nodes.
        """
        count, weights = len(self.members), self.blend.weights
        nothing = np.zeros((data.num_nodes, len(data.classes)), np.float32)
        is_smoothed = self.propagates and weights[-1] > 0
        opinions = []
        for number, member in enumerate(self.members):
            if not (weights[number] or is_smoothed):
                opinions.append(nothing)
            elif earlier and not member.hparams.label_inputs:
                opinions.append(earlier[number])
            else:
                opinions.append(member.logits(data))
        if not self.propagates:
            return opinions
        # A neighbour's guess would hand a node's label back to it, if the network had seen that.
        blind = [
            o for o, m in zip(opinions, self.members, strict=True) if not m.hparams.label_inputs
        ]
        return opinions + _propagated(
            data,
            opinions,
            self.prior or data.prior.tolist(),
            None if held_out_only else blind or [nothing],
            weights[count:],
        )

    def strongest(self, count: int) -> "Ensemble":
        """A cheaper likeness, in which the `count` weightiest networks stand in for all."""
        own, rest = np.split(np.array(self.blend.weights), [len(self.members)])
        kept = np.argsort(-own, kind="stable")[:count]
        weights = own[kept] * own.sum() / (own[kept].sum() or 1)
        blend = replace(self.blend, weights=[*weights.tolist(), *rest.tolist()])
        return replace(self, members=[self.members[i] for i in kept], blend=blend)

    def logits(self, opinions: Sequence[Matrix]) -> Matrix:
        logits = self.blend(opinions)
        return self.label_sets(logits) if self.label_sets else logits

    def probabilities(self, opinions: Sequence[Matrix]) -> Matrix:
        return probabilities(self.logits(opinions), self.decision.multi_label)


def _calibration(
    data: TrainingData, held_out: Sequence[Matrix], validation: Validation
) -> tuple[Blend, LabelSets | None, Decision]:
    """All that is fitted to the opinions on the validation nodes."""
    blend, label_sets = Blend.fit(held_out, validation), None
    blended = blend(held_out)
    if validation.multi_label:
        label_sets = LabelSets.fit(
            np.concatenate(data.comm.all_gather(data.y)), blended, validation
        )
    decision = Decision.fit(
        probabilities(label_sets(blended) if label_sets else blended, validation.multi_label),
        validation.y,
        data.prior,
        validation.metric,
        validation.positive,
    )
    return blend, label_sets, decision


@progress.stage("Propagating labels")
def _propagated(
    data: TrainingData,
    opinions: Sequence[Matrix],
    prior: Sequence[float],
    blind: Sequence[Matrix] | None = None,
    weights: Sequence[float] = (1, 1),
) -> list[Matrix]:
    """The logits of `_PROPAGATED`, or zeros for one whose weight is 0.

    Given the `blind` opinions, which saw no labels, the known nodes are answered a fold at a time.
    Without them a known node is handed its own label.
    """
    multi_label, num_classes = data.classes.multi_label, len(data.classes)

    def attempt(data: TrainingData) -> list[Matrix]:
        data = data.for_whole_graph(8 * num_classes)
        adj, (known, y) = data.adjacency(), data.known_labels
        hashes = torch.tensor(data.hashes, device=y.device)

        def spread(hidden: Tensor, _: Sequence[Matrix]) -> Tensor:
            return label_propagation.label_propagation(adj, known, y, hidden, y.new_tensor(prior))

        def smooth(hidden: Tensor, networks: Sequence[Matrix]) -> Tensor:
            guess = y.new_tensor(probabilities(np.mean(networks, axis=0), multi_label))
            return label_propagation.correct_and_smooth(adj, known, y, hidden, guess)

        def logits(method: Callable[[Tensor, Sequence[Matrix]], Tensor]) -> Matrix:
            probability = method(torch.zeros_like(adj.degree, dtype=torch.bool), opinions)
            if blind is not None and data.total_known:
                for fold in label_propagation.folds(
                    adj, known, hashes, adj.propagation.diffusion_folds
                ):
                    probability = method(fold, blind).where(fold, probability)
            doubt = adj.propagation.smoothing
            softened = (1 - doubt) * probability + doubt / (2 if multi_label else num_classes)
            result: Matrix = (softened.logit() if multi_label else softened.log()).cpu().numpy()
            return result

        return [
            logits(spread) if weights[0] and data.total_known else np.zeros_like(opinions[0]),
            logits(smooth) if weights[1] else np.zeros_like(opinions[0]),
        ]

    return data.within_memory(attempt)
