"""Dataclasses to and from JSON and arrays. Loading builds only the classes that a table lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.model_file.container import damaged

Arrays = Mapping[str, NDArray[Any]]
Records = Mapping[str, tuple[type, Mapping[str, str]]]
"""`"type in the file": (class, {"name in the file": "attribute"})`"""

_annotations = cache(get_type_hints)


class RecordCodec:
    """Writes and reads one kind of model. `upgrade` brings an older file's JSON up to date."""

    def __init__(self, records: Records, upgrade: Callable[[Any], Any]) -> None:
        self._records, self._upgrade = records, upgrade
        self._type_names = {kind: name for name, (kind, _) in records.items()}

    def encode(self, model: object) -> tuple[dict[str, Any], Arrays]:
        """The JSON in the newest format, and the arrays that it refers to."""
        arrays: dict[str, NDArray[Any]] = {}
        paths: dict[int, str] = {}

        def pack(value: Any, path: str) -> Any:
            if isinstance(value, np.ndarray):
                path = paths.setdefault(id(value), path)  # A shared array is stored once.
                arrays[path] = value
                return {"array": path}
            if is_dataclass(value):
                name = self._type_names[type(value)]
                stored = {key: getattr(value, own) for key, own in self._records[name][1].items()}
                return {"type": name} | {key: pack(v, f"{path}/{key}") for key, v in stored.items()}
            if isinstance(value, Mapping):
                entries = enumerate(value.items())
                return {"entries": [[key, pack(v, f"{path}/{i}")] for i, (key, v) in entries]}
            if isinstance(value, list | tuple):
                return [pack(item, f"{path}/{i}") for i, item in enumerate(value)]
            return value

        return pack(model, ""), arrays

    def decode[T](self, kind: type[T], architecture: Mapping[str, Any], arrays: Arrays) -> T:
        """The inverse of `encode`, for any format. Files come from anywhere, so it checks."""

        def unpack(value: Any) -> Any:
            match value:
                case {"array": path}:
                    return arrays[path]
                case {"type": name, **stored}:
                    return self._build(name, {str(key): unpack(v) for key, v in stored.items()})
                case {"entries": entries}:
                    return {key: unpack(item) for key, item in entries}
                case list():
                    return [unpack(item) for item in value]
            return value

        try:
            model = unpack(self._upgrade(architecture))
        except KeyError as error:
            raise damaged("the model", f"{error} is missing or unknown") from error
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise damaged("the model", str(error)) from error
        if not isinstance(model, kind):
            raise damaged("the model", "it holds another kind of record")
        return model

    def _build(self, name: str, stored: Mapping[str, Any]) -> Any:
        kind, attributes = self._records[name]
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
    if origin is Literal:
        return value in arguments
    if origin is Sequence:
        return isinstance(value, list) and all(_has_type(item, arguments[0]) for item in value)
    if origin is Mapping:
        return isinstance(value, dict) and all(_has_type(v, arguments[1]) for v in value.values())
    # JSON has one kind of number, and NDArray is an alias in newer versions of numpy.
    accepted: Any = {Any: object, float: int | float, NDArray: np.ndarray}.get(origin, origin)
    return isinstance(value, accepted)
