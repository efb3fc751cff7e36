"""A plan never causes a failure: each thing that limits a value, on a server where it binds."""

import json
import re

import pytest

from pgcaliper.export.runbook import plan_files
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import GB, MB, parse_size
from tests.support.advice import STATED_DEFAULTS, advised, described, final_buffers, finding, prose

UNTUNED = {"ram": "64GB", "shared_buffers": "128MB"}
WRITING = {"workload.wal_per_second": 300 * MB, "workload.observed_seconds": 3600, "host.storage.wal_free": 9000 * GB}
POD = {"ram": None, "pool": None, "platform": "cloudnative-pg", "data": "900GB"}


def files(facts):
    return plan_files(facts, advised(facts).plan, Identity())


@pytest.mark.parametrize(
    ("seen", "server", "planned"),
    [
        ({}, {}, "1GB"),
        ({"host.memory.dev_shm": 32 * GB}, {}, "1GB"),
        ({"host.memory.dev_shm": 640 * MB}, {}, "256MB"),
        ({"host.memory.dev_shm": 200 * MB}, {}, None),
        ({"host.container": True}, {}, None),
        ({"host.container": True}, {"platform": "cloudnative-pg"}, "1GB"),
        ({"host.memory.dev_shm": 200 * MB}, {"max_parallel_maintenance_workers": 0}, "1GB"),
        ({"host.memory.dev_shm": 200 * MB}, {"dynamic_shared_memory_type": "mmap"}, "1GB"),
    ],
)
def test_maintenance_rises_only_as_far_as_a_parallel_vacuum_has_room_in_dev_shm(seen, server, planned):
    assert advised(described(seen, **UNTUNED, **server)).plan.settings.get("maintenance_work_mem") == planned


def test_dev_shm_too_small_for_todays_maintenance_is_a_warning():
    found = finding(advised(described({"host.memory.dev_shm": 512 * MB}, maintenance_work_mem="1GB")), "dev-shm")
    assert found.severity == "warning"
    assert "max_parallel_maintenance_workers at 0" in found.action


def test_huge_pages_are_not_turned_on_for_a_system_v_segment_and_the_finding_names_the_setting():
    server = {"ram": "128GB", "shared_buffers": "32GB", "data": "900GB"}
    assert advised(described(**server)).plan.settings["huge_pages"] == "on"
    advice = advised(described(**server, shared_memory_type="sysv"))
    assert "huge_pages" not in advice.plan.settings
    assert "shared_memory_type" in prose(finding(advice, "huge-pages"))


@pytest.mark.parametrize("maintenance", ["7GB", "10GB", "14GB"])
@pytest.mark.parametrize("autovacuum", ["-1", "256MB"])
def test_buffers_rise_only_with_a_twentieth_of_memory_left(maintenance, autovacuum):
    facts = described(
        ram="24GB", shared_buffers="2GB", maintenance_work_mem=maintenance, autovacuum_work_mem=autovacuum
    )
    advice = advised(facts)
    assert final_buffers(facts, advice) > 2 * GB
    assert advice.budgets.planned.needed <= 0.95 * 24 * GB


def test_nothing_rises_on_a_host_that_has_promised_more_than_any_ratio_allows():
    strict = {"host.vm.overcommit_memory": 2, "host.vm.overcommit_ratio": 60, "host.memory.swap_total": 0}
    server = {"ram": "8GB", "shared_buffers": "256MB"}
    assert "shared_buffers" in advised(described(strict | {"host.memory.committed": GB}, **server)).plan.settings
    advice = advised(described(strict | {"host.memory.committed": 9 * GB}, **server))
    assert not {"shared_buffers", "work_mem", "maintenance_work_mem"} & advice.plan.settings.keys()
    assert finding(advice, "overcommit").severity == "critical"


@pytest.mark.parametrize(("page", "size", "memory"), [("1GB", "96GB", "32GB"), ("2MB", "24GB", "16GB")])
def test_a_pod_just_short_of_huge_pages_keeps_them_with_slightly_smaller_buffers(page, size, memory):
    facts = described(**POD, limit=memory, page=page, pool_limit=size, shared_buffers=size, huge_pages="on")
    advice = advised(facts)
    assert 0.85 * parse_size(size) < final_buffers(facts, advice) < parse_size(size)
    assert advice.plan.settings.get("huge_pages") != "off"


def test_a_pod_far_short_of_huge_pages_gives_them_up_and_not_its_buffers():
    facts = described(**POD, limit="64GB", pool_limit="1GB", shared_buffers="16GB", huge_pages="try")
    settings = advised(facts).plan.settings
    assert (settings["huge_pages"], settings.get("shared_buffers")) == ("off", None)


def test_azures_ranges_hold():
    crowded = {"ram": "2GB", "shared_buffers": "512MB", "connections": 190, "active": 170, "max_connections": 200}
    assert parse_size(advised(described(**crowded)).plan.settings["work_mem"]) < 4 * MB
    assert "work_mem" not in advised(described(**crowded, platform="azure")).plan.settings

    servers = [described(WRITING, platform=name, max_wal_size="2GB") for name in ("rds", "azure")]
    sizes = [advised(each).plan.settings["max_wal_size"] for each in servers]
    assert parse_size(sizes[0]) > 64 * GB == parse_size(sizes[1])


def test_supabases_command_carries_only_what_it_takes():
    stated = STATED_DEFAULTS | {"checkpoint_completion_target": "0.5"}
    folder = files(described(WRITING, platform="supabase", storage="nvme", **stated))
    command = folder["RUNBOOK.md"].partition("postgres-config update")[2].partition("```")[0]
    assert re.findall(r"(\w+)=", command) == ["max_wal_size"]
    assert "SET random_page_cost" in folder["apply.sql"]


def test_a_pod_asks_for_its_own_huge_pages():
    folder = files(described(ram="256GB", limit="64GB", pool=60_000, free_pages=20_000, platform="cloudnative-pg"))
    patch = json.loads(folder["RUNBOOK.md"].partition("-p '")[2].partition("'")[0])["spec"]
    requests, buffers = patch["resources"]["requests"], parse_size(patch["postgresql"]["parameters"]["shared_buffers"])
    assert buffers < parse_size(requests["hugepages-2Mi"]) < 1.1 * buffers
    assert "supervised" in folder["RUNBOOK.md"]
    assert "resources back" in folder["RUNBOOK.md"].partition("### Roll back")[2]


def test_wal_may_never_take_the_whole_of_its_volume():
    writing = WRITING | {"host.storage.wal_free": 9 * GB}
    size = advised(described(writing, platform="cloudnative-pg")).plan.settings["max_wal_size"]
    assert GB < parse_size(size) < 9 * GB


@pytest.mark.parametrize(("today", "planned"), [("4MB", "16MB"), ("8MB", None)])
def test_work_mem_is_raised_only_by_a_step_worth_making(today, planned):
    assert advised(described(**UNTUNED, work_mem=today)).plan.settings.get("work_mem") == planned


def test_a_platform_that_is_only_known_to_be_managed_gets_no_alter_system():
    folder = files(described(**UNTUNED, platform="managed"))
    assert "shared_buffers" in folder["RUNBOOK.md"]
    assert not any("ALTER SYSTEM SET" in text for text in folder.values())
