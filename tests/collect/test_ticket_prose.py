"""What a ticket says in its own words about the host, the service, its limits and its errors."""

import pytest

from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import with_entries
from pgcaliper.workflows.importing import open_readings
from tests.support.advice import finding
from tests.support.tickets import RAM, cautions, pasted

SMALL_BUFFERS = "\nshared_buffers = 256MB\n" + RAM


def values(assessment, *keys):
    return [assessment.facts[key].value for key in keys]


@pytest.mark.parametrize(
    "text",
    [
        "- **PostgreSQL version:** 15.4\n- **RAM:** 32 GB\n- **CPU:** 8 vCPU\n\nwork_mem = 8MB",
        "| RAM | 32GiB |\n| Cores | 8 |\n| PostgreSQL | 15.4 |\n| work_mem | 8MB |",
        "Hi, we run Postgres 15.4 on a VM with 32GB RAM and 8 cores. work_mem=8MB. Since Tuesday it is slow",
        "Server: 8 cores / 32GB RAM / NVMe SSD\nPostgreSQL 15.4, Ubuntu 22.04\nwork_mem: 8MB",
        "PG 15.4 (8 vCPUs, 32 GB of memory)\nwork_mem = 8MB",
    ],
)
def test_the_hardware_and_the_version_are_read_from_a_plain_statement(text):
    keys = "host.memory.total", "host.cpu.count", "server.version", "settings.work_mem"
    assert values(pasted(text), *keys) == [32 * GB, 8, "15.4", "8MB"]


@pytest.mark.parametrize(
    "text",
    ["The app server has 8GB RAM.", "Postgres is using 8 GB of memory", "Replica: 8GB RAM", "Is 8GB RAM enough?"],
)
def test_memory_that_need_not_be_the_servers_is_asked_about(text):
    assessment = pasted(text)
    assert not assessment.facts.known("host.memory.total")
    assert [each.readings for each in open_readings(assessment)] == [{"8 GB": {"host.memory.total": 8 * GB}}]


def test_a_doubt_in_one_sentence_covers_the_settings_in_the_next():
    assert pasted("A blog suggests this. shared_buffers=8GB, work_mem=8MB.").facts.unresolved("settings.work_mem")


def test_a_sentence_gives_way_to_meminfo_and_is_listed_if_it_differs():
    differing = pasted("Our server has 16GB RAM.\n" + RAM)
    assert differing.facts["host.memory.total"].value == 64 * GB
    assert "Not read: RAM (host.memory.total), on line 1" in cautions(differing)
    assert "Not read" not in cautions(pasted("Our server has 66GB RAM.\n" + RAM))


@pytest.mark.parametrize(
    ("text", "platform", "least"),
    [
        ("We are on RDS, db.r6g.2xlarge (64 GB RAM).", "rds", 16),
        ("RDS Aurora PostgreSQL 16\nRAM: 64 GB", "aurora", 40),
        ("Azure Database for PostgreSQL flexible server, 64 GB RAM", "azure", 16),
    ],
)
def test_a_service_that_is_named_has_its_own_defaults(text, platform, least):
    assessment = pasted(text + "\nwork_mem = 8MB")
    assert assessment.facts.platform.key == platform
    assert assessment.facts.setting_size("shared_buffers") >= least * GB
    assert "shared_buffers" not in assessment.advice.plan.settings


@pytest.mark.parametrize("text", ["We moved off RDS last year.\nRAM: 64 GB", "Cloud SQL\n" + RAM])
def test_no_default_is_taken_while_the_service_is_in_doubt(text):
    assessment = pasted(text + "\nwork_mem = 8MB")
    assert "shared_buffers" not in assessment.advice.plan.settings
    (question,) = open_readings(assessment)
    answered = with_entries(assessment, question.readings["self-managed"])
    assert answered.advice.plan.settings["shared_buffers"] == "16GB"


@pytest.mark.parametrize(
    "text",
    [
        "NAME   CPU %   MEM USAGE / LIMIT\npg     190%    1.95GiB / 2GiB",
        '"HostConfig": {\n    "Memory": 2147483648,',
        "The pod is restricted to 2Gi.",
        "primary:\n  resources:\n    requests:\n      memory: 256Mi",
        "apiVersion: acid.zalan.do/v1\nspec:\n  postgresql:\n    version: '16'",
        "env:\n  sizing:\n    memory: 2Gi",
    ],
)
def test_the_nodes_memory_is_not_sized_for_where_there_may_be_a_limit(text):
    assessment = pasted(text + "\n" + SMALL_BUFFERS)
    assert assessment.facts.unresolved("host.memory.limit")
    assert "shared_buffers" not in assessment.advice.plan.settings


