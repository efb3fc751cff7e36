"""Larger lock tables, where the logs show that one was full."""

from pgcaliper.advise.server import Server
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.logs import LogKind

GROWTH_FACTOR = 4
LOCK_TABLES = {
    LogKind.LOCK_TABLE_HINT: "max_locks_per_transaction",
    LogKind.PREDICATE_LOCK_HINT: "max_pred_locks_per_transaction",
}


def full_lock_tables(server: Server) -> list[str]:
    """The settings that size them. Without its hint, the message is nearly always about the main lock table."""
    logs = server.facts.logs
    hinted = [name for kind, name in LOCK_TABLES.items() if logs.current(kind)]
    return hinted or [LOCK_TABLES[LogKind.LOCK_TABLE_HINT]] * bool(logs.current(LogKind.OUT_OF_SHARED_MEMORY))


def choose_lock_tables(server: Server) -> dict[str, int]:
    """None where a standby has to go first, or where the larger segment could outgrow its huge pages."""
    if not (names := full_lock_tables(server)):
        return {}
    facts = server.facts
    on_huge_pages = server.shown("huge_pages") == "on" or facts.flag("server.huge_pages_in_use")
    if on_huge_pages or facts.integer("server.standbys") or server.no_restart:
        return {}
    free = [name for name in names if server.free_to_change(name) and CheckCode.SAFEGUARDS not in server.dismissed]
    return {name: round(server.amount(name)) * GROWTH_FACTOR for name in free}


def planned_locks(server: Server) -> dict[str, float]:
    chosen = choose_lock_tables(server)
    return {name: server.pinned(name) or chosen.get(name) or server.amount(name) for name in LOCK_TABLES.values()}
