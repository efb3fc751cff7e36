"""Whether a pooler would help, and what the rest of the plan may assume about it."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from msgspec.structs import replace as updated

from pgcaliper.advise import lab
from pgcaliper.advise.budget import Configuration, Ledger
from pgcaliper.advise.gains.pooler import PoolerGain, pooler_gain
from pgcaliper.advise.server import Server
from pgcaliper.advise.sizing.connections import NEAR_LIMIT, connections_run_out_soon, usable_connections
from pgcaliper.advise.sizing.existing_pools import (
    PoolDiagnosis,
    PoolState,
    effective_size,
    judge_pools,
    limited_to,
    max_backends,
    processes,
)
from pgcaliper.advise.sizing.new_pooler import DIRECT_CONNECTIONS, NewPooler, pool_size_for, size_new_pooler
from pgcaliper.advise.sizing.pool_sizes import Sizes, planned_sizes
from pgcaliper.advise.sizing.pooler_edits import PoolerSetting, choose_edits
from pgcaliper.advise.sizing.rounding import round_count
from pgcaliper.advise.sizing.working_memory import DEFAULT_SIZES, with_working_memory
from pgcaliper.model.findings import CheckCode

MANY_CONNECTIONS = 150
MANY_CONNECTIONS_BEFORE_14 = 100
IDLE_RATIO = 4
HIGH_CHURN = 20
ACTIVE_PER_CPU = 4
FEW_CONNECTIONS = 50
SMALLEST_MAX_CONNECTIONS = 100
HARMLESS_SHARE = 0.05
MOST_HARMLESS_CONNECTIONS = 500
NEVER_IDLE = 0.9


class PoolerNeed(Enum):
    IDLE_CONNECTIONS = auto()
    CHURN = auto()
    OVERSUBSCRIBED = auto()
    CONNECTION_LIMIT = auto()
    PAGE_TABLES = auto()
    MEMORY = auto()
    CHOSEN = auto()


SHORTAGES = (PoolerNeed.CONNECTION_LIMIT, PoolerNeed.PAGE_TABLES, PoolerNeed.MEMORY)
"""These call for a pooler even where it slows the workload."""


class PoolerSign(Enum):
    """Why there seems to be a pooler that was not read."""

    KNOWN = auto()
    DETECTED = auto()
    NEVER_IDLE = auto()


@dataclass(frozen=True)
class PoolingChoice:
    needs: tuple[PoolerNeed, ...] = ()
    """Why a pooler is called for, even if the plan cannot have one."""
    new_pooler: NewPooler | None = None
    counted_on: bool = False
    """Whether the rest of the plan may count on fewer backends."""
    backends: int = 0
    """The most that all pools together will open."""
    lab_result: lab.LabResult | None = None
    optional: bool = False
    """Many connections are idle, but memory and max_connections have room for them."""
    diagnoses: tuple[PoolDiagnosis, ...] = ()
    """Of the pools of an existing PgBouncer."""
    edits: tuple[PoolerSetting, ...] = ()
    """To an existing PgBouncer."""
    sizes: Sizes = field(default_factory=dict)
    """Of its pools after those edits. Pools that share a setting get the largest size that any of them needs."""
    gain: PoolerGain | None = None
    """Of a new pooler, whether or not the plan has one."""
    outweighed: tuple[PoolerNeed, ...] = ()
    """What would call for a pooler, if it did not slow this workload."""

    @property
    def multiplexes(self) -> bool:
        """Whether the plan adds a pooler that reduces the number of backends."""
        return self.new_pooler is not None and self.new_pooler.mode == "transaction"

    @property
    def awaits_confirmation(self) -> bool:
        return self.multiplexes and not self.counted_on

    @property
    def starved(self) -> list[PoolDiagnosis]:
        return [each for each in self.diagnoses if each.state is PoolState.STARVED]


def choose_pooling(ledger: Ledger, page_tables: int) -> PoolingChoice:
    server = ledger.server
    needs = _needs(ledger, page_tables) if server.has_server else ()
    if existing := server.facts.pooler:
        diagnoses = tuple(judge_pools(ledger, existing))
        sizes = planned_sizes(server, existing, diagnoses)
        if "default_pool_size" not in server.pins:
            diagnoses = tuple(limited_to(each, sizes[each.pool.name]) for each in diagnoses)
        edits = () if CheckCode.POOLING in server.dismissed else choose_edits(ledger, existing, diagnoses, sizes)
        backends = max_backends(updated(pool, size=sizes[pool.name]) for pool in existing.pools) * processes(server)
        return PoolingChoice(needs, backends=backends, diagnoses=diagnoses, edits=edits, sizes=sizes)
    if not server.has_server:
        return PoolingChoice()
    result = lab.on_pooling(server, advised=bool(needs), reconnecting=PoolerNeed.CHURN in needs)
    pooler = size_new_pooler(server, oversubscribed=PoolerNeed.OVERSUBSCRIBED in needs)
    behind_one = server.facts.flag("server.behind_pooler")
    gain = None if behind_one else pooler_gain(ledger, pooler)
    shortages = tuple(need for need in needs if need in SHORTAGES)
    if result and result.trusted and result.verdict in ("confirmed", "contradicted"):
        # A measurement on this hardware and workload outranks the estimate.
        gain = None
    if result and result.overrules:
        needs = shortages if needs else (PoolerNeed.CHOSEN,)
    if "default_pool_size" in server.pins:
        needs = needs or (PoolerNeed.CHOSEN,)
    elif gain and gain.slower and not shortages:
        return PoolingChoice(lab_result=result, gain=gain, outweighed=needs)
    elif needs == (PoolerNeed.IDLE_CONNECTIONS,) and _idle_connections_are_harmless(ledger):
        return PoolingChoice(needs, lab_result=result, optional=True, gain=gain)
    ruled_out = server.facts.flag("constraints.no_pooler") or behind_one
    if not needs or ruled_out or CheckCode.POOLING in server.dismissed:
        return PoolingChoice(needs, lab_result=result, gain=gain)
    confirmed = pooler.mode == "transaction" and bool(server.facts.flag("workload.transaction_pooling_safe"))
    return PoolingChoice(needs, pooler, confirmed, pooler.backends, result, gain=gain)


def behind_pooler(server: Server, config: Configuration, choice: PoolingChoice) -> Configuration:
    """The configuration once clients have moved, if the plan may count on that."""
    if choice.edits:
        more = sum(each.size - effective_size(each.pool) for each in choice.starved) * processes(server)
        return replace(config, connections=config.connections + more, active=config.active + more)
    if not choice.counted_on:
        return config
    config = replace(
        config, connections=min(config.connections, choice.backends), active=min(config.active, choice.backends)
    )
    needed = max(
        round_count(choice.backends + server.reserved_connections + DIRECT_CONNECTIONS), SMALLEST_MAX_CONNECTIONS
    )
    # A standby's limit cannot go below its primary's, which is not known from here.
    must_stay = server.managed or server.no_restart or server.facts.flag("server.standby")
    if server.free_to_change("max_connections") and not must_stay and needed * 2 <= server.amount("max_connections"):
        return replace(config, max_connections=needed)
    return config


def freed_by_pooling(ledger: Ledger, backends: int) -> int:
    now = ledger.now
    fewer = replace(now, connections=min(now.connections, backends), active=min(now.active, backends))
    return ledger.budget(now).needed - ledger.budget(fewer).needed


def _idle_connections_are_harmless(ledger: Ledger) -> bool:
    server = ledger.server
    # Confirming that transaction pooling is safe shows that a pooler is wanted.
    if (
        not server.memory
        or server.connections > MOST_HARMLESS_CONNECTIONS
        or server.facts.flag("workload.transaction_pooling_safe")
    ):
        return False
    freed = freed_by_pooling(ledger, pool_size_for(server.open_transactions))
    return server.version >= 14 and freed <= ledger.budget(ledger.now).os_cache * HARMLESS_SHARE


def sign_of_pooler(server: Server) -> PoolerSign | None:
    """None if there is no sign, or if the user has entered that there is no pooler."""
    facts = server.facts
    if facts.flag("server.behind_pooler"):
        return PoolerSign.KNOWN
    if server.entered("server.behind_pooler"):
        return None
    if facts.text("pooler.sign"):
        return PoolerSign.DETECTED
    total = server.connections if facts.known("server.connections.total") else 0
    typical = facts.number("workload.typical_active")
    never_idle = (
        facts.known("server.connections.active")
        and (server.active if typical is None else typical) >= total * NEVER_IDLE
    )
    few = 2 <= total < FEW_CONNECTIONS and server.kind != "olap" and len(facts.connection_groups) <= 1
    return PoolerSign.NEVER_IDLE if few and never_idle else None


def _needs(ledger: Ledger, page_tables: int) -> tuple[PoolerNeed, ...]:
    server, facts = ledger.server, ledger.server.facts
    total = server.connections if facts.known("server.connections.total") else 0
    many = total >= FEW_CONNECTIONS
    active_known = facts.known("server.connections.active")
    mostly_idle = many and total >= 2 * server.open_transactions
    # One burst in an observed window does not make the CPUs oversubscribed.
    typical = None if server.entered("server.connections.active") else facts.number("workload.typical_active")
    sustained = server.active if typical is None else min(server.active, 2 * typical)
    threshold = MANY_CONNECTIONS if server.version >= 14 else MANY_CONNECTIONS_BEFORE_14
    limit_known = not server.assumed("settings.max_connections")
    lean = with_working_memory(
        server, replace(ledger.now, buffers=min(ledger.now.buffers, server.memory // 4)), DEFAULT_SIZES
    )
    tests = {
        PoolerNeed.IDLE_CONNECTIONS: active_known and total >= max(threshold, IDLE_RATIO * server.open_transactions),
        PoolerNeed.CHURN: (facts.number("server.connections.opened_per_second") or 0) >= HIGH_CHURN,
        PoolerNeed.OVERSUBSCRIBED: many
        and active_known
        and server.facts.cpus
        and sustained > ACTIVE_PER_CPU * server.facts.cpus,
        PoolerNeed.CONNECTION_LIMIT: mostly_idle
        and limit_known
        and (total >= NEAR_LIMIT * usable_connections(server) or connections_run_out_soon(server)),
        PoolerNeed.PAGE_TABLES: mostly_idle and server.memory and page_tables > _page_table_limit(ledger),
        PoolerNeed.MEMORY: mostly_idle and server.memory and ledger.surely_overruns(replace(lean, pool_pages=0)),
    }
    return tuple(need for need, applies in tests.items() if applies)


def _page_table_limit(ledger: Ledger) -> float:
    """Near the critical level; or past the warning level if huge pages, the better remedy, cannot be used."""
    server = ledger.server
    no_huge_pages = server.facts.flag("constraints.no_huge_pages") or not server.exists("huge_pages")
    return ledger.warning_level if no_huge_pages or server.no_restart else ledger.critical_level * NEAR_LIMIT
