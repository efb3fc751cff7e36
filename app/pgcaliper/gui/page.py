"""The middle of the window: the current screen, under its title and any notice."""

from collections.abc import Iterator

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from pgcaliper.gui.loading import import_screens, in_slices
from pgcaliper.gui.screens.catalogue import SCREENS
from pgcaliper.gui.screens.screen import Screen
from pgcaliper.gui.theme import SIZES
from pgcaliper.gui.widgets.layout import Slot, column, panel, row
from pgcaliper.gui.widgets.notices import banner
from pgcaliper.gui.widgets.text import ElidedLabel, label, pill, set_tone
from pgcaliper.gui.workspace import Notice, Workspace


class Page(QFrame):
    screen_changed = Signal()
    """Another screen is shown, or the shown one offers other actions."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._screens: dict[str, Screen] = {}
        self._loading = False
        self.name = "home"
        self._title, self._purpose, self._contact = label(role="title"), ElidedLabel(role="muted"), pill()
        self._heading = panel(row(self._title, (self._purpose, 1), self._contact, gap="padding"))
        self._notice = Slot()
        self._notice.hide()
        self._box = column(self._heading, self._notice)
        self._box.setContentsMargins(SIZES["margin"], SIZES["gap"], SIZES["margin"], SIZES["padding"])
        self.setObjectName("page")
        self.setLayout(self._box)
        self.current = self._add("home", SCREENS["home"].load())
        self._show(self.current)
        workspace.navigated.connect(self._go)
        workspace.noticed.connect(self._show_notice)

    def load_screens(self) -> None:
        if not self._loading:
            self._loading = True
            import_screens(self._workspace.session.errands, self._build)

    def _build(self, kinds: dict[str, type[Screen]]) -> None:
        """Make and style each screen while nobody waits for it."""

        def steps() -> Iterator[object]:
            for name in [each for each in kinds if each not in self._screens]:
                yield (made := self._add(name, kinds[name]))
                made.ensurePolished()
                yield made
                if name == self.name:
                    self._show(made)

        in_slices(steps(), self, self._workspace.loaded.set)

    def _go(self, name: str) -> None:
        self.name = name
        self._show_notice(None)
        if name in self._screens:
            self._show(self._screens[name])
        else:
            self.load_screens()

    def _add(self, name: str, kind: type[Screen]) -> Screen:
        self._screens[name] = screen = kind(self._workspace)
        screen.hide()
        screen.actions_changed.connect(self.screen_changed)
        screen.actions_changed.connect(self._show_contact)
        self._box.addWidget(screen, 1)
        return screen

    def _show_contact(self) -> None:
        text, tone = self.current.current_contact()
        self._contact.setText(text)
        set_tone(self._contact, tone)

    def _show(self, screen: Screen) -> None:
        if screen is not self.current:
            self.current.hide()
        self.current = screen
        self._heading.setVisible(bool(screen.title))
        self._title.setText(screen.title)
        self._purpose.setText(screen.purpose)
        self._show_contact()
        screen.show()
        if screen.focusProxy():
            screen.setFocus()
        self.screen_changed.emit()

    def _show_notice(self, notice: Notice | None) -> None:
        if notice:
            actions = {**notice.actions, "Dismiss": self._notice.hide}
            self._notice.fill(banner(notice.severity, notice.headline, notice.detail, actions))
        self._notice.setVisible(notice is not None)
