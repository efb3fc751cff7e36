"""A cluster's plan, run as it is written on a real primary and standby, and under a real Patroni."""

from pathlib import Path

import pytest

from pgcaliper.export.runbook import fleet_files, plan_files
from pgcaliper.export.runbook.cluster import cluster_runbook
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_pin, with_snapshot
from pgcaliper.workflows.files import write_plan
from pgcaliper.workflows.fleet import fleet_of, neighbours
from pgcaliper.workflows.plan_folder import write_plan_folder
from tests.support.needs import eventually
from tests.support.patroni import running_patroni
from tests.support.runbooks import named, psql, restart_plan, sh
from tests.support.standby import running_standby
from tests.support.visit import visit

HOST = {"host.memory.total": 4 * GB, "host.cpu.count": 2, "constraints.no_huge_pages": True}


def assessed(node, name):
    with visit(node.conninfo(), host_access="none") as (live_server, _):
        return with_entries(with_snapshot(new_assessment(name=name), live_server.inspect(Task())), HOST)


def planned(primary, standby, **pins):
    leader = assessed(primary, "alpha")
    for name, value in pins.items():
        leader = with_pin(leader, name, value)
    return fleet_of([assessed(standby, "beta"), leader])


def follow(steps, nodes):
    """Each step on the node that it names. A restart is the one step that is left to the site's own tools."""
    restarted = []
    for step in steps:
        name = step.text.removeprefix("On ").partition(":")[0]
        script = "\n".join([*step.preamble, step.script or step.code])
        if "Restart PostgreSQL" in step.text:
            nodes[name].restart()
            restarted.append(name)
        elif step.language == "sql":
            if step.file == "replication.sql":
                eventually(lambda step=step, name=name: "WRONG" not in psql(nodes[name], step.code))
            psql(nodes[name], script)
        elif step.language == "sh":
            sh(script, PRIMARY=nodes["alpha"].conninfo(), STANDBY=nodes["beta"].conninfo())
    return restarted


@pytest.mark.parametrize(("limit", "order"), [("200", ["beta", "alpha"]), ("40", ["alpha", "beta"])])
def test_a_primary_and_its_standby_change_their_limit_and_go_back(start_server, limit, order):
    primary = start_server()
    with running_standby(primary) as standby:
        nodes = {"alpha": primary, "beta": standby}
        fleet = planned(primary, standby, max_connections=limit)
        stages = cluster_runbook(fleet, fleet.clusters[0]).stages
        files = fleet_files(fleet)
        with pytest.raises(Failure, match="This step is for a standby"):
            psql(primary, named(files, "beta-restart/apply.sql"))
        if limit == "40":
            logins = {"PRIMARY": primary.conninfo(), "STANDBY": standby.conninfo()}
            assert "max_connections = 40 first" in sh(named(files, "beta-restart/await-replay.sh"), 1, **logins)

        assert follow([step for stage in stages for step in (*stage.apply, *stage.verify)], nodes) == order
        assert [node.value("SHOW max_connections") for node in nodes.values()] == [limit, limit]
        assert planned(primary, standby).clusters[0].stages == ()

        assert follow([step for stage in reversed(stages) for step in stage.roll_back], nodes) == order[::-1]
        assert [node.value("SHOW max_connections") for node in nodes.values()] == ["100", "100"]
        primary.sql("CREATE TABLE afterwards ()")
        eventually(lambda: standby.value("SELECT to_regclass('afterwards')"))

        alpha, beta = reversed(fleet.servers)
        assert [(each.role, each.port) for each in neighbours(beta, [])] == [("upstream", primary.port)]
        assert [each.role for each in neighbours(alpha, [])] == ["standby"]
        assert neighbours(alpha, fleet.servers) == neighbours(beta, fleet.servers) == []


def scripts(folder, *names):
    return [path for stage in sorted(folder.iterdir()) for name in names if (path := stage / name).exists()]


