"""One panel of a timeline. Its legend doubles as the read-out."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QToolTip, QWidget

from pgcaliper.export.delimited import Rows
from pgcaliper.gui.charts.canvas import Canvas, Legend, amount, small_font
from pgcaliper.gui.charts.frame import ChartFrame
from pgcaliper.gui.charts.history import Array, History, sample_rows
from pgcaliper.gui.charts.time_axis import TimeAxis, clock, zone
from pgcaliper.gui.charts.zoom import SweepView
from pgcaliper.gui.theme import SIZES, theme
from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.widgets.layout import column, row
from pgcaliper.gui.widgets.text import ElidedLabel, paragraph, tooltip
from pgcaliper.model.activity import UNDIVIDED, WaitClass
from pgcaliper.model.charts import ReferenceLine
from pgcaliper.model.observation import Marker
from pgcaliper.model.panels import Panel
from pgcaliper.model.units import MB

_MOST_POINTS = 500
_SMOOTH_UP_TO = 130
"""Wide, antialiased lines take Qt's slow path, so only short ones get them."""
_SECONDS_TO_A_READING = 2
_MARK_SIZE = 10
_MOST_MARKS = 200
_MOST_MARKS_IN_A_TOOLTIP = 5
_ROOM_FOR_MARKS = 1.14
_ROUND_NUMBERS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
_LEGEND_UNITS = {"ms": " ms", "%": "%", "seconds": " s", "B/s": "/s"}


