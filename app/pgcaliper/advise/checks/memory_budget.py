"""Does the expected peak fit in memory?"""

from dataclasses import replace
from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.budget import BACKEND_MEMORY, BLOAT_SHARE, FREE_MEMORY_SHARE, GROWN_BACKEND, OS_RESERVE_SHARE
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import logged_memory, memory_distress, memory_zfs
from pgcaliper.advise.checks.memory_remedies import lower_for_roles, recycle, remedy
from pgcaliper.advise.server import (
    LARGEST_ZFS_SHARE,
    NEARLY_EXHAUSTED,
    RECENT,
    STALLED_SHARE,
    UNMEASURED_SERVICES_SHARE,
    UNSTATED_ACTIVE_SHARE,
    Server,
)
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import (
    Caveat,
    default_caveat,
    no_memory,
    no_server,
    peak_caveat,
    sentences,
    with_caveats,
)
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import counted, human_duration, human_size, listed, percent

CODE = CheckCode.MEMORY_BUDGET
_finding = partial(Finding, code=CODE)

BLOAT_WARNING_SHARE = 0.5
FEW_SORTS = 20


def propose(sizing: Sizing) -> list[Change]:
    if not sizing.has_budget:
        return []
    now, planned = sizing.now, sizing.planned
    dismissed = sizing.server.dismissed
    follows_buffers = sizing.buffers_change and CheckCode.SHARED_BUFFERS not in dismissed
    finding = (
        CheckCode.SHARED_BUFFERS
        if follows_buffers and (sizing.ledger.fits_two_sorts(now) or CODE in dismissed)
        else CODE
    )
    reason = "Lowered so that the expected peak fits in memory."
    if sizing.server.recent_kills and sizing.budget_now.fits:
        reason = "Lowered after an OOM kill, so that more sessions and vacuums fit in memory at once."
    changes = []
    if planned.work_mem < now.work_mem:
        changes += sizing.setting("work_mem", planned.work_mem, finding, reason, _working_memory(sizing))
    if planned.maintenance_work_mem < now.maintenance_work_mem:
        arithmetic = (
            f"One vacuum and one index build at once then take {human_size(sizing.budget_planned.maintenance)}."
        )
        changes += sizing.setting("maintenance_work_mem", planned.maintenance_work_mem, finding, reason, arithmetic)
    return changes


def examine(sizing: Sizing) -> Finding:
    if (not sizing.has_budget or sizing.budget_now.fits) and (finding := memory_distress.distress(sizing)):
        return finding
    if not sizing.server.has_server:
        return no_server(CODE, "The memory budget needs PostgreSQL's settings")
    if not sizing.has_budget:
        return _few_sorts_fit(sizing) or no_memory(
            CODE, "The memory budget cannot be calculated without the server's RAM"
        )
    if not sizing.budget_now.fits:
        finding = _overruns(sizing)
    elif not sizing.budget_planned.fits:
        finding = _broken_by_pins(sizing)
    else:
        finding = (
            _fits_narrowly(sizing)
            or memory_zfs.arc_may_not_fit(sizing)
            or memory_distress.growth(sizing)
            or memory_distress.possible_kill(sizing)
            or _not_shown_to_fit(sizing)
            or _fits(sizing)
        )
        finding = with_caveats(finding, _backend_doubt(sizing), default_caveat(sizing.server, "work_mem"))
    return with_caveats(finding, peak_caveat(sizing.server), _sharing_doubt(sizing.server))


def _overruns(sizing: Sizing) -> Finding:
    budget, sure = sizing.budget_now, sizing.ledger.surely_overruns(sizing.now) or sizing.server.recent_kills
    largest = max(budget.parts, key=lambda name: budget.parts[name])
    needs = f"{'needs' if sure else 'may need'} {human_size(budget.needed)}"
    killer = (
        "the cgroup's limit is enforced by killing a process"
        if sizing.server.limited
        else ("the kernel first gives up the file cache, then swaps or kills a process")
    )
    afterwards = sizing.budget_planned.needed - sizing.ledger.bloat_and_role_memory(sizing.planned)
    effect = f"The expected peak falls to {human_size(afterwards)}." if afterwards < budget.needed else ""
    return _finding(
        severity=Severity.CRITICAL if sure else Severity.WARNING,
        title=f"The expected peak {needs}, and only {human_size(budget.memory)} is available"
        + (". The OOM killer has already killed a process" if sizing.server.recent_kills else ""),
        seen=sentences(
            _where_from(sizing.server),
            f"With {_load(sizing)}, the largest consumer is {largest.lower()}, at {human_size(budget.parts[largest])}.",
            memory_distress.kills_seen(sizing),
        ),
        meaning=f"When memory runs out, {killer}. Losing one backend that way makes PostgreSQL drop every session "
        "and go through crash recovery.",
        action=sentences(
            remedy(sizing), memory_distress.raise_the_limit(sizing), memory_distress.too_many_backends(sizing)
        ),
        arithmetic=_arithmetic(sizing),
        confidence="high" if sure else "low",
        confidence_reason=_grounds(sizing),
        effect=effect,
        asks_for=() if sure else ("server.page_tables",),
    )


