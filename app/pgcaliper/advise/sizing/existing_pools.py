"""Judges each pool of a PgBouncer that is already there, and finds the size that it should have."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from msgspec.structs import replace as updated

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.server import SATURATED, Server
from pgcaliper.advise.sizing.connections import usable_connections
from pgcaliper.advise.sizing.pool_shares import MOST_POOLS
from pgcaliper.advise.sizing.rounding import round_count
from pgcaliper.model.pooler import ExistingPooler, Pool, PoolerActivity, PoolLoad, PoolName

OFTEN_QUEUED = 0.2
"""A pool counts as queuing if this share of the samples found waiting clients."""
LONG_WAIT = 0.5
LOCK_WAIT_SHARE = 0.3
OVERSIZED_FACTOR = 5
SMALLEST_OVERSIZED = 50
SPARE_CONNECTIONS = 5
POOL_SIZE_FACTOR = 1.2


class PoolState(Enum):
    """Ordered from the most to the least serious."""

    PAUSED = auto()
    STARVED = auto()
    """Clients queue, and a larger pool would help."""
    NO_ROOM = auto()
    """Clients queue, but a limit keeps the pool from growing."""
    LOCK_WAITS = auto()
    IDLE_IN_TRANSACTION = auto()
    IDLE_SESSIONS = auto()
    """In session mode, idle clients hold the server connections, and the pool's load was not measured."""
    CPU_SATURATED = auto()
    QUEUED = auto()
    """Clients queue, and too little is known about the server to say why."""
    OVERSIZED = auto()
    HEALTHY = auto()


QUEUING_STATES = frozenset(PoolState) - {PoolState.OVERSIZED, PoolState.HEALTHY}


class PoolLimit(Enum):
    """What keeps a pool smaller than its demand."""

    MAX_CONNECTIONS = auto()
    UNKNOWN_PROCESS_COUNT = auto()
    CPU = auto()
    MEMORY = auto()


@dataclass(frozen=True)
class PoolDiagnosis:
    pool: Pool
    load: PoolLoad | None
    state: PoolState
    size: int
    """The recommended size."""
    demand: int = 0
    """The transactions that would be open at once if none had to wait."""
    limited_by: PoolLimit | None = None


def effective_size(pool: Pool) -> int:
    return min(filter(None, (pool.size, pool.database_limit, pool.role_limit)), default=0)


def max_backends(pools: Iterable[Pool]) -> int:
    """What the pools can open together, within the limits on each database and each role."""
    by_database: Counter[str] = Counter()
    by_role: Counter[str] = Counter()
    for pool in pools:
        size = (pool.size or pool.opened) + pool.reserve
        by_database[pool.name.database] = min(by_database[pool.name.database] + size, pool.database_limit or 2**31)
        by_role[pool.name.role] = min(by_role[pool.name.role] + size, pool.role_limit or 2**31)
    return min(by_database.total(), by_role.total())


def unlisted_pools(server: Server, pooler: ExistingPooler) -> list[Pool]:
    """A `*` entry, or one without a user, is listed as one pool, but each pair that connects has its own."""
    open_ended = [pool for pool in pooler.pools if pool.name.database == "*" or not pool.name.role]
    if pooler.source != "file" or not open_ended:
        return []
    model = max(open_ended, key=lambda pool: (pool.name.database == "*", pool.size))
    databases = server.facts.integer("server.connections.databases") or 0
    listed = len({pool.name.database for pool in pooler.pools})
    further_databases = max(databases - listed, 0) if model.name.database == "*" else 0
    count = min(
        max((server.facts.integer("server.connections.pools") or 0) - len(pooler.pools), further_databases), MOST_POOLS
    )
    # Where the databases were not counted, each pair may have one of its own.
    spread = further_databases + 1 if databases or model.name.database != "*" else count + 1

    def name(number: int) -> PoolName:
        database = f"{model.name.database} {number % spread}" if number % spread else model.name.database
        role = f"role {number // spread}" if number >= spread and not model.name.role else model.name.role
        return PoolName(database, role)

    return [updated(model, name=name(number), opened=0) for number in range(1, count + 1)]


def processes(server: Server) -> int:
    """Each PgBouncer process has pools of its own, and the console shows those of one."""
    return server.facts.integer("pooler.processes") or 1


def direct_connections(server: Server, pooler: ExistingPooler) -> int:
    """The server connections that bypass the pooler."""
    own = sum(pool.opened for pool in pooler.pools) if pooler.backends is None else pooler.backends
    siblings = pooler.sibling_backends or own * (processes(server) - 1)
    return max(sum(group.connections for group in server.facts.connection_groups) - own - siblings, 0)


def connections_for_pools(server: Server, pooler: ExistingPooler) -> int:
    """max_connections, less the reserved and the direct connections."""
    return max(usable_connections(server) - direct_connections(server, pooler), 1)


