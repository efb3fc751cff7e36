"""Each hazard that the safeguards check looks for, with its line in the finding."""

from collections.abc import Callable
from dataclasses import dataclass

from pgcaliper.advise.server import Server
from pgcaliper.advise.wording import capital, sentences
from pgcaliper.model.activity import quoted
from pgcaliper.model.findings import Severity
from pgcaliper.model.units import GB, HOUR, MB, MINUTE, counted, human_duration, human_size, percent

ID_LIMIT = 2**31
OLD_IDS = 500_000_000
"""Or half as much again as the age at which autovacuum must freeze, up to twice this."""
CRITICAL_IDS = 1_500_000_000
NOTABLE_RETAINED = 32 * MB
LARGE_RETAINED = GB
OLD_SLOT_XMIN = 10_000_000
LONG_INACTIVE = HOUR
OLD_TRANSACTION = HOUR
OLD_PREPARED_TRANSACTION = 10 * MINUTE
DISK_FULL_SOON = 24 * HOUR


@dataclass(frozen=True)
class Hazard:
    severity: Severity
    title: str
    seen: str
    remedy: str
    meaning: str = ""
    """For a hazard from the logs. A safeguard has its own."""


@dataclass(frozen=True)
class Safeguard:
    subject: str
    key: str
    """The fact without which it cannot pass."""
    find: Callable[[Server], Hazard | None]
    meaning: str
    applies: Callable[[Server], bool] = lambda _: True


def _fsync(server: Server) -> Hazard | None:
    if server.facts.setting("fsync") != "off":
        return None
    return Hazard(
        Severity.WARNING,
        "fsync is off, so a power cut can corrupt the database",
        "The server runs with fsync switched off.",
        "Unless the data can be thrown away, set fsync to on, reload, and then run sync on the host.",
    )


def _autovacuum(server: Server) -> Hazard | None:
    if server.facts.setting("autovacuum") != "off":
        return None
    return Hazard(
        Severity.WARNING,
        "autovacuum is off, so tables bloat unless they are vacuumed by hand",
        "The server runs with autovacuum switched off.",
        "Set autovacuum to on and reload. Choose a quiet time, as it may have a backlog to clear.",
    )


def _full_page_writes(server: Server) -> Hazard | None:
    if server.facts.setting("full_page_writes") != "off":
        return None
    seen = "With full_page_writes off, recovery cannot repair a page that was only partly written."
    if server.facts.text("host.storage.filesystem") == "zfs":
        remedy = (
            "Keep full_page_writes off only if every tablespace and standby is on ZFS, with records of 8 kB or more."
        )
        return Hazard(Severity.INFO, "full_page_writes is off, which ZFS allows", seen, remedy)
    if server.managed:
        remedy = "Set full_page_writes to on, unless the provider turned it off because its storage writes whole pages."
        return Hazard(Severity.WARNING, "full_page_writes is off", seen, remedy)
    remedy = "Set full_page_writes to on and reload, unless the storage never tears a page, as with ZFS."
    return Hazard(Severity.WARNING, "full_page_writes is off, so a crash can corrupt pages", seen, remedy)


def _filling_disk(server: Server, retained: float, limit: float | None = None) -> str:
    """Says so if retained WAL is about to fill its volume. `limit` is the most that will be retained."""
    facts = server.facts
    free = facts.number("host.storage.wal_free" if facts.known("host.storage.wal_free") else "host.storage.free")
    if free is None or (limit is not None and limit - retained < free):
        return ""
    rate = facts.number("workload.wal_per_second") or 0
    if rate * DISK_FULL_SOON > free:
        return f"At the observed rate, the {human_size(free)} of free disk fills in {human_duration(free / rate)}."
    return f"Only {human_size(free)} of disk is free." if retained > free else ""


