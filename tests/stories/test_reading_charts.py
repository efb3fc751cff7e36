"""Reading, zooming, enlarging and exporting the charts of saved assessments."""

import csv
import time

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QLabel, QToolTip

from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.charts.strip import Strip
from pgcaliper.gui.screens.advise.forecast import ForecastControl
from pgcaliper.gui.widgets.dialogs import Dialog
from pgcaliper.gui.widgets.pictures import BarPicture
from pgcaliper.gui.widgets.table import TableView
from pgcaliper.model.observation import Marker
from pgcaliper.model.units import MB, human_number
from pgcaliper.store.assessments import save_assessment
from pgcaliper.workflows.assessing import with_entries
from tests.support.recorded import recorded_assessment
from tests.support.window import pause

LEFT = Qt.MouseButton.LeftButton
NOTE = "=batch <b>starts</b>"


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    assessment = with_entries(recorded_assessment("demo-before"), {"host.cpu.count": 4})
    observation = replace(assessment.observation, markers=(Marker(assessment.observation.times[5], NOTE),))
    path = tmp_path_factory.mktemp("charts") / "before.pgcal"
    save_assessment(replace(assessment, observation=observation), path)
    return path


@pytest.fixture
def strips(user, before):
    user.open(before)
    user.go("Observe")
    timeline = user.screen.timeline
    user.until(lambda: len(timeline.strips) == 4 and all(each.legend.entries for each in timeline.strips.values()))
    pause(0.1)
    return [timeline.strips[index] for index in range(4)]


def place(chart, x):
    view = chart.canvas.getViewBox()
    return chart.canvas.mapFromScene(view.mapViewToScene(QPointF(x, sum(view.viewRange()[1]) / 2)))


def point_at(chart, x):
    # pyqtgraph drops moves that follow each other closely.
    pause(0.03)
    QTest.mouseMove(chart.canvas.viewport(), place(chart, x))
    pause(0.03)


def drag(chart, start, end):
    point_at(chart, start)
    QTest.mousePress(chart.canvas.viewport(), LEFT, pos=place(chart, start))
    point_at(chart, (start + end) / 2)
    point_at(chart, end)
    QTest.mouseRelease(chart.canvas.viewport(), LEFT, pos=place(chart, end))


def double_click(chart):
    QTest.mouseDClick(chart.canvas.viewport(), LEFT)
    QTest.mouseRelease(chart.canvas.viewport(), LEFT)


def shown_range(chart):
    return chart.canvas.viewRange()[0]


def legend(strip):
    return [text for _colour, text in strip.legend.entries]


def test_the_overview_is_all_in_view_and_reads_out_zooms_and_resets(user, strips):
    observation, whole = user.assessment.observation, shown_range(strips[0])
    times = observation.times
    assert user.screen.timeline.verticalScrollBar().maximum() == 0
    assert "4 CPUs (dashed line)" in legend(strips[0])
    assert strips[0].zone.toPlainText() == time.strftime("%Z", time.localtime(whole[1]))
    user.sees("more needed")

    point_at(strips[0], times[8] + 0.4)
    tps = observation.series["commits"][8] + observation.series["rollbacks"][8]
    user.until(lambda: f"TPS  {human_number(tps)}" in legend(strips[1]))
    point_at(strips[0], times[5])
    user.until(lambda: "=batch &lt;b&gt;starts" in QToolTip.text())

    drag(strips[0], times[2], times[10])
    user.until(lambda: shown_range(strips[3]) == pytest.approx([times[2], times[10]], abs=0.2))
    assert user.find(QComboBox, "Time shown").currentText() == ""
    double_click(strips[0])
    user.until(lambda: shown_range(strips[3]) == whole)
    assert user.find(QComboBox, "Time shown").currentText() == "Whole period"

    user.press("Choose a time range")
    drag(strips[0], times[1], times[-1])
    user.sees("The advice is based on your time range")


def test_a_chart_is_copied_saved_and_enlarged(user, strips, tmp_path):
    user.pick_from_menu(strips[1], "Copy as a picture")
    with_caption = QApplication.clipboard().image()
    assert (with_caption.width(), with_caption.height() > strips[1].height()) == (strips[1].width(), True)
    with user.picking(tmp_path / "tps.png"):
        user.pick_from_menu(strips[1].canvas.viewport(), "Save as PNG…")
    user.sees("tps.png")
    assert QImage(str(tmp_path / "tps.png")).width() == strips[1].width()
    with user.picking(tmp_path / "missing" / "tps.csv"):
        user.pick_from_menu(strips[1], "Save as CSV…")
    user.sees("could not be written")

    user.pick_from_menu(strips[1], "Enlarge")
    (large,) = user.until(lambda: user.dialog and [each for each in user.visible(Strip) if each.legend.entries])
    user.until(lambda: large.width() > 2 * strips[1].width())
    with user.picking(tmp_path / "tps.csv"):
        user.pick_from_menu(large, "Save as CSV…")
    user.press("Close")
    user.sees("Wrote")

    headings, *rows = csv.reader((tmp_path / "tps.csv").read_text(encoding="utf-8-sig").splitlines())
    assert headings == ["Time", "TPS (per second)", "Average latency (ms)", "Event"]
    assert len(rows) == len(user.assessment.observation.times)
    assert rows[5][3] == f"'{NOTE}"


