"""What can stop a server whatever its tuning: archiving, replication slots, wraparound and the like."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pgcaliper.interpret.rows import Count, Rows, decoded, unanswered
from pgcaliper.model.activity import Client
from pgcaliper.model.facts import Fact, Facts, measured, unknown
from pgcaliper.model.hazards import HazardSources
from pgcaliper.model.settings import DEFAULT_WAL_SEGMENT
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.units import MINUTE

LONGEST_ARCHIVE_PAUSE = 2 * MINUTE
SMALLEST_LOGIN_LIMIT = 3
"""A lower limit is meant to be reached, as for a job that must run only once."""

_Number = Annotated[float, Meta(ge=-1e20, le=1e20)]


class _Archiver(Struct, frozen=True):
    expected: bool
    has_command: bool
    last_attempt_failed: bool
    since_success: _Number | None


class _Backlog(Struct, frozen=True):
    files: Count
    oldest: _Number | None


class _Slot(Struct, frozen=True):
    name: str
    retained: _Number | None
    xid_age: _Number | None
    seconds: _Number | None


class _Database(Struct, frozen=True):
    name: str
    xid_age: _Number
    multixact_age: _Number


class _Transaction(Struct, frozen=True):
    pid: Count
    role: str
    application: str | None
    seconds: _Number


class _Transactions(Struct, frozen=True):
    hidden: bool
    oldest: _Transaction | None
    prepared_seconds: _Number | None
    idle: _Transaction | None = None


class _LoginLimit(Struct, frozen=True):
    kind: Literal["role", "database"]
    name: str
    allowed: Count
    used: Count


def hazard_facts(snapshot: Snapshot, settings: Facts) -> dict[str, Fact]:
    return (
        _archiving(snapshot, settings)
        | _slots(snapshot)
        | _wraparound(snapshot)
        | _transactions(snapshot)
        | _standbys(snapshot)
        | _login_limit(snapshot)
    )


def hazard_sources(rows: Rows) -> HazardSources:
    slot, databases = _worst_slot(rows), decoded(rows, "wraparound", list[_Database])
    transactions = decoded(rows, "old_transactions", _Transactions)
    oldest, idle = (transactions.oldest, transactions.idle) if transactions else (None, None)
    limited = _fullest_login_limit(rows)
    return HazardSources(
        slot=slot.name if slot else "",
        xid_database=max(databases, key=lambda each: each.xid_age).name if databases else "",
        multixact_database=max(databases, key=lambda each: each.multixact_age).name if databases else "",
        transaction_client=Client(oldest.role, oldest.application or "") if oldest else None,
        transaction_pid=oldest.pid if oldest else 0,
        idle_client=Client(idle.role, idle.application or "") if idle else None,
        idle_pid=idle.pid if idle else 0,
        idle_seconds=max(round(idle.seconds), 0) if idle else 0,
        limited_role=limited.name if limited and limited.kind == "role" else "",
        limited_database=limited.name if limited and limited.kind == "database" else "",
    )


def _missing(snapshot: Snapshot, query: str, *names: str) -> dict[str, Fact]:
    asked = query in snapshot.rows or query in snapshot.unreadable
    fact = unanswered(snapshot, query) if asked else unknown("It was not collected. Inspect again, or type it in.")
    return {f"server.{name}": fact for name in names}


def _whole(value: float | None, source: str) -> Fact:
    return measured(max(round(value or 0), 0), source)


def _archiving(snapshot: Snapshot, settings: Facts) -> dict[str, Fact]:
    if not (archiver := decoded(snapshot.rows, "archiver", _Archiver)):
        return _missing(snapshot, "archiver", "archiving", "archive_backlog")
    backlog = decoded(snapshot.rows, "archive_backlog", _Backlog)
    recent_success = archiver.since_success is not None and archiver.since_success < LONGEST_ARCHIVE_PAUSE
    if not archiver.expected:
        state = "off"
    elif not archiver.has_command:
        state = "no-command"
    elif archiver.last_attempt_failed and (backlog is None or backlog.files):
        state = "failing"
    elif backlog and (backlog.oldest or 0) >= LONGEST_ARCHIVE_PAUSE and not recent_success:
        state = "stalled"
    else:
        state = "working"
    segment = settings.setting_size("wal_segment_size") or DEFAULT_WAL_SEGMENT
    return {
        "server.archiving": measured(state, "pg_stat_archiver"),
        "server.archive_backlog": (
            measured(backlog.files * segment, "pg_ls_archive_statusdir()")
            if backlog
            else unknown("It takes pg_monitor and PostgreSQL 12 to list the files that wait.")
        ),
    }


def _worst_slot(rows: Rows) -> _Slot | None:
    slots = decoded(rows, "inactive_slots", list[_Slot]) or ()
    return max(slots, key=lambda slot: (slot.retained or 0, slot.xid_age or 0), default=None)


def _slots(snapshot: Snapshot) -> dict[str, Fact]:
    if (slots := decoded(snapshot.rows, "inactive_slots", list[_Slot])) is None:
        return _missing(snapshot, "inactive_slots", "inactive_slots")
    source = "pg_replication_slots"
    facts = {"server.inactive_slots": measured(len(slots), source)}
    if worst := _worst_slot(snapshot.rows):
        facts["server.slot_retained_wal"] = _whole(worst.retained, source)
        facts["server.slot_xid_age"] = _whole(max(slot.xid_age or 0 for slot in slots), source)
        if worst.seconds is not None:
            facts["server.slot_inactive_for"] = _whole(worst.seconds, source)
    return facts


def _wraparound(snapshot: Snapshot) -> dict[str, Fact]:
    if not (databases := decoded(snapshot.rows, "wraparound", list[_Database])):
        return _missing(snapshot, "wraparound", "xid_age", "multixact_age")
    return {
        "server.xid_age": _whole(max(each.xid_age for each in databases), "pg_database"),
        "server.multixact_age": _whole(max(each.multixact_age for each in databases), "pg_database"),
    }


def _standbys(snapshot: Snapshot) -> dict[str, Fact]:
    missing = decoded(snapshot.rows, "missing_standbys", int)
    return {} if missing is None else {"server.missing_standbys": _whole(missing, "pg_stat_replication")}


def _fullest_login_limit(rows: Rows) -> _LoginLimit | None:
    limits = decoded(rows, "login_limits", list[_LoginLimit]) or ()
    return next((each for each in limits if each.allowed >= SMALLEST_LOGIN_LIMIT), None)


def _login_limit(snapshot: Snapshot) -> dict[str, Fact]:
    if not (limited := _fullest_login_limit(snapshot.rows)):
        return {}
    return {
        "server.login_limit": measured(limited.allowed, "CONNECTION LIMIT"),
        "server.login_limit_used": measured(limited.used, "pg_stat_activity"),
    }


def _transactions(snapshot: Snapshot) -> dict[str, Fact]:
    if not (seen := decoded(snapshot.rows, "old_transactions", _Transactions)):
        return _missing(snapshot, "old_transactions", "oldest_transaction", "oldest_prepared_transaction")
    return {
        "server.oldest_transaction": (
            unknown("Other roles' transactions are hidden. It takes pg_monitor, and track_activities on.")
            if seen.hidden
            else _whole(seen.oldest.seconds if seen.oldest else 0, "pg_stat_activity")
        ),
        "server.oldest_prepared_transaction": _whole(seen.prepared_seconds, "pg_prepared_xacts"),
    }
