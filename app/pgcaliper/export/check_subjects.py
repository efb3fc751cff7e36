"""The checks by subject, as plain data: each with a verdict, its figures, a picture and why it matters."""

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.export.figures import budget_chart, connections_chart, huge_page_chart
from pgcaliper.export.prose import shown
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import Bar, StackedBars
from pgcaliper.model.cpu_flaws import FlawState, cpu_flaws
from pgcaliper.model.diagnosis import Bottleneck
from pgcaliper.model.facts import Facts
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.units import MB, counted, human_size
from pgcaliper.model.vocabulary import Group

_WRAPAROUND = 2**31
_FLAW_SEVERITIES = {
    FlawState.OPEN: Severity.WARNING,
    FlawState.PARTLY_MITIGATED: Severity.INFO,
    FlawState.UNKNOWN: Severity.UNKNOWN,
}


class CheckSubject(Struct, frozen=True):
    title: str
    why: str
    checks: tuple[CheckCode, ...]
    """The main one first."""
    groups: tuple[Group, ...]
    figures: dict[str, str]
    """The key of each leading fact, with its caption."""


class Badge(Struct, frozen=True):
    text: str
    severity: Severity


class SubjectResult(Struct, frozen=True, kw_only=True):
    subject: CheckSubject
    severity: Severity
    verdict: str
    findings: tuple[Finding, ...]
    """By priority. The first gives the verdict."""
    figures: dict[str, str]
    """By caption."""
    chart: StackedBars | None
    badges: tuple[Badge, ...]


CPU = CheckSubject(
    "CPU flags and mitigations",
    "Mitigations for CPU flaws add work to every system call, and PostgreSQL makes many. PCID keeps page-table "
    "isolation (PTI) cheap. An open flaw is a matter of security, not of speed.",
    (CheckCode.MITIGATION_COST, CheckCode.PTI_WITHOUT_PCID, CheckCode.MITIGATION_EXPOSURE),
    (Group.MITIGATIONS, Group.CPU),
    {
        "host.cpu.count": "Logical CPUs",
        "host.cpu.pcid": "PCID",
        "host.cpu.invpcid": "INVPCID",
        "host.pti": "PTI in use",
    },
)
MEMORY = CheckSubject(
    "Memory",
    "shared_buffers, backends and sorts share the same RAM, and the rest is the OS cache. If the peak does not fit, "
    "the host swaps or the kernel kills a backend.",
    (
        *(CheckCode.MEMORY_BUDGET, CheckCode.SHARED_BUFFERS, CheckCode.SWAPPING, CheckCode.OVERCOMMIT),
        *(CheckCode.WORKING_MEMORY, CheckCode.CACHE_ESTIMATE, CheckCode.DEV_SHM, CheckCode.ZONE_RECLAIM),
    ),
    (Group.MEMORY,),
    {
        "host.memory.total": "RAM, whole host",
        "settings.shared_buffers": "shared_buffers",
        "server.data_size": "Data",
        "host.memory.swap_used": "Swap in use, whole host",
    },
)
HUGE_PAGES = CheckSubject(
    "Huge pages",
    "Each backend keeps its own map of shared_buffers, called page tables. With large buffers and many connections "
    "these take gigabytes. Huge pages make them several hundred times smaller.",
    (CheckCode.HUGE_PAGES, CheckCode.PAGE_TABLES, CheckCode.TRANSPARENT_HUGE_PAGES),
    (Group.HUGE_PAGES,),
    {
        "server.huge_pages_in_use": "In use",
        "settings.huge_pages": "huge_pages",
        "host.huge_pages.total": "Reserved, whole host",
        "server.page_tables": "All page tables now",
    },
)
STORAGE = CheckSubject(
    "Storage",
    "The planner chooses between an index and a full scan by the cost of a random read. That cost is low on flash "
    "and high on spinning disks, so random_page_cost must match the storage.",
    (CheckCode.STORAGE_CLASS, CheckCode.CHECKPOINTS),
    (Group.STORAGE, Group.PROBES),
    {
        "host.storage.class": "Class",
        "host.storage.filesystem": "File system",
        "settings.random_page_cost": "random_page_cost",
    },
)
CONNECTIONS = CheckSubject(
    "Connections",
    "Every connection is a process that holds memory, even when idle. A pooler lets many clients share a few. At "
    "max_connections, new clients are refused. A session that holds a lock can keep all the others waiting.",
    (CheckCode.POOLING,),
    (Group.CONNECTIONS,),
    {
        "server.connections.total": "Connections",
        "server.connections.active": "Active",
        "settings.max_connections": "max_connections",
    },
)
POSTGRESQL = CheckSubject(
    "PostgreSQL",
    "Durability settings, WAL archiving, replication slots and transaction ID wraparound give no sign in daily work, "
    "but a fault in any of them can lose data or stop the server.",
    (CheckCode.SAFEGUARDS, CheckCode.END_OF_LIFE, CheckCode.PENDING_RESTART, CheckCode.REPLAY_LAG),
    (Group.SERVER, Group.WORKLOAD, Group.CONSTRAINTS, Group.SETTINGS),
    {
        "server.version": "Version",
        "server.uptime": "Uptime",
        "server.archiving": "WAL archiving",
        "server.inactive_slots": "Inactive slots",
    },
)
SUBJECTS = (CPU, MEMORY, HUGE_PAGES, STORAGE, CONNECTIONS, POSTGRESQL)
_SUBJECT_OF_BOTTLENECK = {
    Bottleneck.CPU: CPU,
    **dict.fromkeys((Bottleneck.READS, Bottleneck.SPILLS), MEMORY),
    **dict.fromkeys((Bottleneck.WRITES, Bottleneck.COMMITS), STORAGE),
    **dict.fromkeys((Bottleneck.LOCKS, Bottleneck.CONTENTION, Bottleneck.POOLER, Bottleneck.CONNECTIONS), CONNECTIONS),
    Bottleneck.OTHER: POSTGRESQL,
}


