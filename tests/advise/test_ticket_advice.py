"""Advice from text that reports an incident."""

import pytest

from pgcaliper.model.units import MB, parse_size
from pgcaliper.workflows.assessing import with_entries
from tests.support.advice import finding, prose
from tests.support.logs import at
from tests.support.tickets import RAM, pasted

LOCKS = at("01:00:00", "ERROR:  out of shared memory")


def pools(*rows):
    heading = "database | user | cl_active | cl_waiting | sv_active | sv_idle | sv_used | maxwait | pool_mode\n"
    table = "".join(
        f"{name} | web | {busy} | {queue} | {busy} | 0 | 0 | {min(queue, 7)} | transaction\n"
        for name, busy, queue in rows
    )
    ini = "[databases]\n* = host=db\n[pgbouncer]\npool_mode = transaction\ndefault_pool_size = 40\n"
    return pasted(f"max_connections = 70\n{RAM}{ini}\n{heading}{table}").advice


def test_pools_whose_clients_wait_are_not_cut_when_no_sizes_fit():
    advice = pools(("orders", 40, 90), ("billing", 27, 20), ("reports", 0, 3))
    assert [edit.name for edit in advice.plan.pooler.edits] == ["max_client_conn"]
    action = finding(advice, "pooling").action
    assert "raise max_connections" in action
    assert "Shrink" not in action
    assert "Enlarge" not in action


def test_a_pool_with_room_is_cut_by_name():
    assert "pool_size of reports 40 → " in pools(("orders", 40, 90), ("reports", 2, 0)).plan.pooler.outline


def test_a_full_lock_table_is_enlarged_by_the_plan_and_its_huge_pages_allow_for_that():
    server = f"shared_buffers = 16GB\nmax_connections = 900\nmax_locks_per_transaction = 100\n{RAM}"
    advice = pasted(server + LOCKS).advice
    assert advice.plan.settings["max_locks_per_transaction"] == "400"
    assert advice.plan.sysctl["vm.nr_hugepages"] > pasted(server).advice.plan.sysctl["vm.nr_hugepages"] + 50
    assert "fsync" not in finding(advice, "safeguards").meaning
    assert "max_locks_per_transaction" not in pasted(f"huge_pages = on\n{server}{LOCKS}").advice.plan.settings


@pytest.mark.parametrize(
    ("log", "size"), [("", None), ("Out of memory: Killed process 8 (postgres) total-vm:9kB", "16GB")]
)
def test_an_oom_kill_cuts_buffers_that_take_most_of_memory(log, size):
    assert pasted(f"shared_buffers = 44GB\n{RAM}{log}\n").advice.plan.settings.get("shared_buffers") == size


def test_after_an_oom_kill_work_mem_is_lowered_too_where_sessions_were_not_counted():
    kill = "Out of memory: Killed process 8 (postgres) total-vm:9kB"
    text = f"shared_buffers = 52GB\nwork_mem = 200MB\nmax_connections = 1200\n{RAM}{kill}\n"
    assert parse_size(pasted(text).advice.plan.settings["work_mem"]) < 200 * MB


def test_an_overrun_container_gets_a_margin_and_is_told_what_dev_shm_costs():
    run = "docker run -m 2g --shm-size 64m postgres:15 -c shared_buffers=2GB -c work_mem=32MB -c max_connections=250"
    advice = pasted(f"{RAM}{run}\n").advice
    assert parse_size(advice.plan.settings["work_mem"]) <= 8 * MB
    assert "counts against the memory limit of 2 GB" in finding(advice, "dev-shm").action


def test_checkpoints_are_as_far_apart_as_the_log_says():
    log = at("01:00:00", "LOG:  checkpoint starting: wal") + at(
        "01:00:06", "LOG:  checkpoints are occurring too frequently (6 seconds apart)"
    )
    assert "every 6 seconds" in finding(pasted(f"shared_buffers = 16GB\n{RAM}{log}").advice, "checkpoints").title


def test_a_lock_wait_that_has_not_ended_gives_a_lower_bound():
    log = at("01:00:00", "LOG:  process 4 still waiting for ShareLock on transaction 9 after 2000.0 ms") * 3
    assert "at least 2 seconds" in prose(finding(pasted(log).advice, "bottleneck"))


def test_a_new_pool_follows_the_cpus_where_active_sessions_were_not_counted():
    refused = at("01:00:00", "FATAL:  sorry, too many clients already")
    assert pasted(f"CPUs: 8\nmax_connections = 3000\n{RAM}{refused}").advice.plan.pooler.default_pool_size == 50


@pytest.mark.parametrize(
    ("work_mem", "active", "warned"), [("512MB", None, True), ("64MB", None, False), ("512MB", 2, False)]
)
def test_a_work_mem_that_few_queries_can_have_is_a_warning_until_the_peak_is_known(work_mem, active, warned):
    assessment = pasted(f"PostgreSQL 16.4\nMemTotal: 8388608 kB\nshared_buffers = lots\nwork_mem = {work_mem}\n")
    if active:
        assessment = with_entries(assessment, {"server.connections.active": active})

    title = finding(assessment.advice, "memory-budget").title
    assert (title == "work_mem is high: at 512 MB, 9 large queries at once would exhaust memory") is warned


@pytest.mark.parametrize(("available", "severity"), [(100_000, "info"), (3_000_000, "ok")])
def test_large_buffers_do_not_pass_on_a_host_that_has_run_out_of_memory(available, severity):
    text = f"PostgreSQL 16.4\nMemTotal: 8388608 kB\nMemAvailable: {available} kB\nshared_buffers = 3GB\n"

    assert finding(pasted(text).advice, "shared-buffers").severity == severity
