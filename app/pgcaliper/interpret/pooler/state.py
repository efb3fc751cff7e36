"""The pooler as a record: from its console if that was read, or else from its file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from pgcaliper.interpret.pooler import ini
from pgcaliper.interpret.pooler.activity import activity_at_inspection
from pgcaliper.interpret.pooler.tables import POOLER_SETTINGS, ConsoleRow, count, opened, table
from pgcaliper.interpret.rows import Backend, Rows, SessionRow, decoded
from pgcaliper.model.pooler import ConnectionGroup, ExistingPooler, Pool, PoolMode, PoolName

LOGIN = "pooler_login"
UNREADABLE = "pooler"
"""Its key in `Snapshot.unreadable`."""
_MODES: dict[str, PoolMode] = {"transaction": "transaction", "session": "session", "statement": "statement"}


class Login(Struct, frozen=True):
    """How the console was reached, and the version that it announced."""

    version: str = ""
    host: str = ""
    port: int | None = None
    role: str = ""


def existing_pooler(
    rows: Rows, session: SessionRow | None, backends: Sequence[Backend] | None
) -> ExistingPooler | None:
    if "pooler_pools" in rows:
        return _from_console(rows, session, backends)
    if file := decoded(rows, ini.ROW, ini.Ini):
        return _from_file(file, backends or ())
    return None


def _from_console(rows: Rows, session: SessionRow | None, backends: Sequence[Backend] | None) -> ExistingPooler:
    config = {row.get("key", ""): row.get("value", "") for row in table(rows, "config")}
    databases = {row.get("name", ""): row for row in table(rows, "databases")}
    users = {row.get("name", ""): row for row in table(rows, "users")}
    login = decoded(rows, LOGIN, Login) or Login()
    servers = table(rows, "servers")
    pids = {backend.pid for backend in backends or ()}
    elsewhere = [] if backends is None else _elsewhere(databases, servers, pids, session.backend_pid if session else 0)
    here = [row for row in table(rows, "pools") if row.get("database") not in elsewhere]
    # The assessment's own login makes a pool too.
    working = [row for row in here if not (session and _only_ours(row, session))] or here
    # So does the runbook's check that a database answers, and PgBouncer lists that pool for good.
    checkers = {login.role, _first(config.get("admin_users", ""))}
    working = [row for row in working if row.get("user") not in checkers or _has_connections(row)] or working
    own = {count(row, "remote_pid") for row in servers}
    shares_port = count(config, "so_reuseport")
    version = re.search(r"(\d{1,3})\.(\d{1,3})", login.version)
    return ExistingPooler(
        source="console",
        version=(int(version[1]), int(version[2])) if version else None,
        settings=_settings(config),
        file=config.get("conffile", ""),
        host=login.host,
        port=login.port,
        console_role=login.role,
        admin_role=_first(config.get("admin_users", "")),
        pools=tuple(
            _pool(row, config, databases.get(row.get("database", ""), {}), users.get(row.get("user", ""), {}))
            for row in working
        ),
        elsewhere=tuple(elsewhere),
        backends=sum(count(row, "remote_pid") in pids for row in servers) if backends is not None else None,
        sibling_backends=_sibling_backends(backends or (), own, session) if shares_port else 0,
        clients=_clients([row for row in table(rows, "clients") if row.get("database") not in elsewhere]),
        activity=activity_at_inspection(rows, elsewhere),
    )


def _sibling_backends(backends: Sequence[Backend], own: set[int], session: SessionRow | None) -> int:
    """Those that are not this process's, but come from its address as a role and to a database that it serves."""
    origins = {(each.address, each.role, each.database) for each in backends if each.pid in own}
    known = own | {session.backend_pid} if session else own
    others = (
        each for each in backends if each.pid not in known and not (each.application or "").startswith("pgcaliper")
    )
    return sum((each.address, each.role, each.database) in origins for each in others)


def _has_connections(pool: ConsoleRow) -> bool:
    return bool(count(pool, "cl_active") + count(pool, "cl_waiting") + opened(pool))


def _only_ours(pool: ConsoleRow, session: SessionRow) -> bool:
    alone = count(pool, "cl_active") + count(pool, "cl_waiting") <= 1 and opened(pool) <= 1
    return alone and (pool.get("user"), pool.get("database")) == (session.role, session.database)


def _settings(given: Mapping[str, str]) -> dict[str, str]:
    values = {name: given[name].strip().lower() for name in POOLER_SETTINGS if name in given}
    return {name: value for name, value in values.items() if value in _MODES or re.fullmatch(r"[0-9.]{1,12}", value)}


def _first(names: str) -> str:
    return names.partition(",")[0].strip()


