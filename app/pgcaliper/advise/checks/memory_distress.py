"""What the kernel and the backends show that the budget's sum does not: kills, stalls, and growth."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from pgcaliper.advise.budget import BACKEND_MEMORY, GROWN_BACKEND
from pgcaliper.advise.checks.memory_zfs import cap_the_arc
from pgcaliper.advise.evidence import FROM_THE_LOGS, logged
from pgcaliper.advise.server import RECENT, Server
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.logs import LogKind, Messages
from pgcaliper.model.units import MB, Unit, counted, human_duration, human_size, percent

GROWTH_HORIZON = 7 * 86_400
OUTGROWN_FACTOR = 10
LARGE_WORK_MEM = 128 * MB
_finding = partial(Finding, code=CheckCode.MEMORY_BUDGET)
_NOTHING_RISES = "Until then, no memory setting rises."
_KILLS = {
    LogKind.OOM_KILL: ("PostgreSQL process killed by the OOM killer", "PostgreSQL processes killed by the OOM killer"),
    LogKind.SIGKILL: ("process killed by signal 9", "processes killed by signal 9"),
    LogKind.OOM_REPORT: ("report of an OOM kill", "reports of an OOM kill"),
    LogKind.OTHER_OOM_KILL: ("other program killed by the OOM killer", "other programs killed by the OOM killer"),
}


def kills_seen(sizing: Sizing) -> str:
    server, kills = sizing.server, sizing.server.recent_kills
    if not kills:
        return ""
    if not (messages := _logged_kills(server)):
        return f"The OOM killer has struck {'once' if kills == 1 else counted(kills, 'time')}."
    held = f"The largest held {human_size(messages.largest)} of private memory." if messages.largest else ""
    held = held.replace("The largest", "It") if messages.count == 1 else held
    return sentences(logged(server, messages, *_KILLS[messages.kind]), held)


def _logged_kills(server: Server) -> Messages | None:
    return server.facts.logs.current(*_KILLS)


def find_the_memory(sizing: Sizing) -> str:
    """The next step when memory is short, and the budget does not explain why."""
    if not sizing.server.managed:
        return sentences("Find what holds the memory, by each process's RssAnon and VmPTE.", cap_the_arc(sizing))
    return sentences(
        "Recycle the connections, as a backend gives the memory that it has grown back only on disconnecting: set a "
        "maximum lifetime of half an hour or so in the application's pool or the pooler.",
        "If the provider's chart of free memory jumps when they reconnect, the backends held it.",
        "If it falls suddenly instead, find the statements of that moment in the provider's monitoring.",
    )


def distress(sizing: Sizing) -> Finding | None:
    """For a server whose peak fits on paper, or cannot be added up."""
    if sizing.server.recent_kills:
        return _killed(sizing)
    if sizing.server.stalls_on_memory:
        share = percent(sizing.facts.number("host.memory.pressure") or 0)
        return _finding(
            severity=Severity.WARNING,
            title=f"Processes wait for memory {share} of the time",
            seen=sentences(f"The kernel reports stalls on memory for {share} of the time.", _on_paper(sizing)),
            meaning="It has to reclaim or swap before it can hand memory out, which slows queries and precedes kills.",
            action=sentences(find_the_memory(sizing), _NOTHING_RISES),
            confidence_reason="The kernel measured this, so it takes precedence over the budget's estimate.",
        )
    return None


def _killed(sizing: Sizing) -> Finding:
    facts, kills = sizing.facts, sizing.server.recent_kills
    undisturbed, uptime = facts.number("server.undisturbed"), facts.number("server.uptime")
    crashed = undisturbed is not None and uptime is not None and undisturbed < uptime - 60
    logged_kills = _logged_kills(sizing.server)
    kind = logged_kills.kind if logged_kills else None
    # A count for the whole host may be of other programs.
    whole_host = "/proc/vmstat" in facts["server.oom_kills"].source if kind is None else kind is LogKind.OTHER_OOM_KILL
    ours = crashed or bool(facts.integer("workload.oom_kills")) or not whole_host
    since = f"PostgreSQL last went through crash recovery {human_duration(undisturbed or 0)} ago." if crashed else ""
    victims = counted(kills, "process", "processes")
    finding = _finding(
        severity=Severity.CRITICAL if ours else Severity.WARNING,
        title=f"The OOM killer has killed {victims}" + ("" if ours else " on this host"),
        seen=sentences(kills_seen(sizing), since, _on_paper(sizing)),
        meaning="Memory has really run out. When the victim is a backend, PostgreSQL drops every session and goes "
        "through crash recovery.",
        action=sentences(
            *_oversized(sizing), too_many_backends(sizing), _after_a_kill(sizing, logged_kills), _NOTHING_RISES
        ),
        confidence="high" if ours else "medium",
        confidence_reason=(FROM_THE_LOGS if kind else "The kernel counts the kills, though not their dates.")
        + ("" if ours else " They may have hit other programs."),
        asks_for=("server.oom_kills",),
    )
    if kind is not LogKind.SIGKILL or facts.logs.current(LogKind.OOM_REPORT):
        return finding
    return replace(
        finding,
        title=f"Signal 9 has killed {victims}, most likely from the OOM killer",
        confidence="medium",
        confidence_reason="PostgreSQL's log does not say who sent the signal. A person or a supervisor can too.",
    )


def _oversized(sizing: Sizing) -> Iterator[str]:
    """The settings that can explain a kill, although the expected peak fits or is unknown."""
    server, ledger, now, planned = sizing.server, sizing.ledger, sizing.now, sizing.planned
    if not sizing.has_budget:
        if not server.unresolved("work_mem") and now.work_mem >= LARGE_WORK_MEM:
            size = human_size(now.work_mem)
            yield f"Suspect work_mem first: at {size}, each session can take that several times over."
        return
    if planned.work_mem < now.work_mem and "work_mem" not in server.pins:
        room = sizing.budget_now.os_cache + sizing.budget_now.working_memory
        queries = room // ledger.per_query(now.work_mem)
        yield (
            f"Lower work_mem to {human_size(planned.work_mem)}: at {human_size(now.work_mem)}, {queries + 1:,} large "
            "queries at once exhaust memory."
        )
    if planned.maintenance_work_mem < now.maintenance_work_mem and not ledger.budget(now, every_vacuum=True).fits:
        workers = counted(round(server.amount("autovacuum_max_workers")), "worker")
        yield (
            f"Lower maintenance_work_mem to {human_size(planned.maintenance_work_mem)}: at "
            f"{human_size(now.maintenance_work_mem)}, memory has no room for autovacuum's {workers} at once."
        )


def raise_the_limit(sizing: Sizing) -> str:
    """Where the cgroup's limit is what the peak overruns, and the host was seen to have room for it."""
    server, available = sizing.server, sizing.facts.integer("host.memory.available") or 0
    shortfall = sizing.budget_now.needed - server.memory
    if not server.limited or not 0 < shortfall < available:
        return ""
    return (
        f"Or raise the memory limit from {human_size(server.memory)} to over {human_size(sizing.budget_now.needed)}: "
        f"the host has {human_size(available)} available."
    )


