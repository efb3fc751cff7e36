"""One assessment from the command line, from the first fact to the files that it leaves."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from msgspec.structs import replace

from pgcaliper.cli.json_output import assessment_json, print_json
from pgcaliper.cli.prometheus import read_prometheus
from pgcaliper.cli.terminal import Terminal, interactive
from pgcaliper.cli.text_output import detail_lines, print_lines
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.difference import OwnFigure
from pgcaliper.model.errors import Failure
from pgcaliper.model.observation import Observation
from pgcaliper.model.target import Target
from pgcaliper.workflows import assessing
from pgcaliper.workflows.evidence import history_cautions
from pgcaliper.workflows.files import read_description, write_report
from pgcaliper.workflows.outputs import OutputNotes, deliver, require_destination, same_file
from pgcaliper.workflows.progress_file import ProgressFile
from pgcaliper.workflows.same_server import OtherServersHistory

if TYPE_CHECKING:
    from pgcaliper.collect.live_server import LiveServer
    from pgcaliper.workflows.history import HistoryRequest
    from pgcaliper.workflows.live import InspectedServer

OBSERVING, PROBING, WRITING = "Observing the workload", "Running the probes", "Writing the results"


@dataclass(frozen=True)
class Outputs:
    assessment: Path | None
    report: Path | None
    printed: Literal["answers", "brief", "details", "json"]
    brief_report: bool = False

    def check(self, *inputs: Path | None) -> None:
        """Before any work, so that a mistyped name costs neither its result nor another file."""
        if self.assessment and self.report and same_file(self.assessment, self.report):
            raise click.UsageError("-o and --report name the same file.")
        if self.assessment:
            require_destination(self.assessment, "assessment", inputs)
        if self.report:
            require_destination(self.report, "report", inputs)


@dataclass(frozen=True)
class Probing:
    consented: bool
    seconds: int | None = None
    thorough: bool = False
    script: Path | None = None
    of_demo: bool = False
    """The demo's own server needs no list of the commands first, and it is no failure if its probes end early."""