class Strip(ChartFrame):
    picture_note = ". The legend has the last values."
    moved = Signal(float, float)
    pointed = Signal(object)
    """The time under the pointer, or None."""

    def __init__(self, panel: Panel, twin: Callable[[Panel], QWidget]) -> None:
        super().__init__()
        self._panel, self._twin = panel, twin
        self._axes = {"left": panel} | ({"right": panel.right} if panel.right else {})
        self._history = History()
        self._limit: ReferenceLine | None = None
        self._markers: Sequence[Marker] = ()
        self._ticks: dict[str, tuple[float, float]] = {}
        self.legend, self.view = Legend(), SweepView()
        self.canvas = canvas = Canvas(TimeAxis("bottom"), self.view)
        canvas.setMinimumHeight(SIZES["chart_height"] // 2)
        canvas.plotItem.layout.setContentsMargins(0, 0, 0 if panel.right else SIZES["gap"], 0)
        for side in self._axes:
            canvas.showAxis(side)
            canvas.getAxis(side).setStyle(tickFont=small_font(), tickLength=0, hideOverlappingLabels=False)
        canvas.getAxis("left").setWidth(SIZES["axis_width"])
        canvas.getAxis("left").setGrid(90)
        canvas.setMouseEnabled(x=True, y=False)
        canvas.disableAutoRange()
        canvas.setLimits(minXRange=5, maxXRange=30 * 86400)
        self.zone = pg.TextItem(anchor=(0, 1))
        self.zone.setFont(small_font())
        self.zone.setParentItem(canvas.plotItem)
        self.view.sigResized.connect(self._place_zone)
        self._curves = {name: pg.PlotCurveItem() for axis in self._axes.values() for name in axis.series}
        self._cursor, self._limit_line = pg.InfiniteLine(), pg.InfiniteLine(angle=0)
        self._mark_lines, self._marks = pg.PlotCurveItem(), pg.ScatterPlotItem(symbol="t", size=_MARK_SIZE, pen=None)
        self._shade = canvas.add_shade(0, 0)
        # Where lines coincide, the first series lies on top.
        for item in (*reversed(self._curves.values()), self._limit_line, self._mark_lines, self._marks, self._cursor):
            canvas.addItem(item, ignoreBounds=True)
        self.view.sigRangeChangedManually.connect(lambda _axes: self.moved.emit(*canvas.viewRange()[0]))
        canvas.scene().sigMouseMoved.connect(self._point)
        self.setAccessibleName(panel.title)
        self._blind = paragraph("No data. This server or this kind of access does not provide it.", "muted")
        self._blind.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._blind.hide()
        per_second = panel.unit == "per second" and not panel.right
        title = ElidedLabel(panel.title + (" per second" if per_second else ""), "strong")
        if panel.stacked:
            heading = column(row(title, (self.legend, 1), self.tools(), gap="padding"))
        else:
            heading = column(row((title, 1), self.tools()), self.legend, gap="")
        self.setLayout(column(heading, (canvas, 1), (self._blind, 1), gap="", margin="gap"))

    def rows(self) -> Rows:
        columns = {
            f"{text} ({axis.unit})": self._history.track(name).within(*self.canvas.viewRange()[0])
            for axis in self._axes.values()
            for name, text in axis.series.items()
        }
        return sample_rows(columns, self._markers)

    def twin(self) -> QWidget:
        return self._twin(self._panel)

    def view_actions(self) -> dict[str, Handler]:
        return {"Reset zoom": self.view.reset.emit}

    def draw(
        self, history: History, start: float, end: float, markers: Sequence[Marker], limit: ReferenceLine | None
    ) -> None:
        self._history, self._limit = history, limit if self._panel.stacked else None
        first, last = history.span or (0, 0)
        blind = last - first >= _SECONDS_TO_A_READING and not any(map(history.track, self._curves))
        self._blind.setVisible(blind)
        self.canvas.setVisible(not blind)
        top = (self._draw_stack if self._panel.stacked else self._draw_lines)(start, end)
        self.canvas.setRange(xRange=(start, end), yRange=(-0.03 * top, top * _ROOM_FOR_MARKS), padding=0)
        self._limit_line.setVisible(self._limit is not None)
        if self._limit:
            self._limit_line.setPen(self.canvas.pen(theme.colour("text"), style=Qt.PenStyle.DashLine))
            self._limit_line.setPos(self._limit.value)
        self._draw_marks([each for each in markers if start <= each.time <= end], top)
        self.zone.setText(zone(end), theme.colour("muted"))
        self._place_zone()

    def restyle(self) -> None:
        self.canvas.restyle()
        self._ticks.clear()

    def _place_zone(self) -> None:
        self.zone.setPos(0, self.canvas.plotItem.height() + 2)

    def _draw_lines(self, start: float, end: float) -> float:
        """Gives the top of the left axis. Series on the right axis are scaled to it."""
        left_top = 0.0
        for side, axis in self._axes.items():
            points = {name: self._history.track(name).between(start, end, _MOST_POINTS) for name in axis.series}
            top = _round_top(max(float(np.fmax.reduce(values, initial=0)) for _, values in points.values()), axis.unit)
            left_top = left_top or top
            self._label_axis(side, top, left_top)
            for name, (times, values) in points.items():
                colour, smooth = theme.series_colour(list(self._curves).index(name)), len(times) <= _SMOOTH_UP_TO
                pen = self.canvas.pen(colour, 2) if smooth else pg.mkPen(colour)
                self._curves[name].setData(times, values * left_top / top, pen=pen, antialias=smooth, connect="finite")
        return left_top

    def _draw_stack(self, start: float, end: float) -> float:
        """Each layer is filled down to the axis, behind the layers below it. A gap is drawn as nothing."""
        layers = [self._history.track(name).between(start, end, _MOST_POINTS, mean=True) for name in self._curves]
        # A history without wait events has only some of the layers.
        times, longest = max(layers, key=lambda layer: len(layer[0]))
        total = np.zeros_like(times)
        # The first sample after a gap would be drawn across all of it.
        drawn = np.concatenate([[True], ~np.isnan(longest)])[:-1]
        for index, (curve, (own_times, values)) in enumerate(zip(self._curves.values(), layers, strict=True)):
            if shown := bool(np.nansum(values)):
                total = total + np.interp(times, own_times, np.nan_to_num(values)) * drawn
                curve.setData(*_steps(times, total), pen=None, fillLevel=0, brush=theme.series_colour(index))
            curve.setVisible(shown)
        top = _round_top(max(float(total.max(initial=0)), self._limit.value if self._limit else 1), self._panel.unit)
        self._label_axis("left", top, top)
        return top

    def _label_axis(self, side: str, top: float, left_top: float) -> None:
        """With two axes, each has the colour of its series."""
        if self._ticks.get(side) == (top, left_top):
            return
        self._ticks[side] = top, left_top
        axis, unit = self.canvas.getAxis(side), self._axes[side].unit
        suffix = _LEGEND_UNITS.get(unit, "") if side == "right" or unit == "%" else ""
        axis.setTicks([[(0, "0"), *((left_top * part, amount(top * part, unit) + suffix) for part in (0.5, 1))]])
        if self._panel.right:
            axis.setPen(theme.colour("border_strong"))
            axis.setTextPen(theme.series_colour(0 if side == "left" else len(self._panel.series)))

    def _draw_marks(self, markers: Sequence[Marker], top: float) -> None:
        if not markers and not self._markers:
            return
        self._markers = markers
        drawn = markers[:: len(markers) // _MOST_MARKS + 1]
        times, height = np.array([each.time for each in drawn]), top * (1 + _ROOM_FOR_MARKS) / 2
        brushes = {gap: pg.mkBrush(theme.colour("warning" if gap else "muted")) for gap in (False, True)}
        self._marks.setData(times, np.full(len(drawn), height), brush=[brushes[each.gap] for each in drawn])
        pen = pg.mkPen(theme.colour("muted"), style=Qt.PenStyle.DotLine)
        self._mark_lines.setData(np.repeat(times, 2), np.tile([0, height], len(drawn)), pen=pen, connect="pairs")

    def shade(self, time_range: tuple[float, float] | None) -> None:
        self._shade.setVisible(time_range is not None)
        self._shade.setRegion(time_range or (0, 0))

    def read_out(self, cursor: float | None) -> None:
        self._cursor.setVisible(cursor is not None)
        self._cursor.setPen(pg.mkPen(theme.colour("muted")))
        self._cursor.setPos(cursor or 0)
        series = [(name, text, axis.unit) for axis in self._axes.values() for name, text in axis.series.items()]
        entries = []
        for index, (name, text, unit) in enumerate(series):
            value = self._history.track(name).at(cursor or self.canvas.viewRange()[0][1])
            shown = "–" if value is None else amount(value, unit) + _LEGEND_UNITS.get(unit, "")
            if name == WaitClass.OTHER.series and not self._history.track(WaitClass.CPU.series):
                text = UNDIVIDED
            if self._curves[name].isVisible():
                entries.append((theme.series_colour(index), f"{text}  {shown}"))
        if self._limit:
            entries.append((theme.colour("text"), f"{self._limit.label} (dashed line)"))
        self.legend.show_entries(entries)

    def _point(self, position: QPointF) -> None:
        moment = self.view.mapSceneToView(position).x()
        self.pointed.emit(moment)
        reach = _MARK_SIZE / 2 * self.view.viewPixelSize()[0]
        near = [each for each in self._markers if abs(each.time - moment) <= reach][:_MOST_MARKS_IN_A_TOOLTIP]
        text = "\n".join(f"{clock(each.time)} {zone(each.time)}: {each.text}" for each in near)
        QToolTip.showText(QCursor.pos(), tooltip(text), self.canvas)

    def leaveEvent(self, _event: QEvent) -> None:
        self.pointed.emit(None)


def _steps(times: Array, values: Array) -> tuple[Array, Array]:
    """Each value is a mean over the time since the sample before it, so it is drawn level across that time."""
    return np.repeat(times, 2)[1:-1], np.repeat(values[1:], 2)


def _round_top(peak: float, unit: str) -> float:
    """A round number at or above the peak, whose half is round too."""
    if unit.startswith("B"):
        return float(2 ** math.ceil(math.log2(max(peak, MB))))
    peak = max(peak, 0.02 if unit in ("ms", "seconds") else 2)
    power = 10.0 ** math.floor(math.log10(peak))
    return next((each * power for each in _ROUND_NUMBERS if each * power >= peak), peak)
