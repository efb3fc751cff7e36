"""A real, poorly tuned server under a workload that is worth diagnosing."""

import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pgcaliper.access.endpoint import Endpoint
from pgcaliper.access.local_shell import LocalShell
from pgcaliper.access.tools import Tools
from pgcaliper.assets import resource
from pgcaliper.measure.cluster import ThrowawayCluster, throwaway_cluster
from pgcaliper.measure.pgbench.output import parse_summary
from pgcaliper.model.errors import Cancelled, Failure
from pgcaliper.model.task import Task

DATABASE = "shop"
SCALE = 20
SETTINGS = {
    "shared_buffers": "32MB",
    "max_connections": "250",
    "work_mem": "64MB",
    "effective_cache_size": "256MB",
    "huge_pages": "off",
    "track_io_timing": "on",
}
RESIDENT_CLIENTS = 180
# On a busy machine pgbench would catch up on all 180 clients at once, and starve the window. This skips late requests.
_STOREFRONT = [f"--client={RESIDENT_CLIENTS}", "--rate=400", "--latency-limit=10", "--protocol=prepared"]
_WORKLOADS = {
    # An application whose own pool is far too large, and scripts that connect for each query.
    "storefront": (_STOREFRONT, {"basket": 15, "payment": 1}),
    "legacy-api": (["--client=4", "--rate=25", "--connect"], {"basket": 1}),
}
_DIRECT_IO = {"debug_io_direct": "data"}
_HISTORY_SESSIONS = 1
"""How many sessions the order histories keep busy before the plan is applied."""
_MOST_HISTORY_TPS = 1000
_KEPT = ("huge_pages", "max_connections")
"""New values for these depend on a change to the host, or on a pooler."""
WARM_UP_SECONDS = 3
_WEEK = 7 * 24 * 3600


class Demo:
    """The running server and its workload. It stops when the last block that has it `in_use` ends."""

    def __init__(self, cluster: ThrowawayCluster, cleanup: ExitStack, task: Task) -> None:
        self._cluster, self._cleanup = cluster, cleanup
        self._settings = SETTINGS | _direct_io(cluster, task)
        self._history_rate = _history_rate(cluster, task)
        self._lock = threading.RLock()
        self._users = 0
        self._workload = cleanup.enter_context(ExitStack())
        self._workload.enter_context(demo_workload(cluster, task, self._history_rate))

    @property
    def endpoint(self) -> Endpoint:
        return self._cluster.endpoint.changed(dbname=DATABASE)

    @contextmanager
    def in_use(self) -> Iterator["Demo"]:
        with self._lock:
            self._users += 1
        try:
            yield self
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._cleanup.close()

    def changes_for(self, planned: Mapping[str, str]) -> dict[str, str]:
        """The planned settings that the demo can apply, and has not applied yet."""
        return {
            name: value for name, value in planned.items() if name not in _KEPT and self._settings.get(name) != value
        }

    def apply(self, settings: Mapping[str, str], task: Task) -> None:
        """Restarts with these settings under the same workload. If that fails or is stopped, the old ones return."""
        with self._lock:
            try:
                self._restart(self._settings | dict(settings), task)
            except (Failure, Cancelled):
                self._restart(self._settings, Task(), warm_up=False)
                raise
            self._settings |= settings

    def _restart(self, settings: Mapping[str, str], task: Task, *, warm_up: bool = True) -> None:
        task.progress("Restarting the demo server", 0.1)
        self._workload.close()
        self._cluster.stop()
        self._cluster.start(task, settings)
        if warm_up:
            task.progress("Warming up the cache", 0.4)
            _run_flat_out(self._cluster, task, ("basket", "history"), clients=8, seconds=WARM_UP_SECONDS)
        self._workload.enter_context(demo_workload(self._cluster, task, self._history_rate))


@contextmanager
def demo_server(tools: Tools, task: Task) -> Iterator[Demo]:
    """Leaves nothing behind once it is no longer in use."""
    with ExitStack() as starting:
        cleanup = starting.enter_context(ExitStack())
        demo = Demo(cleanup.enter_context(demo_cluster(tools, task)), cleanup, task)
        starting.pop_all()
    with demo.in_use():
        yield demo


