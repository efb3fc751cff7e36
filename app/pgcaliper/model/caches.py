"""Disk reads and database time at any size of shared_buffers. docs/forecast-method.md has the equations."""

import bisect
import itertools
from typing import Literal

from msgspec.structs import replace

from pgcaliper.model.forecast import Calibration, CurvePoint, Forecast, SizeEstimate

Edge = Literal["low", "reads", "high"]
"""The band's optimistic edge, the estimate itself, and the pessimistic edge."""
EDGES: tuple[Edge, ...] = ("low", "reads", "high")

EXCLUSIVE_SHARE = 0.2
EXCLUSIVE_RANGE = (0.0, 0.4)
"""The share of the OS cache that holds pages which the buffers do not, where the buffers are the larger."""
USUAL_CACHED_READ_SECONDS = 5e-6
USUAL_DISK_READ_SECONDS = 300e-6
DISK_COST_UNCERTAINTY = {True: 1.5, False: 4.0}
"""The factor by which a disk read's latency may be off, by whether it was measured."""
READ_SHARE_UNCERTAINTY = 1.25
OTHER_TIME_UNCERTAINTY = 2
"""The time outside cache misses may be overstated by this factor, so no band promises to remove all database time."""
EVICTION_COST = 0.25
EVICTION_COST_RANGE = (0.0, 1.0)
"""The CPU time of a miss outside its read, such as the clock sweep and the buffer table, in reads from the OS cache.

It is net of the CPU cache and TLB misses that a hit in a larger cache has, which can cancel all of it.
"""
MIN_RATIO_BASE = 0.002
"""As a share of the current reads. A smaller base would make a ratio meaningless."""


def points(forecast: Forecast, largest: int | None = None) -> tuple[SizeEstimate, ...]:
    """The whole curve on today's machine, up to a size. Empty where there is no curve."""
    sizes = [point.size for point in forecast.curve]
    return tuple(point_at(forecast, size) for size in sizes if largest is None or size <= max(largest, forecast.size))


def os_cache_at(forecast: Forecast, size: int, more_memory: int = 0) -> int | None:
    """What is left for the OS cache with that `shared_buffers`, on a machine with so many bytes more or less."""
    today = forecast.calibration.os_cache
    return max(today + forecast.size - size + more_memory, 0) if today else today


def point_at(forecast: Forecast, size: int, os_cache: int | None = None) -> SizeEstimate:
    """The forecast must have a curve. By default the OS cache gives up what the buffers take."""
    if os_cache is None:
        os_cache = os_cache_at(forecast, size)
    here = reads_at(forecast, size)
    disk = _disk_reads(forecast, size, os_cache, "reads", EXCLUSIVE_SHARE)
    today = _disk_reads(forecast, forecast.size, forecast.calibration.os_cache, "reads", EXCLUSIVE_SHARE)
    times = _times(forecast, size, os_cache)
    return SizeEstimate(
        size=size,
        reads=here.reads,
        low=here.low,
        high=here.high,
        disk_reads=disk / today if disk is not None and today and today >= MIN_RATIO_BASE else None,
        disk_share=disk,
        time=times[0] if times else None,
        time_low=min(times, default=None),
        time_high=max(times, default=None),
    )


def time_at(forecast: Forecast, size: int, os_cache: int | None, edge: Edge) -> float | None:
    """Relative database time, if cache misses follow that edge of the band."""
    if forecast.calibration.read_time_share is None:
        return None
    today = _misses(forecast, forecast.size, forecast.calibration.os_cache, edge, EXCLUSIVE_SHARE)
    return _time(forecast.calibration, today, _misses(forecast, size, os_cache, edge, EXCLUSIVE_SHARE))


def moved_to(forecast: Forecast, size: int, more_memory: int) -> Forecast:
    """As if the same load had been observed with that `shared_buffers`, and so many bytes more or less of memory."""
    os_cache, calibration = os_cache_at(forecast, size, more_memory), forecast.calibration
    there = point_at(forecast, size, os_cache)
    reads, share = max(there.reads, MIN_RATIO_BASE), calibration.read_time_share
    on_curve = {point.size: point for point in forecast.curve} | {size: reads_at(forecast, size)}
    curve = tuple(
        CurvePoint(size, 1, 1, 1, point.ring / reads)
        if point.size == size
        else CurvePoint(point.size, point.reads / reads, point.low / reads, point.high / reads, point.ring / reads)
        for _, point in sorted(on_curve.items())
    )
    evictions = calibration.eviction_time_share * reads / there.time if there.time else 0
    rest = 1 - (calibration.miss_time_share or 0)
    calibration = replace(
        calibration,
        eviction_time_share=evictions,
        os_cache=os_cache,
        disk_share=None if there.disk_share is None else min(there.disk_share / reads, 1),
        read_time_share=max(1 - rest / there.time - evictions, 0) if share is not None and there.time else None,
    )
    return replace(
        forecast,
        size=size,
        state=forecast.state if size >= forecast.size else "curve",
        curve=curve,
        calibration=calibration,
        reads_per_second=forecast.reads_per_second and forecast.reads_per_second * reads,
        used=forecast.used and min(forecast.used, size),
        relations=(),
    )


