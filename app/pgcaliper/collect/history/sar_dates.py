"""The date in the first line of sar's report, which is in the locale's own order."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pgcaliper.model.errors import Failure
from pgcaliper.model.units import DAY


@dataclass
class PrintedDate:
    text: str
    month_first: bool | None = None
    """As far as the report's times and numbers show."""

    def note_locale(self, *, twelve_hours: bool, decimal_comma: bool) -> None:
        if twelve_hours or decimal_comma:
            self.month_first = twelve_hours

    def midnight(self, *, month_first: bool) -> float | None:
        try:
            first, second, third = map(int, re.findall(r"\d+", self.text))
            if first > 31:
                return datetime(first, second, third, tzinfo=UTC).timestamp()
            month, day = (first, second) if month_first and "/" in self.text else (second, first)
            return datetime(third + 2000 if third < 100 else third, month, day, tzinfo=UTC).timestamp()
        except (ValueError, OverflowError):
            return None


def midnights(dates: Sequence[PrintedDate]) -> tuple[list[float], bool]:
    """Also whether the order of day and month was a guess."""
    if not dates:
        return [], False
    readings = []
    for month_first in (False, True) if dates[0].month_first is False else (True, False):
        moments = [date.midnight(month_first=month_first) for date in dates]
        if None not in moments:
            readings.append([each or 0 for each in moments])
    if not readings:
        raise Failure(f"sar's date {dates[0].text!r} cannot be read.", "Run sar again with S_TIME_FORMAT=ISO.")

    def implausible(moments: list[float]) -> tuple[bool, float]:
        return max(moments) > time.time() + DAY, max(moments) - min(moments)

    best, *others = sorted(readings, key=implausible)
    tied = any(each != best and implausible(each) == implausible(best) for each in others)
    return best, tied and dates[0].month_first is None