def _fits_narrowly(sizing: Sizing) -> Finding | None:
    """A warning for a peak that fits the budget, and is in danger all the same."""
    server, ledger, budget = sizing.server, sizing.ledger, sizing.budget_now
    warning = partial(
        _finding,
        severity=Severity.WARNING,
        seen=sentences(_where_from(server), f"With {_load(sizing)}, it needs {human_size(budget.needed)}."),
        arithmetic=_arithmetic(sizing),
        confidence_reason=_grounds(sizing),
    )
    if ledger.bloat(sizing.now) > budget.memory * BLOAT_WARNING_SHARE:
        return warning(
            title=f"The backends' own memory takes {human_size(budget.backends)} of {human_size(budget.memory)}",
            meaning="That is far more than their sorts explain, and further growth ends in a killed process.",
            action=recycle(sizing),
            effect=f"About {human_size(ledger.bloat(sizing.now))} returns to the OS cache.",
        )
    if ledger.set_by_roles(sizing.now) > budget.os_cache:
        return warning(
            title="Memory settings of roles or databases add "
            f"{human_size(ledger.set_by_roles(sizing.now))} to the peak",
            meaning="A second sort or hash in each of those sessions would not fit.",
            action=lower_for_roles(sizing),
        )
    if not ledger.fits_two_sorts(sizing.now):
        fixed = ledger.fits_two_sorts(sizing.planned)
        return warning(
            title="Memory has room for fewer than two full-size sorts in each active session",
            meaning="One reporting query often runs several sorts and hashes at once, and each may take all of "
            f"work_mem. A second one in every active process would need {human_size(ledger.second_sorts(sizing.now))}, "
            f"and {human_size(budget.os_cache)} is spare.",
            action=sentences(
                remedy(sizing) if fixed else "Run fewer queries at once, or add memory.",
                memory_zfs.cap_the_arc(sizing),
            ),
            effect="A burst of reporting queries spills to disk instead of exhausting memory.",
        )
    available = sizing.facts.integer("host.memory.available")
    if server.exhausted:
        return warning(
            title=f"The host has only {human_size(available or 0)} of memory available",
            meaning=f"The budget expects {human_size(budget.os_cache)} to be spare, so something else is using "
            "the rest.",
            action=sentences(memory_distress.find_the_memory(sizing), "Until then, no memory setting rises."),
            confidence_reason="The kernel measured this, so it takes precedence over the budget's estimate.",
            asks_for=("server.private_memory", "host.memory.other_services"),
        )
    return None


