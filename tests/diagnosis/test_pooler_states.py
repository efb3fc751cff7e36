"""The verdict on a real server behind a real PgBouncer."""

from contextlib import ExitStack, closing, contextmanager

import pytest

from pgcaliper.export.finding_tables import POOLS, finding_tables
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.export.runbook import plan_files
from pgcaliper.measure.observe import observer
from pgcaliper.model.observation import Sample
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.task import Task
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_observation, with_snapshot
from tests.support import states
from tests.support.advice import finding
from tests.support.needs import eventually
from tests.support.observing import HOST
from tests.support.pgbouncer import running_bouncer
from tests.support.postgres import running_server
from tests.support.runbooks import named, sh
from tests.support.visit import visit


@pytest.fixture(scope="module")
def shop():
    with running_server() as server:
        yield states.with_shop(server)


@pytest.fixture
def bouncer(shop, monkeypatch):
    monkeypatch.setattr(observer, "INTERVAL", 0.2)
    monkeypatch.setattr("pgcaliper.collect.pooler.INSPECTION_SECONDS", 0.1)
    databases = {"store": "dbname=postgres"}
    with running_bouncer(shop, databases=databases, users=("clerk", "analyst"), default_pool_size=2) as bouncer:
        yield bouncer


def observed(server, bouncer, between_samples=lambda: None):
    def listen(event):
        if isinstance(event, Sample):
            between_samples()
            if len(watcher.so_far().times) >= 4:
                task.cancel()

    console = {"port": str(bouncer.port), "user": "postgres"}
    with visit(server.conninfo(), host_access="none", pooler=console) as (live_server, facts):
        assessment = with_snapshot(new_assessment(), live_server.inspect(Task()))
        watcher, task = observer.Observer(live_server, facts), Task(listen)
        # Flash storage calls for other planner costs. The clients' pauses count as short, however slow this machine is.
        entries = HOST | {"host.storage.class": "ssd", "server.connections.held_open": 0}
        return with_observation(with_entries(assessment, entries), watcher.run(task))


def pools(bouncer, column):
    return sum(row[column] for row in bouncer.admin("SHOW POOLS") if row["database"] == "store")


@contextmanager
def clients(server, bouncer, statement, **counts):
    """So many of each role. Those that get a server connection keep it."""
    with ExitStack() as held:
        roles = [role for role, count in counts.items() for _ in range(count)]
        sessions = [held.enter_context(closing(bouncer.connect(dbname="store", user=role))) for role in roles]
        for session in sessions:
            session.pgconn.send_query(statement.encode())
        try:
            running = 2 * len(counts)
            eventually(
                lambda: (pools(bouncer, "sv_active"), pools(bouncer, "cl_waiting")) == (running, len(roles) - running)
            )
            yield
        finally:
            held.close()
            ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = ANY(%s)"
            eventually(lambda: not server.sql(ending, [list(counts)]))


def test_starved_pools_are_the_verdict_and_their_stage_removes_it(shop, bouncer):
    # The clients pause inside their transactions, so the server sees no active session and no transaction end.
    with clients(shop, bouncer, "BEGIN", clerk=12, analyst=4):
        assessment = observed(shop, bouncer)
        plan = assessment.advice.plan
        sh(named(plan_files(assessment.facts, plan, assessment.identity), "pooler/apply.sh"))
        eventually(lambda: not pools(bouncer, "cl_waiting"))
        cured = observed(shop, bouncer)

    assert assessment.advice.diagnosis.bottleneck == "pooler"
    assert assessment.facts.flag("workload.idle") is False
    assert "random_page_cost" in plan.settings
    assert plan.stages[0].name == "pooler"
    size, found = plan.pooler.default_pool_size, finding(assessment.advice, "pooling")
    assert f"“store” (role “clerk”) to {size} and “store” (role “analyst”) to {size}," in found.action
    assert "Pool “store” (role “analyst”) had up to 2 of 2 connections in use and 2 clients waiting" in found.seen
    assert cured.advice.diagnosis.bottleneck == "none"

    copy = redacted(assessment)
    assert copy.facts.pooler.pools[0].name.label in finding(copy.advice, "pooling").action
    shared = repr(copy) + render_markdown(copy, ReportOptions())
    assert [name for name in ("“store”", "clerk", "analyst") if name in shared] == []


def test_a_queue_behind_locks_is_blamed_on_the_locks(shop, bouncer):
    update = "UPDATE stock SET count = count + 1 WHERE id = 1"
    with states.open_transaction(shop, update), clients(shop, bouncer, update, clerk=8):
        assessment = observed(shop, bouncer)

    assert (assessment.advice.diagnosis.bottleneck, assessment.advice.diagnosis.second) == ("locks", None)
    assert assessment.advice.plan.pooler is None


def test_transactions_that_touch_no_table_are_counted_at_the_pooler_and_by_database(shop, bouncer):
    def work():
        for session in clerk, analyst:
            for _ in range(100):
                session.execute("SELECT 1")

    with (
        bouncer.connect(dbname="store", user="clerk") as clerk,
        bouncer.connect(dbname="store", user="analyst") as analyst,
    ):
        assessment = observed(shop, bouncer, work)

    transactions = assessment.facts["workload.transactions_per_second"]
    assert "SHOW STATS" in transactions.source
    first, second = assessment.facts.pooler.activity.loads
    assert first.shared == second.shared
    assert first.shared.rate == pytest.approx(first.rate + second.rate)
    assert str(finding_tables(assessment, "pooling")[POOLS].rows).count("(database)") == 4
