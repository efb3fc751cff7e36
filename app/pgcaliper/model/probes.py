"""Short runs of load against the assessed server."""

from datetime import datetime

from msgspec import Struct

from pgcaliper.model.units import Unit
from pgcaliper.model.vocabulary import TERMS

SCRATCH_PREFIX = "pgcaliper_scratch_"
SCRATCH_PATTERN = SCRATCH_PREFIX + "[0-9a-f]{12}"
"""The marker: only a database with such a name is ever dropped."""

OWN_SCRIPT_HEADING = "-- Own script"
"""The first line of the user's script in the journal, by which a redacted copy knows to withhold it."""

NETWORK_BOUND_MS = 0.5
"""From this round trip on, a cached read spends most of its time on the wire."""


def figure(key: str, value: float, unit: Unit) -> dict[str, float]:
    """An entry of `ProbeResult.figures` for a `value` that is in `unit`, converted to the unit that `key` declares."""
    return {key: unit.convert(value, TERMS[key].unit)}


class Tick(Struct, frozen=True):
    """One progress line of a running pgbench."""

    label: str
    time: float
    """Seconds since the epoch."""
    tps: float
    latency_ms: float | None


class RampPoint(Struct, frozen=True):
    clients: int
    tps: float
    latency_ms: float | None = None


class ProbeResult(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    summary: str
    """The result in one sentence."""
    finished_at: datetime
    where: str
    """`server` when the load came from the server's own host, else `client`."""
    indicative: bool
    seconds: float
    """The length of one run."""
    clients: int | None = None
    runs: tuple[float, ...] = ()
    """One value per repeat, in `unit`."""
    unit: str = "TPS"
    tps: float | None = None
    latency_ms: dict[str, float] = {}
    """By `p50`, `p95` and `p99`."""
    figures: dict[str, float] = {}
    """Whatever else it measured, by the key of the fact that it yields."""
    curve: tuple[RampPoint, ...] = ()
    round_trip_ms: float | None = None
    scale: int | None = None
    pgbench_version: str = ""
    read_span: int | None = None
    """The bytes over which random reads were spread. A small span may have been served from a cache."""


class SkippedProbe(Struct, frozen=True):
    name: str
    title: str
    reason: str