@contextmanager
def demo_cluster(tools: Tools, task: Task) -> Iterator[ThrowawayCluster]:
    with throwaway_cluster(LocalShell(), tools, "demo", secrets.token_urlsafe()) as cluster:
        task.progress(f"Creating a throwaway PostgreSQL {tools.version} server", 0.1)
        cluster.initialise(task)
        cluster.start(task, SETTINGS)
        task.progress("Loading the demo's data", 0.4)
        cluster.sql(f"CREATE DATABASE {DATABASE}", task)
        cluster.run("pgbench", ["--initialize", "--quiet", f"--scale={SCALE}", DATABASE], task)
        # Some systems package the extensions apart. The demo then runs without a forecast, and says why.
        with suppress(Failure):
            cluster.run("psql", ["-Xq", "-c", "CREATE EXTENSION pg_buffercache", DATABASE], task)
        yield cluster


def _direct_io(cluster: ThrowawayCluster, task: Task) -> dict[str, str]:
    """Restarts so that cache misses go to the disk, as they do where the data is larger than RAM.

    Gives the settings for that. They are empty before version 16, and where the file system has no direct I/O.
    """
    cluster.stop()
    try:
        cluster.start(task, SETTINGS | _DIRECT_IO)
        cluster.sql("SELECT abalance FROM pgbench_accounts WHERE aid = 1", task, DATABASE)
    except Failure:
        cluster.stop()
        cluster.start(task, SETTINGS)
        return {}
    return _DIRECT_IO


def _history_rate(cluster: ThrowawayCluster, task: Task) -> float:
    """Disks differ a hundredfold, so the rate is set by what one client achieves on this one."""
    task.progress("Measuring the disk for the demo's workload", 0.7)
    return min(_HISTORY_SESSIONS * _run_flat_out(cluster, task, ("history",), clients=1, seconds=1), _MOST_HISTORY_TPS)


def _run_flat_out(cluster: ThrowawayCluster, task: Task, scripts: Sequence[str], clients: int, seconds: int) -> float:
    """Gives the TPS."""
    command = [cluster.tools["pgbench"], "--no-vacuum", f"--time={seconds}", f"--client={clients}", f"--scale={SCALE}"]
    files = [f"--file={_script(name)}" for name in scripts]
    result = LocalShell().run([*command, *files, DATABASE], task, cluster.environment)
    return parse_summary(result.output.splitlines(), result.status).tps


def _script(name: str) -> Path:
    return resource("sql", "demo", name + ".sql")


@contextmanager
def demo_workload(cluster: ThrowawayCluster, task: Task, history_rate: float = 0) -> Iterator[None]:
    """The order histories, at that many TPS, are what makes reads the bottleneck."""
    # With more clients, their queue under a probe's load would make the guard end the probes.
    history = {"order-history": (["--client=2", f"--rate={history_rate:.2f}"], {"history": 1})} if history_rate else {}
    task.progress("Starting the demo's workload", 0.8)
    with ExitStack() as load:
        for application, (options, weights) in (_WORKLOADS | history).items():
            scripts = [f"--file={_script(name)}@{weight}" for name, weight in weights.items()]
            # Writing progress to a closed pipe ends pgbench, should this process be killed.
            command = [cluster.tools["pgbench"], "--no-vacuum", f"--time={_WEEK}", "--progress=5", f"--scale={SCALE}"]
            environment = cluster.environment | {"PGAPPNAME": application}
            load.enter_context(LocalShell().start([*command, *options, *scripts, DATABASE], environment))
        _wait_for_clients(cluster, task)
        yield


def _wait_for_clients(cluster: ThrowawayCluster, task: Task) -> None:
    deadline = time.monotonic() + 60
    connected = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'storefront'"
    while int(cluster.sql(connected, task)) < RESIDENT_CLIENTS:
        if time.monotonic() > deadline:
            raise Failure(
                f"The demo's workload could not open its {RESIDENT_CLIENTS} connections.",
                "Raise this account's limits on processes and open files, then try again.",
            )
        task.sleep(0.2)
