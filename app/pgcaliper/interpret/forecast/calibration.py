"""What reads cost on this server, and how much of the data the OS can cache."""

from msgspec.structs import replace

from pgcaliper.interpret.observation.database_time import counters_are_current, divided_time
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.caches import EVICTION_COST, USUAL_CACHED_READ_SECONDS, USUAL_DISK_READ_SECONDS
from pgcaliper.model.facts import Facts
from pgcaliper.model.forecast import Calibration
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit

CACHED_READ_RANGE = (1e-6, 30e-6)
"""Seconds. A slower read is taken to have reached the disk."""
LOWEST_TIMED_READ_RATE = 5
"""Reads per second. Fewer say little about their latency."""
MIN_DISK_TIME_SHARE = 0.2
"""Disk reads that take less of the time in reads than this say little about what more of them would cost."""
USUAL_SHARE_FOR_CACHES = 0.88
"""Of a cgroup's limit, where its usage was not read."""
CACHING_SHARE_OF_AVAILABLE = 0.95
"""Available memory also holds the kernel's own caches and its reserve of free pages."""
MAX_EVICTION_SHARE = 0.75
"""Of the database time outside reads."""
WARMING_GROWTH = 0.5
"""An OS cache that grows by this share of the bytes read from the disk is still filling."""
WARMING_DATA_SHARE = 0.9
MIN_WARMING_DISK_SHARE = 0.005
"""A warm OS cache sends fewer reads than this to the disk, if the data takes no more than that share of it."""


def calibrate(window: Window, facts: Facts, block: int, ring_share: float) -> Calibration:
    reads = _read_costs(window, facts, block, ring_share)
    return replace(
        reads,
        eviction_time_share=round(_eviction_time_share(window, reads, ring_share), 4),
        os_cache_warming=_os_cache_is_warming(window, facts, reads),
    )


def _eviction_time_share(window: Window, reads: Calibration, ring_share: float) -> float:
    if not reads.read_time_share or not (misses := window.mean(Series.BUFFER_READS)):
        return 0
    cached, disk_share = reads.cached_read_seconds or USUAL_CACHED_READ_SECONDS, reads.disk_share or 0
    mean = (1 - disk_share) * cached + disk_share * (reads.disk_read_seconds or USUAL_DISK_READ_SECONDS)
    # A scan's ring needs no sweep, and reads many pages at once.
    share = reads.read_time_share * EVICTION_COST * cached / mean * (1 - ring_share)
    if writes := divided_time(window).get(WaitClass.WRITES):
        # Sessions write dirty pages that they evict, and also extend files, which no cache avoids.
        extended = window.mean(Series.BUFFERS_EXTENDED) or max((window.mean(Series.BUFFERS_ALLOCATED) or 0) - misses, 0)
        share += writes.value * (1 - ring_share) * misses / (misses + extended)
    return min(share, MAX_EVICTION_SHARE * (1 - reads.read_time_share))


def _os_cache_is_warming(window: Window, facts: Facts, reads: Calibration) -> bool:
    read_bytes, sizes = window.mean(Series.DISK_READ_BYTES), window.values(Series.MEMORY_CACHE)
    if not reads.os_cache or not read_bytes or (reads.disk_share or 0) < MIN_WARMING_DISK_SHARE:
        return False
    data = facts.number("server.data_size")
    if data and data <= WARMING_DATA_SHARE * reads.os_cache and facts.flag("host.dedicated"):
        return True
    return bool(sizes) and sizes[-1] - sizes[0] >= WARMING_GROWTH * read_bytes * window.seconds


