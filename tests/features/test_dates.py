"""Dates that are written as text."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.features import dates, selection
from gpart_neo4j.features.encoders.numbers import Times
from gpart_neo4j.features.type_detection import encoders_for

FORMS = [
    "%Y-%m-%dT%H:%M",
    "%Y/%m/%d %H:%M:%S",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y, %H:%M:%S",
    "%d-%b-%Y %H:%M%z",
    "%B %d, %Y %I:%M%p",
]
MOMENTS = st.datetimes(datetime(1500, 1, 1), datetime(2500, 1, 1))


def column(values):
    return np.array(values, object)


@settings(max_examples=50)
@given(st.lists(MOMENTS, max_size=5), st.sampled_from(FORMS))
def test_text_is_read_as_the_moment_that_it_was_made_from(moments, form):
    moments = [m.replace(second=0, microsecond=0, tzinfo=UTC) for m in moments]
    moments.append(datetime(2017, 8, 24, tzinfo=UTC))
    texts = [moment.strftime(form) for moment in moments]
    order = dates.DayOrder.of(texts)
    assert dates.are_dates(texts)
    assert not order.doubt
    assert dates.seconds(texts, order.is_day_first).tolist() == [m.timestamp() for m in moments]


def test_the_order_of_training_holds_for_later_values_that_do_not_show_it():
    (encoder,) = encoders_for(column(["24/08/2017", "6/08/2017"] * 10), None)
    assert (encoder(column(["6/08/2017"])) == encoder(column([date(2017, 8, 6)]))).all()


@pytest.mark.parametrize(
    "texts",
    [
        ["6/08/2017", "7/08/2017"],
        ["24/08/2017", "08/24/2017"],
        ["24/08/17", "25/08/17"],
        ["2017", "2018"],
        ["now", "today"],
        ["1 big 2017", "may june 2017"],
    ],
)
def test_text_with_no_one_reading_is_no_date(texts):
    assert not any(isinstance(own, Times) for own in encoders_for(column(texts * 10), None))


def test_dates_that_all_differ_are_no_identifier():
    texts = [f"{date(2017, 1, 1) + timedelta(day):%d/%m/%Y}" for day in range(50)]
    assert not list(selection.identifier_labels(column(texts), {}, 1))
