"""How much memory goes on each backend's private map of shared memory?"""

from functools import partial

from pgcaliper.advise import lab, sources
from pgcaliper.advise.budget import PAGE_TABLES_CRITICAL_SHARE, PAGE_TABLES_WARNING_SHARE, PAGE_TABLES_WARNING_SIZE
from pgcaliper.advise.check import Check
from pgcaliper.advise.sizing.huge_pages import GROWTH_HORIZON_HOURS, HugePageObstacle
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import (
    Caveat,
    connections_caveat,
    no_memory,
    no_server,
    sentences,
    share_of_memory,
    unknown_finding,
    with_caveats,
    with_lab_result,
)
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import Unit, counted, human_duration, human_size

CODE = CheckCode.PAGE_TABLES
_finding = partial(Finding, code=CODE)

EXPLANATION = (
    "Page tables are the kernel's map from a process's addresses to memory. Every backend builds its own map of "
    "the shared buffers it touches, at 2 MB per GB on ordinary pages, and keeps it until it disconnects."
)
_RECYCLE = (
    "Have the application open fewer connections, or close them after an hour or so, which frees their page tables."
)
_NO_HUGE_PAGES = {
    HugePageObstacle.SYSTEM_V: "shared_memory_type = sysv rules out huge pages",
    HugePageObstacle.VERSION: "this version cannot use huge pages",
    HugePageObstacle.CONSTRAINT: "huge pages have been ruled out",
    HugePageObstacle.CGROUP: "the cgroup does not allow enough huge pages",
    HugePageObstacle.PROVIDER: "only the provider can enable huge pages",
}


def examine(sizing: Sizing) -> Finding:
    server, ledger = sizing.server, sizing.ledger
    if not server.has_server:
        return no_server(CODE, "Page tables were not seen, as no PostgreSQL server was")
    if ledger.measured_page_tables is None and server.platform.sizes_buffers:
        title = f"Page tables: managed by the provider on {server.platform_name}"
        return _finding(severity=Severity.NOT_APPLICABLE, title=title)
    if not sizing.has_budget:
        return no_memory(CODE, "Page tables cannot be checked without the server's RAM")
    if ledger.measured_page_tables is not None:
        finding = _measured(sizing, ledger.measured_page_tables)
    else:
        finding = _unexplained(sizing) or _by_formula(sizing)
    return with_lab_result(finding, lab.on_page_tables(server))


def _measured(sizing: Sizing, size: int) -> Finding:
    server, ledger, ceiling = sizing.server, sizing.ledger, sizing.ledger.ceiling(sizing.now)
    read = sizing.facts.integer("server.page_tables") or size
    backends = sizing.facts.integer("server.backends_measured") or server.open_connections
    growth = sizing.facts.number("workload.page_table_growth", Unit.BYTES_PER_HOUR) or 0
    in_a_day = min(size + growth * GROWTH_HORIZON_HOURS, max(ceiling, size))
    carried = size != read
    age = sizing.facts.number("server.connections.median_age")
    connections = f"{counted(backends if carried else server.open_connections, 'connection')} and "
    seen = sentences(
        f"Page tables came to {human_size(read)} with "
        f"{connections if carried or sizing.facts.known('server.connections.total') else ''}"
        f"{human_size(sizing.now.buffers)} of shared_buffers on "
        f"{'huge' if sizing.now.huge_pages else 'ordinary'} pages.",
        f"At {server.open_connections:,} connections that would be about {human_size(size)}." if carried else "",
        f"They were growing by {human_size(growth)} an hour." if in_a_day > size * 1.1 else "",
        f"The median connection was {human_duration(age)} old." if age else "",
    )
    share = f"{human_size(size)}, {share_of_memory(size, server.memory)}"
    title = f"Page tables {'would hold' if carried else 'hold'} {share}"
    if size > ledger.warning_level:
        severity = Severity.CRITICAL if size > ledger.critical_level else Severity.WARNING
    elif in_a_day > ledger.warning_level and not server.weak_observation:
        severity, title = Severity.WARNING, f"Page tables are expected to reach {human_size(in_a_day)} within a day"
    else:
        return _small_so_far(sizing, title, seen, ceiling)
    return _finding(
        severity=severity,
        title=title,
        seen=seen,
        meaning=f"{EXPLANATION} That memory cannot be swapped or used as cache, and as it grows the whole machine "
        "can stall while it looks idle.",
        action=_remedy(sizing),
        arithmetic=_arithmetic(sizing),
        confidence="high" if sizing.facts.known("server.page_tables") and not carried else "medium",
        confidence_reason=_origin(sizing) + (", scaled to the expected number of connections." if carried else "."),
        effect=_effect(sizing, size),
    )


