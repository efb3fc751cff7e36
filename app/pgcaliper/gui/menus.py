"""The menu bar and its shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import SignalInstance
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from pgcaliper import __version__
from pgcaliper.gui import documents
from pgcaliper.gui.connecting import follow_up
from pgcaliper.gui.demo import start_demo
from pgcaliper.gui.desk import Desk
from pgcaliper.gui.logs import offer_to_add_logs
from pgcaliper.gui.manual import Manual
from pgcaliper.gui.naming import rename_server
from pgcaliper.gui.remote_clients import offer_collector, paste_text
from pgcaliper.gui.screens.catalogue import SCREENS, STEPS
from pgcaliper.gui.session import Session
from pgcaliper.gui.widgets import dialogs
from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.workspace import Workspace
from pgcaliper.store.error_log import log_path, read_log
from pgcaliper.store.preferences import Appearance

Keys = QKeySequence.StandardKey
_APPEARANCES: dict[Appearance, str] = {"light": "&Light", "dark": "&Dark", "system": "Same as the &system"}


def _add(menu: QMenu, text: str, handler: Handler, keys: Keys | str = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: handler())
    return action


def _keep_current(menu: QMenu, update: Handler, signal: SignalInstance) -> None:
    # Through a child of the menu, so that the connection ends with it.
    relay = QAction(menu)
    relay.triggered.connect(lambda: update())
    signal.connect(relay.trigger)
    update()


def build_menus(window: QMainWindow, desk: Desk) -> None:
    """For the server that is shown, in place of the last one's."""
    workspace = desk.workspace
    for action in window.menuBar().actions():
        if isinstance(menu := action.menu(), QMenu):
            menu.deleteLater()
    window.menuBar().clear()
    _file_menu(window.menuBar().addMenu("&File"), workspace)
    _edit_menu(window.menuBar().addMenu("&Edit"), workspace.session)
    _view_menu(window.menuBar().addMenu("&View"), desk)

    go = window.menuBar().addMenu("&Go")
    for number, name in enumerate(("home", *STEPS, "lab", "compare", "servers")):
        _add(go, SCREENS[name].title, partial(workspace.go, name), f"Ctrl+{number}")
    _add(go, SCREENS["scenarios"].title, partial(workspace.go, "scenarios"), "Ctrl+E")
    go.addSeparator()
    _add(go, "Next step", desk.footer.primary.click, "Ctrl+Return")
    _add(go, "Stop", workspace.session.worker.stop, "Ctrl+.")

    about = (
        "Measures a PostgreSQL server and its host, then advises on shared_buffers, huge pages and "
        "pooling. It never changes a setting, and sends nothing anywhere but to the server."
    )
    help_menu = window.menuBar().addMenu("&Help")
    this_screen = _add(
        help_menu, "Help for this &screen", lambda: Manual(window).open_at(SCREENS[desk.page.name].manual)
    )
    this_screen.setShortcuts(list({QKeySequence("F1"), QKeySequence(Keys.HelpContents)}))
    _add(help_menu, "&Manual", lambda: Manual(window).show())
    _add(help_menu, "Start the &demo", lambda: start_demo(workspace))
    _add(help_menu, "Show the error &log", lambda: _show_error_log(window))
    _add(help_menu, "&About pgcaliper", lambda: dialogs.ask(window, f"pgcaliper {__version__}", about, {}, "Close"))


def _show_error_log(window: QMainWindow) -> None:
    if text := read_log():
        dialogs.show_text(window, "Error log", f"Unexpected errors, oldest first, from {log_path()}", text)
    else:
        dialogs.ask(window, "Error log", "No unexpected error has been logged.", {}, "Close")


def _file_menu(menu: QMenu, workspace: Workspace) -> None:
    def add(text: str, handler: Callable[[Workspace], object], keys: Keys | str = "") -> QAction:
        return _add(menu, text, lambda: handler(workspace), keys)

    add("&New assessment", Workspace.new_assessment, Keys.New)
    add("Add another ser&ver", lambda _: workspace.servers.add(), "Ctrl+T")
    add("&Describe a server", lambda _: workspace.go("describe"))
    add("&Open…", documents.choose_and_open, Keys.Open)
    recent = menu.addMenu("Open &recent")
    recent.aboutToShow.connect(lambda: _list_recent(recent, workspace))
    menu.addSeparator()
    add("&Import a capture…", documents.choose_and_import, "Ctrl+I")
    add("Import a &folder…", documents.choose_and_import_folder)
    add("&Paste settings or command output…", paste_text, "Ctrl+Shift+V")
    add("Save the co&llector script…", offer_collector)
    menu.addSeparator()
    reconnect = add("R&econnect", Workspace.reconnect, "Ctrl+R")
    need_assessment = (
        add("&Save", documents.save, Keys.Save),
        add("Save &as…", documents.save_as, "Ctrl+Shift+S"),
        add("Add lo&gs…", offer_to_add_logs),
        add("Add &history from Prometheus…", lambda _: workspace.read_history(adding=True)),
        add("Follow &up", follow_up),
        add("Re&name the server…", rename_server, "F2"),
        add("&Close", documents.close, "Ctrl+W"),
    )
    menu.addSeparator()
    add("&Quit", lambda _: workspace.window.close(), "Ctrl+Q")

    def enable() -> None:
        for action in need_assessment:
            action.setEnabled(workspace.session.assessment is not None)
        reconnect.setEnabled(workspace.session.can_reconnect)

    _keep_current(menu, enable, workspace.session.changed)


def _edit_menu(menu: QMenu, session: Session) -> None:
    undo, redo = _add(menu, "", session.undo, Keys.Undo), _add(menu, "", session.redo, Keys.Redo)

    def name() -> None:
        for action, verb, edit in (
            (undo, "&Undo", session.history.next_undo),
            (redo, "&Redo", session.history.next_redo),
        ):
            action.setText(f"{verb} {edit}".strip())
            action.setEnabled(bool(edit))

    _keep_current(menu, name, session.changed)


def _view_menu(menu: QMenu, desk: Desk) -> None:
    session, group = desk.session, QActionGroup(menu)

    def choose(appearance: Appearance) -> None:
        session.remember(replace(session.preferences, appearance=appearance))

    actions = {each: _add(menu, text, partial(choose, each)) for each, text in _APPEARANCES.items()}
    for action in actions.values():
        action.setCheckable(True)
        group.addAction(action)
    _keep_current(menu, lambda: actions[session.preferences.appearance].setChecked(True), session.preferences_changed)
    menu.addSeparator()
    _add(menu, "Show or hide the &journal", desk.header.journal.click, "Ctrl+J")


def _list_recent(menu: QMenu, workspace: Workspace) -> None:
    session = workspace.session
    menu.clear()
    for file in session.preferences.recent:
        path = Path(file.path)
        _add(menu, path.name.replace("&", "&&"), partial(documents.open_assessment, workspace, path))
    clear = _add(menu, "Clear this list", lambda: session.remember(replace(session.preferences, recent=())))
    clear.setEnabled(bool(session.preferences.recent))
