"""The body of every operation that learns a node property and predicts it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Indices, columns
from gpart_neo4j.graph.outputs import ModelFile, Outputs
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.nn.methods import USER_NETWORK
from gpart_neo4j.operations import explanations, models, replacement
from gpart_neo4j.operations.answers import Answers
from gpart_neo4j.operations.config.training import SupervisedKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import Estimate, MemoryUsage
from gpart_neo4j.operations.core.execute import Existing, Outcome, execute
from gpart_neo4j.operations.core.key_order import in_key_order
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.batches import cut_into_batches
from gpart_neo4j.operations.cuts.ranks import split_across_ranks
from gpart_neo4j.operations.features import excluded, feature_request, task_spec
from gpart_neo4j.operations.training_results import TrainingResult
from gpart_neo4j.runtime import devices, progress
from gpart_neo4j.runtime.deadline import Deadline
from gpart_neo4j.stores.request import Request, Size

if TYPE_CHECKING:
    from gpart_neo4j.learning.comparison import Benchmark
    from gpart_neo4j.learning.fit import FitResult, TargetKind
    from gpart_neo4j.learning.supervised import SupervisedModel
    from gpart_neo4j.report.figures import Figure


class Training[Model: "SupervisedModel", Keys: SupervisedKeys](ABC):
    """Runs an operation that trains a node model. A subclass adds the kind of target."""

    answers: Answers[Model, Any]

    def __init__(self, operation: Operation[..., Any]) -> None:
        self._operation = operation

    @abstractmethod
    def target_kind(self, config: Keys) -> "TargetKind[Model]":
        """What `fit` is to learn."""

    @abstractmethod
    def description(self, fitted: "FitResult[Model]") -> dict[str, Any]:
        """What a saved model's description says about its target and its scores."""

    @abstractmethod
    def figures(self, fitted: "FitResult[Model]") -> "Iterator[Figure]":
        """A report's figures that compare the answers with the truth."""

    def resolved(self, fitted: "FitResult[Model]") -> dict[str, Any]:
        """The operation's own keys that training has filled in."""
        return {}

    def fields(self, fitted: "FitResult[Model]") -> dict[str, Any]:
        """The operation's own fields of its result."""
        return {}

    def estimate(self, context: Context, config: Keys) -> Estimate:
        return context.estimate(self._request(config), partial(_memory, config))

    def run[R: TrainingResult](self, context: Context, config: Keys, result_type: type[R]) -> R:
        deadline = Deadline(config.time_limit or math.inf)
        context.permissions.require_text_model(config.text_model)
        if config.time_property and context.comm.size > 1:
            raise UsageError(
                "training with a `time_property` needs one process. Run it without torchrun."
            )
        device_name = devices.resolve(config.device)
        if config.model_name:
            models.require_free(context.store, config.model_name, config.replace_model)
        replaced = replacement.load_replaced(context, config.model_name, self.answers.kind)
        benchmarks: list[Benchmark] = []
        for_training = deadline.share(1 - replacement.TIME_SHARE) if replaced else deadline

        def compute(graph: LocalGraph, existing: Existing) -> Outcome:
            from gpart_neo4j.learning.comparison import Benchmark
            from gpart_neo4j.learning.fit import fit

            options = replace(
                _options(config), part=_given_batches(graph, config), deadline=for_training
            )
            progress.end_within(deadline.seconds_left)
            spec = task_spec(config, config.random_seed, config.partition_property)
            kind = self.target_kind(config)
            with (
                progress.share(0.3 if config.explain else 1),
                devices.using(device_name, config.concurrency, graph.num_nodes) as device,
            ):
                fitted = fit(kind, graph, spec, options, cut_into_batches, device)
            if replaced:
                benchmarks.append(Benchmark.of(fitted, graph))
            return self._outcome(fitted, graph, config, device_name)

        request = split_across_ranks(context, self._request(config), config.partition_property)
        request = context.with_memory_budget(request, partial(_memory, config))
        request = explanations.requested(request, context, config)
        destination = self._operation.destination(config)
        ordered = in_key_order(compute, config.concurrency)
        result = execute(context, config, result_type, ordered, request, destination)
        if replaced is None:
            return result
        compared = replacement.compare(context, config, replaced, benchmarks[0], deadline)
        return result.model_copy(update={"replaced_model": compared})

    def _outcome(
        self, fitted: "FitResult[Model]", graph: LocalGraph, config: Keys, device_name: str
    ) -> Outcome:
        model, estimates = fitted.model, fitted.estimates[graph.target_mask]
        fields = self.answers.fields(model, config) | _fields(fitted) | self.fields(fitted)
        # Naming a property would bring back what was left out of it.
        is_partial = model.encoding.properties.keys() & dict(fitted.left_out)
        features = None if is_partial else fields["feature_properties"]
        resolved = self.resolved(fitted) | {
            "method": config.resolved_method,
            "device": device_name,
            "feature_properties": features or config.feature_properties,
            "target_node_labels": graph.target_labels or None,
        }
        file = None
        if config.model_name or self._written(config):
            content = self._saved(fitted, config.model_copy(update=resolved)).to_bytes()
            file = ModelFile(content, config.model_name, config.replace_model)

        def figures(rows: Mapping[str, Column]) -> "Iterator[Figure]":
            yield from self.figures(fitted)
            yield from self.answers.figures(rows, graph.gather_targets(model.certainty(estimates)))

        outcome = Outcome(
            fields | {"model_name": config.model_name},
            Outputs(self.answers.node_properties(model, estimates, config), file),
            device_name,
            resolved,
            figures=figures,
            left_out=_left_out(fitted, config, self._written(config)),
        )
        if not config.explain:
            return outcome
        return explanations.added(outcome, model, fitted.data, estimates, config.concurrency)

    def _written(self, config: Keys) -> list[str]:
        return list(self._operation.written_properties(config).values())

    def _request(self, config: Keys) -> Request:
        return feature_request(config, config.partition_property, unread=self._written(config))

    def _saved(self, fitted: "FitResult[Model]", config: Keys) -> SavedModel:
        from gpart_neo4j.learning.serialization.file_format import CODEC

        model = fitted.model
        description = self.description(fitted) | {
            "featureProperties": list(model.encoding.properties),
            "relationshipProperties": model.encoding.relationship_properties,
            "textModel": config.text_model,
            "needsNetwork": model.needs_factory,
            "trainedAt": datetime.now(UTC).isoformat(timespec="seconds"),
            "configuration": config.model_dump(mode="json", by_alias=True, exclude_defaults=True),
        }
        return SavedModel(self.answers.kind, description, *CODEC.encode(model))


