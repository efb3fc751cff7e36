"""Reads one server's history from Prometheus, with that of its host and its pooler."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from msgspec.structs import replace

from pgcaliper.access.prometheus import Prometheus
from pgcaliper.collect.history.choosing import Chosen
from pgcaliper.collect.history.dialects import SessionMetric
from pgcaliper.collect.history.discovery import Exporter
from pgcaliper.collect.history.queries import (
    MOST_SNAPSHOTS_IN_A_SAMPLE,
    ExporterReader,
    grid_for,
    last_scrapes,
    scrape_times,
    window,
)
from pgcaliper.collect.history.settings import SettingsReader
from pgcaliper.interpret.history import facts as history_facts
from pgcaliper.interpret.history.gaps import FAILOVERS, gap_reasons
from pgcaliper.interpret.history.pooler import existing_pooler, pooler_series
from pgcaliper.interpret.history.readings import SESSION_LABELS, USAGE_LABELS, ExporterReadings, Floats, Grid
from pgcaliper.interpret.history.samples import coarseness, observation_of
from pgcaliper.interpret.history.series import host_series, server_series
from pgcaliper.interpret.history.sessions import ACTIVE_STATES, SessionCounts, activity_intervals, without_exporter
from pgcaliper.interpret.rows import SettingRow
from pgcaliper.model.activity import ActivityInterval
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Fact, Facts, inferred
from pgcaliper.model.history import PROMETHEUS, MonitoringHistory, SettingChange
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.units import DAY, listed, span_of_time

FEWEST_SCRAPES = 4
MOST_ACTIVITY_INTERVALS = 336
"""Two weeks by the hour."""
MOST_CHANGES = 50


class TooFewSamples(Failure):
    pass


@dataclass(frozen=True)
class _ServerHistory:
    grid: Grid
    interval: int
    readings: ExporterReadings
    series: dict[Series, Floats]
    facts: Facts
    changes: list[SettingChange]
    activity: tuple[ActivityInterval, ...]


def read_history(
    prometheus: Prometheus, chosen: Chosen, start: float, end: float
) -> tuple[MonitoringHistory, Observation]:
    scrapes = scrape_times(prometheus, chosen.server, start, end)
    too_few = TooFewSamples(
        f"Prometheus has too few samples of {chosen.server.name or 'this server'} {span_of_time(start, end)}.",
        "Read a longer period, or check that its exporter is being scraped.",
    )
    if len(scrapes) < FEWEST_SCRAPES or (grid := grid_for(scrapes)).count < 2:
        raise too_few
    server = _server(ExporterReader(prometheus, chosen.server, scrapes, grid))
    host, pooler = (_readings(prometheus, each, grid, end) for each in (chosen.host, chosen.pooler))
    facts = server.facts
    columns: dict[str, Floats] = {
        Series.SECONDS: server.readings.elapsed,
        **{str(k): v for k, v in server.series.items()},
    }
    if chosen.host and host:
        facts = facts.overlaid(_host_facts(chosen.host, host))
        page_size = facts.integer("host.page_size") or history_facts.USUAL_PAGE_SIZE
        columns.update(host_series(host, page_size).items())
    pooled, pools = pooler_series(pooler) if pooler else ({}, ())
    if chosen.pooler and pooler:
        sign = inferred("Prometheus has the history of a PgBouncer for this server", _source(chosen.pooler))
        facts = replace(facts.overlaid({"pooler.sign": sign}), pooler=existing_pooler(pooler, pools))
    gaps = gap_reasons(server.readings)
    times = np.where(server.readings.elapsed > 0, server.readings.scraped_at, grid.times)
    if not (observation := observation_of(PROMETHEUS, grid.step, times, columns | pooled, gaps)):
        raise too_few
    markers = (*observation.markers, *(each.marker for each in server.changes))
    observation = replace(
        observation,
        markers=tuple(sorted(markers, key=lambda marker: marker.time)),
        notes=_notes(server, gaps),
        pools=pools,
        activity=server.activity,
    )
    empty = [each.dialect.name for each, read in ((chosen.host, host), (chosen.pooler, pooler)) if each and not read]
    history = MonitoringHistory(
        source=PROMETHEUS,
        ends_at=datetime.fromtimestamp(scrapes[-1], UTC),
        facts=history_facts.completed(PROMETHEUS, facts, has_host=host is not None),
        host_name=chosen.server.name,
        address=prometheus.address,
        selection=chosen.selection,
        changes=tuple(server.changes),
        cautions=(*chosen.cautions, *(f"{name} has no samples in this period." for name in empty)),
    )
    return history, observation


def _source(exporter: Exporter) -> str:
    return f"{exporter.dialect.name}, in Prometheus"


def _readings(prometheus: Prometheus, exporter: Exporter | None, grid: Grid, end: float) -> ExporterReadings | None:
    if not exporter:
        return None
    scrapes = scrape_times(prometheus, exporter, grid.first - 3 * grid.step, min(end, grid.last + 2 * grid.step))
    return ExporterReader(prometheus, exporter, scrapes, grid).readings() if len(scrapes) >= 2 else None


def _server(reader: ExporterReader) -> _ServerHistory:
    dialect, readings = reader.exporter.dialect, reader.readings()
    settings: list[SettingRow] = []
    timing, changes = None, list[SettingChange]()
    if dialect.settings:
        settings_reader = SettingsReader(reader, dialect.settings)
        settings = settings_reader.latest()
        timing, changes = settings_reader.over_time()
    sessions = _sessions(reader, dialect.sessions) if dialect.sessions else {}
    activity: tuple[ActivityInterval, ...] = ()
    if dialect.sessions and Series.WAIT_CPU in sessions:
        activity = _activity(reader, dialect.sessions, sees_itself=bool(np.nansum(sessions[Series.OWN_CONNECTIONS])))
    size, in_recovery, started_at, standbys = map(
        readings.last_level, (Series.DATA_SIZE, "in_recovery", "started_at", "standbys")
    )
    stated = {
        "server.platform": dialect.platform or None,
        "server.data_size": None if size is None else round(size),
        "server.standby": None if in_recovery is None else bool(in_recovery),
        "server.standbys": None if standbys is None else round(standbys),
        "server.uptime": None if started_at is None else max(round(float(reader.scrapes[-1]) - started_at), 0),
    }
    return _ServerHistory(
        reader.grid,
        reader.interval,
        readings,
        server_series(readings, sessions, readings.nothing if timing is None else timing),
        history_facts.server_facts(_source(reader.exporter), settings, stated),
        changes[-MOST_CHANGES:],
        activity,
    )


def _sessions(reader: ExporterReader, naming: SessionMetric) -> dict[Series, Floats]:
    """Several snapshots for each sample, since a peak of connections is short."""
    parts = min(reader.grid.step // reader.interval, MOST_SNAPSHOTS_IN_A_SAMPLE)
    grid = reader.grid.divided(parts)
    # These series come and go, and a range of one scrape holds none that is stale.
    recent = f"max_over_time({reader.exporter.selector(naming.metric, naming.only)}[{window(reader.interval)}])"
    counts = SessionCounts(grid.times - last_scrapes(reader.scrapes, grid.times) < reader.interval)
    for points in reader.points(f"sum by ({','.join(SESSION_LABELS)})({recent}) > 0", SESSION_LABELS, grid):
        counts.add(*points)
    return counts.series(parts)


def _activity(reader: ExporterReader, naming: SessionMetric, *, sees_itself: bool) -> tuple[ActivityInterval, ...]:
    samples = reader.grid
    step = samples.step * math.ceil(samples.count / MOST_ACTIVITY_INTERVALS)
    first, last = (math.ceil(time / step) for time in (samples.first, samples.last))
    grid = Grid(first * step, step, last - first + 1)
    active = reader.exporter.selector(naming.metric, naming.only, f'state=~"{"|".join(ACTIVE_STATES)}"')
    query = f"sum by ({','.join(USAGE_LABELS)})(sum_over_time({active}[{window(step)}])) > 0"
    seen = reader.over_grid(query, USAGE_LABELS, grid)
    if sees_itself:
        scrapes = np.diff(np.searchsorted(reader.scrapes, np.append(grid.first - step, grid.times), side="right"))
        seen = without_exporter(seen, scrapes.astype(float))
    return activity_intervals(grid, {group: count * reader.interval for group, count in seen.items()})


def _host_facts(exporter: Exporter, readings: ExporterReadings) -> dict[str, Fact]:
    latest = readings.latest
    meminfo = {name: values[()] for name, values in latest.items() if () in values}
    cpus = meminfo.pop("cpus", None)
    flags = (flag for (flag,) in latest.get("cpu_flags", {}))
    flaws = latest.get("vulnerabilities", {})
    return history_facts.host_facts(_source(exporter), meminfo, exporter.info, cpus, flags, flaws)


def _notes(server: _ServerHistory, gaps: Mapping[int, str]) -> tuple[str, ...]:
    notes = [coarseness(PROMETHEUS, server.grid.step)]
    if Series.WAIT_CPU not in server.series:
        notes.append("The exporter gives no wait events, so it is unknown what active sessions were waiting for.")
    if any(reason in FAILOVERS for reason in gaps.values()):
        notes.append("There was a failover in this period. The load on its other side was carried by another server.")
    if names := list(dict.fromkeys(each.name for each in server.changes)):
        last = server.changes[-1].time
        notes.append(
            f"{listed(names)} changed, last at {datetime.fromtimestamp(last, UTC):%Y-%m-%d %H:%M} UTC. "
            "The advice rests on the period since then, unless an earlier time range is chosen."
        )
        if server.grid.last - last < DAY:
            notes.append("That change is less than a day old, so the daily peak may be missing.")
    return tuple(notes)
