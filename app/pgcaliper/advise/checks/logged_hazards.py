"""Hazards that only the logs show: a full lock table or disk, wraparound, a stopped standby and crashes."""

from pgcaliper.advise.checks.logged_memory import huge_pages_explain_bus_errors
from pgcaliper.advise.checks.safeguards_hazards import Hazard
from pgcaliper.advise.evidence import logged, outage
from pgcaliper.advise.segment import BACKGROUND_PROCESS_SLOTS, PER_EXTRA_LOCK, PER_EXTRA_PREDICATE_LOCK
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.lock_tables import GROWTH_FACTOR, LOCK_TABLES, choose_lock_tables, full_lock_tables
from pgcaliper.advise.wording import sentences
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import human_size

_BYTES_PER_LOCK = dict(zip(LOCK_TABLES.values(), (PER_EXTRA_LOCK, PER_EXTRA_PREDICATE_LOCK), strict=True))


def logged_hazards(server: Server) -> list[Hazard]:
    finders = _lock_table, _full_disk, _wraparound, _stopped_standby, _crashes
    return [hazard for find in finders if (hazard := find(server))]


def _lock_table(server: Server) -> Hazard | None:
    logs = server.facts.logs
    if not (failures := logs.current(*LOCK_TABLES, LogKind.OUT_OF_SHARED_MEMORY)):
        return None
    return Hazard(
        outage(server, failures),
        "The lock table is full, so statements fail with out of shared memory",
        logged(server, failures, "such failure"),
        sentences(
            *(_larger_table(server, name) for name in full_lock_tables(server)),
            "The table holds about that many locks for each of max_connections, and one transaction can fill it: "
            "pg_dump locks every table. If that is too few, raise it further.",
            "That takes a restart, of any standbys first. Or touch fewer tables and partitions in one transaction.",
        ),
        "The table has a fixed size, and more shared_buffers or RAM does not enlarge it.",
    )


def _larger_table(server: Server, name: str) -> str:
    if not server.facts.known(f"settings.{name}") or server.assumed(f"settings.{name}"):
        planned = choose_lock_tables(server).get(name)
        default = f": {planned:,}, if it is at its default" if planned else ""
        return f"Raise {name} to {GROWTH_FACTOR} times its present value{default}."
    current = round(server.amount(name))
    more = current * (GROWTH_FACTOR - 1) * (server.max_connections + BACKGROUND_PROCESS_SLOTS) * _BYTES_PER_LOCK[name]
    return (
        f"Raise {name} from {current:,} to {current * GROWTH_FACTOR:,}, which adds about {human_size(more)} to "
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
        "A server that cannot write its WAL stops.",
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
        "PostgreSQL stops all writes before transaction IDs wrap around.",
    )


def _stopped_standby(server: Server) -> Hazard | None:
    if not (stops := server.facts.logs.current(LogKind.STANDBY_SETTING_TOO_LOW)):
        return None
    return Hazard(
        outage(server, stops),
        "The standby has a lower setting than its primary, so its recovery stops",
        logged(server, stops, "such stop"),
        "The DETAIL line names the setting and the primary's value. Give the standby at least that value, and restart "
        "it. To lower it on both, start with the primary.",
        "A standby needs at least its primary's max_connections, max_worker_processes, max_wal_senders, "
        "max_prepared_transactions and max_locks_per_transaction.",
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
    meaning = "After one process crashes, PostgreSQL ends all others and goes through crash recovery."
    return Hazard(outage(server, crashes), title, logged(server, crashes, noun, plural), remedy, meaning)
