"""Should the buffers be on huge pages, and are they really?"""

import re
from dataclasses import replace
from functools import partial

from pgcaliper.advise import lab, sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import logged_memory
from pgcaliper.advise.checks.huge_pages_cgroup import fell_back, forbidden
from pgcaliper.advise.checks.huge_pages_wording import pool_state, why_called_for
from pgcaliper.advise.effects import of_huge_pages, time_on_huge_pages
from pgcaliper.advise.huge_page_pool import on_system_v
from pgcaliper.advise.limits import exceeds_cgroup_limit
from pgcaliper.advise.server import NEARLY_EXHAUSTED
from pgcaliper.advise.sizing.huge_pages import (
    INTENDED_POOL_SHARE,
    LARGE_BUFFERS,
    SURPLUS_SHARE,
    SURPLUS_SIZE,
    HugePageObstacle,
    cannot_start,
    crashes_on_cgroup_limit,
    owns_pool,
    surplus,
)
from pgcaliper.advise.sizing.result import Sizing, sysctl
from pgcaliper.advise.wording import (
    capital,
    connections_caveat,
    no_memory,
    no_server,
    sentences,
    unknown_finding,
    with_caveats,
    with_lab_result,
)
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect
from pgcaliper.model.facts import Origin
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import GB, counted, human_size, listed

CODE = CheckCode.HUGE_PAGES
_finding = partial(Finding, code=CODE)

EXPLANATION = (
    "Huge pages map memory in large pieces, which shrinks every backend's page tables several hundredfold and keeps "
    "the buffers out of swap. They come from a pool that the kernel sets aside and nothing else can use."
)
# Linux 7.0 changed preemption, which was reported to hurt only very large servers on ordinary pages.
PREEMPTION_KERNEL, PREEMPTION_CPUS, PREEMPTION_BUFFERS = 7, 64, 32 * GB

_OBSTACLES = {
    HugePageObstacle.SYSTEM_V: "Set shared_memory_type back to mmap, unless sysv was chosen for a reason that "
    "still holds. PostgreSQL cannot put a System V segment on huge pages, so the plan does "
    "without them.",
    HugePageObstacle.VERSION: "Upgrade PostgreSQL: huge pages arrived in 9.4. Until then the plan does without them.",
    HugePageObstacle.CONSTRAINT: "Reconsider the constraint on huge pages. Until then the plan does without them.",
    HugePageObstacle.CGROUP: "Grant the container a huge page limit that holds the segment.",
    HugePageObstacle.OVERRUN: "Reduce the server's memory use first: a huge page pool would add to the shortage.",
    HugePageObstacle.DECLINED: "Reconsider huge_pages = off. As it is pinned, the plan does without them.",
    HugePageObstacle.LAB: "Do without them: they were slower in the lab, on this hardware and workload.",
}


def propose(sizing: Sizing) -> list[Change]:
    now, planned, mode = sizing.now, sizing.planned, sizing.huge_pages.mode
    reasons = {
        "on": "If the pool is missing, the server then fails to start instead of silently using ordinary pages.",
        "try": "Every node gets this setting, and a node that has no huge page pool must still start.",
        "off": "The huge pages that the server requests are not available, so it would fail to start or crash.",
    }
    changes = sizing.setting("huge_pages", mode, CODE, reasons[mode]) if mode in reasons else []
    if planned.pool_pages != now.pool_pages:
        grows = planned.pool_pages > now.pool_pages
        reason = (
            "Reserves huge pages for all of PostgreSQL's shared memory."
            if grows
            else "Gives idle huge pages back to the OS cache."
        )
        arithmetic = " ".join(_count(sizing)) if planned.huge_pages else ""
        changes += sysctl(
            "vm.nr_hugepages", sizing.ledger.page_pool.total, planned.pool_pages, CODE, reason, arithmetic
        )
    return changes


def effect(sizing: Sizing, change: Change) -> Effect:
    if sizing.planned.huge_pages and not sizing.now.huge_pages:
        return of_huge_pages(sizing)
    freed = (sizing.now.pool_pages - sizing.planned.pool_pages) * sizing.ledger.page_pool.page_size
    if change.scope == "sysctl" and freed > 0:
        return Effect(f"Gives {human_size(freed)} back to the OS. {NO_MEASURABLE_GAIN.text}")
    return NO_MEASURABLE_GAIN


