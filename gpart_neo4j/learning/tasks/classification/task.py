"""The loss and the validation metric of classification."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from gpart_neo4j.graph import Column, Floats, Mask, Matrix
from gpart_neo4j.learning.task import SupervisedTask
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.learning.tasks.classification.decision import Decision

_MIN_POSITIVES = 50


@dataclass(frozen=True)
class Classification(SupervisedTask):
    """The outputs are logits: of a softmax or, for a target of lists, of one sigmoid per class."""

    classes: Classes
    metric: str = "ACCURACY"
    positive: int | None = None
    """With two classes, the one that a ranking metric looks for."""

    @property
    def num_outputs(self) -> int:
        return len(self.classes)

    @property
    def multi_label(self) -> bool:
        return self.classes.multi_label

    @property
    def num_free_outputs(self) -> int:
        return 1 if self.num_outputs == 2 and not self.multi_label else self.num_outputs

    def encode(self, values: Column) -> Labels:
        return self.classes.encode(values)

    def target_matrix(self, y: Labels) -> Matrix:
        return indicators(y, self.num_outputs).astype(np.float32)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        objective = binary_cross_entropy_with_logits if self.multi_label else cross_entropy
        return objective(outputs, targets)

    def node_losses(self, outputs: Matrix, y: Labels) -> Floats:
        truth = indicators(y, self.num_outputs)
        if self.multi_label:
            terms = special.log_expit(np.where(truth, outputs, -outputs))
        else:
            terms = np.where(truth, special.log_softmax(outputs, axis=1), 0)
        return np.asarray(-terms.sum(axis=1, dtype=float))

    def derivatives(self, outputs: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
        # A node of a class that training never met has no loss.
        counts = 1 if self.multi_label else targets.any(axis=1, keepdims=True)
        probability = probabilities(outputs, self.multi_label) * counts
        return probability - targets, probability * (1 - probability)

    def constant_outputs(self, targets: Matrix) -> Matrix:
        share = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        return np.asarray(special.logit(share) if self.multi_label else np.log(share), np.float32)

    def score(self, outputs: Matrix, y: Labels, decision: Decision | None = None) -> float:
        probability = probabilities(outputs, self.multi_label)
        decided = (decision or Decision.plain(self.num_outputs, self.multi_label))(probability)
        return metrics.score(self.metric, y, decided, probability, self.positive)

    def is_score_reliable(self, y: Labels) -> bool:
        """A ranking of a few positives is mostly luck, and the last epoch does better."""
        positives = np.count_nonzero(y == self.positive)
        return not (metrics.is_ranking(self.metric) and positives < _MIN_POSITIVES)


def probabilities(logits: Matrix, multi_label: bool) -> Matrix:
    result: Matrix = special.expit(logits) if multi_label else special.softmax(logits, axis=1)
    return result


def log_odds(answers: Mask, multi_label: bool, logits: Matrix) -> Floats:
    """Each node's log-odds of its answer. For a list, the mean over its labels.

    An empty list is as doubtful as the likeliest label is near.
    """
    count = answers.sum(axis=1)
    own = (logits * answers).sum(axis=1, dtype=float) / count.clip(min=1)
    others = special.logsumexp(np.where(answers, -np.inf, logits), axis=1)
    return np.asarray(own - (np.where(count, 0, others) if multi_label else others))
