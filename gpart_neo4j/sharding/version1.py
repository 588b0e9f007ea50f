"""Reading the dates and times of a version 1 export, which the driver spelt.

It padded fractions, and wrote a named zone's negative offset as floor division gives it: -03:30
became -04:30. Since it did so always, the right instant can be told.
"""

import json
import re
from datetime import datetime, timedelta
from typing import Any

from gpart_neo4j.graph.entities import dumps

_TIME = re.compile(r"(.*\d\d:\d\d:\d\d)(\.\d+)?(?:([+-]\d\d):(\d\d))?(\[.+])?")
_KINDS = {"time", "localtime", "datetime", "localdatetime"}
_CALENDAR_CYCLE = 400


def respell(text: str, as_misread: bool) -> str:
    """A key or some properties, in today's spelling.

    `as_misread` gives the instants that gpart 0.1 loaded, in place of the source's.
    """
    if 'time":"' not in text:
        return text

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        if isinstance(value, dict) and _KINDS & value.keys():
            return {kind: _respelt(spelt, as_misread) for kind, spelt in value.items()}
        return value

    held = json.loads(text)
    return dumps({k: convert(v) for k, v in held.items()} if text[0] == "{" else convert(held))


def _respelt(text: str, as_misread: bool) -> str:
    if not (found := _TIME.fullmatch(text)):
        return text
    local, fraction, hours, minutes, zone = found.groups("")
    fraction = fraction.rstrip("0").rstrip(".")
    if not zone:
        offset = hours and f"{hours}:{minutes}"
        return local + fraction + ("Z" if offset == "+00:00" else offset)
    sign = -1 if as_misread and hours[0] == "-" else 1
    shift = timedelta(hours=int(hours), minutes=sign * int(minutes))
    # In UTC it may be the year 0 or 10000, which Python lacks. So count in a year like it.
    year = int(local[:4])
    alike = year % _CALENDAR_CYCLE + 5 * _CALENDAR_CYCLE
    utc = datetime.fromisoformat(f"{alike}{local[4:]}") - shift
    year += utc.year - alike
    return f"{'+' * (year > 9999)}{year:04}{utc.isoformat()[4:]}{fraction}Z{zone}"
