"""The probes that run one script at a steady number of clients."""

import statistics
from abc import abstractmethod

from msgspec.structs import replace

from pgcaliper.measure.pgbench import SELECT_ONLY, SIMPLE_UPDATE, Script, percentiles
from pgcaliper.measure.probes.probe import Probe, with_spread
from pgcaliper.measure.probes.runner import ProbeRunner, RepeatedLoad
from pgcaliper.measure.probes.setup import ProbeSetup
from pgcaliper.model.probes import ProbeResult, figure
from pgcaliper.model.units import Unit, counted, human_number


class Throughput(Probe):
    subject: str
    fact: str

    @abstractmethod
    def script(self, setup: ProbeSetup) -> Script: ...

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        load = setup.load(self.script(setup), setup.clients)
        return [RepeatedLoad(load, setup.pace.repeats, setup.pace.warm_up, self.uses_tables, keep_latencies=True)]

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        [series] = self.series(runner.setup)
        runs = runner.repeat(series, self.title)
        rates = tuple(run.tps for run in runs)
        latency = percentiles([latency for run in runs for latency in run.latencies_ms])
        summary = f"{self.subject} reached {with_spread(rates, 'TPS')} with {counted(series.load.clients, 'client')}"
        if latency:
            summary += f"; 95% took under {human_number(latency['p95'])} ms"
        if failed := sum(run.failed for run in runs):
            summary += f"; {failed:,} more ended in a deadlock or a serialization failure"
        if runner.network_bound:
            summary += "; the network adds to every statement"
        return replace(
            self.result(runner, f"{summary}."),
            clients=series.load.clients,
            runs=rates,
            tps=statistics.median(rates),
            latency_ms=latency,
            figures=figure(self.fact, statistics.median(rates), Unit.TPS),
        )


class SelectOnly(Throughput):
    name = "select-only"
    title = "Select-only"
    tells = "Throughput and latency of reads from the cache."
    uses_tables = True
    subject = "Cached reads"
    fact = "probe.select_tps"

    def script(self, setup: ProbeSetup) -> Script:
        return SELECT_ONLY


class SimpleUpdate(Throughput):
    name = "simple-update"
    title = "Simple update"
    tells = "Throughput and latency of small writes."
    uses_tables = True
    subject = "Simple updates"
    fact = "probe.update_tps"

    def script(self, setup: ProbeSetup) -> Script:
        return SIMPLE_UPDATE


class OwnScript(Throughput):
    name = "script"
    title = "Own script"
    tells = "Throughput and latency of your own pgbench script, in the database that you connected to."
    subject = "The script"
    fact = "probe.script_tps"

    def obstacle(self, setup: ProbeSetup) -> str:
        return "" if setup.script else "No script was chosen."

    def script(self, setup: ProbeSetup) -> Script:
        assert setup.script
        return setup.script
