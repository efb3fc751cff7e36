"""How reads and database time would change with another size of cache. `model/caches.py` does the arithmetic."""

from typing import Literal

from msgspec import Struct, field

from pgcaliper.model.units import percent

ForecastState = Literal["curve", "fits", "filling", "idle", "early", "unavailable"]
"""What the observation showed.

- `curve`: pages are being evicted, and `Forecast.curve` says what other sizes would read.
- `fits`: a larger cache would avoid almost no misses. The curve is flat above today's size.
- `filling`: the cache is still warming up.
- `idle`: too little work was done to tell.
- `early`: too few evictions have been seen.
- `unavailable`: no cache snapshot can be taken.

Only the first two have a curve.
"""


class CurvePoint(Struct, frozen=True):
    """Cache misses for the same work, as factors of today's."""

    size: int
    reads: float
    low: float
    high: float
    ring: float = 0
    """The part of `reads` that big scans make through a ring buffer."""


class Calibration(Struct, frozen=True, kw_only=True):
    """What was measured beside the curve. None is unknown."""

    read_time_share: float | None = None
    """Of database time."""
    eviction_time_share: float = 0
    """Of database time: finding a buffer for each miss, and writing it out if it is dirty. No timer covers it."""
    os_cache: int | None = None
    """The bytes that the OS can spend on caching files today. 0 where there is no such cache, as on Aurora."""
    disk_share: float | None = None
    """The share of today's reads that reached the disk."""
    cached_read_seconds: float | None = None
    disk_read_seconds: float | None = None
    disk_read_measured: bool = False
    """Otherwise the cost of a disk read is a usual one, and the band of time is wider."""
    os_cache_warming: bool = False
    """Today's disk reads will fall by themselves, so they say nothing about another size or machine."""

    @property
    def miss_time_share(self) -> float | None:
        """The share of database time that cache misses take. No size can save more."""
        return None if self.read_time_share is None else self.read_time_share + self.eviction_time_share


def ceiling(read_time_share: float, eviction_time_share: float) -> str:
    """The most that a larger cache can save, in words."""
    reads = f"Reads are {percent(read_time_share)} of database time"
    if eviction_time_share < 0.005:
        return f"{reads}, so no size can save more."
    return f"{reads}, and evictions about {percent(eviction_time_share)}, so no size can save much more than that."


class Relation(Struct, frozen=True, kw_only=True):
    """A table or index, estimated from the sampled pages."""

    name: str
    """With its schema. Empty where it could not be had."""
    database: str
    kind: str
    """`table`, `index`, `toast`, `materialized view` or `sequence`; empty with the name."""
    cached: int
    """Bytes."""
    read_share: float


class Forecast(Struct, frozen=True, kw_only=True):
    state: ForecastState
    size: int
    """Today's `shared_buffers`, in bytes."""
    reason: str = ""
    """In every state but `curve`: sentences that say why."""
    enabling_statement: str = ""
    """The SQL that would make a curve possible, where one statement would."""
    curve: tuple[CurvePoint, ...] = ()
    """By size, from well below today's to past the data's. It includes today's."""
    measured_up_to: int = field(default=0, name="reach")
    """The end of the measured range. Beyond it the curve is extrapolated, and its band is wide."""
    further_up_to: int | None = field(default=None, name="further_reach")
    further_seconds: float | None = None
    """Observing this much longer should extend that range to `further_up_to`. None where it would add nothing."""
    seconds: float = 0
    """The length of the time range that was used."""
    turnovers: float = 0
    """How many times the cache's size was evicted in that time range."""
    used: int | None = None
    """The bytes of the cache that are in use."""
    data_size: int | None = None
    working_set_limit: int | None = None
    """The size of the tables and indexes that were accessed. None if they do not explain the reads."""
    reads_per_second: float | None = None
    """Blocks, ring reads included."""
    ring_share: float = 0
    """The share of today's reads that are ring reads."""
    calibration: Calibration = Calibration()
    relations: tuple[Relation, ...] = ()
    """Those that take most of the cache or cause most of the reads, the latter first."""

    @property
    def largest_useful(self) -> int | None:
        """A cache of this size holds all that the workload reads."""
        return self.working_set_limit or self.data_size


class SizeEstimate(Struct, frozen=True, kw_only=True):
    """The same work at one size, as factors of today's. None is unknown."""

    size: int
    reads: float
    low: float
    high: float
    disk_reads: float | None = None
    """Also None where today has next to none, so that a factor would mean nothing."""
    disk_share: float | None = None
    """Disk reads as a factor of today's cache misses. Today's is `Calibration.disk_share`."""
    time: float | None = None
    time_low: float | None = None
    time_high: float | None = None
