"""From a partly labelled graph to a classifier, and from a classifier to answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.graph import Column, Floats, Indices, Integers, Matrix, columns
from gpart_neo4j.learning import ablation, auto, requirements
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate, Ensemble
from gpart_neo4j.learning.requirements import (
    ALL_RELATIONSHIPS,
    PROPERTY,
    EncodedGraph,
    Input,
    Requirement,
)
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.nn.network_size import MAX_BATCH_VALUES
from gpart_neo4j.nn.relations import EdgeSchema, Relations
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.runtime import devices, progress

# A value in a batch has its gradient, and the copies that normalisation and dropout keep.
_BYTES_PER_VALUE = 32
_NETWORKS_ON_TRIAL = 2
_MIN_KNOWN_TO_JUDGE = 20
_MAX_ACCURACY_DROP = 0.05


@dataclass(frozen=True)
class Plan:
    """How to train."""

    method: str = "auto"
    quality: str = "balanced"
    paper: bool = False
    metric: str | None = None
    positive_class: Any = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Hyperparameters` that the user set."""
    part: Indices | None = None
    """The batches to train on, if the user gave them."""
    num_parts: int | None = None
    """Or how many to cut."""
    is_kept: bool = True
    """Whether the classifier will serve other graphs, and so must learn which inputs it needs."""


@dataclass(frozen=True)
class Classifier:
    task: TaskSpec
    classes: Classes
    positive: int | None
    """The class whose probability is reported, if the user named one."""
    encoding: FeatureEncoding
    schema: EdgeSchema
    ensemble: Ensemble
    masking: Masking
    requirements: Sequence[Requirement] | None = None
    """`None` where they were not measured, as in format 1."""
    validation_accuracy: float | None = None

    def probabilities(self, graph: LocalGraph, device: torch.device) -> Matrix:
        """For any graph that has the inputs that matter. Its known classes are inputs too."""
        graph = self.masking(self.task.keyed(graph))
        gone = self.missing_inputs(graph)
        x = self.encoding(graph, str(device))
        encoded = EncodedGraph(graph, self.encoding, x, self.task.target_node_labels)
        if broken := [own for own in self._needed(gone) if encoded.breaks(own, gone)]:
            raise requirements.refusal([one for own in broken for one in own.inputs])
        known, y = self.known(graph)
        data = _data(graph, x, self.schema, self.classes, known, y, self.task.seed, device)
        probability = self.ensemble.probabilities(self.ensemble.opinions(data))
        if self.requirements is not None:
            needed = [one for own in self.requirements for one in own.inputs]
            gone = [i for i in needed if replace(i, label=None) in gone or encoded.is_constant(i)]
        if gone and data.total_nodes >= requirements.MIN_NODES:
            self._require_accuracy(data, probability, gone)
        return probability

    def known(self, graph: LocalGraph) -> tuple[Integers, Labels]:
        """The nodes of all ranks whose classes are inputs to the answers, and those classes."""
        all_nodes = self.task.all_nodes(graph)
        nodes = self.task.known(all_nodes)
        y = self.classes.encode(self.task.target(all_nodes)[nodes])
        usable = slice(None) if self.classes.multi_label else y >= 0
        return nodes[usable], y[usable]

    def unknown_classes(self, graph: LocalGraph) -> list[Any]:
        """The classes that target nodes have now, and that training did not meet."""
        all_nodes = self.task.all_nodes(graph)
        held = self.task.target(all_nodes)[self.task.known(all_nodes)].tolist()
        found = {columns.identity(item): item for value in held for item in columns.items(value)}
        known = {*map(columns.identity, self.classes.values)}
        return [item for identity, item in found.items() if identity not in known]

    def missing_inputs(self, graph: LocalGraph) -> list[Input]:
        """What training had, and no node of this masked graph has."""
        inputs = requirements.inputs_of(self.encoding, self.schema.types)
        if graph.labels.keys().isdisjoint(self.task.target_node_labels):
            # In a graph that names its labels otherwise, there is no telling which are gone.
            inputs = [one for one in inputs if one.kind != requirements.LABEL]
        if self.ensemble.members[0].inputs.profile_mean[0] > 0:
            inputs.append(ALL_RELATIONSHIPS)
        return requirements.missing_from(graph, inputs)

    def _needed(self, gone: Sequence[Input]) -> Sequence[Requirement]:
        """Where nothing says what matters, all the properties or all the relationships must."""
        if self.requirements is not None:
            return self.requirements
        properties = [Input(PROPERTY, name) for name in self.encoding.properties]
        groups = (properties, [ALL_RELATIONSHIPS])
        return [Requirement(group, 1) for group in groups if group and {*group} <= {*gone}]

    def _require_accuracy(
        self, data: TrainingData, probability: Matrix, gone: Sequence[Input]
    ) -> None:
        """Where no requirement decides, judge by the lost columns and by the known nodes."""
        names = {one.name for one in gone if one.kind == PROPERTY}
        lost = sum(span.stop - span.start for span in map(self.encoding.columns_of, names))
        is_harmed = 2 * lost > data.x.shape[1]
        if self.validation_accuracy is not None and data.total_known >= _MIN_KNOWN_TO_JUDGE:
            right = self.ensemble.decision(probability[data.known]) == data.y
            hits = data.comm.sum(int((right if right.ndim == 1 else right.all(axis=1)).sum()))
            usual, count = self.validation_accuracy, data.total_known
            slack = (
                0 if is_harmed else _MAX_ACCURACY_DROP + 2 * (usual * (1 - usual) / count) ** 0.5
            )
            is_harmed = hits / count < usual - slack
        if is_harmed:
            raise requirements.refusal(gone)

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
    """What `Classifier.probabilities` gives for the training graph."""
    metric: str
    scores: dict[str, dict[str, Any]]
    """For each of train, validation and test that has nodes."""
    candidates: list[Candidate]
    judged: metrics.Judged
    """The test nodes or, where there are none, the last set that has some."""
    relationship_types: list[str]
    left_out: screen.Reasons


