"""The plan's pooler: the values that sizing chose, with their reasons, arithmetic and expected effect in words."""

from collections.abc import Sequence

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.sizing.existing_pools import PoolDiagnosis, PoolLimit
from pgcaliper.advise.sizing.new_pooler import (
    DIRECT_CONNECTIONS,
    POOL_HEADROOM,
    SMALLEST_POOL,
    NewPooler,
    PoolBasis,
    pool_size_for,
)
from pgcaliper.advise.sizing.pooler_edits import EditReason, PoolerSetting
from pgcaliper.advise.sizing.pooling import SHORTAGES, PoolerNeed, PoolingChoice, freed_by_pooling
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.model.effects import NO_MEASURABLE_GAIN, Effect, Estimate, Quantity
from pgcaliper.model.plan import Pooler
from pgcaliper.model.pooler import ExistingPooler, PoolerEdit
from pgcaliper.model.units import human_duration, human_number, human_size

POOL_LIMITS = {
    PoolLimit.MAX_CONNECTIONS: "max_connections",
    PoolLimit.UNKNOWN_PROCESS_COUNT: "the unknown number of PgBouncer processes",
    PoolLimit.CPU: "the server's spare CPU",
    PoolLimit.MEMORY: "the server's memory",
}
_EDIT_REASONS = {
    EditReason.STARVED: "Lets the waiting clients run.",
    EditReason.OVER_MAX_CONNECTIONS: "Gives up connections that the pool does not use, as all share max_connections.",
    EditReason.NEAR_CLIENT_LIMIT: "Leaves room for more clients, who would otherwise be refused.",
    EditReason.BLOATED_BACKENDS: "Replaces backends before they grow as large as they are now.",
    EditReason.BUSIEST_DATABASE: "This database has more of the load than the others.",
}
_MODE_REASONS = {
    "transaction": "Clients share a few backends, each for the length of a transaction.",
    "session": "Backends are reused between sessions, and each session keeps its own state.",
}


def planned_pooler(sizing: Sizing) -> Pooler | None:
    """None if the plan neither adds a pooler nor changes one."""
    choice, existing = sizing.pooling, sizing.facts.pooler
    if not (new := choice.new_pooler):
        return _edited(existing, choice) if existing and choice.edits else None
    return Pooler(
        new.mode,
        new.default_pool_size,
        new.max_client_conn,
        new.max_db_connections,
        _MODE_REASONS[new.mode],
        f"{_size_arithmetic(new)}.{_division_arithmetic(new)}",
        _with_latency(_fewer_backends(sizing.ledger, choice), choice),
        edits=tuple(map(_edit, new.larger_pools)),
    )


_MORE_CLIENTS = Effect("Clients are admitted up to the new limit.")


def _edited(pooler: ExistingPooler, choice: PoolingChoice) -> Pooler:
    general = {edit.name: edit.proposed for edit in choice.edits if not edit.database and not edit.role}
    size, clients, per_database = (
        general.get(name, pooler.number(name))
        for name in ("default_pool_size", "max_client_conn", "max_db_connections")
    )
    return Pooler(
        "session" if pooler.settings.get("pool_mode") == "session" else "transaction",
        size,
        clients,
        per_database,
        " ".join(dict.fromkeys(_EDIT_REASONS[edit.reason] for edit in choice.edits)),
        " ".join(_growth_arithmetic(each, choice.sizes[each.pool.name]) for each in choice.starved[:3]),
        _MORE_CLIENTS if "max_client_conn" in general and not choice.starved else _shorter_wait(choice.starved),
        existing=True,
        edits=tuple(map(_edit, choice.edits)),
    )


def _edit(setting: PoolerSetting) -> PoolerEdit:
    return PoolerEdit(
        name=setting.name,
        current=str(setting.current),
        proposed=str(setting.proposed),
        reason=_EDIT_REASONS[setting.reason],
        database=setting.database,
        role=setting.role,
        if_present=setting.if_present,
    )


