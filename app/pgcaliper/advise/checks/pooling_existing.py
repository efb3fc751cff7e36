"""The finding on a pooler that is already there, whether or not it could be read."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pgcaliper.advise.checks.pooling_connections import idle_by_application
from pgcaliper.advise.checks.pooling_plan import POOL_LIMITS, planned_pooler
from pgcaliper.advise.sizing.existing_pools import (
    LONG_WAIT,
    QUEUING_STATES,
    PoolDiagnosis,
    PoolState,
    cause_of_entered_queue,
    connections_for_pools,
    direct_connections,
    effective_size,
    max_backends,
    processes,
    unlisted_pools,
)
from pgcaliper.advise.sizing.pool_sizes import Sizes
from pgcaliper.advise.sizing.pooler_edits import NEAR_CLIENT_LIMIT, SPARE_DESCRIPTORS, EditReason
from pgcaliper.advise.sizing.pooling import FEW_CONNECTIONS, PoolerNeed, PoolerSign, sign_of_pooler
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import Caveat, sentences, unknown_finding, with_caveats
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import TRANSACTION_CHECKLIST
from pgcaliper.model.pooler import ExistingPooler
from pgcaliper.model.units import counted, human_duration, listed, percent

OUTAGE_WAIT = 5
SHORT_OBSERVATION = 60
MOST_NAMED = 5
PREPARES_FROM = (1, 21)
_finding = partial(Finding, code=CheckCode.POOLING)
_QUEUE_KEYS = "pooler.clients_waiting", "pooler.longest_wait"


class PoolerProblem(NamedTuple):
    severity: Severity
    title: str
    action: str


_WHY_IT_QUEUES = {
    PoolState.PAUSED: ("because their database is paused", "Find out who paused it, and RESUME it at the console."),
    PoolState.CPU_SATURATED: (
        "for a server whose CPUs are saturated",
        "Leave the pool as it is: a larger one would only move the queue into the server. Make the statements "
        "cheaper, or add CPUs.",
    ),
    PoolState.LOCK_WAITS: (
        "behind transactions that wait for locks",
        "Leave the pool as it is: more connections would wait for the same locks. Find the blockers with "
        "pg_blocking_pids().",
    ),
    PoolState.IDLE_IN_TRANSACTION: (
        "behind transactions that are left open",
        "Leave the pool as it is. Set idle_in_transaction_session_timeout, and fix the application that idles in them.",
    ),
    PoolState.IDLE_SESSIONS: (
        "while most server connections are idle",
        "In session mode each client holds a server connection until it disconnects, so more CPUs would not help. "
        "Raise the pool to the number of clients if max_connections has room, or shrink the application's pools, or "
        "move to pool_mode = transaction once that is confirmed safe.",
    ),
    PoolState.QUEUED: (
        "for a server connection",
        "If the server's CPUs have room, double the pool and watch the queue and the CPUs. If not, leave it.",
    ),
}


def _sign(sizing: Sizing) -> str:
    return {
        PoolerSign.KNOWN: "The server is reached through a pooler",
        PoolerSign.DETECTED: sizing.facts.text("pooler.sign") or "",
        PoolerSign.NEVER_IDLE: "The few connections are never idle, as behind a full pool",
        None: "",
    }[sign_of_pooler(sizing.server)]


def unread(sizing: Sizing) -> Finding | None:
    """For a pooler whose console was not read. None if there is no sign of one."""
    facts, sign = sizing.facts, _sign(sizing)
    waiting, longest = facts.integer(_QUEUE_KEYS[0]), facts.number(_QUEUE_KEYS[1])
    if waiting or (longest or 0) >= LONG_WAIT:
        state = cause_of_entered_queue(sizing.server)
        why, action = _WHY_IT_QUEUES[state]
        return _finding(
            severity=Severity.CRITICAL if (longest or 0) >= OUTAGE_WAIT else Severity.WARNING,
            title=f"{counted(waiting, 'client waits', 'clients wait') if waiting else 'Clients wait'} at the "
            f"pooler {why}",
            seen=f"The longest wait is {human_duration(longest)}." if longest else "",
            meaning="Their wait adds to every transaction, and the server cannot see it.",
            action=action,
            hint="With --pooler and a login from stats_users, pgcaliper gives the size."
            if state is PoolState.QUEUED
            else "",
            confidence="medium",
            confidence_reason="The queue was reported, and the pools were not read.",
        )
    failure = facts[_QUEUE_KEYS[0]].source if _QUEUE_KEYS[0] in facts.by_key and waiting is None else ""
    if waiting is not None or not (sign or failure or facts.pooler):
        return None
    sure = failure or facts.pooler or facts.flag("server.behind_pooler")
    return unknown_finding(
        CheckCode.POOLING,
        "Whether clients queue at the pooler is unknown"
        if sure
        else "A pooler may be in use, and its queue was not read",
        sentences(sign and f"{sign}.", "From the server alone, a starved pool looks healthy."),
        sentences(
            failure,
            "" if sure else "Ask how the application connects. If there is none, enter that.",
            "For PgBouncer, read its console: --pooler, or on Connect. Otherwise look at the pooler's own figures for "
            "waiting clients, such as cl_waiting and maxwait in SHOW POOLS, DatabaseConnectionsBorrowLatency on RDS "
            "Proxy, or the client connections in Supavisor's report, and enter them.",
        ),
        *(() if sure else ("server.behind_pooler",)),
        *_QUEUE_KEYS,
    )


def judged(sizing: Sizing, pooler: ExistingPooler) -> Finding | None:
    """None for a file in which nothing is wrong, since it does not show the queue."""
    diagnoses, planned = sizing.pooling.diagnoses, planned_pooler(sizing)
    problems = [*_queues(sizing), *_limits(sizing, pooler), *_usage_problems(sizing, pooler)]
    problems.sort(key=lambda problem: problem.severity.rank)
    loaded = any(each.load for each in diagnoses)
    if not (problems and problems[0].severity.needs_action) and not loaded:
        return None if pooler.source == "file" else _unused(pooler)
    severity, title, _ = problems[0] if problems else (Severity.OK, "", "")
    session = _backends_wasted_by_session_mode(sizing)
    unsized = any(each.state is PoolState.QUEUED for each in diagnoses)
    finding = _finding(
        severity=severity,
        hint="To get a pool size, enter the number of CPUs, or assess with pg_monitor and --observe."
        if unsized
        else "",
        title=title if severity is not Severity.OK else "No client waits at the pooler, and its pools fit the server",
        seen=sentences(
            _seen(sizing, pooler),
            _queueing_pools(sizing),
            _processes(sizing, pooler),
            idle_by_application(sizing.server) if session or _bypassing_connections(sizing, pooler) else "",
        ),
        meaning=sentences(
            "The wait adds to every transaction, and the server cannot see it."
            if diagnoses and diagnoses[0].state in QUEUING_STATES
            else "",
            *(f"{other}." for _, other, _ in (problems if severity is Severity.OK else problems[1:])),
        ),
        action=sentences(*dict.fromkeys(action for _, _, action in problems)) or "Nothing to do.",
        arithmetic=(planned.arithmetic,) if planned and planned.arithmetic else (),
        checklist=TRANSACTION_CHECKLIST if session else (),
        confidence_reason="It was read at the pooler's console." if pooler.activity else "It follows from the file.",
        effect=planned.effect.text if planned and planned.effect else "",
        asks_for=("pooler.processes",) if _process_count_uncertain(sizing, pooler) else (),
    )
    return with_caveats(finding, _caveat(pooler, queues=bool(diagnoses) and diagnoses[0].state in QUEUING_STATES))


def _unused(pooler: ExistingPooler) -> Finding:
    why = "Its databases lead to another server." if pooler.elsewhere and not pooler.pools else "It had no client."
    action = "Read it again at a busy time, and check that it is the pooler which the application uses."
    return unknown_finding(CheckCode.POOLING, "The pooler carried no load for this server", why, action)


def _queues(sizing: Sizing) -> Iterator[PoolerProblem]:
    for state in PoolState:
        diagnoses = [each for each in sizing.pooling.diagnoses if each.state is state and each.load]
        if diagnoses and state in QUEUING_STATES:
            yield _queue(state, diagnoses, sizing.pooling.sizes)
        elif diagnoses and state is PoolState.OVERSIZED:
            first = diagnoses[0]
            title = (
                f"Pool {first.pool.name.label}, of {first.pool.size:,}, never had more than "
                f"{first.load.peak_busy if first.load else 0:,} in use"
            )
            yield PoolerProblem(
                Severity.INFO, title, "A smaller pool would protect the server better in a surge. This is not urgent."
            )


def _raise_pools(diagnoses: list[PoolDiagnosis], sizes: Sizes) -> str:
    """In the sizes of the plan, which can exceed a pool's own need."""
    named, more = diagnoses[:MOST_NAMED], len(diagnoses) - MOST_NAMED
    capped = [each for each in named if effective_size(each.pool) < sizes[each.pool.name] <= each.pool.size]
    steps = [f"{each.pool.name.label} to {each.size if each in capped else sizes[each.pool.name]:,}" for each in named]
    steps += [f"{more:,} more as in the plan"] if more > 0 else []
    shared = len(diagnoses) > 1 and any(sizes[each.pool.name] > each.size for each in named)
    return sentences(
        f"Raise {'the pool' if len(diagnoses) == 1 else 'the pools'} {listed(steps)}, and reload.",
        "What caps it is max_db_connections or max_user_connections, not pool_size." if capped else "",
        "Pools that share a setting get the largest size that any of them needs." if shared else "",
    )