def _pool(pool: ConsoleRow, config: Mapping[str, str], database: ConsoleRow, user: ConsoleRow) -> Pool:
    def setting(default: str, *own: tuple[ConsoleRow, str]) -> int:
        return next((count(row, name) for row, name in own if row.get(name, "").strip()), count(config, default))

    modes = (row.get("pool_mode", "").lower() for row in (pool, user, database, config))
    reserves = (user, "reserve_pool_size"), (database, "reserve_pool_size"), (database, "reserve_pool")
    return Pool(
        name=PoolName(pool.get("database", ""), pool.get("user", "")),
        mode=next((_MODES[mode] for mode in modes if mode in _MODES), "session"),
        size=count(user, "pool_size") or setting("default_pool_size", (database, "pool_size")),
        sized_by_role=bool(count(user, "pool_size")),
        reserve=setting("reserve_pool_size", *reserves),
        database_limit=setting("max_db_connections", (database, "max_connections"), (database, "max_db_connections")),
        role_limit=setting("max_user_connections", (user, "max_user_connections")),
        paused=bool(count(database, "paused") or count(database, "disabled")),
        opened=opened(pool),
    )


def _elsewhere(
    databases: Mapping[str, ConsoleRow], servers: list[ConsoleRow], pids: set[int], own_pid: int
) -> list[str]:
    """One pooler can front several servers. Its server connections give their process ids, which tell them apart."""
    address = {name: (row.get("host"), row.get("port")) for name, row in databases.items()}
    connected = Counter(address.get(row.get("database", "")) for row in servers)
    ours = {address.get(row.get("database", "")) for row in servers if count(row, "remote_pid") in {*pids, own_pid}}
    if not ours:
        # A further proxy would hide the ids, but not the connections themselves.
        return sorted(databases) if connected.total() > 2 * len(pids) + 1 else []
    return sorted(name for name, where in address.items() if where not in ours)


def _clients(rows: list[ConsoleRow]) -> tuple[ConnectionGroup, ...]:
    # The pooler's clock and zone are not known, so ages are counted from the latest request that it has seen.
    latest = max(filter(None, (_time(row, "request_time") for row in rows)), default=None)
    groups: dict[tuple[str, ...], list[ConsoleRow]] = defaultdict(list)
    for row in rows:
        if not row.get("application_name", "").startswith("pgcaliper"):
            groups[tuple(row.get(name, "") for name in ("user", "database", "application_name", "addr"))].append(row)
    found = []
    for (role, database, application, address), members in groups.items():
        waiting = sum(row.get("state", "").startswith("waiting") for row in members)
        linked = sum(bool(row.get("link")) for row in members)
        first = min(filter(None, (_time(row, "connect_time") for row in members)), default=None)
        found.append(
            ConnectionGroup(
                role=role,
                database=database,
                application=application,
                address="" if address == "unix" else address,
                connections=len(members),
                active=linked,
                waiting=waiting,
                idle=max(len(members) - linked - waiting, 0),
                oldest=max(round((latest - first).total_seconds()), 0) if latest and first else None,
            )
        )
    return tuple(sorted(found, key=lambda group: -group.connections))


def _time(row: ConsoleRow, name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(row.get(name, "")[:19])
    except ValueError:
        return None


def _from_file(file: ini.Ini, backends: Sequence[Backend]) -> ExistingPooler:
    config = ini.DEFAULTS | file.settings
    pairs = Counter((backend.database, backend.role) for backend in backends)
    pools = [
        _pool({"database": name, "user": role, "sv_idle": str(open_now)}, config, entry, file.users.get(role, {}))
        for name, entry, role, open_now in _file_pools(file, pairs)
    ]
    return ExistingPooler(
        source="file",
        settings=_settings(config),
        port=count(config, "listen_port") or None,
        admin_role=_first(config.get("admin_users", "")),
        pools=tuple(pools),
    )


def _file_pools(file: ini.Ini, pairs: Counter[tuple[str, str]]) -> Iterator[tuple[str, ConsoleRow, str, int]]:
    """A pool for each role that is connected to an entry's database, and at least one for each entry."""
    entries = {name: entry for name, entry in file.databases.items() if name != "*"}
    if "*" in file.databases:
        reached = {entry.get("dbname", name) for name, entry in entries.items()}
        others = {database for database, _ in pairs if database not in reached}
        entries |= dict.fromkeys(sorted(others) or ["*"], file.databases["*"])
    for name, entry in entries.items():
        database = entry.get("dbname", name)
        roles = [entry["user"]] if "user" in entry else [role for each, role in pairs if each == database]
        for role in roles or [""]:
            yield name, entry, role, pairs[database, role]