def _size_arithmetic(pooler: NewPooler) -> str:
    peak, wanted = pooler.peak, pool_size_for(pooler.peak)
    what = "sessions" if pooler.mode == "session" else "open transactions"
    text = f"A peak of {peak:,} {what}, plus {POOL_HEADROOM - 1:.0%}, rounds up to a pool of {wanted:,}"
    if peak * POOL_HEADROOM < SMALLEST_POOL:
        text = f"With {what} peaking at {peak:,}, the smallest advisable pool, {wanted}, has ample headroom"
    return {
        PoolBasis.PEAK: text,
        PoolBasis.CPU_COUNT: f"The active sessions were not counted, so the CPUs decide. {text}",
        PoolBasis.PINNED: f"{text}; it is pinned at {pooler.full_size:,}",
        PoolBasis.CPU: f"The pool starts at the peak of {peak:,} {what}; more would only compete for the CPUs",
        PoolBasis.MAX_CONNECTIONS: f"{text}; max_connections leaves room for {pooler.full_size:,}",
    }[pooler.basis]


def _division_arithmetic(pooler: NewPooler) -> str:
    if not (division := pooler.division):
        return ""
    text = f" To fit {division.connections:,} connections, {division.databases:,} databases get "
    text += f"{pooler.default_pool_size:,} each"
    text += f", and the {len(pooler.larger_pools):,} busiest more." if pooler.larger_pools else "."
    if division.one_size_only:
        text += " A Pooler resource has one size for all, so a busy database may need a Pooler of its own."
    return text


def latency_with_pooler(choice: PoolingChoice) -> str:
    """For a pooler that the plan does not have. Empty without the evidence for a figure."""
    return f"With a pooler: {choice.gain.latency.in_words('latency').lower()}." if choice.gain else ""


def _with_latency(backends: Effect, choice: PoolingChoice) -> Effect:
    if not (gain := choice.gain):
        return backends
    required = gain.slower and set(choice.needs) & set(SHORTAGES)
    price = ", as the price of fewer backends" if required else ""
    estimates = (*backends.estimates, gain.latency, *filter(None, [gain.server_cpu]))
    return Effect(f"{gain.latency.in_words('latency')}{price}. {backends.text}", estimates)


def _fewer_backends(ledger: Ledger, choice: PoolingChoice) -> Effect:
    backends = choice.backends
    now, least = ledger.now.connections, min(ledger.server.open_transactions, backends)
    reuse = " New clients reuse a backend instead of starting one." if PoolerNeed.CHURN in choice.needs else ""
    if not choice.multiplexes or backends >= now:
        return Effect(f"A surge of clients waits in the pooler instead of inside the server.{reuse}")
    freed = f", freeing about {human_size(freed_by_pooling(ledger, backends))}" if ledger.server.memory else ""
    to = f"at most {backends:,}" if least < backends else f"{backends:,}"
    text = f"Backends fall from {now:,} to {to}{freed}.{reuse}"
    return Effect(text, (Estimate(Quantity.BACKENDS, backends, least, backends + DIRECT_CONNECTIONS),))


def _growth_arithmetic(diagnosis: PoolDiagnosis, planned: int) -> str:
    assert diagnosis.load
    load, limited = (
        diagnosis.load,
        f"; {POOL_LIMITS[diagnosis.limited_by]} allows" if diagnosis.limited_by else ", which calls for",
    )
    work = (
        f" ({human_number(load.rate)} TPS at an average latency of {human_duration(load.hold)})"
        if load.rate and load.hold and not load.shared
        else ""
    )
    differs = planned not in (diagnosis.size, diagnosis.pool.size)
    instead = f" The setting that sizes it is planned at {planned:,}." if differs else ""
    return (
        f"Pool {load.name.label}: {load.busy:.0f} running{work} + {load.waiting:.0f} waiting = "
        f"{diagnosis.demand:,}{limited} a pool of {diagnosis.size:,}.{instead}"
    )


def _shorter_wait(starved: Sequence[PoolDiagnosis]) -> Effect:
    """Clients beyond the size of the pool wait for the transactions ahead of them."""
    timed = [(each, each.load.hold) for each in starved if each.load and each.load.hold]
    if not timed:
        return (
            Effect("The queue shrinks or disappears; transactions were not timed, so there is no figure.")
            if starved
            else NO_MEASURABLE_GAIN
        )
    diagnosis, hold = timed[0]
    assert diagnosis.load
    wait = hold * max(diagnosis.demand - diagnosis.size, 0) / diagnosis.size
    most = 2 * wait + hold
    today = (diagnosis.load.shared or diagnosis.load).wait or diagnosis.load.longest_wait
    text = f"The wait per transaction falls from {human_duration(today)} to "
    text += f"about {human_duration(wait)}" if wait else "next to nothing"
    return Effect(f"{text} ({human_duration(most)} at most).", (Estimate(Quantity.POOLER_WAIT, wait, 0, most),))
