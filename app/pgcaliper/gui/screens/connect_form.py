"""The fields that say how to reach a server."""

import os
import sys
from difflib import SequenceMatcher
from pathlib import Path
from typing import cast

from psycopg import pq
from psycopg.conninfo import make_conninfo
from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QFrame, QLineEdit

from pgcaliper.access.endpoint import Endpoint
from pgcaliper.gui.widgets.controls import Choice, Handler, button, check_box, line_edit
from pgcaliper.gui.widgets.folded_card import FoldedCard
from pgcaliper.gui.widgets.layout import STRETCH, card, column, field, row
from pgcaliper.gui.widgets.text import paragraph
from pgcaliper.model.assessment import Environment
from pgcaliper.model.errors import Failure
from pgcaliper.model.target import POOLER_SECRET, HostAccessChoice, Target
from pgcaliper.store.connections import SavedConnection
from pgcaliper.system import KEYRING, PASSWORD_FILE

_TLS = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_HOST_ACCESS = {
    "auto": "Automatic",
    "local": "This machine",
    "ssh": "SSH",
    "sql": "File reads over SQL",
    "none": "Do not read the host",
}
_ENVIRONMENTS = {"production": "Production", "test": "Test", "development": "Development"}


def _libpq_defaults() -> dict[str, str]:
    """What an empty field stands for, given the PG* variables and any service file."""
    return {each.keyword.decode(): each.val.decode(errors="replace") for each in pq.Conninfo.get_defaults() if each.val}


def _is_connection_string(text: str) -> bool:
    return "://" in text or ("=" in text and not text.startswith("/"))


def _characters_inserted(before: str, after: str) -> int:
    edits = SequenceMatcher(None, before, after).get_opcodes()
    return sum(end - start for kind, _, _, start, end in edits if kind != "equal")


