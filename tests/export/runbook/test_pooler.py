"""The advice on pooling and its runbook, against real PgBouncer and PostgreSQL."""

import re
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from msgspec.structs import replace

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.export.runbook import plan_files
from pgcaliper.model.findings import Severity
from pgcaliper.model.pooler import PoolerEdit
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_snapshot
from tests.support.advice import advised, described, finding, prose
from tests.support.certificates import switch_on_tls
from tests.support.command import pgcaliper, pgcaliper_json
from tests.support.needs import eventually
from tests.support.pgbouncer import BUILDS, WATCHER, bouncer_folder, running_bouncer, started
from tests.support.pgbouncer_layouts import running_process
from tests.support.postgres import PASSWORD
from tests.support.runbooks import named, psql, sh
from tests.support.visit import idle_sessions, visit

# The host is left unread, since other tests keep this machine's CPUs busy.
HOST = {"host.memory.total": 16 * GB, "host.cpu.count": 4}
CHURN = {"server.connections.opened_per_second": 80}


def assess(server, bouncer=None, entered=HOST):
    console = bouncer and {"port": str(bouncer.port), "user": "postgres"}
    with visit(server.conninfo(), host_access="none", pooler=console) as (live_server, _):
        assessment = with_entries(with_snapshot(new_assessment(), live_server.inspect(Task())), entered)
    return assessment, finding(assessment.advice, "pooling")


def files_of(assessment):
    return plan_files(assessment.facts, assessment.advice.plan, assessment.identity)


@contextmanager
def held_clients(server, bouncer, statement, count, pool_size):
    """Their statements do not end, so every look at the pool sees the same thing."""
    running = "FROM pg_stat_activity WHERE application_name = 'shop' AND state = 'active'"
    with ExitStack() as held:
        sessions = [held.enter_context(closing(bouncer.connect(application_name="shop"))) for _ in range(count)]
        for session in sessions:
            session.pgconn.send_query(statement.encode())
        try:
            eventually(lambda: server.value(f"SELECT count(*) {running}") == min(count, pool_size))
            eventually(lambda: bouncer.pool()["cl_waiting"] == max(count - pool_size, 0))
            yield
        finally:
            held.close()
            eventually(lambda: not server.value(f"SELECT count(pg_terminate_backend(pid)) {running}"))


@pytest.mark.parametrize(
    ("build", "setup"),
    [
        (BUILDS[0], {"default_pool_size": 2}),
        (BUILDS[1], {"databases": {"postgres": "pool_size=2", "other": "dbname=postgres"}, "max_db_connections": 3}),
        (BUILDS[2], {"databases": {"*": "pool_size=2"}}),
    ],
    ids=BUILDS,
)
def test_a_starved_pool_is_found_and_the_runbook_removes_its_queue(server, build, setup):
    with running_bouncer(server, build, **setup) as bouncer:
        with held_clients(server, bouncer, "SELECT pg_sleep(600)", 30, 2):
            assessment, found = assess(server, bouncer)
        assert found.severity.needs_action
        assert "for a pool of 2" in found.title
        files = files_of(assessment)
        assert "WRONG" in sh(named(files, "pooler/verify.sh"), status=1)

        sh(named(files, "pooler/apply.sh"))
        assert "WRONG" not in sh(named(files, "pooler/verify.sh"))
        with held_clients(server, bouncer, "SELECT pg_sleep(600)", 30, 30):
            again, found = assess(server, bouncer)
        assert (found.severity, again.advice.plan.pooler) == (Severity.OK, None)

        bouncer.ini.write_text(bouncer.ini.read_text() + "query_wait_timeout = 99\n")
        sh(named(files, "pooler/rollback.sh"))
        assert next(row for row in bouncer.admin("SHOW DATABASES") if row["name"] == "postgres")["pool_size"] == 2
        assert "query_wait_timeout = 99" in bouncer.ini.read_text()


@pytest.mark.parametrize(
    ("statement", "size", "says"),
    [
        ("SELECT pg_sleep(600)", 20, "No client waits"),
        ("DO $$ BEGIN LOOP END LOOP; END $$", 2, "CPUs are saturated"),
        ("SELECT pg_advisory_xact_lock(1), pg_sleep(600)", 4, "wait for locks"),
    ],
    ids=["roomy", "cpu", "locks"],
)
def test_a_pool_that_more_connections_would_not_help_is_left_alone(server, statement, size, says):
    with running_bouncer(server, default_pool_size=size) as bouncer, held_clients(server, bouncer, statement, 8, size):
        assessment, found = assess(server, bouncer, HOST | {"host.cpu.count": 2})
    assert says in found.title
    assert assessment.advice.plan.pooler is None


