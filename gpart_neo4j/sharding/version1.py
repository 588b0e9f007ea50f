"""Converting the dates and times of a version 1 export to the present format.

Version 1 stored the driver's text. That padded fractions of a second, and wrote a named zone's
negative offset by floor division: -03:30 became -04:30. It always did, so the error can be undone.
"""

import json
import re
from datetime import datetime, timedelta
from typing import Any

from gpart_neo4j.graph.entities import dumps

_TIME = re.compile(r"(.*\d\d:\d\d:\d\d)(\.\d+)?(?:([+-]\d\d):(\d\d))?(\[.+])?")
_KINDS = {"time", "localtime", "datetime", "localdatetime"}
_CALENDAR_CYCLE = 400


def upgrade(text: str, as_misread: bool) -> str:
    """Convert the times in the JSON text of a key, or of a map of properties.

    `as_misread` gives the instants that gpart 0.1 loaded, in place of the source's.
    """
    if 'time":"' not in text:
        return text

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        if isinstance(value, dict) and _KINDS & value.keys():
            return {kind: _upgrade_time(old, as_misread) for kind, old in value.items()}
        return value

    parsed = json.loads(text)
    return dumps({k: convert(v) for k, v in parsed.items()} if text[0] == "{" else convert(parsed))


def _upgrade_time(text: str, as_misread: bool) -> str:
    if not (found := _TIME.fullmatch(text)):
        return text
    local, fraction, hours, minutes, zone = found.groups("")
    fraction = fraction.rstrip("0").rstrip(".")
    if not zone:
        offset = hours and f"{hours}:{minutes}"
        return local + fraction + ("Z" if offset == "+00:00" else offset)
    sign = -1 if as_misread and hours[0] == "-" else 1
    shift = timedelta(hours=int(hours), minutes=sign * int(minutes))
    # In UTC it may be the year 0 or 10000, which Python lacks. Use one with its calendar.
    year = int(local[:4])
    safe_year = year % _CALENDAR_CYCLE + 5 * _CALENDAR_CYCLE
    utc = datetime.fromisoformat(f"{safe_year}{local[4:]}") - shift
    year += utc.year - safe_year
    return f"{'+' * (year > 9999)}{year:04}{utc.isoformat()[4:]}{fraction}Z{zone}"