class ConnectForm(QFrame):
    """The five usual fields, with the rest folded away."""

    def __init__(self, history_only: Handler) -> None:
        super().__init__()
        defaults = _libpq_defaults()
        local = "localhost" if sys.platform == "win32" else "local socket"
        self._host = line_edit(defaults.get("host") or defaults.get("hostaddr") or local)
        self._last_host = ""
        self._fields = {"host": self._host} | {
            key: line_edit(defaults.get(key, "")) for key in ("port", "dbname", "user")
        }
        self.password = line_edit(
            "from PGPASSWORD" if os.environ.get("PGPASSWORD") else f"from {Path(PASSWORD_FILE).name}, if it has one",
            secret=True,
        )
        self._other_secrets: dict[str, str] = {}
        self._tls = Choice({"": f"{defaults.get('sslmode', 'prefer')} (default)"} | {mode: mode for mode in _TLS})
        self._other = line_edit("such as sslrootcert=ca.crt")
        self._host_access = Choice(_HOST_ACCESS)
        self._ssh = line_edit("user@host, or an alias from your SSH config")
        self._tunnel = check_box("Tunnel the database through SSH")
        self._pooler = line_edit("such as port=6432 user=stats; the rest is as for the database")
        self._pooler_password = line_edit("same as for the database", secret=True)
        self._client = line_edit("printed in the report")
        self._environment = Choice(_ENVIRONMENTS)
        self._name = line_edit("not saved")
        self.keep_password = check_box(f"Keep the password in the {KEYRING}")
        self.keep_password.setEnabled(False)
        self._name.textChanged.connect(lambda name: self.keep_password.setEnabled(bool(name.strip())))
        self._settled = self._password_supplied = False
        host, port, database, user = self._fields.values()
        # A password that is typed here by mistake would be shown, and quoted in the error.
        port.setValidator(QRegularExpressionValidator(QRegularExpression(r"[\d, ]*"), port))
        for editor in host, port:
            editor.textEdited.connect(self._turn_to_another_server)
        host.textEdited.connect(self._notice_paste)
        self.password.textEdited.connect(self._notice_typed_password)

        def show_default_database() -> None:
            database.setPlaceholderText(defaults.get("dbname") or user.text().strip() or user.placeholderText())

        user.textChanged.connect(show_default_database)
        show_default_database()
        self.prometheus = line_edit("http://prometheus:9090")
        self._lay_out(history_only)
        for editor in self._ssh, self._other, self._pooler, self._client, self._name, self.prometheus:
            editor.textChanged.connect(self._summarise)
        for choice in self._host_access, self._tls, self._environment:
            choice.currentIndexChanged.connect(self._summarise)
        self._tunnel.toggled.connect(self._summarise)
        self._summarise()
        self.setFocusProxy(host)

    def _lay_out(self, history_only: Handler) -> None:
        host, port, database, user = self._fields.values()
        server = card(
            row((field("Host or connection string", host), 5), (field("Port", port), 1)),
            row((field("Database", database), 1), (field("User", user), 1), (field("Password", self.password), 1)),
            paragraph(
                "You can paste postgresql://dba@db1/shop, or host=db1 dbname=shop, into the first field.", "small"
            ),
        )
        self._access_card = FoldedCard(
            "SSH and host access",
            row(
                (field("SSH destination", self._ssh), 1),
                (field("Read CPU, memory and disks from", self._host_access), 1),
            ),
            self._tunnel,
        )
        self._options_card = FoldedCard(
            "TLS, libpq options and PgBouncer",
            row((field("TLS", self._tls), 1), (field("Other libpq options", self._other), 2)),
            row((field("PgBouncer's console", self._pooler), 2), (field("Console password", self._pooler_password), 1)),
        )
        self._client_card = FoldedCard(
            "Environment, client and saving",
            row(
                (field("Environment", self._environment), 1),
                (field("Client", self._client), 1),
                (field("Save the connection as", self._name), 1),
            ),
            self.keep_password,
        )
        self._history_card = FoldedCard(
            "History from Prometheus",
            field("Prometheus URL", self.prometheus),
            button("Use the history without connecting to the database", history_only, "link"),
        )
        folded = self._access_card, self._options_card, self._history_card, self._client_card
        self.setLayout(column(server, *folded, STRETCH))

    def _summarise(self) -> None:
        """Nothing that affects the connection is hidden. Options are not quoted, as they may hold a password."""
        ssh, name = self._ssh.text().strip(), self._name.text().strip()
        summaries = {
            self._access_card: (
                f"SSH {'tunnel through' if self._tunnel.isChecked() else 'to'} {ssh}" if ssh else "No SSH",
                f"host access: {self._host_access.currentText()}",
            ),
            self._options_card: (
                f"sslmode {self._tls.currentText()}",
                self._other.text().strip() and "other options set",
                self._pooler.text().strip() and "reads PgBouncer's console",
            ),
            self._history_card: ("Read after connecting" if self.prometheus.text().strip() else "Not used",),
            self._client_card: (
                self._environment.currentText(),
                self._client.text().strip(),
                f"saved as {name}" if name else "connection not saved",
            ),
        }
        for folded, parts in summaries.items():
            folded.summary.setText("  ·  ".join(filter(None, parts)))

    @property
    def address(self) -> tuple[str, str]:
        return self._host.text(), self._fields["port"].text()

    def read(self) -> tuple[SavedConnection, dict[str, str]]:
        """The connection, whose name is empty if it is not to be saved, and its secrets."""
        self._spread_connection_string()
        other = Endpoint.parse(self._other.text())
        typed = {keyword: editor.text().strip() for keyword, editor in self._fields.items()} | {
            "sslmode": self._tls.value
        }
        parameters = {**other.parameters, **{keyword: value for keyword, value in typed.items() if value}}
        secrets = {**self._other_secrets, **other.secrets} | (
            {"password": self.password.text()} if self.password.text() else {}
        )
        access, destination = cast(HostAccessChoice, self._host_access.value), self._ssh.text().strip()
        if not destination and (access == "ssh" or self._tunnel.isChecked()):
            self._access_card.set_open(True)
            raise Failure("SSH is chosen, but has no destination.", "Fill in the SSH destination.")
        console = Endpoint.parse(self._pooler.text())
        console_secrets = {
            **console.secrets,
            "password": self._pooler_password.text() or console.secrets.get("password", ""),
        }
        secrets |= {POOLER_SECRET + keyword: value for keyword, value in console_secrets.items() if value}
        pooler = dict(console.parameters) if self._pooler.text().strip() else None
        connection = SavedConnection(
            name=self._name.text().strip(),
            client=self._client.text().strip(),
            environment=cast(Environment, self._environment.value),
            target=Target(parameters, access, destination, self._tunnel.isChecked(), pooler),
        )
        return connection, secrets

    def show_saved(self, connection: SavedConnection) -> None:
        target = connection.target
        self._show(Endpoint(target.parameters))
        self._host_access.value = target.host_access
        self._ssh.setText(target.ssh_destination)
        self._tunnel.setChecked(target.ssh_tunnel)
        self._pooler.setText(
            "" if target.pooler is None else make_conninfo("", **target.pooler or {"dbname": "pgbouncer"})
        )
        self._pooler_password.clear()
        self._client.setText(connection.client)
        self._environment.value = connection.environment
        self._name.setText(connection.name)
        self.keep_password.setChecked(False)
        self.settle()

    def show_draft(self, connection: SavedConnection) -> None:
        """Its address may need correcting, which clears nothing but a supplied password."""
        self.show_saved(connection)
        self._settled = False
        target = connection.target
        self._access_card.set_open(bool(target.ssh_destination))
        self._options_card.set_open(bool(self._other.text()) or target.pooler is not None)

    def supply_password(self, password: str) -> None:
        """One that the user did not type here. It goes to no other address."""
        self.password.setText(password)
        self._password_supplied = True

    def settle(self) -> None:
        """The fields now describe one known server."""
        self._settled = True

    def _notice_typed_password(self) -> None:
        self._password_supplied = False

    def _notice_paste(self, text: str) -> None:
        """A paste is spread over the fields at once, so that a password in it never shows on a projector."""
        pasted, self._last_host = _characters_inserted(self._last_host, text) > 1, text
        if not text:
            self._host.setEchoMode(QLineEdit.EchoMode.Normal)
        elif pasted:
            try:
                self._spread_connection_string()
            except Failure:
                if "password" in text or "@" in text:
                    self._host.setEchoMode(QLineEdit.EchoMode.Password)

    def _spread_connection_string(self) -> None:
        if _is_connection_string(self._host.text()):
            endpoint = Endpoint.parse(self._host.text())
            self._show(Endpoint(endpoint.parameters, {"password": self.password.text(), **endpoint.secrets}))

    def _turn_to_another_server(self) -> None:
        """It inherits nothing of the last one's: no password, no client's name, no lighter guard."""
        if self._password_supplied:
            self._password_supplied = False
            self.password.clear()
        if self._settled:
            self._settled = False
            self._environment.value = "production"
            self._other_secrets = {}
            self._tunnel.setChecked(False)
            self.keep_password.setChecked(False)
            self._host_access.value = "auto"
            for editor in self._name, self._client, self.password, self._ssh, self._pooler, self._pooler_password:
                editor.clear()

    def _show(self, endpoint: Endpoint) -> None:
        rest, self._other_secrets = dict(endpoint.parameters), dict(endpoint.secrets)
        for keyword, editor in self._fields.items():
            editor.setText(rest.pop(keyword, ""))
        self._tls.value = rest.pop("sslmode") if rest.get("sslmode") in _TLS else ""
        self._other.setText(make_conninfo("", **rest))
        self.password.setText(self._other_secrets.pop("password", ""))
        self._host.setEchoMode(QLineEdit.EchoMode.Normal)
        self._last_host = self._host.text()
