from pathlib import Path

import msgspec
import psutil
import pytest

from pgcaliper.access.journal import Journal
from pgcaliper.collect.live_server import open_live_server
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.interpret.workload import observed_facts
from pgcaliper.measure.observe import observe, observer
from pgcaliper.measure.observe.sampler import Sampler
from pgcaliper.model.observation import Marker, Observation, RawSample, Sample
from pgcaliper.model.panels import MAIN_PANELS, OTHER_PANELS
from pgcaliper.model.target import Target
from pgcaliper.model.task import Task
from tests.support.needs import PATIENCE
from tests.support.observing import total
from tests.support.postgres import running_server
from tests.support.probing import brief_plan, run_and_meddle
from tests.support.proxy import Proxy
from tests.support.samples import fold_samples
from tests.support.sshd import PASSPHRASE
from tests.support.standby import running_standby
from tests.support.visit import idle_sessions, visit

# A moment without I/O has no latency, and one without work no ratio. Only a history has the data's size.
SOMETIMES = ("data_size", "disk", "replay", "hit_ratio", "transaction_time")
ALWAYS_THERE = {name for panel in MAIN_PANELS + OTHER_PANELS for name in panel.series if not name.startswith(SOMETIMES)}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(observer, "INTERVAL", 0.1)


@pytest.fixture(scope="module")
def own():
    # An autovacuum worker would add its transactions and page tables to those that the tests count.
    with running_server(settings={"autovacuum": "off"}) as server:
        server.sql('CREATE SCHEMA "odd \'$x"')
        server.sql('CREATE EXTENSION pg_buffercache SCHEMA "odd \'$x"')
        server.sql("CREATE TABLE big AS SELECT generate_series(1, 500000)")
        server.sql("CREATE ROLE reader LOGIN PASSWORD 'reader'")
        yield server


def through(live_server, facts, *faults, earlier=None, series=()):
    """Observes, and after each two good samples with `series` commits the next fault, until none is left."""
    waiting, events = list(faults), []

    def listen(event):
        events.append(event)
        if not isinstance(event, Sample) or not event.values.keys() >= set(series):
            return
        if len(events) > 1 and all(isinstance(each, Sample) and each.values for each in events[-2:]):
            events.append(None)
            waiting.pop(0)() if waiting else task.cancel()

    task = Task(listen)
    return observe(live_server, facts, task, earlier=earlier), [event for event in events if isinstance(event, Marker)]


def seen(observation, name):
    return [value for value in observation.series[name] if value is not None]


@pytest.mark.parametrize("route", ["local", "sql", "ssh"])
def test_each_route_fills_every_chart_and_counts_this_clusters_page_tables_only(own, server, sshd, route):
    target = {"host_access": route, "ssh_destination": sshd.destination if route == "ssh" else ""}
    with (
        idle_sessions(server, 10),
        idle_sessions(own, 8, "SELECT count(*) FROM big"),
        visit(own.conninfo(), **target) as (live_server, facts),
    ):
        # The processes are read only every few seconds, and their CPU use takes two readings.
        observation, _ = through(live_server, facts, series=["cpu_postgres"])
        postmaster = psutil.Process(int(Path(own.cluster.data_directory, "postmaster.pid").read_text().split()[0]))
        expected = sum(map(page_tables_of, [postmaster, *postmaster.children()]))

    assert observation.series.keys() >= ALWAYS_THERE
    assert observation.notes == ()
    assert seen(observation, "idle")[-1] == seen(observation, "backends_measured")[-1] == 8
    by_use = sum(seen(observation, f"buffers_{use}")[-1] for use in ("hot", "warm", "cold"))
    assert by_use == pytest.approx(facts.setting_size("shared_buffers"), rel=0.001)
    assert seen(observation, "page_tables")[-1] == pytest.approx(expected, rel=0.1)
    assert facts.overlaid(observed_facts(observation, facts)).number("server.page_tables") == pytest.approx(
        expected, rel=0.1
    )


def page_tables_of(process):
    try:
        with Path(f"/proc/{process.pid}/status").open() as status:
            return sum(int(line.split()[1]) * 1024 for line in status if line.startswith("VmPTE"))
    except (FileNotFoundError, ProcessLookupError):
        return 0


def test_a_plain_role_is_told_what_it_cannot_see(own):
    with (
        idle_sessions(own, 3),
        visit(own.conninfo(user="reader", password="reader"), host_access="none") as (live_server, facts),
    ):
        observation, _ = through(live_server, facts)

    assert seen(observation, "connections")[-1] == 3
    assert not {"active", "idle", "cpu_user", "page_tables", "buffers_hot"} & observation.series.keys()
    for subject in "pg_monitor", "host cannot be read":
        assert subject in " ".join(observation.notes)


