"""The probe that times the disks, whatever they claim to be."""

import contextlib
import statistics

from msgspec.structs import replace

from pgcaliper.measure.pgbench import Script, percentiles
from pgcaliper.measure.probes.dd import copy_times
from pgcaliper.measure.probes.direct_reads import ReadTarget
from pgcaliper.measure.probes.probe import Probe, with_spread
from pgcaliper.measure.probes.runner import ProbeRunner, RepeatedLoad, typical_latency
from pgcaliper.measure.probes.setup import ProbeSetup
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts
from pgcaliper.model.probes import ProbeResult, figure
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import Unit

SMALLEST_SHARE_OF_ROUND_TRIP = 0.1
# One statement, so one round trip; `local` waits for this server's disk, and for no standby.
COMMIT = Script(
    "commit", "INSERT INTO pgbench_history (filler) VALUES (set_config('synchronous_commit', 'local', true));"
)


class Storage(Probe):
    name = "storage"
    title = "Storage"
    tells = "The real storage class: time to commit, and direct random reads where there is a shell."
    uses_tables = True

    def ruled_out(self, facts: Facts) -> str:
        """The random reads need a shell and the data's folder, but no tables."""
        may_read = facts.text("host.access") in ("local", "ssh") and facts.setting("data_directory")
        return "" if may_read else super().ruled_out(facts)

    def obstacle(self, setup: ProbeSetup) -> str:
        if setup.reads or not _why_no_commits(setup):
            return ""
        return f"{_why_no_commits(setup)} Random reads cannot be timed, as {setup.why_no_reads}."

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        if _why_no_commits(setup):
            return []
        pace = setup.pace
        return [RepeatedLoad(setup.load(COMMIT, 1), pace.repeats, pace.warm_up, in_scratch=True, keep_latencies=True)]

    def host_commands(self, setup: ProbeSetup) -> list[list[str]]:
        if not setup.reads:
            return []
        prepare = [] if setup.reads.files else [setup.reads.prepare_command("TEMP")]
        return [*prepare, setup.reads.read_command("TEMP")]

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        setup = runner.setup
        reads = self._read_times(runner, setup.reads) if setup.reads else []
        runs = [run for series in self.series(setup) for run in runner.repeat(series, self.title)]
        commits = [max(typical_latency(run) - (runner.round_trip_ms or 0), 0.001) for run in runs]
        why_no_commits = _why_no_commits(setup)
        if commits and statistics.median(commits) < SMALLEST_SHARE_OF_ROUND_TRIP * (runner.round_trip_ms or 0):
            commits, why_no_commits = [], "They are so much quicker than the link that its jitter hides them."
        sentences = [
            f"A commit takes {with_spread(commits, 'ms')}." if commits else f"Commits were not timed. {why_no_commits}",
            f"A direct random read takes {with_spread(reads, 'ms')}."
            if reads
            else f"Random reads were not timed, as {setup.why_no_reads or 'dd could not read directly'}.",
        ]
        figures: dict[str, float] = {}
        for key, times in ("probe.commit_time", commits), ("probe.random_read_time", reads):
            if times:
                figures |= figure(key, statistics.median(times), Unit.MILLISECONDS)
        return replace(
            self.result(runner, " ".join(sentences)),
            clients=1,
            runs=tuple(commits or reads),
            unit="ms" if commits else "ms a read",
            latency_ms=percentiles([latency for run in runs for latency in run.latencies_ms]),
            figures=figures,
            read_span=setup.reads.span if setup.reads and reads else None,
        )

    def _read_times(self, runner: ProbeRunner, target: ReadTarget) -> list[float]:
        """The median of each run, in milliseconds."""
        host = runner.setup.host
        assert host
        runner.announce(f"{self.title}: direct random reads")
        folder = "" if target.files else host.make_folder("pgcaliper-reads-")
        try:
            if folder:
                runner.on_host(target.prepare_command(folder))
            outputs = [runner.on_host(target.read_command(folder)) for _ in range(runner.setup.pace.repeats)]
        finally:
            if folder:
                with contextlib.suppress(Failure):
                    host.remove_folder(folder)
        return [1000 * statistics.median(times) for output in outputs if (times := copy_times(output, BLOCK))]


def _why_no_commits(setup: ProbeSetup) -> str:
    if setup.facts.setting("fsync") == "off":
        return "With fsync off, a commit does not wait for the disk."
    return setup.why_no_scratch