def fit(graph: LocalGraph, task: TaskSpec, plan: Plan, device: torch.device) -> Fitted:
    """The test nodes' labels have no part in training, in any choice, or in a score's inputs."""
    ownership, all_nodes = graph.ownership, task.all_nodes(graph)
    sets, target = task.checked_split(all_nodes), task.target(all_nodes)
    classes = Classes.of(target[sets.train], task.target_property)
    named = None if plan.positive_class is None else classes.position(plan.positive_class)
    y = classes.encode(target[sets.train])
    positive = _rarer(y, classes) if named is None else named
    metric = metrics.choose(plan.metric, y, classes)
    # With too few labels to spare any, the training nodes must judge themselves.
    judges = sets.validation if len(sets.validation) else sets.train
    validation = Validation(judges, classes.encode(target[judges]), metric, positive, ownership)

    with progress.stage("Encoding features"):
        screened = screen.screen(graph, task, sets)
        graph = screened.masking(graph)
        encoding, left_out = screen.fit_encoding(graph, screened, sets, task.text_model)
        x = encoding(graph, str(device))
    schema = EdgeSchema.of(graph)
    data = _data(graph, x, schema, classes, sets.train, y, task.seed, device)
    data = replace(data, part=data.partitioner(plan.num_parts) if plan.num_parts else plan.part)
    held_out = ownership.local_index(sets.validation)
    propagates = plan.method == "auto" and auto.labels_are_near(data, held_out)
    if plan.method == "auto":
        recipes = auto.automatic(plan.quality, data, propagates, plan.overrides)
    else:
        recipes = [auto.single(plan.method, plan.paper, data, plan.overrides)]
    ensemble, opinions, candidates = Ensemble.fit(data, recipes, propagates, validation, task.seed)

    scores, probability = {}, ensemble.probabilities(opinions)
    for name, nodes in sets._asdict().items():
        if len(nodes):
            given = ownership.all_gather(probability[ownership.local_index(nodes)], nodes)
            judged = metrics.Judged(
                name, classes.encode(target[nodes]), ensemble.decision(given), given
            )
            scores[name] = metrics.report(classes, *judged[1:], positive, y)
    task = replace(task, target_node_labels=graph.target_labels)
    classifier = Classifier(task, classes, named, encoding, schema, ensemble, screened.masking)
    if plan.is_kept:
        classifier = replace(
            classifier,
            requirements=_requirements(classifier, graph, data, validation),
            validation_accuracy=scores.get("validation", {}).get("accuracy"),
        )
    data = replace(data, **_own_labels(graph, *classifier.known(graph), task.seed))
    probability = ensemble.probabilities(ensemble.opinions(data, earlier=opinions))
    types = graph.used_types()
    return Fitted(classifier, probability, metric, scores, candidates, judged, types, left_out)


