"""The probe that finds where more active sessions stop helping."""

import statistics
from collections.abc import Sequence
from dataclasses import replace as changed

from msgspec.structs import replace

from pgcaliper.measure.pgbench import SELECT_ONLY
from pgcaliper.measure.probes.probe import Probe
from pgcaliper.measure.probes.runner import ProbeRunner, RepeatedLoad
from pgcaliper.measure.probes.setup import ProbeSetup
from pgcaliper.model.probes import NETWORK_BOUND_MS, ProbeResult, RampPoint, figure
from pgcaliper.model.units import Unit, counted, human_number

MOST_POINTS = 6
FEWEST_POINTS = 3
NEAR_PEAK = 0.9
SLOWEST_LINK_MS = 10


def client_counts(most: int) -> list[int]:
    """One client, then the highest powers of two that fit."""
    return [1, *[2**power for power in range(1, most.bit_length())][1 - MOST_POINTS :]]


def knee(curve: Sequence[RampPoint], round_trip_ms: float) -> RampPoint | None:
    """The first point near the peak, in clients that the server held. None if the curve never levels off there."""
    peak = max(point.tps for point in curve)
    point = next((point for point in curve[:-1] if point.tps >= NEAR_PEAK * peak), None)
    if not point or round_trip_ms < NETWORK_BOUND_MS:
        return point
    # By Little's law, this many of the clients were on the wire at any moment.
    travelling = point.tps * round_trip_ms / 1000
    return replace(point, clients=round(point.clients - travelling)) if travelling < point.clients / 2 else None


class ClientRamp(Probe):
    name = "client-ramp"
    title = "Client ramp"
    tells = "The knee of the throughput curve: where more active sessions stop helping."
    uses_tables = True

    def obstacle(self, setup: ProbeSetup) -> str:
        if len(client_counts(setup.most_clients)) < FEWEST_POINTS:
            return f"Only {counted(setup.most_clients, 'connection')} can be spared, too few to draw a curve."
        if (round_trip := 1000 * setup.link_seconds) > SLOWEST_LINK_MS:
            return f"A round trip of {round_trip:.0f} ms from this machine would hide the server's knee."
        return super().obstacle(setup)

    def series(self, setup: ProbeSetup) -> list[RepeatedLoad]:
        seconds = max(setup.pace.seconds // 2, 1)
        return [
            RepeatedLoad(
                changed(setup.load(SELECT_ONLY, clients), seconds=seconds),
                setup.pace.repeats,
                warm_up=setup.pace.warm_up if clients == 1 else 0,
                in_scratch=True,
            )
            for clients in client_counts(setup.most_clients)
        ]

    def measure(self, runner: ProbeRunner) -> ProbeResult:
        steps = self.series(runner.setup)
        runner.repeat(changed(steps[0], repeats=0), self.title)
        rates: dict[int, list[float]] = {step.load.clients: [] for step in steps}
        # Whole passes, so that a passing disturbance touches one run of each point rather than all runs of one.
        for number in range(1, steps[0].repeats + 1):
            for step in steps:
                clients = step.load.clients
                runner.announce(f"{self.title}: {counted(clients, 'client')}, pass {number} of {step.repeats}")
                rates[clients].append(runner.run(step, step.load, self.title).tps)
        medians = {clients: statistics.median(runs) for clients, runs in rates.items()}
        curve = tuple(RampPoint(clients, tps, 1000 * clients / tps) for clients, tps in medians.items())
        bend = knee(curve, runner.round_trip_ms or 0)
        last = curve[-1]
        return replace(
            self.result(runner, _summary(bend, last, runner.network_bound)),
            seconds=steps[0].load.seconds,
            # The last point is the same from one assessment to the next, so it is the one to compare.
            clients=last.clients,
            runs=tuple(rates[last.clients]),
            tps=last.tps,
            curve=curve,
            figures=figure("probe.knee", bend.clients, Unit.COUNT) if bend else {},
        )


def _summary(bend: RampPoint | None, last: RampPoint, network_bound: bool) -> str:
    end = f"{last.clients} clients gave {human_number(last.tps)} TPS"
    if bend:
        busy = counted(bend.clients, "busy client")
        return f"Throughput levels off at {busy} and {human_number(bend.tps)} TPS; {end}."
    if network_bound:
        return f"The clients spent their time on the network, so the server's knee does not show; {end}."
    return f"Throughput was still rising at the end of the ramp, where {end}."
