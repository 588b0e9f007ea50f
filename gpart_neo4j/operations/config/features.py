"""The keys that say what a classifier, or an export to PyG, is made of."""

from dataclasses import replace
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.operations.config.common import AnswerKeys, Name, Names, SubgraphKeys
from gpart_neo4j.stores.base import Destination, Request, TargetSelection

if TYPE_CHECKING:
    from gpart_neo4j.learning.spec import TaskSpec


class FeatureKeys(SubgraphKeys):
    target_property: Name | None = None
    """The property that holds a node's class."""
    target_node_labels: Names = None
    """The nodes to score and label. Default: those with the labels that carry the target."""
    feature_properties: Names = None
    """The properties to learn from. Default: all that can help. The result lists them."""
    exclude_properties: Names = None
    """Properties not to learn from."""
    text_model: Name | None = None
    """A sentence-transformers model or folder that embeds free text. Default: TF-IDF."""
    split_property: Name | None = None
    """A property that holds train, val or test. Default: a stratified 70/15/15 split."""

    @model_validator(mode="after")
    def _features_hold_no_answers(self) -> Self:
        for key in ("target_property", "split_property"):
            if getattr(self, key) in (self.feature_properties or ()):
                raise UsageError(f"`{key}` cannot also be among the `feature_properties`.")
        return self

    @property
    def named_features(self) -> list[str] | None:
        if self.feature_properties is None:
            return None
        names = dict.fromkeys(self.feature_properties)
        return [name for name in names if name not in (self.exclude_properties or ())]

    def feature_request(self, *others: str | None, unread: tuple[str | None, ...] = ()) -> Request:
        named = self.named_features
        labels, target = tuple(self.target_node_labels or ()), self.target_property
        request = self.request(target, self.split_property, *others, *named or (), with_types=True)
        skipped = (*filter(None, unread), *(self.exclude_properties or ()))
        return replace(
            request,
            optional_properties=(LABEL_COLUMN,) if target else (),
            all_but=skipped if named is None else None,
            excluded=tuple(self.exclude_properties or ()),
            targets=TargetSelection(labels, target or ""),
        )

    def task(self, seed: int, *reserved: str | None) -> "TaskSpec":
        from gpart_neo4j.learning.spec import TaskSpec

        return TaskSpec(
            target_property=self.target_property or "",
            split_property=self.split_property,
            feature_properties=self.named_features,
            reserved=[*filter(None, reserved), *(self.exclude_properties or ())],
            text_model=self.text_model,
            seed=seed,
            key_property=self.key_property,
            target_node_labels=list(self.target_node_labels or ()),
            relationship_types=list(self.relationship_types or ()),
        )


class PredictionKeys(AnswerKeys):
    predicted_probability_property: Name | None = None
    """The node property that receives the probability of the predicted, or the positive, class."""

    @model_validator(mode="after")
    def _two_properties(self) -> Self:
        if self.write_property and self.write_property == self.predicted_probability_property:
            raise UsageError("`write_property` and `predicted_probability_property` must differ.")
        return self

    def prediction_destination(self, operation: str) -> Destination | None:
        return self.destination(
            operation,
            predictedClass=self.write_property,
            predictedProbability=self.predicted_probability_property,
        )
