"""What the window needs of a screen."""

from dataclasses import dataclass
from typing import ClassVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from pgcaliper.gui.widgets.controls import Handler
from pgcaliper.gui.widgets.text import Tone
from pgcaliper.gui.workspace import Workspace

OFFLINE: tuple[str, Tone] = ("Does not touch the server", "neutral")
READS: tuple[str, Tone] = ("Only reads from the server", "ok")
LOADS: tuple[str, Tone] = ("Puts load on the server, with your consent", "warning")


@dataclass(frozen=True)
class Action:
    text: str
    run: Handler
    enabled: bool = True


class Screen(QWidget):
    """Shows the session. While it is hidden it only notes that it is out of date."""

    title: ClassVar[str] = ""
    purpose: ClassVar[str] = ""
    contact: ClassVar[tuple[str, Tone]] = OFFLINE

    actions_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.session = workspace.session
        self._stale = True
        self.session.changed.connect(self.invalidate)

    def refresh(self) -> None:
        """Bring what is shown up to date."""

    def current_contact(self) -> tuple[str, Tone]:
        return self.contact

    def footer_actions(self) -> list[Action]:
        """The last one is the primary button."""
        return []

    def leading_to(self, screen: str, text: str) -> Action:
        return Action(text, lambda: self.workspace.go(screen))

    def without_server(self) -> list[Action]:
        return [self.leading_to("connect", "Connect to a server")]

    def invalidate(self) -> None:
        self._stale = not self.isVisible()
        if not self._stale:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._stale:
            self.invalidate()
