"""Several networks, and the label propagation on top of them, as one classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j import progress
from gpart_neo4j.classification import propagation
from gpart_neo4j.classification.blend import Blend
from gpart_neo4j.classification.decision import Decision
from gpart_neo4j.classification.label_sets import LabelSets
from gpart_neo4j.classification.member import Member
from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.classification.training import Check
from gpart_neo4j.classification.validation import Validation, probabilities
from gpart_neo4j.graph import Matrix

_PROPAGATED = ("label propagation", "correct and smooth")


@dataclass(frozen=True)
class Candidate:
    """How one opinion fared."""

    name: str
    validation_score: float
    weight: float
    history: Sequence[Check]


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[Member]
    propagates: bool
    blend: Blend
    label_sets: LabelSets | None
    decision: Decision

    @classmethod
    def fit(
        cls,
        scene: Scene,
        recipes: Sequence[Recipe],
        propagates: bool,
        validation: Validation,
        seed: int,
    ) -> tuple["Ensemble", Matrix, list[Candidate]]:
        """The ensemble, its probabilities for every node, and what each opinion contributed."""
        fitted = [Member.fit(scene, r, validation, seed + i) for i, r in enumerate(recipes)]
        members, opinions, histories = map(list, zip(*fitted, strict=True))
        names = [recipe.name for recipe in recipes]
        if propagates:
            opinions += scene.within_memory(partial(_propagated, opinions))
            names += _PROPAGATED
            histories += [[]] * len(_PROPAGATED)
        held_out = [validation.pooled(opinion[validation.own]) for opinion in opinions]
        blend = Blend.fit(held_out, validation)
        blended, label_sets = blend(held_out), None
        if validation.multi_label:
            label_sets = LabelSets.fit(
                np.concatenate(scene.team.gather(scene.y)), blended, validation
            )
        decision = Decision.fit(
            probabilities(label_sets(blended) if label_sets else blended, validation.multi_label),
            validation.y,
            scene.prior,
            validation.metric,
            validation.positive,
        )
        scores = [validation.judge(opinion)[1] for opinion in held_out]
        candidates = list(map(Candidate, names, scores, blend.weights, histories))
        ensemble = cls(members, propagates, blend, label_sets, decision)
        return ensemble, ensemble._joined(opinions), candidates

    def probabilities(self, scene: Scene) -> Matrix:
        opinions = [member.logits(scene) for member in self.members]
        if self.propagates:
            opinions += scene.within_memory(partial(_propagated, opinions))
        return self._joined(opinions)

    def _joined(self, opinions: Sequence[Matrix]) -> Matrix:
        logits = self.blend(opinions)
        logits = self.label_sets(logits) if self.label_sets else logits
        return probabilities(logits, self.decision.multi_label)


@progress.stage("Propagating labels")
def _propagated(opinions: Sequence[Matrix], scene: Scene) -> list[Matrix]:
    scene = scene.for_whole_graph(8 * len(scene.classes))
    multi_label, hood = scene.classes.multi_label, scene.neighborhood()
    guess = probabilities(np.mean(opinions, axis=0), multi_label)

    def logits(probability: Tensor) -> Matrix:
        softened = 0.99 * probability + 0.01 / (2 if multi_label else len(scene.classes))
        result: Matrix = (softened.logit() if multi_label else softened.log()).cpu().numpy()
        return result

    known, y = scene.known_labels
    smooth = propagation.correct_and_smooth(hood, known, y, torch.tensor(guess, device=y.device))
    if not scene.total_known:
        return [np.zeros_like(guess), logits(smooth)]
    spread = propagation.label_propagation(hood, known, y, y.new_tensor(scene.prior))
    return [logits(spread), logits(smooth)]
