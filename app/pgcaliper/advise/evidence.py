"""Wording what the logs show, and putting it before what a check worked out."""

from datetime import UTC, datetime

from msgspec.structs import replace

from pgcaliper.advise.server import Server
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import Finding, Severity
from pgcaliper.model.logs import Messages
from pgcaliper.model.units import DAY, counted, span_of_time

RECENT_IN_A_LOG = 7 * DAY
FROM_THE_LOGS = "The logs report it."


def with_evidence(found: Finding, evidence: Finding | None) -> Finding:
    """Evidence that calls for action leads, unless the check found something graver. Neither loses its remedy."""
    if evidence is None:
        return found
    if not evidence.severity.needs_action:
        return replace(found, seen=sentences(found.seen, evidence.seen))
    if found.severity.rank < evidence.severity.rank:
        return replace(
            found, seen=sentences(found.seen, evidence.seen), action=sentences(found.action, evidence.action)
        )
    if found.severity.needs_action or not evidence.action:
        return replace(
            found,
            severity=evidence.severity,
            title=evidence.title,
            seen=sentences(evidence.seen, found.seen),
            meaning=evidence.meaning or found.meaning,
            action=sentences(found.action, evidence.action),
            hint=sentences(found.hint, evidence.hint),
            confidence=evidence.confidence,
            confidence_reason=sentences(evidence.confidence_reason, found.confidence_reason),
            asks_for=tuple(dict.fromkeys((*evidence.asks_for, *found.asks_for))),
        )
    return replace(
        evidence, hint=found.for_operator, sources=found.sources, chart=found.chart, chart_caption=found.chart_caption
    )


def outage(server: Server, messages: Messages) -> Severity:
    """Critical, unless the logs go on for long after the last of these."""
    end = server.facts.logs.end
    return Severity.WARNING if end and messages.last and end - messages.last > RECENT_IN_A_LOG else Severity.CRITICAL


def logged(server: Server, messages: Messages | None, noun: str, plural: str = "", detail: str = "") -> str:
    """Such as `The logs show 2 refused connections, from 2026-06-01 10:00:12 to 10:04:40 UTC.`"""
    if messages is None:
        return ""
    when = ""
    if messages.first and messages.last:
        when = span_of_time(messages.first, messages.last)
        if int(messages.first) == int(messages.last):
            when = f"at {datetime.fromtimestamp(messages.last, UTC):%Y-%m-%d %H:%M:%S} UTC"
        when = when.removesuffix(" UTC") if server.facts.logs.zone_assumed else when
    return f"The logs show {', '.join(filter(None, (counted(messages.count, noun, plural), detail, when)))}."
