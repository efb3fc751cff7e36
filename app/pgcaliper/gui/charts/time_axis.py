"""Clock time on this computer, as charts show it."""

import math
import time
from collections.abc import Sequence

import pyqtgraph as pg

from pgcaliper.gui.theme import SIZES
from pgcaliper.model.units import DAY

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400)
_LONGEST_ABBREVIATION = 5


def clock(moment: float, pattern: str = "%H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(max(moment, 0)))


def zone(moment: float) -> str:
    """Windows gives a long name, for which the offset stands in."""
    name = clock(moment, "%Z")
    return name if len(name) <= _LONGEST_ABBREVIATION else f"{time.localtime(max(moment, 0)).tm_gmtoff / 3600:+g} h"


class TimeAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:  # noqa: N802
        least = (high - low) * 1.5 * SIZES["axis_width"] / max(size, 1)
        step = next((step for step in _STEPS if step >= least), math.ceil(least / DAY) * DAY)
        # Days start at this computer's midnight.
        return [(step, -time.localtime(max(high, 0)).tm_gmtoff if step >= DAY else 0)]

    def tickStrings(self, values: Sequence[float], _scale: float, spacing: float) -> list[str]:
        pattern = "%H:%M:%S" if spacing < 60 else "%H:%M" if spacing < 21600 else "%a %H:%M"
        pattern = pattern if spacing < DAY else "%d %b"
        return [clock(value, pattern) for value in values]