def too_many_backends(sizing: Sizing) -> str:
    """Where connections were not counted, and those that max_connections allows would not fit even while idle."""
    server, limit = sizing.server, sizing.now.max_connections
    uncounted = not sizing.facts.known("server.connections.total")
    if not uncounted or server.assumed("settings.max_connections") or not 0 < server.memory < limit * BACKEND_MEMORY:
        return ""
    return (
        f"Keep the connections well below max_connections: {limit:,} idle backends alone take about "
        f"{human_size(limit * BACKEND_MEMORY)}."
    )


def _after_a_kill(sizing: Sizing, kills: Messages | None) -> str:
    server = sizing.server
    statements = "the statements in PostgreSQL's log after “terminated by signal 9”"
    if server.managed:
        return sentences(find_the_memory(sizing), f"Look also for {statements}.")
    if kills and kills.kind is LogKind.OTHER_OOM_KILL:
        return sentences(
            "The victim was another program. If that log is this server's, its host is shared: add up what the other "
            "programs may take, and leave PostgreSQL only the rest, or move them.",
            cap_the_arc(sizing),
        )
    if not kills or kills.kind is not LogKind.OOM_KILL or not kills.largest:
        return sentences(
            f"Find the victims and their sizes in the kernel's log (journalctl -k, or the pod's events), and "
            f"{statements}.",
            cap_the_arc(sizing),
        )
    if server.unresolved("work_mem"):
        return sentences(f"Find {statements}, and check work_mem.", cap_the_arc(sizing))
    one_query = sizing.ledger.per_query(sizing.now.work_mem) if server.has_server else 0
    outgrown = kills.largest > max(GROWN_BACKEND, OUTGROWN_FACTOR * one_query)
    return sentences(
        f"Find {statements}.",
        "One backend grew far past what work_mem explains, so check that statement's plan, and give connections a "
        "maximum lifetime in case they grow with age."
        if outgrown
        else "The victim held no more than its sorts can explain, so the memory went to many backends together or to "
        "other programs.",
        cap_the_arc(sizing),
    )


