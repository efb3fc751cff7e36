"""Which series are drawn together, in the window and in the report."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from pgcaliper.model.activity import WaitClass
from pgcaliper.model.series import Series
from pgcaliper.model.units import Unit

_AXIS_LABELS = {Unit.BYTES: "B", Unit.BYTES_PER_SECOND: "B/s", Unit.PER_SECOND: "per second", Unit.SECONDS: "seconds"}
TPS = "tps"
SUMS: Mapping[str, tuple[Series, ...]] = {TPS: (Series.COMMITS, Series.ROLLBACKS)}
"""Series that are not stored, each with those that add up to it."""


class Panel(Struct, frozen=True):
    """Series that share one chart."""

    title: str
    unit: str
    """As the axis is labelled. Charts scale `B` and `B/s`."""
    series: dict[str, str]
    """Each series' name, with its label."""
    stacked: bool = False
    right: "Panel | None" = None
    """Series in another unit, on a second axis. Only the window draws them."""


def _panel(title: str, labels: Mapping[Series, str], counting: str = "") -> Panel:
    (unit,) = {series.unit for series in labels}
    return Panel(title, counting or _AXIS_LABELS.get(unit, unit.suffix), {name: labels[name] for name in labels})


# fmt: off
POOLER_PANELS = (
    _panel("Pooler: clients", {Series.POOLER_ACTIVE: "Active", Series.POOLER_WAITING: "Waiting"}, "clients"),
    _panel("Pooler: server connections", {Series.POOLER_BUSY: "In use", Series.POOLER_SIZE: "Pool size"},
           "connections"),
    _panel("Pooler: average latency", {Series.POOLER_HOLD: "On the server", Series.POOLER_WAIT: "Waiting"}),
    _panel("Pooler: longest wait", {Series.POOLER_LONGEST_WAIT: "Longest wait"}),
)
"""Shown only where a pooler is read."""
MAIN_PANELS = (
    Panel("Active sessions by wait event", "sessions", {each.series: each.label for each in WaitClass}, stacked=True),
    _panel("Reads", {Series.BUFFER_READS: "Cache misses", Series.DISK_READS: "Host disk reads"}),
    _panel("Hit ratio", {Series.HIT_RATIO: "Hit ratio"}),
    _panel("Connections", {
        Series.CONNECTIONS: "All", Series.IDLE: "Idle", Series.ACTIVE: "Active",
        Series.IDLE_IN_TRANSACTION: "Idle in transaction"}, "connections"),
    _panel("Latency", {Series.TRANSACTION_TIME: "Average latency", Series.DISK_READ_LATENCY: "Host disk read"}),
)
OVERVIEW_PANELS = (
    MAIN_PANELS[0],
    Panel("TPS and latency", "per second", {TPS: "TPS"},
          right=_panel("Latency", {Series.TRANSACTION_TIME: "Average latency"})),
    replace(_panel("Reads and hit ratio", {Series.BUFFER_READS: "Cache misses/s"}), right=MAIN_PANELS[2]),
    _panel("Connections", {
        Series.CONNECTIONS: "All", Series.ACTIVE: "Active", Series.IDLE_IN_TRANSACTION: "Idle in transaction"},
        "connections"),
)
"""The main panels as the window combines them, so that all are in view at once."""
OTHER_PANELS = (
    _panel("Transactions", {Series.COMMITS: "Commits", Series.ROLLBACKS: "Rollbacks"}),
    _panel("Host CPU", {
        Series.CPU_USER: "User", Series.CPU_SYSTEM: "System", Series.CPU_IOWAIT: "I/O wait",
        Series.CPU_STEAL: "Steal"}),
    _panel("Host CPU by process", {Series.CPU_POSTGRES: "PostgreSQL", Series.CPU_OTHERS: "Other processes"}),
    _panel("Temporary files", {Series.TEMP_BYTES: "Written"}),
    _panel("Host memory", {
        Series.MEMORY_USED: "Used", Series.MEMORY_CACHE: "Cache", Series.MEMORY_AVAILABLE: "Available"}),
    _panel("Backend memory", {Series.PAGE_TABLES: "Page tables", Series.PRIVATE_MEMORY: "Private"}),
    _panel("New connections", {Series.OPENED: "Opened"}),
    _panel("WAL", {Series.WAL: "Written"}),
    _panel("Checkpoints", {Series.CHECKPOINTS_TIMED: "Timed", Series.CHECKPOINTS_REQUESTED: "Requested"},
           "checkpoints"),
    _panel("Data size", {Series.DATA_SIZE: "All databases"}),
    _panel("Host page tables", {Series.HOST_PAGE_TABLES: "All processes"}),
    _panel("Replay lag", {Series.REPLAY_LAG: "Behind"}),
    _panel("Host swap", {Series.SWAP_IN: "In", Series.SWAP_OUT: "Out"}),
    _panel("Host disk latency", {Series.DISK_READ_LATENCY: "Read", Series.DISK_WRITE_LATENCY: "Write"}),
    _panel("Disk reads", {Series.DISK_READ_BYTES: "Host", Series.POSTGRES_READ_BYTES: "PostgreSQL"}),
    _panel("Disk writes", {Series.DISK_WRITE_BYTES: "Host", Series.POSTGRES_WRITE_BYTES: "PostgreSQL"}),
    _panel("Host disk requests", {Series.DISK_READS: "Reads", Series.DISK_WRITES: "Writes"}),
    _panel("Host disk utilisation", {Series.DISK_BUSY: "Busy"}),
    _panel("Host context switches", {Series.CONTEXT_SWITCHES: "Switches"}),
    _panel("Buffer usage counts", {
        Series.BUFFERS_HOT: "3 to 5", Series.BUFFERS_WARM: "1 or 2", Series.BUFFERS_COLD: "0 or unused"}),
)
HOST_PANELS = tuple(
    panel for panel in OTHER_PANELS if panel.title in ("Host CPU", "Host memory", "Host disk requests")
)
"""The overview of a source that sees only the host."""
# fmt: on
