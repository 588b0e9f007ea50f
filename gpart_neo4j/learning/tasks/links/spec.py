"""Which links are to be predicted, and from what. Importing this does not load torch."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class LinkSpec:
    """The user's choice of target, split and inputs. It is saved with the model."""

    target_type: str | None = None
    """`None` predicts every type. Relationships without a type have the type ""."""
    source_labels: Sequence[str] = ()
    target_labels: Sequence[str] = ()
    """An end needs one of these labels, if there are any."""
    split_property: str | None = None
    """A property of relationships."""
    seed: int = 0
    quality: str = "balanced"
    feature_properties: Sequence[str] | None = None
    """`None` chooses among the nodes' properties, apart from `reserved`."""
    reserved: Sequence[str] = ()
    text_model: str | None = None
    undirected_types: Sequence[str] | None = None
    """The types that are stored once for both directions. `None` detects them."""
