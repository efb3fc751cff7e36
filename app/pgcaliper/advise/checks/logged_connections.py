"""What the logs show about connections: refusals, timeouts at a pooler or in an application's pool, and churn."""

from functools import partial

from pgcaliper.advise.evidence import FROM_THE_LOGS, logged, outage
from pgcaliper.advise.sizing.existing_pools import LONG_WAIT, QUEUING_STATES
from pgcaliper.advise.sizing.pooling import HIGH_CHURN, PoolerNeed
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import sentences
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import Unit, counted, human_duration, human_number

LONG_MEAN_WAIT = 0.05
_finding = partial(Finding, code=CheckCode.POOLING, confidence_reason=FROM_THE_LOGS)
_APPLICATION_KEYS = ("application.instances", "application.pool_size")


def refusals(sizing: Sizing) -> Finding | None:
    server, facts = sizing.server, sizing.facts
    if not (refused := facts.logs.current(LogKind.REFUSED)):
        return None
    stated = facts.known("settings.max_connections") and not server.assumed("settings.max_connections")
    pooled = facts.flag("server.behind_pooler") or facts.pooler
    return _finding(
        severity=outage(server, refused),
        title="Clients are refused, as max_connections"
        + (f" ({server.connection_limit:,})" if stated else "")
        + " is reached",
        seen=logged(server, refused, "refused connection"),
        meaning="Once all connections are in use, every further client fails, however idle the others are.",
        action=sentences(
            "At a busy time, count pg_stat_activity by application and state, to see who holds the connections.",
            "Keep all the pooler's pools together within max_connections, as with max_db_connections."
            if pooled
            else "Keep the pools of all the application's instances together within max_connections"
            + ("." if sizing.pooling.new_pooler else ", or put a pooler in front."),
        ),
        asks_for=() if pooled else tuple(key for key in _APPLICATION_KEYS if not facts.known(key)),
    )


def login_limits(sizing: Sizing) -> Finding | None:
    if not (refused := sizing.facts.logs.current(LogKind.LOGIN_LIMIT)):
        return None
    return _finding(
        severity=outage(sizing.server, refused),
        title="Clients are refused at the CONNECTION LIMIT of a role or a database",
        seen=logged(sizing.server, refused, "login refused at such a limit", "logins refused at such a limit"),
        meaning="That limit applies whatever max_connections allows.",
        action=sentences(
            "Make the application's pools smaller, or raise the CONNECTION LIMIT with ALTER ROLE or ALTER DATABASE.",
            "If the provider set it, only a larger plan or a pooler helps." if sizing.server.managed else "",
        ),
    )


def pooler_refusals(sizing: Sizing) -> Finding | None:
    if not (refused := sizing.facts.logs.current(LogKind.POOLER_REFUSED, LogKind.POOLER_FILES)):
        return None
    files = refused.kind is LogKind.POOLER_FILES
    return _finding(
        severity=outage(sizing.server, refused),
        title=f"The pooler refuses clients, at its limit on {'open files' if files else 'client connections'}",
        seen=logged(sizing.server, refused, "refusal by the pooler", "refusals by the pooler"),
        meaning="These clients never reach PostgreSQL, so max_connections is not the limit that they meet.",
        action="PgBouncer needs an open file for each client and each server connection, so "
        + ("raise its LimitNOFILE and restart it." if files else "raise LimitNOFILE together with max_client_conn."),
    )


def full_session_pool(sizing: Sizing) -> Finding | None:
    if not (refused := sizing.facts.logs.current(LogKind.SESSION_POOL_FULL)):
        return None
    return _finding(
        severity=outage(sizing.server, refused),
        title="The pooler refuses clients, as its session pool is full",
        seen=logged(sizing.server, refused, "refusal by the pooler", "refusals by the pooler"),
        meaning="In session mode each connected client holds a server connection, even while it is idle.",
        action="Connect to the pooler's port for transaction mode, once that is confirmed safe for the application. "
        "Or keep the pools of all its instances together within the pooler's pool size.",
    )


