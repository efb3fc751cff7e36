"""Two observations of a server on the same axes."""

import math
from collections.abc import Sequence
from statistics import fmean

from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Line, LineChart
from pgcaliper.model.difference import Difference, Period
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series

MOST_POINTS = 120
_CHARTS = (
    ("Active sessions", "Sessions", Series.MEAN_ACTIVE),
    ("Average latency", "ms", Series.TRANSACTION_TIME),
    ("Cache misses", "Blocks per second", Series.BUFFER_READS),
)


def overlay_charts(before: Assessment, after: Assessment, difference: Difference) -> list[LineChart]:
    """Each line starts at the start of the period that was compared."""
    old, new = difference.periods or (None, None)
    observations = {"Before": _part(before.observation, old), "After": _part(after.observation, new)}
    both = {name: each for name, each in observations.items() if each and len(each.times) > 1}
    if len(both) < 2:
        return []
    longest = max(each.times[-1] - each.times[0] for each in both.values())
    unit, length = ("Hours", 3600) if longest > 3 * 3600 else ("Minutes", 60) if longest > 180 else ("Seconds", 1)
    charts = []
    for title, y_label, series in _CHARTS:
        lines = tuple(_line(name, each, series, length) for name, each in both.items())
        if all(any(value is not None for value in line.y) for line in lines):
            charts.append(LineChart(title, f"{unit} observed", y_label, lines))
    return charts


def _part(observation: Observation | None, period: Period | None) -> Observation | None:
    return observation.between(period.start, period.end) if observation and period else observation


def _line(name: str, observation: Observation, series: Series, unit_seconds: int) -> Line:
    times, values = observation.times, observation.series.get(series, ())
    step = math.ceil(len(times) / MOST_POINTS)
    starts = range(0, len(times), step)
    x = tuple((times[start] - times[0]) / unit_seconds for start in starts)
    return Line(name, x, tuple(_mean(values[start : start + step]) for start in starts))


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
