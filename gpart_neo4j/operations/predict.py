"""`predict`: apply a saved classifier."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic.alias_generators import to_camel

from gpart_neo4j import devices
from gpart_neo4j.catalog import SavedModel
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph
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


class PredictConfig(RunKeys, SubgraphKeys, PredictionKeys):
    """Label nodes with a saved classifier. By default, select them as its training did."""

    model_name: ModelName
    """The classifier that classify saved."""
    target_node_labels: Names = None
    """The nodes to label. Default: those with the labels that the model was trained on."""


class PredictResult(NodeResult):
    classes: list[Any]
    """The classes that the model knows."""


def predict(context: Context, config: PredictConfig) -> PredictResult:
    device_name = devices.resolve(config.device)
    classifier, config, request = _prepare(context, config)
    features = list(classifier.encoding.properties)

    def compute(graph: Graph) -> Outcome:
        if features and graph.properties.keys().isdisjoint(features):
            raise UsageError(
                f"no selected node has the model's features: {', '.join(map(repr, features))}."
            )
        with devices.using(device_name, config.concurrency) as device:
            probability = classifier.probabilities(graph, device)
        answer = classifier.answer(probability[graph.answered()])
        fields = {"classes": list(classifier.classes.values)}
        return Outcome(fields, answer, device_name, {"device": device_name})

    destination = config.prediction_destination("predict")
    return execute(context, config, PredictResult, compute, request, destination)


def estimate_predict(context: Context, config: PredictConfig) -> Estimate:
    size = context.store.measure(_prepare(context, config)[2])
    return estimate(size, Footprint(600e6, 12_000, 100, 20), Footprint(500e6, 8_000, 50, 8))


def _prepare(
    context: Context, config: PredictConfig
) -> tuple["Classifier", PredictConfig, Request]:
    from gpart_neo4j.classification import saving

    saved = models.load(context.store, config.model_name, "classifier")
    classifier = saving.from_arrays(saved.arrays, saved.architecture)
    for name in classifier.encoding.text_models:
        context.permissions.require_text_model(name)
    config = _selecting_as_trained(config, saved, context.store.has_labels)
    task = classifier.task
    names = [*classifier.encoding.properties, task.target_property, task.split_property]
    request = replace(
        config.request(with_types=True),
        optional_properties=tuple(filter(None, names)),
        focus=Focus(tuple(config.target_node_labels or ()), ""),
    )
    return classifier, config, request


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
