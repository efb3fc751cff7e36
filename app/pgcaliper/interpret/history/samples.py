"""Puts columns of samples from any source together as an observation."""

from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np

from pgcaliper.interpret.history.gaps import RESTART
from pgcaliper.interpret.history.readings import Floats
from pgcaliper.interpret.observation.columns import rounded
from pgcaliper.model.observation import Marker, Observation
from pgcaliper.model.series import Series
from pgcaliper.model.units import human_duration

MOST_MARKERS = 500


def coarseness(source: str, interval: float) -> str:
    return f"The samples are from {source}, {human_duration(interval)} apart. Shorter peaks are averaged out."


def observation_of(
    source: str, interval: float, times: Floats, columns: Mapping[str, Floats], gaps: Mapping[int, str]
) -> Observation | None:
    """None without any sample. As in a live observation, one empty sample stands for a gap of any length."""
    in_gap = np.zeros(len(times), dtype=bool)
    in_gap[list(gaps)] = True
    whole = (columns[Series.SECONDS] > 0) & ~in_gap
    if not whole.any():
        return None
    first = int(whole.argmax())
    kept = whole | (in_gap & ~np.append(False, in_gap[:-1]))
    kept[:first] = False
    markers = [
        Marker(float(times[place]), reason, gap=True, restart=reason == RESTART)
        for place, reason in sorted(gaps.items())
        if place > first and reason != gaps.get(place - 1)
    ]
    series = {}
    for name in sorted(columns):
        if not np.isnan(column := np.where(whole, columns[name], np.nan)[kept]).all():
            series[str(name)] = tuple(rounded(column))
    return Observation(
        started_at=datetime.fromtimestamp(times[first] - columns[Series.SECONDS][first], UTC),
        times=tuple(times[kept].round(3).tolist()),
        series=series,
        markers=tuple(markers[-MOST_MARKERS:]),
        interval=interval,
        source=source,
    )
