"""Fits a trend to each day's peak, allowing for the days of the week."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pgcaliper.interpret.history.gaps import FAILOVERS
from pgcaliper.interpret.observation.window import Window
from pgcaliper.measure.statistics import t_quantile
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.trends import Trend, TrendSubject
from pgcaliper.model.units import DAY, HOUR, Unit

Floats = NDArray[np.float64]

FEWEST_DAYS = 7
LEAST_COVERAGE = 0.8
"""A day with less of it may have missed its peak."""
DAYS_FOR_EACH_WEEKDAY = 14
"""With fewer, only weekends are told from other days."""
SMALLEST_WEEKLY_CHANGE = {"traffic": 0.01, "connections": 0.01, "cpu": 0.01, "data": 0.001}
_THURSDAY, _SATURDAY = 3, 5


def trends_in(observation: Observation) -> tuple[Trend, ...]:
    """Empty with less than a week. Before a failover, the load was another server's."""
    if not observation.times:
        return ()
    failover = max((each.time for each in observation.markers if each.text in FAILOVERS), default=0)
    observation = observation.between(failover, observation.times[-1])
    if observation.seconds < LEAST_COVERAGE * FEWEST_DAYS * DAY:
        return ()
    window, times = Window(observation), np.array(observation.times)
    lengths = window.column(Series.SECONDS)
    columns: dict[TrendSubject, Floats] = {
        "traffic": window.column(Series.COMMITS) + window.column(Series.ROLLBACKS),
        "connections": window.column(Series.CONNECTIONS),
        "data": window.column(Series.DATA_SIZE),
    }
    if not window.has(Series.COMMITS):
        columns["cpu"] = window.column(Series.CPU_USER, Unit.SHARE) + window.column(Series.CPU_SYSTEM, Unit.SHARE)
    days = {subject: list(_daily(subject, times, lengths, column)) for subject, column in columns.items()}
    return tuple(_fitted(subject, *np.array(each).T) for subject, each in days.items() if len(each) >= FEWEST_DAYS)


def _daily(subject: TrendSubject, times: Floats, lengths: Floats, column: Floats) -> Iterator[tuple[float, ...]]:
    """Each day's end, the time of its value, and the value. Days are counted back from the last sample."""
    for end in np.arange(times[-1], times[0], -DAY)[::-1]:
        inside = (times > end - DAY) & (times <= end) & ~np.isnan(column + lengths)
        if lengths[inside].sum() < LEAST_COVERAGE * DAY:
            continue
        moments, values = times[inside], column[inside]
        if subject in ("traffic", "cpu"):
            width = max(round(HOUR / float(np.median(lengths[inside]))), 1)
            values = np.convolve(values, np.full(width, 1 / width), "same")
        place = -1 if subject == "data" else values.argmax()
        yield end, moments[place], values[place]


def _fitted(subject: TrendSubject, ends: Floats, moments: Floats, values: Floats) -> Trend:
    days = (ends - ends[-1]) / DAY
    if subject == "data":
        # Each day's size builds on the last, so it is the daily changes that are independent.
        changes = np.diff(values) / np.diff(days)
        level, slope, freedom = values[-1], changes.mean(), len(changes) - 1
        error = changes.std(ddof=1) / np.sqrt(len(changes))
    else:
        weekday = (moments // DAY + _THURSDAY) % 7
        kinds = weekday if len(days) >= DAYS_FOR_EACH_WEEKDAY else weekday >= _SATURDAY
        design = np.column_stack([days, *(kinds == kind for kind in np.unique(kinds))])
        fit = np.linalg.lstsq(design, values)[0]
        level, slope, freedom = fit[1:].max(), fit[0], len(days) - design.shape[1]
        variance = ((values - design @ fit) ** 2).sum() / freedom
        error = np.sqrt(variance * np.linalg.pinv(design.T @ design)[0, 0])
    margin = t_quantile(0.975, freedom) * error
    return Trend(
        subject=subject,
        times=tuple(ends.tolist()),
        values=tuple(values.round(4).tolist()),
        level=float(level),
        per_day=float(slope),
        low=float(slope - margin),
        high=float(slope + margin),
        clear=bool(level > 0 and abs(slope) > margin and 7 * abs(slope) >= SMALLEST_WEEKLY_CHANGE[subject] * level),
    )
