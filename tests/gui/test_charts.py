import math
from datetime import UTC, datetime

import pytest

from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.charts.history import History
from pgcaliper.gui.charts.strip import Strip
from pgcaliper.gui.theme import theme
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.charts import Bar, Interval, IntervalChart, Line, LineChart, ReferenceLine, StackedBars
from pgcaliper.model.observation import Marker, Observation, Sample
from pgcaliper.model.panels import MAIN_PANELS
from tests.support.needs import PATIENCE
from tests.support.window import pixels_of


@pytest.mark.parametrize("scheme", ["dark", "light"])
@pytest.mark.parametrize(
    ("chart", "colour"),
    [
        (LineChart("t", "x", "y", (Line("a", (0, 1, 2), (1, 3, 2)),)), lambda: theme.series_colour(0)),
        (StackedBars("t", "GB", ("a", "b"), (Bar("now", (1, 2)),)), lambda: theme.series_colour(1)),
        (
            IntervalChart("t", "%", (Interval("a", 120, 110, 130),), ReferenceLine(100, "{base}")),
            lambda: theme.colour("ok"),
        ),
    ],
    ids=["lines", "bars", "intervals"],
)
def test_charts_draw_pixels_and_follow_the_theme(themed_application, qtbot, chart, colour, scheme):
    card = ChartCard(chart)
    qtbot.addWidget(card)
    card.resize(400, 260)
    card.show()
    theme.apply(scheme)

    def drawn():
        assert pixels_of(card.canvas, colour()) > 100
        assert pixels_of(card.canvas, theme.colour("surface")) > 10_000

    qtbot.waitUntil(drawn, timeout=1000 * PATIENCE)


def test_a_gap_breaks_a_line_but_a_missing_value_does_not():
    stored = Observation(datetime.now(UTC), (1, 2, 3, 5), {"a": (1, None, 3, 4)}, (Marker(4, "restart", gap=True),))
    history = History(stored)
    history.add(Sample(6, {"b": 1}))
    history.add(Sample(7, {"a": 9}))

    times, values = history.track("a").between(0, 10, 100)

    assert list(times) == [1, 3, 4, 5, 7]
    assert [math.isnan(value) for value in values] == [False, False, True, False, False]
    assert (history.track("a").at(2), history.track("a").at(4.5)) == (1, None)


def test_a_stack_leaves_a_long_gap_empty_and_names_sessions_that_have_no_wait_events(themed_application, qtbot):
    series = {WaitClass.OTHER.series: (2, 2, 2, 2)}
    history = History(Observation(datetime.now(UTC), (0, 10, 990, 1000), series, (Marker(11, "gap", gap=True),)))
    qtbot.addWidget(strip := Strip(MAIN_PANELS[0], lambda _panel: None))
    strip.resize(600, 200)
    strip.show()
    strip.draw(history, 0, 1000, (), None)
    strip.read_out(None)

    assert [text for _colour, text in strip.legend.entries] == ["Running or waiting  2"]
    assert 0 < pixels_of(strip.canvas, theme.series_colour(list(WaitClass).index(WaitClass.OTHER))) < 5000


def test_the_time_between_two_visits_is_not_observed_time():
    history = History(Observation(datetime.now(UTC), (1, 2), {"seconds": (1, 1)}))
    history.add(Sample(3, {}))
    history.add(Sample(600, {"seconds": 1}))

    assert history.seconds == 3


def test_thinning_keeps_a_spike():
    history = History()
    for second in range(5000):
        history.add(Sample(second, {"a": 99 if second == 1234 else 1}))
    times, values = history.track("a").between(0, 5000, 100)
    assert len(times) <= 100
    assert max(values) == 99
