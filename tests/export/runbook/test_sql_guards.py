"""The self-managed scripts refuse a server that is not as it was assessed, and take a failed change back."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from pgcaliper.export.runbook import plan_files
from pgcaliper.model.errors import Failure
from pgcaliper.model.plan import Disruption
from tests.export.runbook.test_cluster import assessed
from tests.export.runbook.test_real_servers import altered
from tests.support.needs import eventually
from tests.support.runbooks import psql, restart_plan, sh

SOUND = restart_plan(shared_buffers=("128MB", "48MB"), work_mem=("4MB", "8MB"))


def files_for(server, plan):
    assessment = assessed(server, "alpha")
    return plan_files(assessment.facts, plan, assessment.identity)


def append_to_conf(server, line):
    with Path(server.cluster.data_directory, "postgresql.conf").open("a") as file:
        file.write(f"{line}\n")


def test_no_script_runs_on_another_server(start_server):
    files, other = files_for(start_server(), SOUND), start_server()
    other.sql("ALTER SYSTEM SET work_mem = '4MB'")
    for name in "apply.sql", "verify.sql", "rollback.sql":
        with pytest.raises(Failure, match="not the server that was assessed"):
            psql(other, files[name])
    assert "not the server that was assessed" in restart(other, files["restart.sh"], 1)
    assert altered(other) == [("work_mem", "4MB")]


def test_apply_refuses_what_has_changed_since_the_assessment(start_server):
    server = start_server()
    files = files_for(server, SOUND)
    server.sql("ALTER SYSTEM SET shared_buffers = '64MB'")
    with pytest.raises(Failure, match="has set shared_buffers to 64MB"):
        psql(server, files["apply.sql"])
    server.restart()
    with pytest.raises(Failure, match="shared_buffers is 64MB"):
        psql(server, files["apply.sql"])
    assert altered(server) == [("shared_buffers", "64MB")]

    files = files_for(server, restart_plan(shared_buffers=("64MB", "48MB")))
    append_to_conf(server, "no_such_setting = 1")
    with pytest.raises(Failure, match="has an error"):
        psql(server, files["apply.sql"])


def test_one_refused_value_takes_the_others_back(start_server):
    server = start_server()
    server.sql("ALTER SYSTEM SET random_page_cost = 3.5")
    server.restart()
    plan = restart_plan(
        work_mem=("4MB", "8MB"), random_page_cost=("3.5", "1.1"), shared_memory_type=("mmap", "windows")
    )
    with pytest.raises(Failure, match="taken back"):
        psql(server, files_for(server, plan)["apply.sql"])
    assert altered(server) == [("random_page_cost", "3.5")]


def test_a_reload_names_what_else_it_brought_in(start_server):
    server = start_server()
    (stage,) = restart_plan(work_mem=("4MB", "8MB")).stages
    files = files_for(server, replace(SOUND, stages=(replace(stage, disruption=Disruption.RELOAD),)))
    append_to_conf(server, "seq_page_cost = 2")
    warnings = [line for line in psql(server, files["apply.sql"]).splitlines() if "WARNING" in line]
    assert warnings == ["WARNING: the reload also changed seq_page_cost to 2."]


def restart(server, script, status=0, **variables):
    """Runs the script, and acts as the service manager that its RESTART command asks."""
    request = Path(server.cluster.folder, "restart-request")
    command = f"touch {request}; while [ -e {request} ]; do sleep 0.1; done; pg_isready -q"
    login = {"PGHOST": "127.0.0.1", "PGPORT": str(server.port)}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sh, script, status, RESTART=command, **login, **variables)
        while eventually(lambda: running.done() or request.exists(), 120) and not running.done():
            with suppress(Failure):
                server.restart()
            request.unlink()
    return running.result()


def test_restart_brings_the_values_in_and_restart_back_takes_them_out(start_server):
    server = start_server()
    files = files_for(server, SOUND)
    assert "Run apply.sql first" in restart(server, files["restart.sh"], 1)
    psql(server, files["apply.sql"])
    restart(server, files["restart.sh"])
    psql(server, files["verify.sql"])
    assert "Run rollback.sql first" in restart(server, files["restart-back.sh"], 1)
    psql(server, files["rollback.sql"])
    restart(server, files["restart-back.sh"])
    assert (server.value("SHOW shared_buffers"), altered(server)) == ("128MB", [])


def test_a_server_that_does_not_come_back_starts_with_the_earlier_values(start_server):
    server = start_server()
    server.sql("ALTER SYSTEM SET random_page_cost = 3.5")
    server.sql("SELECT pg_reload_conf()")
    # Fewer connections than are reserved for superusers pass ALTER SYSTEM, and stop the start.
    files = files_for(server, restart_plan(max_connections=("100", "2"), work_mem=("4MB", "8MB")))
    psql(server, files["apply.sql"])
    assert "runs with the earlier ones again" in restart(server, files["restart.sh"], 1)
    shown = [server.value(f"SHOW {name}") for name in ("max_connections", "work_mem", "random_page_cost")]
    assert shown == ["100", "4MB", "3.5"]


def test_rollback_keeps_a_value_that_somebody_else_has_set(start_server):
    server = start_server()
    files = files_for(server, SOUND)

    def rollback_is_refused():
        server.sql("ALTER SYSTEM SET shared_buffers = '256MB'")
        server.sql("SELECT pg_reload_conf()")
        with pytest.raises(Failure, match="has set shared_buffers to 256MB"):
            psql(server, files["rollback.sql"])
        assert ("shared_buffers", "256MB") in altered(server)

    rollback_is_refused()
    server.sql("ALTER SYSTEM RESET shared_buffers")
    psql(server, files["apply.sql"])
    server.restart()
    rollback_is_refused()
    assert "shared_buffers is changed" in restart(server, files["restart-back.sh"], 1, ACCEPT_PENDING="shared_buffers")


def test_verify_fails_while_another_value_waits_for_the_next_restart(start_server):
    server = start_server()
    files = files_for(server, SOUND)
    psql(server, files["apply.sql"])
    server.restart()
    assert "WRONG" not in psql(server, files["verify.sql"])

    server.sql("ALTER SYSTEM SET shared_buffers = '256MB'")
    with pytest.raises(Failure, match="has set shared_buffers to 256MB"):
        psql(server, files["verify.sql"])
    assert "WRONG" not in psql(server, "SET SESSION AUTHORIZATION pg_monitor;\n" + files["verify.sql"])