@pytest.mark.usefixtures("strips")
def test_values_and_tables_are_copied(user):
    user.pick_from_menu(hit_ratio := user.find(QLabel, "Hit ratio"), "Copy")
    assert QApplication.clipboard().text() == hit_ratio.text() != ""

    table = TableView({"Setting": 0, "Value": 0})
    table.show_rows([("work_mem", "4MB"), ("application_name", "=1+1")])
    dialog = Dialog(user.window, "Settings", table, actions={}).present()
    user.pick_from_menu(table.viewport(), "Copy table")
    assert QApplication.clipboard().text() == "Setting\tValue\nwork_mem\t4MB\napplication_name\t'=1+1\n"
    table.selectRow(0)
    QTest.keySequence(table, QKeySequence.StandardKey.Copy)
    assert QApplication.clipboard().text() == "work_mem\t4MB\n"
    dialog.reject()


def test_a_comparison_shows_tiles_overlaid_charts_and_resolved_findings(user, before, tmp_path):
    save_assessment(recorded_assessment("demo-after"), tmp_path / "after.pgcal")
    user.go("Compare")
    with user.picking(before, tmp_path / "after.pgcal"):
        user.press("Choose assessments…")
    user.sees("Cache misses per transaction")
    user.sees("Resolved: ")
    assert [each for each in user.visible(QLabel) if each.font().strikeOut()]
    heading = user.until(lambda: [each for each in user.visible(QLabel) if each.text() == "Figure"])[0]
    user.pick_from_menu(heading, "Copy table")
    assert QApplication.clipboard().text().startswith("Figure\tBefore\tAfter\t")

    (chart,) = user.until(lambda: [each for each in user.visible(ChartCard) if each.accessibleName() == "Cache misses"])
    pause(0.1)
    whole = shown_range(chart)
    point_at(chart, 2)
    user.until(lambda: "Before: " in QToolTip.text() and "After: " in QToolTip.text())
    drag(chart, 2, 8)
    user.until(lambda: shown_range(chart) == pytest.approx([2, 8], abs=0.2))
    double_click(chart)
    user.until(lambda: shown_range(chart) == pytest.approx(whole))
    user.pick_from_menu(chart, "Enlarge")
    user.until(lambda: user.dialog and [each for each in user.visible(ChartCard) if each.width() > 2 * chart.width()])
    user.press("Close")


def test_the_pictures_on_the_advice_are_exported_and_enlarged_too(user, before, tmp_path):
    user.open(before)
    with user.picking(tmp_path / "forecast.csv"):
        user.pick_from_menu(user.until(lambda: user.visible(ForecastControl))[0], "Save as CSV…")
    user.sees("Wrote")
    assert f"Cache misses,{32 * MB},100," in (tmp_path / "forecast.csv").read_text(encoding="utf-8-sig")

    picture = user.visible(BarPicture)[0]
    user.pick_from_menu(picture, "Enlarge")
    user.until(lambda: user.dialog and user.find(ChartCard, picture.accessibleName()))
    user.press("Close")


def test_the_consultant_adds_corrects_and_removes_the_clients_own_figure(user, before, tmp_path):
    save_assessment(recorded_assessment("demo-after"), tmp_path / "after.pgcal")
    user.open(tmp_path / "after.pgcal")
    user.go("Compare")
    with user.picking(before):
        user.press("Compare this one with a baseline…")
    user.sees("No clear change")
    user.settle()
    user.press("Add a figure…")
    for name, text in ("Figure", "<b>p95</b>"), ("Before", "120 ms"), ("After", "0.1 s"):
        user.type(name, text)
    user.press("Keep")
    user.sees("Give both in the same unit")
    user.type("After", "100")
    user.press("Keep")
    user.sees("120 ms → 100 ms")
    user.press("Edit…")
    user.type("After", "85 ms")
    user.press("Keep")
    user.sees("120 ms → 85 ms")
    assert [each.label for each in user.assessment.since_baseline.own_figures] == ["<b>p95</b>"]
    user.press("Remove")
    assert not user.assessment.since_baseline.own_figures
