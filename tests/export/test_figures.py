import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.export import figures
from pgcaliper.export.plotting import Axis, plot
from pgcaliper.model.experiments import LabConfiguration
from pgcaliper.model.observation import Observation
from pgcaliper.model.panels import OTHER_PANELS
from tests.support.assessments import CROWDED, NOON, complete, described, experiment, observation


def test_the_budget_bars_add_up_to_the_memory():
    chart = figures.budget_chart(described(CROWDED).advice.budgets)
    assert (chart.unit, chart.limit.value) == ("GB", 64)
    assert [sum(bar.values) for bar in chart.bars] == pytest.approx([64, 64])
    assert chart.bars[0].values[chart.parts.index("Page tables")] >= 9


def test_page_tables_are_drawn_with_and_without_huge_pages():
    lines = {line.label: line for line in figures.page_table_chart(described(CROWDED).advice.page_tables).lines}
    assert (lines["Measured"].x, lines["Measured"].y) == ((900,), (9,))
    assert lines["Buffers as now"].y[-1] > 100 * lines["Planned buffers, huge pages"].y[-1]


def test_an_experiment_has_as_many_charts_as_its_rounds_allow():
    intervals, curve, rounds = figures.experiment_charts(experiment())
    assert (intervals.intervals[0].value, intervals.reference.label) == (120, "1GB")
    assert (curve.lines[0].x, curve.lines[0].y) == ((2**30, 2**32), pytest.approx((1000, 1200), rel=0.01))
    assert rounds.lines[1].y == (1200, 1220, 1180)
    assert (
        figures.experiment_charts(
            replace(experiment(), configurations=(LabConfiguration("1GB"), LabConfiguration("4GB")), comparisons=())
        )
        == ()
    )


def test_several_later_assessments_are_told_apart_by_their_labels():
    first = complete().since_baseline
    chart = figures.difference_chart([first, replace(first, label="PTI on")])
    assert [each.label for each in chart.intervals] == ["Cached reads: New kernel", "Cached reads: PTI on"]


def test_a_long_observation_is_thinned_without_losing_a_spike():
    commits = tuple(9000.0 if second == 20_001 else 10.0 for second in range(86_400))
    chart = figures.panel_chart(Observation(NOON, tuple(range(86_400)), {"commits": commits}), OTHER_PANELS[0])
    assert (len(chart.lines[0].y), max(chart.lines[0].y)) == (figures.MAX_POINTS, 9000)


@pytest.mark.parametrize(
    ("samples", "labels"),
    [(100, ["12:00:00", "12:00:30", "12:01:00", "12:01:30"]), (1000, ["12:00", "12:05", "12:10", "12:15"])],
)
def test_a_time_axis_shows_the_clock(samples, labels):
    drawn = plot(figures.panel_chart(observation(samples), OTHER_PANELS[0]))
    assert ([tick.label for tick in drawn.x_ticks], drawn.x_label) == (labels, "2 March 2026, UTC")


def test_a_gap_breaks_the_line():
    assert [len(run) for run in plot(figures.panel_chart(observation(), OTHER_PANELS[0])).traces[0].runs] == [60, 59]


@given(st.lists(st.floats()), st.booleans())
def test_an_axis_holds_any_values(values, snug):
    axis = Axis([0, *values], 5, snug=snug)
    labels = [tick.label for tick in axis.ticks()]
    assert 1 <= len(labels) == len(set(labels)) <= 8
    assert all(0 <= axis.at(value) <= 1 for value in values)
