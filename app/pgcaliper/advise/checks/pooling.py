"""Would a connection pooler help, and is one that is there set up well?"""

from functools import partial

from pgcaliper.advise import sources
from pgcaliper.advise.check import Check
from pgcaliper.advise.checks import logged_connections, pooling_application, pooling_connections, pooling_existing
from pgcaliper.advise.checks.pooling_login_limit import at_login_limit
from pgcaliper.advise.checks.pooling_plan import latency_with_pooler, planned_pooler
from pgcaliper.advise.evidence import with_evidence
from pgcaliper.advise.sizing import existing_pools
from pgcaliper.advise.sizing import pooling as rule
from pgcaliper.advise.sizing.connections import (
    IDLE_IN_TRANSACTION_SHARE,
    NEAR_LIMIT,
    TIMEOUT,
    at_connection_limit,
    peak_is_clipped,
)
from pgcaliper.advise.sizing.new_pooler import DIRECT_CONNECTIONS, POOL_HEADROOM, SMALLEST_POOL
from pgcaliper.advise.sizing.pooling import PoolerNeed
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import no_server, peak_caveat, sentences, unknown_finding, with_caveats, with_lab_result
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.login_limit import NEAR_LOGIN_LIMIT
from pgcaliper.model.plan import TRANSACTION_CHECKLIST, Change, Pooler
from pgcaliper.model.units import Unit, counted, human_duration, human_number, human_size

CODE = CheckCode.POOLING
_finding = partial(Finding, code=CODE)


def propose(sizing: Sizing) -> list[Change]:
    return pooling_connections.propose_timeout(sizing) + _lower_max_connections(sizing)


def _lower_max_connections(sizing: Sizing) -> list[Change]:
    if sizing.planned.max_connections >= sizing.server.connection_limit:
        return []
    reason = "Once clients have moved to the pooler, a lower limit keeps idle connections from building up again."
    arithmetic = (
        f"{sizing.pooling.backends:,} pooled + {sizing.server.reserved_connections} reserved + {DIRECT_CONNECTIONS} "
        f"direct, rounded up, and at least {rule.SMALLEST_MAX_CONNECTIONS}."
    )
    return sizing.setting("max_connections", sizing.planned.max_connections, CODE, reason, arithmetic)


def examine(sizing: Sizing) -> Finding:
    server, choice = sizing.server, sizing.pooling
    if finding := _without_a_new_pooler(sizing):
        return finding
    if not server.has_server:
        return no_server(CODE, "The need for a pooler depends on connections, which were not seen")
    missing = [key for key in ("server.connections.total", "server.connections.active") if not sizing.facts.known(key)]
    few = sizing.facts.known("server.connections.total") and server.connections < rule.FEW_CONNECTIONS
    if not choice.needs and missing and not few:
        return unknown_finding(
            CODE,
            "The need for a pooler is unknown, as active sessions could not be counted",
            "Whether a pooler helps depends on how many connections there are at peak, and how many are active.",
            "Enter both numbers, or assess with a role that has pg_monitor, which shows other sessions' states.",
            *missing,
        )
    if choice.needs:
        finding = _optional(sizing) if choice.optional else _called_for(sizing)
    else:
        finding = _slower(sizing) if choice.outweighed else _not_needed(sizing)
    return with_lab_result(with_caveats(finding, peak_caveat(server)), choice.lab_result)


def _without_a_new_pooler(sizing: Sizing) -> Finding | None:
    """What a new pooler would not fix: abandoned transactions, and the faults of one that is there."""
    server, pooler = sizing.server, sizing.facts.pooler
    if server.has_server and (finding := pooling_connections.idle_in_transaction_finding(sizing)):
        return finding
    found = (pooler and pooling_existing.judged(sizing, pooler)) or pooling_existing.unread(sizing)
    if found and pooler and not pooler.activity and (queue := pooling_existing.unread(sizing)) != found:
        # A fault in the file must not hide a queue that was entered.
        found = with_evidence(found, queue if queue and queue.severity.needs_action else None)
    if found and found.severity.needs_action:
        return found
    if not sizing.pooling.needs and at_connection_limit(server, NEAR_LIMIT):
        return _finding(
            severity=Severity.CRITICAL if at_connection_limit(server) else Severity.WARNING,
            title=_need(sizing, PoolerNeed.CONNECTION_LIMIT)[0],
            seen=_seen(sizing),
            meaning=_need(sizing, PoolerNeed.CONNECTION_LIMIT)[1],
            action=(
                "Most of them are idle. Cap"
                if server.connections >= 2 * server.open_transactions
                else "Most of them are active, so first find out what they wait for. Then cap"
            )
            + " the application's pools, or raise max_connections if the CPUs and the memory budget have room.",
            confidence_reason="It follows from the connection counts.",
        )
    was_read = pooler is not None and pooler.activity is not None
    return found if was_read or not sizing.pooling.needs or sizing.pooling.optional else None