def _small_so_far(sizing: Sizing, title: str, seen: str, ceiling: int) -> Finding:
    may_grow = ceiling > sizing.ledger.warning_level
    outlook = (
        f"If every connection lived long and touched all of the buffers, they would reach {human_size(ceiling)}."
        if may_grow
        else "At this size and number of connections they cannot become a problem."
    )
    return _finding(
        severity=Severity.INFO if may_grow else Severity.OK,
        title=title,
        seen=seen,
        meaning=f"{EXPLANATION} {outlook}",
        action="Measure them again once connections have been open for a day." if may_grow else "Nothing to do.",
        arithmetic=_arithmetic(sizing),
        confidence_reason=f"{_origin(sizing)}.",
    )


def _origin(sizing: Sizing) -> str:
    if not sizing.facts.known("server.page_tables"):
        return "The figure is the whole host's, which is taken to run this server alone"
    if sizing.server.entered("server.page_tables"):
        return "The figure was entered as a measurement"
    return "The figure is the sum over this cluster's own processes"


def _unexplained(sizing: Sizing) -> Finding | None:
    """For large page tables on the host that cannot be put down to this server."""
    server, ledger = sizing.server, sizing.ledger
    size, ram = sizing.facts.integer("host.memory.page_tables") or 0, server.ram or 0
    if not ram or size <= max(ram * PAGE_TABLES_WARNING_SHARE, PAGE_TABLES_WARNING_SIZE):
        return None
    ceiling = ledger.ceiling(sizing.now)
    if ceiling <= ledger.warning_level and not server.alone_on_host:
        return None
    return _finding(
        severity=Severity.CRITICAL if size > ram * PAGE_TABLES_CRITICAL_SHARE else Severity.WARNING,
        title=f"Page tables of the whole host take {human_size(size)}, {share_of_memory(size, ram)}",
        seen=f"That is the figure for all processes. This server's were not measured; with "
        f"{counted(server.open_connections, 'connection')} their ceiling is {human_size(ceiling)}.",
        meaning=f"{EXPLANATION} That memory cannot be swapped or used as cache.",
        action=sentences(
            "Sum VmPTE in /proc/PID/status over this cluster's processes, and over the host's other programs.",
            _remedy(sizing) if ceiling > ledger.warning_level else "",
        ),
        arithmetic=_arithmetic(sizing),
        confidence="medium",
        confidence_reason="The host's total was read, but not this server's part of it.",
        asks_for=("server.page_tables",),
    )


def _by_formula(sizing: Sizing) -> Finding:
    server, ledger, ceiling = sizing.server, sizing.ledger, sizing.ledger.ceiling(sizing.now)
    seen = (
        f"Page tables were not measured. With {counted(server.open_connections, 'connection')} and "
        f"{human_size(sizing.now.buffers)} of shared_buffers on "
        f"{'huge' if sizing.now.huge_pages else 'ordinary'} pages, their ceiling is {human_size(ceiling)}."
    )
    at_most = ledger.ceiling_per_backend(sizing.now) * server.max_connections
    if (
        ceiling <= ledger.notable_ceiling
        and at_most > ledger.warning_level
        and not sizing.facts.known("server.connections.total")
    ):
        return unknown_finding(
            CODE,
            "The size of the page tables is unknown, as the connections were not counted",
            f"With all {server.max_connections:,} connections open, they could reach {human_size(at_most)}.",
            "Enter the connections at peak, or assess with access to the host.",
            "server.connections.total",
            "server.page_tables",
        )
    if ceiling <= ledger.warning_level:
        finding = _finding(
            severity=Severity.OK,
            title=f"With today's shared_buffers, page tables cannot exceed {human_size(ceiling)}",
            seen=seen,
            meaning=EXPLANATION,
            action="Nothing to do.",
            arithmetic=_arithmetic(sizing),
            confidence_reason="Even the maximum is too small to matter.",
        )
    elif server.managed and ledger.page_pool.in_use is None:
        return unknown_finding(
            CODE,
            f"Page tables are not visible on {server.platform_name}",
            f"On ordinary pages they could reach {human_size(ceiling)}; on huge pages they are negligible.",
            "Ask the provider whether this instance class runs on huge pages.",
            "server.huge_pages_in_use",
        )
    else:
        finding = _finding(
            severity=Severity.WARNING,
            title=f"Page tables could grow to {human_size(ceiling)}, {share_of_memory(ceiling, server.memory)}",
            seen=seen,
            meaning=f"{EXPLANATION} Short-lived backends, or ones that read little, never reach the ceiling.",
            action=sentences(_remedy(sizing), "A measurement at a busy time would show how urgent this is."),
            arithmetic=_arithmetic(sizing),
            confidence="low",
            confidence_reason="This is a calculated maximum, not a measurement.",
            effect=_effect(sizing, ceiling),
            asks_for=("server.page_tables",),
        )
    inferred = sizing.now.huge_pages and not sizing.facts.known("server.huge_pages_in_use")
    use_caveat: Caveat = "medium", "That the server is on huge pages is inferred, and was not seen."
    return with_caveats(finding, connections_caveat(server), use_caveat if inferred else None)


