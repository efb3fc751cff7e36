"""Reading a server's history from Prometheus, for a new assessment or the open one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QShowEvent

from pgcaliper.access.journal import Journal
from pgcaliper.access.prometheus import LoginRefused, Prometheus
from pgcaliper.collect.history.choosing import Catalogue
from pgcaliper.gui.documents import put_aside
from pgcaliper.gui.jobs import Result
from pgcaliper.gui.screens.history_form import ExporterChoices, PrometheusForm
from pgcaliper.gui.screens.screen import Action, Screen
from pgcaliper.gui.widgets.controls import check_box
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, column
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Severity
from pgcaliper.model.history import MonitoringHistory, PrometheusAddress
from pgcaliper.model.task import Task
from pgcaliper.store.connections import keep_prometheus_secret
from pgcaliper.workflows import history
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.evidence import history_cautions
from pgcaliper.workflows.follow_up import following
from pgcaliper.workflows.history import HistoryRequest
from pgcaliper.workflows.history_periods import LAST_CHANGE


class HistoryScreen(Screen):
    title = "History"
    purpose = "Advice from what Prometheus already holds. For sar, import or paste its text."
    contact = ("Only reads from Prometheus", "ok")

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._form, self._choices = PrometheusForm(self._forget_servers), ExporterChoices()
        self._catalogue: Catalogue | None = None
        self._journal = Journal()
        self._purpose, self._add = Slot(), check_box("Add it to the open assessment, in place of any samples there")
        self._choices.hide()
        self.setLayout(column(self._purpose, Scroller(column(self._form, self._choices, self._add, STRETCH))))
        self.setFocusProxy(self._form)
        self.session.worker.busy_changed.connect(self.actions_changed)

    @property
    def _adding(self) -> bool:
        return self.session.assessment is not None and self._add.isChecked()

    @property
    def _earlier(self) -> MonitoringHistory | None:
        known = (self.workspace.following, self.session.assessment, self.session.baseline)
        return next((each.history for each in known if each and each.history and each.history.address), None)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if event.spontaneous():
            return
        workspace = self.workspace
        draft, workspace.history_draft = workspace.history_draft, None
        self._add.setVisible(self.session.assessment is not None)
        self._add.setChecked(bool(draft and draft.adding))
        self._purpose.setVisible(workspace.following is not None)
        if earlier := workspace.following:
            headline = f"Follow up on the assessment of {earlier.server_name}"
            self._purpose.fill(banner(Severity.INFO, headline, "The history since then is compared with it."))
        if draft and draft.url:
            self._form.show_address(PrometheusAddress(draft.url, ssh_destination=draft.ssh_destination))
            self._find()
        elif self._earlier and self._earlier.address and not self._catalogue:
            self._form.show_address(self._earlier.address)

    def footer_actions(self) -> list[Action]:
        free = not self.session.worker.occupied
        if self._catalogue:
            return [Action("Read the history", self._read, free)]
        return [Action("Find the servers", self._find, free)]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (action := self.footer_actions()[-1]).enabled:
            action.run()
        else:
            super().keyPressEvent(event)

    def _forget_servers(self) -> None:
        self._catalogue = None
        self._choices.hide()
        self.actions_changed.emit()

    def _run(
        self,
        title: str,
        address: PrometheusAddress,
        work: Callable[[Prometheus], Result],
        done: Callable[[Result], object],
    ) -> None:
        secret, journal = self._form.secret.text(), self._journal

        def connected(task: Task) -> Result:
            prompter = self.workspace.ssh_prompter(task)
            with history.connected(address, journal, task, secret=secret, prompter=prompter) as prometheus:
                return work(prometheus)

        def failed(error: Exception) -> None:
            self.workspace.explain(error)
            if isinstance(error, LoginRefused):
                self._form.secret.setFocus()
                self._form.secret.selectAll()

        self.workspace.run(title, connected, done, failed=failed)

    def _find(self) -> None:
        try:
            request = self._form.read()
        except Failure as failure:
            self.workspace.explain(failure)
            return
        secret, self._journal = self._form.secret.text(), Journal()

        def found(catalogue: Catalogue) -> None:
            if (self._form.read_quietly(), self._form.secret.text()) != (request, secret):
                return
            self._catalogue = catalogue
            self._choices.offer(catalogue, self._earlier.selection if self._earlier else None)
            self._choices.show()
            self.actions_changed.emit()
            if secret and self._form.keep_secret.isChecked():
                self.session.keyring.start("", lambda _task: keep_prometheus_secret(request.address, secret))

        self._run("Looking for servers", request.address, partial(history.catalogue_of, seconds=request.seconds), found)

    def _read(self) -> None:
        try:
            request = replace(self._form.read(), selection=self._choices.selection(), changed_at=self._choices.change())
        except Failure as failure:
            self.workspace.explain(failure)
            return
        if self._adding:
            self._add_to_assessment(request)
        else:
            put_aside(self.workspace, partial(self._begin_assessment, request))

    def _begin_assessment(self, request: HistoryRequest) -> None:
        earlier, catalogue, journal = self.workspace.following, self._catalogue, self._journal

        def read(prometheus: Prometheus) -> tuple[Assessment, Assessment | None]:
            periods = history.read_periods(prometheus, request, catalogue, earlier)
            assessment = periods.added_to(new_assessment())
            baseline = periods.baseline_for(assessment) or earlier
            return following(baseline, assessment) if baseline else assessment, baseline

        def done(result: tuple[Assessment, Assessment | None]) -> None:
            assessment, baseline = result
            self.session.begin(assessment, unsaved=True, journal=journal, baseline=baseline)
            self._show_result(request)

        self._run("Reading the history", request.address, read, done)

    def _add_to_assessment(self, request: HistoryRequest) -> None:
        session, catalogue, journal = self.session, self._catalogue, self._journal
        assessment, earlier = session.current(), session.baseline

        def read(prometheus: Prometheus) -> Assessment | None:
            periods = history.read_periods(prometheus, request, catalogue, earlier)
            session.journal.adopt(journal.entries())
            session.update_from_job(assessment, periods.added_to)
            return periods.baseline_for(assessment)

        def done(baseline: Assessment | None) -> None:
            if baseline:
                session.follow(baseline)
            self._show_result(request)

        self._run("Reading the history", request.address, read, done)

    def _show_result(self, request: HistoryRequest) -> None:
        workspace, assessment = self.workspace, self.session.assessment
        if not assessment or not assessment.history:
            return
        workspace.go("compare" if self.session.baseline else "observe")
        if cautions := history_cautions(assessment):
            workspace.notify(Severity.WARNING, "The history was read, with a caution.", " ".join(cautions))
        elif (changes := assessment.history.changes) and not self.session.baseline:
            compare = partial(self._add_to_assessment, replace(request, changed_at=LAST_CHANGE))
            detail = "The samples before and after it can show what the change achieved."
            workspace.notify(Severity.INFO, changes[-1].description, detail, {"Compare before and after": compare})
