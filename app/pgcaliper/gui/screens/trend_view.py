"""The trends of a week or more, and when they reach the first limit."""

from pgcaliper.export.trends import trend_chart, trend_summary, trend_table
from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, column, row
from pgcaliper.gui.widgets.printed_table import table_card
from pgcaliper.gui.widgets.text import selectable
from pgcaliper.model.assessment import Assessment


class TrendView(Scroller):
    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None

    def present(self, assessment: Assessment) -> None:
        if (state := (assessment.trends, assessment.trend_limit)) != self._shown:
            self._shown = state
            charts = row(*((ChartCard(trend_chart(each)), 1) for each in assessment.trends))
            table = table_card("Change a week", trend_table(assessment.trends))
            self.fill(column(selectable(trend_summary(assessment), "strong"), charts, table, STRETCH))
