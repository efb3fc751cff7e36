"""Talking to whoever ran the command. All of it goes to stderr, which leaves stdout to the result."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

import click

from pgcaliper.cli.progress_bar import PhaseBar
from pgcaliper.model.errors import Cancelled, Failure, ToolsMissing
from pgcaliper.model.task import Progress, Task
from pgcaliper.system import STOP_SIGNALS, is_terminal

if TYPE_CHECKING:
    from rich.status import Status

    from pgcaliper.model.facts import Value
    from pgcaliper.workflows.consent import Consent

Result = TypeVar("Result")


def printable(text: str) -> str:
    """Without control characters, which a server's text could use to drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def interactive() -> bool:
    return is_terminal(sys.stdin)


def require_consent_route(what: str, *, yes: bool) -> None:
    if not yes and not interactive():
        raise Failure(f"{what} needs consent, and there is no terminal to ask on.", "Add --yes to give it.")


class Terminal:
    """Shows a task's progress, and turns Ctrl-C into a stop, so that the work cleans up after itself."""

    def __init__(self, *, quiet: bool, phases: Mapping[str, float] | None = None) -> None:
        self.task = Task(self._show)
        self._quiet = quiet
        self._asking = False
        self._status: Status | None = None
        self._last_text = ""
        self._bar = PhaseBar(phases) if phases else None

    def begin(self, phase: str) -> None:
        """Moves the progress bar on, if there is one."""
        if self._bar:
            with suppress(OSError):
                self._bar.begin(phase)

    def say(self, text: str) -> None:
        # A terminal that has gone must not stop the cleaning up.
        with suppress(OSError):
            self.clear()
            click.echo(printable(text), err=True)

    def agrees(self, question: str, detail: str) -> bool:
        """For what --yes does not cover. With no terminal the answer is no."""
        if interactive():
            self.say(detail)
            return self.confirm(question)
        self.say(f"{question} No, as there is no terminal to ask on.\n{detail}")
        return False

    def confirm(self, question: str) -> bool:
        with self._question():
            return click.confirm(printable(question), err=True)

    def ask(self, question: str, *, secret: bool = False) -> str:
        with self._question():
            return str(click.prompt(printable(question), default="", show_default=False, hide_input=secret, err=True))

    def obtain(self, consent: "Consent", *, given: bool) -> None:
        """Say what is about to run. Unless consent is `given` already, ask for it."""
        figures = " ".join(f"{name}: {value}." for name, value in consent.figures.items())
        self.say("\n".join([*consent.commands, figures, *consent.notes]))
        if given:
            return
        if not consent.name_to_type:
            agreed = self.confirm(consent.question)
        else:
            question = f"{consent.question} It counts as production, so type its name to go on"
            agreed = self.ask(question).strip() == consent.name_to_type
        if not agreed:
            raise Failure("Consent was not given, so no load was run.")

    def figures_for(self, consent: "Consent", *, given: bool) -> dict[str, "Value"]:
        """Ask for the figures that would let more run. Where nobody can be asked, say how to give them."""
        from pgcaliper.workflows.consent import WHY_FIGURES_ARE_WANTED, disk_entries

        if not consent.wanted:
            return {}
        self.say(f"{consent.why_wanted}\n{WHY_FIGURES_ARE_WANTED}")
        if given or not interactive():
            self.say(f"Give {' and '.join(consent.wanted)} in a file for --describe.")
            return {}
        entries: dict[str, Value] = {}
        for key, caption in consent.wanted.items():
            while True:
                try:
                    entries |= disk_entries({key: self.ask(f"{caption}, such as 120GB, or nothing to go without")})
                    break
                except Failure as failure:
                    self.say(str(failure))
        return entries

    def with_tools(self, work: Callable[[], Result]) -> Result:
        """Do work that needs PostgreSQL's tools, offering to fetch them if they are missing."""
        try:
            return work()
        except ToolsMissing as missing:
            if not interactive() or not self.confirm(f"{missing.cause} Fetch conda-forge's build (about 40 MB)?"):
                raise
        from pgcaliper.access.fetch import fetch_tools

        fetch_tools(self.task)
        return work()

    def prompt_for_ssh(self, text: str, secret: bool) -> str | None:
        return self.ask(text.rstrip(": "), secret=secret) if interactive() else None

    def clear(self) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.clear()
        if self._status:
            with suppress(OSError):
                self._status.stop()
            self._status = None

    def interrupt(self, _number: int, _frame: FrameType | None) -> None:
        self.task.cancel()
        if self._asking:
            raise Cancelled

    @contextmanager
    def _question(self) -> Iterator[None]:
        self.clear()
        self._asking = True
        try:
            yield
        except click.Abort:
            raise Cancelled from None
        finally:
            self._asking = False

    def _show(self, event: object) -> None:
        if not isinstance(event, Progress):
            return
        if self._bar:
            with suppress(OSError):
                self._bar.advance(event.fraction or 0)
        elif is_terminal(sys.stderr):
            with suppress(OSError):
                self._spin(event)
        elif not self._quiet and event.text != self._last_text:
            self.say(event.text)
        self._last_text = event.text

    def _spin(self, progress: Progress) -> None:
        from rich.console import Console
        from rich.text import Text

        text = Text(printable(progress.text) + (f" ({progress.fraction:.0%})" if progress.fraction else ""))
        if self._status is None:
            self._status = Console(stderr=True).status(text)
            self._status.start()
        self._status.update(text)


@contextmanager
def attended(*, quiet: bool = False, phases: Mapping[str, float] | None = None) -> Iterator[Terminal]:
    """With `quiet`, progress is shown on a terminal but not written to a log. With `phases`, it is one bar."""
    terminal = Terminal(quiet=quiet, phases=phases)
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, terminal.interrupt))
        stack.callback(terminal.clear)
        yield terminal
