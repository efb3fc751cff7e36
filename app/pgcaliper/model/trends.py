"""How the load and the data have grown over a week or more."""

from typing import Literal

from msgspec import Struct

from pgcaliper.model.capacity import Resource
from pgcaliper.model.units import DAY

TrendSubject = Literal["traffic", "connections", "data", "cpu"]
HORIZON = 365 * DAY
"""No date is given beyond this."""
NEAR, IMMINENT = 30 * DAY, 7 * DAY
"""A limit within these is a warning, and critical."""


class Trend(Struct, frozen=True, kw_only=True):
    """A straight line through one value for each day: TPS, connections, bytes or a share of the CPUs."""

    subject: TrendSubject
    times: tuple[float, ...]
    """The end of each day, in seconds since the epoch."""
    values: tuple[float, ...]
    level: float
    """On the line at the last of those times, for the busiest day of the week."""
    per_day: float
    low: float
    high: float
    """The 95% interval of `per_day`."""
    clear: bool

    @property
    def rising(self) -> bool:
        return self.clear and self.per_day > 0


class TrendLimit(Struct, frozen=True, kw_only=True):
    """When a trend reaches a limit, in seconds since the epoch."""

    subject: TrendSubject
    resource: Resource
    at: float
    earliest: float
    latest: float | None
    """None beyond the horizon."""
