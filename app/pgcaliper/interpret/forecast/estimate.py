"""From an observation to a forecast: decides whether a curve can be fitted, and adds the ring reads to it."""

import itertools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from pgcaliper.interpret.forecast import relations, scans
from pgcaliper.interpret.forecast.calibration import calibrate
from pgcaliper.interpret.forecast.curve import MIN_SNAPSHOTS, MIN_TURNOVERS_TO_EXTEND, MissRatioCurve, miss_ratio_curve
from pgcaliper.interpret.forecast.extension import SNAPSHOT_CPU_SHARE, snapshot_seconds
from pgcaliper.interpret.forecast.sweep import Floats
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.facts import Facts
from pgcaliper.model.forecast import CurvePoint, Forecast
from pgcaliper.model.observation import Observation
from pgcaliper.model.pages import PageHistory, PageSample
from pgcaliper.model.series import Series
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import human_duration, human_size

MAX_FREE_SHARE = 0.01
"""A cache with no more free buffers than this is full."""
MIN_ACCESSES = 5000
NEGLIGIBLE_MISS_RATIO = 0.0005
NEGLIGIBLE_READ_TIME = 0.01
"""As a share of database time."""
POINTS_PER_DOUBLING = 4
SMALLEST_DOUBLINGS = -3
LARGEST_DOUBLINGS = (3, 16)
ASSUMED_DATA_FACTOR = 64
"""The size of the data in caches, where it is unknown."""
SNAPSHOTS_WANTED = 4
MIN_FURTHER_SECONDS = 10
NOTABLE_SNAPSHOT_INTERVAL = 5
MIN_NEW_PAGE_SHARE = 0.02
"""Of the current misses. It bounds the estimate of how much longer to observe."""

_FITTING = threading.Lock()


@dataclass(frozen=True)
class _ReadRates:
    """In blocks per second."""

    total: float
    ring: float
    extended: float
    """New pages, which take a buffer without being read."""


def forecast_from(observation: Observation, facts: Facts) -> Forecast:
    """`facts` include those from this observation."""
    # The matrices are small, and BLAS threads that spin for a busy core multiply the CPU time. The limit is the
    # whole process's, so only one thread sets and restores it at a time.
    with _FITTING, threadpool_limits(1, user_api="blas"):
        return _forecast(observation, facts)


def _forecast(observation: Observation, facts: Facts) -> Forecast:
    history, window = observation.pages, Window(observation)
    block = round(facts.setting_number("block_size") or BLOCK)
    samples = _longest_run(history)
    buffers = samples[-1].buffers if samples else (facts.setting_size("shared_buffers") or 0) // block
    files = relations.file_usage(history, samples)
    rates = _read_rates(window, facts, scans.scanned_share(files, buffers))
    ring_share = round(rates.ring / rates.total, 4) if rates.total else 0
    data_size, accessed = facts.integer("server.data_size"), relations.working_set_blocks(history, files)
    forecast = Forecast(
        state="early",
        size=buffers * block,
        seconds=round(window.seconds),
        used=round(buffers * (1 - samples[-1].free_share)) * block if samples else None,
        data_size=data_size,
        working_set_limit=accessed and min(accessed * block, data_size or accessed * block),
        reads_per_second=round(rates.total, 1) if window.has(Series.BUFFER_READS) else None,
        ring_share=ring_share,
        calibration=calibrate(window, facts, block, ring_share),
        relations=relations.top_relations(history, files, ring_share, block),
    )
    if history.obstacle and not samples:
        reason, statement = history.obstacle, history.enabling_statement
        return replace(forecast, state="unavailable", reason=reason, enabling_statement=statement)
    if (accesses := window.mean(Series.BUFFER_HITS, Series.BUFFER_READS)) is None:
        return replace(forecast, reason="The server's buffer reads and hits have not been counted yet.")
    if facts.flag("workload.idle") or accesses * window.seconds < MIN_ACCESSES:
        return replace(forecast, state="idle", reason="Too little work was done to tell. Observe at a busy time.")
    if len(samples) < 2:
        return _too_early(forecast, buffers)

    factors = _size_factors(forecast, files, buffers)
    seq_scans = scans.SequentialScans(files, buffers, ring_share, scans.Ring.of(facts))
    if samples[-1].free_share > MAX_FREE_SHARE:
        in_use = f"{human_size(forecast.used or 0)} of {human_size(forecast.size)} in use"
        if _misses_are_negligible(forecast, accesses):
            return _flat(forecast, factors, seq_scans, f"The cache is not full ({in_use}), and evicts nothing.", low=1)
        reason = f"The cache is still warming up ({in_use}). Observe again once it is warm."
        return replace(forecast, state="filling", reason=reason)
    if not (warm := _after_warm_up(samples)):
        reason = "The cache has only just filled, so its access patterns do not show yet. Observe for longer."
        return replace(forecast, state="filling", reason=reason)
    if misses := miss_ratio_curve(warm, factors, forecast.data_size / block if forecast.data_size else None):
        return _with_curve(forecast, misses, warm, rates, seq_scans)
    if _misses_are_negligible(forecast, accesses):
        return _flat(forecast, factors, seq_scans, "A larger cache would avoid almost no cache misses.", low=0)
    return _too_early(forecast, buffers)


