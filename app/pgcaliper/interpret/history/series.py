"""Turns the readings of a server and of its host into an observation's series."""

from collections.abc import Mapping

import numpy as np

from pgcaliper.interpret.history.readings import ExporterReadings, Floats, ratio
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit

_SERIES = {series.value: series for series in Series}
_CPU_MODES = {
    Series.CPU_USER: ("user", "nice"),
    Series.CPU_SYSTEM: ("system", "irq", "softirq"),
    Series.CPU_IOWAIT: ("iowait",),
    Series.CPU_STEAL: ("steal",),
}


def in_unit(unit: Unit, columns: Mapping[Series, Floats]) -> dict[Series, Floats]:
    """Columns that are in `unit`, each converted to the unit of its series."""
    return {series: column * unit.convert(1, series.unit) for series, column in columns.items()}


def _declared(readings: ExporterReadings) -> dict[Series, Floats]:
    """The figures that a dialect names after a series."""
    values = {_SERIES[name]: readings.level(name) for name in readings.levels.keys() & _SERIES.keys()}
    for series in (_SERIES[name] for name in readings.gains.keys() & _SERIES.keys()):
        rate = readings.rate(series)
        values[series] = np.rint(rate * readings.elapsed) if series.unit is Unit.COUNT else rate
    return values


def server_series(
    readings: ExporterReadings, sessions: Mapping[Series, Floats], timing: Floats
) -> dict[Series, Floats]:
    """`timing` is track_io_timing in each sample."""
    values = _declared(readings) | dict(sessions)
    nothing = readings.nothing
    # Without that setting the counter stands still, which says nothing about the reads.
    timed = np.where(np.isnan(timing), np.nansum(values.get(Series.READ_TIME, nothing)) > 0, timing > 0)
    values[Series.READ_TIME] = np.where(timed, values.get(Series.READ_TIME, nothing), np.nan)
    hits, reads, commits, rollbacks, time = (
        values.get(each, nothing)
        for each in (Series.BUFFER_HITS, Series.BUFFER_READS, Series.COMMITS, Series.ROLLBACKS, Series.DATABASE_TIME)
    )
    values |= in_unit(Unit.SHARE, {Series.HIT_RATIO: ratio(hits, hits + reads)})
    values |= in_unit(Unit.SECONDS, {Series.TRANSACTION_TIME: ratio(time, commits + rollbacks)})
    if Series.WAIT_CPU not in values:
        values |= _without_wait_events(values, nothing)
    return values


def _without_wait_events(values: Mapping[Series, Floats], nothing: Floats) -> dict[Series, Floats]:
    """Reads are timed, and some exporters count the sessions that wait for a lock. The rest cannot be divided."""
    counted, sampled = values.get(Series.DATABASE_TIME, nothing), values.get(Series.MEAN_ACTIVE, nothing)
    # The counter is exact, but misses statements that have not ended.
    active = counted if np.nansum(counted) > np.nansum(sampled) / 2 else sampled
    locks = np.minimum(values.get(Series.WAIT_LOCK, nothing), active)
    reads = np.minimum(values[Series.READ_TIME], active - np.nan_to_num(locks))
    return {
        Series.MEAN_ACTIVE: active,
        Series.WAIT_LOCK: locks,
        Series.WAIT_READ: reads,
        Series.WAIT_OTHER: active - np.nan_to_num(locks) - np.nan_to_num(reads),
    }


def host_series(readings: ExporterReadings, page_size: int) -> dict[Series, Floats]:
    values, nothing = _declared(readings), readings.nothing
    values[Series.MEMORY_USED] = readings.level("memory_total") - readings.level(Series.MEMORY_AVAILABLE)
    values[Series.SWAP_IN] = readings.rate("pages_swapped_in") * page_size
    values[Series.SWAP_OUT] = readings.rate("pages_swapped_out") * page_size
    values |= in_unit(Unit.SHARE, {Series.DISK_BUSY: np.minimum(readings.rate("disk_busy_time"), 1)})
    latencies = {
        Series.DISK_READ_LATENCY: ratio(readings.rate("disk_read_time"), values.get(Series.DISK_READS, nothing)),
        Series.DISK_WRITE_LATENCY: ratio(readings.rate("disk_write_time"), values.get(Series.DISK_WRITES, nothing)),
    }
    return values | in_unit(Unit.SECONDS, latencies) | _cpu_shares(readings)


def _cpu_shares(readings: ExporterReadings) -> dict[Series, Floats]:
    if not (gains := readings.gains.get("cpu")):
        return {}
    # The kernel lets iowait fall a little. Idle time falls only at a reboot.
    spent = {mode: np.maximum(gain, 0) for (mode,), gain in gains.items()}
    zero = np.zeros(len(readings.elapsed))
    running = (readings.elapsed > 0) & (gains.get(("idle",), zero) >= 0)
    total = np.where(running, sum(spent.values(), zero), np.nan)
    shares = {
        series: ratio(sum((spent.get(mode, zero) for mode in modes), zero), total)
        for series, modes in _CPU_MODES.items()
    }
    return in_unit(Unit.SHARE, shares)
