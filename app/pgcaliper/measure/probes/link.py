"""The probes of the way to the server: a round trip, and a new connection."""

import statistics

from msgspec.structs import replace

from pgcaliper.measure.pgbench import Load, percentiles
from pgcaliper.measure.probes.probe import Probe, with_spread
from pgcaliper.measure.probes.runner import ProbeRunner, RepeatedLoad, typical_latency
from pgcaliper.measure.probes.setup import SELECT_ONE, ProbeSetup
from pgcaliper.model.probes import ProbeResult, figure
from pgcaliper.model.units import Unit

LONGEST_CONNECT_RUN = 4
"""Each closed connection holds a port for a minute, and longer runs could use up the machine's supply."""
_OUTSIDE_LOGINS = ("ldap", "pam", "radius")


class RoundTrip(Probe):
    name = "round-trip"
    title = "Round trip"
    tells = "Whether the other results are bound by the network."
    light = True

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        return [RepeatedLoad(setup.load(SELECT_ONE, 1), setup.pace.repeats, setup.pace.warm_up, keep_latencies=True)]

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        [series] = self.series(runner.setup)
        runs = runner.repeat(series, self.title)
        times = [typical_latency(run) for run in runs]
        runner.round_trip_ms = statistics.median(times)
        meaning = (
            "so the throughput figures say more about the network than about the server"
            if runner.network_bound
            else "so the network does not limit the other results"
        )
        return replace(
            self.result(runner, f"A round trip takes {with_spread(times, 'ms')}, {meaning}."),
            clients=1,
            runs=tuple(run.tps for run in runs),
            tps=statistics.median(run.tps for run in runs),
            latency_ms=percentiles([latency for run in runs for latency in run.latencies_ms]),
            figures=figure("probe.round_trip", runner.round_trip_ms, Unit.MILLISECONDS),
        )


class Connect(Probe):
    name = "connect"
    title = "Connect per transaction"
    tells = "What a new connection costs, and so what a pooler would save."
    light = True

    def obstacle(self, setup: ProbeSetup) -> str:
        session = setup.session
        if session.pooled:
            return ""
        if session.login_trigger:
            return "This database has a login trigger, which each of thousands of connections would fire."
        if session.login_method in _OUTSIDE_LOGINS:
            return f"Logins are checked by {session.login_method.upper()}, which thousands of connections would flood."
        return ""

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        load = Load(SELECT_ONE, clients=1, seconds=min(setup.pace.seconds, LONGEST_CONNECT_RUN), reconnect=True)
        return [RepeatedLoad(load, setup.pace.repeats, min(setup.pace.warm_up, 2))]

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        [series] = self.series(runner.setup)
        runs = runner.repeat(series, self.title)
        # The whole cycle counts, since a backend's first statement and its exit are part of the price.
        times = [max(1000 / run.tps - (runner.round_trip_ms or 0), 0) for run in runs]
        through = " to the pooler" if runner.setup.facts.flag("server.behind_pooler") else ""
        link = ", the link's round trips included" if runner.network_bound else ""
        return replace(
            self.result(runner, f"A new connection{through} costs {with_spread(times, 'ms')}{link}."),
            seconds=series.load.seconds,
            clients=1,
            runs=tuple(run.tps for run in runs),
            tps=statistics.median(run.tps for run in runs),
            figures=figure("probe.connect_time", statistics.median(times), Unit.MILLISECONDS),
        )
