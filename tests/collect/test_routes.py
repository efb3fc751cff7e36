"""One real server, reached in every way."""

import os
import subprocess
import uuid
from contextlib import ExitStack

import psutil
import pytest
from msgspec.structs import replace

from pgcaliper.access import login
from pgcaliper.access.diagnosis import ConnectFailure
from pgcaliper.access.host import LocalHost
from pgcaliper.access.journal import Journal
from pgcaliper.access.loopback import free_port
from pgcaliper.access.ssh_link import SshLink
from pgcaliper.collect import inspection, manifest
from pgcaliper.collect.capture import read_capture
from pgcaliper.collect.live_server import open_live_server
from pgcaliper.collect.proof import proven_postmaster
from pgcaliper.collect.routes import choose_route
from pgcaliper.collect.script import collector_script
from pgcaliper.interpret.identity import identify
from pgcaliper.interpret.observation.usage import usage_in
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.measure.observe.sampler import Sampler
from pgcaliper.model.facts import Origin
from pgcaliper.model.target import Target
from pgcaliper.model.task import Task
from pgcaliper.model.vocabulary import term
from tests.support.certificates import CERTIFIED_NAME, switch_on_tls
from tests.support.live_servers import facts_of, live_server_of, snapshot_of
from tests.support.needs import eventually
from tests.support.pgbouncer import running_pgbouncer
from tests.support.postgres import PASSWORD, running_server
from tests.support.proxy import Proxy

# These move from one moment to the next, with other tests if nothing else.
MOVING = (
    "host.access", "host.dedicated", "host.memory.available", "host.memory.swap_used", "host.memory.other_",
    "host.memory.page_tables", "host.memory.committed", "host.huge_pages.total", "host.huge_pages.free",
    "host.huge_pages.pools", "host.storage.free", "host.storage.wal_free", "server.uptime", "server.data_size",
    "server.page_tables", "server.private_memory", "server.connections.median_age", "server.oldest_transaction",
    "pooler.sign", "pooler.open_files",
)  # fmt: skip


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Has TLS, a tablespace and three sessions."""
    with running_server(settings={"statement_timeout": "90s", "cluster_name": "shop-main"}) as server:
        server.certificate = switch_on_tls(server, tmp_path_factory.mktemp("tls"))
        server.sql("CREATE TABLESPACE extra LOCATION ''", options="-c allow_in_place_tablespaces=on")
        with ExitStack() as sessions:
            *_, last = (sessions.enter_context(server.connect()) for _ in range(3))
            last.execute("BEGIN; SELECT 1")
            yield server


def run_collector(server, folder, *options):
    (folder / "collector.sh").write_text(collector_script())
    path = os.pathsep.join([server.cluster.tools.folder, os.environ["PATH"]])
    environment = os.environ | server.cluster.environment | {"PATH": path}
    return subprocess.run(["sh", "collector.sh", *options], cwd=folder, env=environment, capture_output=True, text=True)


def captured(server, folder):
    done = run_collector(server, folder)
    assert (done.returncode, done.stderr) == (0, "")
    return read_capture(next(folder.glob("*.tar.gz")), Task())


def steady(facts, *besides):
    return {
        key: (fact.value, fact.origin)
        for key, fact in facts.by_key.items()
        if not key.startswith(
            (
                *MOVING,
                "workload.",
                "server.undisturbed",
                "server.connections.held_open",
                "host.memory.pressure",
                *besides,
            )
        )
    }


@pytest.fixture
def other_machine(monkeypatch):
    """Makes this machine and its sshd fail the proof, as a laptop or a bastion does: the backend's id is not there."""
    proof = manifest.proof
    monkeypatch.setattr(manifest, "proof", lambda pid: proof(os.getpid()))


def test_every_route_gives_the_same_facts(busy, sshd, tmp_path):
    snapshots = {
        "local": snapshot_of(busy),
        "ssh": snapshot_of(busy, ssh=sshd.behind_jump_host),
        "sql": snapshot_of(busy, "sql"),
        "capture": captured(busy, tmp_path),
    }
    local = interpret(snapshots["local"])
    # SQL sees the WAL's disk only while the WAL writer has a file open; a capture cannot see a pooler.
    blind = {"sql": ("host.storage.wal_class", "host.debugfs"), "capture": ("server.behind_pooler",)}
    for route, snapshot in snapshots.items():
        facts = interpret(snapshot)
        assert (facts.text("host.access"), snapshot.unreadable) == (route, {})
        assert steady(facts, *blind.get(route, ())) == steady(local, *blind.get(route, ()))
        assert facts.setting_details["work_mem"] == local.setting_details["work_mem"]
        assert facts.integer("server.page_tables") == pytest.approx(local.integer("server.page_tables"), rel=0.5)
        assert facts.integer("server.data_size") == pytest.approx(local.integer("server.data_size"), rel=0.1)
        assert facts.known("host.storage.free") == (route != "sql")
        assert "tablespace 1" in snapshot.volumes
        assert identify(snapshot).cluster == "shop-main"
    assert [local.integer(f"server.connections.{name}") for name in ("total", "idle", "idle_in_transaction")] == [
        3,
        2,
        1,
    ]
    assert local.integer("server.backends_measured") == 3
    assert local.integer("host.cpu.count") == os.cpu_count()
    assert local.integer("host.memory.total") == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert local["host.memory.limit"].origin is Origin.MEASURED
    assert [local.setting(name) for name in ("statement_timeout", "lock_timeout", "jit")] == ["90s", "0", "on"]
    assert all(term(key) and fact.source for key, fact in local.by_key.items())
    assert "shop-main" not in str([(fact.value, fact.source) for fact in local.by_key.values()])


