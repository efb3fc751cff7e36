"""Scales a chart for the page. Positions run from 0 to 1, so the template only has to draw."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise

from msgspec import Struct

from pgcaliper.model.charts import Chart, IntervalChart, Line, LineChart, Range, RangeBars, ReferenceLine, StackedBars
from pgcaliper.model.units import DAY, HOUR, MINUTE, human_number, human_size

Coordinates = tuple[float, float]


class Mark(Struct, frozen=True):
    at: float
    label: str


class Trace(Struct, frozen=True):
    label: str
    runs: tuple[tuple[Coordinates, ...], ...]
    """Unbroken segments."""
    points: bool
    band: tuple[Coordinates, ...] = ()
    """The outline of the band around it."""


class Shade(Struct, frozen=True):
    start: float
    end: float
    label: str


class Stack(Struct, frozen=True):
    """One column of a stacked chart."""

    start: float
    end: float
    heights: tuple[float, ...]
    """One for each part."""


class RangeBar(Struct, frozen=True):
    end: float | None
    """None where there is only the note."""
    whisker: tuple[float, float] | None
    open_ended: bool
    """The range has no upper end."""
    note: str


class Row(Struct, frozen=True):
    label: str
    spans: tuple[float, ...]
    """For a bar, the width of each part; for an interval, its low end, value and high end."""
    note: str
    bars: tuple[RangeBar, ...] = ()


class Plot(Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    x_label: str
    x_ticks: tuple[Mark, ...]
    x_rules: tuple[Mark, ...] = ()
    shades: tuple[Shade, ...] = ()
    y_label: str = ""
    y_ticks: tuple[Mark, ...] = ()
    y_rules: tuple[Mark, ...] = ()
    traces: tuple[Trace, ...] = ()
    parts: tuple[str, ...] = ()
    """Empty names stand for parts that no bar has, so that the others keep their colours."""
    rows: tuple[Row, ...] = ()
    stacks: tuple[Stack, ...] = ()


class Axis:
    """Covers the values with about `steps` round steps."""

    def __init__(self, values: Iterable[float], steps: int, *, whole: bool = False, snug: bool = False) -> None:
        finite = [value for value in values if abs(value) < 1e30] or [0.0]
        low, high = min(finite), max(finite)
        if high - low < 1e-9 * max(abs(high), 1):
            high = low + max(abs(low), 1)
        rough = (high - low) / steps
        power = 10 ** math.floor(math.log10(rough))
        self._step: float = max(next(n * power for n in (1, 2, 5, 10, 20) if n * power >= rough), 1 if whole else 0)
        self._low: float = math.floor(low / self._step) * self._step
        self._high = high if snug else math.ceil(high / self._step) * self._step

    def at(self, value: float) -> float:
        return round(min(max((value - self._low) / (self._high - self._low), 0), 1), 4) if math.isfinite(value) else 0

    def ticks(self) -> tuple[Mark, ...]:
        digits = max(-math.floor(math.log10(self._step)), 0)
        count = math.floor((self._high - self._low) / self._step + 1e-6)
        values = (self._low + index * self._step for index in range(count + 1))
        return tuple(Mark(self.at(value), f"{value:,.{digits}f}" if value else "0") for value in values)

    def marks(self, rules: Iterable[ReferenceLine]) -> tuple[Mark, ...]:
        return tuple(Mark(self.at(rule.value), rule.label) for rule in rules)


class SizeAxis(Axis):
    """A logarithmic axis of sizes in bytes."""

    def __init__(self, sizes: Sequence[float]) -> None:
        self._sizes = sizes
        self._low, self._high = math.log2(min(sizes)), math.log2(max(*sizes, 2 * min(sizes)))

    def at(self, value: float) -> float:
        return super().at(math.log2(max(value, 1)))

    def ticks(self) -> tuple[Mark, ...]:
        return tuple(Mark(self.at(size), human_size(size)) for size in size_ticks(self._sizes, most=7))


class MultipleAxis(Axis):
    """A logarithmic axis of multiples, which always has room on both sides of 1."""

    _TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)

    def __init__(self, values: Sequence[float]) -> None:
        first = max((tick for tick in self._TICKS if tick < min([1, *values])), default=self._TICKS[0])
        last = min((tick for tick in self._TICKS if tick >= max([5, *values])), default=self._TICKS[-1])
        self._ticks = [tick for tick in self._TICKS if first <= tick <= last]
        self._low, self._high = math.log(first), math.log(last)

    def at(self, value: float) -> float:
        return super().at(math.log(max(value, self._TICKS[0])))

    def ticks(self) -> tuple[Mark, ...]:
        return tuple(Mark(self.at(tick), f"{tick:g}×") for tick in self._ticks)


class ClockAxis(Axis):
    """Seconds since the epoch, labelled with the time of day in UTC."""

    _STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(hours * HOUR for hours in (1, 2, 3, 6, 12, 24)))
    _MOST_TICKS = 5

    def __init__(self, start: float, end: float) -> None:
        self._low, self._high = start, max(end, start + 1)
        rough = (self._high - self._low) / self._MOST_TICKS
        self._step = next((step for step in self._STEPS if step >= rough), math.ceil(rough / DAY) * DAY)

    def ticks(self) -> tuple[Mark, ...]:
        def label(time: float) -> str:
            moment = datetime.fromtimestamp(time, UTC)
            if self._step < MINUTE:
                return f"{moment:%H:%M:%S}"
            return f"{moment:%H:%M}" if time % DAY else f"{moment:%Y-%m-%d}"

        steps = range(math.ceil(self._low / self._step), math.floor(self._high / self._step) + 1)
        return tuple(Mark(self.at(index * self._step), label(index * self._step)) for index in steps)


def size_ticks(sizes: Sequence[float], most: int) -> list[float]:
    """Where to label a logarithmic axis: at the sizes themselves if they are few and far apart, else at powers of 2."""
    distinct = sorted(set(sizes))
    exponents = [math.log2(size) for size in distinct]
    room = (exponents[-1] - exponents[0]) / max(most, 1)
    if all(larger - smaller >= room for smaller, larger in pairwise(exponents)):
        return distinct
    powers = range(math.ceil(exponents[0]), math.floor(exponents[-1]) + 1, max(math.ceil(room), 1))
    return [2.0**power for power in powers] if len(powers) > 1 else [distinct[0], distinct[-1]]


def plot(chart: Chart) -> Plot:
    if isinstance(chart, LineChart):
        return _lines(chart)
    if isinstance(chart, RangeBars):
        return _ranges(chart)
    return _bars(chart) if isinstance(chart, StackedBars) else _intervals(chart)


def _lines(chart: LineChart) -> Plot:
    xs = [x for line in chart.lines for x in line.x]
    ys = [y for line in chart.lines for y in (*line.y, *line.high) if y is not None]
    if chart.stacked:
        ys = [sum(filter(None, column)) for column in zip(*(line.y for line in chart.lines), strict=True)]
    whole, snug = all(float(x).is_integer() for x in xs), not any(line.points for line in chart.lines)
    across = SizeAxis(xs) if chart.x_sizes and xs else Axis([0, *xs], 7, whole=whole, snug=snug)
    # A column stands for the period that starts at its time.
    period = min((later - earlier for earlier, later in pairwise(chart.lines[0].x)), default=1) if chart.stacked else 0
    if chart.x_times and xs:
        across = ClockAxis(min(xs), max(xs) + period)
    up = Axis([0, *ys, *(rule.value for rule in chart.y_rules)], 5)
    return Plot(
        kind="lines",
        title=chart.title,
        x_label=chart.x_label,
        x_ticks=across.ticks(),
        x_rules=across.marks(sorted(chart.x_rules, key=lambda rule: rule.value)),
        shades=tuple(Shade(across.at(span.start), across.at(span.end), span.label) for span in chart.spans),
        y_label=chart.y_label,
        y_ticks=up.ticks(),
        y_rules=up.marks(chart.y_rules),
        traces=tuple(
            Trace(line.label, _runs(line, across, up), line.points, _band(line, across, up))
            for line in chart.lines
            if not chart.stacked
        ),
        parts=tuple(line.label if any(line.y) else "" for line in chart.lines if chart.stacked),
        stacks=_stacks(chart.lines, period, across, up) if chart.stacked else (),
    )


def _stacks(lines: Sequence[Line], period: float, across: Axis, up: Axis) -> tuple[Stack, ...]:
    return tuple(
        Stack(across.at(x), across.at(x + period), tuple(up.at(line.y[index] or 0) for line in lines))
        for index, x in enumerate(lines[0].x)
    )


def _band(line: Line, across: Axis, up: Axis) -> tuple[Coordinates, ...]:
    outline = [*zip(line.x, line.high, strict=False), *reversed(list(zip(line.x, line.low, strict=False)))]
    return tuple((across.at(x), up.at(y)) for x, y in outline)


def _runs(line: Line, across: Axis, up: Axis) -> tuple[tuple[Coordinates, ...], ...]:
    segments = groupby(zip(line.x, line.y, strict=False), key=lambda point: point[1] is not None)
    return tuple(tuple((across.at(x), up.at(y or 0)) for x, y in points) for known, points in segments if known)


def _bars(chart: StackedBars) -> Plot:
    limits: Sequence[ReferenceLine] = (chart.limit,) if chart.limit else ()
    across = Axis([0, *(sum(bar.values) for bar in chart.bars), *(rule.value for rule in limits)], 8, snug=True)
    single = len(chart.parts) == 1
    return Plot(
        kind="bars",
        title=chart.title,
        x_label=chart.unit,
        x_ticks=across.ticks(),
        x_rules=across.marks(limits),
        parts=tuple(
            part if any(bar.values[index] for bar in chart.bars) else "" for index, part in enumerate(chart.parts)
        ),
        rows=tuple(
            Row(
                bar.label,
                tuple(map(across.at, bar.values)),
                f"{human_number(bar.values[0])} {chart.unit}" if single else "",
            )
            for bar in chart.bars
        ),
    )


def _ranges(chart: RangeBars) -> Plot:
    known = [each for row in chart.rows for each in row.ranges if each]
    across = MultipleAxis([end for each in known for end in (each.low, each.value, each.high) if end is not None])

    def bar(each: Range | None, note: str) -> RangeBar:
        if each is None:
            return RangeBar(None, None, False, note)
        low, high = across.at(each.low), 1 if each.high is None else across.at(each.high)
        end = low if each.value is None else across.at(each.value)
        return RangeBar(end, (low, high) if high > low else None, each.high is None, note)

    return Plot(
        kind="ranges",
        title=chart.title,
        x_label=chart.unit,
        x_ticks=across.ticks(),
        x_rules=across.marks((chart.reference,)),
        parts=chart.parts,
        rows=tuple(Row(row.label, (), "", tuple(map(bar, row.ranges, row.notes))) for row in chart.rows),
    )


def _intervals(chart: IntervalChart) -> Plot:
    reference = chart.reference.value
    ends = [end for interval in chart.intervals for end in (interval.low, interval.high)]
    across = Axis([0.95 * reference, 1.05 * reference, *ends], 7)
    return Plot(
        kind="intervals",
        title=chart.title,
        x_label=chart.unit,
        x_ticks=across.ticks(),
        x_rules=across.marks((chart.reference,)),
        rows=tuple(
            Row(each.label, tuple(map(across.at, (each.low, each.value, each.high))), f"{each.value:,.0f}%")
            for each in chart.intervals
        ),
    )
