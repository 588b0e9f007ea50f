"""Transferring dates and times as text, which the server formats and parses.

The driver's own types hold only the years 1 to 9999, round offsets to minutes, and take their zone
rules from pytz, which differ from the server's. So these values never pass through them.
"""

import re
from typing import NamedTuple

_TYPES = {
    "date": "DATE",
    "time": "ZONED TIME",
    "localtime": "LOCAL TIME",
    "datetime": "ZONED DATETIME",
    "localdatetime": "LOCAL DATETIME",
}
KINDS = frozenset(_TYPES)
_ANY = " | ".join(f"{name} NOT NULL" for name in _TYPES.values())
# Neo4j 5 takes no stored list for a `LIST<A | B>`.
_ANY_LIST = " | ".join(f"LIST<{name} NOT NULL> NOT NULL" for name in _TYPES.values())
_ZONED = re.compile(r"(.+?)(Z|[+-]\d\d:\d\d(?::\d\d)?)(?:\[(.+)])?")

# Converted straight from its zone, a time in a repeated hour would be taken for the earlier one.
_AT_OWN_OFFSET = "datetime({datetime: localdatetime(t), timezone: t.offset})"
AS_INSTANT = (
    "CASE WHEN toString(t) ENDS WITH ']' AND abs(t.year) < 999999999"
    f" THEN toString(datetime({{datetime: {_AT_OWN_OFFSET}, timezone: 'Z'}}))"
    " + '[' + t.timezone + ']' ELSE toString(t) END"
)
"""Cypher that formats a datetime `t` in a named zone by its UTC time, as RFC 9557 allows. Servers
then agree on the text even if their zone rules differ. In the outermost years UTC may be out of
range."""

_WITHOUT_OFFSET = "toString(localdatetime(t)) + '[' + t.timezone + ']'"
AS_LOCAL_TIME = (
    "CASE WHEN t.offsetSeconds % 60 = 0 OR NOT toString(t) ENDS WITH ']' THEN toString(t)"
    f" WHEN datetime({_WITHOUT_OFFSET}).offset = t.offset THEN {_WITHOUT_OFFSET}"
    " ELSE toString(t) END"
)
"""Cypher that formats a datetime `t` for neo4j-admin. Neo4j 5 reads no offset that has seconds, so
such an offset is left out where the zone implies it."""


class Fields(NamedTuple):
    """A value's text, taken apart for `PARSED`."""

    kind: str
    local: str
    offset: str | None = None
    zone: str | None = None

    @classmethod
    def of(cls, kind: str, text: str) -> "Fields":
        zoned = _ZONED.fullmatch(text) if kind in ("time", "datetime") else None
        return cls(kind, *zoned.groups()) if zoned else cls(kind, text)


_AT_OFFSET = "datetime({datetime: localdatetime(t[1]), timezone: t[2]})"
PARSED = (
    "CASE t[0] WHEN 'date' THEN date(t[1]) WHEN 'localtime' THEN localtime(t[1])"
    " WHEN 'localdatetime' THEN localdatetime(t[1])"
    " WHEN 'time' THEN time({time: localtime(t[1]), timezone: t[2]})"
    f" ELSE CASE WHEN t[3] IS NULL THEN {_AT_OFFSET}"
    f" ELSE datetime({{datetime: {_AT_OFFSET}, timezone: t[3]}}) END END"
)
"""Cypher for the value whose `Fields` are `t`. The offset decides the instant, so an hour that a
zone has twice is not confused."""


def is_temporal(value: str) -> str:
    """Cypher for whether `value` is a date or a time, or a list of them."""
    return f"{value} IS :: {_ANY} | {_ANY_LIST}"


def as_text(value: str, datetime: str = AS_INSTANT) -> str:
    """Cypher for `value`, with a map such as `{date: '2024-01-31'}` for each date or time in it."""
    cases = " ".join(
        f"WHEN t IS :: {name} THEN {{{kind}: {datetime if kind == 'datetime' else 'toString(t)'}}}"
        for kind, name in _TYPES.items()
    )
    each = f"CASE {cases} END"
    return (
        f"CASE WHEN {value} IS :: {_ANY} THEN [t IN [{value}] | {each}][0]"
        f" WHEN {value} IS :: {_ANY_LIST} THEN [t IN {value} | {each}] ELSE {value} END"
    )