def possible_kill(sizing: Sizing) -> Finding | None:
    """A restarted container or service gets a new cgroup, whose count cannot show the kill that ended the last one."""
    facts = sizing.facts
    uptime, on_host = facts.number("server.uptime"), facts.integer("host.oom_kills")
    none_counted = facts.integer("server.oom_kills") == 0 and not sizing.server.entered("server.oom_kills")
    if not none_counted or uptime is None or uptime > RECENT or on_host == 0:
        return None
    return _finding(
        severity=Severity.UNKNOWN,
        title="Whether the OOM killer caused the last restart is unknown",
        seen=sentences(
            f"PostgreSQL started {human_duration(uptime)} ago, and its cgroup counts no OOM kill.",
            f"The host has had {counted(on_host, 'OOM kill')} since its boot." if on_host else "",
            _on_paper(sizing),
        ),
        meaning="A container or service that is restarted gets a new cgroup, which counts from zero.",
        action="Before raising any memory setting, check why it restarted: the pod's last state, the container's "
        "events, or journalctl -k. Then enter the number of OOM kills that hit this server, or 0.",
        confidence="low",
        confidence_reason="The kernel's count for the host has no dates, and includes other programs.",
        asks_for=("server.oom_kills",),
    )


def growth(sizing: Sizing) -> Finding | None:
    hourly, spare = sizing.facts.number("workload.backend_growth", Unit.BYTES_PER_HOUR) or 0, sizing.budget_now.os_cache
    if hourly <= 0 or (seconds := 3600 * spare / hourly) > GROWTH_HORIZON:
        return None
    return _finding(
        severity=Severity.WARNING,
        title=f"The backends keep growing, by {human_size(hourly)} an hour",
        seen=sentences(f"{sizing.facts['workload.backend_growth'].evidence}.".lstrip("."), _on_paper(sizing)),
        meaning=f"At this pace the {human_size(spare)} that is spare would be gone in {human_duration(seconds)}.",
        action="Give connections a maximum lifetime, in the application's pool or with PgBouncer's server_lifetime. "
        "Then look for the cause, such as prepared statements, many partitions or an extension.",
        confidence="low" if sizing.server.weak_observation else "medium",
        confidence_reason="The growth had not slowed by the end of the observation. It may level off later.",
    )


def _on_paper(sizing: Sizing) -> str:
    if not sizing.has_budget:
        return ""
    budget = sizing.budget_now
    return f"By the budget, the expected peak needs only {human_size(budget.needed)} of {human_size(budget.memory)}."
