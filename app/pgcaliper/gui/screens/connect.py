"""Reaching a server, from the form or a saved connection."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLayout

from pgcaliper.access.diagnosis import ConnectFailure
from pgcaliper.collect.script import collector_script
from pgcaliper.gui.connecting import connect, earlier_connection, reconnect
from pgcaliper.gui.screens.connect_form import ConnectForm
from pgcaliper.gui.screens.screen import READS, Action, Screen
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.controls import Choice, Tile, button
from pgcaliper.gui.widgets.dialogs import ask, show_text
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, card, column, row
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.widgets.text import ElidedLabel, label, paragraph
from pgcaliper.gui.workspace import ConnectionDraft, Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.store import connections
from pgcaliper.store.connections import SavedConnection
from pgcaliper.workflows.assessing import new_assessment
from pgcaliper.workflows.reconnecting import same_login


class ConnectScreen(Screen):
    title = "Connect"
    purpose = "Reads settings, statistics and host metrics. Never table rows or query text."
    contact = READS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._form = ConnectForm(lambda: workspace.read_history(self._form.prometheus.text().strip()))
        self._saved: list[SavedConnection] = []
        self._client = Choice({}, self._list_saved)
        self._client.setAccessibleName("Client shown")
        self._list = Scroller()
        saved = card(label("Saved connections", "heading"), self._client, self._list)
        saved.setMinimumWidth(SIZES["side_width"] - 4 * SIZES["margin"])
        self._purpose = Slot()
        self._purpose.hide()
        self._shown_purpose: object = None
        self._continued: Assessment | None = None
        """The earlier assessment whose connection is in the form."""
        self.setLayout(column(self._purpose, (row((Scroller(self._form), 3), (saved, 1)), 1)))
        self.setFocusProxy(self._form)
        workspace.connection_purpose_changed.connect(self.invalidate)
        self._load_saved()

    def refresh(self) -> None:
        workspace = self.workspace
        earlier = self.session.assessment if workspace.reconnecting else workspace.following
        draft, workspace.connection_draft = workspace.connection_draft, None
        if (earlier and earlier.created_at) != (self._continued and self._continued.created_at):
            self._continued = earlier
            if earlier:
                draft = draft or ConnectionDraft(earlier_connection(earlier))
            elif not self.session.live_server:
                draft = ConnectionDraft(SavedConnection(""))
        self._show_purpose(earlier)
        if draft:
            self._form.show_draft(draft.connection)
            if draft.password:
                self._form.supply_password(draft.password)
            elif earlier:
                self._look_up_password(draft.connection)
        self.actions_changed.emit()

    def _show_purpose(self, earlier: Assessment | None) -> None:
        shown = earlier or self.session.assessment
        purpose = shown and (shown.created_at, shown.server_name, earlier is None, self.workspace.reconnecting)
        if purpose == self._shown_purpose:
            return
        self._shown_purpose = purpose
        self._purpose.setVisible(shown is not None)
        if not earlier:
            if shown:
                headline = f"Connecting starts a new assessment, in place of {shown.server_name}"
                keep = {"Keep it open, and add a server": lambda: self.workspace.servers.add().go("connect")}
                self._purpose.fill(banner(Severity.INFO, headline, "", keep))
            return
        which = f"the assessment of {earlier.server_name} from {earlier.created_at.astimezone():%d %b %Y}"
        if self.workspace.reconnecting:
            headline = f"Reconnect to continue {which}"
            detail = "The checks run again and the advice is updated. Samples, probes and decisions are kept."
        else:
            headline = f"Follow up on {which}"
            detail = "The new assessment keeps its decisions and constraints, and compares before and after."
        actions = {"Start a new assessment instead": self.workspace.new_assessment}
        self._purpose.fill(banner(Severity.INFO, headline, detail, actions))

    def _look_up_password(self, wanted: SavedConnection) -> None:
        """In the keyring, if the same connection is saved with its password."""
        shown = self._form.address

        def look_up(_task: Task) -> str | None:
            saved = (
                each
                for each in connections.load_connections()
                if each.client == wanted.client and same_login(each.target, wanted.target)
            )
            return next(filter(None, map(connections.stored_password, saved)), None)

        def found(password: str | None) -> None:
            if password and self._form.address == shown and not self._form.password.text():
                self._form.supply_password(password)

        self.session.keyring.start("", look_up, found)

    def footer_actions(self) -> list[Action]:
        text = "Reconnect" if self.workspace.reconnecting else "Connect"
        return [Action("What will run", self._disclose), Action(text, self._connect, not self.session.worker.occupied)]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not self.session.worker.occupied:
            self._connect()
        else:
            super().keyPressEvent(event)

    def _connect(self) -> None:
        try:
            connection, secrets = self._form.read()
        except Failure as failure:
            self.workspace.explain(failure)
            return
        password = secrets.get("password") if self._form.keep_password.isChecked() else None
        url, target = self._form.prometheus.text().strip(), connection.target

        def connected() -> None:
            self._save(connection, password)
            if url:
                self._form.prometheus.clear()
                self.workspace.read_history(url, target.ssh_destination if target.ssh_tunnel else "", adding=True)

        if self.workspace.reconnecting:
            reconnect(self.workspace, connection, secrets, failed=self._explain, then=connected)
            return
        assessment = new_assessment(connection.client, connection.environment, connection.name)
        connect(
            self.workspace,
            lambda _held, _task: (assessment, connection.target, secrets),
            failed=self._explain,
            then=connected,
        )

    def _explain(self, error: Exception) -> None:
        self.workspace.explain(error)
        if isinstance(error, ConnectFailure) and error.wants_password:
            self._form.password.setFocus()
            self._form.password.selectAll()

    def _disclose(self) -> None:
        explanation = (
            "An inspection sends these queries, read-only and with timeouts, and reads these files. They are shown as "
            "the script that a client can run instead. The journal lists what was really sent."
        )
        self.session.errands.start(
            "", lambda _task: collector_script(), partial(show_text, self, "What an inspection runs", explanation)
        )

    def _save(self, connection: SavedConnection, password: str | None) -> None:
        def not_saved(error: Exception) -> None:
            if isinstance(error, Failure):
                self.workspace.notify(Severity.WARNING, error.cause, error.next_step)
            else:
                self.workspace.explain(error)

        def save() -> None:
            self.session.keyring.start(
                "", lambda _task: connections.save_connection(connection, password), failed=not_saved
            )
            self._load_saved()

        self._form.settle()
        namesakes = [each for each in self._saved if (each.client, each.name) == (connection.client, connection.name)]
        if namesakes and namesakes[0].target != connection.target:
            ask(
                self,
                f"Replace the saved connection {connection.name}?",
                "Its details differ from these.",
                {"Replace": save},
                "Keep the old one",
            )
        elif connection.name:
            save()

    def _load_saved(self) -> None:
        def loaded(saved: list[SavedConnection]) -> None:
            self._saved, shown = saved, self._client.value
            clients = {each.client: each.client or "No client named" for each in saved}
            # With several clients, none is named until the user picks one.
            self._client.offer(({"\n": "Choose a client"} if len(clients) > 1 else {}) | dict(sorted(clients.items())))
            self._client.value = shown
            self._client.setVisible(bool(clients))
            self._list_saved()

        self.session.keyring.start("", lambda _task: list(connections.load_connections()), loaded)

    def _list_saved(self) -> None:
        rows = [self._row(each) for each in self._saved if each.client == self._client.value]
        hint = (
            []
            if self._saved
            else [paragraph("None yet. To save one, name it under “Environment, client and saving”.", "muted")]
        )
        self._list.fill(column(*rows, *hint, STRETCH, gap=""))

    def _row(self, connection: SavedConnection) -> QLayout:
        host = connection.target.parameters.get("host", "")
        text = column(
            ElidedLabel(connection.name, "strong"),
            ElidedLabel(f"{connection.environment}  {host}", "small"),
            gap="",
            margin="tight",
        )
        forget = button("Forget", partial(self._forget, connection), "link")
        return row((Tile(connection.name, text, partial(self._use, connection), "row"), 1), forget, gap="")

    def _use(self, connection: SavedConnection) -> None:
        def found(password: str | None) -> None:
            self._form.show_saved(connection)
            self._form.password.setText(password or "")
            self._form.keep_password.setChecked(password is not None)

        self.session.keyring.start("", lambda _task: connections.stored_password(connection), found)

    def _forget(self, connection: SavedConnection) -> None:
        def forget() -> None:
            self.session.keyring.start("", lambda _task: connections.delete_connection(connection))
            self._load_saved()

        ask(self, f"Forget {connection.name}?", "Its password is also removed from the keyring.", {"Forget": forget})
