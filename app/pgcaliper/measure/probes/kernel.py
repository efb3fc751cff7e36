"""The probe that shows how much CPU mitigations can be costing."""

import statistics

from msgspec.structs import replace

from pgcaliper.interpret.observation.kernel_counters import CpuTimes, parse_cpu_times
from pgcaliper.measure.pgbench import SELECT_ONLY
from pgcaliper.measure.probes.dd import copy_times
from pgcaliper.measure.probes.probe import Probe, with_spread
from pgcaliper.measure.probes.runner import ProbeRunner, RepeatedLoad
from pgcaliper.measure.probes.setup import SELECT_ONE, ProbeSetup
from pgcaliper.model.facts import Facts
from pgcaliper.model.probes import ProbeResult, figure
from pgcaliper.model.units import Unit, percent

COPIED_BYTES = 200_000
# Each byte is one read and one write.
SYSTEM_CALLS = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={COPIED_BYTES}"]


class KernelEntry(Probe):
    name = "kernel-entry"
    title = "Kernel entry"
    tells = "Time per system call and the kernel's share of CPU under load: what mitigations can be costing."
    light = True

    def ruled_out(self, facts: Facts) -> str:
        if facts.text("host.os") not in (None, "linux"):
            return "The server does not run on Linux."
        if facts.text("host.access") not in ("local", "ssh", "sql"):
            return "The server's host cannot be read. Connect with SSH to run this probe."
        return ""

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        """Cached reads where other probes bring the tables, since mitigations cost those most."""
        load = setup.load(SELECT_ONLY, setup.clients) if setup.scratch else setup.load(SELECT_ONE, 1)
        return [RepeatedLoad(load, repeats=2, in_scratch=bool(setup.scratch))]

    def host_commands(self, setup: ProbeSetup) -> list[list[str]]:
        return [SYSTEM_CALLS] if setup.host else []

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        calls = self._call_times(runner) if runner.setup.host else []
        [series] = self.series(runner.setup)
        before = _cpu_times(runner)
        runner.repeat(series, self.title)
        share = _system_share(before, _cpu_times(runner))
        figures: dict[str, float] = {}
        sentences = ["System calls were not timed, which needs a shell with dd on the host."]
        if calls:
            figures |= figure("probe.syscall_time", statistics.median(calls), Unit.MICROSECONDS)
            sentences = [f"A system call takes {with_spread(calls, 'µs')}."]
        if share is not None:
            figures |= figure("probe.system_cpu_share", share, Unit.SHARE)
            load = "cached reads" if series.in_scratch else "one client's empty statements"
            sentences.append(f"Under {load}, the kernel took {percent(share)} of the host's busy CPU time.")
        result = self.result(runner, " ".join(sentences))
        return replace(result, clients=series.load.clients, runs=tuple(calls), unit="µs", figures=figures)

    def _call_times(self, runner: ProbeRunner) -> list[float]:
        """Microseconds per call in each run."""
        runner.announce(f"{self.title}: timing system calls")
        output = "\n".join(runner.on_host(SYSTEM_CALLS) for _ in range(runner.setup.pace.repeats))
        return [seconds * 1e6 / (2 * COPIED_BYTES) for seconds in copy_times(output, COPIED_BYTES)]


def _cpu_times(runner: ProbeRunner) -> CpuTimes | None:
    return parse_cpu_times(runner.live_server.read_host(["/proc/stat"], runner.task).get("/proc/stat", ""))


def _system_share(before: CpuTimes | None, after: CpuTimes | None) -> float | None:
    if not before or not after:
        return None
    user, system = after.user - before.user, after.system - before.system
    return system / (user + system) if min(user, system) >= 0 and user + system else None
