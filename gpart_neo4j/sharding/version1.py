"""Reading an export of version 1, which has JSON text for each key, label set and property map.

It stored dates and times as the driver's text. That padded fractions of a second, and wrote a named
zone's negative offset by floor division: -03:30 became -04:30. It always did, so the error can be
undone.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.entities import PROXY_LABEL
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.properties import Properties

_TIME = re.compile(r"(.*\d\d:\d\d:\d\d)(\.\d+)?(?:([+-]\d\d):(\d\d))?(\[.+])?")
_KINDS = {"time", "localtime", "datetime", "localdatetime"}
_CALENDAR_CYCLE = 400


def nodes(table: pa.RecordBatch, rules: KeyRules, as_misread: bool) -> Nodes:
    """Convert nodes. `as_misread` gives the instants that gpart 0.1 loaded, not the source's."""
    return Nodes.of(table["labels"], _properties(table, as_misread), rules)


def relationships(
    tables: Iterable[pa.RecordBatch],
    node_tables: Iterable[pa.RecordBatch],
    rules: KeyRules,
    as_misread: bool,
) -> Iterator[Relationships]:
    """Convert a shard's relationships, which name their ends by another digest of the keys."""
    digests: dict[int, int] = {}
    for table in node_tables:
        keys = nodes(table, rules, as_misread).keys.tolist()
        digests.update(zip(map(_digest, table["key"].to_pylist()), keys, strict=True))
    for table in tables:
        source, target = (
            np.array([digests.get(old, old) for old in table[end].to_pylist()], np.int64)
            for end in ("source", "target")
        )
        yield Relationships(source, table["type"], target, _properties(table, as_misread))


def proxy_keys(batches: Iterable[Nodes]) -> set[tuple[str, str]]:
    """Each label that a proxy among the nodes has, paired with the property of its key."""
    found = set()
    for batch in batches:
        proxies = batch.take(np.flatnonzero(batch.having(PROXY_LABEL)))
        for labels, (name, _) in zip(proxies.label_lists(), proxies.key_values(), strict=True):
            found |= {(label, name) for label in labels}
    return found


def _digest(key: str) -> int:
    digest = hashlib.blake2b(ascii(key).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _properties(table: pa.RecordBatch, as_misread: bool) -> Properties:
    texts = table["properties"].to_pylist()
    return Properties.from_maps([_parse(text, as_misread) for text in texts])


def _parse(text: str, as_misread: bool) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(convert, value))
        if isinstance(value, dict) and _KINDS & value.keys():
            return {kind: _upgrade_time(old, as_misread) for kind, old in value.items()}
        return value

    parsed: dict[str, Any] = json.loads(text)
    return {k: convert(v) for k, v in parsed.items()} if 'time":"' in text else parsed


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