def test_the_command_reads_the_console_or_a_file_and_never_passes_a_pooler_unread(server, tmp_path):
    with (
        running_bouncer(server, default_pool_size=2, auth_query="SELECT 'hunter2'") as bouncer,
        ExitStack() as held,
    ):
        blind = pgcaliper("assess", bouncer.conninfo(), "--json")
        held.enter_context(held_clients(server, bouncer, "SELECT pg_sleep(600)", 30, 2))
        console = f"port={bouncer.port} user={WATCHER} password={PASSWORD}"
        read = pgcaliper_json(
            "assess", server.conninfo(), "--host-access", "none", "--pooler", console, "-o", tmp_path / "a.pgcal"
        )
        from_file = pgcaliper_json("assess", "--from", bouncer.ini)

    assert f'--pooler "port={bouncer.port} user=postgres"' in blind.stderr
    assert re.search(r'"code": "pooling",\s+"severity": "unknown"', blind.stdout)
    assert read["facts"]["pooler.clients_waiting"]["value"] == 28
    assert read["plan"]["pooler"]["default_pool_size"] >= 30
    assert [(each["application"], each["connections"]) for each in read["holders"]] == [("shop", 2)]
    assert next(each for each in from_file["findings"] if each["code"] == "pooling")["severity"] == "unknown"
    assert "hunter2" not in str(from_file)


def test_pools_that_could_take_every_slot_are_shrunk_to_fit(start_server):
    server = start_server(settings={"max_connections": "40"})
    tenants = {f"tenant{number}": "dbname=postgres" for number in range(6)}
    with running_bouncer(server, databases=tenants, default_pool_size=20) as bouncer, ExitStack() as held:
        for name in tenants:
            held.enter_context(bouncer.connect(dbname=name)).execute("SELECT 1")
        assessment, found = assess(server, bouncer)
        assert "can open 120 connections" in found.title
        sh(named(files_of(assessment), "pooler/apply.sh"))
        assert assess(server, bouncer)[1].severity is Severity.OK


def test_session_pools_are_never_cut_below_their_clients(start_server):
    server = start_server(settings={"max_connections": "40"})
    tenants = {f"tenant-{number}": "dbname=postgres" for number in range(9)}
    names = [*tenants, *tenants, *tenants, *list(tenants)[:3]]
    setup = {"databases": tenants, "default_pool_size": 29, "pool_mode": "session", "query_wait_timeout": 20}
    with running_bouncer(server, **setup) as bouncer:

        def serve_all(held):
            for name in names:
                held.enter_context(bouncer.connect(dbname=name)).execute("SELECT 1")

        with ExitStack() as held:
            serve_all(held)
            assessment, _ = assess(server, bouncer)
        assert assessment.advice.plan.pooler.outline == "default_pool_size 29 → 4"
        sh(named(files_of(assessment), "pooler/apply.sh"))
        with ExitStack() as held:
            serve_all(held)


def test_processes_that_share_a_port_share_max_connections(start_server):
    server = start_server(settings={"max_connections": "100"})
    with running_bouncer(server, default_pool_size=2, so_reuseport=1) as bouncer, ExitStack() as held:
        others = [held.enter_context(bouncer_folder()) for _ in range(2)]
        for other in others:
            LocalShell().write(str(other.ini), f"%include {bouncer.ini}\nunix_socket_dir = {other.folder}\n")
            held.enter_context(running_process(other, str(other.ini)))
            eventually(lambda other=other: Path(other.folder, f".s.PGSQL.{bouncer.port}").exists())
        # The kernel spreads the clients out. Each process then has two at work, and a queue.
        waiting = [held.enter_context(closing(bouncer.connect())) for _ in range(150)]
        for client in waiting:
            client.pgconn.send_query(b"SELECT pg_sleep(60)")
        eventually(lambda: server.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == 6)
        assessment, found = assess(server, bouncer, HOST | {"host.cpu.count": 64})
    assert assessment.facts.integer("pooler.processes") == 3
    assert "one of an estimated 3 processes" in found.seen
    assert 2 < assessment.advice.plan.pooler.default_pool_size <= 97 // 3


def test_a_new_pooler_starts_whatever_its_databases_are_called(start_server):
    server = start_server()
    server.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
    server.sql('CREATE DATABASE "shop-eu"')
    assessment, _ = assess(server, entered=HOST | CHURN)
    edits = tuple(
        PoolerEdit(name="pool_size", current="2", proposed="7", reason="", database=name)
        for name in ("shop-eu", "my shop", "a:b", "pgbouncer")
    )
    plan = replace(assessment.advice.plan, pooler=replace(assessment.advice.plan.pooler, edits=edits))
    files = plan_files(assessment.facts, plan, assessment.identity)
    assert "7 for 'my shop'" in files["RUNBOOK.md"]
    with generated_pooler(server, files) as bouncer, bouncer.connect(user="app", dbname="shop-eu") as client:
        assert client.execute("SELECT current_database()").fetchone() == ("shop-eu",)