def reads_at(forecast: Forecast, size: float) -> CurvePoint:
    """Interpolated, and constant beyond either end of the curve."""
    curve = forecast.curve
    index = bisect.bisect_left(curve, size, key=lambda point: point.size)
    left, right = curve[max(index - 1, 0)], curve[min(index, len(curve) - 1)]
    fraction = (size - left.size) / (right.size - left.size) if right.size > left.size else 0

    def between(field: str) -> float:
        return float(getattr(left, field) * (1 - fraction) + getattr(right, field) * fraction)

    return CurvePoint(round(size), *map(between, ("reads", "low", "high", "ring")))


def _disk_reads(forecast: Forecast, size: int, os_cache: int | None, edge: Edge, exclusive: float) -> float | None:
    """As a factor of the current cache misses."""
    calibration = forecast.calibration
    if os_cache is None or calibration.os_cache is None:
        return None
    reads: float = getattr(reads_at(forecast, size), edge)
    if os_cache == 0:
        return reads
    missed = _missed_by_both(forecast, size, os_cache, edge, exclusive)
    if calibration.disk_share is not None and calibration.os_cache and not calibration.os_cache_warming:
        missed_today = _missed_by_both(forecast, forecast.size, calibration.os_cache, edge, exclusive)
        missed = _calibrated(missed, missed_today, calibration.disk_share)
    return min(missed, reads)


def _missed_by_both(forecast: Forecast, size: int, os_cache: int, edge: Edge, exclusive: float) -> float:
    # Every page reaches the buffers through the OS cache, so a larger OS cache holds all that they do.
    combined_size = max(os_cache, size + exclusive * os_cache)
    there = reads_at(forecast, combined_size)
    # The OS caches a big scan like anything else, so ring reads reach the disk only as far as the data does not fit.
    uncached_share = max(1 - combined_size / forecast.data_size, 0) if forecast.data_size else 1
    return max(float(getattr(there, edge)) - there.ring, 0) + reads_at(forecast, size).ring * uncached_share


def _calibrated(modelled: float, modelled_today: float, measured_today: float) -> float:
    """Rescales piecewise linearly, so that 0 and 1 stay fixed and the current size gives the measured value."""
    if modelled >= 1:
        return modelled
    if modelled < modelled_today:
        return modelled * measured_today / modelled_today
    return measured_today + (modelled - modelled_today) * (1 - measured_today) / (1 - modelled_today)


def _misses(forecast: Forecast, size: int, os_cache: int | None, edge: Edge, exclusive: float) -> tuple[float, float]:
    """All cache misses, and those that reach the disk."""
    return getattr(reads_at(forecast, size), edge), _disk_reads(forecast, size, os_cache, edge, exclusive) or 0


def _time(
    calibration: Calibration,
    today: tuple[float, float],
    there: tuple[float, float],
    disk_cost_factor: float = 1,
    share_factor: float = 1,
    eviction_cost: float = EVICTION_COST,
) -> float:
    """Database time with the misses `there`, relative to that with today's."""
    cached_cost = calibration.cached_read_seconds or USUAL_CACHED_READ_SECONDS
    disk_cost = max((calibration.disk_read_seconds or USUAL_DISK_READ_SECONDS) * disk_cost_factor, cached_cost)
    largest_share = 1 - max(1 - (calibration.miss_time_share or 0), 0) / OTHER_TIME_UNCERTAINTY
    read_share = min((calibration.read_time_share or 0) * share_factor, largest_share)

    def read_cost(misses: float, from_disk: float) -> float:
        return (misses - from_disk) * cached_cost + from_disk * disk_cost

    # While the OS cache is warming, the observed reads cost more than today's size will once it is warm.
    observed = read_cost(1, calibration.disk_share or 0) if calibration.os_cache_warming else read_cost(*today)
    eviction_share = calibration.eviction_time_share * share_factor
    if eviction_share:
        eviction_share += (eviction_cost - EVICTION_COST) * read_share * cached_cost / observed
    eviction_share = min(max(eviction_share, 0), largest_share - read_share)

    def time(misses: float, from_disk: float) -> float:
        in_reads = read_share * read_cost(misses, from_disk) / observed
        return 1 - read_share - eviction_share + in_reads + eviction_share * misses

    return time(*there) / time(*today)


def _times(forecast: Forecast, size: int, os_cache: int | None) -> list[float]:
    """Relative database time: the best estimate, then one for each combination of the uncertain inputs."""
    calibration, estimate = forecast.calibration, time_at(forecast, size, os_cache, "reads")
    if estimate is None:
        return []
    uncertainty, times = DISK_COST_UNCERTAINTY[calibration.disk_read_measured], [estimate]
    share_factors = list(zip((1 / READ_SHARE_UNCERTAINTY, READ_SHARE_UNCERTAINTY), EVICTION_COST_RANGE, strict=True))
    cost_factors = [(disk, *shares) for disk in (1 / uncertainty, uncertainty) for shares in share_factors]
    # The middle of the curve counts too: with two caches, time need not be worst at either edge.
    for edge, exclusive in itertools.product(EDGES, EXCLUSIVE_RANGE):
        today = _misses(forecast, forecast.size, calibration.os_cache, edge, exclusive)
        there = _misses(forecast, size, os_cache, edge, exclusive)
        times += [_time(calibration, today, there, *each) for each in cost_factors]
    return times
