"""Which part of a period was the busiest, and whether another kind of load ran beside it."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pgcaliper.interpret.diagnosis.shares import active_column
from pgcaliper.interpret.observation.window import Window
from pgcaliper.interpret.workload import rates_in
from pgcaliper.interpret.workload_kind import Rates
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.units import DAY, HOUR, Unit, span_of_time

Floats = NDArray[np.float64]

FEWEST_SAMPLES = 5
LONGEST_PEAK = HOUR
STANDS_OUT = 1.5
"""A peak that is less than this many times the mean is no reason to leave the rest out."""
NEAR_THE_PEAK = 0.7
QUIET = 0.02
"""Active sessions."""
SLICES = 48
BATCH_ROWS_WRITTEN = 200
"""In each transaction."""


def peak_period(observation: Observation) -> TimeRange | None:
    """The peak, with as much around it as comes near it. None if the load was even."""
    lengths = _column(Window(observation), Series.SECONDS)
    if np.count_nonzero(lengths) < 3 * FEWEST_SAMPLES:
        return None
    total, work = lengths.sum(), _load(observation) * lengths
    peak_seconds = min(max(total / 12, min(total / 5, 60)), LONGEST_PEAK)
    width = max(round(peak_seconds / observation.interval), FEWEST_SAMPLES)
    width = min(width, len(lengths) - 1)
    summed_work, summed_lengths = (np.append(0, np.cumsum(each)) for each in (work, lengths))
    # A gap counts as no work, so that a few samples beside one cannot pass for a peak.
    spans = np.maximum(summed_lengths[width:] - summed_lengths[:-width], 0.8 * width * observation.interval)
    means = (summed_work[width:] - summed_work[:-width]) / spans
    first = int(means.argmax())
    if means[first] < max(STANDS_OUT * work.sum() / total, QUIET):
        return None
    surplus = summed_work - NEAR_THE_PEAK * means[first] * summed_lengths
    start, end = int(surplus[: first + 1].argmin()), first + width + int(surplus[first + width :].argmax())
    began = observation.times[start - 1] if start else observation.times[0] - float(lengths[0])
    return TimeRange(began, observation.times[end - 1])


def _load(observation: Observation) -> Floats:
    """Active sessions. The counted time is exact, but comes late for long or blocked statements."""
    window = Window(observation)
    counted, sampled = _column(window, Series.DATABASE_TIME), np.nan_to_num(active_column(window))
    late = _column(window, Series.LONG_STATEMENTS).any() or _column(window, Series.WAIT_LOCK).max() >= 1
    if counted.any() and not late:
        return counted
    if sampled.mean() >= 0.25 or sampled.max() >= 5:
        return sampled
    if not window.has(Series.BUFFER_HITS):
        # Only the host was seen.
        return np.nan_to_num(sum(window.column(each, Unit.SHARE) for each in (Series.CPU_USER, Series.CPU_SYSTEM)))
    return (
        counted
        if window.has(Series.DATABASE_TIME)
        else _column(window, Series.BUFFER_HITS) + _column(window, Series.BUFFER_READS)
    )


def _column(window: Window, series: Series) -> Floats:
    column: Floats = np.nan_to_num(window.column(series))
    return column


@dataclass(frozen=True)
class Batch:
    """A time range of big scans or bulk writes, in a period that also had short transactions without them."""

    time_range: TimeRange
    scanning: bool

    @property
    def description(self) -> str:
        what = "big scans" if self.scanning else "bulk writes"
        return f"{what} {span_of_time(self.time_range.start, self.time_range.end)}"


def find_batch(observation: Observation) -> Batch | None:
    """The longest one."""
    times = observation.times
    count = min(SLICES, len(times) // FEWEST_SAMPLES)
    if count < 3:
        return None
    edges = [times[round(index * (len(times) - 1) / count)] for index in range(count + 1)]
    slices = [
        (start, end, rates_in(Window(observation.between(start, end)))) for start, end in itertools.pairwise(edges)
    ]
    ordinary = sum(rates is not None and not _is_batch(rates) and not rates.idle for _, _, rates in slices)
    runs = [list(run) for batch, run in itertools.groupby(slices, lambda each: _is_batch(each[2])) if batch]
    # Scans that come and go all day are part of a mixed load.
    if not runs or ordinary < count / 5 or len(runs) > max(2, 2 * (times[-1] - times[0]) / DAY):
        return None
    longest = max(runs, key=len)
    return Batch(TimeRange(longest[0][0], longest[-1][1]), any(rates and rates.scanning for _, _, rates in longest))


def _is_batch(rates: Rates | None) -> bool:
    if rates is None:
        return False
    bulk = rates.rows_written >= BATCH_ROWS_WRITTEN * max(rates.writes, 1)
    return rates.scanning or (bulk and rates.rows_written >= 10 * BATCH_ROWS_WRITTEN)