def _read_costs(window: Window, facts: Facts, block: int, ring_share: float) -> Calibration:
    reads, share = window.mean(Series.BUFFER_READS) or 0, facts.number("workload.read_time_share")
    os_cache = _measured_os_cache(window, facts)
    calibration = Calibration(read_time_share=share, os_cache=os_cache)
    if not reads:
        return calibration
    mean = _mean_read_seconds(window, facts, reads)
    if os_cache == 0:
        return replace(calibration, disk_share=1, disk_read_seconds=mean, disk_read_measured=mean is not None)
    requests, read_bytes = window.mean(Series.DISK_READS), window.mean(Series.DISK_READ_BYTES)
    if requests is None or read_bytes is None:
        return _without_disk_statistics(calibration, mean)
    host_requests = requests
    if read_bytes and (own_bytes := window.mean(Series.POSTGRES_READ_BYTES)) is not None and own_bytes < read_bytes:
        # The kernel counts bytes by process, but not requests.
        requests, read_bytes = requests * own_bytes / read_bytes, own_bytes
    # A point read is one request, however much is read ahead with it. A scan uses all that is read ahead.
    disk_share = min(requests / reads, 1 - ring_share) + min(max(read_bytes / block - requests, 0) / reads, ring_share)
    latency = facts.number("workload.disk_read_time", Unit.SECONDS) or None
    if not latency and host_requests >= LOWEST_TIMED_READ_RATE:
        latency = window.mean(Series.DISK_READ_LATENCY, unit=Unit.SECONDS) or None
    if mean is None:
        return replace(calibration, disk_share=round(disk_share, 5), disk_read_seconds=latency)
    if latency and not ring_share:
        # The disks also serve other programs. The server cannot have waited for more than its time in reads.
        disk_share = min(disk_share, mean / latency)
    cached_seconds, disk_seconds = _split_read_time(mean, disk_share, latency)
    return replace(
        calibration,
        disk_share=round(disk_share, 5),
        cached_read_seconds=cached_seconds,
        disk_read_seconds=disk_seconds,
        disk_read_measured=disk_seconds is not None and disk_share * disk_seconds >= MIN_DISK_TIME_SHARE * mean,
    )


def _mean_read_seconds(window: Window, facts: Facts, reads: float) -> float | None:
    if (read_time := window.mean(Series.READ_TIME)) is not None:
        return read_time / reads
    share, database_time = facts.number("workload.read_time_share"), facts.number("workload.database_time")
    if share is None or not database_time or not counters_are_current(window):
        return None
    return share * (database_time + (window.mean(Series.PARALLEL_WORKERS) or 0)) / reads


def _split_read_time(mean: float, disk_share: float, latency: float | None) -> tuple[float | None, float | None]:
    """Splits the mean time of a read into that of a cached read and that of a disk read.

    A backend waits longer than the device's `latency`, most of all for a busy CPU. That excess is spread over both
    kinds of read: laid on the cached ones alone, it would make the disk look hardly slower than memory.
    """
    if not latency or not disk_share:
        return _clipped(mean, *CACHED_READ_RANGE) if disk_share < 1 else None, latency
    if disk_share >= 1:
        return None, max(mean, CACHED_READ_RANGE[1])
    slowdown = max(mean / (disk_share * latency + (1 - disk_share) * USUAL_CACHED_READ_SECONDS), 1)
    cached = _clipped((mean - disk_share * latency * slowdown) / (1 - disk_share), *CACHED_READ_RANGE)
    return cached, max((mean - (1 - disk_share) * cached) / disk_share, CACHED_READ_RANGE[1])


def _measured_os_cache(window: Window, facts: Facts) -> int | None:
    if facts.platform.own_storage or "data" in (facts.setting("debug_io_direct") or ""):
        return 0
    if (available := window.mean(Series.MEMORY_AVAILABLE)) is None:
        return None
    available = available * CACHING_SHARE_OF_AVAILABLE + (facts.number("host.memory.zfs_cache") or 0)
    if limit := facts.number("host.memory.limit"):
        buffers = facts.setting_size("shared_buffers") or 0
        if (under_limit := facts.number("host.memory.available_under_limit")) is None:
            available = min(available, limit * USUAL_SHARE_FOR_CACHES - buffers)
        else:
            # Buffers that were not yet touched at the inspection were not counted as used.
            available = min(available, min(under_limit, limit - buffers) * CACHING_SHARE_OF_AVAILABLE)
    return max(round(available), 1)


def _without_disk_statistics(calibration: Calibration, mean: float | None) -> Calibration:
    """The mean time of a read tells roughly how many reach the disk."""
    if mean is None:
        return calibration
    if mean <= CACHED_READ_RANGE[1]:
        return replace(calibration, disk_share=0, cached_read_seconds=_clipped(mean, *CACHED_READ_RANGE))
    disk_seconds = max(mean, USUAL_DISK_READ_SECONDS)
    disk_share = (mean - USUAL_CACHED_READ_SECONDS) / (disk_seconds - USUAL_CACHED_READ_SECONDS)
    return replace(calibration, disk_share=round(disk_share, 5), disk_read_seconds=disk_seconds)


def _clipped(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