def _optional(sizing: Sizing) -> Finding:
    server = sizing.server
    backends = max(round(server.open_transactions * POOL_HEADROOM), SMALLEST_POOL)
    freed, spare = rule.freed_by_pooling(sizing.ledger, backends), sizing.budget_now.os_cache
    return _finding(
        severity=Severity.INFO,
        title=f"A pooler would free only {human_size(freed)}, with {human_size(spare)} spare",
        seen=_seen(sizing),
        meaning=sentences(
            "Most connections are idle, but the server has the memory for them, and max_connections has room.",
            latency_with_pooler(sizing.pooling),
        ),
        action="Nothing is needed. A smaller pool in the application would bring the same saving.",
        confidence_reason="It follows from the connection counts and the budget.",
    )


def _slower(sizing: Sizing) -> Finding:
    choice = sizing.pooling
    assert choice.gain
    return _finding(
        severity=Severity.INFO,
        title=f"A pooler would slow this workload: {choice.gain.latency.in_words('latency').lower()}",
        seen=_seen(sizing),
        meaning=f"{_need(sizing, choice.outweighed[0])[0]}, but the statements are so short that the extra hop would "
        "cost more than a pooler saves. Neither memory nor max_connections requires one.",
        action="Do not add a pooler for speed. Keep the application's own pools small and its connections open.",
        confidence="medium",
        confidence_reason="It is estimated from the observed transactions, logins and connections.",
    )


def _not_needed(sizing: Sizing) -> Finding:
    pooled = sizing.facts.flag("server.behind_pooler")
    churn_known = sizing.facts.known("server.connections.opened_per_second")
    return _finding(
        severity=Severity.OK,
        title="No client waits at the pooler" if pooled else "No pooler is needed",
        seen=_seen(sizing),
        meaning=sentences(
            "" if pooled else "With connections like these, a pooler would only add a hop to every query.",
            latency_with_pooler(sizing.pooling),
            _probes(sizing),
        ),
        action="Nothing to do.",
        confidence="high" if churn_known else "medium",
        confidence_reason="Both the number of connections and the rate of new connections are known."
        if churn_known
        else "The rate of new connections is unknown; a high one would change the answer.",
    )


def _called_for(sizing: Sizing) -> Finding:
    pooler, needs = planned_pooler(sizing), sizing.pooling.needs
    titles_and_reasons = [_need(sizing, need) for need in needs]
    unconfirmed, full = sizing.pooling.awaits_confirmation, at_connection_limit(sizing.server)
    return _finding(
        severity=Severity.CRITICAL if full else Severity.WARNING,
        title=_need(sizing, PoolerNeed.CONNECTION_LIMIT)[0] if full else titles_and_reasons[0][0],
        seen=_seen(sizing),
        meaning=sentences(*(reason for _, reason in titles_and_reasons), _probes(sizing)),
        action=_action(sizing, pooler) if pooler else _without_pooler(sizing),
        arithmetic=(pooler.arithmetic, f"All pools together open {sizing.pooling.backends:,} backends at most.")
        if pooler
        else (),
        checklist=TRANSACTION_CHECKLIST if unconfirmed else (),
        confidence="medium" if unconfirmed else "high",
        confidence_reason="Session state that transaction pooling would break mostly cannot be seen from outside."
        if unconfirmed
        else "It follows from the connection counts.",
        effect=pooler.effect.text if pooler and pooler.effect else latency_with_pooler(sizing.pooling),
        asks_for=("workload.transaction_pooling_safe",) if unconfirmed else (),
    )


