"""Are the CPUs saturated?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.server import SATURATED
from pgcaliper.advise.sizing.existing_pools import active_sessions_could_fill_cpus
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import observation_caveat, sentences, unknown_finding, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import counted, human_number, percent

CODE = CheckCode.CPU
NOTABLE_STEAL = 0.1
LITTLE_TO_SPARE = 0.7
LIGHT_LOAD = 0.25
"""Sessions on a CPU, on average."""
EXPLANATION = (
    "Once the CPUs are saturated, every statement waits its turn for one. More connections, a larger pool or more "
    "buffers then add little."
)
_finding = partial(Finding, code=CODE, meaning=EXPLANATION)


def examine(sizing: Sizing) -> Finding:
    server, facts = sizing.server, sizing.facts
    busy, steal = facts.number("workload.cpu_busy"), facts.number("workload.cpu_steal") or 0
    running, cpus = facts.number("workload.running"), facts.cpus
    if server.cpu_saturated is None or (not server.cpu_saturated and facts.flag("workload.idle")):
        return unknown_finding(
            CODE,
            "CPU load is unknown, as the CPUs were not observed under load",
            "",
            "Observe the server at a busy time. Where the host cannot be read, enter its number of CPUs.",
            "workload.cpu_busy" if cpus else "host.cpu.count",
        )
    own, others = facts.number("workload.cpu_postgres"), facts.number("workload.cpu_others")
    mostly_others = own is not None and others is not None and others > own
    seen = sentences(
        "" if busy is None else f"The CPUs were {percent(busy)} busy.",
        "" if own is None or others is None else _who_uses_the_cpu(own, others),
        f"CPU steal was another {percent(steal)}." if steal >= NOTABLE_STEAL / 5 else "",
        f"On average {human_number(round(running, 1))} sessions were running or queued on {counted(cpus, 'CPU')}."
        if running is not None and cpus
        else "",
    )
    judged = partial(
        _finding,
        seen=seen,
        confidence="medium" if busy is None else "high",
        confidence_reason="It is based on the active sessions that have no wait event."
        if busy is None
        else "The kernel counts it.",
    )
    stolen = f", and {percent(steal)} taken by the hypervisor" if steal >= NOTABLE_STEAL / 5 else ""
    if not server.cpu_saturated:
        if busy is None and (running or 0) >= LIGHT_LOAD:
            return unknown_finding(
                CODE,
                "Whether the CPUs keep up is unknown, as the host was not read",
                sentences(seen, "Other processes may have kept these sessions waiting for a CPU."),
                "Observe with access to the host, or enter the CPU utilisation that its monitoring shows.",
                "workload.cpu_busy",
            )
        if busy is not None and busy + steal >= LITTLE_TO_SPARE:
            whose = ", mostly with other processes" if mostly_others else ""
            title = f"The CPUs have little to spare: {percent(busy)} busy{whose}{stolen}"
            action = "Before the traffic grows, tune the statements that take most time, or add CPUs."
            if mostly_others:
                action = "Before the traffic grows, move the other processes off this host, or limit their CPU."
            return with_caveats(judged(severity=Severity.INFO, title=title, action=action), observation_caveat(server))
        title = "The load is too light for the CPUs to matter" if busy is None else "The CPUs have spare capacity"
        return with_caveats(
            judged(severity=Severity.OK, title=title, action="Nothing to do."), observation_caveat(server)
        )
    steal_advice = (
        "Ask the provider for dedicated CPUs, or an instance type that is not burstable."
        if steal >= NOTABLE_STEAL
        else ""
    )
    if running is None and own is None and not active_sessions_could_fill_cpus(server):
        return judged(
            severity=Severity.WARNING,
            title="The CPUs are saturated, but few of PostgreSQL's sessions are active",
            meaning="So few sessions cannot keep these CPUs busy, unless they run parallel queries.",
            action=sentences(steal_advice, "Find the processes that use the CPU, as with top, before adding any."),
        )
    # Under a quota the server can be short of CPU on a host that is not.
    if own is not None and mostly_others and (busy or 0) + steal >= SATURATED:
        return judged(
            severity=Severity.WARNING,
            title=f"PostgreSQL uses {percent(own)} of the CPU; other processes use {percent(others or 0)}",
            meaning="Statements wait for a CPU behind other processes, so tuning the server gains little CPU time.",
            action=sentences(steal_advice, "Move the other processes off this host, or limit their CPU."),
        )
    few_running = own is None and running is not None and cpus and running < cpus / 4
    return judged(
        severity=Severity.WARNING,
        title="The CPUs are saturated"
        + (f": {percent(busy)} busy{stolen}" if busy and busy + steal >= SATURATED else ""),
        action=sentences(
            steal_advice,
            "Active sessions use little of the CPU, so first check what else runs on the host." if few_running else "",
            "Find the statements that take most time, with pg_stat_statements, or add CPUs.",
        ),
    )


def _who_uses_the_cpu(own: float, others: float) -> str:
    return f"PostgreSQL used {percent(own)} of the host's CPU, and other processes {percent(others)}."


CHECK = Check(
    CODE,
    "CPU load",
    EXPLANATION,
    (
        f"A warning from {SATURATED:.0%} busy in the time range advised on, including CPU steal. Without the host, or "
        "under a cgroup's quota, it compares the running sessions with the number of CPUs.",
        f"From {LITTLE_TO_SPARE:.0%} busy it is information, and does not pass.",
        f"Without the host it never passes, unless fewer than {LIGHT_LOAD:g} sessions were running on average: other "
        "processes may be using the CPUs.",
    ),
    (sources.MANUAL_STATISTICS,),
    examine,
)
