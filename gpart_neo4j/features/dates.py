"""Dates as seconds, also where they are written as text."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Floats

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS, 1) for length in (3, 4, None)
}
_YEAR_LAST = re.compile(
    r"(?P<first>\d\d?|[a-z]{3,9})[ ./-]+(?P<second>\d\d?|[a-z]{3,9})[ .,/-]+(?P<year>\d{4})"
    r"(?:[ ,t]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|[+-]\d\d:?\d\d)?)?"
)
_MIN_DATES = 0.8
_SAMPLE_VALUES = 1000


class DayOrder(NamedTuple):
    """What some texts show about whether 6/08/2017 is in August or in June."""

    day_first: str | None
    """A text that is a date only if the day comes first."""
    month_first: str | None
    either: str | None
    """A text that is a different date in each order."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "DayOrder":
        distinct = [text for text in dict.fromkeys(texts) if _YEAR_LAST.fullmatch(_plain(text))]
        one, other = seconds(distinct, True), seconds(distinct, False)
        kinds = (
            np.isfinite(one) & np.isnan(other),
            np.isnan(one) & np.isfinite(other),
            np.abs(one - other) > 0,
        )
        return cls(*(distinct[kind.argmax()] if kind.any() else None for kind in kinds))

    @property
    def is_day_first(self) -> bool | None:
        """`None` where the texts do not show it, or disagree."""
        return None if bool(self.day_first) == bool(self.month_first) else bool(self.day_first)

    @property
    def doubt(self) -> str | None:
        """Why the texts cannot be read as dates in one way, if so."""
        if self.day_first and self.month_first:
            return f"{self.day_first!r} has the day first, and {self.month_first!r} the month"
        if self.either and self.is_day_first is None:
            return f"{self.either!r} may have the day or the month first, and no other value tells"
        return None


def are_dates(texts: Sequence[str], share: float = _MIN_DATES) -> bool:
    """Whether over `share` of the texts are dates in some order. A bare 2017 is a number."""
    import pandas as pd

    sample = [*texts[:: len(texts) // _SAMPLE_VALUES + 1]]
    is_date = np.isfinite(np.fmax(seconds(sample, True), seconds(sample, False)))
    is_number = np.isfinite(pd.to_numeric(np.array(sample, object), errors="coerce"))
    return bool((is_date & ~is_number).mean() > share)


def seconds(values: Sequence[date | str], day_first: bool | None) -> Floats:
    """Seconds since 1970, or NaN for what is no date. One without a time zone counts as UTC.

    Text is in ISO 8601, or else ends its date with a year of four digits. `day_first` says how to
    read 6/08/2017. With `None`, such a text is no date.
    """
    import pandas as pd

    spelt = {v: _iso(v, day_first) if isinstance(v, str) else v.isoformat() for v in set(values)}
    parsed = pd.to_datetime([spelt[v] for v in values], errors="coerce", utc=True, format="ISO8601")
    return np.asarray((parsed - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds(), float)


def _plain(text: str) -> str:
    return text.strip().lower()


def _iso(text: str, day_first: bool | None) -> str:
    """The text in ISO 8601, if it is a date at all."""
    if not (found := _YEAR_LAST.fullmatch(_plain(text))):
        # pandas would read "now" and "today" from the clock.
        return text if text.lstrip()[:1].isdigit() else ""
    day, month = found["first"], found["second"]
    if day.isalpha() or (month.isdigit() and not day_first):
        day, month = month, day
    if not day.isdigit() or (day_first is None and month.isdigit() and int(day) != int(month)):
        return ""
    number = int(month) if month.isdigit() else _MONTH_NUMBERS.get(month, 0)
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    clock = f"{hour:02}{found['rest'] or ':00'}{(found['zone'] or '').upper()}"
    return f"{found['year']}-{number:02}-{int(day):02}T{clock}"
