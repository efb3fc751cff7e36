"""The guided checks: a list of subjects with their verdicts, and the card of the chosen one."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel

from pgcaliper.export.check_subjects import SUBJECTS, SubjectResult, subject_results
from pgcaliper.gui.screens.checks.details import FactDetails
from pgcaliper.gui.screens.checks.subject_view import SubjectView
from pgcaliper.gui.screens.screen import READS, Action, Screen
from pgcaliper.gui.theme import glyph
from pgcaliper.gui.widgets.controls import Tile, button
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, card, column, panel, row, rule, side
from pgcaliper.gui.widgets.notices import empty_state
from pgcaliper.gui.widgets.text import SEVERITY_LOOKS, icon, label, paragraph, selectable, set_tone
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import with_snapshot
from pgcaliper.workflows.live import inspect_again

_NOT_OBSERVED = (
    "This follow-up has not been observed yet. Its rates are means since the statistics were reset, "
    "so they can include the time before your changes."
)


def _show_severity(symbol: QLabel, severity: Severity) -> None:
    name, tone = SEVERITY_LOOKS[severity]
    symbol.setText(glyph(name))
    set_tone(symbol, tone)


def _most_pressing(results: Sequence[SubjectResult]) -> int:
    """The index of the worst subject, or of the first if none calls for action."""
    pressing = [(each.severity.rank, index) for index, each in enumerate(results) if each.severity.needs_action]
    return min(pressing)[1] if pressing else 0


class ChecksScreen(Screen):
    title = "Checks"
    purpose = "The host and PostgreSQL, checked subject by subject."
    contact = READS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._index = 0
        self._opened = False
        self._results: tuple[SubjectResult, ...] = ()
        self._summaries = [(icon("question-fill"), paragraph(role="small")) for _ in SUBJECTS]
        self._tiles = [self._tile(index) for index in range(len(SUBJECTS))]
        self._route = selectable(role="small")
        self._not_observed = paragraph(_NOT_OBSERVED, "small")
        self._symbol = icon("question-fill", role="icon-large")
        self._step, self._verdict = label(role="caption"), selectable(role="heading")
        self._view, self._details = SubjectView(workspace), FactDetails(workspace)
        self._scroller = Scroller(self._view)
        self._details.hide()
        self._details_button = button("Details", self._show_subject)
        self._details_button.setCheckable(True)
        self._back = button("Back", lambda: self._choose(self._index - 1))
        self._next = button("Next", lambda: self._choose(self._index + 1))
        subjects = Scroller(
            column(*self._tiles, STRETCH, column(self._not_observed, self._route, margin="gap"), gap="")
        )
        chosen = card(
            row(self._symbol, (column(self._step, self._verdict, gap=""), 1)),
            rule(),
            (self._scroller, 1),
            (self._details, 1),
            row(self._details_button, STRETCH, self._back, self._next),
        )
        self._body = panel(row(side(card(subjects, margin="tight")), (chosen, 1)))
        self._empty = empty_state(
            "magnifying-glass", "Nothing to check yet", "Connect to a server, or import a capture."
        )
        self.setLayout(column(self._body, self._empty))
        self.session.replaced.connect(self._start_over)

    def _tile(self, index: int) -> Tile:
        (symbol, verdict), title = self._summaries[index], SUBJECTS[index].title
        content = row(column(symbol, STRETCH), (column(label(title, "strong"), verdict, gap=""), 1), margin="gap")
        tile = Tile(title, content, partial(self._choose, index), "row")
        tile.setCheckable(True)
        return tile

    def footer_actions(self) -> list[Action]:
        if self.session.live_server:
            again = Action("Inspect again", self._inspect_again, not self.session.worker.occupied)
            return [again, self.leading_to("observe", "Continue to observing")]
        return (
            [self.leading_to("advise", "Continue to the advice")] if self.session.assessment else self.without_server()
        )

    def refresh(self) -> None:
        assessment = self.session.assessment
        self._body.setVisible(assessment is not None)
        self._empty.setVisible(assessment is None)
        if assessment is None:
            return
        first_time, self._results = not self._results, subject_results(assessment)
        if not self._opened:
            self._opened, self._index = True, _most_pressing(self._results)
        for (symbol, verdict), result in zip(self._summaries, self._results, strict=True):
            _show_severity(symbol, result.severity)
            verdict.setText(result.verdict)
        self._route.setText(assessment.snapshot.host_note if assessment.snapshot else "")
        self._route.setVisible(assessment.facts.text("host.access") == "none")
        from_totals = not assessment.observation and assessment.facts.known("workload.counted_seconds")
        self._not_observed.setVisible(from_totals and assessment.since_baseline is not None)
        if first_time:
            # After the list has been painted, so that opening the screen is two short pauses.
            self._scroller.hide()
            QTimer.singleShot(15, self, self._show_subject)
        else:
            self._show_subject()

    def _start_over(self) -> None:
        self._details_button.setChecked(False)
        self._opened = False
        self.invalidate()

    def _choose(self, index: int) -> None:
        self._index = index
        self._scroller.verticalScrollBar().setValue(0)
        self._show_subject()

    def _show_subject(self) -> None:
        if not (assessment := self.session.assessment) or not self._results:
            return
        result, detailed = self._results[self._index], self._details_button.isChecked()
        for index, tile in enumerate(self._tiles):
            tile.setChecked(index == self._index)
        _show_severity(self._symbol, result.severity)
        self._step.setText(f"{self._index + 1} of {len(SUBJECTS)}  ·  {result.subject.title}")
        self._verdict.setText(result.verdict)
        self._back.setEnabled(self._index > 0)
        self._next.setEnabled(self._index < len(SUBJECTS) - 1)
        if detailed:
            self._details.present(result.subject.groups)
        else:
            self._view.present(result, assessment)
        self._scroller.setVisible(not detailed)
        self._details.setVisible(detailed)

    def _inspect_again(self) -> None:
        live_server, assessment = self.session.live_server, self.session.assessment
        assert live_server
        assert assessment

        def inspect(task: Task) -> None:
            snapshot = inspect_again(live_server, task)
            self.session.update_from_job(assessment, partial(with_snapshot, snapshot=snapshot))

        self.workspace.run("Inspecting", inspect, lambda _: None)
