"""What the sessions were doing, and whose they were. No query text is ever read."""

from enum import StrEnum

from msgspec import Struct

from pgcaliper.model.series import Series

UNDIVIDED = "Running or waiting"
"""The label of the other sessions, where a source has no wait events."""
HOLDERS_IN_TURN = 3
LONGEST_TURN = 30
"""Seconds. An older transaction is a blocker, however many sessions held the lock before it."""
LONG_BLOCK = 5
"""Seconds. A shorter wait at one moment says nothing."""


class WaitClass(StrEnum):
    """The parts of database time. The values are stored and printed in the JSON, so they never change."""

    CPU = "cpu"
    READS = "reads"
    WRITES = "writes"
    COMMITS = "commits"
    LOCKS = "locks"
    CONTENTION = "contention"
    SPILLS = "spills"
    OTHER = "other"

    @property
    def label(self) -> str:
        return {WaitClass.CPU: "CPU", WaitClass.CONTENTION: "Lightweight locks"}.get(self, self.value.title())

    @property
    def series(self) -> Series:
        """The mean number of sessions in this class during a sample."""
        return _SERIES[self]


_SERIES = {
    WaitClass.CPU: Series.WAIT_CPU,
    WaitClass.READS: Series.WAIT_READ,
    WaitClass.WRITES: Series.WAIT_WRITE,
    WaitClass.COMMITS: Series.WAIT_COMMIT,
    WaitClass.LOCKS: Series.WAIT_LOCK,
    WaitClass.CONTENTION: Series.WAIT_LWLOCK,
    WaitClass.SPILLS: Series.WAIT_SPILL,
    WaitClass.OTHER: Series.WAIT_OTHER,
}


def quoted(name: str) -> str:
    """A name inside a sentence. Redaction relies on these quotation marks."""
    return f"“{name}”"


class Client(Struct, frozen=True, order=True, array_like=True):
    """With neither name, it stands for the clients that were too small to keep apart."""

    role: str = ""
    application: str = ""

    @property
    def label(self) -> str:
        if self.role and self.application:
            return f"{quoted(self.application)} (role {quoted(self.role)})"
        if self.role:
            return f"role {quoted(self.role)}"
        return quoted(self.application) if self.application else "other clients"

    @property
    def short_label(self) -> str:
        return quoted(self.application) if self.application else self.label


class Usage(Struct, frozen=True, array_like=True):
    """Database time that one client spent in one query and one wait event."""

    client: Client
    query_id: str
    """Empty where the server computes none."""
    event: str
    """`Type:Event` as in pg_stat_activity, and empty on a CPU."""
    seconds: float


class Connections(Struct, frozen=True, array_like=True):
    client: Client
    count: int


class Blocker(Struct, frozen=True, kw_only=True):
    """The root of a blocking chain: it holds a lock that others want, and waits for none itself."""

    client: Client
    state: str
    pid: int
    blocked: int
    """The sessions that wait for it, directly or behind one another."""
    seconds: float
    """The age of its transaction."""
    longest_wait: float
    """Of those that it blocks, in seconds."""
    event: str
    """What most of them wait for."""
    queued_behind: Client | None = None
    """Whose waiting request for a table lock, such as that of an ALTER TABLE, holds up the others."""
    holders: int = 1
    """Roughly how many sessions of this client were seen in this place. This record is of the worst one."""
    ended_at: float | None = None
    """Roughly when, in seconds since the epoch, if the observation went on with no session blocked for long."""

    @property
    def idle_in_transaction(self) -> bool:
        return self.state.startswith("idle in transaction")

    @property
    def blocks_for_long(self) -> bool:
        """Otherwise sessions only take turns at one lock."""
        # At a hot row, the holder's age includes its own wait in the queue, which grows with the queue.
        if self.holders >= HOLDERS_IN_TURN and 0 < self.seconds < min(self.blocked + 1, LONGEST_TURN):
            return False
        # A session-level advisory lock and a prepared transaction have no age.
        return self.longest_wait >= 1 and (self.seconds >= 1 or self.state in ("idle", "prepared transaction"))


class ActivityInterval(Struct, frozen=True, omit_defaults=True):
    """Part of an observation, in seconds since the epoch. Neighbours that look alike are merged as it grows."""

    start: float
    end: float
    usage: tuple[Usage, ...] = ()
    peak_connections: int = 0
    connections: tuple[Connections, ...] = ()
    """At that peak, the largest first."""
    blockers: tuple[Blocker, ...] = ()
    most_active: tuple[Connections, ...] = ()
    """For each role, the most sessions and parallel workers that one snapshot saw active."""
