"""From a property graph and its split to a `Trainer`: the steps that every task begins with."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking
from gpart_neo4j.learning.data import KnownLabels, TrainingData
from gpart_neo4j.learning.inputs.batching import Parts
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.options import Partitioner, TrainingOptions
from gpart_neo4j.learning.periods import Periods
from gpart_neo4j.learning.requirements import completeness
from gpart_neo4j.learning.screening import screen
from gpart_neo4j.learning.screening.usefulness import without_useless_tokens
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import Split
from gpart_neo4j.learning.task import Targets
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.nn.methods import METHODS
from gpart_neo4j.nn.relations import EdgeSchema
from gpart_neo4j.runtime import progress


class Prepared(NamedTuple):
    graph: LocalGraph
    """The graph without what `masking` hides."""
    masking: Masking
    encoding: FeatureEncoding
    left_out: screen.Reasons
    trainer: Trainer
    periods: Periods | None
    """With a time property. `graph` and the trainer's data are then its two snapshots."""


def prepare(
    graph: LocalGraph,
    spec: TaskSpec,
    sets: Split,
    train_y: Targets,
    validation: Validation,
    options: TrainingOptions,
    partitioner: Partitioner,
    device: torch.device,
) -> Prepared:
    """Leave out keys and leaks, encode the rest, and give the trainer the training labels only."""
    periods = Periods(graph, spec, sets, spec.time_property) if spec.time_property else None
    if periods:
        graph, sets = periods.training_graph, periods.training_sets
    with progress.stage("Encoding features"):
        screened = screen.screen(graph, spec, sets)
        screened = periods.without_later_leaks(screened) if periods else screened
        graph = screened.masking(graph)
        encoding, left_out = screen.fit_encoding(graph, screened, sets, spec.text_model)
        schema = EdgeSchema.of(graph)
        if periods:
            graph, encoding = screened.masking(periods.graph()), periods.with_phases(encoding)
            left_out = periods.left_out(left_out, encoding)
        x = encoding(graph, str(device))
        left_out += completeness.unreadable(encoding, graph, x).items()
    if method := METHODS.get(options.method):
        schema = replace(schema, separate_types=method.separate_types)
    known = KnownLabels.of(validation.task, graph, sets.train, train_y, spec.seed)
    data = TrainingData.of(validation.task, graph, x, schema, known)
    part = options.part
    if periods:
        data, validation = periods.in_time_order(data), periods.renumbered(validation)
        part = None if part is None else periods.parts(part)
    if spec.feature_properties is None:
        with progress.stage("Screening inputs"):
            narrowed, useless = without_useless_tokens(encoding, data, validation)
            if narrowed is not encoding:
                encoding, left_out = narrowed, left_out + useless
                data = replace(data, x=encoding(graph, str(device)))
    cut = cache(partial(partitioner, graph))
    parts = Parts(cut, cut(options.num_parts) if options.num_parts else part)
    trainer = Trainer(data, validation, DeviceBudget.of(device), parts)
    return Prepared(graph, screened.masking, encoding, left_out, trainer, periods)
