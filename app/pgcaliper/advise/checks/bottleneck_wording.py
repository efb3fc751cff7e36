"""What each bottleneck is called, and the next step for it."""

from datetime import UTC, datetime

from pgcaliper.advise.checks import checkpoints
from pgcaliper.advise.checks.checkpoints_images import timing_suggestion
from pgcaliper.advise.checks.pooling_plan import planned_pooler
from pgcaliper.advise.checks.working_memory_roles import planned_step
from pgcaliper.advise.diagnosis import FEWEST_WAITING, waits_for_standby
from pgcaliper.advise.sizing.result import Sizing
from pgcaliper.advise.wording import capital, sentences, set_to
from pgcaliper.model.activity import Blocker, WaitClass
from pgcaliper.model.diagnosis import Bottleneck, Consumer, LoadProfile
from pgcaliper.model.units import counted, human_duration, human_size, percent

_LOCKS = {
    "Lock:transactionid": "row locks",
    "Lock:tuple": "row locks",
    "Lock:relation": "table locks",
    "Lock:advisory": "advisory locks",
    "Lock:extend": "relation extension locks",
}
_NAMES = {
    Bottleneck.CPU: "CPU",
    Bottleneck.WRITES: "data file writes",
    Bottleneck.CONTENTION: "lightweight locks",
    Bottleneck.SPILLS: "temporary files",
    Bottleneck.POOLER: "the queue at the pooler",
    Bottleneck.CONNECTIONS: "the connection limit",
}
MOSTLY_OTHERS = 0.5
"""Of the host's CPU."""


def lock_name(event: str) -> str:
    return _LOCKS.get(event, "locks")


def cause_name(cause: Bottleneck, profile: LoadProfile) -> str:
    if cause is Bottleneck.LOCKS:
        return lock_name(profile.main_event(WaitClass.LOCKS))
    if cause is Bottleneck.COMMITS and waits_for_standby(profile):
        return "the synchronous standby"
    if cause is Bottleneck.OTHER:
        return profile.main_event(WaitClass.OTHER) or "other waits"
    return _NAMES.get(cause, cause.value)


def blocking(blocker: Blocker) -> str:
    if not blocker.blocks_for_long:
        return (
            f"Up to {counted(blocker.blocked, 'session')} queued behind short transactions of {blocker.client.label}, "
            "each holding the lock in turn."
        )
    sessions = counted(blocker.blocked, "session")
    began = f", in a transaction that had run for {human_duration(blocker.seconds)}" if blocker.seconds else ""
    blocks, being, queue = f"blocks {sessions}", "is", "queue"
    if blocker.ended_at:
        until = datetime.fromtimestamp(blocker.ended_at, UTC)
        blocks, being, queue = f"blocked {sessions} until about {until:%Y-%m-%d %H:%M} UTC", "was", "queued"
    who = {
        "autovacuum": f"Autovacuum, pid {blocker.pid}, {blocks}.",
        "prepared transaction": f"A prepared transaction {blocks}.",
    }.get(blocker.state, f"{capital(blocker.client.label)} {blocks}: pid {blocker.pid} {being} {blocker.state}{began}.")
    if queued := blocker.queued_behind:
        return f"{who} They {queue} behind a request for a table lock, such as an ALTER TABLE, by {queued.label}."
    return who


def unblocking(blocker: Blocker | None) -> str:
    if blocker is None or (not blocker.blocks_for_long and lock_name(blocker.event) != "row locks"):
        return "Find the transactions that hold these locks, with pg_locks and log_lock_waits, and shorten them."
    if not blocker.blocks_for_long:
        return (
            "Many transactions update the same rows. Spread those updates over more rows, batch them, or make them "
            "the last statement before the commit."
        )
    if blocker.ended_at:
        ending = f"End the transaction of pid {blocker.pid} if it is still open." if blocker.idle_in_transaction else ""
        return sentences("The block has ended.", ending, f"To prevent another, {_prevention(blocker)}.")
    if blocker.state == "prepared transaction":
        return "Find the prepared transaction in pg_prepared_xacts, and have its owner commit it or roll it back."
    if blocker.queued_behind:
        return (
            f"Cancel the waiting request of {blocker.queued_behind.label}, which frees the queue at once. End the "
            f"transaction of pid {blocker.pid} before running it again. Then {_prevention(blocker)}."
        )
    if blocker.state == "autovacuum":
        return "Let it finish, as it prevents wraparound, and postpone the statements that wait for it."
    if blocker.state == "idle":
        return f"Have pid {blocker.pid} release its session-level lock, or end it with pg_terminate_backend."
    return (
        f"End the transaction of pid {blocker.pid}, if pg_stat_activity shows that it is still the same one. "
        f"pg_terminate_backend rolls it back. Then {_prevention(blocker)}."
    )


