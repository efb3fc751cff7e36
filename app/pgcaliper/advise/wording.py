"""Pieces of prose that several checks share."""

from collections.abc import Sequence

from msgspec.structs import replace

from pgcaliper.advise.lab import LabResult
from pgcaliper.advise.server import Server
from pgcaliper.model.findings import CheckCode, Confidence, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import human_duration, human_size, listed, percent

Caveat = tuple[Confidence, str]
_BY_STRENGTH: tuple[Confidence, ...] = ("low", "medium", "high")


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def share_of_memory(size: float, memory: int) -> str:
    if size > memory:
        return "more than all of memory"
    return f"{percent(size / memory) if size >= memory / 1000 else 'under 0.1%'} of memory"


def set_to(changes: Sequence[Change]) -> str:
    return listed(f"{change.name} to {change.proposed}" for change in changes)


def with_caveats(finding: Finding, *caveats: Caveat | None) -> Finding:
    """Lowers the finding's confidence to that of the gravest caveat, and adds each caveat to the reason."""
    raised = [caveat for caveat in caveats if caveat]
    if not raised:
        return finding
    confidence = min((finding.confidence, *(level for level, _ in raised)), key=_BY_STRENGTH.index)
    reason = sentences(finding.confidence_reason, *(text for _, text in raised))
    return replace(finding, confidence=confidence, confidence_reason=reason)


def observation_caveat(server: Server) -> Caveat | None:
    """How well the workload is known. A single inspection says less than any observation."""
    if server.facts.known("server.privileges") and not server.facts.known("workload.observed_seconds"):
        counted_for = server.facts.number("workload.counted_seconds")
        means = f" Its rates are means over {human_duration(counted_for)}, which hide peaks." if counted_for else ""
        return "low", f"The workload was not observed.{means}"
    if not server.weak_observation:
        return None
    length = human_duration(server.facts.number("workload.observed_seconds") or 0)
    if server.facts.flag("workload.idle"):
        return "low", f"The server was idle for the {length} observed."
    return "medium", f"The workload was observed for only {length}, a short window that may have missed the peak."


def connections_caveat(server: Server) -> Caveat | None:
    """For a finding that depends on the number of connections, but not on how many are active."""
    return None if server.facts.known("server.connections.total") else peak_caveat(server)


def peak_caveat(server: Server) -> Caveat | None:
    """How well the peak of connections is known."""
    if not server.facts.known("server.connections.total"):
        return "low", f"The number of connections is unknown, so {server.connections:,} were assumed."
    if not server.facts.known("server.connections.active"):
        return "low", f"How many connections are active is unknown, so {server.active:,} were assumed."
    if not server.facts.known("workload.observed_seconds") and not server.entered("server.connections.active"):
        return "low", "Connections were counted at one moment, which may not have been the peak."
    return observation_caveat(server) if server.facts.known("workload.observed_seconds") else None


def default_caveat(server: Server, name: str) -> Caveat | None:
    if server.assumed(f"settings.{name}"):
        return "medium", f"The description does not give {name}, so its default was assumed."
    return None


def with_lab_result(finding: Finding, result: LabResult | None) -> Finding:
    """Adds the lab's verdict to the finding, and moves its confidence to match."""
    if result is None:
        return finding
    caveat = ""
    if result.verdict == "contradicted" and not result.trusted:
        caveat = "The advice stands, because the lab's hardware or workload was not accepted as this server's own."
    confidence = "low" if caveat else finding.confidence
    if result.trusted and result.verdict == "confirmed":
        confidence = "high"
    reason = sentences(finding.confidence_reason, result.sentence, caveat)
    return replace(finding, lab_verdict=result.verdict, confidence=confidence, confidence_reason=reason)


def held_in_place(code: CheckCode, server: Server, name: str, seen: str) -> Finding:
    """For a value that the rules would change, and the plan may not. That is no pass."""
    pinned = name in server.pins
    return Finding(
        code=code,
        severity=Severity.INFO,
        title=f"{name} is {'pinned' if pinned else 'set for this role or database'}, so the plan leaves it",
        seen=seen,
        meaning="The rules would change today's value.",
        action="Keep the pinned value." if pinned else "Review it where it is set: \\drds in psql lists such values.",
        confidence="medium",
        confidence_reason="The value was set deliberately, perhaps for a reason that this assessment cannot see.",
    )


def available_memory(server: Server) -> str:
    """Says whose it is, as the server may have less than its host."""
    if server.ram and server.memory < server.ram:
        return f"the {human_size(server.memory)} available to PostgreSQL (the host has {human_size(server.ram)})"
    return f"{human_size(server.memory)} of memory"


def unread_host(code: CheckCode, title: str, *asks_for: str) -> Finding:
    return unknown_finding(
        code,
        title,
        "The host did not show this, or could not be read.",
        "Assess again on the server, over SSH or from a capture, or enter the value if it is known.",
        *asks_for,
    )


def no_server(code: CheckCode, title: str) -> Finding:
    return unknown_finding(
        code,
        title,
        "Only the host was seen, and none of PostgreSQL's settings.",
        "Connect to the server, take a capture with psql, or describe the server.",
        "server.version",
        "settings.shared_buffers",
    )


def no_memory(code: CheckCode, title: str) -> Finding:
    return unknown_finding(
        code,
        title,
        "The server's RAM could not be read, and every size follows from it.",
        "Enter the RAM of the server or its instance, or assess again with access to the host.",
        "host.memory.total",
    )


def unknown_finding(code: CheckCode, title: str, seen: str, action: str, *asks_for: str) -> Finding:
    return Finding(
        code=code,
        severity=Severity.UNKNOWN,
        title=title,
        seen=seen,
        action=action,
        confidence="low",
        confidence_reason="Nothing was assumed in place of what is missing.",
        asks_for=asks_for,
    )
