"""The names in a link predictor's file, which never change once they are released."""

from collections.abc import Mapping
from typing import Any

from gpart_neo4j.learning.tasks.links.model import LinkModel
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.model_file import RecordCodec, Records, SavedModel

KIND = "links"
RECORDS: Records = {
    "linkModel": (LinkModel, {"task": "spec", "targetTypes": "target_types"}),
    "linkTask": (
        LinkSpec,
        {
            "targetRelationshipType": "target_type",
            "sourceNodeLabels": "source_labels",
            "targetNodeLabels": "target_labels",
            "splitProperty": "split_property",
            "randomSeed": "seed",
            "quality": "quality",
            "featureProperties": "feature_properties",
            "reservedProperties": "reserved",
            "textModel": "text_model",
            "undirectedRelationshipTypes": "undirected_types",
        },
    ),
}
_CODEC = RecordCodec(RECORDS, lambda architecture: architecture)


def to_saved(model: LinkModel, description: Mapping[str, Any]) -> SavedModel:
    """`description` is what the user sees of the model."""
    return SavedModel(KIND, description, *_CODEC.encode(model))


def from_saved(saved: SavedModel) -> LinkModel:
    return _CODEC.decode(LinkModel, saved.architecture, saved.arrays)
