"""However a run ends, the load ends, finished results stay, and the scratch database goes or is found again."""

import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from pgcaliper.access import ssh_link
from pgcaliper.measure.probes import drop_scratch_database, find_scratch_databases, run_probes, running, scratch
from pgcaliper.measure.probes.runner import ProbeRunner
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.model.units import MB
from tests.support.needs import eventually, program
from tests.support.postgres import running_server
from tests.support.probing import brief_plan, probe_sessions, run_and_meddle, scratch_databases
from tests.support.proxy import Proxy
from tests.support.visit import visit

# So long that a test which waited for the run's own end would time out.
ENDLESS = 600


@pytest.fixture(scope="module")
def own():
    with running_server() as server:
        yield server


@pytest.fixture(autouse=True)
def straight_to_the_load(monkeypatch):
    monkeypatch.setattr(ProbeRunner, "check_round_trip", lambda _: None)


@pytest.fixture(autouse=True)
def nothing_is_left(own):
    yield
    eventually(lambda: probe_sessions(own) == 0)
    assert scratch_databases(own) == []
    assert not pgbench_children()


def pgbench_children():
    return [child for child in psutil.Process().children() if child.name() == "pgbench"]


def interrupted(server, meddle, conninfo=None, **target):
    with visit(conninfo or server.conninfo(), **target) as (live_server, facts):
        return run_and_meddle(
            live_server, facts, brief_plan(live_server, facts, "select-only", seconds=ENDLESS), meddle
        )


@pytest.mark.usefixtures("patient_probes")
def test_stop_ends_pgbench_on_the_far_side_of_ssh(own, sshd):
    with visit(own.conninfo(), host_access="ssh", ssh_destination=sshd.destination) as (live_server, facts):
        plan = brief_plan(live_server, facts, "select-only", seconds=ENDLESS)
        outcome = run_and_meddle(live_server, facts, plan, Task.cancel)

    assert plan.setup.pgbench.shell.remote
    assert (outcome.cancelled, outcome.results, outcome.left_behind) == (True, (), "")


