"""The scripts that change an existing PgBouncer, run against a real one."""

import os
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.export.runbook import plan_files
from pgcaliper.model.plan import Disruption, Plan, Pooler, Stage
from pgcaliper.model.pooler import ExistingPooler, PoolerEdit
from pgcaliper.model.snapshot import Identity
from tests.support.advice import described
from tests.support.needs import eventually, program
from tests.support.pgbouncer import BUILDS, WATCHER, queued_clients
from tests.support.pgbouncer_layouts import DATABASES, plain_layout, random_layout, running_layout, running_process
from tests.support.postgres import PASSWORD, tools
from tests.support.runbooks import named, sh

LAYOUTS = int(os.environ.get("PGCALIPER_TEST_LAYOUTS", "6"))
AWKS = ("mawk", "gawk", "busybox")


def edit(name, current, proposed, **where):
    return PoolerEdit(name=name, current=str(current), proposed=str(proposed), reason="", **where)


EDITS = (
    edit("max_client_conn", 100, 150),
    edit("pool_size", 2, 10, database="shop"),
    edit("pool_size", 2, 11, database="shop-eu"),
    edit("max_db_connections", 0, 12, database="shop-eu"),
)


def plan_for(bouncer, edits=EDITS):
    existing = ExistingPooler(source="console", file=str(bouncer.ini), port=bouncer.port, admin_role="postgres")
    stage = Stage(name="pooler", title="Pooler", disruption=Disruption.NONE, reason="")
    plan = Plan(pooler=Pooler("transaction", 2, 100, 0, existing=True, edits=edits), stages=(stage,))
    return plan_files(replace(described(), pooler=existing), plan, Identity())


def run(bouncer, name, status=0, edits=EDITS, **variables):
    return sh(named(plan_for(bouncer, edits), f"pooler/{name}.sh"), status, **variables)


def sizes(bouncer):
    for name in DATABASES:
        with bouncer.connect(dbname=name, connect_timeout=20) as client:
            assert client.execute("SELECT current_database()").fetchone() == ("postgres",)
    shown = {row["name"]: row["pool_size"] for row in bouncer.admin("SHOW DATABASES")}
    return [shown[name] for name in DATABASES]


def contents(bouncer, pattern="*.ini"):
    paths = (path for path in Path(bouncer.folder).glob(pattern) if path.is_file())
    return {path.name: (path.read_bytes(), path.stat().st_uid, path.stat().st_mode) for path in paths}


def program_folder(folder, name, code):
    (folder / name).write_text(f"#!/bin/sh\n{code}\n")
    (folder / name).chmod(0o755)
    return str(folder)


def with_awk(folder, name):
    """With BusyBox, its shell and its other programs are used too."""
    if name != "busybox":
        return program_folder(folder, "awk", f'exec {program(name)} "$@"')
    for applet in ["sh", "awk", "sed", "grep", "cp", "mv", "ls", "tr", "cut", "readlink", "timeout", "mktemp", "sync"]:
        (folder / applet).symlink_to(program(name))
    return str(folder)


@pytest.fixture
def bouncer(server):
    with running_layout(partial(plain_layout, server)) as running:
        yield running


