"""Who wrote the temporary files and the WAL."""

from typing import Literal

from msgspec import Struct

from pgcaliper.model.activity import Client

Counter = Literal["statement-spills", "statement-wal", "temporary-files", "backend-wal"]
Source = Literal["pg_stat_statements", "pg_ls_tmpdir", "wait events", "backend statistics"]


class Written(Struct, frozen=True, array_like=True):
    """The bytes that one client wrote in one query."""

    client: Client
    query_id: str
    size: int
    largest: int = 0
    """Of spills, the most that one execution was seen to write."""


class WrittenInterval(Struct, frozen=True, omit_defaults=True):
    """What one counter gained in part of an observation, in seconds since the epoch."""

    counter: Counter
    start: float
    end: float
    rows: tuple[Written, ...] = ()


class Writer(Struct, frozen=True):
    client: Client
    query_id: str
    size: int
    share: float
    """Of all that the server wrote."""


class Writers(Struct, frozen=True):
    """Of temporary files or of WAL, in one time range."""

    total: int = 0
    """The bytes that the server counted."""
    source: Source | None = None
    """None if nothing could be attributed."""
    writers: tuple[Writer, ...] = ()
    """The largest first."""

    @property
    def estimated(self) -> bool:
        return self.source in ("pg_ls_tmpdir", "wait events")

    @property
    def unattributed(self) -> float:
        """The share that no listed writer accounts for."""
        return round(max(1 - sum(each.share for each in self.writers), 0), 4) if self.total or self.writers else 0


class SpillingRole(Struct, frozen=True):
    role: str
    share: float
    """Of all spills."""
    spill_size: int
    """The bytes of one execution. Most of the role's spills are no larger. Zero if none was measured."""
    processes: int
    """The most sessions and parallel workers that it had active at once. Zero if it was never seen logged in."""


class SpillSize(Struct, frozen=True):
    """Of one query of one role."""

    role: str
    size: int
    """The most bytes that one execution was seen to write."""
    share: float
    """Of all spills."""