def _prevention(blocker: Blocker) -> str:
    step = {
        "prepared transaction": "have the application resolve its prepared transactions promptly",
        "autovacuum": "run statements that lock a table when it is not being vacuumed",
        "idle": "have the application release its session-level locks promptly",
    }.get(blocker.state, "shorten that transaction, or run it at a quiet time")
    if blocker.idle_in_transaction:
        step = "fix the application, and set idle_in_transaction_session_timeout for its role, such as 1min"
    return f"{step}. Run statements such as ALTER TABLE with a lock_timeout" if blocker.queued_behind else step


def neighbours_use_the_cpu(sizing: Sizing) -> bool:
    others, own = (sizing.facts.number(f"workload.cpu_{who}") for who in ("others", "postgres"))
    return others is not None and own is not None and others >= max(MOSTLY_OTHERS, own)


def next_step(cause: Bottleneck, sizing: Sizing, profile: LoadProfile) -> str:
    """What the plan can do about it, or else what somebody has to do."""
    tune = _queries_to_tune(profile, cause.wait_class)
    grows = sizing.planned.buffers > sizing.now.buffers
    buffers = f"Raise shared_buffers to {human_size(sizing.planned.buffers)}, as in the plan." if grows else ""
    match cause:
        case Bottleneck.LOCKS:
            return sentences(unblocking(next(iter(profile.blockers), None)), _sleeping_holder(profile))
        case Bottleneck.CPU if neighbours_use_the_cpu(sizing):
            return "Move the other processes off this host, or limit their CPU."
        case Bottleneck.CPU:
            return f"{tune}, or add CPUs."
        case Bottleneck.READS:
            step = buffers or f"More shared_buffers is not advised here. {tune}, or use faster storage."
            return sentences(step, timing_suggestion(sizing, WaitClass.READS))
        case Bottleneck.WRITES:
            return sentences("Sessions write data files themselves.", buffers, f"{tune}, or use faster storage.")
        case Bottleneck.COMMITS if waits_for_standby(profile) and sizing.facts.integer("server.missing_standbys"):
            return "Commits wait for a standby that is not connected. Start it, or correct synchronous_standby_names."
        case Bottleneck.COMMITS if waits_for_standby(profile):
            return (
                "Check the standby's network and disk in pg_stat_replication. A quorum in synchronous_standby_names, "
                "or a lower synchronous_commit where the application allows it, would stop commits from waiting for it."
            )
        case Bottleneck.COMMITS:
            return sentences(
                _less_wal(sizing),
                "Commit less often, or put the WAL on faster storage.",
                timing_suggestion(sizing, WaitClass.COMMITS),
            )
        case Bottleneck.CONTENTION:
            event = profile.main_event(WaitClass.CONTENTION)
            return (
                f"Sessions contend for {event or 'internal locks'}. Allow fewer to run at once, with a pooler. {tune}."
            )
        case Bottleneck.SPILLS:
            general = "Give these sorts and hashes more work_mem, as the working memory finding says."
            return f"{planned_step(sizing) or general} {tune}."
        case Bottleneck.POOLER | Bottleneck.CONNECTIONS:
            return _pooling_step(sizing)
    return f"The time is spent outside PostgreSQL's own work, as in waiting for clients or sleeping. {tune}."


def _sleeping_holder(profile: LoadProfile) -> str:
    if profile.main_event(WaitClass.OTHER) != "Timeout:PgSleep" or profile.sessions(WaitClass.OTHER) < FEWEST_WAITING:
        return ""
    return "Sessions also wait in pg_sleep: check whether they hold the lock meanwhile."


def _less_wal(sizing: Sizing) -> str:
    changes = [change for change in checkpoints.CHECK.changes(sizing) if change.finding == checkpoints.CODE]
    return f"Write less WAL: set {set_to(changes)}, as in the plan." if changes else ""


def _pooling_step(sizing: Sizing) -> str:
    if not (pooler := planned_pooler(sizing)):
        return "The connection pooling finding gives the cause and the next step."
    if pooler.existing:
        return f"Change PgBouncer as in the plan: {pooler.outline}."
    return f"Put PgBouncer in front of the server, as in the plan: {pooler.outline}."


def _queries_to_tune(profile: LoadProfile, wait_class: WaitClass | None) -> str:
    def share(consumer: Consumer) -> float:
        return consumer.shares.get(wait_class, 0) if wait_class else 0

    query, client = (max(each, key=share, default=None) for each in (profile.queries, profile.clients))
    if query and share(query):
        return f"Tune query id “{query.query_id}” of {query.client.label}, {percent(query.share)} of database time"
    if client and share(client):
        return f"Find the costliest queries of {client.client.label} with pg_stat_statements"
    return "Find the queries that take the most time, with pg_stat_statements"