def test_slots_held_by_abandoned_transactions_are_an_outage_that_the_timeout_ends(start_server):
    server = start_server(settings={"max_connections": "30"})
    with idle_sessions(server, 26, "BEGIN"):
        assessment, found = assess(server)
        assert (found.severity, assessment.advice.plan.pooler) == (Severity.CRITICAL, None)
        assert "26 of 26 were idle in a transaction, all of them from 1 host" in found.seen
        psql(server, files_of(assessment)["apply.sql"].replace("'1min'", "'1s'"))
    with idle_sessions(server, 3, "BEGIN"):
        eventually(lambda: not server.value("SELECT count(*) FROM pg_stat_activity WHERE state LIKE 'idle in%%'"))


@contextmanager
def generated_pooler(server, files):
    """Follows the runbook, with a folder and a port of its own."""
    with bouncer_folder() as bouncer:

        def here(text):
            return text.replace("/etc/pgbouncer", bouncer.folder).replace("6432", str(bouncer.port))

        LocalShell().write(f"{bouncer.folder}/userlist.txt", "")
        LocalShell().write(str(bouncer.ini), here(named(files, "pgbouncer.ini")))
        for code in re.findall(r"```sh\n((?:umask|password=).*?)```", files["RUNBOOK.md"], re.DOTALL):
            sh(here(code), **server.cluster.environment)
        with started(bouncer):
            assert "cl_waiting" in sh(here(named(files, "pooler/verify.sh")))
            yield bouncer


def test_a_new_pooler_keeps_tls_on_both_sides(start_server, tmp_path):
    server = start_server()
    switch_on_tls(server, tmp_path)
    server.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
    with generated_pooler(server, files_of(assess(server, entered=HOST | CHURN)[0])) as bouncer:
        with bouncer.connect(user="app", sslmode="require") as client:
            assert client.execute("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()").fetchone() == (True,)
        with pytest.raises(psycopg.OperationalError):
            bouncer.connect(user="app", sslmode="disable")


def test_a_new_pooler_locks_no_tenant_out(start_server):
    server = start_server(settings={"max_connections": "50"})
    server.sql(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
    tenants = [f"tenant{number}" for number in range(12)]
    for name in tenants:
        server.sql(f"CREATE DATABASE {name}")
    script = f"{server.cluster.folder}/nap.sql"
    server.cluster.shell.write(script, "SELECT pg_sleep(0.02)")
    with closing(server.connect(dbname=tenants[0])):
        files = files_of(assess(server, entered=HOST | CHURN)[0])
    with generated_pooler(server, files) as bouncer:
        for name in tenants:
            load = ["-n", "-c", "10", "-t", "1", "-f", script, "-p", str(bouncer.port), "-U", "app", name]
            assert "processed: 10/10" in server.cluster.run("pgbench", load, Task(), 20)
        assert server.value("SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'") <= 27


def test_on_a_managed_service_the_providers_pooler_comes_first():
    facts = described(platform="neon", churn=80)
    advice = advised(facts)
    files = plan_files(facts, advice.plan, new_assessment().identity)
    assert "provider's own first" in prose(finding(advice, "pooling"))
    assert "server_tls_sslmode = verify-full" in named(files, "pgbouncer.ini")


def test_an_idle_crowd_with_memory_to_spare_is_information():
    advice = advised(
        described(ram="64GB", shared_buffers="16GB", data="200MB", connections=151, active=3, max_connections=300)
    )
    assert (finding(advice, "pooling").severity, advice.plan.pooler) == (Severity.INFO, None)


@pytest.mark.parametrize(
    ("seen", "severity"),
    [
        ({"server.connections.total": 2, "server.connections.active": 2}, Severity.UNKNOWN),
        ({"pooler.sign": "Pgpool runs on the host"}, Severity.UNKNOWN),
        ({"server.behind_pooler": True, "pooler.clients_waiting": 58, "pooler.longest_wait": 1}, Severity.WARNING),
        ({"server.behind_pooler": True, "pooler.clients_waiting": 0}, Severity.OK),
        ({}, Severity.OK),
    ],
)
def test_a_pooler_that_was_not_read(seen, severity):
    assert finding(advised(described(seen)), "pooling").severity is severity