class Visit:
    def __init__(
        self,
        assessment: Assessment,
        terminal: Terminal,
        earlier: Assessment | None = None,
        *,
        reconnecting: bool = False,
    ) -> None:
        self.assessment = assessment
        self._earlier = earlier
        self._own_figures: list[OwnFigure] = []
        self._reconnecting = reconnecting
        self._terminal = terminal
        self._task = terminal.task
        self._arrived = False
        self._progress = ProgressFile(None, terminal.say)

    def read(self, description: Path | None, sources: Sequence[Path]) -> None:
        if description:
            self.assessment = assessing.with_entries(self.assessment, read_description(description))
        if sources:
            from pgcaliper.workflows.importing import piped_text, text_notes, with_sources

            given = [piped_text(sys.stdin.buffer) if str(path) == "-" else path for path in sources]
            self.assessment = with_sources(self.assessment, given, self._task)
            for note in text_notes(self.assessment):
                self._terminal.say(note)
            if self.assessment.collected.without_default:
                self._terminal.say("To supply what is unknown, correct the text, or add a file with --describe.")

    def add_own_figures(self, typed: Sequence[tuple[str, str, str]]) -> None:
        if typed:
            from pgcaliper.workflows.follow_up import parse_own_figure

            self._own_figures += [parse_own_figure(*each) for each in typed]

    def read_history(self, request: "HistoryRequest | None") -> None:
        if request:
            if self.assessment.observation and not self._reconnecting:
                raise click.UsageError(
                    "The advice is based on one period, so give either --prometheus or samples in --from."
                )
            self.assessment, self._earlier = read_prometheus(self.assessment, self._earlier, request, self._terminal)
            self._arrived = True

    def choose_time_range(self, start: str, end: str) -> None:
        from pgcaliper.workflows.observing import parse_time_range

        time_range = parse_time_range(self.assessment.observation, start, end)
        self.assessment = assessing.with_time_range(self.assessment, time_range)

    @property
    def has_host(self) -> bool:
        """Whether what was read stands for the host, so that it need not be reached."""
        snapshot = self.assessment.snapshot
        return snapshot is not None and snapshot.host_access == "capture"

    def with_earlier_access(self, given: Target, *, host_access_given: bool) -> Target:
        """Completes the target from the baseline, or from the assessment that is continued."""
        from pgcaliper.workflows.reconnecting import completed_target

        if not (earlier := self.assessment if self._reconnecting else self._earlier):
            return given
        target = completed_target(given, earlier, host_access_given=host_access_given)
        if target != given:
            where = target.parameters.get("host") or target.parameters.get("service", "the server")
            ssh = f", with SSH to {target.ssh_destination}" if target.ssh_destination else ""
            self._terminal.say(f"Connecting to {where} as in the earlier assessment{ssh}.")
        return target

    def run(self, target: Target, secrets: Mapping[str, str], observe: int | None, probing: Probing | None) -> None:
        if probing and probing.script:
            from pgcaliper.measure.pgbench import Script

            Script.read(probing.script)  # A mistyped name should not wait for the observing to end.
        with ExitStack() as held:
            inspected = self._connect_and_inspect(held, target, secrets)
            live_server, self.assessment = inspected.live_server, inspected.assessment
            self._arrived = True
            self._follow_up()
            self._mention_console(live_server)
            try:
                self._offer_to_drop(
                    live_server, inspected.scratch_databases, consented=bool(probing and probing.consented)
                )
                if observe:
                    self._terminal.begin(OBSERVING)
                    self._observe(live_server, observe)
                if probing:
                    self._terminal.begin(PROBING)
                    self._probe(live_server, probing)
            finally:
                self.assessment = replace(self.assessment, journal=live_server.journal.entries())

    @contextmanager
    def delivering(self, outputs: Outputs) -> Iterator[None]:
        """Give the outputs after the block. If it ends early, they still hold whatever was found."""
        self._progress = ProgressFile(outputs.assessment, self._terminal.say)
        try:
            yield
        except Exception as error:
            if self._arrived and not isinstance(error, OtherServersHistory):
                try:
                    self._deliver(outputs)
                except Failure as failure:
                    self._terminal.say(str(failure))
            raise
        self._deliver(outputs)

    def _follow_up(self) -> None:
        if self._earlier:
            from pgcaliper.workflows.follow_up import following, with_own_figures

            self.assessment = with_own_figures(following(self._earlier, self.assessment), self._own_figures)

    def _deliver(self, outputs: Outputs) -> None:
        self._terminal.begin(WRITING)
        self._follow_up()
        for caution in history_cautions(self.assessment):
            self._terminal.say(caution)
        files = (
            (outputs.assessment, partial(self._progress.write, self.assessment)),
            (outputs.report, partial(self._write_report, brief=outputs.brief_report)),
        )
        try:
            deliver([(path, write) for path, write in files if path], self._terminal.say)
            self._progress.discard()
        finally:
            self._terminal.clear()
            self._print(outputs)

    def _print(self, outputs: Outputs) -> None:
        if outputs.printed == "json":
            print_json(assessment_json(self.assessment))
            return
        from pgcaliper.cli.brief_text import answer_lines, brief_lines

        lines = {"answers": answer_lines, "brief": brief_lines, "details": detail_lines}[outputs.printed]
        print_lines(lines(self.assessment))

    def _write_report(self, path: Path, *, brief: bool) -> OutputNotes:
        from pgcaliper.store.preferences import load_preferences

        return write_report(self.assessment, path, replace(load_preferences().report, brief=brief, redact=False))

    def _connect_and_inspect(self, held: ExitStack, target: Target, secrets: Mapping[str, str]) -> "InspectedServer":
        from pgcaliper.access.diagnosis import ConnectFailure
        from pgcaliper.workflows.live import connect_and_inspect

        attempt = partial(
            connect_and_inspect,
            self.assessment,
            target,
            task=self._task,
            prompter=self._terminal.prompt_for_ssh,
            reconnecting=self._reconnecting,
        )
        try:
            return held.enter_context(attempt(secrets))
        except ConnectFailure as failure:
            if not (failure.wants_password and interactive()):
                raise
        return held.enter_context(attempt({**secrets, "password": self._terminal.ask("Password", secret=True)}))

    def _mention_console(self, live_server: "LiveServer") -> None:
        from pgcaliper.workflows.live import suggested_console

        if live_server.pooler and live_server.pooler.failure:
            self._terminal.say(f"The pooler's console could not be read. {live_server.pooler.failure}")
        elif not live_server.pooler and (console := suggested_console(live_server, self.assessment.facts)):
            self._terminal.say(f'There seems to be a pooler. If it is PgBouncer, add: --pooler "{console}"')

    def _offer_to_drop(self, live_server: "LiveServer", names: list[str], *, consented: bool) -> None:
        for name in names:
            from pgcaliper.measure.probes import drop_scratch_database

            self._terminal.say(f"An interrupted probe left the scratch database {name} on this server.")
            if consented or (interactive() and self._terminal.confirm("Drop it? That can force a checkpoint.")):
                try:
                    drop_scratch_database(live_server, name, self._task)
                    self._terminal.say(f"Dropped {name}.")
                except Failure as failure:
                    self._terminal.say(str(failure))
            else:
                self._terminal.say("To have it dropped, connect from a terminal or the window, or use --probe --yes.")

    def _observe(self, live_server: "LiveServer", seconds: int) -> None:
        from pgcaliper.measure.observe import Observer

        continued = self.assessment.own_observation if self._reconnecting else None
        observer = Observer(live_server, self.assessment.facts, continued)
        with self._progress.saving(lambda: self._observed(live_server, observer.so_far())):
            self.assessment = self._observed(live_server, observer.run(self._task, seconds))
        self._task.check()

    def _observed(self, live_server: "LiveServer", observation: Observation) -> Assessment:
        # What is observed now takes the place of a recording, whose cache snapshots still count.
        earlier = replace(self.assessment, observation=None, time_range=None, journal=live_server.journal.entries())
        if not self._reconnecting:
            earlier = assessing.with_earlier_pages(earlier, self.assessment)
        return assessing.with_observation(earlier, observation) if observation.times else self.assessment

    def _probe(self, live_server: "LiveServer", probing: Probing) -> None:
        from pgcaliper.measure.probes import QUICK_SET, ProbeRequest, run_probes
        from pgcaliper.workflows.consent import facts_for_probing, probe_consent
        from pgcaliper.workflows.live import planned_probes

        request = ProbeRequest(QUICK_SET, probing.thorough, probing.seconds, probing.script)
        while True:
            facts = facts_for_probing(self.assessment)
            plan = self._terminal.with_tools(partial(planned_probes, live_server, facts, request, self._task))
            consent = probe_consent(plan, self.assessment)
            if not (entries := self._terminal.figures_for(consent, given=probing.consented)):
                break
            self.assessment = assessing.with_entries(self.assessment, entries)
        if consent.runnable and not probing.of_demo:
            self._terminal.obtain(consent, given=probing.consented)
        outcome = run_probes(live_server, facts, plan, self._task)
        self.assessment = assessing.with_probes(self.assessment, outcome.results, outcome.skipped)
        if outcome.stopped and probing.of_demo:
            self._task.check()
            self._terminal.say(outcome.stopped)
        elif outcome.stopped:
            raise Failure(outcome.stopped)