def test_each_fault_is_a_marked_gap_and_sampling_resumes(own):
    terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE 'pgcaliper%'"
    own.sql("DO $$ BEGIN FOR i IN 1..20000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
    with Proxy(own.port) as link, visit(own.conninfo(port=link.port)) as (live_server, facts):
        faults = [own.restart, link.cut, lambda: own.sql(terminate), lambda: own.sql("SELECT pg_stat_reset()")]
        observation, reported = through(live_server, facts, *faults)

    assert list(observation.markers) == reported
    assert reported.pop(1).text == "The server restarted."
    assert [marker.gap for marker in reported] == [True] * 4
    assert all("lost" in marker.text for marker in reported[:3])
    assert "reset" in reported[3].text
    assert observation.series["commits"].count(None) == 4
    assert min(seen(observation, "commits")) >= 0
    assert total(observation, "commits") < 20
    assert observation.series["cpu_user"][-1] is not None
    assert list(observation.times) == sorted(set(observation.times))


def test_a_password_that_no_longer_works_ends_it_and_keeps_the_samples(own):
    own.sql("CREATE ROLE leaver LOGIN PASSWORD 'old'")
    lock_out = (
        "ALTER ROLE leaver PASSWORD 'new'",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'leaver'",
    )
    with visit(own.conninfo(user="leaver", password="old")) as (live_server, facts):
        observation, markers = through(live_server, facts, lambda: [own.sql(statement) for statement in lock_out])

    assert len(seen(observation, "commits")) >= 2
    assert markers[-1].text.startswith("Observing ended.")


def test_a_declined_ssh_question_ends_it_and_is_not_put_again(own, sshd):
    answers = [PASSPHRASE, None]
    target = Target(dict(own.endpoint.parameters), "ssh", sshd.asks_passphrase)

    def kill_ssh():
        next(child for child in psutil.Process().children() if child.name() == "ssh").kill()

    with open_live_server(target, own.endpoint.secrets, Journal(), Task(), lambda *_: answers.pop(0)) as live_server:
        _, markers = through(live_server, interpret(live_server.inspect(Task())), kill_ssh)

    assert markers[-1].text.startswith("Observing ended.")
    assert answers == []


def test_a_failover_to_another_node_ends_it(start_server):
    primary = start_server()
    with running_standby(primary) as standby:
        both = primary.conninfo(host="127.0.0.1,127.0.0.1", port=f"{primary.port},{standby.port}")
        with visit(both) as (live_server, facts):
            observation, markers = through(live_server, facts, primary.stop)

    assert markers[-1].text.startswith("Observing ended.")
    assert observation.series["commits"][-1] is None


def test_raw_samples_kept_for_later_fold_into_the_same_observation(own, monkeypatch):
    raw_samples, read = [], Sampler.read
    monkeypatch.setattr(Sampler, "read", lambda sampler: raw_samples.append(read(sampler)) or raw_samples[-1])
    with visit(own.conninfo()) as (live_server, facts):
        live, _ = through(live_server, facts, lambda: own.sql("SELECT count(*) FROM big"))

    stored = msgspec.json.decode(msgspec.json.encode(raw_samples), type=list[RawSample])
    later = fold_samples(stored, facts, live.interval, live.started_at.timestamp())

    assert (later.times, later.series) == (live.times, live.series)


@pytest.mark.usefixtures("patient_probes")
def test_observing_continues_after_probes_without_their_load_or_its_own(own):
    with visit(own.conninfo(), host_access="sql") as (live_server, facts):
        first, _ = through(live_server, facts)
        run_and_meddle(live_server, facts, brief_plan(live_server, facts, "round-trip", seconds=600), Task.cancel)
        # A backend reports its counts at most once a second, so the observation must outlast that.
        both = observe(live_server, facts, Task(), seconds=1.2, earlier=first)

    assert both.times[: len(first.times)] == first.times
    assert {len(column) for column in both.series.values()} == {len(both.times)}
    assert [marker.text for marker in both.markers] == ["Observing was paused."]
    assert total(both, "commits") < 5
    assert max(seen(both, "connections")) == 0


def test_an_open_ended_window_is_handed_over_as_it_grows(own, monkeypatch):
    monkeypatch.setattr("pgcaliper.measure.observe.observer.FEWEST_BETWEEN_REPORTS", 2)
    interim = []

    def listen(event):
        if isinstance(event, Observation):
            interim.append(event)
        if len(interim) == 2:
            task.cancel()

    task = Task(listen)
    with visit(own.conninfo()) as (live_server, facts):
        final = observe(live_server, facts, task)

    assert [len(each.series["connections"]) for each in interim] == [1, 3]
    assert final == interim[-1]


@pytest.mark.parametrize("major", [9.5, 12])
def test_versions_that_count_no_sessions_still_show_short_lived_ones(start_server, major):
    old = start_server(major, {"autovacuum": "off"})
    pending = [lambda: [old.sql("SELECT 1") for _ in range(20)]]

    def listen(event):
        if isinstance(event, Sample):
            opened.append(event.values["opened"] * event.values["seconds"])
            if pending:
                pending.pop()()
            elif sum(opened) > 19.5:
                task.cancel()

    opened, task = [], Task(listen)
    with visit(old.conninfo()) as (live_server, facts):
        observation = observe(live_server, facts, task, seconds=PATIENCE)

    assert sum(opened) == pytest.approx(20, abs=0.5)
    assert observation.markers == ()
    assert {"active", "wait_lock", "wal", "checkpoints_timed"} <= observation.series.keys()
