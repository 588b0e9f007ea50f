"""What `classify` and `predict` say about the classes, and about ranking nodes by risk."""

from typing import TYPE_CHECKING, Annotated, Any

from gpart_neo4j.operations.core.results import NodeResult, Printed

if TYPE_CHECKING:
    from gpart_neo4j.learning.tasks.classification.classifier import Classifier


class ClassResult(NodeResult):
    """The fields of every result that gives each node a class."""

    target_property: str
    """The property that the model learnt to predict."""
    classes: list[Any]
    """The classes that the model knows, in the order of `predictedProbabilities`."""
    positive_class: Any = None
    """The class that was named or, of two classes, the rarer."""
    threshold: float | None = None
    """With two classes, a node gets the positive class if its probability is above this."""
    notes: Annotated[list[str], Printed.AS_LINES] = []  # noqa: RUF012  pydantic copies a default.
    """Advice on reading the answers, such as how to rank nodes by a rare class."""


def class_fields(classifier: "Classifier") -> dict[str, Any]:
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
