"""The keys of `predict-links`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Role
from gpart_neo4j.operations.config.common import (
    ModelName,
    Name,
    NamesOrAll,
    NamesOrNone,
    PropertyName,
    PropertyNames,
    Quality,
    RunKeys,
    SubgraphKeys,
)

TRAINING_KEYS = (
    *("target_relationship_type", "source_node_labels", "target_node_labels", "split_property"),
    *("undirected_relationship_types", "feature_properties", "exclude_properties", "text_model"),
    *("quality", "random_seed"),
)
"""The keys that a saved model has settled."""


class PredictLinksConfig(RunKeys, SubgraphKeys):
    """Find the relationships that are likeliest to be missing at each node."""

    target_relationship_type: Name | None = None
    """Predicts relationships of this type. The other selected types still serve as evidence. By
    default, every selected type is predicted."""
    source_node_labels: NamesOrAll = None
    """Proposes links only from nodes with these labels. By default, these are the labels that the
    type starts at."""
    target_node_labels: NamesOrAll = None
    """Proposes links only to nodes with these labels. By default, these are the labels that the
    type ends at."""
    top_k: int = Field(default=10, ge=1, le=1000)
    """Gives each source node at most this many links."""
    min_probability: float = Field(default=0, ge=0, le=1)
    """Leaves out the links whose probability is below this."""
    write_relationship_type: Annotated[Name | None, Role.WRITES] = None
    """Writes the links as relationships of this type, which must have no other use. Without it, no
    link is written."""
    split_property: PropertyName = None
    """Reads each relationship's split from this property, whose values are train, val and test. By
    default, some relationships are held out at random."""
    undirected_relationship_types: NamesOrNone = None
    """Takes these types, or with [] none, to be stored once for both directions, so that the
    reverse of a relationship is never proposed. By default, gpart detects them."""
    feature_properties: Annotated[NamesOrNone, Role.READS] = None
    """Learns from these node properties, or with [] from none. By default, gpart uses every one
    that can help, and the result lists those that it used and those that it left out."""
    exclude_properties: PropertyNames = None
    """Never learns from these properties."""
    text_model: Name | None = None
    """Embeds free text with this sentence-transformers model, given as a name or a folder. By
    default, text is encoded with TF-IDF."""
    quality: Quality = "balanced"
    """Sets how large a model is trained, and for how long."""
    time_limit: float | None = Field(default=None, gt=0)
    """Ends the training after about this many seconds. Reading the graph and finding each node's
    links are never cut short."""
    model_name: Annotated[ModelName | None, Role.WRITES] = None
    """Applies the model that is saved under this name, without training. If there is none, trains
    one and saves it."""
    replace_model: bool = False
    """Trains even if a model of that name is saved, and replaces it."""

    @model_validator(mode="after")
    def _types_agree(self) -> Self:
        self.forbid_together("relationship_query", "target_relationship_type", "split_property")
        target = self.target_relationship_type
        if target in (self.exclude_relationship_types or ()):
            raise UsageError(
                "`target_relationship_type` cannot be among the `exclude_relationship_types`."
            )
        if target and target == self.write_relationship_type:
            raise UsageError(
                "predicted links would pass for real ones, so `write_relationship_type` cannot be "
                f"the `target_relationship_type`. Choose a new one, such as 'PREDICTED_{target}'."
            )
        return self