def _remedy(sizing: Sizing) -> str:
    now, ideal = sizing.now, sizing.ideal
    later = " at the next restart that is allowed" if sizing.server.no_restart else ""
    pools = sizing.pooling.multiplexes and sizing.pooling.backends < now.connections
    if ideal.huge_pages and not now.huge_pages:
        if later:
            today = _fewer_backends(sizing) if pools else _RECYCLE
            return f"{today} At the next restart that is allowed, move the buffers onto huge pages."
        also = "A pooler also helps, by keeping fewer backends." if pools else ""
        return sentences(f"Move the buffers onto huge pages{later}.", also)
    blocker = sizing.huge_pages.blocker
    why = _NO_HUGE_PAGES.get(blocker, "") if blocker else ""
    if ideal.buffers < now.buffers:
        no_pooler = (
            "a pooler has been ruled out"
            if sizing.facts.flag("constraints.no_pooler")
            else "a pooler would not be enough"
        )
        reason = f"That is the only remaining remedy, because {why} and {no_pooler}." if why else ""
        return sentences(
            _RECYCLE if later else "", f"Lower shared_buffers to {human_size(ideal.buffers)}{later}.", reason
        )
    if pools:
        return sentences(
            _fewer_backends(sizing),
            f"That is the best remaining remedy, because {why}." if why else "",
            "Until clients have moved, recycling old connections gives their page tables back.",
            "" if sizing.pooling.counted_on else "If transaction pooling proves unsafe, the plan has to be revised.",
        )
    return _RECYCLE


def _fewer_backends(sizing: Sizing) -> str:
    return f"Put a pooler in front of the server, so that about {sizing.pooling.backends:,} backends do the work."


def _effect(sizing: Sizing, size: float) -> str:
    ledger, ideal = sizing.ledger, sizing.ideal
    after = max(ledger.page_tables(ideal), ledger.ceiling(ideal)) if ideal.huge_pages else ledger.ceiling(ideal)
    if after < size * 0.9:
        own = ", counting each backend's map of its own memory" if after > ledger.ceiling(ideal) else ""
        return f"Page tables stay under about {human_size(after)}{own}. The rest returns to the OS cache."
    pooled = ledger.ceiling_per_backend(ideal) * sizing.pooling.backends
    if sizing.pooling.new_pooler and pooled < size:
        return f"Once clients have moved to the pooler, page tables stay under about {human_size(pooled)}."
    return "Page tables shrink in step with the number of long-lived connections."


def _arithmetic(sizing: Sizing) -> tuple[str, ...]:
    ledger = sizing.ledger
    configs = {"Ceiling now": sizing.now}
    if ledger.ceiling(sizing.planned) != ledger.ceiling(sizing.now):
        configs["As planned"] = sizing.planned
    return tuple(
        f"{label}: {counted(config.connections, 'backend')} × {human_size(ledger.touched(config))} "
        "touched × 8 bytes per "
        f"{human_size(ledger.page_pool.page_size if config.huge_pages else ledger.page_size)} page = "
        f"{human_size(ledger.ceiling(config))}."
        for label, config in configs.items()
    )


CHECK = Check(
    CODE,
    "Page tables",
    EXPLANATION,
    (
        "The ceiling is connections × the smaller of the shared segment and the data × 8 bytes ÷ the page size.",
        f"A warning above both {PAGE_TABLES_WARNING_SHARE:.0%} of memory and {human_size(PAGE_TABLES_WARNING_SIZE)}, "
        f"or when the observed growth gets there within {GROWTH_HORIZON_HOURS} hours. Critical when measured above "
        f"{PAGE_TABLES_CRITICAL_SHARE:.0%}.",
        f"Where the connections were not counted, a ceiling under {PAGE_TABLES_CRITICAL_SHARE:.0%} is unknown.",
        f"The formula alone can warn, and holds any increase of the buffers to that {PAGE_TABLES_CRITICAL_SHARE:.0%}. "
        "Only a measurement leads to a cut.",
        "Where only the host's PageTables is known and is past the warning level, it counts as the measurement, if the "
        "host is this server's alone and its connections can explain the figure.",
        "The remedies, in order, are huge pages, a pooler and smaller buffers. The plan takes the best that the "
        "version and the constraints leave.",
    ),
    (sources.ROUHAUD, sources.MANUAL_KERNEL),
    examine,
    scope="linux",
    rests_on=("shared_buffers",),
)