def examine(sizing: Sizing) -> Finding:
    server, pool, choice = sizing.server, sizing.ledger.page_pool, sizing.huge_pages
    if not server.has_server:
        return no_server(CODE, "The need for huge pages depends on PostgreSQL's settings")
    if server.managed:
        state = {True: "are in use, and are", False: "are not in use, and are", None: "are"}[pool.in_use]
        return _finding(
            severity=Severity.NOT_APPLICABLE,
            title=f"Huge pages {state} managed by the provider on {server.platform_name}",
        )
    over_limit = exceeds_cgroup_limit(sizing.ledger, sizing.now) or (
        choice.mode == "off" and exceeds_cgroup_limit(sizing.ledger, sizing.planned)
    )
    if over_limit and server.shown("huge_pages") in ("on", "try") and not on_system_v(server):
        if crashes_on_cgroup_limit(sizing.ledger, sizing.now) or choice.mode == "off":
            return forbidden(sizing)
        if pool.limit or choice.reason:
            return fell_back(sizing)
    if not sizing.has_budget:
        return no_memory(CODE, "Huge pages cannot be sized without the server's RAM")
    if cannot_start(sizing.ledger):
        return _will_not_start(sizing)
    if pool.in_use:
        finding = _in_use(sizing)
    elif choice.reason is not None:
        finding = _called_for(sizing)
    elif surplus(sizing.ledger, sizing.now) and not server.limited:
        finding = _idle_pool(sizing)
    else:
        return with_caveats(_not_needed(sizing), connections_caveat(server))
    return with_lab_result(finding, lab.on_huge_pages(server))


def _will_not_start(sizing: Sizing) -> Finding:
    pooled = sizing.ideal.huge_pages
    cause = "the pool is too small"
    detail = "The pool has to hold the whole shared segment, which is a few per cent larger than shared_buffers."
    if on_system_v(sizing.server):
        cause, detail = "shared_memory_type is sysv", "PostgreSQL can use them only with shared_memory_type = mmap."
    return _finding(
        severity=Severity.CRITICAL,
        title=f"The server cannot start: huge_pages is on, and {cause}",
        seen=pool_state(sizing),
        meaning=f"With huge_pages = on there is no fallback. {detail}",
        action=f"Set vm.nr_hugepages to {sizing.ideal.pool_pages:,} and read it back before the next start."
        if pooled
        else "Set huge_pages to off before the next start.",
        arithmetic=_count(sizing) if pooled else (),
        confidence_reason="It follows from the settings and the size of the pool.",
        effect="Lets the server start.",
    )


def _in_use(sizing: Sizing) -> Finding:
    now, planned, pool = sizing.now, sizing.planned, sizing.ledger.page_pool
    idle = surplus(sizing.ledger, now) if owns_pool(sizing.ledger) else 0
    severity, title, action = Severity.OK, "The buffers are on huge pages", "Nothing to do."
    if planned.pool_pages != now.pool_pages:
        severity, action = Severity.WARNING, f"Set vm.nr_hugepages to {planned.pool_pages:,}, in the runbook's order."
        title = "The pool of huge pages must change size with shared_buffers"
        if idle and not sizing.buffers_change:
            title = f"{human_size(idle * pool.page_size)} of the huge page pool is unused"
    elif sizing.facts.replicated and sizing.huge_pages.mode == "on":
        action = "Check that every node has the same pool: with huge_pages = on, a node without one cannot start."
    seen_directly = sizing.facts.known("server.huge_pages_in_use") or sizing.server.shown("huge_pages") == "on"
    return _finding(
        severity=severity,
        title=title,
        seen=pool_state(sizing),
        meaning=EXPLANATION,
        action=action,
        arithmetic=_count(sizing) if severity.needs_action and planned.huge_pages else (),
        confidence="high" if seen_directly else "medium",
        confidence_reason="Their use is certain."
        if seen_directly
        else "Their use is inferred from the size of the pool.",
        effect="The pool is the right size for the shared memory segment." if severity.needs_action else "",
    )