def _need(sizing: Sizing, need: PoolerNeed) -> tuple[str, str]:
    """A title, should this be the first reason, and the reason in words."""
    server, total = sizing.server, f"{sizing.server.connections:,}"
    rate = human_number(round(sizing.facts.number("server.connections.opened_per_second") or 0))
    snapshots = " Before version 14, idle connections also slow every other one down." if server.version < 14 else ""
    return {
        PoolerNeed.IDLE_CONNECTIONS: (
            f"{server.connections - server.open_transactions:,} of {total} connections are idle",
            f"Each connection is a process with its own memory and page tables, even when it is idle.{snapshots}",
        ),
        PoolerNeed.CHURN: (
            f"{rate} new connections are opened every second",
            "Each new connection starts a process, logs in and fills its caches before it does any work.",
        ),
        PoolerNeed.OVERSUBSCRIBED: (
            f"{server.active:,} active sessions compete for {counted(server.facts.cpus or 0, 'CPU')}",
            "Past a few active sessions per CPU, more of them add contention rather than throughput.",
        ),
        PoolerNeed.CONNECTION_LIMIT: (
            pooling_connections.connections_in_use(server),
            "Connections are at or near max_connections, past which clients are refused.",
        ),
        PoolerNeed.PAGE_TABLES: (
            f"Fewer than {total} backends would shrink the page tables",
            "Page tables grow with the number of backends.",
        ),
        PoolerNeed.MEMORY: (
            f"{total} backends do not fit in memory",
            "The backends alone take the server over its budget.",
        ),
        PoolerNeed.CHOSEN: (
            "A pooler is planned, although the connection counts do not require one",
            "It is in the plan because of a pinned pool size or a lab result.",
        ),
    }[need]


def _action(sizing: Sizing, pooler: Pooler) -> str:
    server = sizing.server
    start = (
        f"Put PgBouncer in front of the server in {pooler.pool_mode} mode, with a pool of {pooler.default_pool_size:,}."
    )
    if pooler.pool_mode == "session":
        signs = sizing.facts.text("server.session_state")
        why = (
            f"there are signs of session state ({signs})" if signs not in (None, "none") else "it is known to be unsafe"
        )
        mode = f"Transaction mode would save far more, but {why}."
        if set(sizing.pooling.needs) - {PoolerNeed.CHURN, PoolerNeed.CHOSEN}:
            mode += (
                " In session mode every connected client still holds a backend, so shrink the application's pools too."
            )
    elif sizing.pooling.counted_on:
        mode = "The application's owner has confirmed that transaction mode is safe."
    else:
        mode = (
            "First have the application's owner confirm that it keeps no state in a session; "
            "until then the plan does not count on the saving."
        )
    step_down = ""
    if PoolerNeed.OVERSUBSCRIBED in sizing.pooling.needs and pooler.pool_mode == "transaction":
        goal = max(sizing.facts.integer("probe.knee") or 0, rule.ACTIVE_PER_CPU * (server.facts.cpus or 1))
        goal += server.open_transactions - server.active
        if goal < pooler.default_pool_size:
            step_down = f"Then lower the pool step by step towards {goal:,}, for as long as throughput holds."
    own = f"Try the provider's own first: {server.platform.pooler}." if server.platform.pooler else ""
    if peak_is_clipped(server) and not (server.application_connections and server.facts.known("application.instances")):
        start += (
            f" The number of clients is unknown, so max_client_conn is a generous {pooler.max_client_conn:,}; check it "
            "against the sizes of the application's pools."
        )
    smaller = (
        "A smaller pool in that application may be all that is needed."
        if pooling_connections.idle_by_application(server)
        else ""
    )
    return sentences(
        start, own, mode, step_down, smaller if PoolerNeed.IDLE_CONNECTIONS in sizing.pooling.needs else ""
    )


def _without_pooler(sizing: Sizing) -> str:
    if sizing.facts.flag("server.behind_pooler") or sizing.facts.pooler:
        return (
            "Review the pooler that is already in place: its pools may be too large, it may be in session mode, "
            "or some clients may bypass it."
        )
    return (
        "Shrink the application's own pools and keep its connections open between requests. "
        "A pooler would do both, but has been ruled out."
    )


def _seen(sizing: Sizing) -> str:
    server, facts = sizing.server, sizing.facts
    rate = facts.number("server.connections.opened_per_second")
    churn = f"New ones were opened at {human_number(rate)} a second." if rate else ""
    if not facts.known("server.connections.total"):
        return churn
    total = facts.integer("server.connections.total") or 0
    subject = "The peak calls for" if total > server.connection_limit else "The server has"
    text = f"{subject} {counted(total, 'connection')}"
    if (active := facts.integer("server.connections.active")) is not None:
        text += f", {min(active, total):,} active"
    if waiting := facts.integer("server.connections.idle_in_transaction"):
        text += f" and {waiting:,} idle in a transaction"
    if not server.assumed("settings.max_connections"):
        text += f", against max_connections = {server.connection_limit:,}"
    typical = facts.number("workload.typical_active")
    usually = f"Typically {round(typical):,} were active at a time." if typical and typical >= 2 else ""
    return sentences(
        f"{text}.",
        pooling_connections.contradictions(server),
        usually,
        churn,
        pooling_connections.idle_by_application(server),
    )


