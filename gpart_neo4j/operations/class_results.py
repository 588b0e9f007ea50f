"""What `classify` and `predict` say about the classes, and about ranking nodes by risk."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpart_neo4j.graph import Column, Floats, Matrix
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.answers import AnswerResult, Answers
from gpart_neo4j.operations.config.features import ClassKeys, ProbabilityKeys
from gpart_neo4j.operations.core.operation import OutputColumn

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.classification.classifier import Classifier
    from gpart_neo4j.report.figures import Figure


class ClassResult(AnswerResult):
    """The fields of every result that can give each node a class."""

    classes: list[Any] = []  # noqa: RUF012  pydantic copies a default.
    """The classes that the model knows, in the order of `predictedProbabilities`."""
    positive_class: Any = None
    """The class that was named or, of two classes, the rarer."""
    threshold: float | None = None
    """With two classes, a node gets the positive class if its probability is above this."""


class ClassAnswers(Answers["Classifier", ProbabilityKeys]):
    kind = "classifier"
    columns = (
        OutputColumn("predictedClass", Any, "write_property"),
        OutputColumn("predictedProbability", Any, "predicted_probability_property"),
        OutputColumn("predictedProbabilities", list[float], "predicted_probabilities_property"),
    )
    own_keys = ClassKeys

    def decode(self, saved: SavedModel) -> "Classifier":
        from gpart_neo4j.learning.serialization.file_format import CODEC
        from gpart_neo4j.learning.tasks.classification.classifier import Classifier

        classifier = CODEC.decode(Classifier, saved.architecture, saved.arrays)
        if classifier.relationships is not None:
            return classifier
        # Format 1 has these in its description only.
        labels = saved.description.get("configuration", {}).get("targetNodeLabels")
        return replace(
            classifier,
            spec=replace(classifier.spec, target_node_labels=labels or ()),
            validation_accuracy=saved.description.get("accuracy", {}).get("validation"),
        )

    def fields(self, model: "Classifier", keys: ProbabilityKeys) -> dict[str, Any]:
        return _fields(model.reporting(keys.positive_class))

    def node_properties(
        self, model: "Classifier", estimates: Matrix, keys: ProbabilityKeys
    ) -> dict[str, Column]:
        return model.reporting(keys.positive_class).answer(estimates, keys.wants_all_classes)

    def figures(self, rows: Mapping[str, Column], certainty: Floats) -> "Iterator[Figure]":
        from gpart_neo4j.report import classifiers

        return classifiers.from_answers(rows, certainty)


CLASSES = ClassAnswers()


def _fields(classifier: "Classifier") -> dict[str, Any]:
    """The values of `ClassResult`'s fields."""
    values, positive = classifier.classes.values, classifier.positive_or_rarer
    target, notes = classifier.spec.target_property, []
    if classifier.spec.one_hot:
        notes.append(f"{target!r} is one-hot, so a class is the position of a 1, counted from 0.")
    fields = {"target_property": target, "classes": list(values), "notes": notes}
    if positive is None:
        return fields
    name = repr(values[positive])
    if classifier.positive is not None:
        notes.append(f"predictedProbability is that of {name}. To rank, sort by it, descending.")
    elif classifier.has_rare_class:
        notes.append(
            "predictedProbability is that of the predicted class, so its highest values are the "
            f"safest nodes. To rank by risk, pass `positive_class` {name} to classify or predict."
        )
    return fields | {
        "positive_class": values[positive],
        "threshold": classifier.ensemble.decision.threshold_of(positive),
    }
