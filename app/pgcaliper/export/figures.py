"""The charts that the window and the report share, as data."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean

from pgcaliper.export.prose import day
from pgcaliper.model.activity import UNDIVIDED, WaitClass
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import (
    Bar,
    Chart,
    Interval,
    IntervalChart,
    Line,
    LineChart,
    ReferenceLine,
    Span,
    StackedBars,
)
from pgcaliper.model.difference import Difference
from pgcaliper.model.experiments import Comparison, Experiment
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import Marker, Observation, TimeRange
from pgcaliper.model.panels import MAIN_PANELS, Panel
from pgcaliper.model.plan import Budgets, PageTableModel
from pgcaliper.model.probes import ProbeResult
from pgcaliper.model.units import GB, KB, MB, TB, counted, human_size, parse_size

MAX_POINTS = 360
"""More than a printed line can show."""
_MOST_MARKS = 20
_MOST_COLUMNS = 60


def budget_chart(budgets: Budgets, *, worst: bool = False) -> StackedBars:
    """Now beside planned: at the expected peak, or with every connection busy."""
    now, planned = (budgets.now_worst, budgets.planned_worst) if worst else (budgets.now, budgets.planned)
    unit, factor = _size_unit(max(planned.memory, now.needed, planned.needed))
    return StackedBars(
        "Memory with every connection busy" if worst else "Memory at the expected peak",
        unit,
        (*now.parts, "OS cache"),
        tuple(
            Bar(label, tuple(size / factor for size in (*budget.parts.values(), budget.os_cache)))
            for label, budget in (("Now", now), ("Planned", planned))
        ),
        ReferenceLine(planned.memory / factor, f"Usable by this server: {human_size(planned.memory)}"),
    )


def page_table_chart(model: PageTableModel) -> LineChart:
    # A max_connections far above what is in use would squeeze the real numbers into a corner.
    most = max(model.connections, min(model.max_connections, max(3 * model.connections, 100)), 1)
    slopes = {"Buffers as now": model.per_backend_now}
    if model.per_backend_planned != model.per_backend_now:
        slopes["Planned buffers, ordinary pages"] = model.per_backend_planned
    if model.per_backend_huge_pages not in slopes.values():
        slopes["Planned buffers, huge pages"] = model.per_backend_huge_pages
    unit, factor = _size_unit(max(most * max(slopes.values()), model.measured or 0))
    lines = [Line(label, (0, most), (0, most * slope / factor)) for label, slope in slopes.items()]
    if model.measured is not None:
        lines.append(Line("Measured", (model.connections,), (model.measured / factor,), points=True))
    level = model.warning_level
    return LineChart(
        "Page tables for buffers, at most",
        "Long-lived connections",
        unit,
        tuple(lines),
        (ReferenceLine(model.connections, f"Now: {model.connections:,}"),),
        (ReferenceLine(level / factor, f"Warning level: {human_size(level)}"),) if level else (),
    )


def huge_page_chart(model: PageTableModel) -> StackedBars:
    """The most that page tables can take: now, and with the planned buffers on either size of page."""
    per_backend = {"Ordinary pages": model.per_backend_planned, "Huge pages": model.per_backend_huge_pages}
    if model.per_backend_now not in per_backend.values():
        planned = {f"New size, {label.lower()}": size for label, size in per_backend.items()}
        per_backend = {"Now": model.per_backend_now} | planned
    bars = tuple(Bar(label, (model.connections * size / MB,)) for label, size in per_backend.items())
    title = f"Page tables for buffers, at most, {counted(model.connections, 'connection')}"
    return StackedBars(title, "MB", ("Page tables",), bars)


def connections_chart(facts: Facts, pooled_backends: int | None = None) -> StackedBars | None:
    """Connections by state: against max_connections, or beside the backends that a pooler would leave."""
    total, active = facts.integer("server.connections.total"), facts.integer("server.connections.active")
    if total is None or active is None:
        return None
    in_transaction = facts.integer("server.connections.idle_in_transaction") or 0

    def by_state(connections: int) -> tuple[int, int, int]:
        working = min(active, connections)
        held = min(in_transaction, connections - working)
        return working, held, connections - working - held

    parts = "Active", "Idle in transaction", "Idle"
    if pooled_backends is not None:
        bars = Bar("Now", by_state(total)), Bar("With the pooler", by_state(pooled_backends))
        return StackedBars("Connections to PostgreSQL", "", parts, bars)
    free = max((facts.setting_number("max_connections") or 0) - total, 0)
    return StackedBars(
        "Connections against max_connections", "", (*parts, "Free"), (Bar("Now", (*by_state(total), free)),)
    )


def client_curve_chart(probe: ProbeResult) -> LineChart:
    curve = sorted(probe.curve, key=lambda point: point.clients)
    line = Line("Throughput", tuple(p.clients for p in curve), tuple(p.tps for p in curve), points=True)
    knee = probe.figures.get("probe.knee")
    rules = (ReferenceLine(knee, f"Knee: {knee:g}"),) if knee else ()
    return LineChart("Throughput by active sessions", "Clients", "TPS", (line,), rules)


def experiment_charts(experiment: Experiment) -> tuple[Chart, ...]:
    """As many as the finished rounds allow, the conclusion first."""
    configurations = [config for config in experiment.configurations if config.tps]
    if not configurations:
        return ()
    charts: list[Chart] = []
    if intervals := _intervals([(each.name, each) for each in experiment.comparisons]):
        baselines = {each.baseline or experiment.configurations[0].name for each in experiment.comparisons}
        baseline = baselines.pop() if len(baselines) == 1 else "Baseline"
        charts.append(
            IntervalChart("Throughput, with 95% intervals", "% of baseline", intervals, ReferenceLine(100, baseline))
        )
    if experiment.kind == "buffers" and (curve := _buffer_curve(experiment)):
        charts.append(curve)
    if mapped := {config.name: fmean(config.page_tables) for config in configurations if config.page_tables}:
        unit, factor = _size_unit(max(mapped.values()))
        bars = tuple(Bar(name, (size / factor,)) for name, size in mapped.items())
        charts.append(StackedBars("Measured page tables", unit, ("Page tables",), bars))
    rounds = tuple(
        Line(config.name, tuple(range(1, len(config.tps) + 1)), config.tps, points=True) for config in configurations
    )
    charts.append(LineChart("Throughput in each round", "Round", "TPS", rounds))
    return tuple(charts)


def difference_chart(differences: Sequence[Difference]) -> IntervalChart:
    """Each later assessment's probes against the baseline's, grouped by workload."""
    several = len(differences) > 1
    names = dict.fromkeys(each.name for difference in differences for each in difference.comparisons)
    labelled = [
        (f"{each.title or name}: {difference.label}" if several else each.title or name, each)
        for name in names
        for difference in differences
        for each in difference.comparisons
        if each.name == name
    ]
    return IntervalChart(
        "Speed, with 95% intervals", "% of baseline", _intervals(labelled), ReferenceLine(100, "Baseline")
    )


def panel_chart(observation: Observation, panel: Panel, time_range: TimeRange | None = None) -> LineChart | None:
    """One panel of the observed workload, thinned for print. None when it has no values."""
    step = max(math.ceil(len(observation.times) / MAX_POINTS), 1)
    columns = {label: _peaks(observation.series.get(name, ()), step) for name, label in panel.series.items()}
    known = [value for column in columns.values() for value in column if value is not None]
    if not known or len(observation.times) < 2:
        return None
    unit, factor = "" if panel.unit == panel.title.lower() else panel.unit, 1
    if unit in ("B", "B/s"):
        size_unit, factor = _size_unit(max(known))
        unit = size_unit + unit.removeprefix("B")
    x = observation.times[::step]
    lines = tuple(
        Line(label, x, tuple(None if value is None else value / factor for value in column))
        for label, column in columns.items()
        if any(value is not None for value in column)
    )
    marks = tuple(ReferenceLine(marker.time, str(number)) for number, marker in enumerate(marked(observation), 1))
    return LineChart(
        panel.title, _days(x), unit, lines, marks[:_MOST_MARKS], spans=_advised_on(time_range, x), x_times=True
    )


def sessions_chart(assessment: Assessment) -> LineChart | None:
    """Active sessions by wait class, as means over equal periods. None if no session was seen active."""
    observation, panel = assessment.observation, MAIN_PANELS[0]
    if not observation or len(observation.times) < 2:
        return None
    step = math.ceil(len(observation.times) / _MOST_COLUMNS)
    x = observation.times[::step]
    labels = panel.series | ({} if WaitClass.CPU.series in observation.series else {WaitClass.OTHER.series: UNDIVIDED})
    lines = tuple(
        Line(label, x, tuple(_means(observation.series.get(name) or (None,) * len(observation.times), step)))
        for name, label in labels.items()
    )
    peak, cpus = (
        max(sum(filter(None, each)) for each in zip(*(line.y for line in lines), strict=True)),
        assessment.facts.cpus,
    )
    if not peak:
        return None
    # A line far above the load would flatten it.
    rules = (ReferenceLine(cpus, counted(math.ceil(cpus), "CPU")),) if cpus and cpus <= 4 * peak else ()
    spans = _advised_on(assessment.time_range, x)
    return LineChart(panel.title, _days(x), "", lines, (), rules, spans, x_times=True, stacked=True)


def marked(observation: Observation) -> list[Marker]:
    """Its markers, without the one that only says that observing ended."""
    return [marker for marker in observation.markers if not marker.gap or marker.time < observation.times[-1]]


def _days(times: Sequence[float]) -> str:
    days = dict.fromkeys(day(datetime.fromtimestamp(time, UTC)) for time in (times[0], times[-1]))
    return f"{' to '.join(days)}, UTC"


def _advised_on(time_range: TimeRange | None, times: Sequence[float]) -> tuple[Span, ...]:
    if not time_range:
        return ()
    start, end = (min(max(each, times[0]), times[-1]) for each in (time_range.start, time_range.end))
    return (Span(start, end, "The advice is based on this part"),)


def _means(values: Sequence[float | None], step: int) -> list[float | None]:
    chunks = (
        [value for value in values[start : start + step] if value is not None] for start in range(0, len(values), step)
    )
    return [fmean(chunk) if chunk else None for chunk in chunks]


def _peaks(values: Sequence[float | None], step: int) -> list[float | None]:
    """The highest of each `step` values, since a mean would hide the spikes that matter."""
    chunks = (values[start : start + step] for start in range(0, len(values), step))
    return [max([value for value in chunk if value is not None], default=None) for chunk in chunks]


def _buffer_curve(experiment: Experiment) -> LineChart | None:
    try:
        points = sorted(
            (parse_size(config.settings["shared_buffers"]), config.mean_tps)
            for config in experiment.configurations
            if config.tps
        )
    except (KeyError, ValueError):
        return None
    sizes, rates = zip(*points, strict=True)
    line = Line("Mean of the rounds", sizes, rates, points=True)
    return LineChart("Throughput by size of shared_buffers", "shared_buffers", "TPS", (line,), x_sizes=True)


def _intervals(comparisons: Sequence[tuple[str, Comparison]]) -> tuple[Interval, ...]:
    return tuple(
        Interval(label, 100 * each.ratio, 100 * each.low, 100 * each.high)
        for label, each in comparisons
        if math.isfinite(each.ratio + each.low + each.high)
    )


def _size_unit(largest: float) -> tuple[str, int]:
    units = ("TB", TB), ("GB", GB), ("MB", MB)
    return next(((unit, factor) for unit, factor in units if largest >= 2 * factor), ("kB", KB))
