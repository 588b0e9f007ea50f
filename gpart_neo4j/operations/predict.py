"""`predict`: apply a saved classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic.alias_generators import to_camel

from gpart_neo4j import devices
from gpart_neo4j.catalog import SavedModel
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph, Matrix
from gpart_neo4j.operations import footprints, models
from gpart_neo4j.operations.base import Context, NodeResult, Operation, Outcome, execute
from gpart_neo4j.operations.estimates import Estimate
from gpart_neo4j.operations.feature_keys import PredictionKeys
from gpart_neo4j.operations.keys import ModelName, Name, Names, RunKeys, SubgraphKeys
from gpart_neo4j.stores.base import Focus, Request

if TYPE_CHECKING:
    from gpart_neo4j.classification.classifier import Classifier
    from gpart_neo4j.report.figures import Figure

_NODE_KEYS = ("node_labels", "node_query", "target_node_labels")
_RELATIONSHIP_KEYS = ("relationship_types", "relationship_query", "relationship_weight_property")


class SelectionKeys(SubgraphKeys):
    target_node_labels: Names = None
    """The nodes to label. Default: those with the labels that the model was trained on."""


class PredictConfig(RunKeys, SelectionKeys, PredictionKeys):
    """Label nodes with a saved classifier. By default, select them as its training did."""

    model_name: ModelName
    """The classifier that classify saved."""
    partition_property: Name | None = None
    """Under torchrun, the property whose parts the ranks share out. Default: the training's."""


class PredictResult(NodeResult):
    classes: list[Any]
    """The classes that the model knows."""


def predict(context: Context, config: PredictConfig) -> PredictResult:
    device_name = devices.resolve(config.device)
    saved = models.load(context.store, config.model_name, "classifier")
    config = _selecting_as_trained(config, saved, context.store.has_labels)
    classifier, request = prepare(context, config, saved)

    def compute(graph: Graph) -> Outcome:
        probability = apply(classifier, graph, device_name, config.concurrency)
        return Outcome(
            {"classes": list(classifier.classes.values)},
            classifier.answer(probability),
            device_name,
            {"device": device_name},
            model=saved.to_bytes(),
            figures=lambda rows: answer_figures(classifier, graph, probability, rows),
        )

    trained_on = saved.description.get("configuration", {}).get("partitionProperty")
    request = context.shared_out(request, config.partition_property or trained_on)
    destination = config.prediction_destination("predict")
    return execute(context, config, PredictResult, compute, request, destination)


def estimate_predict(context: Context, config: PredictConfig) -> Estimate:
    saved = models.load(context.store, config.model_name, "classifier")
    config = _selecting_as_trained(config, saved, context.store.has_labels)
    return context.estimate(prepare(context, config, saved)[1], footprints.predicting)


def prepare(
    context: Context, keys: SelectionKeys, saved: SavedModel
) -> tuple["Classifier", Request]:
    """The classifier, and what it needs to read."""
    from gpart_neo4j.classification import saving

    classifier = saving.from_arrays(saved.arrays, saved.architecture)
    for name in classifier.encoding.text_models:
        context.permissions.require_text_model(name)
    task = classifier.task
    names = [*classifier.encoding.properties, task.target_property, task.split_property]
    request = replace(
        keys.request(with_types=True),
        optional_properties=tuple(filter(None, names)),
        focus=Focus(tuple(keys.target_node_labels or ()), ""),
    )
    return classifier, context.limited(request, footprints.predicting)


def apply(classifier: "Classifier", graph: Graph, device_name: str, threads: int) -> Matrix:
    """The probabilities of the nodes that get an answer."""
    features = classifier.encoding.properties
    if features and graph.properties.keys().isdisjoint(features):
        names = ", ".join(map(repr, features))
        raise UsageError(f"no selected node has any of the model's features: {names}.")
    with devices.using(device_name, threads, graph.num_nodes) as device:
        return classifier.probabilities(graph, device)[graph.answered()]


def answer_figures(
    classifier: "Classifier", graph: Graph, probability: Matrix, rows: Mapping[str, Column]
) -> "Iterator[Figure]":
    from gpart_neo4j.report import classifiers

    return classifiers.from_answers(rows, graph.pooled_answers(classifier.certainty(probability)))


def _selecting_as_trained(
    config: PredictConfig, saved: SavedModel, has_labels: bool
) -> PredictConfig:
    """Select the nodes as training did, unless told otherwise, and likewise the relationships."""
    trained = saved.description.get("configuration", {})
    inherited: list[str] = []
    if has_labels:
        inherited += [] if config.changed("node_labels", "node_query") else _NODE_KEYS
        inherited += [] if config.changed(*_RELATIONSHIP_KEYS[:2]) else _RELATIONSHIP_KEYS[:2]
        targets = set(trained.get("targetNodeLabels", ()))
        if not config.node_labels or targets & set(config.node_labels):
            inherited.append("target_node_labels")
    if not config.relationship_query:
        inherited.append("relationship_weight_property")
    given = config.model_dump(exclude_none=True)
    return PredictConfig.parse({key: trained.get(to_camel(key)) for key in inherited} | given)


PREDICT = Operation("predict", PredictConfig, predict, estimate_predict, reports=True)
