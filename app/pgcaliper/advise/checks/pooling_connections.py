"""Connections by application, and the finding on sessions that are left idle in a transaction."""

from collections import Counter

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.connections import (
    FEWEST_IDLE_IN_TRANSACTION,
    NEAR_LIMIT,
    TIMEOUT,
    at_connection_limit,
    choose_timeout,
    excess_idle_in_transaction,
    peak_is_clipped,
)
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Change
from pgcaliper.model.units import counted, human_duration


def connections_in_use(server: Server) -> str:
    limit = server.connection_limit
    if server.connections > limit:
        return f"{server.connections:,} connections are needed, but max_connections is {limit:,}"
    return f"{server.connections:,} of {limit:,} connections are in use"


def contradictions(server: Server) -> str:
    """How counts that cannot be taken as they stand were read."""
    total, active = (server.facts.integer(f"server.connections.{name}") or 0 for name in ("total", "active"))
    notes = []
    if total > server.connection_limit:
        notes.append(
            f"More than {server.connection_limit:,} cannot be open at once, so {total:,} is taken as the number of "
            "clients that want to connect. If all of them do connect, correct max_connections in the facts."
        )
    if peak_is_clipped(server):
        notes.append(f"{total:,} is a lower bound, as max_connections admits no more and refused clients are not seen.")
    if active > total > 0:
        notes.append(f"{active:,} active sessions are more than the connections, so all {total:,} are taken as active.")
    return sentences(*notes)


def propose_timeout(sizing: Sizing) -> list[Change]:
    reason = "Ends sessions that were left in an open transaction."
    return sizing.setting(TIMEOUT, choose_timeout(sizing.server), CheckCode.POOLING, reason)


def idle_in_transaction_finding(sizing: Sizing) -> Finding | None:
    server = sizing.server
    if not (count := excess_idle_in_transaction(server)):
        return None
    outage = at_connection_limit(server, NEAR_LIMIT)
    timeout = f"Lower {TIMEOUT}, which is {server.shown(TIMEOUT)}." if server.amount(TIMEOUT) else f"Set {TIMEOUT}."
    if changes := propose_timeout(sizing):
        timeout = f"Set {TIMEOUT} to {changes[0].proposed}; a reload is enough."
    elif not server.exists(TIMEOUT):
        timeout = f"This version has no {TIMEOUT}, so have a job end them."
    return Finding(
        code=CheckCode.POOLING,
        severity=Severity.CRITICAL if outage else Severity.WARNING,
        title=f"{connections_in_use(server)}, and {count:,} are idle in a transaction"
        if outage
        else f"{count:,} sessions are idle in a transaction",
        seen=sentences(contradictions(server), idle_by_application(server)),
        meaning="They keep their connections and their locks, and hold vacuum back. A pooler cannot share a connection "
        "whose transaction is open, so it would not help.",
        action=sentences(
            timeout,
            "It covers a session only from its next statement on, so end those that are stuck now with "
            "pg_terminate_backend().",
            "Then fix the application, which leaves transactions open.",
        ),
        confidence_reason="It follows from the sessions' states.",
        effect="A session that is left in a transaction gives its connection back when the timeout ends.",
    )


def idle_by_application(server: Server) -> str:
    """Such as `140 of 151 are idle, from 3 hosts of one application`. The names are in a table of their own."""
    groups = server.facts.connection_groups
    total = sum(each.connections for each in groups)
    in_transaction = sum(each.idle_in_transaction for each in groups)
    state = "idle in a transaction" if in_transaction > sum(each.idle for each in groups) else "idle"
    counts: Counter[tuple[str, str]] = Counter()
    for each in groups:
        counts[each.application, each.role] += each.idle if state == "idle" else each.idle_in_transaction
    if counts.total() < max(FEWEST_IDLE_IN_TRANSACTION, total / 4):
        return ""
    (largest, count), *_ = counts.most_common(1)
    members = [each for each in groups if (each.application, each.role) == largest]
    whose = (
        f"from {counted(len({each.address for each in members}), 'host')} of one "
        f"{'application' if largest[0] else 'role'}"
    )
    longest = max((each.longest_idle or 0 for each in members), default=0)
    waited = f" The oldest has been in that state for {human_duration(longest)}." if longest >= 60 else ""
    part = "all" if count == counts.total() else f"{count:,}"
    return f"At the inspection {counts.total():,} of {total:,} were {state}, {part} of them {whose}.{waited}"
