"""Limits, units, counts and denials in the words that people use."""

import pytest

from pgcaliper.model.units import GB
from tests.support.advice import finding
from tests.support.tickets import RAM, cautions, pasted

SMALL = f"shared_buffers = 256MB\n{RAM}"


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("Ops restricted the service to twelve gigabytes.", "host.memory.limit"),
        ("It lives in Docker with 6 gigs.", "host.memory.limit"),
        ("The database may use half of the memory.", "host.memory.limit"),
        ("There is a ceiling of 4096 megs on it", "host.memory.limit"),
        ("The ARC sits at around forty gigs.", "host.memory.zfs_cache"),
        ("Should we set zfs_arc_max to 8G?", "host.memory.zfs_cache"),
        ("$ cat /sys/module/zfs/parameters/zfs_arc_max\n0", "host.memory.zfs_cache"),
        ("zfs_arc_max=8589934592\nThe ARC is capped at 40 GB", "host.memory.zfs_cache"),
    ],
)
def test_a_size_near_a_word_for_a_limit_holds_back_every_memory_size(line, key):
    assessment = pasted(f"{SMALL}{line}\n")
    assert assessment.facts.unresolved(key)
    assert not {"shared_buffers", "work_mem"} & assessment.advice.plan.settings.keys()


@pytest.mark.parametrize("line", ["The disk quota is 500 GB.", "The pod restarted 3 times.", "CPU is capped at 80%."])
def test_a_limit_on_something_else_holds_nothing_back(line):
    assert pasted(f"{SMALL}{line}\n").advice.plan.settings["shared_buffers"] == "16GB"


@pytest.mark.parametrize(
    "text",
    [
        "options zfs zfs_arc_min=1073741824 zfs_arc_max=55834574848",
        "# cat /sys/module/zfs/parameters/zfs_arc_max\n55834574848",
        "Our ARC is limited to 52 gigs.",
        "c_max                           4    55834574848",
    ],
)
def test_the_arcs_limit_is_read_and_a_large_one_is_capped(text):
    assessment = pasted(f"{SMALL}{text}\n")
    assert assessment.facts.integer("host.memory.zfs_cache") == 52 * GB
    assert "Not read" not in cautions(assessment)
    assert "Cap the ARC" in " ".join(assessment.advice.plan.warnings)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("work_mem = 96 [MiB]", "96MB"),
        ("work_mem (in MB): 96", "96MB"),
        ("work_mem is 96 megs", "96MB"),
        ("work_mem: 96 (MB, I think)", None),
        ("All sizes are in MB.\nwork_mem = 96", None),
        ("work_mem = 96 # in MB", "96kB"),
        ("Postgres 14, 4 cores, 64 GB RAM\n| Name | Size in MiB |\n| work_mem | 96 |", "96MB"),
        ("Postgres 14, 64 GB RAM\n| Name | value_mb |\n| work_mem | 96 |", "96MB"),
        ("| Name | Value |\n| work_mem | 96 (mb) |", "96MB"),
    ],
)
def test_a_unit_apart_from_its_figure_is_applied_or_the_value_is_unknown(text, shown):
    assert pasted(f"{text}\n{RAM}").facts.setting("work_mem") == shown


@pytest.mark.parametrize(
    ("line", "outage"),
    [
        ('We found neither "deadlock detected" nor "sorry, too many clients already".', False),
        ("I haven't seen timeouts, crashes or FATAL: sorry, too many clients already", False),
        ('"sorry, too many clients already" never appears.', False),
        ("No crashes, but lots of FATAL: sorry, too many clients already", True),
        ("Users can't log in, sorry, too many clients already", True),
    ],
)
def test_a_denied_error_is_no_outage(line, outage):
    assert (finding(pasted(f"{SMALL}{line}\n").advice, "pooling").severity == "critical") == outage


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("morning all, checkout crawls, this is PG 14.9 on Debian, 12 cores, 48 GB RAM btw", True),
        ("PG 14.9, db.m5.4xlarge (12 cores, 48 GB RAM), one zone. We changed work_mem once.", True),
        ("next month we move to PG 14.9, 12 cores, 48 GB RAM", False),
        ("PG 14.9, 12 cores, 48 GB RAM. That was in spring.", False),
    ],
)
def test_a_list_of_the_version_and_hardware_is_read_amid_chat(text, read):
    facts = pasted(f"{text}\nshared_buffers = 1GB\n").facts
    assert (facts.integer("host.memory.total"), facts.integer("host.cpu.count")) == (
        (48 * GB, 12) if read else (None,) * 2
    )


def test_the_clients_are_read_or_listed():
    facts = pasted(
        f"{SMALL}It peaks at about 1,200 connections.\n12 app servers, each has\nmaximumPoolSize: 30\n"
    ).facts
    keys = "server.connections.total", "application.instances", "application.pool_size"
    assert [facts.integer(key) for key in keys] == [1200, 12, 30]
    assert "(server.connections.total), on line 3" in cautions(pasted(f"{SMALL}We often hold 900 idle sessions.\n"))
    assert pasted(f"{SMALL}maxPoolSize=5\n").facts.unresolved("application.instances")


@pytest.mark.parametrize(
    ("line", "notice"),
    [("Mem:  7821  6003", "(host.memory.total), on line 2"), ("It is an r5.large", "instance class")],
)
def test_a_hint_at_the_ram_is_listed(line, notice):
    assert notice in cautions(pasted(f"work_mem = 8MB\n{line}\n"))


def test_a_total_that_top_cut_short_is_restored_from_its_parts():
    facts = pasted("KiB Mem : 13186000+total,  2860004 free,  9000000 used, 12000000+buff/cache\n").facts
    assert facts.integer("host.memory.total") == 131860000 * 1024


def test_a_version_that_the_log_contradicts_is_pointed_out():
    start = "2026-03-01 09:00:00 UTC [7] LOG:  starting PostgreSQL 13.4 on x86_64-pc-linux-gnu, compiled by gcc, 64-bit"
    assert "the last start in the log is of 13.4" in cautions(pasted(f"We run Postgres 17\n{start}\n"))