def _called_for(sizing: Sizing) -> Finding:
    server, ledger, pool, blocker = sizing.server, sizing.ledger, sizing.ledger.page_pool, sizing.huge_pages.blocker
    if blocker is HugePageObstacle.PAGE_SIZE and not pool.size_known:
        return unknown_finding(
            CODE,
            "Huge pages are recommended, but their size on this host is unknown",
            why_called_for(sizing),
            "Enter Hugepagesize from /proc/meminfo, so that the pool can be counted.",
            "host.huge_pages.size",
        )
    title = f"Huge pages are recommended for {human_size(sizing.ideal.buffers)} of shared_buffers"
    if blocker is not None:
        title = "Huge pages would save memory here, but the plan cannot use them"
    trap = ""
    mode, segment = server.shown("huge_pages"), ledger.segment(sizing.now)
    if pool.in_use is False and (mode == "try" or owns_pool(ledger)) and pool.available > SURPLUS_SIZE:
        title = f"{human_size(pool.available)} of huge pages is reserved, but the server is not using them"
        if mode == "try" and segment * INTENDED_POOL_SHARE <= pool.available < segment:
            title = "The huge page pool is too small, so the server fell back to ordinary pages"
        trap = f"{human_size(pool.available)} is reserved and unused, while shared_buffers takes ordinary memory."
    ordinary = ledger.ceiling(replace(sizing.ideal, huge_pages=False))
    severity = Severity.INFO if blocker is HugePageObstacle.LAB else Severity.WARNING
    return _finding(
        severity=Severity.CRITICAL if trap and _starves_the_host(sizing) else severity,
        title=title,
        seen=sentences(pool_state(sizing), trap, why_called_for(sizing)),
        meaning=sentences(EXPLANATION, _preemption(sizing)),
        action=_action(sizing),
        arithmetic=_count(sizing) if blocker is None else (),
        checklist=_container_checklist(sizing),
        confidence="low" if pool.in_use is None else "high",
        confidence_reason="Whether they are already in use could not be seen; check that first."
        if pool.in_use is None
        else "The saving in page tables is calculated; any gain in throughput depends on the workload.",
        effect=sentences(
            time_on_huge_pages(sizing),
            f"The ceiling on page tables falls from {human_size(ordinary)} to "
            f"{human_size(ledger.ceiling(replace(sizing.ideal, huge_pages=True)))}, "
            "and the buffers cannot be swapped out.",
        ),
        asks_for=("server.huge_pages_in_use", "host.huge_pages.total") if pool.in_use is None else (),
    )


def _starves_the_host(sizing: Sizing) -> bool:
    """Whether the idle pool is most of the reason that the host has hardly any memory available."""
    available, least = sizing.facts.integer("host.memory.available"), (sizing.server.ram or 0) * NEARLY_EXHAUSTED
    return available is not None and available < least < sizing.ledger.page_pool.available


def _action(sizing: Sizing) -> str:
    pool, blocker, ideal = sizing.ledger.page_pool, sizing.huge_pages.blocker, sizing.ideal
    size = human_size(pool.page_size)
    if blocker is HugePageObstacle.PAGE_SIZE:
        if pool.other_size:
            pages = pool.pages(sizing.ledger.segment(ideal))
            return f"Reserve {pages:,} pages of {size} at boot, or reset huge_page_size to the kernel's default."
        return f"Boot the host with a smaller default huge page size: {size} pages are too coarse for its memory."
    if blocker is not None:
        return _OBSTACLES[blocker]
    mode = sizing.server.pins.get("huge_pages") or ("try" if sizing.facts.replicated else "on")
    reserves = ideal.pool_pages != sizing.now.pool_pages
    at_boot = reserves and pool.boot_only
    verb = "shrink the pool to" if ideal.pool_pages < sizing.now.pool_pages else "reserve"
    parts = (
        f"{verb} {ideal.pool_pages:,} huge pages of {size}{' at boot' if at_boot else ''}" if reserves else "",
        f"set huge_pages to {mode}" if mode != sizing.server.shown("huge_pages") else "",
        "reboot the host" if at_boot else "restart",
    )
    steps = listed(part for part in parts if part)
    if sizing.server.no_restart:
        return f"When a restart is allowed, {steps}. Until then the plan does without them."
    nodes = "Reserve the pool on every node, and verify each: with try, a missing pool goes unnoticed."
    return sentences(f"{capital(steps)}.", nodes if mode == "try" else "")


def _container_checklist(sizing: Sizing) -> tuple[str, ...]:
    server = sizing.server
    contained = server.limited or server.containerised
    if not contained or sizing.huge_pages.blocker or sizing.facts["host.huge_pages.limit"].origin is not Origin.UNKNOWN:
        return ()
    return (
        f"The container is granted {human_size(sizing.ledger.segment(sizing.ideal))} of huge pages. "
        "Kubernetes allows none unless the pod asks for them, and a server that takes them anyway "
        "dies of a bus error.",
    )


def _idle_pool(sizing: Sizing) -> Finding:
    idle = human_size(sizing.ledger.page_pool.available)
    ours = sizing.planned.pool_pages < sizing.now.pool_pages
    return _finding(
        severity=Severity.CRITICAL if _starves_the_host(sizing) else Severity.WARNING,
        title=f"{idle} is reserved as huge pages that nobody uses",
        seen=pool_state(sizing),
        meaning=f"{EXPLANATION} This server is too small to need them.",
        action=f"Set vm.nr_hugepages to {sizing.planned.pool_pages:,}."
        if ours
        else "Find out which program the pool was reserved for, and release it if there is none.",
        confidence="medium",
        confidence_reason="The pool may be reserved for a program that is not running now.",
        effect=f"{idle} returns to the OS cache.",
    )


