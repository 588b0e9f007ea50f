"""The keys that say what a classifier, or an export to PyG, is made of."""

from typing import Annotated, Self

from pydantic import model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import (
    AnswerKeys,
    Name,
    NamesOrAll,
    OutputProperty,
    PropertyName,
    PropertyNames,
    SubgraphKeys,
)


class FeatureKeys(SubgraphKeys):
    target_property: PropertyName = None
    """The property that holds a node's class."""
    target_node_labels: NamesOrAll = None
    """The nodes to score and label. Default: those with the labels that carry the target."""
    feature_properties: Annotated[NamesOrAll, Role.READS] = None
    """The properties to learn from. Default: all that can help. The result lists them."""
    exclude_properties: PropertyNames = None
    """Properties not to learn from."""
    text_model: Name | None = None
    """A sentence-transformers model or folder that embeds free text. Default: TF-IDF."""
    split_property: PropertyName = None
    """A property that holds train, val or test. Default: a stratified 70/15/15 split."""

    @model_validator(mode="after")
    def _features_hold_no_answers(self) -> Self:
        for key in ("target_property", "split_property"):
            if getattr(self, key) in (self.feature_properties or ()):
                raise UsageError(f"`{key}` cannot also be among the `feature_properties`.")
        return self


class PredictionKeys(AnswerKeys):
    predicted_probability_property: OutputProperty = None
    """The node property that receives the probability of the predicted, or the positive, class."""

    @model_validator(mode="after")
    def _two_properties(self) -> Self:
        if self.write_property and self.write_property == self.predicted_probability_property:
            raise UsageError("`write_property` and `predicted_probability_property` must differ.")
        return self