def connections_per_process(server: Server, pooler: ExistingPooler) -> int:
    return max(connections_for_pools(server, pooler) // processes(server), 1)


def judge_pools(ledger: Ledger, pooler: ExistingPooler) -> list[PoolDiagnosis]:
    """A diagnosis for each pool, the most serious first."""
    activity = pooler.activity or PoolerActivity(seconds=0)
    diagnoses = [_diagnose(ledger.server, pool, activity) for pool in pooler.pools]
    starved = [each for each in diagnoses if each.state is PoolState.STARVED]
    wanted = sum(each.size - effective_size(each.pool) for each in starved)
    if wanted:
        room, limited_by = _room_to_grow(ledger, pooler, activity, diagnoses, wanted)
        diagnoses = [
            _with_partial_growth(each, min(room / wanted, 1), limited_by) if each in starved else each
            for each in diagnoses
        ]
    return sorted(diagnoses, key=lambda each: (each.state.value, -(each.load.waiting if each.load else 0)))


def _diagnose(server: Server, pool: Pool, activity: PoolerActivity) -> PoolDiagnosis:
    load, size = activity.load(pool.name), effective_size(pool)
    queues = (
        load is not None and load.peak_waiting and (load.queued_share >= OFTEN_QUEUED or load.longest_wait >= LONG_WAIT)
    )
    # A client also waits while a server connection is being opened for it.
    if not load or not queues or (not pool.paused and load.peak_busy < size and load.longest_wait < LONG_WAIT):
        oversized = (
            load and size >= max(SMALLEST_OVERSIZED, OVERSIZED_FACTOR * load.peak_busy) and activity.seconds >= 60
        )
        return PoolDiagnosis(pool, load, PoolState.OVERSIZED if oversized else PoolState.HEALTHY, pool.size)
    state = PoolState.PAUSED if pool.paused else _cause_of_queue(server, pool, load, activity)
    # By Little's law, TPS × latency is the mean number of open transactions.
    offered = (load.rate or 0) * (load.hold or 0)
    # Waiting clients send nothing more, so TPS alone understates the demand: the queue is counted too.
    demand = math.ceil(max(load.busy + load.waiting, offered + 2 * math.sqrt(offered), size + 1))
    wanted = round_count(max(min(demand * POOL_SIZE_FACTOR, load.clients), demand))
    if state is PoolState.QUEUED and _fill_max_connections(server, activity):
        return PoolDiagnosis(pool, load, PoolState.NO_ROOM, pool.size, demand, PoolLimit.MAX_CONNECTIONS)
    return PoolDiagnosis(pool, load, state, wanted if state is PoolState.STARVED else pool.size, demand)


def _fill_max_connections(server: Server, activity: PoolerActivity) -> bool:
    busy = sum(each.busy for each in activity.loads) * processes(server)
    return server.has_server and not server.assumed("settings.max_connections") and busy >= usable_connections(server)


def _cause_of_queue(server: Server, pool: Pool, load: PoolLoad, activity: PoolerActivity) -> PoolState:
    backends, cpus = activity.backends, server.facts.cpus
    busy = sum(each.busy for each in activity.loads) * processes(server) or 1
    if backends and backends.on_locks >= LOCK_WAIT_SHARE * busy:
        return PoolState.LOCK_WAITS
    if pool.mode != "session" and (server.facts.integer("server.connections.held_open") or 0) >= busy / 2:
        return PoolState.IDLE_IN_TRANSACTION
    used = _cpus_used_by_pools(server, activity)
    share_of_cpus = used / cpus if used is not None and cpus else activity.cpu_busy or 0
    if share_of_cpus >= SATURATED and (backends or active_sessions_could_fill_cpus(server)):
        return PoolState.CPU_SATURATED
    cpu_unseen = activity.cpu_busy is None and not (backends and (cpus or backends.running < busy / 2))
    if pool.mode == "session" and not backends and backends_mostly_idle(server):
        return PoolState.IDLE_SESSIONS
    if cpu_unseen:
        return PoolState.QUEUED
    return PoolState.NO_ROOM if load.peak_busy < effective_size(pool) * SATURATED else PoolState.STARVED


def cause_of_entered_queue(server: Server) -> PoolState:
    """For a queue whose pools were not read. PgBouncer's default mode is session, so an unknown mode may be that."""
    pooler = server.facts.pooler
    # A history can show transactions queuing without describing the pools.
    observed = server.facts.profile is not None and server.facts.profile.pooler_queue is not None
    session = any(pool.mode == "session" for pool in pooler.pools) if pooler else not observed
    if session and backends_mostly_idle(server):
        return PoolState.IDLE_SESSIONS
    saturated = server.cpu_saturated and active_sessions_could_fill_cpus(server)
    return PoolState.CPU_SATURATED if saturated else PoolState.QUEUED


def backends_mostly_idle(server: Server) -> bool:
    counted = all(server.facts.known(f"server.connections.{name}") for name in ("total", "active"))
    return counted and server.connections > 2 * server.open_transactions


def active_sessions_could_fill_cpus(server: Server) -> bool:
    """Otherwise busy CPUs are another program's doing."""
    active = server.facts.integer("server.connections.active")
    return active is None or active >= (server.facts.cpus or 1) / 2


def _cpus_used_by_pools(server: Server, activity: PoolerActivity) -> float | None:
    """How many CPUs the pools' own backends keep busy, at most. Against other work, more backends get more CPU."""
    busy, host_cpus = (
        sum(each.busy for each in activity.loads) * processes(server),
        server.facts.number("host.cpu.count"),
    )
    running = activity.backends.running if activity.backends else None
    if activity.cpu_busy is None or not host_cpus:
        return None if running is None else min(running, busy)
    used = max(activity.cpu_busy - (activity.cpu_others or 0), 0) * host_cpus
    if running is None:
        return min(used, busy)
    if activity.cpu_others is None:
        used = min(used, running)
    # Sessions that bypass the pooler take their part of it.
    return used * busy / running if running > busy else used


def _room_to_grow(
    ledger: Ledger, pooler: ExistingPooler, activity: PoolerActivity, diagnoses: list[PoolDiagnosis], wanted: int
) -> tuple[int, PoolLimit]:
    """How many more server connections the pools of one process may open, and which limit decides that."""
    server, now = ledger.server, ledger.now
    taken = sum(effective_size(each.pool) if each.state in QUEUING_STATES else size_needed(each) for each in diagnoses)
    limits = {PoolLimit.MAX_CONNECTIONS: connections_per_process(server, pooler) - SPARE_CONNECTIONS - taken}
    if pooler.number("so_reuseport") and not server.facts.known("pooler.processes"):
        return 0, PoolLimit.UNKNOWN_PROCESS_COUNT
    busy, cpus = sum(each.busy for each in activity.loads), server.facts.cpus
    if cpus and (used := _cpus_used_by_pools(server, activity)):
        limits[PoolLimit.CPU] = round((cpus * SATURATED - used) * busy / used)
    if server.memory:
        fitting = (
            more // processes(server)
            for more in range(wanted * processes(server), 0, -processes(server))
            if ledger.fits(replace(now, connections=now.connections + more, active=now.active + more))
        )
        limits[PoolLimit.MEMORY] = next(fitting, 0)
    limited_by = min(limits, key=limits.__getitem__)
    return max(limits[limited_by], 0), limited_by


def size_needed(diagnosis: PoolDiagnosis) -> int:
    """The smallest size that serves the peak load with headroom."""
    if diagnosis.state in QUEUING_STATES:
        return diagnosis.size
    return min(
        max(math.ceil((diagnosis.load.peak_busy if diagnosis.load else diagnosis.pool.opened) * POOL_SIZE_FACTOR), 2),
        diagnosis.size,
    )


def in_use(diagnosis: PoolDiagnosis) -> int:
    """With fewer server connections than this, clients that run or wait today would have none."""
    pool, load = diagnosis.pool, diagnosis.load
    used = pool.opened if load is None else load.peak_busy
    if load and diagnosis.state in QUEUING_STATES:
        used += load.peak_waiting
    if load and pool.mode == "session":
        # A client that has sent nothing yet holds no server connection, but will keep one once it does.
        used = max(used, math.ceil(load.clients))
    return max(min(used, effective_size(pool) or used), 1)


def limited_to(diagnosis: PoolDiagnosis, size: int) -> PoolDiagnosis:
    """Reduces the size recommended for a starved pool to what the other pools leave it."""
    if diagnosis.state is not PoolState.STARVED or size >= diagnosis.size:
        return diagnosis
    if size <= effective_size(diagnosis.pool):
        return replace(
            diagnosis, state=PoolState.NO_ROOM, size=diagnosis.pool.size, limited_by=PoolLimit.MAX_CONNECTIONS
        )
    return replace(diagnosis, size=size, limited_by=PoolLimit.MAX_CONNECTIONS)


def _with_partial_growth(diagnosis: PoolDiagnosis, share: float, limited_by: PoolLimit) -> PoolDiagnosis:
    """Grants a starved pool only this share of the growth that it needs."""
    today = effective_size(diagnosis.pool)
    size = today + int((diagnosis.size - today) * share)
    if size == diagnosis.size:
        return diagnosis
    if size == today:
        return replace(diagnosis, state=PoolState.NO_ROOM, size=diagnosis.pool.size, limited_by=limited_by)
    return replace(diagnosis, size=size, limited_by=limited_by if size < diagnosis.demand else None)
