"""Charts as data. The window draws them with pyqtgraph, and the report as vectors."""

from msgspec import Struct


class Line(Struct, frozen=True):
    label: str
    x: tuple[float, ...]
    y: tuple[float | None, ...]
    """None breaks the line."""
    points: bool = False
    """Mark each value with a dot."""
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    """The edges of a band around the line, if it has one."""


class ReferenceLine(Struct, frozen=True):
    """A labelled reference line across the chart."""

    value: float
    label: str


class Span(Struct, frozen=True):
    """A shaded, labelled time range of the horizontal axis."""

    start: float
    end: float
    label: str


class LineChart(Struct, frozen=True, tag=True):
    title: str
    x_label: str
    y_label: str
    lines: tuple[Line, ...]
    x_rules: tuple[ReferenceLine, ...] = ()
    y_rules: tuple[ReferenceLine, ...] = ()
    spans: tuple[Span, ...] = ()
    x_sizes: bool = False
    """The horizontal values are sizes in bytes, and their axis is logarithmic."""
    x_times: bool = False
    """The horizontal values are seconds since the epoch, and their axis shows the time of day in UTC."""
    stacked: bool = False
    """The lines are parts of a whole, with the same horizontal values."""


class Bar(Struct, frozen=True):
    label: str
    values: tuple[float, ...]
    """One for each of the chart's parts."""


class StackedBars(Struct, frozen=True, tag=True):
    """Horizontal bars."""

    title: str
    unit: str
    parts: tuple[str, ...]
    bars: tuple[Bar, ...]
    limit: ReferenceLine | None = None


class Interval(Struct, frozen=True):
    label: str
    value: float
    low: float
    high: float


class IntervalChart(Struct, frozen=True, tag=True):
    """Horizontal estimates with their intervals, against a reference."""

    title: str
    unit: str
    intervals: tuple[Interval, ...]
    reference: ReferenceLine


class Range(Struct, frozen=True):
    """With only `low`, no more than that bound is known."""

    low: float
    value: float | None = None
    high: float | None = None


class RangeRow(Struct, frozen=True):
    label: str
    ranges: tuple[Range | None, ...]
    """One for each of the chart's parts. None has no bar."""
    notes: tuple[str, ...]
    """Each of those in words."""


class RangeBars(Struct, frozen=True, tag=True):
    """Horizontal bars with their ranges, on a logarithmic axis of multiples."""

    title: str
    unit: str
    parts: tuple[str, ...]
    rows: tuple[RangeRow, ...]
    reference: ReferenceLine


Chart = LineChart | StackedBars | IntervalChart | RangeBars
