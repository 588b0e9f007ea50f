"""From format 1 of a classifier's file to format 2, as plain JSON.

Format 1 spelt the class and field names of gpart 0.1, and left its constants in the code. Both are
written out here, and must not follow later changes.
"""

from collections.abc import Mapping
from typing import Any

# A class of 0.1: its type in format 2, and those of its fields that are spelt differently there.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "Classifier": (
        "classifier",
        {"positive": "positiveClassIndex", "encoding": "features", "detail": "edgeSchema"},
    ),
    "Task": (
        "task",
        {
            "target_property": "targetProperty",
            "split_property": "splitProperty",
            "feature_properties": "featureProperties",
            "reserved": "reservedProperties",
            "text_model": "textModel",
            "seed": "randomSeed",
        },
    ),
    "Classes": ("classes", {"multi_label": "multiLabel"}),
    "FeatureEncoding": ("features", {"node_labels": "nodeLabels"}),
    "Scaling": ("scaling", {"edges": "binEdges"}),
    "Numbers": ("numbers", {}),
    "Vectors": ("vectors", {}),
    "Series": ("series", {}),
    "Times": ("times", {}),
    "Tags": ("tags", {}),
    "Text": ("text", {"by_letters": "byLetters"}),
    "Sentences": ("sentences", {}),
    "Detail": ("edgeSchema", {"types": "relationshipTypes", "weight_unit": "meanWeight"}),
    "Ensemble": (
        "ensemble",
        {"propagates": "propagatesLabels", "label_sets": "labelSets"},
    ),
    "Member": ("network", {"recipe": "hyperparameters"}),
    "Recipe": (
        "hyperparameters",
        {
            "hidden_size": "hiddenSize",
            "input_dropout": "inputDropout",
            "learning_rate": "learningRate",
            "weight_decay": "weightDecay",
            "batch_size": "batchSize",
            "periodic": "sine",
            "sees_labels": "labelInputs",
            "detailed": "byRelation",
        },
    ),
    "Inputs": ("inputs", {"profile_mean": "degreeMean", "profile_scale": "degreeScale"}),
    "Blend": ("blend", {}),
    "LabelSets": ("labelSets", {"log_count": "logCount"}),
    "Decision": ("decision", {"multi_label": "multiLabel"}),
}

# For each type of format 2, what format 1 did not store, with the value that 0.1 worked by.
_ADDED: dict[str, dict[str, Any]] = {
    "classifier": {
        "masking": {"type": "masking", "properties": {"entries": []}, "relationships": []},
        "requirements": None,
        "relationships": None,
        "seenNodes": None,
        "validationAccuracy": None,
        "validationInformedness": None,
        "profiles": [],
        "directions": [],
        "coverage": [],
        "idleInputs": [],
        "timeline": None,
        "standIns": None,
        "labelReliance": None,
    },
    "task": {
        "targetNodeLabels": [],
        "relationshipTypes": [],
        "keyProperty": None,
        "timeProperty": None,
        "relationshipProperties": [],
        "missingValues": [],
        "oneHot": None,
        "numeric": False,
    },
    "features": {"aggregates": []},
    "ensemble": {"classPrior": None},
    "scaling": {"clipLimit": 8},
    "vectors": {"readsText": False},
    "series": {"readsText": False},
    "tags": {"readsText": False},
    "times": {"cycleSeconds": [86_400, 604_800, 31_556_952], "dayFirst": None},
    "text": {"norm": 3, "maxCharacters": 20_000},
    "sentences": {"norm": 6, "maxCharacters": 20_000},
    "edgeSchema": {
        "typesApart": 6,
        "weightGain": 8,
        "propagation": {
            "type": "propagation",
            "spread": {"type": "diffusion", "alpha": 0.8, "steps": 20},
            "correct": {"type": "diffusion", "alpha": 0.8, "steps": 10},
            "smooth": {"type": "diffusion", "alpha": 0.7, "steps": 10},
            "smoothing": 0.01,
            "folds": 8,
            "diffusionFolds": 4,
            "hops": [2, 3, 6],
        },
    },
    "network": {"fingerprint": None},
    "hyperparameters": {
        "sineFrequency": 4,
        "relationTerms": False,
        "spectral": 0,
        "weighted": False,
    },
    "inputs": {"columnsApart": 64, "labelGain": 8, "gain": 1, "embedding": None},
}


def upgraded(architecture: Mapping[str, Any]) -> Any:
    """The architecture in format 2, whichever it is in. Its arrays keep their names."""
    return _from_format_1(architecture) if "fields" in architecture else architecture


def _from_format_1(value: Any) -> Any:
    match value:
        case {"type": name, "fields": fields}:
            kind, renamed = _RENAMED[name]
            record = {renamed.get(key, key): _from_format_1(item) for key, item in fields.items()}
            if kind == "text":
                record["ngramRange"] = [3, 4] if record["byLetters"] else [1, 1]
            elif kind == "network":
                record["weights"] = [array for _, array in record["weights"]["entries"]]
            return {"type": kind, **record, **_ADDED.get(kind, {})}
        case {"map": pairs}:
            return {"entries": _from_format_1(pairs)}
        case list():
            return [_from_format_1(item) for item in value]
    return value