def _few_sorts_fit(sizing: Sizing) -> Finding | None:
    """Without a budget or a peak: a work_mem so large that an ordinary burst would exhaust memory."""
    server = sizing.server
    if not server.memory or sizing.facts.known("server.connections.active") or server.unresolved("work_mem"):
        return None
    work_mem = int(server.amount("work_mem"))
    each = sizing.ledger.per_query(work_mem)
    if not 0 < (sessions := server.memory // each) < min(FEW_SORTS, server.connection_limit):
        return None
    return _finding(
        severity=Severity.WARNING,
        title=f"work_mem is high: at {human_size(work_mem)}, {sessions + 1} large queries at once would exhaust memory",
        seen=f"{_where_from(server)} One sort or hash may take {human_size(each)}.",
        meaning="Every active session may take that much at once, and one query can take it several times.",
        action="Unless fewer queries than that ever run at once, lower work_mem. Give more only to the statements "
        "that need it, with SET LOCAL or a role of their own.",
        confidence="medium",
        confidence_reason="The active sessions at the peak were not counted.",
        asks_for=("server.connections.active",),
    )


def _not_shown_to_fit(sizing: Sizing) -> Finding | None:
    """Unknown, where a figure that was only assumed could well break the budget."""
    ledger, now, budget = sizing.ledger, sizing.now, sizing.budget_now
    unknown = partial(
        _finding,
        severity=Severity.UNKNOWN,
        confidence="low",
        confidence_reason=_grounds(sizing),
        arithmetic=_arithmetic(sizing),
    )
    uncounted = [
        key for key in ("server.connections.total", "server.connections.active") if not sizing.facts.known(key)
    ]
    everyone = now.connections if sizing.facts.known("server.connections.total") else now.max_connections
    if uncounted and not ledger.fits(replace(now, connections=everyone, active=everyone)):
        return unknown(
            title="Whether the peak fits in memory is unknown, as its connections were not counted",
            seen=f"It fits with {_load(sizing)}, and does not with {everyone:,} active.",
            action="Enter the connections at peak and how many are active, or observe the server at a busy time.",
            asks_for=tuple(uncounted),
        )
    if ledger.private_memory is None and now.connections * (GROWN_BACKEND - BACKEND_MEMORY) > budget.os_cache:
        return unknown(
            title="Whether the peak fits in memory is unknown, as the backends were not measured",
            seen=f"It fits while each of {counted(now.connections, 'backend')} holds {human_size(BACKEND_MEMORY)}, and "
            f"does not at the {human_size(GROWN_BACKEND)} that long-lived ones often reach.",
            action="Assess with access to the host, or enter the sum of RssAnon over the backends.",
            asks_for=("server.private_memory",),
        )
    return None


def _backend_doubt(sizing: Sizing) -> Caveat | None:
    if sizing.ledger.private_memory is None:
        return "medium", f"The backends were not measured, so each was taken to hold {human_size(BACKEND_MEMORY)}."
    return None


def _broken_by_pins(sizing: Sizing) -> Finding:
    budget = sizing.budget_planned
    return _finding(
        severity=Severity.WARNING,
        title=f"With the pinned values the peak would need {human_size(budget.needed)} of {human_size(budget.memory)}",
        seen=sentences(_where_from(sizing.server), f"Today it needs {human_size(sizing.budget_now.needed)}."),
        meaning="The server fits in its memory now, and would not after the change.",
        action="Choose smaller values, or add memory first.",
        arithmetic=_arithmetic(sizing),
        confidence_reason=_grounds(sizing),
    )


def _fits(sizing: Sizing) -> Finding:
    budget, worst = sizing.budget_now, sizing.ledger.worst_case(sizing.now)
    seen = sentences(
        _where_from(sizing.server),
        f"With {_load(sizing)}, it needs {human_size(budget.needed)}, which leaves {human_size(budget.os_cache)} "
        f"{'spare' if sizing.server.platform.own_storage else 'for the OS cache'}.",
    )
    everyone = f"all {counted(sizing.now.max_connections, 'permitted connection')}"
    if worst.fits:
        severity, title = Severity.OK, f"The expected peak takes {percent(budget.needed / budget.memory)} of memory"
        meaning = f"Even with {everyone} active at once, the server would fit, at {human_size(worst.needed)}."
    else:
        severity, title = Severity.INFO, "Memory covers the expected peak, but not all connections active at once"
        meaning = (
            f"With {everyone} sorting at once, it would need {human_size(worst.needed)}. "
            "Few servers are sized for that, so the plan lowers no setting for it."
        )
    return _finding(
        severity=severity,
        title=title,
        seen=seen,
        meaning=meaning,
        action="The memory budget calls for no change." if not propose(sizing) else remedy(sizing),
        arithmetic=_arithmetic(sizing),
        confidence_reason=_grounds(sizing),
    )


def _load(sizing: Sizing) -> str:
    return f"{counted(sizing.now.connections, 'connection')}, {sizing.now.active:,} active"


def _where_from(server: Server) -> str:
    memory = human_size(server.memory)
    if server.limited:
        host = f" on a host with {human_size(server.ram)}" if server.ram else ""
        return f"The server's cgroup limits it to {memory}{host}."
    if held := [f"{human_size(size)} for {user}" for user, size in server.held_by_others.items()]:
        return f"Of {human_size(server.ram or 0)} of RAM, {memory} is left for this server after {listed(held)}."
    return f"The server has {memory} of RAM."


def _working_memory(sizing: Sizing) -> str:
    planned, ledger = sizing.planned, sizing.ledger
    return (
        f"({planned.active:,} active + {counted(ledger.parallel_workers(planned.active), 'parallel worker')}) × "
        f"{human_size(ledger.per_query(planned.work_mem))} each = {human_size(sizing.budget_planned.working_memory)}."
    )


def _arithmetic(sizing: Sizing) -> tuple[str, ...]:
    budgets = {"Now": sizing.budget_now} | ({"Planned": sizing.budget_planned} if sizing.planned != sizing.now else {})
    lines = []
    for label, budget in budgets.items():
        names = {name: name if name.startswith("OS") else name.lower() for name in budget.parts}
        terms = " + ".join(f"{human_size(size)} {names[name]}" for name, size in budget.parts.items() if size)
        lines.append(f"{label}: {terms} = {human_size(budget.needed)} of {human_size(budget.memory)}.")
    return tuple(lines)


def _grounds(sizing: Sizing) -> str:
    if sizing.ledger.measured_page_tables is None and sizing.server.linux:
        ceiling = sizing.ledger.ceiling(sizing.now)
        capped = f"Page tables count for a tenth of memory here, though their ceiling is {human_size(ceiling)}."
        return sentences(
            "Shared memory follows from the settings; page tables and working memory are estimates.",
            capped if ceiling > sizing.budget_now.page_tables == sizing.ledger.critical_level else "",
        )
    return "Shared memory follows from the settings; working memory allows one full sort or hash per active session."


def _sharing_doubt(server: Server) -> Caveat | None:
    if "other services (assumed)" in server.held_by_others:
        return "low", "The host is shared, and the memory of its other services is an assumption."
    if (server.facts.integer("host.memory.zfs_cache") or 0) > (server.ram or 0) * LARGEST_ZFS_SHARE:
        return "medium", "ZFS may grow its cache past the half of RAM allowed for it here; cap it with zfs_arc_max."
    return None


CHECK = Check(
    CODE,
    "Memory budget",
    "Shared memory, page tables, each backend's own memory, sorts, maintenance, idle huge pages and the operating "
    "system all use the same memory, and what is left is the OS cache. Every size in the plan comes "
    "from this one sum.",
    (
        "Memory is the smaller of RAM and the postmaster's cgroup limit, less what ZFS (up to "
        f"{LARGEST_ZFS_SHARE:.0%} of RAM), other clusters and other services hold. On a shared host whose services "
        f"were not measured, they are given {UNMEASURED_SERVICES_SHARE:.0%}.",
        f"A backend counts as {human_size(BACKEND_MEMORY)} unless measured. Each active session and parallel worker "
        "gets work_mem × hash_mem_multiplier, twice for analytics. One vacuum and one index build run at once. "
        f"The operating system keeps about {OS_RESERVE_SHARE:.0%}.",
        "Critical when the expected peak does not fit. Working memory is lowered first, as that needs only a reload, "
        "and shared_buffers if that is not enough or it is itself the cause. If nothing fits, the plan says so.",
        "For a mixed workload, a warning when a second sort or hash in each active process would not fit. work_mem "
        "then comes down until it does.",
        f"Backends that hold over {human_size(GROWN_BACKEND)} each and {BLOAT_SHARE:.0%} of memory beyond their sorts "
        "are to be recycled, and nothing is lowered to make room for them. Past half of memory that is a warning.",
        f"A warning when the host has under {NEARLY_EXHAUSTED:.0%} of its RAM available, whatever the budget says.",
        "work_mem, hash_mem_multiplier, temp_buffers and maintenance_work_mem that are set for a role or a database "
        "count for the sessions that have them. They are to be lowered there, and no other setting is cut for them.",
        f"After a kill by the OOM killer it never passes, and no memory setting rises, unless the server has run "
        f"undisturbed for {human_duration(RECENT)}. The same holds while processes stall on memory for "
        f"{STALLED_SHARE:.0%} of the time.",
        "After a kill, maintenance_work_mem comes down until all of autovacuum's workers fit. Where sessions were not "
        f"counted, work_mem comes down until {UNSTATED_ACTIVE_SHARE:.0%} of max_connections can be active.",
        f"Unknown when the server started in the last {human_duration(RECENT)} and its cgroup counts no OOM kill, "
        "unless the host counts none either: a restarted container or service counts from zero.",
        "A warning when the backends grew steadily to the end of an observation, at a pace that would use up the "
        f"spare memory within {human_duration(memory_distress.GROWTH_HORIZON)}.",
        f"Where neither shared_buffers nor the peak is known, a warning if memory holds fewer than {FEW_SORTS} sorts.",
        "Unknown when it fits only on an assumption: if uncounted connections were all active, or unmeasured backends "
        f"held {human_size(GROWN_BACKEND)} each, it would not.",
        f"No increase may take the budget past {1 - FREE_MEMORY_SHARE:.0%} of memory.",
        "Page tables that were not measured count at their ceiling, up to a tenth of memory.",
        "The worst case, with every permitted connection active, is information and lowers nothing.",
        "Critical when the logs show an OOM kill, an out of memory error, or a start that failed for lack of memory.",
        "On ZFS, a cap on the ARC is offered whenever memory is short. A peak that does not fit beside the largest ARC "
        "is a warning.",
    ),
    (sources.MANUAL_RESOURCES, sources.MANUAL_KERNEL),
    examine,
    propose,
    rests_on=("shared_buffers", "work_mem", "maintenance_work_mem"),
    evidence=(logged_memory.allocation_failures, logged_memory.failed_start),
)
