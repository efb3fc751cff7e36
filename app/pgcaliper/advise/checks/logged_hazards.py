"""Hazards that only the logs show: a full lock table, a full disk, wraparound and crashes."""

from pgcaliper.advise.checks.logged_memory import huge_pages_explain_bus_errors
from pgcaliper.advise.checks.safeguards_hazards import Hazard
from pgcaliper.advise.evidence import logged, outage
from pgcaliper.advise.segment import BACKGROUND_PROCESS_SLOTS, PER_EXTRA_LOCK, PER_EXTRA_PREDICATE_LOCK
from pgcaliper.advise.server import Server
from pgcaliper.advise.wording import sentences
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import human_size

LOCK_TABLE_FACTOR = 4
_LOCK_TABLES = {
    LogKind.LOCK_TABLE_HINT: ("max_locks_per_transaction", PER_EXTRA_LOCK),
    LogKind.PREDICATE_LOCK_HINT: ("max_pred_locks_per_transaction", PER_EXTRA_PREDICATE_LOCK),
}


def logged_hazards(server: Server) -> list[Hazard]:
    return [hazard for find in (_lock_table, _full_disk, _wraparound, _crashes) if (hazard := find(server))]


def _lock_table(server: Server) -> Hazard | None:
    logs = server.facts.logs
    if not (failures := logs.current(*_LOCK_TABLES, LogKind.OUT_OF_SHARED_MEMORY)):
        return None
    # Without its hint, the message is nearly always about the main lock table.
    kinds = [kind for kind in _LOCK_TABLES if logs.current(kind)] or [LogKind.LOCK_TABLE_HINT]
    return Hazard(
        outage(server, failures),
        "The lock table is full, so statements fail with out of shared memory",
        sentences(
            logged(server, failures, "such failure"),
            "The table has a fixed size, and more shared_buffers or RAM does not enlarge it.",
        ),
        sentences(
            *(_larger_table(server, *_LOCK_TABLES[kind]) for kind in kinds),
            "That takes a restart, of any standbys first. Or touch fewer tables and partitions in one transaction.",
        ),
    )


def _larger_table(server: Server, name: str, bytes_per_lock: int) -> str:
    if not server.facts.known(f"settings.{name}") or server.assumed(f"settings.{name}"):
        return f"Raise {name}, as to {LOCK_TABLE_FACTOR} times its value."
    current = round(server.amount(name))
    more = current * (LOCK_TABLE_FACTOR - 1) * (server.max_connections + BACKGROUND_PROCESS_SLOTS) * bytes_per_lock
    return (
        f"Raise {name} from {current:,} to {current * LOCK_TABLE_FACTOR:,}, which adds about {human_size(more)} to "
        "the shared segment and to any pool of huge pages."
    )


def _full_disk(server: Server) -> Hazard | None:
    if not (failures := server.facts.logs.current(LogKind.DISK_FULL)):
        return None
    return Hazard(
        outage(server, failures),
        "A disk is full, so writes fail",
        logged(server, failures, "write", detail="refused for lack of disk space"),
        "Add space, then look for WAL that a slot or the archiver retains, and for large temporary files. Never delete "
        "WAL files by hand.",
    )


def _wraparound(server: Server) -> Hazard | None:
    """Where the age itself is known, that is judged instead."""
    warnings = server.facts.logs.current(LogKind.WRAPAROUND)
    if not warnings or server.facts.known("server.xid_age"):
        return None
    return Hazard(
        outage(server, warnings),
        "Wraparound is near, so the server refuses writes now or soon",
        logged(server, warnings, "warning of wraparound", "warnings of wraparound"),
        "End old transactions and drop abandoned slots, then run VACUUM in the database that the message names.",
    )


def _crashes(server: Server) -> Hazard | None:
    bus_errors = () if huge_pages_explain_bus_errors(server) else (LogKind.BUS_ERROR, LogKind.BUS_ERROR_EXIT)
    if not (crashes := server.facts.logs.current(*bus_errors, LogKind.CRASH)):
        return None
    if crashes.kind is LogKind.CRASH:
        noun, remedy = "crashed process", "Install the latest minor release, and suspect any extension first."
    else:
        noun, remedy = "bus error", "Huge pages are not the cause here. Check for a full /dev/shm and faulty storage."
    plural = "crashed processes" if crashes.kind is LogKind.CRASH else ""
    title = "PostgreSQL's processes crash, so every session is dropped"
    return Hazard(outage(server, crashes), title, logged(server, crashes, noun, plural), remedy)
