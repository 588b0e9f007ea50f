"""A classifier to and from JSON and arrays. Loading builds only what `file_format` lists."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.learning.serialization import migration
from gpart_neo4j.learning.serialization.file_format import RECORDS
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.model_file import damaged

_TYPE_NAMES = {kind: name for name, (kind, _) in RECORDS.items()}
_annotations = cache(get_type_hints)


def to_arrays(classifier: Classifier) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """The arrays, and the JSON that refers to them, in the newest format."""
    arrays: dict[str, NDArray[Any]] = {}

    def pack(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if is_dataclass(value):
            name = _TYPE_NAMES[type(value)]
            stored = {key: getattr(value, attribute) for key, attribute in RECORDS[name][1].items()}
            return {"type": name} | {key: pack(v, f"{path}/{key}") for key, v in stored.items()}
        if isinstance(value, Mapping):
            entries = enumerate(value.items())
            return {"entries": [[key, pack(v, f"{path}/{i}")] for i, (key, v) in entries]}
        if isinstance(value, list | tuple):
            return [pack(item, f"{path}/{i}") for i, item in enumerate(value)]
        return value

    return arrays, pack(classifier, "")


def from_arrays(arrays: Mapping[str, NDArray[Any]], architecture: Mapping[str, Any]) -> Classifier:
    """The inverse of `to_arrays`, for a file of any format."""

    def unpack(value: Any) -> Any:
        match value:
            case {"array": path}:
                return arrays[path]
            case {"type": name, **stored}:
                return _build(name, {str(key): unpack(item) for key, item in stored.items()})
            case {"entries": entries}:
                return {key: unpack(item) for key, item in entries}
            case list():
                return [unpack(item) for item in value]
        return value

    try:
        classifier = unpack(migration.upgraded(architecture))
    except KeyError as error:
        raise damaged("the model", f"{error} is missing or unknown") from error
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damaged("the model", str(error)) from error
    if not isinstance(classifier, Classifier):
        raise damaged("the model", "it holds no classifier")
    return classifier


def _build(name: str, stored: Mapping[str, Any]) -> Any:
    kind, attributes = RECORDS[name]
    if odd := stored.keys() ^ attributes.keys():
        raise KeyError(f"{name}.{min(odd)}")
    for key, attribute in attributes.items():
        if not _has_type(stored[key], _annotations(kind)[attribute]):
            raise TypeError(f"'{name}.{key}' has a value of the wrong type")
    return kind(**{attribute: stored[key] for key, attribute in attributes.items()})


def _has_type(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (UnionType, Union):
        return any(_has_type(value, option) for option in arguments)
    if origin is Sequence:
        return isinstance(value, list) and all(_has_type(item, arguments[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, dict) and all(_has_type(v, arguments[1]) for v in value.values())
    # JSON has one kind of number, and NDArray is an alias in newer versions of numpy.
    accepted: Any = {Any: object, float: int | float, NDArray: np.ndarray}.get(origin, origin)
    return isinstance(value, accepted)
