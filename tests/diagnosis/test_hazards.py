"""Each hazard on a real server: found, and gone once its advice is followed."""

import os
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.advise.checks import safeguards_hazards
from pgcaliper.collect.script import collector_script
from pgcaliper.export.delivery import what_changed
from pgcaliper.export.finding_commands import finding_commands
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.export.runbook import server_files
from pgcaliper.export.runbook.by_hand import steps_by_finding
from pgcaliper.export.summary import summarise
from pgcaliper.measure.compare import compare
from pgcaliper.model.capacity import Resource
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.scenario import Scenario
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, MB
from pgcaliper.store.assessments import save_assessment
from pgcaliper.workflows.assessing import new_assessment, with_snapshot
from pgcaliper.workflows.follow_up import with_baseline
from pgcaliper.workflows.importing import with_sources
from pgcaliper.workflows.scenarios import result_of
from tests.support import states
from tests.support.advice import advised, described, finding
from tests.support.live_servers import snapshot_of
from tests.support.needs import eventually
from tests.support.postgres import PASSWORD, running_server
from tests.support.recording import collecting
from tests.support.visit import visit

SAFE = {"fsync": "on", "wal_level": "hot_standby", "max_replication_slots": "2", "max_prepared_transactions": "2"}
SAFE |= {"archive_mode": "on", "archive_command": "true", "max_wal_senders": "2"}


@pytest.fixture(scope="module", params=[9.5, 17])
def safe(request):
    with running_server(request.param, SAFE) as server:
        yield states.with_shop(server)


def inspected(server, **login):
    with visit(server.conninfo(**login), host_access="none") as (live_server, _):
        return with_snapshot(new_assessment(), live_server.inspect(Task()))


def safeguards(server, **login):
    return finding(inspected(server, **login).advice, "safeguards")


def alter(server, name, value):
    server.sql(f"ALTER SYSTEM SET {name} = '{value}'")
    server.sql("SELECT pg_reload_conf()")
    eventually(lambda: server.value(f"SHOW {name}") == value)


def switch_wal(server):
    server.sql("INSERT INTO stock VALUES (0, 0)")
    server.sql("SELECT pg_switch_wal()" if server.cluster.tools.major >= 10 else "SELECT pg_switch_xlog()")


def test_full_page_writes_off(safe):
    alter(safe, "full_page_writes", "off")
    assert "full_page_writes is off" in summarise(inspected(safe)).verdict
    alter(safe, "full_page_writes", "on")
    assert safeguards(safe).severity == "ok"


def test_a_failing_archiver(safe):
    alter(safe, "archive_command", "false")
    switch_wal(safe)
    eventually(lambda: safe.value("SELECT failed_count FROM pg_stat_archiver"))
    assert safeguards(safe).title == "WAL archiving is failing"
    alter(safe, "archive_command", "true")
    switch_wal(safe)
    eventually(lambda: safe.value("SELECT last_archived_time > last_failed_time FROM pg_stat_archiver"))
    assert safeguards(safe).severity == "ok"


def test_an_archive_command_that_is_not_found_counts_no_failure_but_is_seen(start_server):
    server = states.with_shop(start_server(settings=SAFE | {"archive_command": "exit 127"}))
    server.sql(f"CREATE ROLE watcher LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_monitor")
    switch_wal(server)
    waiting = eventually(lambda: next(Path(server.cluster.data_directory).glob("pg_wal/archive_status/*.ready"), None))
    os.utime(waiting, (0, 0))
    assert safeguards(server, user="watcher").title == "WAL archiving has stalled"


def test_an_abandoned_slot_is_named_live_and_in_a_capture_but_not_in_a_redacted_copy(safe, tmp_path):
    if safe.cluster.tools.major >= 10:
        safe.sql("SELECT pg_create_physical_replication_slot('zanzibar', true)")
    else:
        # There a slot retains WAL only once it has had a consumer.
        safe.sql("SELECT pg_create_physical_replication_slot('zanzibar')")
        with Path(safe.cluster.data_directory, "pg_hba.conf").open("a") as rules:
            rules.write("host replication postgres 127.0.0.1/32 md5\n")
        safe.restart()
        receiver = [safe.cluster.tools["pg_receivexlog"], "--slot=zanzibar", "--synchronous", "-D", str(tmp_path)]
        with LocalShell().start(receiver, safe.cluster.environment):
            eventually(lambda: safe.value("SELECT restart_lsn FROM pg_replication_slots"))
        eventually(lambda: not safe.value("SELECT active FROM pg_replication_slots"))
    for _ in range(3):
        switch_wal(safe)
    with collecting(safe, tmp_path, collector_script()) as script:
        script.communicate()
    live, captured = inspected(safe), with_sources(new_assessment(), list(tmp_path.glob("*.tar.gz")), Task())
    safe.sql("SELECT pg_drop_replication_slot('zanzibar')")
    for assessment in live, captured:
        found = finding(assessment.advice, "safeguards")
        assert (found.severity, "“zanzibar”" in found.seen, "Not checked" in found.seen) == ("warning", True, False)
    save_assessment(redacted(live), tmp_path / "copy.json")
    assert b"zanzibar" not in (tmp_path / "copy.json").read_bytes()
    assert safeguards(safe).severity == "ok"


def test_a_synchronous_standby_that_is_not_there(safe):
    alter(safe, "synchronous_standby_names", "2 (east, west)" if safe.cluster.tools.major >= 10 else "east")
    found = safeguards(safe)
    alter(safe, "synchronous_standby_names", "")
    missing = "2 synchronous standbys are" if safe.cluster.tools.major >= 10 else "1 synchronous standby is"
    assert (found.severity, found.title) == ("critical", f"{missing} not connected, so every commit hangs")
    assert safeguards(safe).severity == "ok"


