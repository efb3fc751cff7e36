"""The size of each pool of an existing PgBouncer, once all of them have to fit max_connections together."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.existing_pools import (
    QUEUING_STATES,
    SPARE_CONNECTIONS,
    PoolDiagnosis,
    PoolState,
    connections_per_process,
    in_use,
    max_backends,
    size_needed,
)
from pgcaliper.advise.sizing.pool_shares import allocate_connections
from pgcaliper.model.pooler import ExistingPooler, Pool, PoolName

Sizes = dict[PoolName, int]


def config_entry(pool: Pool) -> tuple[str, str]:
    """The database or the role whose entry in pgbouncer.ini sizes this pool."""
    return ("", pool.name.role) if pool.sized_by_role else (pool.name.database, "")


def planned_sizes(server: Server, pooler: ExistingPooler, diagnoses: Sequence[PoolDiagnosis]) -> Sizes:
    """Pools with one entry in pgbouncer.ini get one size. If the total is too high, underused pools shrink."""
    if pinned := int(server.pins.get("default_pool_size", 0)):
        return {pool.name: pinned for pool in pooler.pools}
    built_in = pooler.run_by(server.platform)

    def largest_per_entry(figure: Callable[[PoolDiagnosis], int]) -> Sizes:
        lines = {each.pool.name: ("", "") if built_in else config_entry(each.pool) for each in diagnoses}
        largest: dict[tuple[str, str], int] = {}
        for each in diagnoses:
            largest[lines[each.pool.name]] = max(largest.get(lines[each.pool.name], 0), figure(each))
        return {name: largest[line] for name, line in lines.items()}

    sizes = largest_per_entry(lambda each: max(each.size, each.pool.size))
    if built_in:
        sizes = {name: min(size, built_in.largest_pool) for name, size in sizes.items()}
    grown = [
        replace(pool, size=sizes[pool.name], database_limit=0, role_limit=0) if sizes[pool.name] > pool.size else pool
        for pool in pooler.pools
    ]
    available = connections_per_process(server, pooler)
    if not pooler.activity or not server.has_server or max_backends(grown) <= available:
        return sizes
    available -= sum(pool.reserve for pool in pooler.pools)
    floors = largest_per_entry(in_use)
    if sum(floors.values()) > available:
        # No sizes fit, so cutting a pool whose clients wait would gain nothing.
        floors = largest_per_entry(lambda each: each.pool.size if each.state in QUEUING_STATES else in_use(each))
        return {name: min(size, floors[name]) for name, size in sizes.items()}
    wanted = largest_per_entry(lambda each: each.size if each.state is PoolState.STARVED else in_use(each))
    with_headroom = largest_per_entry(lambda each: max(size_needed(each), in_use(each)))
    # Headroom and spare connections are given up before any pool gets less than its clients use.
    if sum(with_headroom.values()) <= available - SPARE_CONNECTIONS:
        usual, larger = allocate_connections(available - SPARE_CONNECTIONS, with_headroom, max(sizes.values()))
    else:
        room = available - SPARE_CONNECTIONS if wanted != floors else available
        usual, larger = allocate_connections(room, wanted, max(sizes.values()), floors)
    return {name: min(size, larger.get(name, usual)) for name, size in sizes.items()}
