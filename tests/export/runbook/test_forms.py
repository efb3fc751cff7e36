import subprocess

import pytest
from msgspec.structs import replace

from pgcaliper.export.runbook import build_runbook, fleet_files, plan_files
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts, SettingDetail
from pgcaliper.model.platforms import PLATFORMS
from pgcaliper.model.snapshot import Identity
from pgcaliper.workflows.assessing import with_pin
from pgcaliper.workflows.fleet import fleet_of
from tests.advise.test_cluster import UNTUNED, node, standby
from tests.support.advice import STATED_DEFAULTS, advised, described
from tests.support.needs import program

SMALL = {"shared_buffers": "128MB"}
LARGE = {"ram": "64GB", "storage": "ssd", "connections": 900, "active": 20, "max_connections": 1000}


def files(facts, identity=None):
    return plan_files(facts, advised(facts).plan, identity or Identity())


def steps(facts, stage, part):
    plan = advised(facts).plan
    index = [each.name for each in plan.stages].index(stage)
    return " ".join(
        f"{step.text} {step.code}" for step in getattr(build_runbook(facts, plan, Identity()).stages[index], part)
    )


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_what_waits_on_the_host_stays_out_of_the_top_folder():
    folder = files(described(**LARGE))
    assert "random_page_cost" in folder["apply.sql"]
    assert "shared_buffers" not in folder["apply.sql"]
    assert "shared_buffers = '16GB'" in folder["2-huge-pages/apply.sql"]
    assert folder["2-huge-pages/99-pgcaliper-huge-pages.conf"].startswith("vm.nr_hugepages = 84")
    assert "default_pool_size = 30" in folder["3-pooler/pgbouncer.ini"]


def test_an_empty_plan_still_has_its_three_scripts():
    assert set(files(described())) == {"RUNBOOK.md", "apply.sql", "verify.sql", "rollback.sql"}


def test_the_pool_is_reserved_read_back_and_kept_before_the_setting_changes():
    apply = steps(described(**LARGE), "huge-pages", "apply")
    assert in_order(apply, "sysctl -w", "sysctl -n", "/etc/sysctl.d", "huge_pages = 'on'", "Restart")


def test_a_pool_that_does_not_fit_beside_the_server_is_reserved_while_it_is_down():
    facts = described(ram="64GB", data="48GB", kind="read-mostly", shared_buffers="16GB")
    assert in_order(steps(facts, "huge-pages", "apply"), "stop PostgreSQL", "sysctl -w", "sysctl -n", "Start Postgre")
    assert in_order(steps(facts, "huge-pages", "roll_back"), "ALTER SYSTEM", "stop", "nr_hugepages=0", "Start Postgre")


def test_a_node_planned_alone_names_the_other_nodes_only_where_max_connections_ties_it_to_them():
    facts = described(connections=900, max_connections=1000, pooling_safe=True, standbys=2)
    assert "standby" not in steps(facts, "restart", "apply")
    assert "Every standby must have been raised first" in steps(facts, "restart", "roll_back")


@pytest.mark.parametrize(
    ("detail", "undo", "recorded"),
    [
        (SettingDetail("postmaster", "default"), "RESET shared_buffers", False),
        (
            SettingDetail("postmaster", "configuration file", source_file="/etc/extra.conf"),
            "RESET shared_buffers",
            False,
        ),
        (SettingDetail("postmaster", "configuration file", altered_to="16384"), "SET shared_buffers = '16384'", False),
        (SettingDetail("postmaster", "configuration file"), "SET shared_buffers = '128MB'", True),
    ],
)
def test_rolling_back_is_exact_or_starts_with_a_record(detail, undo, recorded):
    folder = files(Facts(described(ram="8GB", **SMALL, effective_cache_size="6GB").by_key, {"shared_buffers": detail}))
    assert undo in folder["rollback.sql"]
    assert ("record.sql" in folder) == recorded


