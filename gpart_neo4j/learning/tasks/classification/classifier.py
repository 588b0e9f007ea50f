"""A trained classifier, and its answers on any graph."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Mask, Matrix, columns
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.requirements.fall import Fall
from gpart_neo4j.learning.supervised import Prediction, SupervisedModel
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.learning.tasks.classification.ensemble import ClassifierEnsemble
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from gpart_neo4j.learning.tasks.classification.target_checks import readings
from gpart_neo4j.learning.tasks.classification.task import Classification, log_odds

_MAX_ACCURACY_DROP = 0.05
_CLOSE_CALL = 1.5
"""Between two classes within this factor, a small sample of a neighbourhood may decide wrongly."""


@dataclass(frozen=True, kw_only=True)
class Classifier(SupervisedModel):
    ensemble: ClassifierEnsemble
    classes: Classes
    positive: int | None
    """The class whose probability is reported, if the user named one."""
    validation_accuracy: float | None = None
    validation_informedness: Informedness | None = None
    """`None` in format 1, and without validation nodes."""

    @property
    def task(self) -> Classification:
        return Classification(self.classes)

    @property
    def positive_or_rarer(self) -> int | None:
        """The class that the user named or, of two, the rarer in training if that is known."""
        prior = self.ensemble.prior
        if self.positive is None and prior and len(prior) == 2 and not self.classes.multi_label:
            return int(prior[1] <= prior[0])
        return self.positive

    @property
    def has_rare_class(self) -> bool:
        return metrics.is_imbalanced(self.ensemble.prior or [0])

    def reporting(self, positive_class: Any) -> Self:
        """The classifier whose reported probability is that of this class, if one is given."""
        if positive_class is None:
            return self
        return replace(self, positive=self.classes.position(positive_class))

    def predict(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Prediction:
        """It reads more of a sampled neighbourhood where that leaves a close call."""
        prediction = super().predict(graph, device, named_types)
        if graph.excerpt:
            own = prediction.estimates[graph.target_mask]
            is_close = self.ensemble.decision.is_close(own, _CLOSE_CALL)
            if len(close_calls := np.flatnonzero(is_close & graph.excerpt.can_grow)):
                raise InconclusiveError(close_calls=close_calls.tolist())
        return prediction

    def estimates(
        self, data: TrainingData, budget: DeviceBudget, outputs: Sequence[Matrix]
    ) -> Matrix:
        """(nodes, classes): the probabilities."""
        return self.ensemble.probabilities(outputs)

    def explain(self, data: TrainingData, estimates: Matrix, device: torch.device) -> Column:
        support = partial(log_odds, self.decided(estimates), self.classes.multi_label)
        return self.reasons(data, device, support)

    def decided(self, probability: Matrix) -> Mask:
        """(nodes, classes): the classes that each node is given."""
        return indicators(self.ensemble.decision(probability), len(self.classes))

    def answer(self, probability: Matrix, all_classes: bool = False) -> dict[str, Column]:
        """The columns of a result: each node's class and its probability, and maybe all."""
        decided = self.ensemble.decision(probability)
        exact = probability.astype(float)
        if self.positive is not None:
            confidence = exact[:, self.positive]
        elif self.classes.multi_label:
            lists = (row[chosen].tolist() for row, chosen in zip(exact, decided, strict=True))
            confidence = np.fromiter(lists, object, len(exact))
        else:
            confidence = self.certainty(probability)
        found = {"predictedClass": self.classes.decode(decided), "predictedProbability": confidence}
        if all_classes:
            found["predictedProbabilities"] = np.fromiter(exact.tolist(), object, len(exact))
        return found

    def certainty(self, estimates: Matrix) -> Floats:
        """The probability of each node's answer or, for a list, of its most doubtful label."""
        decided = self.ensemble.decision(estimates)
        if self.classes.multi_label:
            return np.asarray(np.where(decided, estimates, 1 - estimates).min(axis=1), float)
        return np.take_along_axis(estimates, decided[:, None], axis=1)[:, 0].astype(float)

    def unusable_targets(self, graph: LocalGraph) -> dict[str, str]:
        """Entries for `left_out`: the classes of target nodes that training did not meet."""
        all_nodes = self.spec.all_nodes(graph)
        held = self.spec.target(all_nodes)[self.spec.known(all_nodes)].tolist()
        found = {columns.identity(item): item for value in held for item in columns.items(value)}
        known = {*map(columns.identity, self.classes.values)}
        new = [item for identity, item in found.items() if identity not in known]
        reason = "training did not meet it, so it is never predicted. Run classify again"
        usual = {reading: value for value in self.classes.values for reading in readings(value)}

        def explained(value: Any) -> str:
            for reading in readings(value) & usual.keys():
                return f"training had {columns.describe(usual[reading])}, so spell it that way"
            return reason

        return {f"the class {columns.describe(value)}": explained(value) for value in new}

    def scores_beside(
        self, old: Self, metric: str, truth: Column, theirs: Matrix, own: Matrix
    ) -> tuple[float, float]:
        if old.classes.multi_label != self.classes.multi_label:
            raise UsageError("only one of the two predicts lists.")
        both = {columns.identity(v): v for v in [*old.classes.values, *self.classes.values]}
        classes = Classes([*both.values()], self.classes.multi_label)
        y, positive = classes.encode(truth), self.positive_or_rarer
        if positive is not None:
            positive = [*both].index(columns.identity(self.classes.values[positive]))
        if metrics.is_ranking(metric) and not metrics.has_both(y, positive):
            raise UsageError(f"the {len(y):,} nodes to compare on do not have both classes.")

        def score(model: Classifier, probability: Matrix) -> float:
            decided = classes.encode(model.classes.decode(model.ensemble.decision(probability)))
            wide = np.zeros((len(y), len(classes)), np.float32)
            wide[:, [[*both].index(columns.identity(v)) for v in model.classes.values]] = (
                probability
            )
            return metrics.score(metric, y, decided, wide, positive)

        return score(old, theirs), score(self, own)

    def _usable(self, y: Labels) -> Mask | slice:
        return slice(None) if self.classes.multi_label else y >= 0

    def _fall(self, data: TrainingData, estimates: Matrix) -> Fall | None:
        if not self.validation_informedness:
            return None
        counts = data.comm.sum(Informedness.of(data.known.y > 0, self.decided(estimates)).counts)
        return Informedness(counts).fall_from(self.validation_informedness)

    def _seems_harmed(self, data: TrainingData, estimates: Matrix, is_likely: bool) -> bool:
        if (usual := self.validation_accuracy) is None:
            return is_likely
        known = data.known
        is_right = (self.decided(estimates) == (known.y > 0)).all(axis=1)
        accuracy = data.comm.sum(int(is_right.sum())) / known.total
        chance = 2 * (usual * (1 - usual) / known.total) ** 0.5
        return bool(accuracy < usual - (0 if is_likely else _MAX_ACCURACY_DROP + chance))