def _archiving(server: Server) -> Hazard | None:
    state, backlog = server.facts.text("server.archiving"), server.facts.number("server.archive_backlog") or 0
    mend = "Fix archive_command or its destination; the server's log has the error. Never delete WAL files by hand."
    if state == "failing":
        title, seen = "WAL archiving is failing", "The last attempt to archive WAL failed."
    elif state == "stalled":
        title, seen = "WAL archiving has stalled", "The archiver makes no progress: its command hangs or is not found."
    elif state == "no-command":
        title, seen = "WAL archiving has no command", "archive_mode is on, but no archive_command is set."
        mend = "Set archive_command and reload, or turn archive_mode off if no archive is wanted."
    elif state == "working" and backlog >= LARGE_RETAINED:
        title, seen = "WAL archiving is behind", "The archiver works, but has a backlog."
        mend = "Watch that the archive's backlog shrinks. If not, speed up archive_command, or write less WAL."
    else:
        return None
    waiting = f"{human_size(backlog)} of WAL waits on disk, and is in no backup." if backlog else ""
    filling = "" if state == "working" else _filling_disk(server, backlog)
    return Hazard(Severity.CRITICAL if filling else Severity.WARNING, title, sentences(seen, waiting, filling), mend)


def _slots(server: Server) -> Hazard | None:
    facts = server.facts
    if not (count := facts.integer("server.inactive_slots")):
        return None
    retained, seconds = facts.number("server.slot_retained_wal"), facts.number("server.slot_inactive_for") or 0
    xid_age = facts.integer("server.slot_xid_age") or 0
    # Patroni keeps copies of the primary's slots on a standby. They are never active, and are advanced in steps.
    standby = facts.flag("server.standby")
    large = retained is None or retained >= (LARGE_RETAINED if standby else NOTABLE_RETAINED)
    abandoned = large or xid_age >= OLD_SLOT_XMIN or (seconds >= LONG_INACTIVE and not standby)
    limit = facts.setting_size("max_slot_wal_keep_size")
    filling = _filling_disk(server, retained or 0, limit) if abandoned else ""
    name = facts.hazard_sources.slot
    holds = "" if retained is None else f" and retains {human_size(retained)} of WAL"
    seen = sentences(
        f"{f'The replication slot {quoted(name)}' if name else 'A replication slot'} has "
        f"{f'had no consumer for {human_duration(seconds)}' if seconds else 'no consumer'}{holds}.",
        f"{counted(count, 'slot')} are inactive in all." if count > 1 else "",
        f"Vacuum is held back by {counted(xid_age, 'transaction')}." if xid_age >= OLD_SLOT_XMIN else "",
        filling,
    )
    remedy = sentences(
        f"Start the consumer of {f'the slot {quoted(name)}' if name else 'the slot'} again.",
        "If that is gone for good, remove the slot with pg_drop_replication_slot.",
        "max_slot_wal_keep_size limits what a slot can retain." if server.version >= 13 and limit is None else "",
    )
    severity = Severity.CRITICAL if filling else Severity.WARNING if abandoned else Severity.INFO
    return Hazard(severity, f"A replication slot is inactive{holds}", seen, remedy)


def _wraparound(server: Server, kind: str, key: str, freeze_setting: str, database: str) -> Hazard | None:
    age, freezes_at = server.facts.integer(key) or 0, server.facts.setting_number(freeze_setting) or 0
    if age < min(max(OLD_IDS, 1.5 * freezes_at), 2 * OLD_IDS):
        return None
    where = f"the database {quoted(database)}" if database else "the oldest database"
    return Hazard(
        Severity.CRITICAL if age >= CRITICAL_IDS else Severity.WARNING,
        f"{capital(kind)} IDs are {percent(min(age / ID_LIMIT, 1))} of the way to wraparound",
        f"The oldest {kind} ID in {where} has an age of {age:,}. Near {ID_LIMIT:,} the server refuses writes.",
        f"End old transactions and drop abandoned slots, then run VACUUM (FREEZE) in {where}, oldest tables first, "
        "and in any other that is as old.",
    )


def _xid_wraparound(server: Server) -> Hazard | None:
    database = server.facts.hazard_sources.xid_database
    return _wraparound(server, "transaction", "server.xid_age", "autovacuum_freeze_max_age", database)


def _multixact_wraparound(server: Server) -> Hazard | None:
    database = server.facts.hazard_sources.multixact_database
    return _wraparound(server, "multixact", "server.multixact_age", "autovacuum_multixact_freeze_max_age", database)