def _options(config: SupervisedKeys) -> TrainingOptions:
    return TrainingOptions(
        method=USER_NETWORK if config.network else config.resolved_method,
        quality=config.quality,
        paper=bool(config.preset),
        overrides=config.overrides("scales", "dropout") | {"factory": config.network},
        num_parts=config.parts,
        embeds=config.structural_embedding,
    )


def _memory(config: SupervisedKeys, size: Size) -> MemoryUsage:
    if config.time_property:  # Training holds two snapshots, each at most the whole graph.
        size = replace(size, nodes=2 * size.nodes, relationships=2 * size.relationships)
    return footprints.training(size, _options(config))


def _given_batches(graph: LocalGraph, config: SupervisedKeys) -> Indices | None:
    name = config.partition_property
    return columns.as_parts(graph.properties[name], name) if name else None


def _left_out(
    fitted: "FitResult[Any]", config: SupervisedKeys, written: list[str]
) -> list[LeftOut]:
    reasons = excluded(config)
    if config.feature_properties is None:
        reasons += [(name, "this run writes it, so it was not read") for name in written]
    if (name := config.partition_property) and name not in (config.feature_properties or ()):
        reasons.append((name, "it holds the parts to train on"))
    if fitted.model.requirements is None:
        reasons.append(("importance", "the time limit left no time to measure it"))
    return [LeftOut(name=name, reason=reason) for name, reason in [*reasons, *fitted.left_out]]


def _fields(fitted: "FitResult[Any]") -> dict[str, Any]:
    return {
        "feature_properties": list(fitted.model.encoding.properties),
        "relationship_properties": fitted.model.encoding.relationship_properties,
        "relationship_types": fitted.relationship_types,
        "metric": fitted.metric,
        "metrics": fitted.scores,
        "candidates": [vars(candidate) for candidate in fitted.candidates],
        "importance": fitted.importance,
        "history": [
            {"candidate": number, **vars(check)}
            for number, candidate in enumerate(fitted.candidates)
            for check in candidate.history
        ],
    }
