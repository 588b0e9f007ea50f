"""Trains a classifier on a partly labelled graph, and scores it."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning import auto
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.options import Partitioner, TrainingOptions
from gpart_neo4j.learning.preparation import prepare
from gpart_neo4j.learning.requirements import drift
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.seen_nodes import SeenNodes
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, Labels, indicators
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.tasks.classification.ensemble import ClassifierEnsemble
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from gpart_neo4j.learning.tasks.classification.target_checks import settled
from gpart_neo4j.learning.tasks.classification.task import Classification
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.runtime import progress


@dataclass(frozen=True)
class FitResult:
    classifier: Classifier
    probability: Matrix
    """What `Classifier.predict` gives for the training graph."""
    metric: str
    scores: dict[str, dict[str, Any]]
    """For each of train, validation and test that has nodes."""
    candidates: list[Candidate]
    scored: metrics.ScoredNodes
    """The test nodes or, where there are none, the last set that has some."""
    relationship_types: list[str]
    left_out: screen.Reasons
    data: TrainingData
    """What the answers were computed from."""
    importance: list[dict[str, Any]]


def fit(
    graph: LocalGraph,
    spec: TaskSpec,
    options: TrainingOptions,
    partitioner: Partitioner,
    device: torch.device,
    metric: str | None = None,
    positive_class: Any = None,
) -> FitResult:
    """The test nodes' labels have no part in training, in any choice, or in a score's inputs."""
    all_nodes = spec.all_nodes(graph)
    spec = settled(spec, all_nodes)
    sets, target = spec.checked_split(all_nodes), spec.target(all_nodes)
    classes = Classes.of(target[sets.train], spec.target_property)
    named = None if positive_class is None else classes.position(positive_class)
    y = classes.encode(target[sets.train])
    positive = _rarer(y, classes) if named is None else named
    task = Classification(classes, metrics.choose(metric, y, classes), positive)
    # With too few labels to spare any, the training nodes must validate too.
    held_out = sets.validation if len(sets.validation) else sets.train
    validation = Validation(task, held_out, classes.encode(target[held_out]), graph.ownership)

    with progress.share(0.1):
        prepared = prepare(graph, spec, sets, y, validation, options, partitioner, device)
    trainer, data, periods = prepared.trainer, prepared.trainer.data, prepared.periods
    can_propagate = options.method == "auto" and len(sets.validation) > 0
    label_inputs = can_propagate and auto.labels_are_near(trainer)
    # Diffusion would carry later labels back in time.
    propagates = label_inputs and not periods
    with progress.share(0.7):
        plain = prepared.encoding.plain_columns
        search = auto.train_candidates(trainer, options, plain, label_inputs, spec.seed)
    with progress.share(0.05), progress.stage("Weighing the candidates"):
        ensemble, logits, candidates = ClassifierEnsemble.fit(task, trainer, search, propagates)

    classifier = Classifier(
        spec=replace(spec, target_node_labels=graph.target_labels),
        masking=prepared.masking,
        encoding=prepared.encoding,
        schema=data.schema,
        ensemble=ensemble,
        classes=classes,
        positive=named,
        relationships=drift.statistics_of(data.graph),
        timeline=periods.timeline if periods else None,
        seen=SeenNodes.of(all_nodes, sets.seen),
    )
    scores, probability = {}, ensemble.probabilities(logits)
    if periods:
        # The test nodes are scored as a later prediction would be: on the whole graph.
        data = classifier.data_of(
            classifier.read(graph, device, spec.relationship_types), sets.seen
        )
        logits = ensemble.candidate_outputs(data, trainer.budget)
        probability = periods.as_of_each_period(probability, ensemble.probabilities(logits))
    for name, nodes in sets._asdict().items():
        if len(nodes):
            own = graph.values_at(probability, nodes)
            truth = classes.encode(target[nodes])
            scored = metrics.ScoredNodes(name, truth, ensemble.decision(own), own)
            scores[name] = metrics.report(classes, scored, positive, y)
            if name == "validation":
                both = (indicators(own, len(classes)) for own in (truth, scored.decided))
                classifier = replace(
                    classifier,
                    validation_accuracy=scores[name].get("accuracy"),
                    validation_informedness=Informedness.of(*both),
                )
    classifier, importance = classifier.measure_inputs(
        trainer.data,
        trainer.validation,
        trainer.budget,
        options.ablation_passes,
        options.deadline.share(0.5).is_late,
    )
    # The scores saw only the training labels. The answers also see those of validation.
    data = replace(data, known=classifier.known_labels(data.graph))
    probability = ensemble.probabilities(ensemble.candidate_outputs(data, trainer.budget, logits))
    later_classes = classifier.new_classes(graph) if periods else {}
    return FitResult(
        classifier,
        probability,
        task.metric,
        scores,
        candidates,
        scored,
        prepared.graph.used_types(),
        [
            *prepared.left_out,
            *search.left_out(),
            *classifier.unused_weights().items(),
            *later_classes.items(),
        ],
        data,
        importance,
    )


def _rarer(y: Labels, classes: Classes) -> int | None:
    """Of two classes, the one with fewer training nodes."""
    if classes.multi_label or len(classes) != 2:
        return None
    return int(2 * y.sum() <= len(y))
