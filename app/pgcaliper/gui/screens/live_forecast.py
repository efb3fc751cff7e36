"""The forecast during an observation, or why there is none."""

from PySide6.QtWidgets import QFrame

from pgcaliper.gui.screens.advise.forecast import ForecastControl
from pgcaliper.gui.widgets.clipboard import copy_text
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.layout import STRETCH, card, column, row
from pgcaliper.gui.widgets.text import label, paragraph, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.forecast import Forecast, ceiling
from pgcaliper.model.units import human_duration, human_size


class LiveForecast(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._chart, self._range = ForecastControl(workspace, large=True), paragraph(role="small")
        self._shown = card((self._chart, 1), self._range, gap="tight")
        self._reason, self._statement = selectable(role="muted"), selectable(role="code")
        self._copy = button("Copy SQL", self._copy_statement)
        self._copied = label(role="small")
        self._absent = card(
            label("No forecast for shared_buffers yet", "strong"),
            self._reason,
            self._statement,
            row(self._copy, (self._copied, 1)),
            STRETCH,
        )
        self._shown.hide()
        self.setLayout(column((self._shown, 1), (self._absent, 1)))

    def _copy_statement(self) -> None:
        copy_text(self._statement.text())
        self._copied.setText("Copied to the clipboard.")

    def present(self, assessment: Assessment) -> None:
        forecast, outlook = assessment.forecast, assessment.advice.outlook if assessment.advice else None
        visible, hidden = (self._shown, self._absent) if outlook else (self._absent, self._shown)
        # In this order, as both at once would make the window grow.
        hidden.hide()
        visible.show()
        if forecast and outlook:
            self._chart.present(assessment.facts, outlook)
            self._range.setText(_measured_range(forecast, outlook.points[-1].size))
        self._reason.setText(_why_not(assessment))
        statement = forecast.enabling_statement if forecast else ""
        if statement != self._statement.text():
            self._copied.clear()
        self._statement.setText(statement)
        for part in self._statement, self._copy:
            part.setVisible(bool(self._statement.text()))


def _measured_range(forecast: Forecast, largest: int) -> str:
    if forecast.state == "fits":
        return forecast.reason
    if forecast.measured_up_to >= largest or not forecast.further_seconds or not forecast.further_up_to:
        return "Every size shown is within the measured range."
    return (
        f"The measured range ends at {human_size(forecast.measured_up_to)}. Observe for about "
        f"{human_duration(forecast.further_seconds)} more to extend it to {human_size(forecast.further_up_to)}. "
        "A later visit adds to it too, unless the server restarts."
    )


def _why_not(assessment: Assessment) -> str:
    if not (forecast := assessment.forecast):
        return "The forecast appears here once enough evictions have been seen."
    share = forecast.calibration.read_time_share
    most = "" if share is None else f"\n\n{ceiling(share, forecast.calibration.eviction_time_share)}"
    enabling = "\n\nIf you run this statement while observing, the forecast starts by itself."
    reason = forecast.reason or "shared_buffers had a different size when it was observed."
    return reason + most + (enabling if forecast.enabling_statement else "")