@pytest.mark.usefixtures("patient_probes")
def test_stop_keeps_finished_results_and_ends_a_statement_that_outlives_pgbench(own, tmp_path):
    (tmp_path / "slow.sql").write_text(f"SELECT pg_sleep({ENDLESS});")
    task = Task()

    def stop_once_it_sleeps():
        eventually(lambda: own.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        task.cancel()

    with visit(own.conninfo()) as (live_server, facts):
        plan = brief_plan(live_server, facts, "round-trip", script=tmp_path / "slow.sql")
        threading.Thread(target=stop_once_it_sleeps).start()
        outcome = run_probes(live_server, facts, plan, task)

    assert [result.name for result in outcome.results] == ["round-trip"]
    assert [probe.name for probe in outcome.skipped] == ["script"]


@pytest.mark.usefixtures("patient_probes")
def test_a_killed_pgbench_gives_no_result(own):
    outcome = interrupted(own, lambda _: pgbench_children()[0].kill())

    assert (outcome.results, outcome.cancelled) == ((), False)
    assert "signal 9" in outcome.stopped


def test_a_restart_ends_the_probes_and_the_scratch_database_still_goes(own):
    outcome = interrupted(own, lambda _: own.restart())

    assert outcome.results == ()
    assert "lost" in outcome.stopped or "did not finish" in outcome.stopped


def test_a_killed_ssh_takes_the_remote_pgbench_with_it(own, sshd):
    def kill_ssh(_):
        next(child for child in psutil.Process().children() if child.name() == "ssh").kill()

    outcome = interrupted(own, kill_ssh, host_access="ssh", ssh_destination=sshd.destination)

    assert outcome.results == ()
    assert "SSH" in outcome.stopped


@pytest.mark.usefixtures("patient_probes")
def test_a_server_that_cannot_write_the_tables_ends_the_probes(own):
    with visit(own.conninfo()) as (live_server, facts):
        plan = brief_plan(live_server, facts, "select-only")
        # Room for a WAL segment, but not for the accounts.
        limit = [program("prlimit"), f"--pid={live_server.postmaster_pid}"]
        own.cluster.shell.run([*limit, f"--fsize={17 * MB}:"], Task(), unprivileged=True)
        try:
            outcome = run_probes(live_server, facts, replace(plan, setup=replace(plan.setup, scale=2)), Task())
        finally:
            own.cluster.shell.run([*limit, "--fsize=unlimited:"], Task(), unprivileged=True)

    assert outcome.results == ()
    assert "could not extend file" in outcome.stopped


@pytest.mark.usefixtures("patient_probes")
def test_a_privilege_revoked_midway_ends_the_probes(own):
    own.sql("CREATE ROLE consultant LOGIN CREATEDB PASSWORD 'x'")

    def revoke(_):
        own.sql("REVOKE ALL ON pgbench_accounts FROM consultant", dbname=scratch_databases(own)[0])

    outcome = interrupted(own, revoke, own.conninfo(user="consultant", password="x"))

    assert outcome.results == ()
    assert "permission denied" in outcome.stopped


def test_after_a_stalled_link_the_next_connection_finds_the_scratch_database(own, monkeypatch):
    with Proxy(own.port) as link, monkeypatch.context() as impatient:

        def stall(_task):
            # The short timeouts hold only while the link is stalled: a busy machine can exceed them at other times.
            link.stall()
            impatient.setattr(running, "RECONNECT_SECONDS", 0.3)
            impatient.setattr("pgcaliper.access.database.STALL_SECONDS", 0.5)
            impatient.setattr("pgcaliper.measure.probes.vitals.ANSWER_SECONDS", 1)

        outcome = interrupted(own, stall, own.conninfo(port=link.port))

    assert "did not answer" in outcome.stopped
    assert outcome.left_behind in outcome.stopped
    with visit(own.conninfo()) as (live_server, _):
        assert eventually(lambda: find_scratch_databases(live_server, Task())) == [outcome.left_behind]
        drop_scratch_database(live_server, outcome.left_behind, Task())


@pytest.mark.parametrize("tunnel", [False, True])
def test_stop_does_not_wait_out_a_stalled_ssh_link(own, sshd, monkeypatch, tunnel):
    monkeypatch.setattr(ssh_link, "SILENCE_SECONDS", ENDLESS)
    with Proxy(sshd.port) as link:
        target = {"host_access": "ssh", "ssh_destination": sshd.on_port(link.port), "ssh_tunnel": tunnel}
        outcome = interrupted(own, lambda task: (link.stall(), task.cancel()), **target)

    assert outcome.cancelled
    assert bool(outcome.left_behind) == tunnel
    with visit(own.conninfo()) as (live_server, _):
        if tunnel:
            eventually(lambda: find_scratch_databases(live_server, Task()))
            drop_scratch_database(live_server, outcome.left_behind, Task())


def stopped_at_the_drop(server, monkeypatch, meddle, **changes):
    """Stops a run, and calls meddle(name) just before its DROP DATABASE is sent."""
    monkeypatch.setattr(running, "DROP_SECONDS_AFTER_STOP", 1)
    monkeypatch.setattr(scratch, "DDL_TIMEOUT", ENDLESS)
    statement = scratch.drop_statement
    monkeypatch.setattr(scratch, "drop_statement", lambda name: (meddle(name), statement(name))[1])
    outcome = interrupted(server, Task.cancel, server.conninfo(**changes))
    monkeypatch.setattr(scratch, "drop_statement", statement)
    assert outcome.cancelled
    assert f"not confirmed that it dropped the scratch database {outcome.left_behind}." in outcome.stopped
    return outcome


def test_stop_gives_up_on_a_drop_over_a_stalled_link_and_names_what_is_left(own, monkeypatch):
    with Proxy(own.port) as link:
        outcome = stopped_at_the_drop(own, monkeypatch, lambda _: link.stall(), port=link.port)
        with visit(own.conninfo()) as (live_server, _):
            assert eventually(lambda: find_scratch_databases(live_server, Task())) == [outcome.left_behind]
            drop_scratch_database(live_server, outcome.left_behind, Task())


def test_a_slow_drop_that_stop_gave_up_on_still_finishes(own, monkeypatch):
    with own.connect() as holder, holder.transaction():
        stopped_at_the_drop(own, monkeypatch, lambda name: holder.execute(f"COMMENT ON DATABASE {name} IS 'held'"))

    eventually(lambda: scratch_databases(own) == [])


def test_after_kill_9_the_load_ends_by_itself_and_the_leftover_is_found(own, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("pgcaliper.measure.probes.scratch.SETTLE_SECONDS", 0)
    source = f"""
import sys
from tests.support.probing import brief_plan, run_and_meddle
from tests.support.visit import visit
with visit(sys.stdin.readline()) as (live_server, facts):
    plan = brief_plan(live_server, facts, "select-only", seconds={ENDLESS})
    run_and_meddle(live_server, facts, plan, lambda task: print("running", flush=True))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        visit(own.conninfo()) as (live_server, _),
        subprocess.Popen([sys.executable, "-c", source], cwd=Path(__file__).parents[3], **pipes) as child,
    ):
        try:
            print(own.conninfo(), file=child.stdin, flush=True)
            assert child.stdout.readline() == "running\n"
            [name] = scratch_databases(own)
            with pytest.raises(Failure, match="running in"):
                drop_scratch_database(live_server, name, Task())
        finally:
            child.kill()

        eventually(lambda: probe_sessions(own) == 0)
        assert eventually(lambda: find_scratch_databases(live_server, Task())) == [name]
        drop_scratch_database(live_server, name, Task())


@pytest.mark.parametrize("name", ["shop", "pgcaliper_scratch_mine", "old_pgcaliper_scratch_0123456789ab"])
def test_nothing_without_the_marker_is_offered_or_dropped(own, name):
    own.sql(f"CREATE DATABASE {name}")

    with visit(own.conninfo()) as (live_server, _):
        assert find_scratch_databases(live_server, Task()) == []
        with pytest.raises(Failure, match="not one of pgcaliper's"):
            drop_scratch_database(live_server, name, Task())

    own.sql(f"DROP DATABASE {name}")
