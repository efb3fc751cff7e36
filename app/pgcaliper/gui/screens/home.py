"""Where the program opens."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from pgcaliper.gui import documents
from pgcaliper.gui.demo import start_demo
from pgcaliper.gui.remote_clients import offer_collector, paste_text
from pgcaliper.gui.screens.screen import Action, Screen
from pgcaliper.gui.widgets.controls import Choice, Handler, Tile
from pgcaliper.gui.widgets.layout import STRETCH, Scroller, Slot, card, column, grid, row
from pgcaliper.gui.widgets.notices import banner, centred
from pgcaliper.gui.widgets.text import ElidedLabel, icon, label, paragraph
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.findings import Severity
from pgcaliper.store.autosave import Recovery, recoverable
from pgcaliper.store.preferences import RecentFile


def _tile(symbol: str, title: str, detail: str, pressed: Handler) -> Tile:
    text = column(label(title, "heading"), paragraph(detail, "muted"), STRETCH, gap="")
    content = row(column(icon(symbol, "accent", "icon-large"), STRETCH), (text, 1), gap="padding", margin="padding")
    return Tile(title, content, pressed)


class HomeScreen(Screen):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ways_in = (
            (
                "database",
                "New assessment",
                "Connect to a server, run the checks and get advice.",
                workspace.new_assessment,
            ),
            (
                "folder-open",
                "Open",
                "Review a saved assessment, reconnect or follow up.",
                partial(documents.choose_and_open, workspace),
            ),
            ("play-circle", "Demo", "Try it on a temporary local server under load.", partial(start_demo, workspace)),
            ("scales", "Compare", "See what a change achieved, before and after.", partial(workspace.go, "compare")),
            (
                "clock-counter-clockwise",
                "History",
                "Use the past weeks in Prometheus.",
                workspace.read_history,
            ),
            (
                "record",
                "Collector script",
                "Record the peak on a server that you cannot reach.",
                partial(offer_collector, workspace),
            ),
            (
                "download-simple",
                "Import capture",
                "Read the collector script's output, sar or a sosreport.",
                partial(documents.choose_and_import, workspace),
            ),
            (
                "note-pencil",
                "Describe a server",
                "Enter RAM, data size and connections by hand.",
                partial(workspace.go, "describe"),
            ),
            (
                "clipboard-text",
                "Paste text",
                "Use settings or command output from a ticket.",
                partial(paste_text, workspace),
            ),
        )
        self._recoveries = Slot()
        self._recoveries.hide()
        self._client = Choice({}, self._list_recent)
        self._client.setAccessibleName("Client shown")
        self._client.setMinimumContentsLength(20)
        self._recent = Scroller()
        tagline = "Measures a PostgreSQL server, then advises on shared_buffers, huge pages and pooling, and shows why."
        self.setLayout(
            column(
                column(label("pgcaliper", "hero"), paragraph(tagline, "muted"), gap=""),
                self._recoveries,
                grid([_tile(*way) for way in ways_in], 3),
                (card(row(label("Recent assessments", "heading"), STRETCH, self._client), self._recent), 1),
                gap="padding",
            )
        )
        self.session.preferences_changed.connect(self.invalidate)
        self._look_for_recoveries()

    def footer_actions(self) -> list[Action]:
        if self.session.assessment:
            return [self.leading_to("advise", "Back to this assessment")]
        return self.without_server()

    def refresh(self) -> None:
        # One client at a time, so that another's name never appears on the projector unasked.
        clients = {file.client: file.client or "No client named" for file in self.session.preferences.recent}
        if self.session.assessment:
            clients = {(client := self.session.assessment.client): client or "No client named"} | clients
        self._client.offer(clients)
        self._client.setVisible(len(clients) > 1)
        self._list_recent()

    def _list_recent(self) -> None:
        files = [self._row(file) for file in self.session.preferences.recent if file.client == self._client.value]
        if files:
            self._recent.fill(column(*files, STRETCH, gap=""))
        else:
            hint = "Assessments that you save appear here. You can also drop files on this window."
            self._recent.fill(centred("folder-open", "None yet", hint))

    def _row(self, file: RecentFile) -> QWidget:
        content = row(
            icon("file-text"),
            (ElidedLabel(file.server, "strong"), 1),
            (ElidedLabel(file.path, "muted"), 3),
            label(f"{file.used_at.astimezone():%d %b %Y, %H:%M}", "muted"),
            margin="gap",
        )
        return Tile(file.path, content, partial(documents.open_assessment, self.workspace, Path(file.path)), "row")

    def _look_for_recoveries(self) -> None:
        self.session.errands.start("", lambda _task: recoverable(), self._offer)

    def _offer(self, recoveries: list[Recovery]) -> None:
        self._recoveries.setVisible(bool(recoveries))
        if recoveries:
            newest = recoveries[0]
            discard = partial(self._discard, newest)
            self._recoveries.fill(
                banner(
                    Severity.WARNING,
                    "pgcaliper ended with work that was not saved",
                    f"{newest.title}, as it stood on {newest.saved_at.astimezone():%d %b %Y at %H:%M}.",
                    {"Recover": partial(documents.recover, self.workspace, newest, discard), "Discard": discard},
                )
            )

    def _discard(self, recovery: Recovery) -> None:
        self.session.errands.start("", lambda _task: recovery.discard())
        self._look_for_recoveries()
