"""What an observed window says about the workload."""

from functools import partial

from pgcaliper.interpret.diagnosis.shares import mean_active
from pgcaliper.interpret.observation.database_time import time_facts, transactions_go_uncounted, why_no_states
from pgcaliper.interpret.observation.peaks import connection_facts, page_table_facts
from pgcaliper.interpret.observation.trouble import trouble_facts
from pgcaliper.interpret.observation.window import SERIES_MISSING, Window, share
from pgcaliper.interpret.observation.write_path import write_path_facts
from pgcaliper.interpret.workload_kind import Rates, classify
from pgcaliper.model.facts import Fact, Facts, Origin, inferred, measured, quantity, unknown
from pgcaliper.model.observation import Observation
from pgcaliper.model.series import Series
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import DAY, Unit

FEWEST_BLOCKS = 20
"""A second. Below that, a hit ratio describes the monitoring rather than the workload."""
FEWEST_TIMED_READS = 200
LARGEST_SMALL_READ = 64 * 1024
"""Larger requests are a scan's, which even a spinning disk serves quickly."""
LEAST_COUNTED_OF_POOLED = 0.8
"""A server that counts less than this share of the pooler's transactions is missing some."""
WARM_CACHE_UPTIME = DAY

_NOT_COUNTED = "not counted"
_NO_TRANSACTIONS = "not counted; transactions that touch no table are counted only when their session ends"
_NO_HOST = "the host could not be read while observing"
_NO_PROCESSES = "the server's processes could not be read twice on its host while observing"
_NO_PROCESS_IO = "it takes /proc/PID/io, read as the server's own account or root, and a file system other than ZFS"


def observed_facts(observation: Observation, collected: Facts, whole: Observation | None = None) -> dict[str, Fact]:
    """Rates are those of `observation`. If it is the peak period of a `whole`, peaks are those of the whole."""
    window = Window(observation)
    if window.seconds <= 0:
        return {}
    peaks = Window(whole) if whole else window
    counted_by_server = _activity(window) | _cache(window, collected)
    if collected.setting("track_counts") == "off":
        counted_by_server = dict.fromkeys(
            counted_by_server, unknown("track_counts is off, so the server counts nothing")
        )
    return {
        "workload.observed_seconds": measured(
            round(peaks.seconds), f"a sample every {observation.interval:g} s, without the gaps"
        ),
        **counted_by_server,
        **connection_facts(peaks, collected),
        **page_table_facts(peaks, collected),
        **trouble_facts(peaks, collected),
        **write_path_facts(observation, whole or observation, collected),
        **_host(window),
    }


def transactions_per_second(window: Window) -> float | None:
    """The server's count, or the pooler's where the server misses transactions that the pooler saw."""
    on_server, pooled = _counted_by_server(window), window.mean(Series.POOLER_TRANSACTIONS)
    return pooled if pooled and (on_server or 0) < LEAST_COUNTED_OF_POOLED * pooled else on_server


def _transactions_fact(window: Window, transactions: float | None) -> dict[str, Fact]:
    key = "workload.transactions_per_second"
    if transactions is not None and transactions != _counted_by_server(window):
        return quantity(key, transactions, Unit.PER_SECOND, f"SHOW STATS at the pooler, {window.source}")
    why_not = window.why_missing(_NO_TRANSACTIONS, Series.COMMITS, Series.ROLLBACKS)
    return window.fact(key, transactions, Unit.PER_SECOND, why_not)


def _counted_by_server(window: Window) -> float | None:
    """Without those that the server makes itself: one for each login, and two as each worker starts."""
    ended, logins = window.mean(Series.COMMITS, Series.ROLLBACKS), window.mean(Series.OPENED) or 0
    if ended is None or transactions_go_uncounted(window):
        return None
    workers = max((window.mean(Series.BACKENDS_STARTED) or 0) - logins, 0)
    return max(ended - logins - 2 * workers, 0)


