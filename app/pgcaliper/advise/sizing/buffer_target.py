"""The size of shared_buffers that the workload and the data call for, before any limit is applied."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.rounding import round_size
from pgcaliper.model.units import GB, MB

USUAL_SHARE = 0.25
USUAL_LIMIT = 32 * GB
LIMIT_WITH_EVICTIONS = 64 * GB
SMALLEST_USEFUL = 128 * MB
LARGEST_CACHEABLE_DATA_SHARE = 0.85
LARGEST_SHARE = 0.80
LARGEST_SHARE_ON_ORDINARY_PAGES = 0.40
GROWTH_FACTOR = 1.5
LARGE_DATA_GROWTH_FACTOR = 1.1
HOT_SET_FACTOR = 1.25
# Once this share of the buffers is hot, the hot set may well be larger than they are.
MOSTLY_HOT = 0.75
FAST_TURNOVER = 600
ANALYTICS_SHARE = 1 / 64
ANALYTICS_LIMIT = 4 * GB
LOW_WAL_RATE = MB
LOW_ROW_RATE = 1000


class Basis(Enum):
    """Why the target is the size that it is."""

    SHARE = auto()
    USUAL_LIMIT = auto()
    EVICTIONS = auto()
    WHOLE_DATA = auto()
    SMALL_DATA = auto()
    HOT_SET = auto()
    ANALYTICS = auto()
    LAB = auto()
    FORECAST = auto()
    PROVISIONAL = auto()
    WHOLE_WORKING_SET = auto()
    SMALL_WORKING_SET = auto()
    FEW_MISSES = auto()
    EARLIER_FORECAST = auto()
    DOUBLE_CACHING = auto()


FORECAST_BASES = frozenset({Basis.FORECAST, Basis.PROVISIONAL, Basis.WHOLE_WORKING_SET, Basis.DOUBLE_CACHING})


@dataclass(frozen=True)
class BufferTarget:
    basis: Basis
    size: int
    sufficient: int
    """A cache that is already this large is not worth a restart."""
    derived_from: "BufferTarget | None" = None
    """The rule of thumb that this target adjusts, if any."""
    levels_off_at: int = 0
    """With a forecast: the size at which gains level off."""
    with_growth: int = 0
    """With a forecast: that size plus a margin for growth."""


def rule_of_thumb(server: Server, *, huge_pages: bool) -> BufferTarget:
    if _is_analytics_with_few_writes(server):
        return _for_analytics(server)
    usual = default_target(server)
    if server.kind == "read-mostly" and usual.basis is not Basis.SMALL_DATA:
        return _for_whole_data(server, usual, huge_pages) or _for_hot_set(server) or usual
    return usual


def default_target(server: Server) -> BufferTarget:
    """A quarter of memory, capped on large servers, and no more than the data needs."""
    basis, size = Basis.SHARE, usual_share(server)
    if size > USUAL_LIMIT and _evicts_hot_pages(server):
        basis, size = Basis.EVICTIONS, min(size, LIMIT_WITH_EVICTIONS)
    elif size > USUAL_LIMIT:
        basis, size = Basis.USUAL_LIMIT, USUAL_LIMIT
    data = server.data_size
    target = BufferTarget(basis, size, min(size, data or size))
    if data is not None and (needed := max(round_size(data * GROWTH_FACTOR, math.ceil), SMALLEST_USEFUL)) < size:
        return BufferTarget(Basis.SMALL_DATA, needed, min(data, needed), derived_from=target)
    return target


def usual_share(server: Server) -> int:
    return round_size(server.memory * USUAL_SHARE)


def hot_set_limit(server: Server) -> int:
    return min(round_size(server.memory * LARGEST_SHARE_ON_ORDINARY_PAGES, math.floor), LIMIT_WITH_EVICTIONS)


def writes_are_low(server: Server) -> bool | None:
    """None if no write rate is known."""
    limits = {"workload.wal_per_second": LOW_WAL_RATE, "workload.rows_written_per_second": LOW_ROW_RATE}
    low = [rate < limit for key, limit in limits.items() if (rate := server.facts.number(key)) is not None]
    return all(low) if low else None


def _is_analytics_with_few_writes(server: Server) -> bool:
    """Where writes are unknown, only the user's word for the workload is enough."""
    low = writes_are_low(server)
    return server.kind == "olap" and (server.entered("workload.kind") if low is None else low)


def _for_analytics(server: Server) -> BufferTarget:
    size = min(max(round_size(server.memory * ANALYTICS_SHARE), SMALLEST_USEFUL), ANALYTICS_LIMIT)
    size = min(size, usual_share(server))
    return BufferTarget(Basis.ANALYTICS, size, min(size, SMALLEST_USEFUL))


def _for_whole_data(server: Server, usual: BufferTarget, huge_pages: bool) -> BufferTarget | None:
    data, memory = server.data_size, server.memory
    if data is None or data > memory * LARGEST_CACHEABLE_DATA_SHARE or not server.facts.flag("host.dedicated"):
        return None
    size = min(round_size(data * LARGE_DATA_GROWTH_FACTOR, math.ceil), round_size(memory * LARGEST_SHARE))
    if size <= usual.size or (size > memory * LARGEST_SHARE_ON_ORDINARY_PAGES and not huge_pages):
        return None
    return BufferTarget(Basis.WHOLE_DATA, size, min(size, data))


def _for_hot_set(server: Server) -> BufferTarget | None:
    hot = server.facts.integer("workload.hot_set")
    if not hot:
        return None
    # A measured hot set cannot exceed the buffers it was measured in, so it says nothing once it fills them.
    measurable = hot < server.amount("shared_buffers") * MOSTLY_HOT and not server.weak_observation
    if not server.entered("workload.hot_set") and (not measurable or _turns_over_quickly(server)):
        return None
    size = min(max(round_size(hot * HOT_SET_FACTOR, math.ceil), SMALLEST_USEFUL), hot_set_limit(server))
    return BufferTarget(Basis.HOT_SET, size, min(size, hot))


def turnover_seconds(server: Server) -> float | None:
    """How long it takes to replace the whole cache. None if no page was seen to be replaced."""
    rate = server.facts.number("workload.evicted_per_second")
    if rate is None:
        rate = server.facts.number("workload.buffer_reads_per_second")
    return server.amount("shared_buffers") / rate if rate else None


def _turns_over_quickly(server: Server) -> bool:
    seconds = turnover_seconds(server)
    return seconds is not None and seconds <= FAST_TURNOVER


def _evicts_hot_pages(server: Server) -> bool:
    """Evictions from a small cache say nothing about a large one, so the cache must be near the usual limit."""
    buffers, hot = server.amount("shared_buffers"), server.facts.integer("workload.hot_set")
    if buffers < USUAL_LIMIT * 0.9 or server.weak_observation or (hot is not None and hot < buffers * MOSTLY_HOT):
        return False
    return _turns_over_quickly(server)