@pytest.mark.parametrize("route", ["local", "ssh", "sql"])
def test_every_route_counts_the_cpu_time_and_the_writes_of_a_backend_that_has_ended(busy, sshd, route):
    def usage():
        return usage_in(Sampler(live_server, facts, Task()).read())

    with live_server_of(busy, route, sshd.behind_jump_host if route == "ssh" else "") as live_server:
        facts = interpret(live_server.inspect(Task()))
        before = usage()
        with busy.connect() as session:
            backend = psutil.Process(session.info.backend_pid)
            session.execute("CREATE TEMP TABLE numbers AS SELECT generate_series(1, 300000)")
            ticks, written = round(100 * sum(backend.cpu_times()[:2])), backend.io_counters().write_bytes
        eventually(lambda: not backend.is_running())
        after = usage()

    assert after.ticks - before.ticks >= ticks > 0
    assert after.write_bytes - before.write_bytes >= written


def test_a_capture_may_be_unpacked_first(busy, tmp_path):
    snapshot = captured(busy, tmp_path)
    subprocess.run(["tar", "-xf", next(tmp_path.glob("*.tar.gz"))], cwd=tmp_path, check=True)
    assert read_capture(tmp_path, Task()) == read_capture(tmp_path / "pgcaliper", Task()) == snapshot


def test_the_collector_says_when_it_cannot_connect(busy, tmp_path):
    done = run_collector(busy, tmp_path, "-d", "absent")
    assert done.returncode == 1
    assert "does not exist" in done.stderr
    assert not list(tmp_path.glob("*.tar.gz"))


@pytest.mark.usefixtures("other_machine")
def test_a_capture_made_on_another_machine_holds_only_the_database(busy, tmp_path):
    assert "only the database was read" in run_collector(busy, tmp_path).stderr
    snapshot = read_capture(next(tmp_path.glob("*.tar.gz")), Task())
    assert (snapshot.files, interpret(snapshot).setting("shared_buffers")) == ({}, "128MB")


def test_a_server_on_another_system_is_not_read_as_linux(busy):
    with live_server_of(busy) as live_server:
        session, _ = inspection.read_session(live_server.database, Task())
        on_bsd = replace(session, banner="PostgreSQL 16.4 on amd64-portbld-freebsd14.1")
        here = choose_route({"local": LocalHost(Journal())}, on_bsd, Task())
        elsewhere = choose_route({"ssh": LocalHost(Journal())}, on_bsd, Task())
    assert (here.access, here.host, set(here.rows)) == ("none", None, {"machine"})
    assert (elsewhere.access, "runs on BSD" in elsewhere.note) == ("none", True)


def test_a_whole_inspection_over_sql_takes_at_most_twelve_round_trips(busy):
    with Proxy(busy.port, delay=0.05) as proxy:
        assert facts_of(busy, "sql", port=proxy.port, sslmode="require").known("server.page_tables")
    assert proxy.connections == 1
    assert proxy.round_trips <= 12


def test_ssh_takes_one_login_and_four_exchanges_even_with_a_verified_tunnel(busy, sshd, monkeypatch):
    requests, request = [], SshLink.request
    monkeypatch.setattr(SshLink, "request", lambda *given, **named: requests.append(1) or request(*given, **named))
    before = sshd.logins
    tls = {"host": CERTIFIED_NAME, "sslmode": "verify-full", "sslrootcert": busy.certificate}
    with live_server_of(busy, ssh=sshd.destination, tunnel=True, **tls) as live_server:
        snapshot = live_server.inspect(Task())
        assert live_server.shell.remote
        assert live_server.endpoint.parameters["port"] != str(busy.port)
        assert live_server.endpoint_on_host.parameters["port"] == str(busy.port)
    assert (snapshot.host_access, sshd.logins - before, len(requests)) == ("ssh", 1, 4)
    assert (identify(snapshot).host, identify(snapshot).port) == (CERTIFIED_NAME, busy.port)
    with pytest.raises(ConnectFailure) as raised:
        live_server_of(busy, ssh=sshd.destination, tunnel=True, **tls | {"host": "127.0.0.1"})
    assert raised.value.stage == "tls"


