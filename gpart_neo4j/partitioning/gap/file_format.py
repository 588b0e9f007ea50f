"""The names in a GAP model's file, format 2. `docs/formats.md` says what they mean.

The names in the file never change. Importing this does not load torch.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel

from gpart_neo4j.features.scaling import Standardization
from gpart_neo4j.model_file import RecordCodec, Records, SavedModel
from gpart_neo4j.partitioning.gap.settings import GapSettings

_SETTINGS: Records = {
    "gapSettings": (
        GapSettings,
        {
            "embedder": "embedder",
            "loss": "loss",
            "epochs": "epochs",
            "learningRate": "learning_rate",
            "hiddenSize": "hidden_size",
            "layers": "layers",
            "batchSize": "batch_size",
            "neighbors": "neighbors",
            "heads": "heads",
            "smoothing": "smoothing",
            "freeLogits": "free_logits",
            "coarsen": "coarsen",
            "dropout": "dropout",
        },
    )
}


def records() -> Records:
    from gpart_neo4j.partitioning.gap.inputs import FeatureProjection
    from gpart_neo4j.partitioning.gap.model import FeatureModel, StructureModel

    shared = {"settings": "settings", "history": "history", "weights": "weights"}
    return {
        **_SETTINGS,
        "structureModel": (StructureModel, shared),
        "featureModel": (FeatureModel, shared | {"parts": "num_parts", "inputs": "projection"}),
        "projection": (
            FeatureProjection,
            {"standardization": "standardization", "basis": "basis", "clipLimit": "clip_limit"},
        ),
        "standardization": (Standardization, {"center": "center", "scale": "scale"}),
    }


@cache
def codec() -> RecordCodec:
    return RecordCodec(records(), _upgraded)


def settings_of(saved: SavedModel) -> GapSettings:
    """A saved model's settings alone."""
    settings_only = RecordCodec(_SETTINGS, lambda whole: _upgraded(whole)["settings"])
    return settings_only.decode(GapSettings, saved.architecture, {})


def _upgraded(architecture: Mapping[str, Any]) -> Mapping[str, Any]:
    """The architecture in format 2. Format 1 was flat, and named its arrays as torch did."""
    if "type" in architecture:
        return architecture
    old = architecture["settings"]
    settings = {"type": "gapSettings"} | {to_camel(key): value for key, value in old.items()}
    shared = {"settings": settings, "history": architecture["history"]}
    if architecture["kind"] == "structure":
        return {"type": "structureModel", **shared, "weights": {"array": "annealer"}}
    own = ["weight", "bias"] if old["embedder"] == "sage" else ["weight"]
    names = [f"embedder.{depth}.linear.{name}" for depth in range(old["layers"]) for name in own]
    names += ["head.0.weight", "head.0.bias", "head.2.weight", "head.2.bias"]
    scales = {"center": {"array": "mean"}, "scale": {"array": "deviation"}}
    return {
        "type": "featureModel",
        **shared,
        "weights": [{"array": name} for name in names],
        "parts": architecture["parts"],
        "inputs": {
            "type": "projection",
            "standardization": {"type": "standardization", **scales},
            "basis": {"array": "basis"},
            "clipLimit": 10,
        },
    }
