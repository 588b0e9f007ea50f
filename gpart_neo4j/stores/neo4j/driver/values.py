"""Every Neo4j property value as JSON, and back. A type that JSON lacks is `{type: text}`."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from neo4j.spatial import CartesianPoint, Point, WGS84Point
from neo4j.time import Duration
from neo4j.vector import Vector

from gpart_neo4j.graph import columns
from gpart_neo4j.stores.neo4j.driver import temporal

_PLAIN = (str, int, float, bool)
_WGS84 = (4326, 4979)


class TemporalValueError(Exception):
    """A date or a time came as the driver's own type. Ask again, through `temporal.as_text`."""


def encode(value: Any) -> Any:
    """Convert a property value to JSON, in the notation that Neo4j and its importer read."""
    if type(value) in _PLAIN:
        return value
    match value:
        case list():
            return value if not value or type(value[0]) in _PLAIN else list(map(encode, value))
        case dict():
            return value
        case Duration():
            total = value.seconds * 10**9 + value.nanoseconds
            seconds = f"{'-' * (total < 0)}{abs(total) // 10**9}.{abs(total) % 10**9:09}"
            return {"duration": f"P{value.months}M{value.days}DT{seconds}S"}
        case Point():
            axes = "".join(f", {axis}: {float(v)!r}" for axis, v in zip("xyz", value, strict=False))
            return {"point": f"{{srid: {value.srid}{axes}}}"}
        case Vector():
            return {"vector": f"{value.dtype.value} {_base64(value.raw())}"}
        case bytes() | bytearray():
            return {"bytes": _base64(value)}
    raise TemporalValueError


def encode_all(values: list[Any]) -> list[Any]:
    """`encode` a column of values, in which `None` stays."""
    if set(map(type, values)).issubset(_PLAIN):
        return values
    return [None if value is None else encode(value) for value in values]


def decode(kind: str, text: str) -> Any:
    """The value that `encode` gave as `{kind: text}`."""
    return _READERS[kind](text)


class SetProperties:
    """Cypher and parameters that give the entity of each row `i` exactly its encoded properties."""

    def __init__(self, variable: str, maps: Sequence[Mapping[str, Any]]) -> None:
        self._plain: list[dict[str, Any]] = []
        self._temporal: list[list[Any]] = []
        for properties in maps:
            self._add(dict(properties))
        self.clause = f"SET {variable} = $plain[i]"
        if any(self._temporal):
            parsed = f"[t IN p[2] | {temporal.PARSED}]"
            self.clause += (
                f" FOREACH (p IN $temporal[i] | SET {variable}[p[0]] ="
                f" CASE WHEN p[1] THEN {parsed} ELSE {parsed}[0] END)"
            )
        else:
            self._temporal = []

    def parameters(self, batch: slice) -> dict[str, Any]:
        return {"plain": self._plain[batch], "temporal": self._temporal[batch]}

    def _add(self, properties: dict[str, Any]) -> None:
        temporal_values = []
        for name, value in list(properties.items()):
            is_list = type(value) is list
            if type(value[0] if is_list and value else value) is not dict:
                continue
            items = [pair for item in columns.items(value) for pair in item.items()]
            if items[0][0] in temporal.KINDS:
                temporal_values.append(
                    [name, is_list, [list(temporal.Fields.of(*item)) for item in items]]
                )
                del properties[name]
            else:
                decoded = [decode(kind, text) for kind, text in items]
                properties[name] = decoded if is_list else decoded[0]
        self._plain.append(properties)
        self._temporal.append(temporal_values)


class ValueList:
    """Cypher and parameters for a list of values, which are given as `encode` gives them."""

    def __init__(self, encoded: Iterable[Any]) -> None:
        self.parameters: dict[str, list[Any]] = {"_gpart_keys": [], "_gpart_temporalKeys": []}
        for value in encoded:
            ((kind, text),) = value.items() if type(value) is dict else [("", value)]
            if kind in temporal.KINDS:
                self.parameters["_gpart_temporalKeys"].append(list(temporal.Fields.of(kind, text)))
            else:
                self.parameters["_gpart_keys"].append(decode(kind, text) if kind else value)
        parsed = f" + [t IN $_gpart_temporalKeys | {temporal.PARSED}]"
        self.expression = (
            f"($_gpart_keys{parsed if self.parameters['_gpart_temporalKeys'] else ''})"
        )


def _base64(content: bytes | bytearray) -> str:
    return base64.b64encode(content).decode()


def _duration(text: str) -> Duration:
    months, days, seconds = text[1:-1].replace("DT", "M").split("M")
    return Duration(months=int(months), days=int(days), nanoseconds=int(seconds.replace(".", "")))


def _point(text: str) -> Point:
    srid, *axes = (float(pair.partition(":")[2]) for pair in text[1:-1].split(","))
    return WGS84Point(axes) if srid in _WGS84 else CartesianPoint(axes)


def _vector(text: str) -> Vector:
    dtype, content = text.split(" ")
    return Vector.from_bytes(base64.b64decode(content), dtype)  # type: ignore[arg-type]  # Checked there.


_READERS: Mapping[str, Callable[[str], Any]] = {
    "duration": _duration,
    "point": _point,
    "vector": _vector,
    "bytes": base64.b64decode,
}