@pytest.mark.parametrize("seed", range(LAYOUTS))
def test_any_layout_is_changed_and_changed_back(server, tmp_path, seed):
    build, awk = BUILDS[seed % 3], AWKS[(seed + seed // 3) % 3]
    layout = partial(random_layout, server, seed=seed)
    with running_layout(layout, build, relative=seed % 2) as bouncer:
        # Without the right to trace another account's process, root cannot see its working directory.
        given = {"PGBOUNCER_DIR": bouncer.folder} if os.geteuid() == 0 else {}
        script = partial(run, bouncer, PATH=with_awk(tmp_path, awk), **given)
        before = contents(bouncer)
        script("apply")
        assert sizes(bouncer) == [10, 11, 2]
        after = contents(bouncer)
        assert {name: rest for name, (_, *rest) in after.items()} == {name: rest for name, (_, *rest) in before.items()}
        assert sum(each[0].count(b"a pool_size=7") for each in after.values()) >= sum(
            each[0].count(b"a pool_size=7") for each in before.values()
        )
        assert "ok: shop-eu answers" in script("verify")

        with bouncer.connect(dbname="shop") as client:
            script("rollback")
            assert client.execute("SELECT 1").fetchone() == (1,)
        assert sizes(bouncer) == [2, 2, 2]
        if not any(b"*" in text for text, *_ in before.values()):
            assert contents(bouncer) == before


@pytest.mark.parametrize("awk", ["gawk", "busybox"])
def test_a_relative_file_is_found_from_the_process_or_refused(server, awk):
    with running_layout(partial(plain_layout, server), relative=True) as bouncer:
        assert "absolute path" in run(bouncer, "apply", 1, INI="pgbouncer.ini")
        done = as_owner(bouncer, "apply", with_awk(Path(bouncer.folder), awk))
        assert done.returncode == 0, done.stderr
        assert sizes(bouncer) == [10, 11, 2]


def as_owner(bouncer, name, *first_on_path):
    owner = bouncer.ini.stat()
    account = {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []} if os.geteuid() == 0 else {}
    path = ":".join(map(str, (*first_on_path, Path(tools()["psql"]).parent, os.environ["PATH"])))
    environment = {"PATH": path, "PGPASSWORD": PASSWORD}
    script = named(plan_for(bouncer), f"pooler/{name}.sh")
    return subprocess.run(["sh", "-c", script], env=environment, cwd="/", capture_output=True, text=True, **account)


def test_an_owner_who_cannot_write_the_folder_is_told_to_use_root(bouncer):
    before = contents(bouncer, "*")
    Path(bouncer.folder).chmod(0o555)
    try:
        done = as_owner(bouncer, "apply")
    finally:
        Path(bouncer.folder).chmod(0o700)
    assert done.returncode == 1
    assert "Run this as root" in done.stderr
    assert "On the line of shop-eu, keep the rest and set pool_size=11" in done.stderr
    assert contents(bouncer, "*") == before


def test_a_write_that_is_cut_short_leaves_the_file_whole(bouncer):
    # The backup just fits the limit on a file's size, and the longer new file does not.
    text = bouncer.ini.read_text()
    bouncer.ini.write_text(text + ";" * (64 * 512 - len(text) - 1) + "\n")
    before = contents(bouncer, "*")
    said = sh("trap '' XFSZ; ulimit -f 64\n" + named(plan_for(bouncer), "pooler/apply.sh"), 1)
    assert "Check the free space" in said
    assert contents(bouncer, "*") == before


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("shop.old = host=127.0.0.1", "shop.old = host=localhost", "host of the database shop.old differs"),
        ("shop.old", "; shop.old", "the database shop.old differs"),
        ("pool_mode = transaction", "pool_mode = session", "pool_mode differs"),
        ("[pgbouncer]", "[pgbouncer]\nquery_wait_timeout = 1", "query_wait_timeout differs"),
        ("shop.old", '"shop.old"', "line 4 is not valid"),
    ],
)
def test_changes_that_were_saved_but_never_loaded_are_not_loaded_now(bouncer, old, new, says):
    bouncer.ini.write_text(bouncer.ini.read_text().replace(old, new))
    before = contents(bouncer, "*")
    assert says in run(bouncer, "apply", 1)
    assert (contents(bouncer, "*"), sizes(bouncer)) == (before, [2, 2, 2])


def test_a_plan_for_other_values_is_refused(bouncer):
    assert "the plan was made for 5" in run(bouncer, "apply", 1, (edit("pool_size", 5, 9, database="shop"),))


def test_a_name_stays_text(bouncer, tmp_path):
    name = f"a'b\" $(touch {tmp_path}/ran)\n`touch {tmp_path}/ran`"
    assert "no line of [databases]" in run(bouncer, "apply", 1, (edit("pool_size", 2, 9, database=name),))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        ("s/^shop.old .*/& pool_size=5/", "pool_size of shop.old changed"),
        ("s/^shop.old .*/& user=postgres password=other/", "user of shop.old changed"),
        ("s/pool_size=10/pool_size=3/", "pool_size of shop is 3, not 10"),
    ],
)
def test_an_edit_that_goes_wrong_is_undone(bouncer, tmp_path, damage, says):
    faulty = f'if [ -n "${{PRINT_FILE:-}}" ]; then {program("mawk")} "$@" | sed {shlex.quote(damage)}; exit; fi'
    path = program_folder(tmp_path, "awk", f'{faulty}\nexec {program("mawk")} "$@"')
    before = contents(bouncer)
    said = run(bouncer, "apply", 1, PATH=path)
    assert says in said
    assert "put back as they were" in said
    assert contents(bouncer) == before
    assert [row["pool_size"] for row in bouncer.admin("SHOW DATABASES") if row["name"] in DATABASES] == [2, 2, 2]


def test_a_database_that_stops_answering_undoes_the_change_and_fails_verify(server, bouncer, tmp_path):
    # The console does not show this setting of a database, so only asking the database finds it.
    text = bouncer.ini.read_text()
    bouncer.ini.write_text(text.replace("shop.old = ", "shop.old = timezone=Nowhere "))
    assert "WRONG: shop.old does not answer" in run(bouncer, "apply", 1, WAIT_SECONDS="3")
    assert "pool_size=10" not in bouncer.ini.read_text()


def test_verify_fails_for_a_wrong_value_a_silent_database_and_a_damaged_file(server, bouncer):
    assert "WRONG: pool_size of shop is 2, not 10" in run(bouncer, "verify", 1)
    run(bouncer, "apply")
    good = bouncer.ini.read_text()
    bouncer.admin('DISABLE "shop.old"')
    assert "WRONG: shop.old does not answer" in run(bouncer, "verify", 1)
    bouncer.admin('ENABLE "shop.old"')
    bouncer.ini.write_text(good.replace("pool_size=10", ""))
    assert "a reload would lose them" in run(bouncer, "verify", 1)
    bouncer.ini.write_text(good.replace("shop-eu", '"shop-eu"'))
    assert "could not start again" in run(bouncer, "verify", 1)
    assert "console did not answer" in run(bouncer, "verify", 1, PGPASSWORD="wrong")


