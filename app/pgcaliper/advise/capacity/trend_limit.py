"""When the first limit would be reached, if the trends went on in a straight line."""

from collections.abc import Iterator, Sequence

from pgcaliper.advise.server import SATURATED, Server
from pgcaliper.advise.sizing.connections import usable_connections
from pgcaliper.model.capacity import Capacity, Resource
from pgcaliper.model.trends import HORIZON, Trend, TrendLimit
from pgcaliper.model.units import DAY

_Ceiling = tuple[Resource, float, float, float | None]
"""In the trend's unit: the estimate, and its lower and upper bounds."""


def first_limit(trends: Sequence[Trend], server: Server, capacity: Capacity | None) -> TrendLimit | None:
    """None if no known limit is reached within the horizon."""
    limits = [_reached(trend, *each) for trend in trends if trend.rising for each in _ceilings(trend, server, capacity)]
    return min(filter(None, limits), key=lambda limit: limit.at, default=None)


def _ceilings(trend: Trend, server: Server, capacity: Capacity | None) -> Iterator[_Ceiling]:
    facts = server.facts
    if trend.subject == "traffic":
        # Connections have a trend of their own, which need not follow the traffic.
        for each in capacity.limits if capacity else ():
            if each.multiple is not None and each.resource is not Resource.CONNECTIONS:
                low, high = each.low or each.multiple, each.high and each.high * trend.level
                yield each.resource, each.multiple * trend.level, low * trend.level, high
    elif trend.subject == "connections" and not server.assumed("settings.max_connections"):
        yield _exactly(Resource.CONNECTIONS, usable_connections(server))
    elif trend.subject == "data" and (free := facts.number("host.storage.free")) is not None:
        yield _exactly(Resource.STORAGE, trend.level + free)
    elif trend.subject == "cpu":
        yield _exactly(Resource.CPU, SATURATED)


def _exactly(resource: Resource, value: float) -> _Ceiling:
    return resource, value, value, value


def _reached(trend: Trend, resource: Resource, value: float, low: float, high: float | None) -> TrendLimit | None:
    def when(ceiling: float | None, per_day: float) -> float | None:
        seconds = None if ceiling is None else max(ceiling - trend.level, 0) / per_day * DAY
        return None if seconds is None or seconds > HORIZON else trend.times[-1] + seconds

    if (at := when(value, trend.per_day)) is None:
        return None
    earliest = when(min(low, value), trend.high) or at
    return TrendLimit(subject=trend.subject, resource=resource, at=at, earliest=earliest, latest=when(high, trend.low))
