import datetime as dt
import json
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import pytz
from neo4j.spatial import WGS84Point
from neo4j.time import Date, DateTime, Duration

from gpart_neo4j import UsageError
from gpart_neo4j.stores.neo4j.driver.parameters import from_json, to_json

VALUES = [
    dt.date(2024, 1, 31),
    Date(1, 2, 3),
    dt.time(1, 2, 3, 4),
    dt.time(1, 2, tzinfo=pytz.FixedOffset(-210)),
    DateTime(2024, 1, 31, 1, 2, 3, 123456789),
    dt.datetime(2024, 1, 31, tzinfo=dt.UTC),
    pytz.timezone("America/St_Johns").localize(dt.datetime(2024, 1, 31, 12)),
    pytz.timezone("Europe/Paris").localize(dt.datetime(2024, 10, 27, 2, 30), is_dst=False),
    dt.timedelta(days=-1, microseconds=5),
    Duration(months=14, days=2, seconds=3, nanoseconds=4),
    WGS84Point((2.35, 48.85)),
    b"\0\xff",
    float("inf"),
    np.arange(3),
    {"$other": [None, 1.0, {"date": dt.date(2024, 1, 31)}]},
]


def test_the_server_gets_the_same_parameters_after_they_were_stored(db):
    stored = json.loads(json.dumps(to_json(VALUES), allow_nan=False))
    assert to_json(stored) == stored
    spelt = "RETURN [v IN $values[..-1] | [valueType(v), toStringList([] + v)]], $values[-1]"
    assert db.rows(spelt, values=from_json(stored)) == db.rows(spelt, values=VALUES)


def test_a_repeated_hour_in_a_zone_of_the_standard_library_keeps_its_offset():
    value = dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
    assert to_json(value) == {"$datetime": "2024-10-27T02:30:00+01:00[Europe/Paris]"}


@pytest.mark.parametrize(
    "value", [{"$date": "Monday"}, {"$datetime": "2024-01-31T00:00Z[Mars]"}, {"$point": 3}]
)
def test_a_misspelt_value_is_named(value):
    with pytest.raises(UsageError, match=f"is no {min(value)[1:]}"):
        from_json(value)
