"""The keys that choose the target and the features, for a classifier or an export to PyG."""

from itertools import combinations
from typing import Annotated, Self

from pydantic import model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config, Role
from gpart_neo4j.operations.config.common import (
    AnswerKeys,
    Name,
    NamesOrAll,
    NamesOrNone,
    OutputProperty,
    PropertyName,
    PropertyNames,
    SubgraphKeys,
    Values,
)


class FeatureKeys(SubgraphKeys):
    """The keys that say what to predict, and which properties to learn from."""

    target_property: PropertyName = None
    """Reads each node's known class from this property. A node without it is unlabelled."""
    missing_values: Annotated[Values, Role.VALUES] = None
    """Counts a node as unlabelled if its target is one of these values, such as -1. With [], every
    value counts."""
    target_node_labels: NamesOrAll = None
    """Predicts and scores only the nodes with these labels. The other selected nodes still serve as
    input. By default, these are the labels whose nodes have the target property."""
    feature_properties: Annotated[NamesOrAll, Role.READS] = None
    """Learns from these node properties. By default, gpart uses every property that can help, and
    the result lists those that it used and those that it left out."""
    exclude_properties: PropertyNames = None
    """Never learns from these properties, whether nodes or relationships have them."""
    text_model: Name | None = None
    """Embeds free text with this sentence-transformers model, given as a name or a folder. By
    default, text is encoded with TF-IDF."""
    split_property: PropertyName = None
    """Reads each node's split from this property, whose values are train, val and test. By default,
    the labelled nodes are split 70/15/15 within each class, or each decile of a number."""

    @model_validator(mode="after")
    def _features_hold_no_answers(self) -> Self:
        for key in ("target_property", "split_property"):
            if getattr(self, key) in (self.feature_properties or ()):
                raise UsageError(f"`{key}` cannot also be among the `feature_properties`.")
        return self


class InputKeys(FeatureKeys):
    """The `FeatureKeys` of a model that gpart trains, which also reads relationship properties."""

    relationship_properties: Annotated[NamesOrNone, Role.READS] = None
    """Learns from these relationship properties, or with [] from none. By default, gpart uses every
    one that can help, and the result lists those that it used and those that it left out."""
    time_property: PropertyName = None
    """Splits by the time in this property of nodes and relationships: a number, a date, or a date
    as text. Training sees nothing dated after its period, and no node sees a later target."""

    @model_validator(mode="after")
    def _time_is_its_own_property(self) -> Self:
        if self.time_property and self.time_property in (self.target_property, self.split_property):
            raise UsageError("`time_property` cannot also be the target or the split.")
        return self

    @model_validator(mode="after")
    def _relationships_are_stored(self) -> Self:
        self.forbid_together("time_property", "relationship_query")
        if self.relationship_properties:
            self.forbid_together("relationship_properties", "relationship_query")
        return self


class ProbabilityKeys(Config):
    """The keys that say which probabilities each node gets."""

    positive_class: str | bool | int | None = None
    """Makes predictedProbability the probability of this class for every node, so that sorting by
    it ranks the nodes. By default, it is the class that was named in training, if any."""
    include_predicted_probabilities: bool = False
    """Gives each node predictedProbabilities, a list with the probability of every class, in the
    order of the result's classes."""
    predicted_probabilities_property: OutputProperty = None
    """Writes the list of every class's probability to this node property."""

    @property
    def wants_all_classes(self) -> bool:
        return self.include_predicted_probabilities or bool(self.predicted_probabilities_property)


class ClassKeys(ProbabilityKeys):
    """The keys that say what goes with a predicted class, and where that is written."""

    predicted_probability_property: OutputProperty = None
    """Writes the probability of the predicted class to this node property. If a positive class is
    named, its probability is written instead."""


class IntervalKeys(Config):
    """The keys that say where the ends of a predicted number's interval are written."""

    predicted_low_property: OutputProperty = None
    """Writes the lower end of the predicted value's 90% interval to this node property."""
    predicted_high_property: OutputProperty = None
    """Writes the upper end of the predicted value's 90% interval to this node property."""


class PredictionKeys(AnswerKeys):
    """The keys of every operation that answers with a node model."""

    explain: bool = False
    """Gives each answer's strongest reasons in the per-node column explanation. This takes as long
    as about a hundred predictions."""

    @model_validator(mode="after")
    def _properties_differ(self) -> Self:
        keys = [
            key
            for key, field in type(self).model_fields.items()
            if key.endswith("_property") and Role.WRITES in field.metadata
        ]
        for one, other in combinations(self.changed(*keys), 2):
            if getattr(self, one) == getattr(self, other):
                raise UsageError(f"`{one}` and `{other}` must differ.")
        return self
