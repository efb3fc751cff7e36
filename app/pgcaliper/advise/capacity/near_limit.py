"""A limit that a trend reaches soon, as a finding of the check that covers its resource."""

from datetime import UTC, datetime

from msgspec.structs import replace

from pgcaliper.advise.evidence import with_evidence
from pgcaliper.model.capacity import Resource
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Advice
from pgcaliper.model.trends import IMMINENT, NEAR, TrendLimit
from pgcaliper.model.units import DAY, counted

_REMEDIES = {
    Resource.CONNECTIONS: (
        CheckCode.POOLING,
        "Without a pooler, cap the application's pools, or raise max_connections if the memory budget has room.",
    ),
    Resource.POOL: (CheckCode.POOLING, "Before then, enlarge the pool, or shorten the transactions that hold it."),
    Resource.CPU: (CheckCode.CPU, "Before then, tune the statements that take most time, or add CPUs."),
    Resource.MEMORY: (CheckCode.MEMORY_BUDGET, "Before then, add memory, or lower the connections or work_mem."),
    Resource.STORAGE: (CheckCode.STORAGE_CLASS, "Before then, enlarge the cache, or move to faster storage."),
    Resource.WAL: (CheckCode.CHECKPOINTS, "Before then, raise max_wal_size, and check that the disk has room for it."),
    Resource.LOCKS: (CheckCode.BOTTLENECK, "Before then, shorten the transactions that hold the contended locks."),
}


def with_near_limit(advice: Advice, limit: TrendLimit | None, history_ends: float) -> Advice:
    if not limit or (left := limit.at - history_ends) > NEAR:
        return advice
    code, action = _REMEDIES[limit.resource]
    title = f"Growth reaches the limit of {limit.resource.noun}"
    if limit.subject == "data":
        title, action = "The data fills the disk", "Before then, enlarge the volume, or remove data."
    elif limit.subject == "connections":
        title = "Connections reach max_connections"
    day = datetime.fromtimestamp(limit.at, UTC)
    evidence = Finding(
        code=code,
        severity=Severity.CRITICAL if left <= IMMINENT else Severity.WARNING,
        title=f"{title} in about {counted(round(left / DAY), 'day')}" if left >= DAY else f"{title} within a day",
        seen=f"At the pace of the history, with today's settings, that is around {day.day} {day:%b %Y}.",
        action=action,
        confidence="medium",
        confidence_reason="It continues the trend of the daily peaks in a straight line.",
    )
    findings = (
        replace(with_evidence(each, evidence), topic=each.topic) if each.code == code else each
        for each in advice.findings
    )
    return replace(advice, findings=tuple(sorted(findings, key=lambda each: each.severity.rank)))
