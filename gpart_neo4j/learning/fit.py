"""Trains a model on a partly labelled graph, and scores it, whatever the kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict

import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.graph import Column, Integers, Mask, Matrix
from gpart_neo4j.learning import auto
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.options import Partitioner, TrainingOptions
from gpart_neo4j.learning.preparation import prepare
from gpart_neo4j.learning.requirements import drift
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.search import Search
from gpart_neo4j.learning.seen_nodes import SeenNodes
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.supervised import SupervisedModel
from gpart_neo4j.learning.task import SupervisedTask
from gpart_neo4j.learning.timeline import Timeline
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.nn.relations import EdgeSchema
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import Deadline

_TUNING_TIME = 0.2


class ScoredSet(NamedTuple):
    """The training, validation or test nodes, and what the model made of them."""

    name: str
    truth: Column
    estimates: Matrix


class ModelFields(TypedDict):
    """The fields of a `NodeModel` that are the same for every kind of target."""

    spec: TaskSpec
    masking: Masking
    encoding: FeatureEncoding
    schema: EdgeSchema
    relationships: drift.Statistics
    timeline: Timeline | None
    seen: SeenNodes


class Learner[Model: SupervisedModel](ABC):
    """The steps of `fit` that depend on the kind of target. It is made for one training set."""

    task: SupervisedTask

    def tuned(self, trainer: Trainer, plain: Mask, deadline: Deadline) -> Trainer:
        """Collective. The trainer with whatever validation decides before any candidate trains."""
        return trainer

    @abstractmethod
    def model(
        self, trainer: Trainer, search: Search, propagates: bool, fields: ModelFields
    ) -> tuple[Model, list[Matrix], list[Candidate]]:
        """Collective. Weigh and calibrate the candidates on validation.

        Also returns the outputs of the candidates that stay, and a record of all.
        """

    @abstractmethod
    def scores(self, model: Model, scored: ScoredSet) -> dict[str, Any]:
        """An entry for a result's `metrics`."""

    @abstractmethod
    def validated(self, model: Model, scored: ScoredSet) -> Model:
        """The model with its validation score, by which it later tells that it no longer fits."""


class TargetKind[Model: SupervisedModel](NamedTuple):
    """A kind of target, such as a class or a number."""

    settled: Callable[[TaskSpec, LocalGraph], TaskSpec]
    """From a spec and all the nodes to the spec that reads their targets, or an error."""
    learner: Callable[[TaskSpec, Column, Integers], Learner[Model]]
    """From that spec, the training nodes' targets, and those nodes."""


@dataclass(frozen=True)
class FitResult[Model: SupervisedModel]:
    model: Model
    estimates: Matrix
    """What the model's `predict` gives for the training graph."""
    metric: str
    scores: dict[str, dict[str, Any]]
    """For each of train, validation and test that has nodes."""
    candidates: list[Candidate]
    scored: ScoredSet
    """The test nodes or, where there are none, the last set that has some."""
    relationship_types: list[str]
    left_out: screen.Reasons
    data: TrainingData
    """What the answers were computed from."""
    importance: list[dict[str, Any]]


def fit[Model: SupervisedModel](
    kind: TargetKind[Model],
    graph: LocalGraph,
    spec: TaskSpec,
    options: TrainingOptions,
    partitioner: Partitioner,
    device: torch.device,
) -> FitResult[Model]:
    """The test nodes' labels have no part in training, in any choice, or in a score's inputs."""
    all_nodes = spec.all_nodes(graph)
    spec = kind.settled(spec, all_nodes)
    sets, target = spec.checked_split(all_nodes), spec.target(all_nodes)
    learner = kind.learner(spec, target[sets.train], sets.train)
    task, y = learner.task, learner.task.encode(target[sets.train])
    # With too few labels to spare any, the training nodes must validate too.
    held_out = sets.validation if len(sets.validation) else sets.train
    validation = Validation(task, held_out, task.encode(target[held_out]), graph.ownership)

    with progress.share(0.1):
        prepared = prepare(graph, spec, sets, y, validation, options, partitioner, device)
    periods, plain = prepared.periods, prepared.encoding.plain_columns
    with progress.share(0.05):
        trainer = learner.tuned(prepared.trainer, plain, options.deadline.share(_TUNING_TIME))
    data, budget = trainer.data, trainer.budget
    can_propagate = options.method == "auto" and len(sets.validation) > 0
    label_inputs = can_propagate and auto.labels_are_near(trainer)
    # Diffusion would carry later labels back in time.
    propagates = label_inputs and not periods
    with progress.share(0.65):
        search = auto.train_candidates(trainer, options, plain, label_inputs, spec.seed)
    fields = ModelFields(
        spec=replace(spec, target_node_labels=graph.target_labels),
        masking=prepared.masking,
        encoding=prepared.encoding,
        schema=data.schema,
        relationships=drift.statistics_of(data.graph),
        timeline=periods.timeline if periods else None,
        seen=SeenNodes.of(all_nodes, sets.seen),
    )
    with progress.share(0.05), progress.stage("Weighing the candidates"):
        model, outputs, candidates = learner.model(trainer, search, propagates, fields)

    scores, estimates = {}, model.estimates(data, budget, outputs)
    if periods:
        # The test nodes are scored as a later prediction would be: on the whole graph.
        data = model.data_of(model.read(graph, device, spec.relationship_types), sets.seen)
        outputs = model.ensemble.candidate_outputs(data, budget)
        estimates = periods.as_of_each_period(estimates, model.estimates(data, budget, outputs))
    for name, nodes in sets._asdict().items():
        if len(nodes):
            scored = ScoredSet(name, target[nodes], graph.values_at(estimates, nodes))
            scores[name] = learner.scores(model, scored)
            model = learner.validated(model, scored) if name == "validation" else model
    model, importance = model.measure_inputs(
        trainer.data,
        trainer.validation,
        budget,
        options.ablation_passes,
        options.deadline.share(0.5).is_late,
    )
    # The scores saw only the training labels. The answers also see those of validation.
    data = replace(data, known=model.known_labels(data.graph))
    outputs = model.ensemble.candidate_outputs(data, budget, outputs)
    later_targets = model.unusable_targets(graph) if periods else {}
    return FitResult(
        model,
        model.estimates(data, budget, outputs),
        task.metric,
        scores,
        candidates,
        scored,
        prepared.graph.used_types(),
        [
            *prepared.left_out,
            *search.left_out(),
            *model.unused_weights().items(),
            *later_targets.items(),
        ],
        data,
        importance,
    )
