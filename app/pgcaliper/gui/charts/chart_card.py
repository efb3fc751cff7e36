"""Draws a chart that is described as data."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QCursor
from PySide6.QtWidgets import QToolTip

from pgcaliper.export.chart_values import chart_rows, read_out
from pgcaliper.export.delimited import Rows
from pgcaliper.export.plotting import plot, size_ticks
from pgcaliper.gui.charts.canvas import Canvas, Legend, shade_colour, small_font
from pgcaliper.gui.charts.frame import ChartFrame
from pgcaliper.gui.charts.zoom import SweepView
from pgcaliper.gui.theme import SIZES, theme
from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.widgets.layout import Slot, column, row
from pgcaliper.gui.widgets.text import ElidedLabel, tooltip
from pgcaliper.model.charts import Chart, IntervalChart, LineChart, RangeBars, StackedBars
from pgcaliper.model.units import human_size

_HEADROOM = 1.2
_MOST_SIZE_LABELS = 6
_CAPTION_TIERS = 3
_PAUSE_BETWEEN_CARDS = 0.01
_ROOM_FOR_NOTES = 0.36
"""To the right of bars with ranges, as a share of their axis."""
_VERDICT_COLOURS = {1: "ok", 0: "muted", -1: "critical"}


class ChartCard(ChartFrame):
    _last_rendered = 0.0
    """When any card last finished drawing."""

    def __init__(self, chart: Chart | None = None, colours: Sequence[int] = ()) -> None:
        """`colours` gives each series' place in the theme's colours, where that is not its own place."""
        super().__init__()
        self._colours = colours
        self._whole = (0.0, 1.0)
        self._zoomed: tuple[float, float] | None = None
        self._chart: Chart | None = None
        self._title, self._legend, self._plot = ElidedLabel(role="strong"), Legend(), Slot()
        self.setLayout(column(row((self._title, 1), self.tools()), self._legend, (self._plot, 1), gap="", margin="gap"))
        # Drawn a moment later, so that laying out a screen and drawing its charts are two short pauses, not one long.
        self._timer = QTimer(self, singleShot=True, interval=15)
        self._timer.timeout.connect(self._render_in_turn)
        theme.changed.connect(self._restyle)
        if chart:
            self.draw(chart)

    @cached_property
    def canvas(self) -> Canvas:
        """Made when it is first drawn on, as that is slow."""
        view = SweepView()
        view.swept.connect(self._zoom)
        view.reset.connect(self._reset_zoom)
        canvas = Canvas(view=view)
        canvas.scene().sigMouseMoved.connect(self._point)
        self._plot.fill(canvas)
        return canvas

    def draw(self, chart: Chart) -> None:
        if chart != self._chart:
            if self._chart and chart.title != self._chart.title:
                self._zoomed = None
            self._chart = chart
            self._timer.start()

    def rows(self) -> Rows:
        return chart_rows(self._chart) if self._chart else ()

    def twin(self) -> "ChartCard":
        return ChartCard(self._chart, self._colours)

    def view_actions(self) -> dict[str, Handler]:
        return {"Reset zoom": self._reset_zoom}

    def _reset_zoom(self) -> None:
        self._zoomed = None
        self.canvas.setXRange(*self._whole, padding=0)

    def _zoom(self, start: float, end: float) -> None:
        self._zoomed = start, end
        self.canvas.setXRange(start, end, padding=0)

    def _point(self, position: QPointF) -> None:
        view, chart, text = self.canvas.getViewBox(), self._chart, ""
        if chart and view.sceneBoundingRect().contains(position):
            point = view.mapSceneToView(position)
            x = 2 ** point.x() if isinstance(chart, LineChart) and chart.x_sizes else point.x()
            text = read_out(chart, x, round(point.y()))
        QToolTip.showText(QCursor.pos(), tooltip(text), self.canvas)

    def _colour(self, index: int) -> QColor:
        return theme.series_colour(self._colours[index] if index < len(self._colours) else index)

    def _restyle(self) -> None:
        if self._chart:
            self.canvas.restyle()
            self._timer.start()

    def _render_in_turn(self) -> None:
        """Cards that appear together are drawn one at a time, with the window's other events in between."""
        if time.monotonic() - ChartCard._last_rendered < _PAUSE_BETWEEN_CARDS:
            self._timer.start()
            return
        if self._plot.findChild(Canvas):
            self._render()
        else:
            # Making the canvas takes as long as drawing on it, so each has a turn.
            self.canvas.clear()
            self._timer.start()
        ChartCard._last_rendered = time.monotonic()

    def _render(self) -> None:
        if not (chart := self._chart):
            return
        self._title.setText(chart.title)
        self.setAccessibleName(chart.title)
        self.canvas.clear()
        match chart:
            case LineChart():
                keys = self._lines(chart)
            case StackedBars():
                keys = self._bars(chart)
            case IntervalChart():
                keys = self._intervals(chart)
            case RangeBars():
                keys = self._ranges(chart)
        self._whole = tuple(self.canvas.viewRange()[0])
        if self._zoomed:
            self._zoom(*self._zoomed)
        entries = [(self._colour(index), key) for index, key in enumerate(keys) if key]
        if isinstance(chart, LineChart):
            entries += [(shade_colour(), text) for text in dict.fromkeys(span.label for span in chart.spans)]
        self._legend.show_entries(entries)
        self._legend.setVisible(len(entries) > 1)

    def _lines(self, chart: LineChart) -> list[str]:
        canvas = self.canvas
        self._frame(chart.x_label, chart.y_label)
        place: Callable[[float], float] = math.log2 if chart.x_sizes else float
        for span in chart.spans:
            canvas.add_shade(place(span.start), place(span.end))
        for index, line in enumerate(chart.lines):
            colour, across = self._colour(index), list(map(place, line.x))
            if line.low:
                canvas.add_band(across, line.low, line.high, colour)
            dots = {"symbol": "o", "symbolSize": 7, "symbolBrush": colour, "symbolPen": None} if line.points else {}
            values = np.array(line.y, dtype=float)
            canvas.plot(np.array(across), values, pen=canvas.pen(colour, 2), antialias=True, connect="finite", **dots)
        for index, rule in enumerate(sorted(chart.x_rules, key=lambda rule: rule.value)):
            canvas.add_rule(place(rule.value), rule.label, upright=True, tier=index % _CAPTION_TIERS)
        for rule in chart.y_rules:
            canvas.add_rule(rule.value, rule.label, upright=False)
        xs = [x for line in chart.lines for x in line.x] or [1]
        ys = [y for line in chart.lines for y in (*line.y, *line.high) if y is not None]
        ys += [rule.value for rule in chart.y_rules]
        first, last = place(min(xs)), place(max(xs))
        canvas.setXRange(first, max(last, first + 1), padding=0.06 if chart.x_sizes else 0.03)
        canvas.setYRange(0, max(ys, default=0) * _HEADROOM or 1, padding=0.02)
        if chart.x_sizes:
            ticks = [(place(size), human_size(size)) for size in size_ticks(xs, _MOST_SIZE_LABELS)]
            canvas.getAxis("bottom").setTicks([ticks])
        elif len(set(xs)) <= 12 and all(line.points for line in chart.lines):
            canvas.getAxis("bottom").setTicks([[(x, f"{x:.4g}") for x in set(xs)]])
        return [line.label for line in chart.lines]

    def _bars(self, chart: StackedBars) -> list[str]:
        self._frame(chart.unit, "", [bar.label for bar in chart.bars])
        widths = np.array([bar.values for bar in chart.bars])
        starts = widths.cumsum(axis=1) - widths
        rows = np.arange(len(chart.bars))
        for part in range(len(chart.parts)):
            colour = self._colour(part)
            bars = pg.BarGraphItem(x0=starts[:, part], width=widths[:, part], y=rows, height=0.6, brush=colour)
            bars.setOpts(pen=pg.mkPen(None))
            self.canvas.addItem(bars)
        if chart.limit:
            self.canvas.add_rule(chart.limit.value, chart.limit.label, upright=True, colour="text")
        self.canvas.setXRange(
            0, max(widths.sum(axis=1).max(), chart.limit.value if chart.limit else 0) * 1.03, padding=0
        )
        return [part if widths[:, index].any() else "" for index, part in enumerate(chart.parts)]

    def _intervals(self, chart: IntervalChart) -> list[str]:
        self._frame(chart.unit, "", [interval.label for interval in chart.intervals])
        reference = chart.reference.value
        for position, each in enumerate(chart.intervals):
            colour = theme.colour(_VERDICT_COLOURS[(each.low > reference) - (each.high < reference)])
            self.canvas.plot([each.low, each.high], [position, position], pen=self.canvas.pen(colour, 3))
            self.canvas.plot([each.value], [position], symbol="o", symbolSize=10, symbolBrush=colour, symbolPen=None)
        self.canvas.add_rule(reference, chart.reference.label, upright=True)
        ends = [reference, *(end for each in chart.intervals for end in (each.low, each.high))]
        self.canvas.setXRange(min(ends), max(ends), padding=0.08)
        return []

    def _ranges(self, chart: RangeBars) -> list[str]:
        canvas, scaled = self.canvas, plot(chart)
        self._frame(chart.unit, "", [each.label for each in chart.rows])
        thickness = 0.84 / len(chart.parts)
        for position, each in enumerate(scaled.rows):
            for index, bar in enumerate(each.bars):
                y = position + (index + 0.5) * thickness - 0.42
                if bar.end is not None:
                    colour, height = self._colour(index), min(0.9 * thickness, 0.6)
                    canvas.addItem(
                        pg.BarGraphItem(x0=[0], width=[bar.end], y=[y], height=height, brush=colour, pen=pg.mkPen(None))
                    )
                if bar.whisker:
                    style = Qt.PenStyle.DotLine if bar.open_ended else Qt.PenStyle.SolidLine
                    canvas.plot(bar.whisker, [y, y], pen=canvas.pen(theme.colour("text"), 1, style))
                    for end in bar.whisker[: 1 if bar.open_ended else 2]:
                        canvas.plot([end, end], [y - 0.12, y + 0.12], pen=canvas.pen(theme.colour("text")))
            notes = list(dict.fromkeys(bar.note for bar in each.bars))
            for index, text in enumerate(notes):
                note = pg.TextItem(text, theme.colour("text"), anchor=(0, 0.5))
                note.setFont(small_font())
                note.setPos(1.01, position + ((index + 0.5) / len(notes) - 0.5) * 0.9)
                canvas.addItem(note, ignoreBounds=True)
        for rule in scaled.x_rules:
            canvas.add_rule(rule.at, rule.label, upright=True, colour="text")
        canvas.getAxis("bottom").setTicks([[(tick.at, tick.label) for tick in scaled.x_ticks]])
        canvas.setXRange(0, 1 + _ROOM_FOR_NOTES, padding=0)
        canvas.setMinimumHeight((len(chart.rows) * (len(chart.parts) + 1) + 8) * SIZES["margin"] // 2)
        return list(chart.parts)

    def _frame(self, x_label: str, y_label: str, rows: list[str] | None = None) -> None:
        """With `rows`, the vertical axis names them from the top down."""
        canvas = self.canvas
        canvas.name_axis("bottom", x_label)
        canvas.name_axis("left", y_label)
        canvas.getAxis("bottom").setTicks(None)
        canvas.getAxis("left").setTicks(None if rows is None else [list(enumerate(rows))])
        canvas.showGrid(x=rows is not None, y=rows is None, alpha=0.35)
        canvas.invertY(rows is not None)
        if rows is not None:
            # The room above the first row is for a rule's caption.
            canvas.setYRange(-0.8 - len(rows) / 7, len(rows) - 0.5, padding=0)
            canvas.setMinimumHeight(max(SIZES["chart_height"] - SIZES["margin"], (len(rows) + 3) * SIZES["margin"]))
