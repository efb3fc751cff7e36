"""The fields of the History screen: how to reach Prometheus, and which of its exporters to read."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace
from PySide6.QtWidgets import QFrame

from pgcaliper.collect.history.choosing import Catalogue, label_text, paired
from pgcaliper.collect.history.discovery import Exporter, distinguishing
from pgcaliper.gui.widgets.controls import Choice, Handler, button, check_box, line_edit
from pgcaliper.gui.widgets.dialogs import choose_file
from pgcaliper.gui.widgets.folded_card import FoldedCard
from pgcaliper.gui.widgets.layout import STRETCH, card, column, field, row
from pgcaliper.gui.widgets.text import label, paragraph
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import Labels, PrometheusAddress, Selection
from pgcaliper.model.units import counted
from pgcaliper.system import KEYRING
from pgcaliper.workflows.history import HistoryRequest, parse_address, parse_period
from pgcaliper.workflows.history_periods import LAST_CHANGE

_COMPARISONS = {"": "No comparison", LAST_CHANGE: "The latest change of settings", "time": "A time that I give"}


class PrometheusForm(QFrame):
    def __init__(self, edited: Handler) -> None:
        super().__init__()
        self._edited = edited
        self._secret_used = False
        self._url, self._period = line_edit("http://prometheus:9090"), line_edit(text="14d")
        self._user, self.secret = line_edit("none, for a token"), line_edit(f"from the {KEYRING}, if kept", secret=True)
        self.keep_secret = check_box(f"Keep the password or token in the {KEYRING}")
        self._ssh, self._tenant = line_edit("user@host; the URL is as that host sees it"), line_edit("for Mimir")
        self._ca = line_edit("the system's CAs")
        browse = button("Choose…", self._choose_ca)
        self._more = FoldedCard(
            "SSH, private CA and tenant",
            row((field("SSH destination", self._ssh), 2), (field("Tenant", self._tenant), 1)),
            row((field("CA certificate", self._ca), 1), column(STRETCH, browse)),
        )
        address = card(
            row((field("Prometheus URL", self._url), 5), (field("Period up to now", self._period), 1)),
            row((field("User", self._user), 1), (field("Password or token", self.secret), 2)),
            self.keep_secret,
        )
        self.setLayout(column(address, self._more))
        self.setFocusProxy(self._url)
        for editor in self._url, self._period, self._user, self.secret, self._ssh, self._tenant, self._ca:
            editor.textChanged.connect(self._changed)
        self._url.editingFinished.connect(self._take_login_from_url)
        # A secret must not go to another server than the one that it was typed for.
        self._url.textEdited.connect(lambda: self.secret.clear() if self._secret_used else None)
        self.secret.textChanged.connect(self._note_new_secret)
        self._summarise()

    def _changed(self) -> None:
        self._summarise()
        self._edited()

    def _summarise(self) -> None:
        given = {"SSH through": self._ssh, "CA": self._ca, "tenant": self._tenant}
        parts = [f"{name} {editor.text().strip()}" for name, editor in given.items() if editor.text().strip()]
        self._more.summary.setText(", ".join(parts) or "None")

    def _note_new_secret(self) -> None:
        self._secret_used = False

    def _choose_ca(self) -> None:
        kinds = "Certificates (*.crt *.pem);;All files (*)"
        choose_file(self, "CA certificate", kinds, lambda path: self._ca.setText(str(path)))

    def _take_login_from_url(self) -> None:
        with suppress(Failure):
            address, password = parse_address(self._url.text())
            if address.user:
                self._url.setText(address.url)
                self._user.setText(address.user)
            if password:
                self.secret.setText(password)

    def show_address(self, address: PrometheusAddress) -> None:
        shown = {self._url: address.url, self._user: address.user, self._ssh: address.ssh_destination, self.secret: ""}
        for editor, text in (shown | {self._ca: address.ca_file, self._tenant: address.tenant}).items():
            editor.setText(text)

    def read(self) -> HistoryRequest:
        self._take_login_from_url()
        address = replace(
            parse_address(self._url.text())[0],
            user=self._user.text().strip(),
            ca_file=self._ca.text().strip(),
            tenant=self._tenant.text().strip(),
            ssh_destination=self._ssh.text().strip(),
        )
        self._secret_used = True
        return HistoryRequest(address, parse_period(self._period.text()))

    def read_quietly(self) -> HistoryRequest | None:
        with suppress(Failure):
            return self.read()
        return None


class ExporterChoices(QFrame):
    """Only the only server, and a host or pooler that its labels show to be its own, is chosen for the user."""

    def __init__(self) -> None:
        super().__init__()
        self._catalogue = Catalogue([], [], [])
        self._server, self._host, self._pooler = Choice({}, self._pair), Choice({}), Choice({})
        self._heading, self._note = label(role="heading"), paragraph(role="small")
        self._time = line_edit("2026-03-02 01:30, in UTC")
        self._time.setEnabled(False)
        self._comparison = Choice(_COMPARISONS, lambda: self._time.setEnabled(self._comparison.value == "time"))
        choices = {"PostgreSQL server": self._server, "Its host": self._host, "Its pooler": self._pooler}
        comparison = field("Compare before and after", self._comparison), field("Time of the change", self._time)
        exporters = row(*((field(caption, choice), 1) for caption, choice in choices.items()))
        self.setLayout(column(card(self._heading, exporters, self._note, row(*((each, 1) for each in comparison)))))

    def offer(self, catalogue: Catalogue, earlier: Selection | None) -> None:
        self._catalogue = catalogue
        self._heading.setText(f"{counted(len(catalogue.servers), 'server')} found")
        self._server.offer(({"": "Choose a server"} if catalogue.servers[1:] else {}) | _names(catalogue.servers))
        self._host.offer({"": "None"} | _names(catalogue.hosts))
        self._pooler.offer({"": "None"} | _names(catalogue.poolers))
        self._pair()
        if earlier and _place(catalogue.servers, earlier.server):
            self._server.value = _place(catalogue.servers, earlier.server)
            self._host.value = _place(catalogue.hosts, earlier.host)
            self._pooler.value = _place(catalogue.poolers, earlier.pooler)

    def _pair(self) -> None:
        catalogue, unpaired = self._catalogue, []
        server = _chosen(self._server, catalogue.servers)
        for noun, choice, others in ("host", self._host, catalogue.hosts), ("pooler", self._pooler, catalogue.poolers):
            own = server and paired(server, others)
            choice.value = _place(others, own.labels if own else None)
            unpaired += [noun] if server and others and not own else []
        self._note.setText(f"The labels show no {' or '.join(unpaired)} to be this server's. Choose one if it is.")
        self._note.setVisible(bool(unpaired))

    def selection(self) -> Selection:
        catalogue = self._catalogue
        if not (server := _chosen(self._server, catalogue.servers)):
            raise Failure(f"Prometheus has {len(catalogue.servers):,} PostgreSQL servers.", "Choose one.")
        host, pooler = _chosen(self._host, catalogue.hosts), _chosen(self._pooler, catalogue.poolers)
        return Selection(server.labels, host.labels if host else None, pooler.labels if pooler else None)

    def change(self) -> str:
        if self._comparison.value == "time" and not self._time.text().strip():
            raise Failure("The time of the change is missing.", "Write it as 2026-03-02 01:30, in UTC.")
        return self._time.text() if self._comparison.value == "time" else self._comparison.value


def _names(exporters: Sequence[Exporter]) -> dict[str, str]:
    return {str(place): label_text(distinguishing(each, exporters)) for place, each in enumerate(exporters)}


def _chosen(choice: Choice, exporters: Sequence[Exporter]) -> Exporter | None:
    return exporters[int(choice.value)] if choice.value else None


def _place(exporters: Sequence[Exporter], labels: Labels | None) -> str:
    return next((str(place) for place, each in enumerate(exporters) if each.labels == labels), "")
