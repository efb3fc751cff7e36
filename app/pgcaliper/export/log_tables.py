"""What the logs reported, for the window, the report and the terminal."""

from datetime import UTC, datetime

from pgcaliper.export.document import Column, Table
from pgcaliper.model.diagnosis import Event
from pgcaliper.model.logs import LogEvidence, LogKind, Messages
from pgcaliper.model.units import counted, human_duration, human_number, human_size

IN_THE_LOGS = "In the logs"
# In the singular and the plural. The kinds that are left out only add detail to these, or are routine.
_EVENTS = {
    LogKind.OOM_KILL: ("PostgreSQL process killed by the OOM killer", "PostgreSQL processes killed by the OOM killer"),
    LogKind.OOM_REPORT: ("report of an OOM kill", "reports of an OOM kill"),
    LogKind.OTHER_OOM_KILL: ("other process killed by the OOM killer", "other processes killed by the OOM killer"),
    LogKind.SIGKILL: ("process killed by signal 9", "processes killed by signal 9"),
    LogKind.BUS_ERROR: ("bus error", "bus errors"),
    LogKind.BUS_ERROR_EXIT: ("exit after a bus error", "exits after a bus error"),
    LogKind.CRASH: ("process crashed", "processes crashed"),
    LogKind.OUT_OF_MEMORY: ("out of memory error", "out of memory errors"),
    LogKind.SEGMENT_REFUSED: ("start failed for lack of shared memory", "starts failed for lack of shared memory"),
    LogKind.DEV_SHM_FULL: ("failure to resize shared memory", "failures to resize shared memory"),
    LogKind.OUT_OF_SHARED_MEMORY: ("failure on a full lock table", "failures on a full lock table"),
    LogKind.REFUSED: ("connection refused at max_connections", "connections refused at max_connections"),
    LogKind.LOGIN_LIMIT: ("login refused at a CONNECTION LIMIT", "logins refused at a CONNECTION LIMIT"),
    LogKind.FREQUENT_CHECKPOINT: ("warning of frequent checkpoints", "warnings of frequent checkpoints"),
    LogKind.FORCED_CHECKPOINT: ("checkpoint forced by WAL", "checkpoints forced by WAL"),
    LogKind.TEMPORARY_FILE: ("temporary file", "temporary files"),
    LogKind.TEMPORARY_FILE_LIMIT: ("statement cancelled at temp_file_limit", "statements cancelled at temp_file_limit"),
    LogKind.LOCK_WAIT: ("long wait for a lock", "long waits for a lock"),
    LogKind.LOCK_TIMEOUT: ("lock timeout", "lock timeouts"),
    LogKind.DEADLOCK: ("deadlock", "deadlocks"),
    LogKind.DISK_FULL: ("write failed on a full disk", "writes failed on a full disk"),
    LogKind.WRAPAROUND: ("warning of wraparound", "warnings of wraparound"),
    LogKind.STANDBY_SETTING_TOO_LOW: ("stop of a standby's recovery", "stops of a standby's recovery"),
    LogKind.READY: ("start of PostgreSQL", "starts of PostgreSQL"),
    LogKind.POOLER_REFUSED: ("client refused by the pooler", "clients refused by the pooler"),
    LogKind.POOLER_TIMEOUT: ("client timed out at the pooler", "clients timed out at the pooler"),
    LogKind.SESSION_POOL_FULL: ("client refused by a full session pool", "clients refused by a full session pool"),
    LogKind.POOLER_FILES: ("client refused for lack of open files", "clients refused for lack of open files"),
    LogKind.APPLICATION_POOL_TIMEOUT: ("timeout in an application's pool", "timeouts in an application's pool"),
}
_ROUTINE = {
    LogKind.CONNECTION: ("new connection", "new connections"),
    LogKind.CONNECTION_ATTEMPT: ("connection attempt", "connection attempts"),
    LogKind.DISCONNECTION: ("session ended", "sessions ended"),
    LogKind.CHECKPOINT: ("checkpoint completed", "checkpoints completed"),
    LogKind.LOCK_ACQUIRED: ("lock acquired after a long wait", "locks acquired after a long wait"),
    LogKind.POOLER_WAIT: ("line of PgBouncer's statistics", "lines of PgBouncer's statistics"),
}
_WORDS = _EVENTS | _ROUTINE
_NOTABLE_CHURN = 20
"""New connections a second."""


def logged_events(logs: LogEvidence) -> list[Event]:
    """For the timeline."""
    churn = logs.current(LogKind.CONNECTION, LogKind.CONNECTION_ATTEMPT, LogKind.DISCONNECTION)
    return [
        Event(kind="logged", logged=messages.kind, start=episode.start, end=episode.end, size=episode.count)
        for messages in logs.messages
        if messages.kind in _EVENTS or (messages is churn and (messages.peak_rate or 0) >= _NOTABLE_CHURN)
        for episode in messages.episodes
    ]


def logged_text(kind: LogKind, count: int) -> str:
    return counted(count, *_WORDS[kind])


def log_table(logs: LogEvidence) -> Table:
    def when(time: float | None) -> str:
        return "–" if time is None else f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"

    rows = tuple(
        (logged_text(each.kind, each.count), when(each.last), _detail(each, outdated=each.kind in logs.outdated))
        for each in logs.messages
        if each.kind in _WORDS
    )
    last = "Last" if logs.zone_assumed else "Last (UTC)"
    return Table((Column("What", 42, "name"), Column(last, 24), Column("Detail", 34)), rows)


def _detail(messages: Messages, *, outdated: bool) -> str:
    if outdated:
        return "Past: the advice does not use it"
    if messages.kind in (LogKind.CONNECTION, LogKind.CONNECTION_ATTEMPT) and messages.peak_rate:
        return f"Up to {human_number(messages.peak_rate)} a second"
    if not messages.largest or not messages.mean:
        return "–"
    size, longest, mean = human_size(messages.largest), human_duration(messages.largest), human_duration(messages.mean)
    return {
        LogKind.OOM_KILL: f"Up to {size} of private memory",
        LogKind.DEV_SHM_FULL: f"Up to {size}",
        LogKind.TEMPORARY_FILE: f"Up to {size}, {human_size(messages.mean * messages.count)} in all",
        LogKind.CHECKPOINT: f"Up to {size} of WAL a second",
        LogKind.FREQUENT_CHECKPOINT: f"{mean} apart on average",
        LogKind.DISCONNECTION: f"{mean} long on average",
    }.get(messages.kind, f"Waits of up to {longest}")
