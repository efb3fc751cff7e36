"""What the Advice screen opens on: the three main answers, then the other changes and findings."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QModelIndex, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from pgcaliper.export.answers import ANSWERED, answers, other_changes, time_gain
from pgcaliper.export.prose import opening
from pgcaliper.export.runbook.by_hand import steps_by_hand
from pgcaliper.gui.screens.advise.answer_card import AnswerCard
from pgcaliper.gui.screens.advise.tab import Tab
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.finding_row import finding_row
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, card, column, grid, row
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.widgets.table import FittedTable
from pgcaliper.gui.widgets.text import label, paragraph, selectable
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change, Plan

_ACTION_LENGTH = 300
_MOST_UNKNOWN = 3
"""More checks that could not be made share one line."""


class OverviewTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._changes: Sequence[Change] = ()
        self._listed: object = None
        self._noticed: Sequence[str] = ()
        self._notices, self._findings = Slot(), Slot()
        self._notices.hide()
        self._cards = [AnswerCard(workspace) for _ in ANSWERED]
        self._table = FittedTable({"Setting": 196, "Now": 68, "Proposed": 74, "Needs": 98, "Why": 0})
        self._table.setAccessibleName("Other changes")
        self._table.clicked.connect(self._open_change)
        self._table.activated.connect(self._open_change)
        self._no_changes = paragraph(role="muted")
        changes = card(label("Other changes", "strong"), self._table, self._no_changes, STRETCH, gap="tight")
        findings = card(label("Other findings", "strong"), self._findings, STRETCH, gap="tight")
        self._others = QFrame()
        self._others.setLayout(row((changes, 2), (findings, 1)))
        self._card_row = grid(self._cards, len(self._cards))
        page = column(self._notices, self._card_row, self._others, STRETCH)
        self.setLayout(column(Scroller(page)))
        # The lists follow the cards' first paint, so that opening the screen is two short pauses.
        self._later = QTimer(self, singleShot=True, interval=15)
        self._later.timeout.connect(self._list_others)

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._fit_cards()

    def _fit_cards(self) -> None:
        """The cards take the room that the screen has, as far as their pictures can use it."""
        advice = self.session.assessment.advice if self.session.assessment else None
        tallest = SIZES["chart_height"] * (3 if advice and advice.outlook else 2)
        height = min(self.height() * (6 if self._noticed else 7) // 10, tallest)
        self._card_row.setRowMinimumHeight(0, height)

    def present(self, assessment: Assessment) -> None:
        found = answers(assessment)
        for index, each in enumerate(self._cards):
            each.setVisible(index < len(found))
            if index < len(found):
                each.present(found[index], assessment)
        self._show_notices(assessment)
        self._fit_cards()
        self._later.start()

    def _show_notices(self, assessment: Assessment) -> None:
        urgent, warnings = _urgent(assessment), assessment.advice.plan.warnings if assessment.advice else ()
        noticed = (*((urgent.code, urgent.severity, urgent.action) if urgent else ()), *warnings)
        if noticed == self._noticed:
            return
        self._noticed = noticed
        notices = [banner(Severity.WARNING, "", warning) for warning in warnings]
        if urgent:
            action = selectable(opening(" ".join((urgent.action or urgent.title).split()), _ACTION_LENGTH))
            details = button("Details", partial(self.workspace.finding_wanted.emit, urgent.code), "link")
            heading = label("What to do first", "strong")
            notices.insert(0, card(row((heading, 1), details), action, gap="", margin="gap"))
        self._notices.fill(column(*notices))
        self._notices.setVisible(bool(notices))

    def _list_others(self) -> None:
        if not (assessment := self.session.assessment):
            return
        changes = other_changes(assessment.advice.plan if assessment.advice else Plan())
        findings, urgent = _other_findings(assessment), _urgent(assessment)
        if urgent and urgent.code == CheckCode.BOTTLENECK:
            # The banner has its title, and the first card its action.
            findings.remove(urgent)
        by_hand = "Some steps need your decision, so they are not in the scripts. The Runbook tab has their SQL."
        self._no_changes.setText(by_hand if steps_by_hand(assessment) else "The plan changes no other setting.")
        if (state := (changes, [(each.code, each.severity, each.title) for each in findings])) == self._listed:
            return
        self._listed, self._changes = state, changes
        self._table.show_rows(
            [
                (each.label, each.current or "not seen", each.proposed, each.disruption.word, _why(each))
                for each in changes
            ]
        )
        self._table.setVisible(bool(changes))
        self._no_changes.setVisible(not changes)
        rows = [finding_row(each, partial(self.workspace.finding_wanted.emit, each.code)) for each in findings]
        self._findings.fill(column(*rows, gap="") if rows else paragraph("There are no other findings.", "muted"))

    def _open_change(self, index: QModelIndex) -> None:
        self.workspace.finding_wanted.emit(self._changes[index.row()].finding)


def _urgent(assessment: Assessment) -> Finding | None:
    """A critical finding, a bottleneck that no answer relieves, or any warning if the answers change nothing."""
    diagnosis = assessment.advice.diagnosis if assessment.advice else None
    proposing = {each.finding.code for each in answers(assessment) if each.proposed}
    relieved = diagnosis is not None and bool(proposing & set(diagnosis.remedies))
    for finding in assessment.findings:
        if finding.code in proposing or assessment.dismissed(finding):
            continue
        unrelieved = finding.code == CheckCode.BOTTLENECK and finding.severity.needs_action and not relieved
        if unrelieved or finding.severity is Severity.CRITICAL or (finding.severity.needs_action and not proposing):
            return finding
    return None


def _why(change: Change) -> str:
    return f"{time_gain(change)} {change.reason}".lstrip()


def _other_findings(assessment: Assessment) -> list[Finding]:
    others = [each for each in assessment.findings if each.code not in ANSWERED and not assessment.dismissed(each)]
    unknown = [each for each in others if each.severity is Severity.UNKNOWN]
    if len(unknown) > _MOST_UNKNOWN:
        unknown = [replace(unknown[0], title=f"{len(unknown)} checks could not be made")]
    return [each for each in others if each.severity.rank < Severity.UNKNOWN.rank] + unknown
