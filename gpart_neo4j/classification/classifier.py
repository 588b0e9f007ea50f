"""From a partly labelled graph to a classifier, and from a classifier to answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import torch

from gpart_neo4j import devices, progress
from gpart_neo4j.classification import metrics, portfolio
from gpart_neo4j.classification.encoding.blocks import Features
from gpart_neo4j.classification.encoding.features import FeatureEncoding
from gpart_neo4j.classification.ensemble import Candidate, Ensemble
from gpart_neo4j.classification.relations import Detail, Relations
from gpart_neo4j.classification.scene import Scene
from gpart_neo4j.classification.targets import Classes, Labels
from gpart_neo4j.classification.task import Task
from gpart_neo4j.classification.validation import Validation
from gpart_neo4j.graph import Column, Floats, Graph, Indices, Integers, Matrix
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal

_MOST_VALUES = 250_000_000
# A value in a batch has its gradient, and the copies that normalisation and dropout keep.
_BYTES_PER_VALUE = 32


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
        roll = self.task.roll(graph)
        known = self.task.split(roll).train
        y = self.classes.encode(self.task.target(roll)[known])
        usable = slice(None) if self.classes.multi_label else y >= 0
        x = self.encoding(graph, str(device))
        scene = _scene(graph, x, self.detail, self.classes, known[usable], y[usable], device)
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
            confidence = self.certainty(probability)
        return {"predictedClass": self.classes.decode(decided), "predictedProbability": confidence}

    def certainty(self, probability: Matrix) -> Floats:
        """The probability of each node's answer or, for a list, of its most doubtful part."""
        decided = self.ensemble.decision(probability)
        if self.classes.multi_label:
            return np.asarray(np.where(decided, probability, 1 - probability).min(axis=1), float)
        return np.take_along_axis(probability, decided[:, None], axis=1)[:, 0].astype(float)


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    probability: Matrix
    metric: str
    scores: dict[str, dict[str, Any]]
    """For each of train, validation and test that has nodes."""
    candidates: list[Candidate]
    judged: metrics.Judged
    """The test nodes or, where there are none, the last set that has some."""


def fit(graph: Graph, task: Task, plan: Plan, device: torch.device) -> Fitted:
    """Only the last step, the report, looks at the test nodes' labels."""
    share, roll = graph.share, task.roll(graph)
    sets, target = task.checked_split(roll), task.target(roll)
    classes = task.classes(roll, sets)
    named = None if plan.positive_class is None else classes.position(plan.positive_class)
    y = classes.encode(target[sets.train])
    positive = _rarer(y, classes) if named is None else named
    metric = metrics.choose(plan.metric, y, classes)
    # With too few labels to spare any, the training nodes must judge themselves.
    judges = sets.validation if len(sets.validation) else sets.train
    validation = Validation(judges, classes.encode(target[judges]), metric, positive, share)

    with progress.stage("Encoding features"):
        encoding = task.encoding(graph, sets)
        x = encoding(graph, str(device))
    detail = Detail.of(graph)
    scene = replace(_scene(graph, x, detail, classes, sets.train, y, device), part=plan.part)
    held_out = share.local(sets.validation)
    propagates = plan.method == "auto" and portfolio.labels_are_near(scene, held_out)
    if plan.method == "auto":
        recipes = portfolio.automatic(plan.quality, scene, propagates, plan.overrides)
    else:
        recipes = [portfolio.single(plan.method, plan.paper, scene, plan.overrides)]
    ensemble, probability, candidates = Ensemble.fit(
        scene, recipes, propagates, validation, task.seed
    )

    scores = {}
    for name, nodes in sets._asdict().items():
        if len(nodes):
            given = share.pooled(probability[share.local(nodes)], nodes)
            judged = metrics.Judged(
                name, classes.encode(target[nodes]), ensemble.decision(given), given
            )
            scores[name] = metrics.report(classes, *judged[1:], positive, y)
    classifier = Classifier(task, classes, named, encoding, detail, ensemble)
    return Fitted(classifier, probability, metric, scores, candidates, judged)


def _scene(
    graph: Graph,
    x: Features,
    detail: Detail,
    classes: Classes,
    known: Integers,
    y: Labels,
    device: torch.device,
) -> Scene:
    """`known` and `y` are the whole graph's."""
    room = _MOST_VALUES
    if device.type == "cuda":
        room = min(room, devices.free_bytes(str(device)) // _BYTES_PER_VALUE)
    own = (graph.share.local(known), graph.share.own(y, known))
    return Scene(x, Relations(graph, detail), classes, *own, device, batcher(graph), room)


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
