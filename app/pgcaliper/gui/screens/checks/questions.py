"""The questions on a subject: only what the advice needs and could not be measured."""

from functools import partial

from PySide6.QtWidgets import QFrame

from pgcaliper.export.check_subjects import CONNECTIONS, STORAGE, CheckSubject
from pgcaliper.gui.advice_edits import enter_fact
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.fact_editor import FactEditor
from pgcaliper.gui.widgets.layout import Slot, column, grid, row
from pgcaliper.gui.widgets.text import paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.vocabulary import term
from pgcaliper.workflows.assessing import open_questions

_COLUMNS = 3
_POOLING_SAFE = "workload.transaction_pooling_safe"


def questions_on(subject: CheckSubject, assessment: Assessment) -> list[str]:
    """The keys of the few facts that its advice leans on most. Any other can be entered under Details."""
    wanted = [key for finding in assessment.findings if finding.code == subject.checks[0] for key in finding.asks_for]
    keys = [
        key
        for key in dict.fromkeys((*open_questions(assessment), *wanted))
        if (found := term(key)) and found.enterable and found.group in subject.groups
    ]
    return keys[:_COLUMNS] + ([_POOLING_SAFE] if subject is CONNECTIONS and _POOLING_SAFE in wanted else [])


class Questions(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._subject: CheckSubject | None = None
        self._editors: dict[str, FactEditor] = {}
        self._hint, self._fields = paragraph(), Slot()
        self._measure = button("Measure it with a probe", partial(workspace.go, "probe"), "link")
        self.setObjectName("banner")
        self.setProperty("tone", "accent")
        self.setLayout(column(row((self._hint, 1), self._measure), self._fields, gap="tight", margin="gap"))
        workspace.session.replaced.connect(self._editors.clear)

    def present(self, subject: CheckSubject, assessment: Assessment) -> None:
        keys, facts = questions_on(subject, assessment), assessment.facts
        # An answered question stays until the user moves on, so that a slip can be corrected.
        if subject is not self._subject or not set(keys) <= set(self._editors):
            self._subject = subject
            self._editors.clear()
            self._editors.update({key: FactEditor(key, partial(enter_fact, self._workspace)) for key in keys})
            self._fields.fill(grid(self._editors.values(), _COLUMNS))
        for key, editor in self._editors.items():
            editor.show_value(assessment.entered.get(key), None if key in assessment.entered else facts[key].value)
        answered = all(key in assessment.entered for key in self._editors)
        self._hint.setText("Entered by you." if answered else "This was not measured. If you know it, enter it:")
        can_probe = self._workspace.session.live_server is not None and facts.text("host.access") in ("local", "ssh")
        self._measure.setVisible(subject is STORAGE and can_probe)
        self.setVisible(bool(self._editors))
