"""What the kernel and the backends show that the budget's sum does not: kills, stalls, and growth."""

from functools import partial

from pgcaliper.advise.server import RECENT
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import Unit, counted, human_duration, human_size, percent

GROWTH_HORIZON = 7 * 86_400
_finding = partial(Finding, code=CheckCode.MEMORY_BUDGET)
_NOTHING_RISES = "Until then, no memory setting rises."


def kills_seen(sizing: Sizing) -> str:
    kills = sizing.server.recent_kills
    return f"The OOM killer has struck {'once' if kills == 1 else counted(kills, 'time')}." if kills else ""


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
            action=f"Find what holds the memory, by each process's RssAnon and VmPTE, or add some. {_NOTHING_RISES}",
            confidence_reason="The kernel measured this, so it takes precedence over the budget's estimate.",
        )
    return None


def _killed(sizing: Sizing) -> Finding:
    facts, kills = sizing.facts, sizing.server.recent_kills
    undisturbed, uptime = facts.number("server.undisturbed"), facts.number("server.uptime")
    crashed = undisturbed is not None and uptime is not None and undisturbed < uptime - 60
    # A count for the whole host may be of other programs.
    ours = (
        crashed or bool(facts.integer("workload.oom_kills")) or "/proc/vmstat" not in facts["server.oom_kills"].source
    )
    since = f"PostgreSQL last went through crash recovery {human_duration(undisturbed or 0)} ago." if crashed else ""
    return _finding(
        severity=Severity.CRITICAL if ours else Severity.WARNING,
        title=f"The OOM killer has killed {counted(kills, 'process', 'processes')}" + ("" if ours else " on this host"),
        seen=sentences(kills_seen(sizing), since, _on_paper(sizing)),
        meaning="Memory has really run out. When the victim is a backend, PostgreSQL drops every session and goes "
        "through crash recovery.",
        action="Find the victims and their sizes in the kernel's log (journalctl -k, or the pod's events), and the "
        f"statements in PostgreSQL's log after “terminated by signal 9”. {_NOTHING_RISES}",
        confidence="high" if ours else "medium",
        confidence_reason="The kernel counts the kills, though not their dates."
        + ("" if ours else " They may have hit other programs."),
        asks_for=("server.oom_kills",),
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