@progress.stage("Finding the inputs that matter")
def _requirements(
    classifier: Classifier, graph: LocalGraph, data: TrainingData, validation: Validation
) -> list[Requirement]:
    """`data` has the training nodes' labels only."""
    encoding, ensemble = classifier.encoding, classifier.ensemble.strongest(_NETWORKS_ON_TRIAL)

    def without(inputs: Sequence[Input]) -> ablation.Ablation:
        properties = [(one.name, one.scope(graph)) for one in inputs if one.kind == PROPERTY]
        labels = [one.name for one in inputs if one.kind == requirements.LABEL]
        reduced = replace(data, x=encoding.without(data.x, properties, labels))
        if len(inputs) > len(properties):
            structure = ablation.without_relationships(graph, inputs)
            reduced = replace(reduced, relations=Relations(structure, classifier.schema))
        found = ensemble.opinions(reduced, held_out_only=True)
        logits = ensemble.logits([validation.pooled(opinion[validation.own]) for opinion in found])
        labels_per_node = logits.shape[1] if validation.multi_label else 1
        return ablation.Ablation(
            validation.losses(logits) / labels_per_node, validation.judge(logits)[1]
        )

    inputs = requirements.inputs_of(encoding, classifier.schema.types)
    encoded = EncodedGraph(graph, encoding, data.x, classifier.task.target_node_labels)
    return ablation.find_requirements(encoded, inputs, without)


def _data(
    graph: LocalGraph,
    x: Features,
    schema: EdgeSchema,
    classes: Classes,
    known: Integers,
    y: Labels,
    seed: int,
    device: torch.device,
) -> TrainingData:
    """`known` and `y` are the whole graph's."""
    memory_budget = MAX_BATCH_VALUES
    if device.type == "cuda":
        memory_budget = min(memory_budget, devices.free_bytes(str(device)) // _BYTES_PER_VALUE)
    return TrainingData(
        x,
        Relations(graph, schema),
        classes,
        **_own_labels(graph, known, y, seed),
        device=device,
        partitioner=batcher(graph),
        memory_budget=memory_budget,
    )


def _own_labels(graph: LocalGraph, known: Integers, y: Labels, seed: int) -> dict[str, Any]:
    """This rank's share of the known nodes, as fields of a `TrainingData`."""
    own = graph.ownership.local_index(known)
    return {
        "known": own,
        "y": graph.ownership.local_rows(y, known),
        "hashes": node_hashes(graph, seed)[own],
    }


def batcher(graph: LocalGraph) -> Callable[[int], Indices]:
    """Cuts the graph into batches, on one thread so that the same parts come out each time."""

    @cache
    def cut(num_parts: int) -> Indices:
        goal = Goal(num_parts, 0.1, np.ones(graph.num_nodes))
        return methods.partition(
            graph, goal, methods.PartitionOptions(quality="fast", device="cpu")
        ).part

    return cut


def _rarer(y: Labels, classes: Classes) -> int | None:
    if classes.multi_label or len(classes) != 2:
        return None
    return int(2 * y.sum() <= len(y))