def test_a_full_pool_is_not_taken_for_a_database_that_is_down(bouncer):
    run(bouncer, "apply")
    with queued_clients(bouncer, "shop", holding=2):
        assert "every server connection of shop is in use" in run(bouncer, "rollback", WAIT_SECONDS="3")
    assert sizes(bouncer) == [2, 2, 2]


def test_rollback_repairs_a_truncated_file(bouncer):
    before = contents(bouncer)
    run(bouncer, "apply")
    bouncer.ini.write_text(bouncer.ini.read_text()[:30])
    run(bouncer, "rollback")
    assert (contents(bouncer), sizes(bouncer)) == (before, [2, 2, 2])


def test_rollback_names_a_database_that_a_later_edit_broke_and_can_restore_it(server, bouncer):
    before = contents(bouncer)
    run(bouncer, "apply")
    bouncer.ini.write_text(bouncer.ini.read_text().replace("dbname=postgres pool_size=10", "dbname=gone pool_size=10"))
    bouncer.admin("RELOAD")
    assert "rollback.sh --restore" in run(bouncer, "rollback", 1, WAIT_SECONDS="3")
    sh("set -- --restore\n" + named(plan_for(bouncer), "pooler/rollback.sh"))
    assert (contents(bouncer), sizes(bouncer)) == (before, [2, 2, 2])


def test_applying_twice_keeps_the_first_backup_and_leaves_no_connection(server, bouncer):
    before = contents(bouncer)
    run(bouncer, "apply")
    run(bouncer, "apply")
    eventually(lambda: not bouncer.admin("SHOW SERVERS"))
    run(bouncer, "rollback")
    assert contents(bouncer) == before


def test_a_login_from_stats_users_reloads_with_a_signal_and_a_link_stays_a_link(bouncer):
    bouncer.ini.rename(real := bouncer.ini.with_name("real.ini"))
    bouncer.ini.symlink_to(real)
    said = run(bouncer, "apply", CONSOLE=f"host=127.0.0.1 port={bouncer.port} user={WATCHER} dbname=pgbouncer")
    assert "not checked: shop does not accept this login" in said
    assert bouncer.ini.is_symlink()
    assert sizes(bouncer) == [10, 11, 2]


@pytest.mark.parametrize("build", BUILDS[1:])
def test_a_role_gets_a_line_and_a_section_if_it_has_none(server, build):
    edits = (edit("max_user_connections", 0, 7, role="postgres"),)
    with running_layout(partial(plain_layout, server), build) as bouncer:
        run(bouncer, "apply", edits=edits)
        assert bouncer.ini.read_text().endswith("[users]\npostgres = max_user_connections=7\n")


def test_processes_that_share_a_port_are_changed_one_by_one(server):
    with running_layout(partial(plain_layout, server, so_reuseport=1)) as bouncer:
        sockets = LocalShell().make_folder("pgcaliper-test-pgbouncer-", unprivileged=True)
        second = f"{bouncer.folder}/second.ini"
        LocalShell().write(second, f"%include {bouncer.ini}\nunix_socket_dir = {sockets}\n")
        with running_process(bouncer, second):
            eventually(lambda: any(Path(sockets).iterdir()))
            assert "once for each of them" in run(bouncer, "apply", 1)
            consoles = [
                f"host={each} port={bouncer.port} user=postgres dbname=pgbouncer" for each in (bouncer.folder, sockets)
            ]
            run(bouncer, "apply", CONSOLE=consoles[0])
            run(bouncer, "verify", 1, CONSOLE=consoles[1])
            run(bouncer, "apply", CONSOLE=consoles[1])
            run(bouncer, "verify", CONSOLE=consoles[1])
        shutil.rmtree(sockets)


def test_the_runbook_prints_the_values_and_not_the_program(bouncer):
    runbook = plan_for(bouncer)["RUNBOOK.md"]
    assert "sh apply.sh" in runbook
    assert "max_client_conn = 150" in runbook
    assert "awk" not in runbook


@pytest.mark.parametrize(
    ("planned", "theirs"), [("pool_size=10", "pool_size=30"), ("max_client_conn = 150", "max_client_conn = 30")]
)
def test_a_value_that_somebody_else_has_set_is_not_overwritten(bouncer, planned, theirs):
    run(bouncer, "apply")
    bouncer.ini.write_text(bouncer.ini.read_text().replace(planned, theirs))
    before = contents(bouncer)
    for script in "rollback", "apply":
        assert "is 30 in the files" in run(bouncer, script, 1)
    bouncer.admin("RELOAD")
    assert "is 30, and the plan was made for" in run(bouncer, "rollback", 1)
    assert contents(bouncer) == before