def _probes(sizing: Sizing) -> str:
    facts = sizing.facts
    connect, rate = (
        facts.number("probe.connect_time", Unit.MILLISECONDS),
        facts.number("server.connections.opened_per_second"),
    )
    knee, trip = facts.integer("probe.knee"), facts.number("probe.round_trip", Unit.MILLISECONDS)
    parts = []
    if connect is not None and facts.flag("probe.network_bound"):
        parts.append(f"The probe took {human_number(connect)} ms to open a connection, mostly in network latency.")
    elif connect is not None:
        cost = (
            f", which at this rate adds up to {human_number(connect * rate)} ms of waiting every second" if rate else ""
        )
        parts.append(f"The probe took {human_number(connect)} ms to open a connection{cost}.")
    if knee is not None:
        parts.append(f"In the client ramp, throughput stopped rising at {counted(knee, 'active client')}.")
    else:
        parts.append(facts["probe.knee"].evidence)
    if trip is not None:
        bound = "bound by the network" if facts.flag("probe.network_bound") else "not bound by the network"
        parts.append(f"With a round trip of {human_number(trip)} ms, the probes were {bound}.")
    return sentences(*parts)


CHECK = Check(
    CODE,
    "Connection pooling",
    "Every PostgreSQL connection is a process. A pooler such as PgBouncer lets many clients share a few of them, at "
    "the price of an extra hop, so it helps with many connections and slows down a few.",
    (
        f"Advised from {rule.MANY_CONNECTIONS} connections ({rule.MANY_CONNECTIONS_BEFORE_14} before version 14) when "
        "they outnumber the open "
        f"transactions {rule.IDLE_RATIO} to 1; from {rule.HIGH_CHURN} new connections a second; with more than "
        f"{rule.ACTIVE_PER_CPU} active sessions per CPU; or when idle ones come close to exhausting max_connections "
        f"({NEAR_LIMIT:.0%}), page tables or memory. Under {rule.FEW_CONNECTIONS} connections, only churn counts.",
        "Where the observed load shows that a pooler would add latency, it is advised only if max_connections, page "
        "tables or memory require one, and the cost is stated.",
        f"The pool is the peak of open transactions, idle ones included, plus {POOL_HEADROOM - 1:.0%}, within "
        "max_connections. Each pair of user and database has its own, and all of them together fit.",
        f"From version 14, up to {rule.MOST_HARMLESS_CONNECTIONS} mostly idle connections are only information if a "
        f"pooler would free under {rule.HARMLESS_SHARE:.0%} of the spare memory.",
        f"Reaching max_connections is critical. Sessions idle in a transaction that hold "
        f"{IDLE_IN_TRANSACTION_SHARE:.0%} of it get {TIMEOUT}, not a pooler.",
        f"A PgBouncer that is read is judged pool by pool. One is starved if {existing_pools.OFTEN_QUEUED:.0%} of the "
        f"samples find a queue, or a client waits {human_duration(existing_pools.LONG_WAIT)}. It then grows to hold "
        "its running and waiting clients, as far as max_connections, the memory and the spare CPU allow. A queue on "
        "CPUs that the pools' own backends saturate, behind locks or behind open transactions gets no "
        "larger pool.",
        "Pools that together could exceed max_connections are shrunk, but never below what their clients use. With "
        "several PgBouncer processes, as under so_reuseport, the pools of every process count.",
        "A pooler that cannot be read never passes. Nor does a server with signs of one, until somebody says that "
        "there is none.",
        "Transaction mode comes with a checklist for the application's owner. Session mode is advised where there are "
        "signs of session state.",
        "Only once transaction pooling is confirmed safe does the plan count on fewer backends, and lower "
        "max_connections in a later stage.",
        "A warning when the pools of all the application's instances can exceed max_connections, or max_client_conn "
        "behind PgBouncer. A `*` entry in pgbouncer.ini counts for every pair of user and database.",
        f"A warning when a role or database uses {NEAR_LOGIN_LIMIT:.0%} of its own CONNECTION LIMIT at the inspection, "
        "unless that is 1 or 2.",
        "Critical when the logs show clients that were refused, or that timed out in a pooler's queue.",
    ),
    (sources.PGBOUNCER, sources.FREUND),
    examine,
    propose,
    settings=("max_connections", TIMEOUT),
    rests_on=("max_connections",),
    evidence=(pooling_application.application_pools, at_login_limit, *logged_connections.EVIDENCE),
)
