"""Where a server's history gives no rate, and why."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pgcaliper.interpret.history.readings import ExporterReadings, Floats
from pgcaliper.model.series import Series

NO_SAMPLES = "There are no samples: the server was restarting or down, or its monitoring was."
RESET = "The counters fell: the statistics were reset, or another server answered."
JUMP = "The counters jumped, as they do when another server answers after a failover."
RESTART = "The server restarted."
PROMOTED = "Failover: the server was a standby until here, and the primary afterwards."
DEMOTED = "Failover: the server was the primary until here, and a standby afterwards."
FAILOVERS = (PROMOTED, DEMOTED, JUMP)

JUMP_FACTOR = 100
"""Over the 99th percentile of the commit rate, and over both neighbouring samples."""
SMALLEST_JUMP = 1_000_000
"""Commits."""
_START_TIME_JITTER = 2


def gap_reasons(readings: ExporterReadings) -> dict[int, str]:
    """By the place of each sample that is left out. A later, more specific reason replaces an earlier one."""
    rate = readings.rate(Series.COMMITS)
    masks: Mapping[str, NDArray[np.bool_] | None] = {
        NO_SAMPLES: np.isnan(rate) & (readings.elapsed != 0),
        JUMP: _jumps(rate, readings.elapsed),
        RESET: readings.reset,
        RESTART: np.abs(changes(readings.level("started_at"))) > _START_TIME_JITTER,
        PROMOTED: changes(readings.level("in_recovery")) < 0,
        DEMOTED: changes(readings.level("in_recovery")) > 0,
    }
    return {int(place): reason for reason, mask in masks.items() if mask is not None for place in np.flatnonzero(mask)}


def changes(level: Floats) -> Floats:
    """Each value less the last one seen before it, even across a gap."""
    seen, change = np.flatnonzero(~np.isnan(level)), np.zeros(len(level))
    change[seen[1:]] = np.diff(level[seen])
    return change


def _jumps(rate: Floats, elapsed: Floats) -> NDArray[np.bool_] | None:
    if np.isnan(rate).all():
        return None
    known = np.nan_to_num(rate)
    neighbours = np.maximum(np.append(0, known[:-1]), np.append(known[1:], 0))
    usual = np.maximum(neighbours, np.nanquantile(rate, 0.99, method="lower"))
    jumps: NDArray[np.bool_] = (known > JUMP_FACTOR * usual) & (known * elapsed > SMALLEST_JUMP)
    return jumps
