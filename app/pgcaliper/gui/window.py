"""The main window: a desk for each server, the switcher between them, and how it closes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QPaintEvent
from PySide6.QtWidgets import QDialog, QMainWindow, QStackedWidget, QTabBar

from pgcaliper.gui import documents
from pgcaliper.gui.desk import Desk
from pgcaliper.gui.menus import build_menus
from pgcaliper.gui.session import Session
from pgcaliper.gui.theme import theme
from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.widgets.layout import STRETCH, column, panel, row
from pgcaliper.gui.workspace import Workspace, Workspaces
from pgcaliper.model.fleet import distinct_names
from pgcaliper.store.preferences import Preferences

SMALLEST_FIRST_SIZE = QSize(1280, 720)
_SHARE_OF_SCREEN = 0.9


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        theme.prefer(preferences.appearance)
        self.desks: list[Desk] = []
        self._painted = self._leaving = self._may_close = False
        self._workspaces = Workspaces(self, self._add_another, self._show, self._remove)
        self._stack, self._tabs = QStackedWidget(), QTabBar(expanding=False)
        self._tabs.setAccessibleName("Server shown")
        self._tabs.currentChanged.connect(self._switch)
        self._switcher = panel(row(self._tabs, STRETCH), "switcher")
        self.setCentralWidget(panel(column(self._switcher, (self._stack, 1), gap="")))
        self._add(preferences)
        self.setAcceptDrops(True)
        if not self.restoreGeometry(preferences.geometry):
            self.resize((self.screen().availableSize() * _SHARE_OF_SCREEN).expandedTo(SMALLEST_FIRST_SIZE))
        # A window that starts out of sight is not painted.
        QTimer.singleShot(1000, self, self._load_screens)

    @property
    def desk(self) -> Desk:
        return self.desks[self._stack.currentIndex()]

    def _add(self, preferences: Preferences) -> Desk:
        session = Session(preferences, self)
        desk = Desk(Workspace(session, self, self._workspaces))
        self.desks.append(desk)
        self._workspaces.all.append(desk.workspace)
        self._stack.addWidget(desk)
        self._tabs.setCurrentIndex(self._tabs.addTab(""))
        desk.changed.connect(self._refresh)
        session.changed.connect(self._workspaces.changed)
        session.preferences_changed.connect(partial(self._share_preferences, session))
        self._refresh()
        return desk

    def _add_another(self) -> Workspace:
        desk = self._add(self.desk.session.preferences)
        desk.page.load_screens()
        return desk.workspace

    def _show(self, workspace: Workspace) -> None:
        self._tabs.setCurrentIndex(self._workspaces.all.index(workspace))

    def _remove(self, workspace: Workspace) -> None:
        """Its session has let go of its assessment."""
        index = self._workspaces.all.index(workspace)
        desk = self.desks.pop(index)
        self._workspaces.all.remove(workspace)
        self._stack.removeWidget(desk)
        self._tabs.removeTab(index)
        self._switch(self._tabs.currentIndex())
        self._workspaces.changed.emit()

        def retire() -> None:
            desk.session.retire()
            desk.deleteLater()

        _when_idle([desk.session], retire)

    def _switch(self, index: int) -> None:
        self._stack.setCurrentIndex(index)
        build_menus(self, self.desk)
        self._refresh()

    def _share_preferences(self, source: Session) -> None:
        for desk in self.desks:
            desk.session.preferences = source.preferences
        theme.prefer(source.preferences.appearance)

    def _refresh(self) -> None:
        self._switcher.setVisible(len(self.desks) > 1)
        for index, (desk, name) in enumerate(zip(self.desks, _tab_names(self._workspaces.all), strict=True)):
            self._tabs.setTabText(index, name.replace("&", "&&") + (" (busy)" if desk.session.worker.busy else ""))
        session = self.desk.session
        title = session.path.name if session.path else session.assessment and session.assessment.server_name
        self.setWindowTitle(f"{title}{' •' if session.unsaved else ''} – pgcaliper" if title else "pgcaliper")

    def _load_screens(self) -> None:
        self.desk.page.load_screens()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._painted:
            self._painted = True
            QTimer.singleShot(50, self, self._load_screens)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]:
            documents.open_any(self.desk.workspace, paths)

    def closeEvent(self, event: QCloseEvent) -> None:
        """Closing waits, with the window alive, until the load has stopped and everything is cleaned up."""
        event.setAccepted(self._may_close)
        if not self._may_close and not self._leaving:
            self._put_aside(list(self._workspaces.all))

    def _put_aside(self, workspaces: Sequence[Workspace]) -> None:
        if not workspaces:
            self.leave(keep_work=False)
            return
        self._show(workspaces[0])
        documents.put_aside(workspaces[0], lambda: self._put_aside(workspaces[1:]))

    def leave(self, *, keep_work: bool) -> None:
        """Close without a question. Work that is kept is offered at the next start."""
        if self._leaving:
            return
        self._leaving = True
        sessions = [desk.session for desk in self.desks]
        self.setEnabled(False)

        def let_go() -> None:
            for session in sessions:
                if keep_work:
                    session.autosave()
                    session.release()
                else:
                    session.begin(None)
            sessions[0].remember(replace(sessions[0].preferences, geometry=bytes(self.saveGeometry().data())))
            _when_idle(sessions, close)

        def close() -> None:
            for dialog in self.findChildren(QDialog):
                dialog.reject()
            for session in sessions:
                session.retire()
            self._may_close = True
            # Not at once: Qt ignores a close from within a close event.
            QTimer.singleShot(0, self, self.close)

        for session in sessions:
            session.worker.stop()
        _when_idle(sessions, let_go)


def _tab_names(workspaces: Sequence[Workspace]) -> list[str]:
    """A baseline and its follow-up are one server, so they read Before and After."""
    baselines = {each: before for each in workspaces if (before := each.before)}
    servers = {
        each: each.session.assessment for each in workspaces if each.session.assessment and each not in baselines
    }
    names = dict(zip(servers, distinct_names(list(servers.values())), strict=True))

    def tab_name(workspace: Workspace) -> str:
        if before := baselines.get(workspace):
            assessment = workspace.session.assessment or before.session.assessment
            return f"After: {names.get(before) or (assessment and assessment.server_name)}"
        name = names.get(workspace, "New server")
        return f"Before: {name}" if workspace in baselines.values() else name

    return [tab_name(each) for each in workspaces]


def _when_idle(sessions: Sequence[Session], then: Handler) -> None:
    if not sessions:
        then()
        return
    first, *others = sessions
    first.worker.after(lambda: first.errands.after(lambda: _when_idle(others, then)))