def subject_results(assessment: Assessment) -> tuple[SubjectResult, ...]:
    return tuple(_result(subject, assessment) for subject in SUBJECTS)


def _result(subject: CheckSubject, assessment: Assessment) -> SubjectResult:
    facts = assessment.facts
    by_code = {each.code: each for each in assessment.findings if not assessment.dismissed(each)}
    diagnosis, codes = assessment.advice.diagnosis if assessment.advice else None, subject.checks
    if diagnosis and _SUBJECT_OF_BOTTLENECK.get(diagnosis.bottleneck) is subject:
        codes = (CheckCode.BOTTLENECK, *codes)
    findings = [by_code[code] for code in codes if code in by_code]
    findings.sort(key=lambda finding: _place(finding, subject))
    severity, verdict = Severity.UNKNOWN, "Not checked yet"
    if findings:
        severity, verdict = findings[0].severity, findings[0].title
    elif any(code in assessment.decisions for code in subject.checks):
        severity, verdict = Severity.NOT_APPLICABLE, "The finding was dismissed"
    return SubjectResult(
        subject=subject,
        severity=severity,
        verdict=verdict,
        findings=tuple(findings),
        figures={caption: _figure(facts, key) for key, caption in subject.figures.items()},
        chart=_chart(subject, assessment),
        badges=_flaws(facts) if subject is CPU else (),
    )


def _place(finding: Finding, subject: CheckSubject) -> tuple[bool, bool, int]:
    """Sort key: problems first. If there are none, the main check gives the verdict, unless it does not apply."""
    is_main = finding.code == subject.checks[0] and finding.severity is not Severity.NOT_APPLICABLE
    return (
        finding.severity.rank > Severity.INFO.rank,
        not is_main and not finding.severity.needs_action,
        finding.severity.rank,
    )


def _figure(facts: Facts, key: str) -> str:
    size = facts.setting_size("shared_buffers") if key == "settings.shared_buffers" else None
    return human_size(size) if size else shown(facts, key)


def _flaws(facts: Facts) -> tuple[Badge, ...]:
    flaws = cpu_flaws(facts)
    badges = [
        Badge(f"{name}: {state.value}", _FLAW_SEVERITIES.get(state, Severity.OK))
        for name, state in flaws.items()
        if state is not FlawState.NOT_AFFECTED
    ]
    if unaffected := len(flaws) - len(badges):
        badges.append(Badge(f"Not affected by {counted(unaffected, 'flaw')}", Severity.NOT_APPLICABLE))
    return tuple(badges)


def _chart(subject: CheckSubject, assessment: Assessment) -> StackedBars | None:
    facts, advice = assessment.facts, assessment.advice
    if subject is MEMORY and advice and advice.budgets:
        chart = budget_chart(advice.budgets)
        title = f"Use of the {human_size(advice.budgets.now.memory)} available to PostgreSQL, at the expected peak"
        return replace(chart, title=title, bars=chart.bars[:1], limit=None)
    if subject is HUGE_PAGES and advice and advice.page_tables:
        return huge_page_chart(advice.page_tables)
    if subject is CONNECTIONS:
        return connections_chart(facts)
    data, free = facts.integer("server.data_size"), facts.integer("host.storage.free")
    if subject is STORAGE and data is not None and free is not None:
        return StackedBars("Disk space", "MB", ("Data", "Free"), (Bar("Now", (data / MB, free / MB)),))
    if subject is POSTGRESQL and (age := facts.integer("server.xid_age")) is not None:
        bar = Bar("Now", (age, max(_WRAPAROUND - age, 0)))
        return StackedBars("Transaction IDs until wraparound", "", ("Used", "Free"), (bar,))
    return None