def _longest_run(history: PageHistory) -> list[PageSample]:
    """The run between restarts with the most evictions, among those at the cache's latest size."""
    runs = [list(run) for _, run in itertools.groupby(history.samples, lambda sample: sample.run)]
    candidates = (run for run in reversed(runs) if run[0].buffers == runs[-1][0].buffers)
    return max(
        candidates, key=lambda run: (len(run) >= MIN_SNAPSHOTS, run[-1].allocated - run[0].allocated), default=[]
    )


def _after_warm_up(samples: Sequence[PageSample]) -> Sequence[PageSample]:
    """Usage counts only fall once pages are evicted, so they are too high until a full cache has turned over once."""
    filling = [sample for sample in samples if sample.free_share > MAX_FREE_SHARE]
    if not filling:
        return samples
    full_at = filling[-1].allocated + filling[-1].free_share * filling[-1].buffers
    return [sample for sample in samples if sample.allocated >= full_at + sample.buffers]


def _read_rates(window: Window, facts: Facts, scanned_share: float) -> _ReadRates:
    total, allocated = window.mean(Series.BUFFER_READS) or 0, window.mean(Series.BUFFERS_ALLOCATED)
    ring, extended = window.mean(Series.RING_READS), window.mean(Series.BUFFERS_EXTENDED)
    # On a standby, WAL replay allocates buffers too, but its reads are not counted for any database.
    if allocated is None or facts.flag("server.standby"):
        return _ReadRates(total, min(scanned_share * total if ring is None else ring, total), 0)
    # Before pg_stat_io both are inferred: a ring reads without allocating, and an extension allocates without reading.
    if ring is None:
        ring = max(total - allocated, scanned_share * total, 0)
    if extended is None:
        extended = max(allocated - (total - ring), 0)
    return _ReadRates(total, min(ring, total), extended)


def _size_factors(forecast: Forecast, files: Sequence[relations.FileUsage], buffers: int) -> Floats:
    """Multiples of the current size, up to twice the data and to twice the size at which no scan uses a ring."""
    data_factor = forecast.data_size / forecast.size if forecast.data_size else ASSUMED_DATA_FACTOR
    largest_scanned = max((file.blocks for file in files if file.scans_per_read), default=0)
    largest = max(2 * data_factor, 2 * scans.RING_THRESHOLD * largest_scanned / buffers, 1)
    doublings = int(np.clip(math.ceil(math.log2(largest)), *LARGEST_DOUBLINGS))
    steps = np.arange(SMALLEST_DOUBLINGS * POINTS_PER_DOUBLING, doublings * POINTS_PER_DOUBLING + 1)
    factors = np.exp2(steps / POINTS_PER_DOUBLING)
    # The curve has a corner at the working set, which a straight line between its neighbours would cut.
    corner = _working_set_factor(forecast)
    return np.union1d(factors, [corner]) if 1 < corner < factors[-1] else factors


def _working_set_factor(forecast: Forecast) -> float:
    """The most that the workload can use, in caches. 0 if that is unknown."""
    return forecast.largest_useful / forecast.size if forecast.largest_useful else 0


def _misses_are_negligible(forecast: Forecast, accesses: float) -> bool:
    """Both in number and in time, leaving out ring reads."""
    non_ring_share = 1 - forecast.ring_share
    few = (forecast.reads_per_second or 0) * non_ring_share <= NEGLIGIBLE_MISS_RATIO * accesses
    return few and (forecast.calibration.read_time_share or 0) * non_ring_share <= NEGLIGIBLE_READ_TIME


