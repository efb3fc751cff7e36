"""The part of an observation in which the buffer cache was filling after a restart."""

import numpy as np

from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.observation import Observation, TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.units import HOUR

LONGEST_WARM_UP = 3 * HOUR
SLICES = 20
FEWEST_SAMPLES = 8
SETTLED = 1.5
"""A miss ratio within this many times its final level has settled."""
NEGLIGIBLE_MISS_RATIO = 0.005


def warm_up(observation: Observation, started: float | None) -> TimeRange | None:
    """From the latest start of the server until the miss ratio came near its level in the last quarter.

    `started` is that start as the inspection gave it. None if the observation shows no warm-up.
    """
    starts = [marker.time for marker in observation.markers if marker.restart] + ([started] if started else [])
    start = max((each for each in starts if observation.times and each < observation.times[-1]), default=None)
    if start is None:
        return None
    part = observation.between(start, start + LONGEST_WARM_UP)
    window = Window(part)
    lengths = window.column(Series.SECONDS)
    misses = window.column(Series.BUFFER_READS) * lengths
    accesses = misses + window.column(Series.BUFFER_HITS) * lengths
    # A big scan reads through a ring of buffers, whether the cache is warm or not.
    misses -= np.nan_to_num(window.column(Series.RING_READS) * lengths)
    seen = np.flatnonzero(accesses > 0)
    if len(seen) < FEWEST_SAMPLES:
        return None
    last_quarter = seen[-(len(seen) // 4) :]
    settled = SETTLED * misses[last_quarter].sum() / accesses[last_quarter].sum() + NEGLIGIBLE_MISS_RATIO
    end = None
    for places in np.array_split(seen[: -len(last_quarter)], SLICES):
        if not len(places) or misses[places].sum() <= settled * accesses[places].sum():
            break
        end = part.times[places[-1]]
    return None if end is None else TimeRange(start, end)


def without_warm_up(observation: Observation, warming: TimeRange) -> TimeRange:
    """What follows the warm-up, unless more was observed before the restart."""
    first, last = observation.times[0] - observation.interval, observation.times[-1]
    if warming.start - first > last - warming.end:
        return TimeRange(first, warming.start)
    return TimeRange(warming.end, last)