@pytest.mark.parametrize(
    ("text", "killed"),
    [
        ("> 2026-05-01 10:00:01 UTC [77] LOG:  server process (PID 9) was terminated\n> by signal 9: Killed", True),
        ("2026-05-01 10:00:01 UTC [77] LOG:  server process (PID 9)\nwas terminated by signal 9: Killed", True),
        ("Postgres gets OOM killed every night.", True),
        ("The postmaster was killed by the OOM killer, with work_mem at 8MB", True),
        ("It has never been OOM killed.", False),
        ("Could it get OOM killed?", False),
        ("Our app was OOM-killed", False),
    ],
)
def test_a_kill_counts_once_when_it_is_wrapped_or_reported_in_words(text, killed):
    assessment = pasted(text + SMALL_BUFFERS)
    assert assessment.facts.integer("server.oom_kills") == (1 if killed else None)
    assert ("shared_buffers" in assessment.advice.plan.settings) != killed
    assert ("Not read: an out-of-memory error" in cautions(assessment)) != killed


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("Then it ran into out of memory trouble. work_mem = 8MB", "an out-of-memory error"),
        ("Hikari has a pool of 50, we believe", "application.pool_size"),
        ("max_client_conn = 100", "a setting of PgBouncer"),
        ("database|cl_active|cl_waiting\napp|4|lots", "SHOW POOLS"),
    ],
)
def test_what_is_not_read_is_listed(text, listed):
    assert listed in cautions(pasted(text + "\n" + SMALL_BUFFERS)).partition("Not read")[2]


def test_the_servers_short_options_are_read_and_no_other_programs():
    keys = "settings.shared_buffers", "settings.max_connections", "settings.work_mem"
    text = "/usr/lib/postgresql/16/bin/postgres -D /data -B 524288 -N 300\npsql -U postgres -S 5000"
    assert values(pasted(text), *keys) == ["4GB", "300", "4MB"]


def test_connections_are_counted_by_state_without_background_processes():
    text = " state | count\n---+---\n | 5\n idle | 412\n active | 6\n idle in transaction | 14\n(4 rows)"
    keys = (f"server.connections.{name}" for name in ("total", "active", "idle_in_transaction"))
    assert values(pasted(text), *keys) == [432, 6, 14]


def test_marked_up_cells_keep_their_values():
    pools = "| database | cl_active | cl_waiting |\n|--|--|--|\n| app | 40 | **77** |\n\n"
    assessment = pasted(pools + "| [shared_buffers](https://example.org/a) | 16 GB ✅ |\n| server_version | 16.2 |")
    keys = "pooler.clients_waiting", "settings.shared_buffers", "server.version"
    assert values(assessment, *keys) == [77, "16GB", "16.2"]


@pytest.mark.parametrize(("waited", "flagged"), [(400_000_000, True), (400_000, False)])
def test_show_stats_alone_shows_a_queue(waited, flagged):
    assessment = pasted(f"database|total_xact_count|total_wait_time\napp|1000|{waited}")
    assert finding(assessment.advice, "pooling").severity.needs_action == flagged


def test_a_compose_file_gives_its_pgbouncers_settings_too():
    pooler = "  bouncer:\n    image: pgbouncer\n    environment:\n      POOL_MODE: transaction\n"
    server = "  db:\n    image: postgres:16\n    command: postgres -c max_connections=90"
    facts = pasted(f"services:\n{pooler}      DEFAULT_POOL_SIZE: 100\n{server}").facts
    assert (facts.pooler.number("default_pool_size"), facts.setting("max_connections")) == (100, "90")


def test_a_terraform_instance_and_its_parameter_group_are_one_server():
    instance = 'resource "aws_db_instance" "a" {\n  engine = "postgres"\n  engine_version = "16.4"\n}\n'
    group = 'resource "aws_db_parameter_group" "a" {\n  family = "postgres16"\n  parameter {\n    name = "work_mem"\n'
    assessment = pasted(instance + group + "    value = 65536\n  }\n}")
    assert values(assessment, "server.platform", "settings.work_mem") == ["rds", "64MB"]