def rates_in(window: Window) -> Rates | None:
    """None unless transactions and rows were counted."""
    transactions, read = transactions_per_second(window), window.mean(Series.ROWS_READ)
    written, ids = window.mean(Series.ROWS_WRITTEN), window.mean(Series.TRANSACTION_IDS)
    if transactions is None or read is None or written is None:
        return None
    # Where nothing counts the transactions that wrote, each written row is taken for one.
    writing = written if ids is None else ids
    # A commit that waits for a standby lasts long, but scans nothing.
    long = window.mean(Series.LONG_STATEMENTS)
    return Rates(
        transactions,
        writing,
        read,
        written,
        mean_active(window),
        long and max(long - (window.mean(Series.WAIT_COMMIT) or 0), 0),
        window.mean(Series.POOLER_WAITING) or 0,
        window.mean(Series.TEMP_BYTES) or 0,
    )


def _activity(window: Window) -> dict[str, Fact]:
    rates, transactions, active = rates_in(window), transactions_per_second(window), mean_active(window)
    not_counted, no_states = unknown(_NOT_COUNTED), why_no_states(window)
    no_running = no_states if active is None else SERIES_MISSING
    io_share = share(window.mean(Series.WAIT_IO), active)
    no_io_share = no_states if active is None else "no active session was seen, or waits for I/O are not shown"
    file_size = share(window.mean(Series.TEMP_BYTES), window.mean(Series.TEMP_FILES))
    no_file = window.why_missing("none was written", Series.TEMP_BYTES, Series.TEMP_FILES)
    requested = window.total(Series.CHECKPOINTS_REQUESTED)
    write_share, rows = (rates.write_share, rates.rows_per_transaction) if rates else (None, None)
    return {
        "workload.kind": classify(rates, window.source) if rates else not_counted,
        "workload.idle": inferred(rates.idle, window.source, rates.evidence) if rates else not_counted,
        **_transactions_fact(window, transactions),
        **window.mean_fact("workload.logins_per_second", Series.OPENED, why_not=_NOT_COUNTED),
        **window.mean_fact("workload.rows_written_per_second", Series.ROWS_WRITTEN, why_not=_NOT_COUNTED),
        **window.fact("workload.typical_active", active, Unit.NUMBER, no_states),
        **window.fact("workload.io_wait_share", io_share, Unit.SHARE, no_io_share),
        **window.mean_fact("workload.wal_per_second", Series.WAL, why_not="the WAL position could not be read"),
        **window.fact("workload.requested_checkpoints", requested, Unit.COUNT, _NOT_COUNTED),
        **window.mean_fact("workload.temp_per_second", Series.TEMP_BYTES, why_not=_NOT_COUNTED),
        **window.fact("workload.temp_file_size", file_size, Unit.BYTES, no_file),
        **window.fact("workload.running", window.mean(Series.WAIT_CPU), Unit.NUMBER, no_running),
        **window.fact("workload.write_share", write_share, Unit.SHARE, _NOT_COUNTED),
        **window.fact("workload.rows_per_transaction", rows, Unit.NUMBER, _NOT_COUNTED),
        **time_facts(window, transactions),
    }


