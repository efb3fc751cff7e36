"""The series of an observation, each declared once with its unit."""

from collections.abc import Mapping
from enum import StrEnum

from pgcaliper.model.units import Unit


class Series(StrEnum):
    """The values are stored, so they never change. A series that a source does not give is absent, never zero."""

    unit: Unit

    def __new__(cls, name: str, unit: Unit = Unit.NUMBER) -> "Series":
        member = str.__new__(cls, name)
        member._value_, member.unit = name, unit
        return member

    SECONDS = "seconds", Unit.SECONDS
    """The length of the sample."""

    # Sessions, from one snapshot of pg_stat_activity.
    CONNECTIONS = "connections", Unit.COUNT
    OWN_CONNECTIONS = "own_connections", Unit.COUNT
    IDLE = "idle", Unit.COUNT
    IDLE_IN_TRANSACTION = "idle_in_transaction", Unit.COUNT
    ACTIVE = "active", Unit.COUNT
    LONG_STATEMENTS = "long_statements", Unit.COUNT
    SHORT_STATEMENTS = "short_statements", Unit.COUNT
    PARALLEL_WORKERS = "parallel_workers", Unit.COUNT
    MAINTENANCE_WAIT_READ = "maintenance_wait_read", Unit.COUNT
    OWN_WORKING_MEMORY = "own_working_memory", Unit.BYTES
    OWN_WORKING_MEMORY_SESSIONS = "own_working_memory_sessions", Unit.COUNT

    # Active sessions and their parallel workers, as means over the sample's snapshots.
    SNAPSHOTS = "snapshots", Unit.COUNT
    MEAN_ACTIVE = "mean_active", Unit.COUNT
    WAIT_CPU = "wait_cpu", Unit.COUNT
    WAIT_READ = "wait_read", Unit.COUNT
    WAIT_WRITE = "wait_write", Unit.COUNT
    WAIT_COMMIT = "wait_commit", Unit.COUNT
    WAIT_LOCK = "wait_lock", Unit.COUNT
    WAIT_LWLOCK = "wait_lwlock", Unit.COUNT
    WAIT_SPILL = "wait_spill", Unit.COUNT
    WAIT_OTHER = "wait_other", Unit.COUNT
    WAIT_IO = "wait_io", Unit.COUNT
    """Every wait of the type IO, which overlaps the classes above."""

    # The server's cumulative statistics. Reads, hits and buffers are in blocks.
    COMMITS = "commits", Unit.PER_SECOND
    ROLLBACKS = "rollbacks", Unit.PER_SECOND
    TRANSACTION_IDS = "transaction_ids", Unit.PER_SECOND
    OPENED = "opened", Unit.PER_SECOND
    BACKENDS_STARTED = "backends_started", Unit.PER_SECOND
    """Logins, and parallel and autovacuum workers."""
    ROWS_READ = "rows_read", Unit.PER_SECOND
    ROWS_WRITTEN = "rows_written", Unit.PER_SECOND
    DATABASE_TIME = "database_time", Unit.SECONDS_PER_SECOND
    READ_TIME = "read_time", Unit.SECONDS_PER_SECOND
    TRANSACTION_TIME = "transaction_time", Unit.MILLISECONDS
    BUFFER_HITS = "buffer_hits", Unit.PER_SECOND
    BUFFER_READS = "buffer_reads", Unit.PER_SECOND
    RING_READS = "ring_reads", Unit.PER_SECOND
    HIT_RATIO = "hit_ratio", Unit.PERCENT
    BUFFERS_ALLOCATED = "buffers_allocated", Unit.PER_SECOND
    BUFFERS_EVICTED = "buffers_evicted", Unit.PER_SECOND
    BUFFERS_EXTENDED = "buffers_extended", Unit.PER_SECOND
    BUFFERS_HOT = "buffers_hot", Unit.BYTES
    BUFFERS_WARM = "buffers_warm", Unit.BYTES
    BUFFERS_COLD = "buffers_cold", Unit.BYTES
    TEMP_BYTES = "temp_bytes", Unit.BYTES_PER_SECOND
    TEMP_FILES = "temp_files", Unit.PER_SECOND
    WAL = "wal", Unit.BYTES_PER_SECOND
    WAL_RECORDS = "wal_records", Unit.PER_SECOND
    WAL_RECORD_BYTES = "wal_record_bytes", Unit.BYTES_PER_SECOND
    """With their images, and without the padding that `WAL` includes."""
    WAL_IMAGES = "wal_images", Unit.PER_SECOND
    WAL_IMAGE_BYTES = "wal_image_bytes", Unit.BYTES_PER_SECOND
    WAL_FLUSHES = "wal_flushes", Unit.PER_SECOND
    WAL_FLUSH_TIME = "wal_flush_time", Unit.SECONDS_PER_SECOND
    CHECKPOINTS_TIMED = "checkpoints_timed", Unit.COUNT
    CHECKPOINTS_REQUESTED = "checkpoints_requested", Unit.COUNT
    REPLAY_LAG = "replay_lag", Unit.SECONDS
    REPLAY_BACKLOG = "replay_backlog", Unit.BYTES
    DATA_SIZE = "data_size", Unit.BYTES

    # The host.
    CPU_USER = "cpu_user", Unit.PERCENT
    CPU_SYSTEM = "cpu_system", Unit.PERCENT
    CPU_IOWAIT = "cpu_iowait", Unit.PERCENT
    CPU_STEAL = "cpu_steal", Unit.PERCENT
    CONTEXT_SWITCHES = "context_switches", Unit.PER_SECOND
    MEMORY_USED = "memory_used", Unit.BYTES
    MEMORY_CACHE = "memory_cache", Unit.BYTES
    MEMORY_AVAILABLE = "memory_available", Unit.BYTES
    MEMORY_STALL = "memory_stall", Unit.SHARE
    OOM_KILLS = "oom_kills", Unit.COUNT
    SWAP_IN = "swap_in", Unit.BYTES_PER_SECOND
    SWAP_OUT = "swap_out", Unit.BYTES_PER_SECOND
    DISK_READS = "disk_reads", Unit.PER_SECOND
    DISK_READ_BYTES = "disk_read_bytes", Unit.BYTES_PER_SECOND
    DISK_WRITES = "disk_writes", Unit.PER_SECOND
    DISK_WRITE_BYTES = "disk_write_bytes", Unit.BYTES_PER_SECOND
    DISK_BUSY = "disk_busy", Unit.PERCENT
    """The time with a request in flight, on the busiest of the data's devices."""
    DISK_READ_LATENCY = "disk_read_latency", Unit.MILLISECONDS
    DISK_WRITE_LATENCY = "disk_write_latency", Unit.MILLISECONDS
    HOST_PAGE_TABLES = "host_page_tables", Unit.BYTES

    # This cluster's processes.
    PAGE_TABLES = "page_tables", Unit.BYTES
    PAGE_TABLE_CHANGE = "page_table_change", Unit.BYTES
    PRIVATE_MEMORY = "private_memory", Unit.BYTES
    BACKENDS_MEASURED = "backends_measured", Unit.COUNT
    CPU_POSTGRES = "cpu_postgres", Unit.PERCENT
    CPU_OTHERS = "cpu_others", Unit.PERCENT
    """The rest of the host's user and system time."""
    POSTGRES_READ_BYTES = "postgres_read_bytes", Unit.BYTES_PER_SECOND
    POSTGRES_WRITE_BYTES = "postgres_write_bytes", Unit.BYTES_PER_SECOND
    PAGE_FAULTS = "page_faults", Unit.PER_SECOND
    """Minor ones, on shared and private memory alike."""

    # The pooler as a whole.
    POOLER_ACTIVE = "pooler_active", Unit.COUNT
    POOLER_WAITING = "pooler_waiting", Unit.COUNT
    POOLER_BUSY = "pooler_busy", Unit.COUNT
    POOLER_SIZE = "pooler_size", Unit.COUNT
    POOLER_TRANSACTIONS = "pooler_transactions", Unit.PER_SECOND
    POOLER_HOLD = "pooler_hold", Unit.MILLISECONDS
    POOLER_WAIT = "pooler_wait", Unit.MILLISECONDS
    POOLER_LONGEST_WAIT = "pooler_longest_wait", Unit.MILLISECONDS


class PoolSeries(StrEnum):
    """One of each for every pool that does work. Times are in seconds; `HELD` and `WAITED` in seconds a second."""

    CLIENTS = "clients"
    WAITING = "waiting"
    BUSY = "busy"
    LONGEST_WAIT = "longest_wait"
    RATE = "rate"
    HELD = "held"
    WAITED = "waited"

    def of(self, pool_number: int) -> str:
        """By number, because a series' name is not redacted."""
        return f"pool_{pool_number}_{self}"


_BY_NAME = {series.value: series for series in Series}


def from_unit(unit: Unit, values: Mapping[Series, float]) -> dict[Series, float]:
    """Values that are in `unit`, each converted to the unit of its series."""
    return {series: unit.convert(value, series.unit) for series, value in values.items()}


def declared(values: Mapping[str, float]) -> dict[Series, float]:
    """The values whose names are series. A query names its columns after them."""
    return {_BY_NAME[name]: value for name, value in values.items() if name in _BY_NAME}
