"""The real workload, watched over time."""

import bisect
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.model.activity import ActivityInterval
from pgcaliper.model.pages import PageHistory
from pgcaliper.model.pooler import PoolName
from pgcaliper.model.series import Series
from pgcaliper.model.writers import WrittenInterval

MAX_SAMPLE_VALUES = 60_000_000
"""In all the columns of one observation. The longest recording fits with every series that is not one pool's."""

HOST_NOT_READ = "The host cannot be read, so CPU, memory, page tables, swap and disks are not shown."


class RawSample(Struct, frozen=True):
    """What was read at one moment, before anything is made of it. A live observer and a recording both give these."""

    time: float
    """Seconds since the epoch, by the reader's clock."""
    rows: dict[str, str] = {}
    """JSON text by the name of the reading. A costly reading is absent from most samples."""
    files: dict[str, str] = {}
    """The host's files by absolute path."""
    own_transactions: int = 0
    """How many the reader has ended since its last sample."""
    polls: tuple[str, ...] = ()
    """Further answers of the `waits` reading, taken since the last sample."""


class Sample(Struct, frozen=True):
    """Levels and rates at one moment, by series. One without values marks a gap."""

    time: float
    """Seconds since the epoch."""
    values: dict[str, float]


class Marker(Struct, frozen=True):
    """A note on the time axis: the user's own, or the reason for a gap."""

    time: float
    text: str
    gap: bool = False
    restart: bool = False
    """The gap is due to a restart of the server."""


class Observation(Struct, frozen=True):
    """Samples by column. None stands wherever a series has no value."""

    started_at: datetime
    times: tuple[float, ...] = ()
    series: dict[str, tuple[float | None, ...]] = {}
    markers: tuple[Marker, ...] = ()
    notes: tuple[str, ...] = ()
    """What could not be watched, and what would help."""
    interval: float = 1
    """The seconds that were meant to lie between samples."""
    pools: tuple[PoolName, ...] = ()
    """The pooler's pools that have series of their own, which are numbered in this order."""
    pages: PageHistory = PageHistory()
    recorded: bool = False
    """It was made by the collector script."""
    activity: tuple[ActivityInterval, ...] = ()
    written: tuple[WrittenInterval, ...] = ()
    """Who wrote temporary files and WAL."""
    source: str = ""
    """The monitoring system that it is from. Empty if pgcaliper took the samples."""

    @property
    def seconds(self) -> float:
        """Without the gaps."""
        lengths = self.series.get(Series.SECONDS)
        return sum(filter(None, lengths)) if lengths else self.times[-1] - self.times[0] if self.times else 0

    def between(self, start: float, end: float) -> "Observation":
        """The samples whose interval ends after `start`, and no later than `end`."""
        first, last = bisect.bisect_right(self.times, start), bisect.bisect_right(self.times, end)
        pages = tuple(sample for sample in self.pages.samples if start <= sample.time <= end)
        return replace(
            self,
            times=self.times[first:last],
            series={name: values[first:last] for name, values in self.series.items()},
            markers=tuple(marker for marker in self.markers if start <= marker.time <= end),
            pages=replace(self.pages, samples=pages),
        )


class TimeRange(Struct, frozen=True):
    """The part of an observation that the advice rests on, in seconds since the epoch."""

    start: float
    end: float
    chosen: bool = False
    """By the user. Otherwise it is the peak period, and peaks are taken from the whole period."""
    within: tuple[float, float] | None = None
    """The long part of a history that the user chose, where this is its peak period."""

    @property
    def bounds(self) -> tuple[float, float]:
        """As the user gave them."""
        return self.within or (self.start, self.end)

    @property
    def name(self) -> str:
        if self.within:
            return "the peak period of the chosen time range"
        return "the chosen time range" if self.chosen else "the peak period"