def pooler_queue(sizing: Sizing) -> Finding | None:
    server, logs, pooler = sizing.server, sizing.facts.logs, sizing.facts.pooler
    timeouts, statistics = logs.current(LogKind.POOLER_TIMEOUT), logs.current(LogKind.POOLER_WAIT)
    wait = (statistics.largest or 0) if statistics else 0
    if not timeouts and wait < LONG_WAIT:
        return None
    session = pooler is not None and any(pool.mode == "session" for pool in pooler.pools)
    judged = any(each.state in QUEUING_STATES for each in sizing.pooling.diagnoses)
    return _finding(
        severity=outage(server, timeouts) if timeouts else Severity.WARNING,
        title="Clients time out in the pooler's queue" if timeouts else "Clients wait in the pooler's queue",
        seen=sentences(
            logged(server, timeouts, "client", detail="dropped at query_wait_timeout"),
            f"PgBouncer's statistics give waits of up to {human_duration(wait)}." if wait >= LONG_WAIT else "",
        ),
        meaning="Every server connection of a pool was taken, which the server alone cannot show.",
        action=sentences(
            "In session mode each connected client holds a server connection, even while it is idle. Shrink the "
            "application's pools, or move to pool_mode = transaction once that is confirmed safe."
            if session
            else "Look for long or blocked transactions that hold the pool's connections.",
            "" if judged else "If the server has CPU and connections to spare, raise the pool's size.",
        ),
    )


def mean_wait_at_pooler(sizing: Sizing) -> Finding | None:
    """From a pasted SHOW STATS, which like a log tells of the past. A queue that is seen now is judged instead."""
    facts = sizing.facts
    wait = facts.number("pooler.mean_wait", Unit.SECONDS) or 0
    if wait < LONG_MEAN_WAIT or facts.integer("pooler.clients_waiting") or (facts.pooler and facts.pooler.activity):
        return None
    return _finding(
        severity=Severity.WARNING,
        title=f"A transaction waits {human_duration(wait)} on average in the pooler's queue",
        seen=f"PgBouncer's statistics give a mean wait of {human_duration(wait)} for a server connection.",
        meaning="That wait adds to every transaction, and the server cannot see it.",
        action="Run SHOW POOLS at a busy time to see which pool queues. Look for long transactions that hold its "
        "connections, and raise its size if the server has CPU and connections to spare.",
        confidence="medium",
        confidence_reason="The mean covers all the time since PgBouncer started.",
    )


def application_timeouts(sizing: Sizing) -> Finding | None:
    facts = sizing.facts
    if not (timeouts := facts.logs.current(LogKind.APPLICATION_POOL_TIMEOUT)):
        return None
    return _finding(
        severity=Severity.WARNING,
        title="Requests time out waiting for the application's own pool",
        seen=logged(sizing.server, timeouts, "timeout in an application's pool", "timeouts in an application's pool"),
        meaning="Every connection of that pool was in use, or the pool could not open more.",
        action="Look for slow statements, locks and connections that the application never gives back. Enlarge its "
        "pool only if all instances together still fit max_connections.",
        asks_for=tuple(key for key in _APPLICATION_KEYS if not facts.known(key)),
    )


def churn(sizing: Sizing) -> Finding | None:
    logs, rate = sizing.facts.logs, sizing.facts.number("server.connections.opened_per_second") or 0
    opened = logs.current(LogKind.CONNECTION, LogKind.CONNECTION_ATTEMPT, LogKind.DISCONNECTION)
    if not opened or min(rate, opened.peak_rate or 0) < HIGH_CHURN:
        return None
    ended = logs.current(LogKind.DISCONNECTION)
    return _finding(
        severity=Severity.INFO if PoolerNeed.CHURN in sizing.pooling.needs else Severity.WARNING,
        title=f"{human_number(round(rate))} new connections are opened every second",
        seen=sentences(
            logged(sizing.server, opened, "connection"),
            f"The {counted(ended.count, 'session')} that ended lasted {human_duration(ended.mean)} on average."
            if ended and ended.mean
            else "",
        ),
        meaning="Each new connection starts a process, logs in and fills its caches before it does any work.",
        action="Keep connections open between requests, in the application's own pool or with PgBouncer.",
    )


EVIDENCE = (
    churn,
    application_timeouts,
    mean_wait_at_pooler,
    pooler_queue,
    full_session_pool,
    pooler_refusals,
    login_limits,
    refusals,
)
"""Of several that are equally grave, the last leads."""