def _queueing_pools(sizing: Sizing) -> str:
    queueing = [each for each in sizing.pooling.diagnoses if each.state in QUEUING_STATES][:MOST_NAMED]
    return sentences(
        *(
            f"Pool {load.name.label} had up to {load.peak_busy:,} of {effective_size(each.pool):,} connections in use "
            f"and {counted(load.peak_waiting, 'client')} waiting, for {human_duration(load.longest_wait)} at most."
            for each in queueing
            if (load := each.load)
        )
    )


def _queue(state: PoolState, diagnoses: list[PoolDiagnosis], sizes: Sizes) -> PoolerProblem:
    loads, first = [each.load for each in diagnoses if each.load], diagnoses[0]
    waiting, longest = sum(load.peak_waiting for load in loads), max(load.longest_wait for load in loads)
    pools = f"a pool of {effective_size(first.pool):,}" if len(diagnoses) == 1 else f"{len(diagnoses):,} pools"
    if state is PoolState.STARVED:
        limited = f" That is as far as {POOL_LIMITS[first.limited_by]} allows." if first.limited_by else ""
        why, action = f"for {pools}", _raise_pools(diagnoses, sizes) + limited
    elif state is PoolState.NO_ROOM:
        why = f"for {pools} that cannot grow"
        limit = POOL_LIMITS[first.limited_by] if first.limited_by else "a limit on its database, its role or the server"
        action = f"A larger pool has to wait: {limit} allows no more."
    else:
        why, action = _WHY_IT_QUEUES[state]
    if len(diagnoses) == 1:
        why += f": {first.pool.name.label}"
    severity = Severity.CRITICAL if longest >= OUTAGE_WAIT or state is PoolState.PAUSED else Severity.WARNING
    return PoolerProblem(
        severity, f"{counted(waiting, 'client waits', 'clients wait')} up to {human_duration(longest)} {why}", action
    )


