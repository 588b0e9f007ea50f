"""`predict`: apply a saved classifier."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic.alias_generators import to_camel

from gpart_neo4j import devices
from gpart_neo4j.catalog import SavedModel
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph
from gpart_neo4j.operations import models
from gpart_neo4j.operations.base import Context, NodeResult, Operation, Outcome, execute
from gpart_neo4j.operations.estimates import Estimate, Footprint, estimate
from gpart_neo4j.operations.feature_keys import PredictionKeys
from gpart_neo4j.operations.keys import ModelName, Names, RunKeys, SubgraphKeys
from gpart_neo4j.stores.base import Focus, Request

if TYPE_CHECKING:
    from gpart_neo4j.classification.classifier import Classifier

_NODE_KEYS = ("node_labels", "node_query", "target_node_labels")
_RELATIONSHIP_KEYS = ("relationship_types", "relationship_query", "relationship_weight_property")


class SelectionKeys(SubgraphKeys):
    target_node_labels: Names = None
    """The nodes to label. Default: those with the labels that the model was trained on."""


class PredictConfig(RunKeys, SelectionKeys, PredictionKeys):
    """Label nodes with a saved classifier. By default, select them as its training did."""

    model_name: ModelName
    """The classifier that classify saved."""


class PredictResult(NodeResult):
    classes: list[Any]
    """The classes that the model knows."""


def predict(context: Context, config: PredictConfig) -> PredictResult:
    device_name = devices.resolve(config.device)
    saved = models.load(context.store, config.model_name, "classifier")
    config = _selecting_as_trained(config, saved, context.store.has_labels)
    classifier, request = prepare(context, config, saved)

    def compute(graph: Graph) -> Outcome:
        answer = apply(classifier, graph, device_name, config.concurrency)
        fields = {"classes": list(classifier.classes.values)}
        return Outcome(fields, answer, device_name, {"device": device_name}, model=saved.to_bytes())

    destination = config.prediction_destination("predict")
    return execute(context, config, PredictResult, compute, request, destination)


def estimate_predict(context: Context, config: PredictConfig) -> Estimate:
    saved = models.load(context.store, config.model_name, "classifier")
    config = _selecting_as_trained(config, saved, context.store.has_labels)
    size = context.store.measure(prepare(context, config, saved)[1])
    return estimate(size, Footprint(600e6, 12_000, 100, 20), Footprint(500e6, 8_000, 50, 8))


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
    return classifier, replace(
        keys.request(with_types=True),
        optional_properties=tuple(filter(None, names)),
        focus=Focus(tuple(keys.target_node_labels or ()), ""),
    )


def apply(
    classifier: "Classifier", graph: Graph, device_name: str, threads: int
) -> dict[str, Column]:
    features = classifier.encoding.properties
    if features and graph.properties.keys().isdisjoint(features):
        names = ", ".join(map(repr, features))
        raise UsageError(f"no selected node has any of the model's features: {names}.")
    with devices.using(device_name, threads, graph.num_nodes) as device:
        probability = classifier.probabilities(graph, device)
    return classifier.answer(probability[graph.answered()])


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


PREDICT = Operation("predict", PredictConfig, predict, estimate_predict)