def test_a_setting_from_the_command_line_needs_a_restart_even_if_others_of_its_kind_do_not():
    facts = described({"workload.wal_per_second": 50 * 2**20}, max_wal_size="1GB")
    on_command_line = Facts(facts.by_key, {"max_wal_size": SettingDetail("sighup", "command line")})
    for server, needed in (facts, "reload"), (on_command_line, "restart"):
        assert {each.disruption for each in advised(server).plan.changes if each.name == "max_wal_size"} == {needed}


def test_a_setting_from_the_command_line_is_changed_there():
    details = {"shared_buffers": SettingDetail("postmaster", "command line")}
    folder = files(Facts(described(**SMALL).by_key, details))
    assert "SET shared_buffers" not in folder["apply.sql"]
    assert "-c shared_buffers=4GB" in folder["RUNBOOK.md"]


@pytest.mark.parametrize(
    ("server", "name", "line"),
    [
        ({"version": "9.3.25"}, "postgresql.conf.fragment", "shared_buffers = '4GB'"),
        ({"allow_alter_system": "off"}, "postgresql.conf.fragment", "shared_buffers = '4GB'"),
        ({"platform": "patroni"}, "configure.sh", "shared_buffers - 4GB"),
        ({"platform": "rds"}, "parameters.txt", "shared_buffers = 524288 "),
        ({"platform": "azure"}, "parameters.txt", "work_mem = 16384 "),
        ({"platform": "cloud-sql"}, "parameters.txt", "max_wal_size = 4096 "),
        ({"platform": "supabase", "storage": "ssd"}, "apply.sql", "SET random_page_cost"),
    ],
)
def test_each_platform_gets_its_own_form(server, name, line):
    folder = files(described(**STATED_DEFAULTS | SMALL | server))
    assert line in folder[name]
    assert "ALTER SYSTEM" not in folder["apply.sql"]


def test_every_platforms_scripts_pass_shellcheck_and_names_stay_text(tmp_path):
    hostile = "x'; $(touch intruder)\n[evil]"
    identity = Identity(hostile, 5432, hostile, hostile, hostile, system=hostile)
    seen = {"host.thp.enabled": "always", "host.thp.defrag": "always", "host.vm.zone_reclaim_mode": 1}
    seen |= {"workload.wal_per_second": 50 * 2**20}
    folders = [files(described(seen, **LARGE, platform=platform), identity) for platform in PLATFORMS]
    primary = with_pin(node("a", UNTUNED | {"server.version": "16.4"}), "max_connections", "100")
    folders.append(fleet_files(fleet_of([primary, standby("b", UNTUNED)])))
    assert not any("intruder" in text for folder in folders for text in folder.values())

    scripts = {text for folder in folders for name, text in folder.items() if name.endswith(".sh")}
    for number, text in enumerate(scripts):
        (tmp_path / f"{number}.sh").write_text(text)
    checked = subprocess.run([program("shellcheck"), *tmp_path.iterdir()], text=True, capture_output=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    "edit", [{"proposed": "lots"}, {"proposed": "4GB; reboot"}, {"name": "no_such_setting"}, {"current": "plenty"}]
)
def test_a_plan_edited_into_nonsense_is_refused_in_words(edit):
    facts = described(**SMALL, platform="rds")
    plan = advised(facts).plan
    stage = replace(plan.stages[-1], changes=(replace(plan.stages[-1].changes[0], **edit),))
    with pytest.raises(Failure, match="makes no sense"):
        plan_files(facts, replace(plan, stages=(stage,)), Identity())


def test_a_windows_standby_gets_no_step_that_only_linux_could_take():
    folder = files(described(**LARGE, system="windows", standbys=1))
    assert "kernel" not in folder["RUNBOOK.md"].lower()
    assert "on a Linux machine close to the server" in folder["RUNBOOK.md"]
    assert "host=127.0.0.1" not in folder["3-pooler/pgbouncer.ini"]
