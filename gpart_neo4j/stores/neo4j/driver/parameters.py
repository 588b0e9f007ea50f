"""Parameters as JSON, and back. A value that JSON lacks is like `{"$date": "2024-01-31"}`."""

import datetime as native
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytz  # type: ignore[import-untyped]  # The driver's own zones come from it.
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.neo4j.driver import temporal, values

_KINDS = {f"${kind}" for kind in (*temporal.KINDS, "duration", "point", "vector", "bytes", "float")}


def to_json(value: Any) -> Any:
    """Convert anything that the driver takes as a parameter. JSON stays as it is."""
    match value:
        case np.ndarray() | np.generic():
            return to_json(value.tolist())
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | str() | int() | float():
            return value
        case Mapping():
            return {key: to_json(item) for key, item in value.items()}
        case list() | tuple() if not isinstance(value, Duration | Point):
            return [*map(to_json, value)]
        case native.timedelta():
            return to_json(
                Duration(days=value.days, seconds=value.seconds, microseconds=value.microseconds)
            )
        case native.datetime() | DateTime():
            return _with_zone("datetime", f"{value.date()}T{value.time()}", value)
        case native.time() | Time():
            return _with_zone("time", str(value.replace(tzinfo=None)), value)
        case native.date() | Date():
            return {"$date": str(value)}
    try:
        return {f"${kind}": text for kind, text in values.encode(value).items()}
    except values.TemporalValueError:
        raise UsageError(f"a query's parameter cannot be a {type(value).__name__}.") from None


def from_json(value: Any) -> Any:
    """The inverse of `to_json`, in the driver's own types."""
    if isinstance(value, list):
        return [*map(from_json, value)]
    if not isinstance(value, Mapping):
        return value
    if len(value) != 1 or _KINDS.isdisjoint(value):
        return {key: from_json(item) for key, item in value.items()}
    ((kind, text),) = value.items()
    try:
        return _parse(kind[1:], text)
    except (ValueError, TypeError, AttributeError, pytz.UnknownTimeZoneError) as error:
        raise UsageError(f"the parameter {text!r} is no {kind[1:]}.") from error


def _with_zone(kind: str, local: str, value: Any) -> dict[str, str]:
    if (offset := value.utcoffset()) is None:
        return {f"$local{kind}": local}
    # The driver's own `iso_format` writes -03:30 as -04:30.
    text = local + native.time(tzinfo=native.timezone(offset)).isoformat().removeprefix("00:00:00")
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return {f"${kind}": f"{text}[{zone}]" if zone and kind == "datetime" else text}


def _parse(kind: str, text: str) -> Any:
    match kind:
        case "float":
            return float(text)
        case "date":
            return Date.from_iso_format(text)
        case "duration" if "-" not in text:
            return Duration.from_iso_format(text)
        case _ if kind not in temporal.KINDS:
            return values.decode(kind, text)
    _, local, offset, zone = temporal.Fields.of(kind, text)
    value: Any = (DateTime if "date" in kind else Time).from_iso_format(local)
    if kind.startswith("local"):
        return value
    shift = native.datetime.strptime(offset or "Z", "%z").utcoffset() or native.timedelta()
    if kind == "datetime" and not (zone or shift):
        return value.replace(tzinfo=native.UTC)  # pytz's would be a named zone, and so unequal.
    value = value.replace(tzinfo=pytz.FixedOffset(shift // native.timedelta(minutes=1)))
    return value.as_timezone(pytz.timezone(zone)) if zone else value