def test_the_tunnel_is_used_when_the_server_cannot_be_reached_directly(busy, sshd, private_folders, monkeypatch):
    (private_folders / "pgpass").write_text(f"127.0.0.1:{busy.port}:*:postgres:{PASSWORD}\n")
    (private_folders / "pgpass").chmod(0o600)
    attempt, closed = login._attempt, str(free_port())

    def firewalled(endpoint, address, *rest):
        return attempt(endpoint.changed(port=closed) if address.port == str(busy.port) else endpoint, address, *rest)

    monkeypatch.setattr(login, "_attempt", firewalled)
    target = Target(dict(busy.endpoint.parameters), ssh_destination=sshd.destination)
    with open_live_server(target, {}, Journal(), Task()) as live_server:
        assert (live_server.tunnelled, live_server.inspect(Task()).host_access) == (True, "ssh")


def test_a_tunnel_reaches_a_socket_and_explains_a_closed_port(busy, sshd):
    assert snapshot_of(busy, ssh=sshd.destination, tunnel=True, host=busy.cluster.folder).host_access == "ssh"
    closed = free_port()
    with pytest.raises(ConnectFailure, match=f"SSH host could not reach.*{closed}"):
        live_server_of(busy, ssh=sshd.destination, tunnel=True, port=closed)


def test_a_process_with_the_backends_id_but_another_start_is_no_proof(busy):
    with live_server_of(busy) as live_server:
        session, _ = inspection.read_session(live_server.database, Task())
        files = LocalHost(Journal()).read(manifest.proof(session.backend_pid), Task()).files
    postmaster = int(busy.value("SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)"))
    assert proven_postmaster(session, files) == postmaster
    assert proven_postmaster(replace(session, backend_started=session.backend_started - 10), files) is None
    assert (
        proven_postmaster(session, {path: text.replace("(postgres)", "(vim)") for path, text in files.items()}) is None
    )


@pytest.mark.usefixtures("other_machine")
def test_a_laptop_or_a_bastion_never_lends_its_facts(busy, sshd):
    for access, wording in ("local", "container"), ("ssh", "bastion"):
        with live_server_of(busy, access, sshd.destination) as live_server:
            snapshot = live_server.inspect(Task())
            assert (live_server.shell, live_server.read_host(["/proc/meminfo"], Task())) == (None, {})
        assert (snapshot.host_access, snapshot.files) == ("none", {})
        assert wording in snapshot.host_note
        assert interpret(snapshot)["host.memory.total"].origin is Origin.UNKNOWN
    assert snapshot_of(busy, ssh=sshd.destination).host_access == "sql"


@pytest.mark.parametrize("access", ["local", "ssh", "sql"])
def test_reading_new_processes_does_not_grow_the_journal(busy, sshd, access):
    with live_server_of(busy, access, sshd.destination) as live_server:
        live_server.inspect(Task())
        lengths = []
        for extra in range(1, 4):
            with busy.connect() as session:
                path = f"/proc/{session.info.backend_pid}/status"
                files = live_server.read_host(["/proc/meminfo", path, *[path] * extra], Task(), processes=True)
            assert "VmPTE" in files[path]
            assert "VmPTE" in files[f"/proc/{live_server.postmaster_pid}/status"]
            lengths.append(len(live_server.journal.entries()))
    assert len(set(lengths)) == 1


def test_a_pooler_in_the_path_is_seen_and_the_host_is_still_proven(busy):
    with running_pgbouncer(busy) as port:
        facts = facts_of(busy, port=port)
    assert (facts.flag("server.behind_pooler"), facts.text("host.access")) == (True, "local")


def test_secret_settings_are_never_collected(start_server, tmp_path):
    secret = uuid.uuid4().hex
    server = start_server(settings={"archive_command": f"echo {secret}", "app.key": secret})
    server.sql(f"ALTER SYSTEM SET primary_conninfo = 'password={secret}'")
    server.sql("ALTER SYSTEM SET shared_buffers = '64MB'")
    server.sql(f"ALTER SYSTEM SET event_source = '{secret}'")
    server.sql("SELECT pg_reload_conf()")
    eventually(lambda: server.value("SELECT pending_restart FROM pg_settings WHERE name = 'event_source'"))
    for snapshot in snapshot_of(server), captured(server, tmp_path):
        assert secret not in repr(snapshot)
        assert PASSWORD not in repr(snapshot)
        facts = interpret(snapshot)
        assert facts.auto_conf_known
        assert facts.setting_details["event_source"].pending_restart
        assert (facts.setting("shared_buffers"), facts.setting_details["shared_buffers"].altered_to) == (
            "128MB",
            "64MB",
        )