def _flat(forecast: Forecast, factors: Floats, seq_scans: scans.SequentialScans, reason: str, low: float) -> Forecast:
    """Only ring reads change with size. Nothing is known of smaller caches, so the curve starts at the current one.

    `low` is the band's lower edge for the other reads: 1 if none of them can be avoided, 0 if all might be.
    """
    factors = factors[factors >= 1]
    non_ring = np.full_like(factors, 1 - forecast.ring_share)
    ring = seq_scans.reads_at(factors, non_ring * NEGLIGIBLE_MISS_RATIO)
    curve = _points(forecast, factors, non_ring, non_ring * low, non_ring, ring)
    return replace(forecast, state="fits", reason=reason, curve=curve, measured_up_to=curve[-1].size)


def _too_early(forecast: Forecast, buffers: int) -> Forecast:
    interval = snapshot_seconds(buffers) / SNAPSHOT_CPU_SHARE
    further = max(SNAPSHOTS_WANTED * interval - forecast.seconds, forecast.seconds, MIN_FURTHER_SECONDS)
    reason = "Too few evictions have been seen so far."
    if interval > NOTABLE_SNAPSHOT_INTERVAL:
        reason += f" To spare the server, a cache of this size is sampled only every {human_duration(interval)}."
    reason += f" Observe for about {human_duration(further)} more."
    return replace(forecast, state="early", reason=reason, further_seconds=round(further))


def _with_curve(
    forecast: Forecast,
    misses: MissRatioCurve,
    samples: Sequence[PageSample],
    rates: _ReadRates,
    seq_scans: scans.SequentialScans,
) -> Forecast:
    buffers, factors, non_ring_share = samples[-1].buffers, misses.factors, 1 - forecast.ring_share
    extended_share = rates.extended / rates.total if rates.total else 0
    misses = misses.within(_working_set_factor(forecast), extended_share / (non_ring_share + extended_share or 1))
    ring = seq_scans.reads_at(factors, misses.likely * non_ring_share)

    def as_reads(allocations: Floats) -> Floats:
        """The model counts every page that enters the cache, but newly extended pages are not read."""
        return np.maximum(allocations * (non_ring_share + extended_share) - extended_share, 0)

    likely, low, high = map(as_reads, misses.at(factors - ring.buffers_taken / buffers))
    turnovers = (samples[-1].allocated - samples[0].allocated) / buffers
    forecast = replace(
        forecast,
        state="curve",
        curve=_points(forecast, factors, likely, low, high, ring),
        measured_up_to=round(misses.measured_up_to * forecast.size),
        turnovers=round(turnovers, 2),
    )
    if misses.measured_up_to >= factors[-1]:
        return forecast
    seconds = max(samples[-1].time - samples[0].time, 1)
    if turnovers < MIN_TURNOVERS_TO_EXTEND:
        further = seconds * (MIN_TURNOVERS_TO_EXTEND / turnovers - 1)
        return replace(
            forecast, further_up_to=2 * forecast.size, further_seconds=round(max(further, MIN_FURTHER_SECONDS))
        )
    # The measured range grows by the pages never seen before. While it doubles, those come at about the miss rate
    # of a cache midway between the pages seen now and by then.
    midway = misses.seen + misses.measured_up_to / 2
    new_page_share = float(np.clip(np.interp(midway, factors, misses.likely), MIN_NEW_PAGE_SHARE, 1))
    further = misses.measured_up_to / (new_page_share * turnovers / seconds)
    return replace(forecast, further_up_to=2 * forecast.measured_up_to, further_seconds=round(max(further, seconds)))


def _points(
    forecast: Forecast, factors: Floats, likely: Floats, low: Floats, high: Floats, ring: scans.RingReads
) -> tuple[CurvePoint, ...]:
    """The sum of non-ring reads and ring reads, which is exactly 1 at the current size."""
    likely, low, high = likely + ring.likely, low + ring.low, high + ring.high
    columns = [np.where(factors == 1, 1, edge) for edge in (likely, np.minimum(low, likely), np.maximum(high, likely))]
    sizes = [round(factor * forecast.size / BLOCK) * BLOCK if factor != 1 else forecast.size for factor in factors]
    rows = np.round([*columns, np.minimum(ring.likely, columns[0])], 4).T.tolist()
    return tuple(CurvePoint(size, *row) for size, row in zip(sizes, rows, strict=True))