def _limits(sizing: Sizing, pooler: ExistingPooler) -> Iterator[PoolerProblem]:
    server, facts = sizing.server, sizing.facts
    unlisted = unlisted_pools(server, pooler)
    backends, available = max_backends((*pooler.pools, *unlisted)), connections_for_pools(server, pooler)
    together = backends * processes(server)
    if server.has_server and not server.assumed("settings.max_connections") and together > available:
        title = f"The pools can open {together:,} connections, and max_connections leaves them {available:,}"
        action = "Shrink the pools that have room, or idle ones will lock the others out."
        if unlisted:
            pools = len(pooler.pools) + len(unlisted)
            action = (
                f"Each of the {pools:,} pairs of user and database has a pool of its own. Lower the pool size to "
                f"{max(available // processes(server) // pools, 1):,}, or cap the pools with max_db_connections and "
                "max_user_connections."
            )
        elif sizing.pooling.backends > available:
            shrinks = any(edit.reason is EditReason.OVER_MAX_CONNECTIONS for edit in sizing.pooling.edits)
            action = (
                f"{action} The planned pools still do not fit, so also raise max_connections or connect fewer clients."
                if shrinks
                else "No pool has connections to give up, so raise max_connections or connect fewer clients."
            )
        yield PoolerProblem(Severity.WARNING, title, action)
    elif problem := _uncounted_wildcard(sizing, pooler, available):
        yield problem
    limit, clients = pooler.number("max_client_conn"), facts.integer("pooler.clients") or 0
    if limit and clients >= limit * NEAR_CLIENT_LIMIT:
        severity = Severity.CRITICAL if clients >= limit - 1 else Severity.WARNING
        yield PoolerProblem(
            severity, f"{clients:,} of the pooler's {limit:,} client connections are in use", "Raise max_client_conn."
        )
    open_files, needed = facts.integer("pooler.open_files"), limit + backends
    if open_files and open_files < needed:
        pressing = clients + backends >= open_files * NEAR_CLIENT_LIMIT
        title = f"PgBouncer may open {open_files:,} files, and its limits call for {needed:,}"
        action = (
            f"Allow it {needed + SPARE_DESCRIPTORS:,} open files, as with LimitNOFILE, which takes a restart of it."
        )
        yield PoolerProblem(Severity.WARNING if pressing else Severity.INFO, title, action)


