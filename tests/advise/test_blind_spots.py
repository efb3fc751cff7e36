"""What only the running server shows: spills, settings of roles, kills, growth, CPU and lag."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from pgcaliper.export.runbook import plan_files
from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.interpret.workload import observed_facts
from pgcaliper.model.facts import Facts, inferred
from pgcaliper.model.findings import Severity
from pgcaliper.model.probes import ProbeResult
from pgcaliper.model.units import GB, MB
from pgcaliper.workflows.assessing import measured_facts, new_assessment
from tests.support.advice import advised, described, finding, prose
from tests.support.live_servers import facts_of, snapshot_of
from tests.support.needs import eventually
from tests.support.observing import observed_around, pgbench
from tests.support.postgres import PASSWORD
from tests.support.runbooks import psql
from tests.support.samples import observation_of
from tests.support.standby import running_standby

HOST = {"host.memory.total": 16 * GB, "host.dedicated": True, "host.memory.other_clusters": 0}
SORT = "SELECT tag FROM events ORDER BY tag OFFSET 199999;"


def test_spills_are_found_and_the_advised_work_mem_ends_them(start_server):
    server = start_server()
    server.sql("CREATE TABLE events AS SELECT md5(n::text) AS tag FROM generate_series(1, 200000) n")

    def sorting():
        return observed_around(server, lambda: pgbench(server, "-t", 2, script=SORT))

    spilling = sorting()
    facts, advice = spilling.facts, spilling.advice
    assert "spill" in finding(advice, "working-memory").title, facts["workload.temp_per_second"]
    assert "not observed" in facts_of(server)["workload.temp_per_second"].source

    psql(server, plan_files(facts, advice.plan, new_assessment().identity)["apply.sql"])
    eventually(lambda: server.value("SHOW work_mem") == advice.plan.settings["work_mem"])
    assert sorting().facts.number("workload.temp_per_second") == 0
    assert advice.plan.effects["work_mem"].estimates[0].low == 0


def test_spills_too_large_for_every_connection_are_left_to_the_statement():
    advice = advised(described({"workload.temp_per_second": 9 * MB, "workload.temp_file_size": 2 * GB}))
    assert "work_mem" not in advice.plan.settings
    assert "SET LOCAL" in finding(advice, "working-memory").action
    assert finding(advised(described()), "working-memory").severity is Severity.UNKNOWN


@pytest.mark.parametrize("scope", ["ROLE app", "DATABASE postgres", "ROLE app IN DATABASE postgres"])
def test_work_mem_of_a_role_or_database_counts_for_its_busy_sessions(start_server, scope):
    server = start_server()
    server.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
    server.sql("CREATE DATABASE elsewhere")
    server.sql(f"ALTER {scope} SET work_mem = '2GB'")
    sessions = [server.connect(user="app") for _ in range(20)]
    for session in sessions:
        session.pgconn.send_query(b"SELECT pg_sleep(60)")
    eventually(lambda: server.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == 20)
    advice = advised(with_entered(facts_of(server, "none", dbname="elsewhere"), HOST))
    for session in sessions:
        session.close()

    assert finding(advice, "memory-budget").severity is Severity.CRITICAL
    assert "ALTER ROLE" in finding(advice, "memory-budget").action
    assert "maintenance_work_mem" not in advice.plan.settings


@pytest.mark.parametrize("sign", [{"server.oom_kills": 2}, {"host.memory.pressure": 0.3}])
def test_when_memory_has_run_short_the_budget_never_passes_and_nothing_rises(sign):
    spilling = {"workload.temp_per_second": 9 * MB, "workload.temp_file_size": 8 * MB}
    assert advised(described(spilling, shared_buffers="128MB")).plan.settings.keys() >= {"shared_buffers", "work_mem"}

    advice = advised(described(spilling | sign, shared_buffers="128MB"))
    assert finding(advice, "memory-budget").severity.needs_action
    assert not advice.plan.settings.keys() & {"shared_buffers", "work_mem", "maintenance_work_mem"}
    assert "vm.nr_hugepages" not in advice.plan.sysctl


def test_stalls_with_plenty_of_memory_available_are_the_cache_turning_over():
    advice = advised(described({"host.memory.pressure": 0.3, "host.memory.available": 50 * GB}, shared_buffers="128MB"))
    assert "shared_buffers" in advice.plan.settings


def test_a_kill_before_the_last_quiet_month_is_history():
    advice = advised(described({"server.oom_kills": 2, "server.undisturbed": 90 * 86_400}))
    assert not finding(advice, "memory-budget").severity.needs_action


def test_kills_are_those_of_the_postmasters_cgroup_or_else_the_hosts(server):
    snapshot = snapshot_of(server, "local")
    own = {path for path in snapshot.files if Path(path).name in ("memory.events", "memory.oom_control")}
    on_host = {path: text for path, text in snapshot.files.items() if path not in own} | {
        "/proc/vmstat": "oom_kill 7\n"
    }
    assert interpret(replace(snapshot, files=on_host)).integer("server.oom_kills") == 7
    in_cgroup = on_host | dict.fromkeys(own, "oom 4\noom_kill 3\n")
    assert interpret(replace(snapshot, files=in_cgroup)).integer("server.oom_kills") == (3 if own else 7)


@pytest.mark.parametrize(
    ("size_at", "grows"), [(lambda t: t * MB // 20, True), (lambda t: min(t, 300) * MB // 10, False)]
)
def test_backends_that_keep_growing_are_found_and_those_that_level_off_are_not(size_at, grows):
    observation = observation_of(lambda t: {"private_memory": 20 * size_at(t), "backends_measured": 20}, 1800)
    facts = described().overlaid(observed_facts(observation, Facts()))
    assert ("keep growing" in finding(advised(facts), "memory-budget").title) == grows


@pytest.mark.parametrize(
    ("seen", "severity"),
    [
        ({"workload.cpu_busy": 0.98}, Severity.WARNING),
        ({"workload.cpu_busy": 0.6, "workload.cpu_steal": 0.35}, Severity.WARNING),
        ({"workload.running": 9}, Severity.WARNING),
        ({"workload.cpu_busy": 0.1, "workload.running": 2, "host.cpu.limit": 2}, Severity.WARNING),
        ({"workload.cpu_busy": 0.4, "workload.running": 3}, Severity.OK),
        ({"workload.running": 3}, Severity.UNKNOWN),
        ({"workload.running": 0.1}, Severity.OK),
        ({}, Severity.UNKNOWN),
    ],
)
def test_a_saturated_cpu(seen, severity):
    assert finding(advised(described(seen)), "cpu").severity is severity


@pytest.mark.parametrize(
    ("own", "title"),
    [(0.12, "PostgreSQL uses 12% of the CPU; other processes use 86%"), (0.9, "The CPUs are saturated: 98% busy")],
)
def test_the_cpu_finding_says_who_uses_it(own, title):
    seen = {"workload.cpu_busy": 0.98, "workload.cpu_postgres": own, "workload.cpu_others": 0.98 - own}
    assert finding(advised(described(seen)), "cpu").title == title


@pytest.mark.parametrize(("own", "step"), [(0.02, "move the other processes"), (0.7, "tune the statements")])
def test_busy_cpus_call_for_tuning_only_where_postgresql_uses_them(own, step):
    seen = {"workload.cpu_busy": 0.79, "workload.cpu_postgres": own, "workload.cpu_others": 0.79 - own}
    assert step in finding(advised(described(seen)), "cpu").action


def test_a_standby_that_stopped_replaying_is_seen_from_both_ends(start_server, monkeypatch):
    monkeypatch.setattr("pgcaliper.advise.checks.replay_lag.BACKLOG", MB)
    primary = start_server()
    with running_standby(primary) as standby:
        assert finding(advised(facts_of(standby)), "replay-lag").severity is Severity.OK
        standby.sql("SELECT pg_wal_replay_pause()")
        primary.sql("CREATE TABLE filler AS SELECT generate_series(1, 100000)")
        for node in primary, standby:
            eventually(lambda node=node: finding(advised(facts_of(node)), "replay-lag").severity is Severity.WARNING)


def test_reads_timed_under_the_real_load_outrank_a_probe_on_a_saturated_host():
    probe = ProbeResult(
        name="storage",
        title="Storage",
        summary="",
        finished_at=datetime.now(UTC),
        indicative=True,
        seconds=1,
        where="server",
        figures={"probe.random_read_time": 2.7},
    )
    assessment = replace(new_assessment(), observed={"workload.disk_read_time": inferred(0.18, "")}, probes=(probe,))
    facts = described().overlaid(measured_facts(assessment).by_key)

    assert facts.text("host.storage.class") == "ssd"
    assert "0.18 ms" in finding(advice := advised(facts), "storage-class").seen
    assert "slow storage" not in prose(finding(advice, "shared-buffers"))


@pytest.mark.parametrize(("own_reads", "expected"), [(0, None), (9 * MB, "ssd")])
def test_quick_reads_by_another_program_do_not_tell_the_storage_class(own_reads, expected):
    seen = {"disk_read_time": 0.06, "disk_reads_per_second": 10 * MB, "postgres_disk_reads_per_second": own_reads}
    assessment = replace(new_assessment(), observed={f"workload.{key}": inferred(seen[key], "") for key in seen})
    assert measured_facts(assessment).text("host.storage.class") == expected


def test_no_finding_is_surer_from_one_look_than_from_a_short_observation(server):
    strength = ["low", "medium", "high"].index
    look = with_entered(facts_of(server, "none"), HOST | {"server.data_size": 100 * GB})
    busy = {"commits": 900, "rollbacks": 0, "connections": 5, "active": 2, "idle_in_transaction": 0, "temp_bytes": 0}
    after = advised(look.overlaid(observed_facts(observation_of(lambda _t: busy, 240), look)))

    for before in advised(look).findings:
        later = finding(after, before.code)
        assert later.severity != before.severity or strength(later.confidence) >= strength(before.confidence), later
