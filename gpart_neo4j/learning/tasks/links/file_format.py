"""The names in a link predictor's file, which never change once they are released."""

from collections.abc import Mapping
from typing import Any

from gpart_neo4j.learning.serialization import file_format
from gpart_neo4j.learning.tasks.links.calibration import Calibration
from gpart_neo4j.learning.tasks.links.effort import Effort
from gpart_neo4j.learning.tasks.links.factorization import Factorization
from gpart_neo4j.learning.tasks.links.fingerprint import Fingerprint
from gpart_neo4j.learning.tasks.links.model import LinkModel
from gpart_neo4j.learning.tasks.links.ranker import Ranker
from gpart_neo4j.learning.tasks.links.rules import Rules
from gpart_neo4j.learning.tasks.links.similarity import PropertyVectors
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.model_file import RecordCodec, Records, SavedModel

KIND = "links"
RECORDS: Records = {
    **file_format.RECORDS,
    "linkModel": (
        LinkModel,
        {
            "task": "spec",
            "effort": "effort",
            "relationshipTypes": "types",
            "targetTypes": "target_types",
            "undirectedTypes": "undirected_types",
            "rules": "rules",
            "factorization": "factorization",
            "propertyVectors": "property_vectors",
            "rankers": "rankers",
            "calibration": "calibration",
            "fingerprint": "fingerprint",
        },
    ),
    "effort": (
        Effort,
        {
            "twoStepPaths": "two_step_paths",
            "threeStepPaths": "three_step_paths",
            "rulePaths": "rule_paths",
            "retrieved": "retrieved",
            "pool": "pool",
            "dimensions": "dimensions",
            "negatives": "negatives",
            "epochs": "epochs",
            "samples": "samples",
            "queries": "queries",
        },
    ),
    "rules": (
        Rules,
        {
            "bodies": "bodies",
            "heads": "head",
            "bodyPositions": "body",
            "confidences": "confidence",
            "usualCounts": "usual_count",
        },
    ),
    "factorization": (
        Factorization,
        {
            "keyDigests": "keys",
            "nodes": "nodes",
            "relations": "relations",
            "witnesses": "witnesses",
        },
    ),
    "propertyVectors": (
        PropertyVectors,
        {
            "masking": "masking",
            "features": "encoding",
            "coverage": "coverage",
            "basis": "basis",
            "center": "center",
        },
    ),
    "ranker": (
        Ranker,
        {
            "center": "center",
            "scale": "scale",
            "linear": "linear",
            "hidden": "hidden",
            "byRelation": "by_relation",
            "output": "output",
            "bias": "bias",
        },
    ),
    "calibration": (Calibration, {"weights": "weights", "bias": "bias"}),
    "fingerprint": (
        Fingerprint,
        {"sources": "source", "relations": "relation", "targets": "target", "size": "size"},
    ),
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