def _cache(window: Window, collected: Facts) -> dict[str, Fact]:
    block = collected.setting_number("block_size") or BLOCK

    def from_blocks(
        key: str, series: Series, why_not: str, estimate: float | None = None, basis: str = ""
    ) -> dict[str, Fact]:
        """`estimate`, in blocks a second, stands in for a missing series."""
        if (blocks := window.mean(series)) is None and estimate is not None:
            source = f"{basis}, {window.source}"
            return quantity(key, estimate * block, Unit.BYTES_PER_SECOND, source, origin=Origin.INFERRED)
        return window.fact(key, blocks and blocks * block, Unit.BYTES_PER_SECOND, why_not)

    reads, allocated = window.mean(Series.BUFFER_READS), window.mean(Series.BUFFERS_ALLOCATED)
    ring = None if reads is None or allocated is None else max(reads - allocated, 0)
    evicted = allocated if _cache_is_full(collected) else None
    accesses, hot = window.mean(Series.BUFFER_HITS, Series.BUFFER_READS), window.values(Series.BUFFERS_HOT)
    hit_ratio = share(window.mean(Series.BUFFER_HITS), accesses) if (accesses or 0) >= FEWEST_BLOCKS else None
    return {
        **window.fact("workload.blocks_per_second", accesses, Unit.PER_SECOND, _NOT_COUNTED),
        **from_blocks("workload.buffer_reads_per_second", Series.BUFFER_READS, _NOT_COUNTED),
        **from_blocks(
            "workload.ring_reads_per_second", Series.RING_READS, _NOT_COUNTED, ring, "reads that took no new buffer"
        ),
        **window.fact(
            "workload.hit_ratio", hit_ratio, Unit.SHARE, SERIES_MISSING if accesses is None else "too few reads"
        ),
        **from_blocks(
            "workload.evicted_per_second",
            Series.BUFFERS_EVICTED,
            "counted from PostgreSQL 16 on",
            evicted,
            "buffers allocated in a full cache",
        ),
        "workload.hot_set": (
            measured(round(max(hot)), f"the peak in pg_buffercache, {window.source}")
            if hot
            else unknown("needs the pg_buffercache extension and the pg_monitor role")
        ),
    }


def _cache_is_full(collected: Facts) -> bool:
    data, buffers = collected.number("server.data_size"), collected.setting_size("shared_buffers")
    return bool(data and buffers and data > buffers and (collected.number("server.uptime") or 0) >= WARM_CACHE_UPTIME)


def _host(window: Window) -> dict[str, Fact]:
    of_host = partial(window.mean_fact, why_not=_NO_HOST)
    no_read_time = window.why_missing("too few small reads reached the disk", Series.DISK_READS)
    return {
        **of_host("workload.cpu_busy", Series.CPU_USER, Series.CPU_SYSTEM),
        **of_host("workload.cpu_steal", Series.CPU_STEAL),
        **of_host("workload.cpu_postgres", Series.CPU_POSTGRES, why_not=_NO_PROCESSES),
        **of_host("workload.cpu_others", Series.CPU_OTHERS, why_not=_NO_PROCESSES),
        **of_host("workload.page_faults_per_second", Series.PAGE_FAULTS, why_not=_NO_PROCESSES),
        **of_host("workload.postgres_disk_reads_per_second", Series.POSTGRES_READ_BYTES, why_not=_NO_PROCESS_IO),
        **of_host("workload.postgres_disk_writes_per_second", Series.POSTGRES_WRITE_BYTES, why_not=_NO_PROCESS_IO),
        **of_host("workload.disk_iops", Series.DISK_READS, Series.DISK_WRITES),
        **of_host("workload.disk_bytes_per_second", Series.DISK_READ_BYTES, Series.DISK_WRITE_BYTES),
        **of_host("workload.disk_busy", Series.DISK_BUSY),
        **window.fact("workload.disk_read_time", _disk_read_seconds(window), Unit.SECONDS, no_read_time),
        **of_host("workload.disk_reads_per_second", Series.DISK_READ_BYTES),
        **of_host("workload.swapped_per_second", Series.SWAP_IN, Series.SWAP_OUT),
    }


def _disk_read_seconds(window: Window) -> float | None:
    requests = window.mean(Series.DISK_READS) or 0
    if (
        requests * window.seconds < FEWEST_TIMED_READS
        or (window.mean(Series.DISK_READ_BYTES) or 0) > requests * LARGEST_SMALL_READ
    ):
        return None
    return window.weighted_mean(Series.DISK_READ_LATENCY, Series.DISK_READS, Unit.SECONDS)
