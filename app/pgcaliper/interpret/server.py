"""What the server says about itself."""

from pgcaliper.interpret import rows
from pgcaliper.interpret.platform import build_bits, platform
from pgcaliper.interpret.rows import SessionRow, unanswered
from pgcaliper.model.facts import Fact, Facts, measured, unknown
from pgcaliper.model.snapshot import Snapshot
from pgcaliper.model.units import counted, human_size


def server_facts(snapshot: Snapshot, session: SessionRow, settings: Facts) -> dict[str, Fact]:
    privileges = "superuser" if session.superuser else "pg_monitor" if "pg_monitor" in session.member_of else "plain"
    standbys, tablespaces = rows.standbys(snapshot.rows), rows.tablespaces(snapshot.rows)
    buffercache = rows.decoded(snapshot.rows, "buffercache", bool)

    def answered(query: str, value: int | None, source: str) -> Fact:
        return unanswered(snapshot, query) if value is None else measured(value, source)

    return {
        "server.version": measured(version_name(session.version_number), "server_version_num", session.banner),
        "server.platform": platform(snapshot.rows, host_seen=snapshot.postmaster_pid is not None),
        "server.standby": measured(session.standby, "pg_is_in_recovery()"),
        "server.privileges": measured(privileges, "pg_roles"),
        "server.can_create_database": measured(session.superuser or session.creates_databases, "pg_roles"),
        "server.uptime": measured(max(round(session.uptime), 0), "pg_postmaster_start_time()"),
        "server.standbys": answered("standbys", None if standbys is None else len(standbys), "pg_stat_replication"),
        "server.tablespaces": answered(
            "tablespaces", None if tablespaces is None else len(tablespaces), "pg_tablespace"
        ),
        "server.buffercache": answered("buffercache", buffercache, "pg_extension, in the database connected to"),
        "server.data_size": _data_size(snapshot),
        "server.shared_memory": shared_memory(settings),
        "server.undisturbed": _undisturbed(snapshot),
        **({"server.bits": measured(bits, "version()")} if (bits := build_bits(session.banner)) else {}),
        **_lag(snapshot),
        **_compression_methods(snapshot),
    }


def _compression_methods(snapshot: Snapshot) -> dict[str, Fact]:
    values = rows.decoded(snapshot.rows, "wal_compression", list[str]) or ()
    methods = ", ".join(name for name in ("pglz", "lz4", "zstd") if name in values)
    return {"server.wal_compression_methods": measured(methods, "pg_settings")} if methods else {}


def _undisturbed(snapshot: Snapshot) -> Fact:
    if (seconds := rows.decoded(snapshot.rows, "undisturbed", float)) is None:
        return unknown("It takes pg_monitor and PostgreSQL 10 to see when the server's processes started.")
    return measured(max(round(seconds), 0), "The checkpointer's backend_start")


def _lag(snapshot: Snapshot) -> dict[str, Fact]:
    source = "The positions of replay, at the inspection"
    return {f"server.{name}": measured(round(value), source) for name, value in rows.lag(snapshot.rows).items()}


def version_name(number: int) -> str:
    major, rest = divmod(number, 10000)
    return f"{major}.{rest}" if major >= 10 else f"{major}.{rest // 100}.{rest % 100}"


def _data_size(snapshot: Snapshot) -> Fact:
    if not (databases := rows.sizes(snapshot.rows)):
        return unanswered(snapshot, "sizes")
    sizes = [database.size for database in databases if database.size is not None]
    evidence = f"{counted(len(sizes), 'database')} with {human_size(sum(sizes))}"
    if closed := len(databases) - len(sizes):
        # The closed one may well be the largest, so the rest is no estimate of the whole.
        reason = f"This role may not measure {counted(closed, 'database')}. Grant pg_monitor, or type it in."
        return unknown(reason, evidence)
    return measured(sum(sizes), "pg_database_size()", evidence)


def shared_memory(settings: Facts) -> Fact:
    if size := settings.setting_size("shared_memory_size"):
        return measured(size, "shared_memory_size", settings["settings.shared_memory_size"].evidence)
    return unknown("The server reports it from PostgreSQL 15. Until then it is estimated from shared_buffers.")
