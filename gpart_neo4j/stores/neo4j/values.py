"""Every Neo4j property value as JSON, and back. A type that JSON lacks is `{type: text}`."""

import base64
import json
from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any

import pytz
from neo4j.spatial import CartesianPoint, Point, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time
from neo4j.vector import Vector

_PLAIN = (str, int, float, bool)
_WGS84 = (4326, 4979)


def encode(value: Any) -> Any:
    """The text is Neo4j's own spelling, which its functions and its importer also read."""
    if type(value) in _PLAIN:
        return value
    match value:
        case list():
            return value if not value or type(value[0]) in _PLAIN else list(map(encode, value))
        case DateTime():
            zone = getattr(value.tzinfo, "zone", None)
            text = value.iso_format() + (f"[{zone}]" if zone else "")
            return {"datetime" if value.tzinfo else "localdatetime": text}
        case Date():
            return {"date": value.iso_format()}
        case Time():
            return {"time" if value.tzinfo else "localtime": value.iso_format()}
        case Duration():
            total = value.seconds * 10**9 + value.nanoseconds
            seconds = f"{'-' * (total < 0)}{abs(total) // 10**9}.{abs(total) % 10**9:09}"
            return {"duration": f"P{value.months}M{value.days}DT{seconds}S"}
        case Point():
            axes = "".join(f", {axis}: {float(v)!r}" for axis, v in zip("xyz", value, strict=False))
            return {"point": f"{{srid: {value.srid}{axes}}}"}
        case Vector():
            return {"vector": f"{value.dtype.value} {_base64(value.raw())}"}
    return {"bytes": _base64(value)}


def may_be_utc(encoded: list[Any]) -> bool:
    if not (encoded and isinstance(encoded[0], dict)):
        return False
    return any(item.get("datetime", "").endswith("[UTC]") for item in encoded)


def decode_properties(text: str) -> dict[str, Any]:
    return {name: _decode(value) for name, value in json.loads(text).items()}


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        ((kind, text),) = value.items()
        return _READERS[kind](text)
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return list(map(_decode, value))
    return value


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _datetime(text: str) -> DateTime:
    """The offset decides the moment, so an hour that a zone has twice is not confused."""
    moment, _, zone = text.rstrip("]").partition("[")
    parsed = DateTime.from_iso_format(moment)
    if zone:
        return parsed.as_timezone(pytz.timezone(zone))
    # pytz would turn an offset of zero into the zone UTC, which Cypher does not take as equal.
    return parsed.replace(tzinfo=UTC) if parsed.tzinfo is pytz.UTC else parsed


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
    "date": Date.from_iso_format,
    "time": Time.from_iso_format,
    "localtime": Time.from_iso_format,
    "datetime": _datetime,
    "localdatetime": _datetime,
    "duration": _duration,
    "point": _point,
    "vector": _vector,
    "bytes": base64.b64decode,
}
