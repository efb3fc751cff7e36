"""Days of samples under the names of exporters that Debian lacks, for a real Prometheus to serve.

The names and labels were read from the source of postgres_exporter 0.17+, pgbouncer_exporter and CloudNativePG.
"""

import itertools
import subprocess
import time
from dataclasses import dataclass, field

import numpy as np

from pgcaliper.model.units import DAY, GB, HOUR, KB, MB
from tests.support.prometheus import unpacked

CPUS, MEMORY = 8, 32 * GB
CPU_SECONDS = 0.002
"""For each transaction, as are the next."""
HITS, READS, WAL = 40, 2, 900
_BLOCK_SECONDS = 54 * HOUR
"""One of the lengths that promtool allows. It reads its whole input again for each block."""
_PER_TRANSACTION = {
    "xact_commit": 1,
    "xact_rollback": 0,
    "blks_hit": HITS,
    "blks_read": READS,
    "tup_returned": 10,
    "tup_fetched": 5,
    "tup_inserted": 0.2,
    "tup_updated": 0.1,
    "tup_deleted": 0,
    "temp_bytes": 0,
    "temp_files": 0,
    "blk_read_time": 0.2,
}


def scrape_times(seconds, interval):
    """Up to now. Like real scrapes, they do not fall on whole multiples of the interval."""
    end = time.time() // interval * interval - interval + 0.3 * interval
    return np.arange(end - seconds, end + 1e-3, interval)


def daily_load(times, growth=0.0):
    """TPS: 200 at night and 1,000 from 13:00 to 15:00 UTC on the last day. `growth` is each day's, of that."""
    hour = times % DAY / HOUR
    shape = 200 + 300 * ((hour >= 8) & (hour < 20)) + 500 * ((hour >= 13) & (hour < 15))
    return shape * (1 + growth * (times - times[-1]) / DAY)


@dataclass
class Target:
    """One exporter. A NaN leaves a sample out."""

    times: np.ndarray
    labels: dict
    series: dict = field(default_factory=dict)
    down: np.ndarray | bool = False
    restarted_at: float = np.inf

    def gauge(self, name, values, /, **labels):
        text = ",".join(f'{label}="{value}"' for label, value in (self.labels | labels).items())
        self.series[f"{name}{{{text}}}"] = np.where(self.down, np.nan, np.broadcast_to(values, self.times.shape))

    def counter(self, name, rates, /, **labels):
        totals = 1e6 + np.cumsum(np.broadcast_to(rates, self.times.shape)) * (self.times[1] - self.times[0])
        if (after := self.times >= self.restarted_at).any():
            totals[after] -= totals[after][0]
        self.gauge(name, totals, **labels)


def postgres_exporter(target, tps, databases=1, shared_buffers=GB, reads=READS, data=200 * GB):
    server = {"server": "localhost:5432"}
    connections = np.rint(100 + tps / 10)
    for number in range(databases):
        labels, share = {"datid": 16384 + number, "datname": f"shop{number}"}, tps / databases
        read = {"blks_read": reads, "blks_hit": HITS + READS - reads, "blk_read_time": 0.1 * reads}
        for name, amount in (_PER_TRANSACTION | read).items():
            target.counter(f"pg_stat_database_{name}", share * amount, **labels)
        target.counter("pg_stat_database_active_time_seconds_total", share * (CPU_SECONDS + reads / 1e4), **labels)
        target.gauge("pg_stat_database_numbackends", connections / databases, **labels)
        target.gauge("pg_database_size_bytes", data / databases, datname=labels["datname"])
    # Sessions are whole numbers, with the right mean over time.
    running, reading = (np.diff(np.floor(np.cumsum(tps * each)), prepend=0) for each in (CPU_SECONDS, reads / 1e4))
    client = server | {"datname": "shop0", "usename": "app", "application_name": "web"}
    client |= {"backend_type": "client backend"}
    target.gauge("pg_stat_activity_count", running, state="active", **client)
    io = {"wait_event_type": "IO", "wait_event": "DataFileRead"}
    target.gauge("pg_stat_activity_count", reading, state="active", **client, **io)
    waiting = {"wait_event_type": "Client", "wait_event": "ClientRead"}
    target.gauge("pg_stat_activity_count", connections - running - reading, state="idle", **client, **waiting)
    own = client | {"usename": "monitor", "application_name": ""}
    target.gauge("pg_stat_activity_count", 1, state="active", **own)
    target.gauge("pg_stat_activity_count", 1, state="active", **own | {"backend_type": "walsender"})
    for standby in "a", "b":
        target.counter("pg_stat_replication_pg_current_wal_lsn_bytes", tps * WAL, application_name=standby, **server)
    target.counter("pg_stat_bgwriter_buffers_alloc_total", tps * reads)
    target.gauge("pg_replication_is_replica", 0)
    settings = {
        "shared_buffers_bytes": shared_buffers,
        "work_mem_bytes": 4 * MB,
        "max_connections": 500,
        "checkpoint_timeout_seconds": 300,
        "autovacuum_work_mem_bytes": -1,
        "track_io_timing": 1,
        "server_version_num": 170004,
    }
    for name, value in settings.items():
        target.gauge(f"pg_settings_{name}", value, **server)
    return target