def _not_needed(sizing: Sizing) -> Finding:
    if sizing.huge_pages.blocker is HugePageObstacle.VERSION:
        title = f"PostgreSQL {sizing.server.version:g} cannot use huge pages"
        return _finding(severity=Severity.NOT_APPLICABLE, title=title)
    ledger = sizing.ledger
    if ledger.warning_level < ledger.ceiling(sizing.ideal) <= ledger.notable_ceiling:
        enough = ledger.warning_level // ledger.ceiling_per_backend(sizing.ideal) + 1
        return unknown_finding(
            CODE,
            "The need for huge pages is unknown, as the connections were not counted",
            f"At this size they pay off from about {counted(enough, 'long-lived connection')}.",
            "Enter the connections at peak.",
            "server.connections.total",
        )
    time = time_on_huge_pages(sizing)
    return _finding(
        severity=Severity.OK,
        title="Huge pages are not needed at this size",
        seen=pool_state(sizing),
        meaning=sentences(
            f"With {human_size(sizing.ideal.buffers)} of buffers and "
            f"{counted(sizing.ideal.connections, 'connection')}, page tables come to about "
            f"{human_size(sizing.ledger.page_tables(sizing.ideal))}: too little to need a pool.",
            time and f"With huge pages: {time.lower()}",
        ),
        action="Nothing to do.",
        confidence_reason="It follows from the size of the buffers and the number of connections.",
    )


def _preemption(sizing: Sizing) -> str:
    kernel = re.match(r"\d{1,3}", sizing.facts.text("host.kernel") or "", re.ASCII)
    large = (sizing.facts.cpus or 0) >= PREEMPTION_CPUS and sizing.ideal.buffers >= PREEMPTION_BUFFERS
    if not kernel or int(kernel[0]) < PREEMPTION_KERNEL or not large:
        return ""
    return (
        "Do this first: on Linux 7.0, one benchmark of a server this large lost half its throughput on ordinary "
        "pages, while hosts on huge pages are reported to be unaffected."
    )


def _count(sizing: Sizing) -> tuple[str, ...]:
    ledger, pool = sizing.ledger, sizing.ledger.page_pool
    segment = ledger.segment(sizing.ideal)
    others = f", plus {pool.foreign:,} that others hold" if pool.foreign else ""
    return (
        f"{human_size(sizing.ideal.buffers)} of buffers, with their bookkeeping, WAL buffers and lock tables, makes a "
        f"segment of {human_size(segment)}.",
        f"In pages of {human_size(pool.page_size)}, that is {pool.pages(segment):,}{others}.",
    )


CHECK = Check(
    CODE,
    "Huge pages",
    EXPLANATION,
    (
        "Advised when page tables are or will be significant, when the buffers are to take most of memory, or from "
        f"{human_size(LARGE_BUFFERS)} of buffers, given the data to fill them.",
        "The pool holds the whole planned segment, in the host's page size, plus what other processes already hold.",
        "Where their use cannot be seen, it is inferred from the size of the pool, unless the measured page tables "
        "are too large for that to be true.",
        "A single server gets huge_pages = on. With standbys, Patroni or CloudNativePG it gets try, because every "
        "node gets the setting but needs a pool of its own.",
        "Critical when the cgroup allows too few and the setting is not off: the server then dies of a bus error. "
        "It is a warning if the server has fallen back, or the cgroup refuses the pages at the start. Also critical "
        "when the setting is on and the pool is too small to start.",
        "A container's grant that falls a little short is kept, and the buffers come down to fit it.",
        "With shared_memory_type = sysv they cannot be used, and the plan does without them.",
        "A warning when try has silently fallen back beside a pool, or when more than "
        f"{human_size(SURPLUS_SIZE)} plus {SURPLUS_SHARE:.0%} of the segment is unused. Idle pages are released only "
        f"on a host that is this server's own. Critical if the host then has under {NEARLY_EXHAUSTED:.0%} of its RAM "
        "available.",
        "Critical when the logs show a bus error, or a start that failed with huge_pages = on. A fallback counts as "
        "safe only where the server was seen to run.",
    ),
    (sources.MANUAL_KERNEL, sources.KERNEL_HUGE_PAGES),
    examine,
    propose,
    "linux",
    settings=("huge_pages",),
    effect=effect,
    rests_on=("shared_buffers",),
    evidence=(logged_memory.failed_start_on_huge_pages, logged_memory.bus_errors),
)
