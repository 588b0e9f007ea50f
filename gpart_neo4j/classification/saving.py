"""A classifier as JSON and arrays. Loading builds only the classes that are listed here."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.classification.blend import Blend
from gpart_neo4j.classification.classifier import Classifier
from gpart_neo4j.classification.decision import Decision
from gpart_neo4j.classification.encoding.features import FeatureEncoding
from gpart_neo4j.classification.encoding.inference import Encoder
from gpart_neo4j.classification.encoding.numbers import Scaling
from gpart_neo4j.classification.ensemble import Ensemble
from gpart_neo4j.classification.inputs import Inputs
from gpart_neo4j.classification.label_sets import LabelSets
from gpart_neo4j.classification.member import Member
from gpart_neo4j.classification.recipe import Recipe
from gpart_neo4j.classification.relations import Detail
from gpart_neo4j.classification.targets import Classes
from gpart_neo4j.classification.task import Task
from gpart_neo4j.errors import GPartError

_STORED = (
    *(Classifier, Task, Classes, Detail, FeatureEncoding, Scaling, *get_args(Encoder)),
    *(Ensemble, Member, Recipe, Inputs, Blend, LabelSets, Decision),
)
_BY_NAME = {kind.__name__: kind for kind in _STORED}


def to_arrays(classifier: Classifier) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    arrays: dict[str, NDArray[Any]] = {}

    def pack(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if is_dataclass(value):
            own = {f.name: pack(getattr(value, f.name), f"{path}/{f.name}") for f in fields(value)}
            return {"type": type(value).__name__, "fields": own}
        if isinstance(value, Mapping):
            return {"map": [[k, pack(v, f"{path}/{i}")] for i, (k, v) in enumerate(value.items())]}
        if isinstance(value, list | tuple):
            return [pack(item, f"{path}/{i}") for i, item in enumerate(value)]
        return value

    return arrays, pack(classifier, "")


def from_arrays(arrays: Mapping[str, NDArray[Any]], structure: Mapping[str, Any]) -> Classifier:
    def unpack(value: Any) -> Any:
        match value:
            case {"array": path}:
                return arrays[path]
            case {"type": name, "fields": own}:
                return _BY_NAME[name](**{key: unpack(item) for key, item in own.items()})
            case {"map": pairs}:
                return {key: unpack(item) for key, item in pairs}
            case list():
                return [unpack(item) for item in value]
        return value

    try:
        classifier: Classifier = unpack(structure)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise GPartError("the model is damaged. Train it again.") from error
    return classifier