def node_exporter(target, tps):
    busy = tps * CPU_SECONDS / CPUS
    for cpu, (mode, share) in itertools.product(range(CPUS), {"user": busy, "idle": 1 - busy}.items()):
        target.counter("node_cpu_seconds_total", share, cpu=cpu, mode=mode)
    levels = {
        "MemTotal_bytes": MEMORY,
        "MemAvailable_bytes": 24 * GB,
        "PageTables_bytes": tps * 300 * KB,
        "Hugepagesize_bytes": 2 * MB,
        "HugePages_Total": 0,
        "HugePages_Free": 0,
    }
    for name, value in levels.items():
        target.gauge(f"node_memory_{name}", value)
    for device in "nvme0n1", "dm-0":
        target.counter("node_disk_reads_completed_total", tps / 2, device=device)
        target.counter("node_disk_read_bytes_total", tps / 2 * 8 * KB, device=device)
    name = target.labels["instance"].partition(":")[0]
    target.gauge("node_uname_info", 1, nodename=name, release="6.1.0-18-amd64", machine="x86_64", sysname="Linux")
    return target


def pgbouncer_exporter(target, tps, queue):
    pool = {"database": "shop0", "user": "app"}
    totals = {
        "sql_transactions_pooled": tps,
        "server_in_transaction_seconds": tps * 0.005 + queue,
        "client_wait_seconds": queue,
    }
    for name, rate in totals.items():
        target.counter(f"pgbouncer_stats_totals_{name}_total", rate, database="shop0")
    levels = {"client_active": 300, "client_waiting": queue, "server_active": 5, "server_idle": 0, "server_used": 0}
    for name, value in levels.items():
        target.gauge(f"pgbouncer_pools_{name}_connections", value, **pool)
    target.gauge("pgbouncer_pools_client_maxwait_seconds", 0, **pool)
    target.gauge("pgbouncer_databases_pool_size", 5, name="shop0", database="shop0")
    return target


def cloudnative_pg(target, tps, in_recovery=0):
    for name, amount in _PER_TRANSACTION.items():
        target.counter(f"cnpg_pg_stat_database_{name}", tps * amount, datname="app")
    target.counter("cnpg_collector_wal_bytes", tps * WAL)
    target.gauge("cnpg_pg_database_size_bytes", 50 * GB, datname="app")
    target.gauge("cnpg_pg_replication_in_recovery", in_recovery)
    for state, count in ("active", 4), ("idle", 20):
        target.gauge("cnpg_backends_total", count, state=state, datname="app", usename="app")
    target.gauge("cnpg_backends_total", 2, state="active", usename="streaming_replica")
    settings = {"shared_buffers": 16384, "work_mem": 4096, "max_connections": 100, "server_version_num": 160003}
    for name, value in settings.items():
        target.gauge("cnpg_pg_settings_setting", value, name=name)
    return target


def cloudnative_pg_pooler(target, tps, queue):
    totals = {"xact_count": tps, "xact_time": (tps * 0.005 + queue) * 1e6, "wait_time": queue * 1e6}
    for name, rate in totals.items():
        target.counter(f"cnpg_pgbouncer_stats_total_{name}", rate, database="app")
    for name, value in {"cl_active": 80, "cl_waiting": queue, "sv_active": 4, "maxwait": 0}.items():
        target.gauge(f"cnpg_pgbouncer_pools_{name}", value, database="app", user="app")
    return target


def backfill(folder, targets):
    """Into the data of `running_prometheus(folder)`."""
    path = folder / "samples.txt"
    for block in np.unique(np.concatenate([each.times // _BLOCK_SECONDS for each in targets])):
        with path.open("w") as file:
            for target in targets:
                inside = target.times // _BLOCK_SECONDS == block
                endings = [f" {moment:.3f}\n" for moment in target.times[inside]]
                for name, values in target.series.items():
                    samples = zip(values[inside].round(3).tolist(), endings, strict=True)
                    file.write("".join([f"{name} {value}{ending}" for value, ending in samples if value == value]))
            file.write("# EOF\n")
        command = ["tsdb", "create-blocks-from", "--quiet", f"--max-block-duration={_BLOCK_SECONDS}s", "openmetrics"]
        subprocess.run([unpacked("usr/bin/promtool"), *command, path, folder / "data"], check=True, capture_output=True)
    path.unlink()
