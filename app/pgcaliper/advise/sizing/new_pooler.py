"""The mode and the pool sizes of a PgBouncer that the plan adds."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.connections import peak_is_clipped, usable_connections
from pgcaliper.advise.sizing.pool_shares import MOST_POOLS, allocate_connections
from pgcaliper.advise.sizing.pooler_edits import EditReason, PoolerSetting
from pgcaliper.advise.sizing.rounding import round_count

POOL_HEADROOM = 1.5
SMALLEST_POOL = 10
UNCOUNTED_ACTIVE_PER_CPU = 4
"""A share of thousands of connections would be far more than the CPUs can run."""
NEW_CLIENT_LIMIT_FACTOR = 1.3
CLIENTS_IF_UNKNOWN = 5000
"""A client costs PgBouncer a few kB and a file descriptor, so too high a limit does less harm than too low a one."""
DIRECT_CONNECTIONS = 20
"""Left free for administrators, monitoring and other clients that bypass the pooler."""


class PoolBasis(Enum):
    """What decided the pool size."""

    PEAK = auto()
    PINNED = auto()
    CPU = auto()
    CPU_COUNT = auto()
    MAX_CONNECTIONS = auto()


@dataclass(frozen=True)
class Division:
    """How the connections were divided, where full-size pools for all databases would not fit."""

    connections: int
    databases: int
    one_size_only: bool
    """Some databases need more, but the platform has one pool size for all."""


@dataclass(frozen=True)
class NewPooler:
    mode: Literal["transaction", "session"]
    peak: int
    """Open transactions, or sessions in session mode."""
    basis: PoolBasis
    full_size: int
    """The size of a pool before any division among databases."""
    default_pool_size: int
    max_client_conn: int
    max_db_connections: int
    backends: int
    """The most that all pools together will open."""
    division: Division | None = None
    larger_pools: tuple[PoolerSetting, ...] = ()


def pool_size_for(peak: int) -> int:
    return max(round_count(peak * POOL_HEADROOM), SMALLEST_POOL)


def size_new_pooler(server: Server, *, oversubscribed: bool) -> NewPooler:
    safe = server.facts.flag("workload.transaction_pooling_safe")
    has_session_state = server.facts.text("server.session_state") not in (None, "none")
    session = safe is False or (has_session_state and not safe)
    peak = server.connections if session else server.open_transactions
    for_cpus = math.ceil((server.facts.cpus or peak) * UNCOUNTED_ACTIVE_PER_CPU)
    by_cpus = not session and not server.facts.known("server.connections.active") and for_cpus < server.active
    peak -= server.active - for_cpus if by_cpus else 0
    size = min(pool_size_for(peak), _available(server, peak))
    if "default_pool_size" in server.pins:
        basis, size = PoolBasis.PINNED, int(server.pins["default_pool_size"])
    elif oversubscribed and peak < size:
        basis, size = PoolBasis.CPU, peak
    elif size < pool_size_for(peak):
        basis = PoolBasis.MAX_CONNECTIONS
    else:
        basis = PoolBasis.CPU_COUNT if by_cpus else PoolBasis.PEAK
    clients = max(server.connections * NEW_CLIENT_LIMIT_FACTOR, size * 2, server.amount("max_connections"))
    if peak_is_clipped(server):
        clients = max(CLIENTS_IF_UNKNOWN, 2 * server.connection_limit, 2 * server.application_connections)
    pooler = NewPooler(
        mode="session" if session else "transaction",
        peak=peak,
        basis=basis,
        full_size=size,
        default_pool_size=size,
        max_client_conn=round_count(clients),
        max_db_connections=size,
        backends=size,
    )
    return _for_all_databases(server, pooler)


def _available(server: Server, needed: int) -> int:
    """The connections that the pools may open. Those left for direct clients are given up if the pools need them."""
    usable = usable_connections(server)
    return max(usable - DIRECT_CONNECTIONS, min(needed, usable))


def _for_all_databases(server: Server, pooler: NewPooler) -> NewPooler:
    """Idle pools keep their connections, so every database must be able to fill its pools at once."""
    facts, size = server.facts, pooler.full_size
    pools_by_database = Counter(
        database for database, _ in {(each.database, each.role) for each in facts.connection_groups}
    )
    unseen = max(
        (facts.integer("server.connections.pools") or 1) - pools_by_database.total(),
        (facts.integer("server.connections.databases") or 1) - len(pools_by_database),
        0,
    )
    pools, available = pools_by_database.total() + unseen, _available(server, size)
    if pools <= 1 or size * pools <= available or pooler.basis is PoolBasis.PINNED:
        most_in_one = size * max(pools_by_database.values(), default=pools)
        return replace(pooler, max_db_connections=min(most_in_one, available), backends=size * pools)
    used: Counter[str] = Counter()
    for group in facts.connection_groups:
        used[group.database] += group.connections
    needs: dict[str | int, int] = {name: math.ceil(size * count / used.total()) for name, count in used.items()}
    needs |= dict.fromkeys(range(min(unseen, MOST_POOLS)), 1)
    usual, larger = allocate_connections(available, needs, size)
    one_size_only = bool(larger) and server.platform.on_kubernetes
    if one_size_only:
        usual, larger = max(available // len(needs), 1), {}
    return replace(
        pooler,
        default_pool_size=usual,
        max_db_connections=usual,
        backends=sum(larger.values()) + usual * (len(needs) - len(larger)),
        division=Division(available, len(needs), one_size_only),
        larger_pools=tuple(
            PoolerSetting("pool_size", usual, own, EditReason.BUSIEST_DATABASE, str(name))
            for name, own in larger.items()
        ),
    )
