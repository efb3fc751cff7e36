"""work_mem for the role that spills: found on a real server, applied as written, and taken back."""

from contextlib import closing

import pytest
from msgspec.structs import replace
from psycopg import sql

from pgcaliper.cli.json_output import assessment_json
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.export.runbook import fleet_files
from pgcaliper.export.runbook.folder import plan_files
from pgcaliper.measure.delivery.changes import was_applied
from pgcaliper.model.diagnosis import LoadProfile
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Override, measured
from pgcaliper.model.findings import Decision
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.pooler import ConnectionGroup
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.units import MB
from pgcaliper.model.writers import SpillingRole
from pgcaliper.workflows.assessing import with_current_advice
from pgcaliper.workflows.fleet import fleet_of
from tests.advise.test_cluster import node, standby
from tests.support.advice import advised, described, finding
from tests.support.observing import observed_around
from tests.support.postgres import PASSWORD, running_server
from tests.support.runbooks import psql

ROLE = 'Night $$ "batch" o\'\\x'
SORT = "SELECT n FROM numbers ORDER BY -n OFFSET 299999"


@pytest.mark.parametrize("earlier", [None, "2048"])
def test_the_spills_stop_once_the_plan_is_applied_and_return_with_its_rollback(earlier):
    with running_server(settings={"max_parallel_workers_per_gather": "0"}) as server:
        role = sql.Identifier(ROLE).as_string()
        server.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        server.sql("CREATE TABLE numbers AS SELECT generate_series(1, 300000) AS n; GRANT SELECT ON numbers TO PUBLIC")
        if earlier:
            server.sql(f"ALTER ROLE {role} SET work_mem = {earlier}")

        def spills():
            return "Disk" in str(server.sql(f"EXPLAIN ANALYZE {SORT}", user=ROLE))

        with closing(server.connect(user=ROLE)) as session:
            work = f"{SORT}; SELECT pg_stat_force_next_flush()", f"BEGIN; DECLARE c CURSOR FOR {SORT}; FETCH 1 FROM c"
            before = observed_around(server, lambda: [session.execute(each) for each in work])
        plan = before.advice.plan
        (change,) = assessment_json(before)["role_settings"]
        assert (change["role"], change["inherited"]) == (ROLE, earlier is None)
        assert "work_mem" not in plan.settings
        assert f"{change['proposed']} for role “{ROLE}”" in finding(before.advice, "working-memory").action
        copy = redacted(before)
        assert "Night" not in repr(copy) + render_markdown(copy, ReportOptions())

        files = plan_files(before.facts, replace(plan, changes=(), stages=(), pooler=None), before.identity)
        assert spills()
        with pytest.raises(Failure, match="WRONG"):
            psql(server, files["verify.sql"])
        psql(server, files["apply.sql"])
        psql(server, files["verify.sql"])
        after = observed_around(server, lambda: server.sql(SORT, user=ROLE))
        assert not spills()
        assert was_applied("role_work_mem", before, after)
        assert not was_applied("role_work_mem", before, before)
        for_all = before.facts.overlaid({"settings.work_mem": measured(change["proposed"], "")})
        assert was_applied("role_work_mem", before, replace(before, facts=for_all)) == (earlier is None)
        psql(server, files["rollback.sql"])
        assert server.value("SHOW work_mem", user=ROLE) == ("2MB" if earlier else "4MB")
        assert server.value("SELECT count(*) FROM pg_db_role_setting") == bool(earlier)
        assert spills()

        server.sql(f"ALTER ROLE {role} SET work_mem = '3MB'")
        for name in "apply.sql", "rollback.sql":
            with pytest.raises(Failure, match="neither the assessed nor the planned"):
                psql(server, files[name])


def spilling(*roles, **entered):
    facts = described({"workload.temp_per_second": 5 * MB, "workload.temp_file_size": 6 * MB}, **entered)
    return replace(facts, profile=LoadProfile(spilling_roles=roles or (SpillingRole("analyst", 1, 10 * MB, 2),)))


def planned(facts, **choices):
    return [(each.role, each.database, each.proposed) for each in advised(facts, **choices).plan.role_changes]


def test_the_budget_counts_the_roles_sessions_and_decides():
    budgets = advised(spilling()).budgets
    assert budgets.planned.working_memory - budgets.now.working_memory == 2 * 2 * (64 - 4) * MB
    crowded = advised(spilling(SpillingRole("analyst", 1, 10 * MB, 200)))
    assert not crowded.plan.role_changes
    assert "work_mem" not in crowded.plan.settings
    assert "SET LOCAL" in finding(crowded, "working-memory").action


@pytest.mark.parametrize(
    ("own", "oldest", "expected"),
    [("64MB", 600, []), ("64MB", 2, [("analyst", "", "128MB")]), ("16MB", 600, [("analyst", "", "64MB")])],
)
def test_a_value_that_old_sessions_do_not_have_yet_is_not_raised_again(own, oldest, expected):
    sessions = ConnectionGroup(role="analyst", database="shop", connections=2, oldest=oldest)
    facts = replace(spilling(), overrides=(Override("analyst", "", "work_mem", own),), connection_groups=(sessions,))
    assert planned(facts) == expected
    assert "work_mem" not in advised(facts).plan.settings
    assert ("Have its sessions reconnect" in finding(advised(facts), "working-memory").action) == (not expected)


def test_spills_of_many_roles_raise_the_servers_value():
    plan = advised(spilling(*(SpillingRole(name, 0.2, MB, 1) for name in "abcde"))).plan
    assert (plan.role_stage, plan.settings["work_mem"]) == (None, "32MB")


def test_pins_dismissal_and_a_value_for_one_database():
    assert planned(spilling(), pins={"role_work_mem": "48MB"}) == [("analyst", "", "48MB")]
    assert planned(spilling(), decisions={"working-memory": Decision(kind="dismiss", reason="No")}) == []
    shadowed = replace(spilling(), overrides=(Override("analyst", "shop", "work_mem", "8MB"),))
    assert planned(shadowed) == [("analyst", "", "64MB"), ("analyst", "shop", "64MB")]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_platform_alters_the_role(platform):
    facts = spilling(platform=platform)
    files = plan_files(facts, advised(facts).plan, Identity())
    assert "ALTER ROLE \"analyst\" SET work_mem = '64MB';" in files["apply.sql"]


@pytest.mark.parametrize("platform", ["self-managed", "patroni"])
def test_a_cluster_changes_the_role_once_on_its_primary(platform):
    load = {"workload.temp_per_second": 5 * MB, "workload.temp_file_size": 6 * MB, "server.platform": platform}
    servers = [node("a", load), standby("b", load), standby("c", load)]
    fleet = fleet_of([with_current_advice(replace(each, profile=spilling().profile)) for each in servers])
    files = fleet_files(fleet)
    (script,) = (name for name, text in files.items() if name.endswith("apply.sql") and "ALTER ROLE" in text)
    assert script.endswith("-a-roles/apply.sql")
    assert files["RUNBOOK.md"].count(" SET work_mem") == 1