def _uncounted_wildcard(sizing: Sizing, pooler: ExistingPooler, available: int) -> PoolerProblem | None:
    """Where nothing says how many pools a `*` entry makes, and a second one would not fit."""
    server = sizing.server
    wildcard = next((pool for pool in pooler.pools if pool.name.database == "*"), None)
    stated = server.has_server and not server.assumed("settings.max_connections")
    if not wildcard or not stated or sizing.facts.known("server.connections.pools"):
        return None
    each = effective_size(wildcard)
    if (max_backends(pooler.pools) + each) * processes(server) <= available:
        return None
    return PoolerProblem(
        Severity.WARNING,
        f"Each pool of the * entry can open {each:,} connections, and max_connections leaves all pools {available:,}",
        "A second user or database gets a pool of its own, which would not fit. Lower default_pool_size, or cap the "
        "pools with max_db_connections and max_user_connections.",
    )


def _bypassing_connections(sizing: Sizing, pooler: ExistingPooler) -> int:
    """The connections that bypass the pooler, if there are many."""
    direct = direct_connections(sizing.server, pooler)
    return direct if pooler.backends is not None and direct >= FEW_CONNECTIONS else 0


def _backends_wasted_by_session_mode(sizing: Sizing) -> int:
    """The backends of session-mode pools, if they far outnumber the open transactions."""
    held = sum(each.load.peak_busy for each in sizing.pooling.diagnoses if each.load and each.pool.mode == "session")
    many = held >= max(2 * sizing.server.open_transactions, FEW_CONNECTIONS / 5)
    return held if many and sizing.facts.known("server.connections.active") else 0


def _usage_problems(sizing: Sizing, pooler: ExistingPooler) -> Iterator[PoolerProblem]:
    server = sizing.server
    pressing = Severity.WARNING if set(sizing.pooling.needs) - {PoolerNeed.IDLE_CONNECTIONS} else Severity.INFO
    if held := _backends_wasted_by_session_mode(sizing):
        title = (
            f"In session mode the pooler saves nothing: {held - server.open_transactions:,} of {held:,} backends are "
            "idle"
        )
        yield PoolerProblem(
            pressing, title, "Move to pool_mode = transaction once the application's owner has confirmed the list."
        )
    if direct := _bypassing_connections(sizing, pooler):
        yield PoolerProblem(
            pressing,
            f"{direct:,} connections bypass the pooler",
            "Move those clients to it, or shrink their own pools.",
        )
    if any(edit.reason is EditReason.BLOATED_BACKENDS for edit in sizing.pooling.edits):
        yield PoolerProblem(
            Severity.WARNING, "The pooler keeps backends long after they have grown large", "Lower server_lifetime."
        )
    if (
        any(pool.mode != "session" for pool in pooler.pools)
        and not pooler.number("max_prepared_statements")
        and pooler.version
    ):
        how = "set max_prepared_statements" if pooler.version >= PREPARES_FROM else "upgrade PgBouncer to 1.21 or later"
        title = "Prepared statements do not work through this pooler"
        yield PoolerProblem(Severity.OK, title, f"If the drivers had to turn prepared statements off, {how}.")


def _seen(sizing: Sizing, pooler: ExistingPooler) -> str:
    modes = listed(sorted({pool.mode for pool in pooler.pools})) or pooler.settings.get("pool_mode", "session")
    text = (
        f"{sentences('PgBouncer', sizing.facts.text('pooler.version'))} has "
        f"{counted(len(pooler.pools) + len(unlisted_pools(sizing.server, pooler)), 'pool')} in {modes} mode"
    )
    if not (activity := pooler.activity):
        return f"{text}."
    return sentences(
        f"{text}, for {counted(activity.peak_clients, 'client')} at peak.",
        f"A transaction waited {human_duration(activity.mean_wait)} on average."
        if activity.peak_waiting and activity.mean_wait
        else "",
        f"Meanwhile the server's CPUs were {percent(activity.cpu_busy)} busy." if activity.cpu_busy is not None else "",
        f"Other processes used {percent(others)} of them." if (others := activity.cpu_others) else "",
    )


def _process_count_uncertain(sizing: Sizing, pooler: ExistingPooler) -> bool:
    platform = sizing.server.platform
    may_be_several = pooler.number("so_reuseport") or (platform.on_kubernetes and pooler.run_by(platform))
    return bool(may_be_several) and not sizing.server.entered("pooler.processes")


def _processes(sizing: Sizing, pooler: ExistingPooler) -> str:
    count, uncertain = processes(sizing.server), _process_count_uncertain(sizing, pooler)
    if count > 1:
        estimated = "an estimated " if uncertain else ""
        return f"These figures are for one of {estimated}{count:,} processes, each with pools of its own."
    return "These figures are for one process. Any further one opens pools of its own." if uncertain else ""


def _caveat(pooler: ExistingPooler, *, queues: bool) -> Caveat | None:
    if not pooler.activity or pooler.activity.seconds >= SHORT_OBSERVATION:
        return None
    return "medium" if queues else "low", "It was observed for under a minute, which may have missed the peak."