def _old_transaction(server: Server) -> Hazard | None:
    seconds, sources = server.facts.number("server.oldest_transaction"), server.facts.hazard_sources
    if seconds is None or seconds < OLD_TRANSACTION:
        return _abandoned_transaction(server)
    client = sources.transaction_client
    whose = f"The transaction of {client.label}, pid {sources.transaction_pid}," if client else "The oldest transaction"
    return Hazard(
        Severity.WARNING,
        f"A transaction has been open for {human_duration(seconds)}",
        f"{whose} keeps its locks, and can stop vacuum from removing dead rows.",
        "Unless it is a backup or a batch that must finish, have that transaction ended; pg_terminate_backend rolls "
        "it back.",
    )


def _abandoned_transaction(server: Server) -> Hazard | None:
    sources = server.facts.hazard_sources
    if not (server.facts.abandoned_transaction and sources.idle_client):
        return None
    return Hazard(
        Severity.WARNING,
        f"A session has been idle in a transaction for {human_duration(sources.idle_seconds)}",
        f"It is pid {sources.idle_pid}, of {sources.idle_client.label}. It keeps its locks, so an ALTER TABLE on a "
        "table that it has used would wait, and make every other session wait too.",
        f"Unless it is a backup, end the transaction of pid {sources.idle_pid}; pg_terminate_backend rolls it back.",
    )


def _old_prepared_transaction(server: Server) -> Hazard | None:
    seconds = server.facts.number("server.oldest_prepared_transaction")
    if seconds is None or seconds < OLD_PREPARED_TRANSACTION:
        return None
    return Hazard(
        Severity.WARNING,
        f"A prepared transaction has waited for {human_duration(seconds)}",
        "A prepared transaction keeps its locks and holds back vacuum, even across a restart.",
        "Find it in pg_prepared_xacts, and have its owner run COMMIT PREPARED or ROLLBACK PREPARED.",
    )


def _missing_standbys(server: Server) -> Hazard | None:
    if not (missing := server.facts.integer("server.missing_standbys")):
        return None
    waits = server.facts.setting("synchronous_commit") not in ("off", "local")
    return Hazard(
        Severity.CRITICAL if waits else Severity.WARNING,
        f"{counted(missing, 'synchronous standby')} {'is' if missing == 1 else 'are'} not connected, so "
        f"{'every commit' if waits else 'any commit that asks for one'} hangs",
        "synchronous_standby_names asks for more standbys than are streaming under those names.",
        "Start the standby, and check that its application_name is one of those names. If it is gone for good, correct "
        "synchronous_standby_names and reload; commits then lose that protection.",
    )


def _self_managed(server: Server) -> bool:
    """A provider may make writes durable in its own storage layer, and runs the archiver itself."""
    return not server.managed


_DURABILITY = "fsync and full_page_writes let the database survive a crash."
_RETAINED_WAL = "A failing archiver or an abandoned replication slot fills the disk with WAL."
_WRAPAROUND = "Wraparound stops all writes."
_HELD_BACK = "Old transactions hold back vacuum."
SAFEGUARDS = (
    Safeguard("fsync", "settings.fsync", _fsync, _DURABILITY, _self_managed),
    Safeguard(
        "full_page_writes",
        "settings.full_page_writes",
        _full_page_writes,
        _DURABILITY,
        lambda server: not server.platform.own_storage,
    ),
    Safeguard("autovacuum", "settings.autovacuum", _autovacuum, "Autovacuum clears away dead rows."),
    Safeguard("WAL archiving", "server.archiving", _archiving, _RETAINED_WAL, _self_managed),
    Safeguard("replication slots", "server.inactive_slots", _slots, _RETAINED_WAL),
    Safeguard("transaction ID age", "server.xid_age", _xid_wraparound, _WRAPAROUND),
    Safeguard("multixact age", "server.multixact_age", _multixact_wraparound, _WRAPAROUND),
    Safeguard("open transactions", "server.oldest_transaction", _old_transaction, _HELD_BACK),
    Safeguard("prepared transactions", "server.oldest_prepared_transaction", _old_prepared_transaction, _HELD_BACK),
    Safeguard(
        "synchronous standbys",
        "server.missing_standbys",
        _missing_standbys,
        "A commit waits until its synchronous standbys have confirmed it.",
        lambda server: _self_managed(server) and server.facts.known("server.missing_standbys"),
    ),
)
