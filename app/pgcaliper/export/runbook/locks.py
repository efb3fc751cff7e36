"""The SQL for a bottleneck in locks. It is no stage of the plan, as it holds only while the block lasts."""

from pgcaliper.export.runbook.sql_scripts import escaped_name
from pgcaliper.model.activity import Blocker, Client, quoted
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.diagnosis import Bottleneck
from pgcaliper.model.findings import CheckCode
from pgcaliper.model.runbook import Step

_BLOCKING = """pid IN (SELECT unnest(pg_blocking_pids(pid))
              FROM pg_stat_activity WHERE wait_event_type = 'Lock')"""
_LIST_BLOCKERS = Step(
    "List the sessions that block others now, and wait for no lock themselves.",
    f"""SELECT pid, usename, application_name, state, now() - xact_start AS age
FROM pg_stat_activity
WHERE wait_event_type IS DISTINCT FROM 'Lock'
  AND {_BLOCKING};""",
    "sql",
)
_LIST_PREPARED = Step(
    "List the prepared transactions.", "SELECT gid, prepared, owner, database FROM pg_prepared_xacts;", "sql"
)


def lock_steps(assessment: Assessment) -> tuple[Step, ...]:
    """Empty unless locks are a bottleneck, and that finding stands."""
    diagnosis, facts = assessment.advice.diagnosis if assessment.advice else None, assessment.facts
    stands = any(each.code == CheckCode.BOTTLENECK and not assessment.dismissed(each) for each in assessment.findings)
    if not (diagnosis and stands and Bottleneck.LOCKS in (diagnosis.bottleneck, diagnosis.second)):
        return ()
    blocker = next(iter(facts.profile.blockers if facts.profile else facts.long_blockers), None)
    if not blocker or not blocker.blocks_for_long or blocker.state == "autovacuum":
        return (_LIST_BLOCKERS,)
    if blocker.state == "prepared transaction":
        return (_LIST_PREPARED,)
    steps = [_LIST_BLOCKERS]
    if blocker.queued_behind and not blocker.ended_at:
        steps.append(_cancel_request(blocker, blocker.queued_behind))
    if blocker.idle_in_transaction and (blocker.ended_at or blocker.queued_behind):
        # Once the request that waited for it is cancelled, the transaction blocks nobody, but is still open.
        steps.append(end_idle_transaction(blocker.pid, blocker.client, blocker.seconds))
    elif not blocker.ended_at:
        steps.append(_terminate(blocker))
    if blocker.idle_in_transaction:
        steps.append(_idle_timeout(blocker.client.role))
    return tuple(steps)


def end_idle_transaction(pid: int, client: Client, seconds: float) -> Step:
    role = escaped_name(client.role, "'")
    return Step(
        f"End pid {pid}, as a superuser or a member of pg_signal_backend. Its uncommitted work is lost. This does "
        "nothing unless it is still idle in a transaction that old.",
        f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = {pid} AND usename = {role} AND state = 'idle in transaction'
  AND xact_start <= now() - interval '{int(seconds)} seconds';""",
        "sql",
    )


def _cancel_request(blocker: Blocker, waiting: Client) -> Step:
    return Step(
        f"Cancel the statement of {waiting.label} that the others queue behind. It must then be run again, "
        f"once pid {blocker.pid} has ended its transaction. The next step alone frees the queue too.",
        f"""SELECT pg_cancel_backend(pid) FROM pg_stat_activity
WHERE wait_event = 'relation' AND {blocker.pid} = ANY (pg_blocking_pids(pid))
  AND {_BLOCKING};""",
        "sql",
    )


def _terminate(blocker: Blocker) -> Step:
    """A pid is reused, so the statement checks that it still names a blocker like the one seen."""
    role = escaped_name(blocker.client.role, "'")
    age = f"\n  AND xact_start <= now() - interval '{int(blocker.seconds)} seconds'" if blocker.seconds >= 1 else ""
    return Step(
        f"End pid {blocker.pid}, as a superuser or a member of pg_signal_backend. Its uncommitted work is lost. "
        "This does nothing if it no longer blocks a session.",
        f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = {blocker.pid} AND usename = {role}{age}
  AND {_BLOCKING};""",
        "sql",
    )


def _idle_timeout(role: str) -> Step:
    name = escaped_name(role, '"')
    return Step(
        f"To prevent it, have the server end new sessions of role {quoted(role)} that stay idle in a transaction. "
        "First confirm that no application needs to. ALTER ROLE … RESET takes it back.",
        f"ALTER ROLE {name} SET idle_in_transaction_session_timeout = '1min';",
        "sql",
    )
