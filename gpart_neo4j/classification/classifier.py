"""From a partly labelled graph to a classifier, and from a classifier to answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import torch

from gpart_neo4j import progress
from gpart_neo4j.classification import metrics, portfolio
from gpart_neo4j.classification.encoding.features import FeatureEncoding
from gpart_neo4j.classification.ensemble import Candidate, Ensemble
from gpart_neo4j.classification.relations import Detail, Relations
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.classification.targets import Classes, Labels
from gpart_neo4j.classification.task import Task
from gpart_neo4j.classification.validation import Validation
from gpart_neo4j.graph import Column, Graph, Indices, Integers, Matrix
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal


@dataclass(frozen=True)
class Plan:
    """How to train."""

    method: str = "auto"
    quality: str = "balanced"
    paper: bool = False
    metric: str | None = None
    positive_class: Any = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Recipe` that the user set."""
    part: Indices | None = None


@dataclass(frozen=True)
class Classifier:
    task: Task
    classes: Classes
    positive: int | None
    """The class whose probability is reported, if the user named one."""
    encoding: FeatureEncoding
    detail: Detail
    ensemble: Ensemble

    def probabilities(self, graph: Graph, device: torch.device) -> Matrix:
        """For any graph. If it has labels, those that training would have used are inputs."""
        known = self.task.split(graph).train
        y = self.classes.encode(self.task.target(graph)[known])
        usable = slice(None) if self.classes.multi_label else y >= 0
        x = self.encoding(graph, str(device))
        relations = Relations(graph, self.detail)
        scene = Scene(x, relations, self.classes, known[usable], y[usable], device, batcher(graph))
        return self.ensemble.probabilities(scene)

    def answer(self, probability: Matrix) -> dict[str, Column]:
        decided = self.ensemble.decision(probability)
        exact = probability.astype(float)
        if self.positive is not None:
            confidence = exact[:, self.positive]
        elif self.classes.multi_label:
            lists = (row[chosen].tolist() for row, chosen in zip(exact, decided, strict=True))
            confidence = np.fromiter(lists, object, len(exact))
        else:
            confidence = np.take_along_axis(exact, decided[:, None], axis=1)[:, 0]
        return {"predictedClass": self.classes.decode(decided), "predictedProbability": confidence}


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    probability: Matrix
    metric: str
    scores: dict[str, dict[str, Any]]
    """For each of train, validation and test that has nodes."""
    candidates: list[Candidate]


def fit(graph: Graph, task: Task, plan: Plan, device: torch.device) -> Fitted:
    """Only the last step, the report, looks at the test nodes' labels."""
    sets = task.checked_split(graph)
    target = task.target(graph)
    classes = task.classes(graph, sets)
    named = None if plan.positive_class is None else classes.position(plan.positive_class)
    y = classes.encode(target[sets.train])
    positive = _rarer(y, classes) if named is None else named
    metric = metrics.choose(plan.metric, y, classes)
    # With too few labels to spare any, the training nodes must judge themselves.
    judges = sets.validation if len(sets.validation) else sets.train
    validation = Validation(judges, classes.encode(target[judges]), metric, positive)

    with progress.stage("Encoding features"):
        encoding = task.encoding(graph, sets)
        x = encoding(graph, str(device))
    detail = Detail.of(graph)
    relations = Relations(graph, detail)
    scene = Scene(x, relations, classes, sets.train, y, device, batcher(graph), plan.part)
    propagates = plan.method == "auto" and portfolio.labels_are_near(scene, sets.validation)
    if plan.method == "auto":
        recipes = portfolio.automatic(plan.quality, scene, propagates, plan.overrides)
    else:
        recipes = [portfolio.single(plan.method, plan.paper, scene, plan.overrides)]
    ensemble, probability, candidates = Ensemble.fit(
        scene, recipes, propagates, validation, task.seed
    )

    def report(nodes: Integers) -> dict[str, Any]:
        own = probability[nodes]
        truth = classes.encode(target[nodes])
        return metrics.report(classes, truth, ensemble.decision(own), own, positive, y)

    scores = {name: report(nodes) for name, nodes in sets._asdict().items() if len(nodes)}
    classifier = Classifier(task, classes, named, encoding, detail, ensemble)
    return Fitted(classifier, probability, metric, scores, candidates)


def batcher(graph: Graph) -> Callable[[int], Indices]:
    """Cuts the graph into batches, on one thread so that the same parts come out each time."""

    @cache
    def cut(num_parts: int) -> Indices:
        goal = Goal(num_parts, 0.1, np.ones(graph.num_nodes))
        return methods.partition(graph, goal, methods.Plan(quality="fast", device="cpu")).part

    return cut


def _rarer(y: Labels, classes: Classes) -> int | None:
    if classes.multi_label or len(classes) != 2:
        return None
    return int(2 * y.sum() <= len(y))
