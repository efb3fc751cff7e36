"""How much time the workload spends in the database, and how much of that in reading pages."""

from pgcaliper.interpret.diagnosis.shares import mean_active, sessions_sampled, time_shares, with_exact_reads
from pgcaliper.interpret.observation.window import Window, share
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.diagnosis import Share
from pgcaliper.model.facts import Fact, inferred, measured, unknown
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit, counted

LONG_STATEMENTS = 0.1
"""The server counts a statement's time when it ends, so with this many long ones running the samples know better."""
LEAST_COUNTED_SHARE = 0.5
"""Of the sampled time. A counter that shows less is missing statements that have not ended, such as blocked ones."""
UNCOUNTED_SHARE = 0.1
NOTABLE_SHARE = 0.1
FEWEST_SESSIONS_SAMPLED = 20
"""Over all samples together. With fewer, a share of them is noise."""
STALLED_SHARE = 0.9
STALLED_SECONDS = 10
"""Of lock waits, for each transaction that ended."""
LEAST_DATABASE_TIME = 0.005
"""Seconds a second. Below that, the monitoring itself is much of it."""


def time_facts(window: Window, transactions_per_second: float | None) -> dict[str, Fact]:
    time = _database_time(window)
    facts = {"workload.database_time": time}
    if not isinstance(time.value, int | float) or time.value < LEAST_DATABASE_TIME:
        too_little = unknown("too little ran to tell; observe at a busy time") if time.value is not None else time
        return facts | {"workload.transaction_time": too_little, "workload.read_time_share": too_little}
    each = share(time.value, transactions_per_second)
    why_not = "transactions were not counted" if transactions_per_second is None else "no transaction ended"
    if stalled(window):
        each, why_not = None, "the sessions were blocked, and hardly any transaction ended"
    facts |= window.fact("workload.transaction_time", each, Unit.SECONDS, why_not)
    return facts | {"workload.read_time_share": _read_share(window)}


def stalled(window: Window) -> bool:
    """Whether nearly all sessions waited for locks, and so few transactions ended that no mean over them holds."""
    active, blocked = mean_active(window) or 0, window.mean(Series.WAIT_LOCK) or 0
    ended = window.mean(Series.COMMITS, Series.ROLLBACKS)
    return ended is not None and blocked >= max(STALLED_SHARE * active, 1) and ended * STALLED_SECONDS < blocked


def why_no_states(window: Window) -> str:
    """A role that may not see the sessions' states can still count them."""
    return window.why_missing("this role cannot see other roles' sessions; grant pg_monitor", Series.CONNECTIONS)


def counters_are_current(window: Window) -> bool:
    """Counters move when a statement ends, so they miss what long or blocked statements are doing."""
    return (window.mean(Series.LONG_STATEMENTS) or 0) < LONG_STATEMENTS and not _far_below_the_samples(window)


def transactions_go_uncounted(window: Window) -> bool:
    """From version 15, a session that touches no table does not hand in its statistics until it ends."""
    active, short = window.mean(Series.ACTIVE) or 0, window.mean(Series.SHORT_STATEMENTS) or 0
    return short > active / 2 and _far_below_the_samples(window, UNCOUNTED_SHARE)


def _far_below_the_samples(window: Window, least: float = LEAST_COUNTED_SHARE) -> bool:
    counted_time, sampled = window.mean(Series.DATABASE_TIME), window.mean(Series.ACTIVE)
    if counted_time is None or sampled is None or (window.total(Series.ACTIVE) or 0) < FEWEST_SESSIONS_SAMPLED:
        return False
    return counted_time < least * sampled


def divided_time(window: Window) -> dict[WaitClass, Share]:
    """Reads have their counted share, unless enough samples contradict it."""
    shares, exact = time_shares(window), counted_read_share(window)
    if exact is None or not (sampled := shares.get(WaitClass.READS)):
        return shares
    contradicted = sessions_sampled(window) >= FEWEST_SESSIONS_SAMPLED and not sampled.low <= exact <= sampled.high
    return shares if contradicted else with_exact_reads(shares, exact)


def _database_time(window: Window) -> Fact:
    counted_time, sampled = window.mean(Series.DATABASE_TIME), mean_active(window)
    if counted_time is not None and counters_are_current(window):
        return measured(round(counted_time, 4), f"active_time in pg_stat_database, {window.source}")
    if sampled is None:
        return unknown(why_no_states(window))
    return inferred(round(sampled, 4), f"the mean of the active sessions, {window.source}")


def _read_share(window: Window) -> Fact:
    """A counter over a counter, or samples over samples. The two never mix, as they cover different work."""
    exact, sampled, seen = (
        counted_read_share(window),
        divided_time(window).get(WaitClass.READS),
        sessions_sampled(window),
    )
    if sampled and sampled.value != exact and seen >= FEWEST_SESSIONS_SAMPLED:
        evidence = f"{sampled.with_interval} of {counted(round(seen), 'sampled session')} waited for a read"
        return inferred(sampled.value, f"sampled wait events, {window.source}", evidence)
    if exact is None:
        return unknown("too few active sessions were sampled; observe for longer, with pg_monitor")
    return measured(exact, f"blk_read_time, {window.source}")


def counted_read_share(window: Window) -> float | None:
    read_time, counted_time = window.mean(Series.READ_TIME), window.mean(Series.DATABASE_TIME)
    if read_time is None or not counted_time or read_time > counted_time or not counters_are_current(window):
        return None
    # Parallel workers and autovacuum add to blk_read_time, but not to active_time.
    workers, maintenance = (window.total(name) or 0 for name in (Series.PARALLEL_WORKERS, Series.MAINTENANCE_WAIT_READ))
    if workers > NOTABLE_SHARE * (window.total(Series.ACTIVE) or 0):
        return None
    if maintenance > max(NOTABLE_SHARE * (window.total(Series.WAIT_READ) or 0), 1):
        return None
    return round(read_time / counted_time, 4)
