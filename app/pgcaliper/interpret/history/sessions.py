"""Sessions by state and wait class, from an exporter's counts of pg_stat_activity."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pgcaliper.interpret.diagnosis.activity import MOST_USAGE_ROWS
from pgcaliper.interpret.diagnosis.wait_events import wait_class, waits_for_workers
from pgcaliper.interpret.history.readings import Floats, Grid, Group, ratio
from pgcaliper.model.activity import ActivityInterval, Client, Usage, WaitClass
from pgcaliper.model.series import Series

ACTIVE_STATES = ("active", "fastpath function call")
_PEAKS = (Series.CONNECTIONS, Series.ACTIVE, Series.IDLE_IN_TRANSACTION, Series.IDLE)


class SessionCounts:
    """Adds up the groups of `SESSION_LABELS` as they arrive, on a grid with a point for each snapshot."""

    def __init__(self, scraped: NDArray[np.bool_]) -> None:
        self._scraped = scraped
        self._counts: dict[Series, Floats] = defaultdict(lambda: np.zeros(len(scraped)))
        self.has_wait_events = False

    def add(self, group: Group, places: NDArray[np.intp], counts: Floats) -> None:
        state, backend_type, event_type, event_name = group
        event = _event(event_type, event_name)
        self.has_wait_events |= bool(backend_type or event)
        series = []
        if backend_type == "parallel worker":
            series.append(Series.PARALLEL_WORKERS)
        else:
            series.append(Series.CONNECTIONS)
            series += [Series.ACTIVE] if state in ACTIVE_STATES else []
            series += [Series.IDLE] if state == "idle" else []
            series += [Series.IDLE_IN_TRANSACTION] if state.startswith("idle in") else []
        if state in ACTIVE_STATES and not waits_for_workers(event):
            series += [Series.MEAN_ACTIVE, wait_class(event).series, *([Series.WAIT_IO] if event_type == "IO" else [])]
        for each in series:
            self._counts[each][places] += np.nan_to_num(counts)

    def series(self, per_sample: int) -> dict[Series, Floats]:
        """Waits are means over a sample's snapshots. The states are those of its fullest and its busiest snapshot."""
        if not self._counts or not self._scraped.any():
            return {}
        waits = (*(each.series for each in WaitClass), Series.WAIT_IO, Series.PARALLEL_WORKERS)
        averaged = (Series.MEAN_ACTIVE, *(waits if self.has_wait_events else ()))
        counts = {name: self._counts[name] * self._scraped for name in (*_PEAKS, *averaged)}
        # Most exporters see their own query running, in every scrape.
        own = self._scraped * float(self._counts[Series.WAIT_CPU][self._scraped].min() >= 1)
        for name in counts.keys() & {Series.CONNECTIONS, Series.ACTIVE, Series.MEAN_ACTIVE, Series.WAIT_CPU}:
            counts[name] = np.maximum(counts[name] - own, 0)
        rows = {name: column.reshape(-1, per_sample) for name, column in counts.items()}
        snapshots = self._scraped.reshape(-1, per_sample).sum(axis=1).astype(float)
        busiest = (rows[Series.ACTIVE] + rows[Series.IDLE_IN_TRANSACTION]).argmax(axis=1)
        values = {name: ratio(rows[name].sum(axis=1), snapshots) for name in averaged}
        values |= {name: rows[name].max(axis=1) for name in (Series.CONNECTIONS, Series.IDLE)}
        values |= {
            name: rows[name][np.arange(len(busiest)), busiest] for name in (Series.ACTIVE, Series.IDLE_IN_TRANSACTION)
        }
        values |= {Series.SNAPSHOTS: snapshots, Series.OWN_CONNECTIONS: np.full(len(snapshots), own.max())}
        return {name: np.where(snapshots > 0, column, np.nan) for name, column in values.items()}


def _event(event_type: str, name: str) -> str:
    return f"{event_type}:{name}" if event_type else ""


def without_exporter(counts: Mapping[Group, Floats], scrapes: Floats) -> dict[Group, Floats]:
    """Its own query is in the group of `USAGE_LABELS` that comes nearest to one running session in each scrape."""
    running = {group: np.abs(np.nan_to_num(each) - scrapes).sum() for group, each in counts.items() if not group[2]}
    own = min(running, key=running.__getitem__, default=None)
    return {group: each - scrapes if group == own else each for group, each in counts.items()}


def activity_intervals(grid: Grid, seconds: Mapping[Group, Floats]) -> tuple[ActivityInterval, ...]:
    """`seconds` is the database time of each group of `USAGE_LABELS` in each step."""
    usage: dict[int, list[Usage]] = defaultdict(list)
    for (role, application, event_type, event_name), column in seconds.items():
        if not waits_for_workers(event := _event(event_type, event_name)):
            for place in np.flatnonzero(column > 0):
                usage[int(place)].append(Usage(Client(role, application), "", event, round(float(column[place]), 1)))
    return tuple(
        ActivityInterval(
            start=grid.first + (place - 1) * grid.step,
            end=grid.first + place * grid.step,
            usage=tuple(sorted(rows, key=lambda row: row.seconds, reverse=True)[:MOST_USAGE_ROWS]),
        )
        for place, rows in sorted(usage.items())
    )
