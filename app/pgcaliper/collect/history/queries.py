"""Reads one exporter's figures over a period. Prometheus adds up the databases, so their number costs little here."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pgcaliper.access.prometheus import Prometheus, QueryTooLarge, Result
from pgcaliper.collect.history.dialects import MetricRule
from pgcaliper.collect.history.discovery import Exporter
from pgcaliper.interpret.history.readings import ExporterReadings, Floats, Grid, Group
from pgcaliper.model.errors import Failure
from pgcaliper.model.units import DAY

MOST_SAMPLES = 20_160
"""Two weeks at one a minute."""
MOST_SNAPSHOTS_IN_A_SAMPLE = 4
POINTS_IN_A_REQUEST = 5_100
"""Under half of Prometheus's limit of 11,000."""
FEWEST_POINTS_IN_A_REQUEST = 50
MOST_VALUES = 12_000_000
"""Held for one figure."""
MISSED_SCRAPES = 2
"""With more than these in a row, there is a gap."""


def scrape_times(prometheus: Prometheus, exporter: Exporter, start: float, end: float) -> Floats:
    """From raw samples, since a range query repeats a stale one for five minutes."""
    times: list[Floats] = [np.empty(0)]
    for until in np.arange(end, start, -DAY):
        seconds = math.ceil(min(DAY, until - start))
        for result in prometheus.query(f"{exporter.one_series}[{seconds}s]", float(until)):
            times.append(np.array([time for time, _ in result.values]))
    every = np.unique(np.concatenate(times))
    return every[(every >= start) & (every <= end)]


def scrape_interval(scrapes: Floats) -> int:
    return max(round(float(np.median(np.diff(scrapes)))), 1)


def grid_for(scrapes: Floats) -> Grid:
    """Its points are multiples of the step, as some servers would otherwise move them there."""
    interval = scrape_interval(scrapes)
    stride = math.ceil((scrapes[-1] - scrapes[0]) / interval / MOST_SAMPLES)
    if stride > MOST_SNAPSHOTS_IN_A_SAMPLE:
        stride += -stride % MOST_SNAPSHOTS_IN_A_SAMPLE
    step = interval * stride
    first, last = math.ceil(scrapes[0] / step) + 1, math.floor(scrapes[-1] / step)
    return Grid(first * step, step, max(last - first + 1, 0))


def last_scrapes(scrapes: Floats, times: Floats) -> Floats:
    return np.append(np.nan, scrapes)[np.searchsorted(scrapes, times, side="right")]


class ExporterReader:
    def __init__(self, prometheus: Prometheus, exporter: Exporter, scrapes: Floats, grid: Grid) -> None:
        self.exporter, self.scrapes, self.grid = exporter, scrapes, grid
        self.interval = scrape_interval(scrapes)
        self._prometheus = prometheus
        self._points = POINTS_IN_A_REQUEST

    def readings(self) -> ExporterReadings:
        grid, dialect = self.grid, self.exporter.dialect
        now, before = (last_scrapes(self.scrapes, grid.times - back) for back in (0, grid.step))
        patience = (MISSED_SCRAPES + 1.5) * self.interval
        fresh = grid.times - now < patience
        readings = ExporterReadings(now, np.where(fresh & (now - before < grid.step + patience), now - before, np.nan))
        figures = (*dialect.counters, *dialect.levels)
        for number, figure in enumerate(figures):
            self._prometheus.task.progress(f"Reading the history from {dialect.name}", number / len(figures))
            is_counter = number < len(dialect.counters)
            held = (readings.gains if is_counter else readings.levels).setdefault(figure.gives, {})
            term = f"{{0}} - {{0}} offset {grid.step}s" if is_counter else self._level_term(figure)
            for group, values in self.over_grid(self._expression(figure, term), figure.by).items():
                earlier = held.get(group, readings.nothing)
                held[group] = np.where(np.isnan(earlier) & fresh, values * figure.factor, earlier)
        for figure in dialect.latest:
            results = self.at_the_end(self._expression(figure, "{0}"))
            readings.latest[figure.gives] = {_group(labels, figure.by): value for labels, value in results}
        if dialect.item_labels:
            anchor = self.exporter.selector(self.exporter.anchor)
            falls = self.over_grid(f"min({anchor} - {anchor} offset {grid.step}s) < 0")
            readings.reset = falls.get((), readings.nothing) < 0
        return readings

    def _level_term(self, figure: MetricRule) -> str:
        if not figure.over_time or self.grid.step <= self.interval:
            return "{0}"
        return f"{figure.over_time}_over_time({{0}}[{window(self.grid.step)}])"

    def _expression(self, figure: MetricRule, term: str) -> str:
        by = f" by ({','.join(figure.by)})" if figure.by else ""
        only = self.exporter.dialect.filters[figure.filter] if figure.filter else ""
        selectors = (self.exporter.selector(metric, only) for metric in figure.metrics)
        return " + ".join(f"{figure.combine}{by}({term.format(selector)})" for selector in selectors)

    def at_the_end(self, query: str) -> list[tuple[dict[str, str], float]]:
        results = self._prometheus.query(query, float(self.scrapes[-1]))
        values = ((each.metric, _numbers([each.value[1]])[0]) for each in results if each.value)
        return [(labels, float(value)) for labels, value in values if not np.isnan(value)]

    def over_grid(self, query: str, by: Sequence[str] = (), grid: Grid | None = None) -> dict[Group, Floats]:
        grid = grid or self.grid
        columns: dict[Group, Floats] = {}
        for group, places, values in self.points(query, by, grid):
            if group not in columns:
                if (len(columns) + 1) * grid.count > MOST_VALUES:
                    cause = f"{self.exporter.dialect.name} has too many series for a period of this length."
                    raise Failure(cause, "Read a shorter period.")
                columns[group] = np.full(grid.count, np.nan)
            columns[group][places] = values
        return columns

    def points(
        self, query: str, by: Sequence[str], grid: Grid
    ) -> Iterator[tuple[Group, np.typing.NDArray[np.intp], Floats]]:
        """Each part of each series, with the places of its values on the grid."""
        for result in self._in_parts(query, grid):
            if result.values:
                times, texts = zip(*result.values, strict=True)
                places = np.rint((np.array(times) - grid.first) / grid.step)
                inside = (places >= 0) & (places < grid.count)
                yield _group(result.metric, by), places[inside].astype(np.intp), _numbers(texts)[inside]

    def _in_parts(self, query: str, grid: Grid) -> Iterator[Result]:
        """A server with lower limits is asked for half as much, until it agrees."""
        start = grid.first
        while start <= grid.last:
            points = min(self._points, (grid.last - start) // grid.step + 1)
            end = start + (points - 1) * grid.step
            try:
                results = self._prometheus.query_range(query, start, end, grid.step)
            except QueryTooLarge:
                if points // 2 < FEWEST_POINTS_IN_A_REQUEST:
                    raise
                self._points = points // 2
                continue
            yield from results
            start = end + grid.step


def window(seconds: int) -> str:
    """Before version 3 a range includes both of its ends, and would count a scrape on its edge twice."""
    return f"{seconds * 1000 - 1}ms"


def _group(labels: dict[str, str], by: Sequence[str]) -> Group:
    return tuple(labels.get(name, "") for name in by)


def _numbers(texts: Sequence[str]) -> Floats:
    try:
        values = np.array(texts, dtype=float)
    except ValueError:
        raise Failure("Prometheus sent a value that is not a number.", "Check the URL.") from None
    return np.where(np.abs(values) < 1e30, values, np.nan)