@pytest.mark.parametrize("kind", ["role", "database"])
def test_a_role_or_database_at_its_own_connection_limit(safe, tmp_path, kind):
    name = f"zanzibar_{kind}"
    safe.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    safe.sql(f"CREATE DATABASE {name}")
    safe.sql(f"ALTER {kind} {name} CONNECTION LIMIT 4")
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(psycopg.connect(safe.conninfo(user=name, dbname=name), password=PASSWORD))
        full = inspected(safe)
        (raising,) = steps_by_finding(full)["pooling"]
        safe.sql(raising.code)
        stack.enter_context(psycopg.connect(safe.conninfo(user=name, dbname=name), password=PASSWORD))
        raised = inspected(safe)
    safe.sql(f"ALTER {kind} {name} CONNECTION LIMIT -1")
    assert not finding(raised.advice, "pooling").severity.needs_action
    assert f"CONNECTION LIMIT of the {kind} “{name}” from 4 to 8" in what_changed(compare(full, raised))
    assert raising.code in render_markdown(full, ReportOptions(brief=True))
    assert render_markdown(full, ReportOptions()).count(raising.code) == 1
    assert "zanzibar" not in repr(redacted(with_baseline(raised, full)))
    title = f"The {kind} “{name}” uses 4 of its 4 connections, so logins are refused"
    assert finding(full.advice, "pooling").title == title
    assert result_of(full, Scenario(traffic=2)).as_configured.deciding == (Resource.CONNECTIONS,)
    save_assessment(redacted(full), tmp_path / "copy.json")
    assert b"zanzibar" not in (tmp_path / "copy.json").read_bytes()


def test_old_transactions_and_what_a_plain_role_cannot_see(safe, monkeypatch):
    monkeypatch.setattr(safeguards_hazards, "OLD_TRANSACTION", 1)
    monkeypatch.setattr(safeguards_hazards, "OLD_PREPARED_TRANSACTION", 1)
    with states.open_transaction(safe, "SELECT 1") as session:
        assert safeguards(safe, user="clerk").severity == "unknown"
        safe.sql("BEGIN; INSERT INTO stock VALUES (0, 0); PREPARE TRANSACTION 'forgotten'")
        eventually(lambda: safe.value("SELECT now() - prepared > '1s' FROM pg_prepared_xacts"))
        opened, prepared = safeguards(safe).seen.splitlines()
        assert f"“billing” (role “analyst”), pid {session.info.backend_pid}" in opened
        assert prepared.startswith("A prepared transaction")
    safe.sql("ROLLBACK PREPARED 'forgotten'")
    eventually(lambda: safeguards(safe).severity == "ok")


def test_wraparound_of_both_kinds(start_server):
    late = {"autovacuum_freeze_max_age": "2000000000", "autovacuum_multixact_freeze_max_age": "2000000000"}
    server = start_server(settings=late | {"autovacuum": "off"})
    server.stop()
    data = Path(server.cluster.data_directory)
    server.cluster.run("pg_resetwal", ["-x", str(0x60000000), "-m", f"{0x40000000},1", str(data)], Task())
    for name in "pg_xact/0600", "pg_multixact/offsets/4000":
        (data / name).write_bytes(bytes(8192))
        os.chown(data / name, data.stat().st_uid, data.stat().st_gid)
    server.start()
    found = safeguards(server)
    assert found.severity == "critical"
    assert found.title.startswith("Transaction IDs are 75% of the way to wraparound")
    assert "oldest multixact ID" in found.seen
    server.sql("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
    for database in "postgres", "template1", "template0":
        server.sql("VACUUM (FREEZE)", dbname=database)
    assert safeguards(server).title == "fsync is off, so a power cut can corrupt the database; autovacuum is off"


SLOT = {"server.inactive_slots": 1, "server.slot_retained_wal": 50 * GB}


@pytest.mark.parametrize(
    ("seen", "entered", "severity"),
    [
        ({}, {"fsync": "on", "autovacuum": "on", "full_page_writes": "on"}, "unknown"),
        ({"host.storage.filesystem": "zfs"}, {"full_page_writes": "off"}, "info"),
        ({}, {"full_page_writes": "off", "platform": "neon"}, "unknown"),
        (SLOT | {"host.storage.free": 500 * GB}, {}, "warning"),
        (SLOT | {"host.storage.free": 20 * GB}, {}, "critical"),
        (SLOT | {"host.storage.free": 20 * GB}, {"max_slot_wal_keep_size": "60GB"}, "warning"),
        (SLOT | {"server.slot_retained_wal": MB}, {}, "info"),
        ({"server.archiving": "failing", "host.storage.free": GB, "workload.wal_per_second": MB}, {}, "critical"),
    ],
)
def test_how_grave_each_is(seen, entered, severity):
    assert finding(advised(described(seen, **entered)), "safeguards").severity == severity


def test_the_sql_of_the_finding_turns_autovacuum_on_and_drops_the_abandoned_slot(start_server):
    server = start_server(settings={"autovacuum": "off", "fsync": "on", "full_page_writes": "on"})
    server.sql("SELECT pg_create_physical_replication_slot('gone', true)")

    assessment = with_snapshot(new_assessment(), snapshot_of(server))
    (commands,) = finding_commands(assessment, "safeguards")
    assert all(step.code in server_files(assessment)["RUNBOOK.md"] for step in commands.steps)
    for statement in (each for step in commands.steps for each in step.code.split(";") if each):
        server.sql(statement)

    eventually(lambda: server.value("SHOW autovacuum") == "on")
    assert server.sql("SELECT 1 FROM pg_replication_slots") == []
