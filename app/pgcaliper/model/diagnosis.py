"""Where database time goes, who spends it, what happened when, and the verdict on it."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from pgcaliper.model.activity import Blocker, Client, Connections, WaitClass
from pgcaliper.model.checkpoints import CheckpointPattern, CheckpointSpike
from pgcaliper.model.logs import LogKind
from pgcaliper.model.pooler import PoolName
from pgcaliper.model.writers import SpillingRole, SpillSize, Writer, Writers


class Share(Struct, frozen=True):
    """Of database time, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def with_interval(self) -> str:
        if round(100 * self.low) == round(100 * self.high):
            return f"{self.value:.0%}"
        return f"{self.value:.0%} ({100 * self.low:.0f}–{self.high:.0%})"


class Consumer(Struct, frozen=True):
    """A client, or one query of a client, with its shares of all database time."""

    client: Client
    shares: dict[WaitClass, float]
    query_id: str = ""

    @property
    def share(self) -> float:
        return sum(self.shares.values())

    @property
    def main_class(self) -> WaitClass:
        return max(self.shares, key=self.shares.__getitem__)


class WaitEvent(Struct, frozen=True):
    name: str
    wait_class: WaitClass
    share: float


EventKind = Literal["peak", "connection-limit", "connection-peak", "blocking", "pool-queue", "batch", "spills",
                    "checkpoints", "checkpoint-spike", "restart", "logged", "gap", "reset", "failover"]  # fmt: skip


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened in the observed period or in a log. Times are in seconds since the epoch."""

    kind: EventKind
    start: float
    end: float
    size: float = 0
    """Sessions, connections or clients at the peak; bytes in all for spills; the count of checkpoints."""
    connections: int = 0
    most_connections: Connections | None = None
    most_time: Consumer | None = None
    blocker: Blocker | None = None
    most_spilled: Writer | None = None
    spike: CheckpointSpike | None = None
    logged: LogKind | None = None
    """For an event from the logs, whose size is the number of messages."""


class PoolDemand(Struct, frozen=True):
    name: PoolName
    demand: float
    """The mean number of server connections that its clients used or waited for."""


class LoadProfile(Struct, frozen=True, kw_only=True):
    """Of the time range that the advice rests on. The timeline and the checkpoints cover the whole observation."""

    active_sessions: float | None = None
    """The mean. None if the sessions' states were hidden or not observed."""
    open_transactions: float | None = None
    connections: float | None = None
    """Means, like the active sessions."""
    pools: tuple[PoolDemand, ...] = ()
    snapshots: int = 0
    """Of pg_stat_activity."""
    shares: dict[WaitClass, Share] = {}
    """Empty if no session was seen active. A class that the source cannot tell apart is absent."""
    wait_events: tuple[WaitEvent, ...] = ()
    clients: tuple[Consumer, ...] = ()
    queries: tuple[Consumer, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    """These four are ordered with the largest first."""
    pooler_queue: float | None = None
    """The mean number of clients waiting at the pooler. Their time is not database time."""
    at_connection_limit: float = 0
    """The share of the time in which new connections would have been refused."""
    most_connections: Connections | None = None
    timeline: tuple[Event, ...] = ()
    spills: Writers = Writers()
    wal: Writers = Writers()
    spilling_roles: tuple[SpillingRole, ...] = ()
    """The largest first."""
    spill_sizes: tuple[SpillSize, ...] = ()
    checkpoints: CheckpointPattern | None = None

    def share(self, wait_class: WaitClass) -> float:
        return self.shares[wait_class].value if wait_class in self.shares else 0

    def sessions(self, wait_class: WaitClass) -> float:
        """The mean number in that class."""
        return self.share(wait_class) * (self.active_sessions or 0)

    @property
    def undivided_sessions(self) -> float:
        """The mean number that may have been running or waiting, where the source has no wait events."""
        return 0 if WaitClass.CPU in self.shares else self.sessions(WaitClass.OTHER)

    @property
    def long_blocker(self) -> Blocker | None:
        """The worst of those that do more than take their turn at a lock."""
        return next((each for each in self.blockers if each.blocks_for_long), None)

    def most_sessions_in(self, *classes: WaitClass) -> float:
        """The upper bound of that mean. What no snapshot saw may still have filled three of them."""
        upper = sum(self.shares[each].high for each in classes if self.share(each))
        return max(upper * (self.active_sessions or 0), 3 / max(self.snapshots, 1))

    def main_event(self, wait_class: WaitClass) -> str:
        return next((event.name for event in self.wait_events if event.wait_class is wait_class), "")


class Bottleneck(StrEnum):
    """A wait class, or something outside database time. The values are printed in the JSON."""

    CPU = "cpu"
    READS = "reads"
    WRITES = "writes"
    COMMITS = "commits"
    LOCKS = "locks"
    CONTENTION = "contention"
    SPILLS = "spills"
    OTHER = "other"
    POOLER = "pooler"
    CONNECTIONS = "connections"
    NONE = "none"
    UNKNOWN = "unknown"

    @property
    def wait_class(self) -> WaitClass | None:
        return next((each for each in WaitClass if each.value == self.value), None)


class Diagnosis(Struct, frozen=True, kw_only=True):
    bottleneck: Bottleneck
    second: Bottleneck | None = None
    """Another cause that matters nearly as much."""
    stalled: bool = False
    """Nearly every active session is blocked, or new ones are refused."""
    remedies: tuple[str, ...] = ()
    """The codes of the checks whose changes can relieve it."""

    @property
    def found(self) -> bool:
        return self.bottleneck not in (Bottleneck.NONE, Bottleneck.UNKNOWN)
