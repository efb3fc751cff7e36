"""A container's memory limit, and the OOM kills that a new cgroup does not count."""

import json

import pytest

from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.interpret.forecast.extension import CacheAccess, Extension, obstacle_to_snapshots
from pgcaliper.interpret.observation.fold import Fold
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.findings import Severity
from pgcaliper.model.observation import RawSample
from pgcaliper.model.units import GB, MB
from tests.support.advice import advised, described, finding
from tests.support.hosts import POSTMASTER, ROOT_MOUNT, facts_with, meminfo, mounted

POD = "/kubepods.slice/kubepods-pod0f3c9a52_7d1e_4b7a_9c55_1d2e3f405162.slice"
CONTAINER = f"{POD}/cri-containerd-5be1.scope"
CACHE_OF_8GB = CacheAccess("dba", True, 8 * GB // 8192, Extension("public", True, True, False), (), None)


def in_v2(used, os_cache):
    return {
        f"/proc/{POSTMASTER}/cgroup": f"0::{CONTAINER}\n",
        f"/sys/fs/cgroup{CONTAINER}/memory.max": f"{16 * GB}\n",
        f"/sys/fs/cgroup{CONTAINER}/memory.current": f"{used}\n",
        f"/sys/fs/cgroup{CONTAINER}/memory.stat": f"file {8 * GB + os_cache}\ninactive_file {os_cache}\n",
    }


def in_v1(used, os_cache):
    return mounted(ROOT_MOUNT + "40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n") | {
        f"/proc/{POSTMASTER}/cgroup": "4:memory:/docker\n",
        "/sys/fs/cgroup/memory/docker/memory.limit_in_bytes": f"{16 * GB}\n",
        "/sys/fs/cgroup/memory/docker/memory.usage_in_bytes": f"{used}\n",
        "/sys/fs/cgroup/memory/docker/memory.stat": f"active_file 0\ntotal_active_file {os_cache}\n",
    }


@pytest.mark.parametrize("container", [in_v1, in_v2])
def test_the_cache_is_not_listed_near_the_limit_unless_the_os_cache_can_give_way(container):
    roomy_host = {"/proc/meminfo": meminfo(MemAvailable=100 * 2**20)}
    tight, cached = (facts_with(roomy_host | container(16 * GB - 100 * MB, os_cache)) for os_cache in (0, 2 * GB))

    assert (
        "only 100 MB is available under the server's memory limit" in obstacle_to_snapshots(CACHE_OF_8GB, tight).reason
    )
    assert obstacle_to_snapshots(CACHE_OF_8GB, cached) is None


def test_where_only_the_limit_is_known_the_buffers_count_against_it():
    facts = Facts({"host.memory.limit": measured(8 * GB + 200 * MB, "Entered")})
    assert "only 200 MB" in obstacle_to_snapshots(CACHE_OF_8GB, facts).reason


def test_a_pod_remembers_the_kill_that_restarted_its_container():
    counts = {
        f"/sys/fs/cgroup{CONTAINER}/memory.events": "oom_kill 0\n",
        f"/sys/fs/cgroup{POD}/memory.events": "oom_kill 2\n",
    }
    assert facts_with(in_v2(GB, 0) | counts).integer("server.oom_kills") == 2


@pytest.mark.parametrize(
    ("on_host", "days_up", "passes"), [(3, 1, False), (None, 1, False), (0, 1, True), (3, 90, True)]
)
def test_a_count_that_is_too_young_to_show_a_kill_is_no_pass(on_host, days_up, passes):
    counts = {"server.oom_kills": 0, "host.oom_kills": on_host, "server.uptime": days_up * 86_400}
    facts = described().overlaid({key: measured(value, "cgroup") for key, value in counts.items() if value is not None})
    budget = finding(advised(facts), "memory-budget")
    assert budget.severity in ((Severity.OK, Severity.INFO) if passes else (Severity.UNKNOWN,))


def test_entering_that_there_was_no_kill_settles_it():
    facts = with_entered(described({"server.uptime": 60, "host.oom_kills": 3}), {"server.oom_kills": 0})
    assert finding(advised(facts), "memory-budget").severity in (Severity.OK, Severity.INFO)


def sample(time, started_at, in_cgroup, on_host):
    counters = {"version": 170000, "clock": time, "started_at": started_at, "reset_at": None, "totals": {}}
    sessions = dict.fromkeys(("connections", "hidden", "active", "wait_cpu", "wait_io", "wait_lock", "wait_lwlock"), 0)
    rows = {"counters": counters | {"databases": 1, "databases_counting": 1}, "sessions": sessions}
    files = {"/proc/vmstat": f"oom_kill {on_host}\n"}
    if in_cgroup is not None:
        files["/sys/fs/cgroup/memory.events"] = f"oom_kill {in_cgroup}\n"
    return RawSample(time, {name: json.dumps(row) for name, row in rows.items()}, files)


@pytest.mark.parametrize(
    ("started_at", "in_cgroup", "on_host", "kills"),
    [("later", 0, 41, 1), ("later", None, 41, 1), ("later", None, 40, 0), ("first", 0, 41, 0)],
    ids=["new cgroup", "cgroup gone", "plain restart", "another program"],
)
def test_a_kill_that_restarts_the_container_is_counted_while_observing(started_at, in_cgroup, on_host, kills):
    fold = Fold(Facts(), 1, 1)
    for time in 1, 2:
        fold.add(sample(time, "first", 0, 40))
    for time in 3, 4:
        fold.add(sample(time, started_at, in_cgroup, on_host))
    assert sum(filter(None, fold.observation().series["oom_kills"])) == kills


@pytest.mark.parametrize(("available", "raised"), [(12 * GB, True), (GB, False)])
def test_stalls_from_rereading_files_are_no_shortage_while_the_limit_leaves_room(available, raised):
    memory = {"limit": 16 * GB, "pressure": 0.4, "available": 50 * GB, "available_under_limit": available}
    advice = advised(described({f"host.memory.{key}": value for key, value in memory.items()}, shared_buffers="128MB"))
    assert ("shared_buffers" in advice.plan.settings) == raised
