"""What every screen is given: the session, and the means to navigate, run work and tell the user."""

import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from pgcaliper import __version__
from pgcaliper.gui.jobs import Result
from pgcaliper.gui.session import Session
from pgcaliper.gui.widgets.controls import Handler, line_edit
from pgcaliper.gui.widgets.dialogs import Dialog, ask, show_text
from pgcaliper.gui.widgets.text import selectable
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure, ToolsMissing
from pgcaliper.model.findings import Severity
from pgcaliper.model.task import Task
from pgcaliper.store.connections import SavedConnection
from pgcaliper.store.error_log import as_failure, log_error


@dataclass(frozen=True)
class Notice:
    severity: Severity
    headline: str
    detail: str = ""
    actions: Mapping[str, Handler] = field(default_factory=dict)


@dataclass(frozen=True)
class ConnectionDraft:
    connection: SavedConnection
    password: str = field(default="", repr=False)
    """That of a link which is still open. It is never read from an assessment."""


@dataclass(frozen=True)
class HistoryDraft:
    url: str = ""
    ssh_destination: str = ""
    adding: bool = False
    """To the open assessment."""


class Workspaces(QObject):
    """One for each server in the window."""

    changed = Signal()
    """Any of their assessments has."""

    def __init__(
        self,
        window: QWidget,
        add: Callable[[], "Workspace"],
        show: Callable[["Workspace"], None],
        remove: Callable[["Workspace"], None],
    ) -> None:
        super().__init__(window)
        self.all: list[Workspace] = []
        self.add, self.show, self.remove = add, show, remove

    def assessments(self) -> list[Assessment]:
        return [each.session.assessment for each in self.all if each.session.assessment]


class Workspace(QObject):
    navigated = Signal(str)
    noticed = Signal(object)
    """A Notice, or None to take the last one down."""
    connection_purpose_changed = Signal()
    """The Connect screen has another draft, or no longer continues an earlier assessment."""
    finding_wanted = Signal(str)
    """The Advice screen should open the finding with this code."""
    observation_wanted = Signal()
    """Observing should start, or go on after it gave way to a short piece of work."""

    def __init__(self, session: Session, window: QWidget, servers: Workspaces) -> None:
        super().__init__(window)
        self.session = session
        self.servers = servers
        self.connection_draft: ConnectionDraft | None = None
        """What the Connect screen should open with."""
        self.history_draft: HistoryDraft | None = None
        """What the History screen should open with."""
        self.following: Assessment | None = None
        """The assessment that the next connection follows up on."""
        self._starting_afresh = False
        session.replaced.connect(self._forget_purpose)
        self.window = window
        self.loaded = threading.Event()
        """Set once the screens are loaded. Work waits for it, as two threads that import psycopg can deadlock."""
        for worker in session.worker, session.errands, session.keyring:
            worker.failed.connect(self.explain)

    @property
    def reconnecting(self) -> bool:
        """Whether the next connection continues the open assessment."""
        return self.session.can_reconnect and not self._starting_afresh

    @property
    def before(self) -> "Workspace | None":
        """The one that holds the assessment which this one follows up on, if that is open."""
        own = self.session.assessment
        earlier = self.following or self.session.baseline
        compared_at = own.since_baseline.before_at if own and own.since_baseline else None
        for other in self.servers.all:
            if other is not self and (theirs := other.session.assessment):
                taken_at = theirs.snapshot.taken_at if theirs.snapshot else theirs.created_at
                if theirs.created_at == earlier.created_at if earlier else compared_at in (taken_at, theirs.created_at):
                    return other
        return None

    def new_assessment(self) -> None:
        self._starting_afresh, self.following = True, None
        self.connection_draft = ConnectionDraft(SavedConnection(""))
        self.connection_purpose_changed.emit()
        self.go("connect")

    def reconnect(self) -> None:
        self._starting_afresh = False
        self.connection_purpose_changed.emit()
        self.go("connect")

    def read_history(self, url: str = "", ssh_destination: str = "", *, adding: bool = False) -> None:
        self.history_draft = HistoryDraft(url, ssh_destination, adding)
        self.go("history")

    def _forget_purpose(self) -> None:
        self._starting_afresh, self.following = False, None

    def go(self, screen: str) -> None:
        self.navigated.emit(screen)

    def notify(
        self, severity: Severity, headline: str, detail: str = "", actions: Mapping[str, Handler] | None = None
    ) -> None:
        self.noticed.emit(Notice(severity, headline, detail, actions or {}))

    def run(
        self,
        title: str,
        work: Callable[[Task], Result],
        done: Callable[[Result], object],
        *,
        failed: Callable[[Exception], object] | None = None,
        events: Callable[[object], object] = lambda _event: None,
        open_ended: bool = False,
    ) -> Task:
        """Start work that the user waits for. If PostgreSQL's tools are missing, offer them and try again."""

        def again() -> None:
            self.run(title, work, done, failed=failed, events=events, open_ended=open_ended)

        def fail(error: Exception) -> None:
            if isinstance(error, ToolsMissing):
                self._offer_tools(again)
            else:
                (failed or self.explain)(error)

        def once_loaded(task: Task) -> Result:
            while not self.loaded.wait(0.05):
                task.check()
            return work(task)

        self.noticed.emit(None)
        return self.session.worker.start(title, once_loaded, done, failed=fail, events=events, open_ended=open_ended)

    def explain(self, error: BaseException) -> None:
        if isinstance(error, Failure):
            self.notify(Severity.CRITICAL, error.cause, error.next_step)
            return
        logged = log_error(error)
        details = f"pgcaliper {__version__}\n" + "".join(traceback.format_exception(error))
        headline = "Something unexpected went wrong."
        advice = "If it happens again, report it with these details." + (f" They are in {logged}." if logged else "")

        def say(about_the_work: str) -> None:
            actions = {"Technical details": lambda: show_text(self.window, headline, advice, details)}
            self.notify(Severity.CRITICAL, headline, about_the_work, actions)

        def not_kept(problem: Exception) -> None:
            say(f"Your changes are only in this window: keep it open. {as_failure(problem, 'Autosave failed').cause}")

        say("")
        self.session.autosave(lambda: say("Your work is kept in an autosave."), not_kept)

    def ssh_prompter(self, task: Task) -> Callable[[str, bool], str | None]:
        """For a job: shows ssh's password, passphrase and host-key prompts in the window."""

        def show(text: str, secret: bool, answer: Callable[[str | None], None]) -> None:
            reply = line_edit(secret=secret)
            reply.setAccessibleName("Answer")
            actions = {"Continue": lambda: answer(reply.text())}
            dialog = Dialog(self.window, "SSH login", selectable(text), reply, actions=actions)
            dialog.rejected.connect(lambda: answer(None))
            self.session.worker.busy_changed.connect(dialog.reject)
            dialog.present()

        return lambda text, secret: self.session.worker.ask(partial(show, text, secret), task)

    def _offer_tools(self, then: Handler) -> None:
        def fetch(task: Task) -> None:
            from pgcaliper.access.fetch import fetch_tools

            fetch_tools(task)

        ask(
            self.window,
            "PostgreSQL's tools were not found on this machine",
            "pgcaliper can fetch conda-forge's build, about 40 MB, into your cache. Nothing is installed elsewhere.",
            {"Fetch": lambda: self.run("Fetching PostgreSQL's tools", fetch, lambda _: then())},
        )
