"""What the logs show about memory: refused allocations, failed starts, bus errors and a full /dev/shm."""

import math
from functools import partial

from pgcaliper.advise.commit_limit import CommitLimit
from pgcaliper.advise.evidence import FROM_THE_LOGS, logged, outage
from pgcaliper.advise.limits import dev_shm_needed
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import counted, human_size

_finding = partial(Finding, confidence_reason=FROM_THE_LOGS)


def allocation_failures(sizing: Sizing) -> Finding | None:
    server = sizing.server
    if not (failures := sizing.facts.logs.current(LogKind.OUT_OF_MEMORY)):
        return None
    limits = "Check vm.overcommit_memory and vm.overcommit_ratio, and the service's limit on address space."
    commit = CommitLimit(sizing.ledger)
    if at_commit_limit := commit.strict and commit.tight(sizing.now):
        limits = (
            f"Strict overcommit is the likely cause, with a limit of {human_size(commit.limit(sizing.now))}: follow "
            "the overcommit finding first."
        )
    statements = (
        "Find the statements in the log, which lists the backend's memory contexts above each error, and give them a "
        "smaller work_mem or run fewer at once."
    )
    return _finding(
        code=CheckCode.MEMORY_BUDGET,
        severity=outage(server, failures),
        title=f"PostgreSQL ran out of memory {'once' if failures.count == 1 else counted(failures.count, 'time')}",
        seen=logged(server, failures, "refused request for memory", "refused requests for memory"),
        meaning="The statement or the new connection failed. The kernel refuses memory under strict overcommit or a "
        "limit on the process, even while RAM is free.",
        action=sentences(
            "" if at_commit_limit and not server.managed else statements,
            "" if server.managed else limits,
            "Until then, no memory setting rises.",
        ),
    )


def failed_start(sizing: Sizing) -> Finding | None:
    """With huge_pages = on, it is the huge pages check's."""
    server = sizing.server
    if not (seen := _segment_refused(server)) or server.shown("huge_pages") == "on":
        return None
    return _finding(
        code=CheckCode.MEMORY_BUDGET,
        severity=Severity.CRITICAL,
        title="The server cannot start: the kernel refuses its shared memory",
        seen=seen,
        meaning="PostgreSQL asks for all of its shared memory at the start. That is shared_buffers and a few per cent "
        "more.",
        action=sentences(
            "Lower shared_buffers until it fits the machine's or the container's memory, or free memory first.",
            "Check also strict overcommit and, with shared_memory_type = sysv, kernel.shmmax and kernel.shmall."
            if not server.managed
            else "",
        ),
    )


def failed_start_on_huge_pages(sizing: Sizing) -> Finding | None:
    server, pool = sizing.server, sizing.ledger.page_pool
    demanded = server.shown("huge_pages") == "on"
    unstated = not sizing.facts.known("settings.huge_pages") or server.assumed("settings.huge_pages")
    if not (seen := _segment_refused(server)) or not (demanded or unstated) or server.managed:
        return None
    asked = sizing.facts.logs.current(LogKind.SEGMENT_SIZE)
    pages = f"{pool.pages(round(asked.largest)):,} free pages" if asked and asked.largest else "room for the segment"
    remedy = f"the pool needs {pages}, and a container needs a grant of that size. With try, the server starts without."
    if demanded:
        return _finding(
            code=CheckCode.HUGE_PAGES,
            severity=Severity.CRITICAL,
            title="The server cannot start: huge_pages is on, and it gets too few huge pages",
            seen=seen,
            meaning="With huge_pages = on there is no fallback.",
            action=f"With today's settings {remedy}",
        )
    return _finding(
        code=CheckCode.HUGE_PAGES,
        severity=Severity.WARNING,
        title="The failed start may be due to too few huge pages",
        seen=f"{seen} The value of huge_pages was not given.",
        meaning="With huge_pages = on there is no fallback.",
        action=f"If huge_pages is on, {remedy}",
        confidence="low",
        confidence_reason="The message is the same for huge pages and for ordinary memory.",
        asks_for=("settings.huge_pages",),
    )


def _segment_refused(server: Server) -> str:
    logs = server.facts.logs
    if not (starts := logs.current(LogKind.SEGMENT_REFUSED, LogKind.SEGMENT_SIZE)):
        return ""
    asked = logs.current(LogKind.SEGMENT_SIZE)
    size = f"for lack of {human_size(asked.largest)} of shared memory" if asked and asked.largest else ""
    return logged(server, starts, "failed start", detail=size)


def huge_pages_explain_bus_errors(server: Server) -> bool:
    asks = server.linux and not server.managed and server.shown("huge_pages") in ("on", "try")
    return asks and server.facts.integer("host.huge_pages.total") != 0


def bus_errors(sizing: Sizing) -> Finding | None:
    """Where huge pages cannot be the cause, the safeguards report them."""
    server = sizing.server
    errors = sizing.facts.logs.current(LogKind.BUS_ERROR, LogKind.BUS_ERROR_EXIT)
    if not errors or not huge_pages_explain_bus_errors(server):
        return None
    planned = server.has_server and sizing.huge_pages.mode == "off"
    return _finding(
        code=CheckCode.HUGE_PAGES,
        severity=outage(server, errors),
        title="PostgreSQL dies of a bus error, most likely on huge pages that it may not use",
        seen=logged(server, errors, "bus error"),
        meaning="In a container the server sees the host's free huge pages and maps them, so it never falls back. The "
        "cgroup's limit strikes when a page is first touched.",
        action=sentences(
            "" if planned else "Set huge_pages to off, or grant the container huge pages for the whole segment.",
            "If initdb fails, give it the setting too: with --set huge_pages=off from version 16, and before that in "
            "postgresql.conf.sample.",
            "If the errors go on, check for a full /dev/shm and for faulty storage.",
        ),
        confidence="medium",
        confidence_reason="A bus error has other, rarer causes.",
    )


def full_dev_shm(sizing: Sizing) -> Finding | None:
    server = sizing.server
    if not (failures := sizing.facts.logs.current(LogKind.DEV_SHM_FULL)):
        return None
    largest = f"of up to {human_size(failures.largest)}" if failures.largest else ""
    enlarge = (
        "Enlarge /dev/shm until the errors stop: --shm-size or shm_size in Docker, or a memory-backed volume in "
        "Kubernetes. What it holds counts against a container's memory limit."
    )
    size = sizing.facts.integer("host.memory.dev_shm")
    sized = server.has_server and dev_shm_needed(sizing.ledger, sizing.now) > (size or math.inf)
    return _finding(
        code=CheckCode.DEV_SHM,
        severity=outage(server, failures),
        title="Parallel statements fail, as /dev/shm is full",
        seen=logged(server, failures, "failure to resize shared memory", "failures to resize shared memory", largest),
        meaning="Parallel joins, a parallel VACUUM and some index builds share their memory through /dev/shm. A "
        "container has 64 MB of it unless told otherwise. The disk is not full, and shared_buffers is not the cause.",
        action=sentences(
            "" if server.managed or sized else enlarge,
            "To stop the errors at once, lower work_mem, or set max_parallel_workers_per_gather to 0.",
        ),
        asks_for=() if server.managed or size else ("host.memory.dev_shm",),
    )
