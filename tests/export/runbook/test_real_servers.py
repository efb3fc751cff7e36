"""The generated files, run against real parts."""

import pytest

from pgcaliper.advise.budget import Ledger
from pgcaliper.advise.server import Server
from pgcaliper.export.runbook import plan_files
from pgcaliper.interpret.assumptions import with_entered
from pgcaliper.model.errors import Failure
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.snapshot import Identity
from pgcaliper.model.task import Task
from pgcaliper.model.units import GB, show_size
from tests.support.advice import NOW, advised, described
from tests.support.live_servers import facts_of
from tests.support.needs import eventually, missing
from tests.support.postgres import PASSWORD
from tests.support.runbooks import psql

ENTERED = {
    "host.memory.total": 2 * GB,
    "host.dedicated": True,
    "server.oom_kills": 0,
    "host.memory.other_clusters": 0,
    "host.memory.zfs_cache": 0,
    "host.storage.class": "ssd",
    "server.data_size": 50 * GB,
    "workload.kind": "oltp",
}


def assess(server, entered=ENTERED, access="none", **login):
    facts = with_entered(facts_of(server, access, **login), entered)
    plan = advised(facts).plan
    return plan, plan_files(facts, plan, Identity("127.0.0.1", server.port))


def starts(server):
    try:
        server.start()
    except Failure:
        return False
    return True


def altered(server):
    return sorted(server.sql("SELECT name, setting FROM pg_file_settings WHERE sourcefile LIKE '%auto.conf'"))


@pytest.mark.parametrize("major", [9.5, 18])
def test_apply_restart_verify_and_roll_back(start_server, major):
    # On old versions, the autovacuum launcher holds up a quick restart for ten seconds.
    server = start_server(major, {"autovacuum": "off"})
    server.sql("ALTER SYSTEM SET random_page_cost = 3.5")
    server.restart()
    before = altered(server)
    plan, files = assess(server)
    assert plan.settings.items() >= {"shared_buffers": "512MB", "random_page_cost": "1.1"}.items()

    with pytest.raises(Failure, match="WRONG"):
        psql(server, files["verify.sql"])
    psql(server, files["apply.sql"])
    server.restart()
    assert psql(server, files["verify.sql"]).count("|ok") == len(plan.settings)
    assert assess(server)[0].changes == ()

    psql(server, files["rollback.sql"])
    server.restart()
    assert altered(server) == before
    assert server.value("SHOW shared_buffers") == "128MB"


def test_where_the_role_could_not_see_the_record_restores_exactly(start_server):
    server = start_server()
    server.sql(f"CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'")
    server.sql("ALTER SYSTEM SET random_page_cost = 3.5")
    server.restart()
    before = altered(server)
    _, files = assess(server, user="plain")
    recorded = psql(server, files["record.sql"])
    psql(server, files["apply.sql"])
    psql(server, files["rollback.sql"])
    psql(server, recorded)
    assert altered(server) == before


@pytest.mark.parametrize("major", [15, 16, 17, 18])
def test_the_count_of_huge_pages_and_the_defaults_match_the_servers_own(start_server, major):
    server = start_server(major)
    for name, setting in SETTINGS.items():
        shown = server.value("SELECT current_setting(%s, true)", [name])
        assert name in ("huge_pages", "wal_buffers") or shown == setting.default(major), name
    page = facts_of(server, "local").integer("host.huge_pages.size") or missing("a kernel with huge pages")
    page = show_size(page)
    server.stop()
    cases = [("128MB", 100, 64), ("1GB", 100, 64), ("3GB", 500, 64), ("8GB", 100, 64), ("8GB", 5000, 64)]
    for buffers, connections, locks in [*cases, ("16GB", 1000, 1024), ("128GB", 400, 64), ("1TB", 100, 64)]:
        settings = {"shared_buffers": buffers, "max_connections": connections, "max_locks_per_transaction": locks}
        options = [f"--{name}={value}" for name, value in settings.items()]
        question = ["-C", "shared_memory_size_in_huge_pages", "-D", server.cluster.data_directory, *options]
        needed = int(server.cluster.run("postgres", question, Task()).split()[0])
        ledger = Ledger(Server(described(version=major, page=page, **settings), NOW.date()))
        counted = ledger.page_pool.pages(ledger.segment(ledger.now))
        assert needed <= counted, settings
        assert ledger.now.buffers < 8 * GB or counted <= needed * 1.03, settings


def test_with_the_advised_pool_the_server_starts_on_huge_pages(reserve_huge_pages, start_server):
    server = start_server(18)
    facts = with_entered(facts_of(server, "local"), ENTERED)
    plan = advised(facts, pins={"huge_pages": "on"}).plan
    files = plan_files(facts, plan, Identity())
    for name in sorted(name for name in files if name.endswith("apply.sql")):
        psql(server, files[name])
    server.stop()
    reserve_huge_pages(plan.sysctl["vm.nr_hugepages"])
    # The initdb of another test can borrow from the pool for a moment.
    eventually(lambda: starts(server))
    assert server.value("SHOW huge_pages_status") == "on"
    again, _ = assess(server, access="local")
    assert not again.settings
    assert "vm.nr_hugepages" not in again.sysctl