@pytest.mark.timeout(400)
def test_patroni_lowers_the_limit_on_both_members_and_raises_it_again_on_rolling_back(tmp_path):
    with running_patroni({"max_connections": 100, "huge_pages": "off"}) as cluster:
        members = cluster.leader, cluster.replica
        write_plan(planned(*members, max_connections="40", shared_buffers="48MB"), tmp_path)

        def run(path, status=0, **variables):
            return cluster.run(path.read_text(), status, PLAN=str(tmp_path), **variables)

        def running_with():
            return {(each.value("SHOW max_connections"), each.value("SHOW shared_buffers")) for each in members}

        [configure] = tmp_path.glob("*-all-restart/configure.sh")
        cluster.replica.value("ALTER SYSTEM SET shared_buffers = '20MB'")
        assert "has a value of its own" in run(configure, 1, PATIENCE="4")
        assert "shared_buffers" not in cluster.run('patronictl show-config "$CLUSTER"')
        cluster.replica.value("ALTER SYSTEM RESET shared_buffers")

        for script in scripts(tmp_path, "configure.sh", "restart.sh", "verify.sh"):
            run(script)
        assert running_with() == {("40", "48MB")}

        cluster.run('patronictl edit-config "$CLUSTER" --force -s synchronous_mode=true -s slots.later.type=physical')
        for script in scripts(tmp_path, "unconfigure.sh")[::-1] + scripts(tmp_path, "restart-back.sh"):
            run(script)
        assert running_with() == {("100", "128MB")}
        assert eventually(lambda: cluster.streaming() == "sync", 30)
        assert cluster.leader.value("SELECT count(*) FROM pg_replication_slots WHERE slot_name = 'later'") == 1
        assert cluster.leader.value("SELECT timeline_id FROM pg_control_checkpoint()") == 1


@pytest.mark.timeout(400)
def test_a_patroni_standby_cluster_restarts_and_goes_back_when_a_member_does_not_start(start_server, tmp_path):
    # With System V shared memory, huge_pages = on cannot start.
    parameters = {"huge_pages": "off", "shared_memory_type": "sysv"}
    with running_patroni(parameters, upstream=start_server()) as cluster:
        leader = assessed(cluster.leader, "one")

        def run(plan, name, status=0, **variables):
            write_plan_folder(plan_files(leader.facts, plan, leader.identity), tmp_path / "plan")
            return cluster.run((tmp_path / "plan" / name).read_text(), status, PLAN=str(tmp_path / "plan"), **variables)

        def running_with(name):
            return {each.value(f"SHOW {name}") for each in (cluster.leader, cluster.replica)}

        assert "shared_buffers is 128MB" in run(restart_plan(shared_buffers=("1GB", "48MB")), "configure.sh", 1)
        sound = restart_plan(shared_buffers=("128MB", "48MB"))
        run(sound, "configure.sh")
        cluster.leader.value("ALTER SYSTEM SET max_files_per_process = 500")
        hba = Path(cluster.replica.value("SHOW hba_file"))
        rules = hba.read_text()
        hba.write_text(f"{rules}hots all all 10.0.0.0/8 md5\n")
        assert "pg_hba_file_rules" in run(sound, "restart.sh", 1)
        hba.write_text(rules)
        cluster.replica.value("SELECT pg_reload_conf()")
        assert "max_files_per_process is changed" in run(sound, "restart.sh", 1)
        assert running_with("shared_buffers") == {"128MB"}
        run(sound, "restart.sh", ACCEPT_PENDING="max_files_per_process")
        assert running_with("shared_buffers") == {"48MB"}

        fatal = restart_plan(huge_pages=("off", "on"))
        run(fatal, "configure.sh")
        started = cluster.leader.value("SELECT pg_postmaster_start_time()")
        assert "two did not come back" in run(fatal, "restart.sh", 1, PATIENCE="8")
        eventually(lambda: running_with("huge_pages") == {"off"}, 60)
        assert cluster.leader.value("SELECT pg_postmaster_start_time()") == started

        cluster.run('patronictl edit-config "$CLUSTER" --force -p huge_pages=try')
        unconfigure = (tmp_path / "plan" / "unconfigure.sh").read_text()
        assert "huge_pages set to try" in cluster.run(unconfigure, 1, PLAN=str(tmp_path / "plan"))
