"""The traffic at which connections, the pool, locks and memory run out. All four follow the number of sessions."""

import math
from dataclasses import replace

from pgcaliper.advise.capacity.setup import Setup, limit, ratio
from pgcaliper.advise.sizing.existing_pools import direct_connections, effective_size, max_backends, processes
from pgcaliper.model.activity import WaitClass, quoted
from pgcaliper.model.capacity import FAR, Resource, ResourceLimit
from pgcaliper.model.plan import Pooler
from pgcaliper.model.pooler import ExistingPooler, Pool
from pgcaliper.model.units import counted, human_number, human_size

SHORT_LIVED = 10
"""Seconds. Connections that last less come and go with the transactions."""
CHANCE_PEAK = 2
"""Standard deviations above the mean that a random count often reaches."""
POOL_RANGE = (0.75, 1.25)
SCATTERED_LOCKS = 3
"""Waits that are spread over several rows bind later than those for one."""
BISECTIONS = 14
FEWEST_TO_COLLIDE = 4
"""Connections. Fewer can take turns at one lock without ever meeting there."""
NOTABLE_HOLD = 0.1
MAIN_CLIENT = 0.25
"""Of the connections. The limit of a smaller role or database says nothing of the server's traffic."""


def _new_pooler(setup: Setup) -> Pooler | None:
    pooler = setup.plan.pooler if setup.plan else None
    return pooler if pooler and not pooler.existing else None


def _usable_connections(setup: Setup) -> int:
    return max(setup.configuration.max_connections - setup.machine.reserved_connections, 1)


def connection_limit(setup: Setup) -> ResourceLimit:
    of_server, facts = _server_connection_limit(setup), setup.load
    allowed, used = facts.integer("server.login_limit"), facts.integer("server.login_limit_used")
    pooled = facts.pooler or _new_pooler(setup)
    if not allowed or not used or pooled or used < MAIN_CLIENT * setup.observed.connections:
        return of_server
    demand = used * (setup.connections / max(setup.observed.connections, used) if setup.connections else 1)
    multiple = ratio(allowed, demand)
    if of_server.multiple is not None and of_server.multiple <= multiple:
        return of_server
    basis = f"{used:,} of the {allowed:,} connections that the CONNECTION LIMIT of one role or database admits."
    idle_take_more = setup.connections is None and multiple > 1 and setup.open_transactions is not None
    high = ratio(allowed, setup.open_transactions or 0) if idle_take_more else multiple
    return limit(Resource.CONNECTIONS, multiple, multiple, high, basis)


def _server_connection_limit(setup: Setup) -> ResourceLimit:
    observed, new, existing = setup.observed, _new_pooler(setup), setup.load.pooler
    peak, supply, name = (
        observed.facts.number("server.connections.total"),
        _usable_connections(setup),
        "max_connections",
    )
    if new and new.multiplexes:
        supply, name = new.max_client_conn, "max_client_conn"
    elif existing and _pools_fit(setup, existing) and (clients := observed.facts.number("pooler.clients")):
        edits = setup.plan.pooler.edits if setup.plan and setup.plan.pooler else ()
        planned = next((int(each.proposed) for each in edits if each.name == "max_client_conn"), None)
        peak, supply, name = clients, planned or existing.number("max_client_conn") or 100, "max_client_conn"
    elif setup.machine.assumed("settings.max_connections") or not setup.machine.has_server:
        return ResourceLimit(resource=Resource.CONNECTIONS, basis="Enter max_connections.")
    if setup.connections is not None:
        multiple = ratio(supply, setup.connections)
        return limit(Resource.CONNECTIONS, multiple, multiple, multiple, f"{name} admits {counted(supply, 'client')}.")
    if peak is None:
        return ResourceLimit(resource=Resource.CONNECTIONS, basis="Observe it, or enter its number of connections.")
    basis = f"{peak:,.0f} of the {supply:,} connections that {name} admits."
    multiple, profile = ratio(supply, peak), setup.load.profile
    churn = setup.load.number("server.connections.opened_per_second")
    if (
        name == "max_connections"
        and profile
        and profile.connections
        and churn
        and profile.connections / churn < SHORT_LIVED
    ):
        mean = profile.connections
        # The mean at which a Poisson count's usual peak reaches the limit.
        at_limit = (math.sqrt(supply + CHANCE_PEAK**2 / 4) - CHANCE_PEAK / 2) ** 2
        return limit(Resource.CONNECTIONS, at_limit / mean, min(multiple, at_limit / mean * 0.8), supply / mean, basis)
    # At best the application's idle connections take the added work, and it opens no more.
    in_use = observed.open_transactions if setup.open_transactions is None else setup.open_transactions
    high = multiple if multiple <= 1 else ratio(supply, in_use)
    return limit(Resource.CONNECTIONS, multiple, multiple * 0.95 if multiple > 1.05 else multiple, high, basis)


def _planned_size(setup: Setup, pool: Pool) -> int:
    sizes = {each.pool.name: each.size for each in setup.sizing.pooling.diagnoses} if setup.plan else {}
    edited = setup.plan is not None and setup.plan.pooler is not None and sizes.get(pool.name, pool.size) != pool.size
    return sizes[pool.name] if edited else effective_size(pool)


def _pooled_backends(setup: Setup, pooler: ExistingPooler) -> int:
    pooled = setup.sizing.pooling.backends if setup.plan else max_backends(pooler.pools) * processes(setup.observed)
    return pooled + direct_connections(setup.observed, pooler)


def _pools_fit(setup: Setup, pooler: ExistingPooler) -> bool:
    return _pooled_backends(setup, pooler) <= _usable_connections(setup)


