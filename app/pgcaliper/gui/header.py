"""Which server this is, and the ways to stop what runs or to continue an earlier visit."""

from msgspec.structs import replace
from PySide6.QtWidgets import QFrame

from pgcaliper.gui.connecting import follow_up
from pgcaliper.gui.theme import SIZES, glyph, theme
from pgcaliper.gui.widgets.controls import button
from pgcaliper.gui.widgets.layout import row
from pgcaliper.gui.widgets.text import ElidedLabel, pill, set_tone
from pgcaliper.gui.workspace import Workspace
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.vocabulary import TERMS


def _particulars(assessment: Assessment, *, connected: bool) -> str:
    facts, identity = assessment.facts, assessment.identity
    version, standby = facts.text("server.version"), facts.flag("server.standby")
    role = "" if standby is None else " standby" if standby else " primary"
    parts = (
        version and f"PostgreSQL {version}{role}",
        identity.address != assessment.server_name and identity.address,
        identity.database and f"{identity.database} as {identity.role}",
        facts.known("host.access") and f"host access: {TERMS['host.access'].show(facts['host.access'].value)}",
        not connected and "not connected",
    )
    return "  ·  ".join(part for part in parts if part)


class Header(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._session = session = workspace.session
        self._name = ElidedLabel(role="heading")
        self._name.setMaximumWidth(SIZES["side_width"])
        self._environment = pill()
        self._particulars = ElidedLabel(role="muted")
        self._stop = button("Stop", session.worker.stop, "danger")
        self.journal = button("Journal", lambda: None)
        self.journal.setCheckable(True)
        self._reconnect = button("Reconnect", workspace.reconnect)
        self._reconnect.setToolTip("Connect to the same server again, and continue this assessment")
        self._follow_up = button("Follow up", lambda: follow_up(workspace))
        self._follow_up.setToolTip("Assess the server again after a change, and compare before and after")
        self._scheme = button("", self._switch_scheme, "icon")
        self._scheme.setAccessibleName("Switch between light and dark")
        self._scheme.setToolTip(self._scheme.accessibleName())
        buttons = row(self._reconnect, self._follow_up, self._stop, self.journal, self._scheme)
        box = row(self._name, self._environment, (self._particulars, 1), buttons, gap="padding")
        box.setContentsMargins(SIZES["padding"], SIZES["gap"], SIZES["margin"], SIZES["gap"])
        self.setObjectName("header")
        self.setLayout(box)
        session.changed.connect(self._refresh)
        session.worker.busy_changed.connect(self._refresh)
        theme.changed.connect(self._show_scheme)
        self._show_scheme()
        self._refresh()

    def _switch_scheme(self) -> None:
        session = self._session
        session.remember(replace(session.preferences, appearance="dark" if theme.scheme == "light" else "light"))

    def _show_scheme(self) -> None:
        self._scheme.setText(glyph("moon" if theme.scheme == "light" else "sun"))

    def _refresh(self) -> None:
        assessment = self._session.assessment
        production = assessment is not None and assessment.environment == "production"
        self._reconnect.setVisible(self._session.can_reconnect)
        self._follow_up.setVisible(bool(assessment and assessment.snapshot) and not self._session.demo)
        self._stop.setVisible(self._session.worker.busy)
        self._name.setText(assessment.server_name if assessment else "pgcaliper")
        self._environment.setVisible(assessment is not None)
        self._environment.setText(assessment.environment.upper() if assessment else "")
        self._particulars.setText(
            _particulars(assessment, connected=self._session.live_server is not None) if assessment else "No server yet"
        )
        set_tone(self._environment, "production" if production else "ok")
        set_tone(self, "production" if production else "")
