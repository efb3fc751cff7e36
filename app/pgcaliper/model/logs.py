"""What logs reported: counts, times and amounts for each kind of message. None of their text is kept."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

MOST_EPISODES = 3


class LogKind(StrEnum):
    """The values are stored in assessments and printed in the JSON. resources/logs/ has the messages of each."""

    OOM_KILL = "oom-kill"
    """The kernel killed one of PostgreSQL's processes. The amount is its private memory."""
    OOM_REPORT = "oom-report"
    """A report that names no victim, as from Kubernetes, systemd or a managed service."""
    OTHER_OOM_KILL = "other-oom-kill"
    CGROUP_LIMIT = "cgroup-limit"
    """The amount is the memory limit of the cgroup in which the kernel killed a process."""
    SIGKILL = "sigkill"
    BUS_ERROR = "bus-error"
    BUS_ERROR_EXIT = "bus-error-exit"
    CRASH = "crash"
    OUT_OF_MEMORY = "out-of-memory"
    SEGMENT_REFUSED = "segment-refused"
    SEGMENT_SIZE = "segment-size"
    DEV_SHM_FULL = "dev-shm-full"
    OUT_OF_SHARED_MEMORY = "out-of-shared-memory"
    LOCK_TABLE_HINT = "lock-table-hint"
    PREDICATE_LOCK_HINT = "predicate-lock-hint"
    REFUSED = "refused"
    LOGIN_LIMIT = "login-limit"
    CONNECTION = "connection"
    CONNECTION_ATTEMPT = "connection-attempt"
    DISCONNECTION = "disconnection"
    """The amount is the length of the session."""
    FREQUENT_CHECKPOINT = "frequent-checkpoint"
    """The amount is the time since the previous checkpoint."""
    FORCED_CHECKPOINT = "forced-checkpoint"
    CHECKPOINT = "checkpoint"
    """The amount is the rate of WAL since the previous checkpoint."""
    WAL_SIZE_CHANGED = "wal-size-changed"
    TEMPORARY_FILE = "temporary-file"
    TEMPORARY_FILE_LIMIT = "temporary-file-limit"
    LOCK_WAIT = "lock-wait"
    LOCK_ACQUIRED = "lock-acquired"
    LOCK_TIMEOUT = "lock-timeout"
    DEADLOCK = "deadlock"
    DISK_FULL = "disk-full"
    WRAPAROUND = "wraparound"
    STANDBY_SETTING_TOO_LOW = "standby-setting-too-low"
    BUILD = "build"
    READY = "ready"
    POOLER_REFUSED = "pooler-refused"
    POOLER_TIMEOUT = "pooler-timeout"
    SESSION_POOL_FULL = "session-pool-full"
    """Supavisor refuses a client where PgBouncer would queue it."""
    POOLER_FILES = "pooler-files"
    POOLER_WAIT = "pooler-wait"
    """The amount is the wait in one of PgBouncer's lines of statistics."""
    APPLICATION_POOL_TIMEOUT = "application-pool-timeout"


class LogFormat(StrEnum):
    POSTGRES = "postgres"
    CSV = "csvlog"
    JSON = "jsonlog"
    PGBOUNCER = "pgbouncer"
    KERNEL = "kernel"
    BARE = "bare"

    @property
    def label(self) -> str:
        return {
            LogFormat.POSTGRES: "PostgreSQL's log",
            LogFormat.CSV: "PostgreSQL's csvlog",
            LogFormat.JSON: "a log in JSON",
            LogFormat.PGBOUNCER: "PgBouncer's log",
            LogFormat.KERNEL: "the system's log",
            LogFormat.BARE: "an error message",
        }[self]


class Episode(Struct, frozen=True):
    """Messages of one kind with no long pause between them. Times are in seconds since the epoch."""

    start: float
    end: float
    count: int
    total: float = 0
    """Of their amounts."""


def largest_episodes(episodes: Iterable[Episode]) -> list[Episode]:
    """Those with the most messages, and of equal ones the latest, in order of time."""
    largest = sorted(episodes, key=lambda each: (each.count, each.start))[-MOST_EPISODES:]
    return sorted(largest, key=lambda each: each.start)


class Messages(Struct, frozen=True, kw_only=True):
    """All the messages of one kind. Amounts are in bytes or seconds."""

    kind: LogKind
    count: int
    first: float | None = None
    last: float | None = None
    """None if no message had a date."""
    mean: float | None = None
    largest: float | None = None
    """None if no message had an amount."""
    peak_rate: float | None = None
    """Messages a second, in the busiest minute."""
    peak_amount_rate: float | None = None
    """Their amounts for each second, in the busiest hour."""
    episodes: tuple[Episode, ...] = ()
    """The few with the most messages, in order of time."""


class Log(Struct, frozen=True, kw_only=True):
    """One file or pasted text."""

    formats: tuple[LogFormat, ...]
    messages: tuple[Messages, ...] = ()
    start: float | None = None
    end: float | None = None
    zone_assumed: bool = False
    """Some times had no time zone, or an ambiguous one, and were taken as UTC."""
    year_assumed: bool = False
    """Some times had no year, and were taken as the most recent such date."""
    version: str = ""
    bits: int | None = None
    """Of the build that it last saw start."""


class LogEvidence(Struct, frozen=True):
    """All of an assessment's logs together."""

    messages: tuple[Messages, ...] = ()
    outdated: tuple[LogKind, ...] = ()
    """Kinds that appear in the timeline, but no longer describe the server."""
    end: float | None = None
    zone_assumed: bool = False

    def current(self, *kinds: LogKind) -> Messages | None:
        """Of the first of these kinds that has any messages which still describe the server."""
        by_kind = {each.kind: each for each in self.messages if each.kind not in self.outdated}
        return next((by_kind[kind] for kind in kinds if kind in by_kind), None)
