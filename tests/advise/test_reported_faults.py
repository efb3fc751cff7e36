"""Advice that was wrong for servers in public incident reports."""

import pytest

from pgcaliper.model.units import parse_size
from tests.support.advice import advised, described, finding, prose
from tests.support.logs import assessed

WILDCARD = "[databases]\n* = host=db\n[pgbouncer]\npool_mode = {}\ndefault_pool_size = 60\n"
BANNER = "PostgreSQL 14.9 on armv7l-unknown-linux-gnueabihf, compiled by gcc 10.2.1, 32-bit"


def pooling(text="", **entered):
    return finding(assessed(text, **{"settings__max_connections": 200} | entered).advice, "pooling")


def test_the_applications_pools_are_judged_against_max_connections():
    found = pooling(application__instances=12, application__pool_size=30)
    assert found.title == "The application's pools can open 360 connections, and max_connections leaves them 197"
    assert "from 30 to 13" in found.action
    assert not pooling(application__instances=4, application__pool_size=10).severity.needs_action


def test_behind_pgbouncer_they_are_judged_against_max_client_conn():
    pools = {"application__instances": 12, "application__pool_size": 30}
    assert "max_client_conn leaves them 100" in pooling(WILDCARD.format("transaction"), **pools).title
    assert not pooling(WILDCARD.format("transaction") + "max_client_conn = 900", **pools).severity.needs_action


@pytest.mark.parametrize(
    ("cap", "counts", "opened"),
    [
        ("", {"pools": 5}, 300),
        ("", {"databases": 4}, 240),
        ("max_db_connections = 110", {"pools": 6, "databases": 2}, 220),
        ("max_db_connections = 90", {"pools": 6, "databases": 2}, None),
        ("", {"pools": 3}, None),
    ],
)
def test_a_wildcards_pools_are_summed(cap, counts, opened):
    found = pooling(WILDCARD.format("transaction") + cap, **{f"server__connections__{k}": n for k, n in counts.items()})
    assert f"can open {opened} connections" in found.title if opened else not found.severity.needs_action


def test_an_uncounted_wildcard_whose_second_pool_would_not_fit():
    assert "* entry" in pooling(WILDCARD.format("session"), settings__max_connections=100).title


def test_busy_cpus_explain_a_queue_only_if_the_backends_are_busy():
    def advice(mode, active):
        counts = {"server__connections__total": 60, "server__connections__active": active, "host__cpu__count": 4}
        queue = {"pooler__clients_waiting": 25, "workload__cpu_busy": 0.95, "settings__max_connections": 200}
        return assessed(WILDCARD.format(mode), **counts, **queue).advice

    idle = advice("session", 1)
    assert "session mode" in finding(idle, "pooling").action
    assert "add CPUs" not in finding(idle, "cpu").action
    assert "saturated" not in finding(advice("transaction", 1), "pooling").title
    assert "saturated" in finding(advice("session", 55), "pooling").title


def test_a_few_connections_at_the_limit_are_called_idle_or_active_as_they_are():
    assert "are idle" in finding(advised(described(connections=17, active=1, max_connections=20)), "pooling").action
    assert "are active" in finding(advised(described(connections=17, active=15, max_connections=20)), "pooling").action


@pytest.mark.parametrize("platform", ["aurora", "rds", "cloud-sql"])
@pytest.mark.parametrize("sign", [{"server.oom_kills": 2}, {"host.memory.available": 10**8}])
@pytest.mark.parametrize("work_mem", ["4MB", "4GB"])
def test_on_a_managed_service_connections_are_recycled_and_no_shell_is_assumed(platform, sign, work_mem):
    text = prose(finding(advised(described(sign, platform=platform, work_mem=work_mem)), "memory-budget"))
    assert "Recycle the connections" in text
    assert "journalctl" not in text
    assert "RssAnon" not in text


@pytest.mark.parametrize(
    ("seen", "buffers"),
    [
        ({"host.memory.zfs_cache": parse_size("8GB")}, "8GB"),
        ({"host.memory.zfs_cache": parse_size("15GB")}, "2GB"),
        ({"host.storage.filesystem": "zfs"}, "7GB"),
        ({"host.memory.zfs_cache": parse_size("8GB"), "server.oom_kills": 1}, "1GB"),
    ],
)
def test_on_zfs_a_shortage_is_offered_a_cap_on_the_arc(seen, buffers):
    found = finding(advised(described(seen, shared_buffers=buffers)), "memory-budget")
    assert found.severity.needs_action
    assert "set zfs_arc_max to" in found.action


def test_a_small_arc_is_left_alone():
    assert "zfs_arc_max" not in prose(finding(advised(described({"host.memory.zfs_cache": 2**30})), "memory-budget"))


@pytest.mark.parametrize(
    ("text", "today", "planned"),
    [
        (BANNER, "128MB", "1536MB"),
        (BANNER, "4GB", "1536MB"),
        ("PostgreSQL 10.23, compiled by Visual C++ build 1800, 32-bit", "128MB", "512MB"),
        ("Architecture:  i686\nCPU(s):  4\nModel name:  Xeon", "128MB", "1536MB"),
        ("PostgreSQL 14.9 on x86_64-pc-linux-gnu, compiled by gcc 10.2.1, 64-bit", "128MB", "4GB"),
    ],
)
def test_a_32_bit_build_gets_what_it_can_address(text, today, planned):
    advice = assessed(text, host__memory__total="16GB", settings__shared_buffers=today).advice
    assert advice.plan.settings["shared_buffers"] == planned


def test_free_huge_pages_show_a_safe_fallback_only_for_a_server_that_runs():
    node = "HugePages_Total:  900\nHugePages_Free:  900\nHugePages_Rsvd:  0\nHugepagesize:  2048 kB"
    pod = {"host__memory__limit": "2GB", "host__huge_pages__limit": "0", "settings__shared_buffers": "512MB"}
    down = assessed(node, **pod).advice
    assert finding(down, "huge-pages").severity == "critical"
    assert down.plan.settings["huge_pages"] == "off"
    assert finding(assessed(node, **pod, server__connections__total=12).advice, "huge-pages").severity != "critical"


def test_dev_shm_is_judged_by_todays_maintenance_work_mem_although_the_plan_lowers_it():
    advice = advised(described({"host.memory.dev_shm": parse_size("4GB")}, maintenance_work_mem="8GB"))
    assert parse_size(advice.plan.settings["maintenance_work_mem"]) < parse_size("4GB")
    assert finding(advice, "dev-shm").severity == "warning"
