"""The changes to an existing pgbouncer.ini that the diagnoses of its pools call for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.sizing.existing_pools import PoolDiagnosis, PoolState, effective_size, max_backends
from pgcaliper.advise.sizing.pool_sizes import Sizes, config_entry
from pgcaliper.advise.sizing.rounding import round_count
from pgcaliper.model.logs import LogKind
from pgcaliper.model.pooler import ExistingPooler

NEAR_CLIENT_LIMIT = 0.85
RAISED_CLIENT_LIMIT_FACTOR = 1.5
CLIENTS_AFTER_REFUSALS = 500
"""Refusals do not show how many clients want in. This many fit in the usual limit of 1,024 open files."""
SPARE_DESCRIPTORS = 100
LIFETIME_WHEN_BLOATED = 900
RELOADS_WILDCARDS = (1, 18)
"""An older PgBouncer keeps the old default for a database that came from *, so that one gets a line of its own."""


class EditReason(Enum):
    STARVED = auto()
    OVER_MAX_CONNECTIONS = auto()
    NEAR_CLIENT_LIMIT = auto()
    BLOATED_BACKENDS = auto()
    BUSIEST_DATABASE = auto()


@dataclass(frozen=True)
class PoolerSetting:
    """A planned value in pgbouncer.ini. The fields are those of `PoolerEdit`, with a code for the reason."""

    name: str
    current: int
    proposed: int
    reason: EditReason
    database: str = ""
    role: str = ""
    if_present: bool = False


def choose_edits(
    ledger: Ledger, pooler: ExistingPooler, diagnoses: Sequence[PoolDiagnosis], sizes: Sizes
) -> tuple[PoolerSetting, ...]:
    starved = [each for each in diagnoses if each.state is PoolState.STARVED]
    general_only = pooler.run_by(ledger.server.platform) is not None
    return (
        *_sizes(pooler, sizes, general_only),
        *_limits(starved, general_only),
        *_client_limit(ledger, pooler),
        *_lifetime(ledger, pooler),
    )


def _sizes(pooler: ExistingPooler, sizes: Sizes, general_only: bool) -> Iterator[PoolerSetting]:
    changed = [] if general_only else [pool for pool in pooler.pools if sizes[pool.name] != pool.size]
    default = pooler.number("default_pool_size")
    on_default = [pool for pool in pooler.pools if pool.size == default and not pool.sized_by_role]
    moved = {sizes[pool.name] for pool in on_default}
    by_default = len(moved) == 1 and moved != {default}
    if by_default:
        size = moved.pop()
        yield PoolerSetting("default_pool_size", default, size, _why(default, size))
    for pool in {config_entry(pool): pool for pool in changed}.values():
        database, role = config_entry(pool)
        yield PoolerSetting(
            "pool_size",
            pool.size,
            sizes[pool.name],
            _why(pool.size, sizes[pool.name]),
            database=database,
            role=role,
            if_present=by_default and pool in on_default and (pooler.version or RELOADS_WILDCARDS) >= RELOADS_WILDCARDS,
        )


def _why(size: int, planned: int) -> EditReason:
    return EditReason.STARVED if planned > size else EditReason.OVER_MAX_CONNECTIONS


def _limits(starved: Sequence[PoolDiagnosis], general_only: bool) -> Iterator[PoolerSetting]:
    """A cap on the database or the role would hold a larger pool back."""
    caps: dict[tuple[str, str, str], tuple[int, int]] = {}
    for each in starved:
        pool, more = each.pool, each.size - effective_size(each.pool)
        database, role = ("", "") if general_only else (pool.name.database, pool.name.role)
        for key, cap in (
            (("max_db_connections", database, ""), pool.database_limit),
            (("max_user_connections", "", role), pool.role_limit),
        ):
            if 0 < cap < each.size or key in caps:
                caps[key] = cap, max(caps.get(key, (cap, cap))[1] + more, each.size)
    for (name, database, role), (cap, raised) in caps.items():
        yield PoolerSetting(name, cap, raised, EditReason.STARVED, database=database, role=role)


def _client_limit(ledger: Ledger, pooler: ExistingPooler) -> Iterator[PoolerSetting]:
    limit, clients = pooler.number("max_client_conn"), ledger.server.facts.integer("pooler.clients") or 0
    if not limit or clients < limit * NEAR_CLIENT_LIMIT:
        return
    refusing = ledger.server.facts.logs.current(LogKind.POOLER_REFUSED)
    wanted = round_count(max(clients, limit) * RAISED_CLIENT_LIMIT_FACTOR)
    wanted = max(wanted, CLIENTS_AFTER_REFUSALS) if refusing else wanted
    if open_files := ledger.server.facts.integer("pooler.open_files"):
        wanted = min(wanted, open_files - max_backends(pooler.pools) - SPARE_DESCRIPTORS)
    if built_in := pooler.run_by(ledger.server.platform):
        wanted = min(wanted, built_in.most_clients)
    if wanted > limit:
        yield PoolerSetting("max_client_conn", limit, wanted, EditReason.NEAR_CLIENT_LIMIT)


def _lifetime(ledger: Ledger, pooler: ExistingPooler) -> Iterator[PoolerSetting]:
    lifetime = pooler.number("server_lifetime")
    built_in = pooler.run_by(ledger.server.platform)
    offered = built_in is None or "server_lifetime" not in built_in.lacks
    if offered and lifetime > LIFETIME_WHEN_BLOATED and ledger.server.memory and ledger.bloat(ledger.now):
        yield PoolerSetting("server_lifetime", lifetime, LIFETIME_WHEN_BLOATED, EditReason.BLOATED_BACKENDS)