def pool_limit(setup: Setup) -> ResourceLimit:
    slower = setup.cache_effect.time if setup.cache_effect else 1
    existing, new, profile = setup.load.pooler, _new_pooler(setup), setup.load.profile
    if new:
        used = setup.open_transactions if new.multiplexes else setup.connections or setup.observed.connections
        used = setup.observed.open_transactions if used is None else used
        pools = [(new.max_db_connections or new.default_pool_size, used, "The new pool")]
    elif existing and profile and profile.pools:
        sizes = {pool.name: _planned_size(setup, pool) for pool in existing.pools}
        pools = [
            (
                sizes[each.name],
                each.demand,
                f"The pool of {quoted(each.name.database)} and role {quoted(each.name.role)}",
            )
            for each in profile.pools
            if sizes.get(each.name)
        ]
    elif existing or setup.load.flag("server.behind_pooler") or setup.load.known("pooler.sign"):
        pools = []
    else:
        return ResourceLimit(resource=Resource.POOL, applies=False, basis="There is no pooler.")
    if not pools:
        return ResourceLimit(resource=Resource.POOL, basis="Observe it with the pooler's console.")
    size, demand, which = min(pools, key=lambda pool: ratio(pool[0], pool[1]))
    multiple, (low, high) = ratio(size, demand * slower), POOL_RANGE
    basis = f"{which} needs {human_number(round(demand * slower, 1))} of its {counted(size, 'server connection')}."
    return limit(Resource.POOL, multiple, multiple * low, multiple * high, basis)


def lock_limit(setup: Setup) -> ResourceLimit:
    """The waiters are taken for the queue at one lock, whose utilisation follows from their mean number."""
    profile = setup.load.profile
    if profile is None or profile.active_sessions is None:
        return ResourceLimit(resource=Resource.LOCKS, basis="Observe it with pg_monitor at a busy time.")
    if profile.undivided_sessions and WaitClass.LOCKS not in profile.shares:
        return ResourceLimit(resource=Resource.LOCKS, basis="The history does not show lock waits.")
    waiting, most = profile.sessions(WaitClass.LOCKS), profile.most_sessions_in(WaitClass.LOCKS)
    held, few = profile.open_transactions or 0, (profile.connections or 0) < FEWEST_TO_COLLIDE
    # A transaction that writes nothing, yet stays open while it does no work, may hold an advisory lock.
    lingers = few and held - profile.sessions(WaitClass.CPU) - profile.sessions(WaitClass.READS) >= NOTABLE_HOLD
    if not waiting and setup.load.number("workload.write_share") == 0 and not lingers:
        return limit(Resource.LOCKS, None, FAR, None, "Nothing was written, and no session waited for a lock.")
    # A lock is held only while a transaction is open.
    low = ratio(1, min(1 if few and not waiting else _utilisation(most, 0), held + 0.05))
    if not waiting:
        return limit(
            Resource.LOCKS,
            None,
            low,
            None,
            "No lock wait was seen, so the limit of a frequently updated row is only a lower bound.",
        )
    multiple = ratio(1, _utilisation(waiting, 0.25))
    basis = f"{human_number(round(waiting, 2))} sessions waited for a lock on average. This holds if it is one hot row."
    least = waiting * profile.shares[WaitClass.LOCKS].low / profile.share(WaitClass.LOCKS)
    return limit(Resource.LOCKS, multiple, low, ratio(SCATTERED_LOCKS, _utilisation(least, 1)), basis)


def _utilisation(queue: float, variability: float) -> float:
    """Pollaczek and Khinchine's formula, solved for it. `variability` is the hold time's squared variation."""
    scaled = 2 * queue / (1 + variability)
    return (math.sqrt(scaled**2 + 4 * scaled) - scaled) / 2


def memory_limit(setup: Setup) -> ResourceLimit:
    sizing, observed, config = setup.sizing, setup.observed, setup.configuration
    if not sizing.has_budget:
        step = "Add PostgreSQL's settings." if sizing.server.memory else "Read its host, or enter its RAM."
        return ResourceLimit(resource=Resource.MEMORY, basis=step)
    most, pooler = config.max_connections, setup.load.pooler
    if pooler:
        most = min(_pooled_backends(setup, pooler), most)
    elif setup.plan and sizing.pooling.counted_on:
        most = config.connections
    base = setup.connections or observed.connections

    def fits(multiple: float, connections_grow: bool) -> bool:
        connections = min(max(math.ceil(base * (multiple if connections_grow else min(multiple, 1))), 1), most)
        active = min(math.ceil(observed.peak_active * multiple), most)
        return sizing.ledger.fits(replace(config, connections=max(connections, active), active=active))

    def highest(connections_grow: bool) -> float:
        if fits(FAR, connections_grow):
            return FAR * FAR
        low, high = 0.0, float(FAR)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if fits(middle, connections_grow) else (low, middle)
        # The bisection stops just short of a whole multiple that fits.
        return max(low, round(low, 1) if fits(round(low, 1), connections_grow) else 0)

    multiple, budget = (
        highest(True),
        sizing.ledger.budget(
            replace(config, connections=min(round(base), most) or 1, active=min(observed.peak_active, most))
        ),
    )
    basis = f"The observed peak needs {human_size(budget.needed)} of {human_size(budget.memory)}."
    if multiple >= FAR:
        basis += f" It still fits at {FAR} times the traffic, with up to {most:,} connections."
    high = multiple if setup.connections is not None else highest(False)
    # The budget keeps its own reserve, so the figure is already the cautious one.
    return limit(Resource.MEMORY, multiple, multiple, high, basis)
