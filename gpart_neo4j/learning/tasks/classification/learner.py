"""What `fit` does for a target of classes."""

from dataclasses import replace
from functools import partial
from typing import Any

from gpart_neo4j.graph import Column, Integers, Matrix
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.fit import Learner, ModelFields, ScoredSet, TargetKind
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.tasks.classification.ensemble import ClassifierEnsemble
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from gpart_neo4j.learning.tasks.classification.target_checks import settled
from gpart_neo4j.learning.tasks.classification.task import Classification
from gpart_neo4j.learning.trainer import Trainer


def classification(metric: str | None = None, positive_class: Any = None) -> TargetKind[Classifier]:
    return TargetKind(settled, partial(_ClassLearner, metric, positive_class))


def scored_nodes(model: Classifier, scored: ScoredSet) -> metrics.ScoredNodes:
    """The set with its true and its predicted classes as numbers."""
    name, truth, probability = scored
    decided = model.ensemble.decision(probability)
    return metrics.ScoredNodes(name, model.classes.encode(truth), decided, probability)


class _ClassLearner(Learner[Classifier]):
    task: Classification

    def __init__(
        self,
        metric: str | None,
        positive_class: Any,
        spec: TaskSpec,
        values: Column,
        nodes: Integers,
    ) -> None:
        classes = Classes.of(values, spec.target_property)
        self._named = None if positive_class is None else classes.position(positive_class)
        self._y = classes.encode(values)
        positive = _rarer(self._y, classes) if self._named is None else self._named
        self.task = Classification(classes, metrics.choose(metric, self._y, classes), positive)

    def model(
        self, trainer: Trainer, search: Search, propagates: bool, fields: ModelFields
    ) -> tuple[Classifier, list[Matrix], list[Candidate]]:
        task = self.task
        ensemble, logits, candidates = ClassifierEnsemble.fit(task, trainer, search, propagates)
        model = Classifier(ensemble=ensemble, classes=task.classes, positive=self._named, **fields)
        return model, logits, candidates

    def scores(self, model: Classifier, scored: ScoredSet) -> dict[str, Any]:
        nodes = scored_nodes(model, scored)
        return metrics.report(model.classes, nodes, self.task.positive, self._y)

    def validated(self, model: Classifier, scored: ScoredSet) -> Classifier:
        truth = indicators(model.classes.encode(scored.truth), len(model.classes))
        return replace(
            model,
            validation_accuracy=self.scores(model, scored).get("accuracy"),
            validation_informedness=Informedness.of(truth, model.decided(scored.estimates)),
        )


def _rarer(y: Labels, classes: Classes) -> int | None:
    """Of two classes, the one with fewer training nodes."""
    if classes.multi_label or len(classes) != 2:
        return None
    return int(2 * y.sum() <= len(y))
