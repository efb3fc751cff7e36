"""The verdict on real servers in known states."""

import contextlib
import json
import math
import time

import pytest

from pgcaliper.cli.json_output import assessment_json
from pgcaliper.cli.text_output import detail_lines
from pgcaliper.export.check_subjects import subject_results
from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.export.runbook import server_files
from pgcaliper.export.runbook.by_hand import steps_by_hand
from pgcaliper.export.runbook.locks import lock_steps
from pgcaliper.export.summary import summarise
from pgcaliper.interpret.diagnosis.attribution import Attribution
from pgcaliper.measure.compare import compare
from pgcaliper.model.activity import Client
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.series import Series
from pgcaliper.model.task import Task
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_snapshot
from tests.support import states
from tests.support.advice import finding
from tests.support.observing import observed_around, observed_until
from tests.support.postgres import running_server
from tests.support.recording import imported, recording, samples_in
from tests.support.visit import idle_sessions, visit

BILLING = Client("analyst", "billing")


@pytest.fixture(scope="module")
def shop():
    with running_server(settings={"compute_query_id": "on"}) as server:
        yield states.with_shop(server)


def observed(server, **login):
    return observed_until(server, lambda observation: len(observation.times) >= 3, **login)


def test_sessions_behind_an_open_transaction_are_traced_to_it_and_freed_by_the_advice(shop, tmp_path):
    with states.blocked(shop) as root:
        time.sleep(2)
        assessment = observed(shop)
        with visit(shop.conninfo(), host_access="none") as (live_server, _):
            inspected = with_snapshot(new_assessment(), live_server.inspect(Task()))
        (blocker,) = assessment.profile.blockers
        assert (blocker.client, blocker.state, blocker.blocked) == (BILLING, "idle in transaction", 9)
        assert blocker.pid == root.info.backend_pid
        listing, ending, _ = (step.code for step in lock_steps(assessment))
        assert [row[:3] for row in shop.sql(listing)] == [(blocker.pid, "analyst", "billing")]
        assert shop.sql(ending) == [(True,)]
        states.eventually(lambda: not shop.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))
        cured = observed(shop)

    summary = summarise(assessment)
    assert (summary.severity, summary.headline) == ("critical", "Bottleneck: row locks, 100% of database time")
    assert "“billing” (role “analyst”)" in summary.detail
    assert "More memory would " in summary.bottleneck.action
    assert summary.bottleneck.action.startswith(f"End the transaction of pid {blocker.pid}")
    assert summarise(inspected).headline == "Bottleneck: row locks, with 9 sessions blocked"
    assert cured.advice.diagnosis.bottleneck == "none"
    assert compare(assessment, cured).resolved[0].code == "bottleneck"
    assert (len(lock_steps(inspected)), lock_steps(cured)) == (3, ())
    assert ending in server_files(assessment)["RUNBOOK.md"]
    assert ending in render_markdown(assessment, ReportOptions(brief=True))
    assert render_markdown(assessment, ReportOptions()).count(ending) == 1
    assert [each.subject.title for each in subject_results(inspected) if each.severity == "critical"] == ["Connections"]

    diagnosis = json.loads(json.dumps(assessment_json(assessment)["diagnosis"]))
    assert (diagnosis["bottleneck"], diagnosis["active_sessions"]) == ("locks", 9)
    assert diagnosis["shares"]["locks"]["low"] < diagnosis["shares"]["locks"]["value"] == 1
    assert {"role": "analyst", "application": "billing", "blocked": 9}.items() <= diagnosis["blockers"][0].items()
    assert [(each["application"], each["share"]) for each in diagnosis["queries"]] == [("storefront", 1)]
    assert assessment_json(inspected)["diagnosis"] is None

    save_assessment(assessment, tmp_path / "a.pgcal")
    assert load_assessment(tmp_path / "a.pgcal") == assessment
    assert "9 sessions blocked by “billing”" in "\n".join(detail_lines(assessment))
    copy = redacted(assessment)
    shared = repr(copy) + render_markdown(copy, ReportOptions())
    for name in "billing", "storefront", "analyst", "clerk", diagnosis["queries"][0]["query_id"]:
        assert name not in shared
    assert copy.profile.blockers[0].client.label in finding(copy.advice, "bottleneck").seen


def test_the_sql_for_a_blocker_spares_it_once_it_blocks_nobody_and_prevents_the_next_block(shop):
    with states.open_transaction(shop, update := "UPDATE stock SET count = 1 WHERE id = 2") as root:
        with states.running(shop, update, 2, until=states.waiting(shop)):
            time.sleep(1)
            before = observed(shop)
        _, ending, preventing = (step.code for step in lock_steps(before))
        assert shop.sql(ending) == []
        assert root.execute("SELECT 1").fetchone() == (1,)

    shop.sql(preventing)
    with shop.connect(user="analyst") as session:
        timeout = session.execute("SHOW idle_in_transaction_session_timeout").fetchone()
    after = observed(shop)
    shop.sql("ALTER ROLE analyst RESET ALL")
    (changed,) = compare(before, after).settings
    assert (changed.label, changed.after) == ("idle_in_transaction_session_timeout for role “analyst”", "1min")
    assert "analyst" not in repr(redacted(after))
    assert timeout == ("1min",)


def test_a_block_that_ends_while_observing_is_reported_as_past(shop):
    with contextlib.ExitStack() as block:
        block.enter_context(states.blocked(shop))
        time.sleep(2)

        def clear_for_a_while(observation):
            if len(observation.times) < 7:
                return False
            block.close()
            return Attribution(observation.activity, 0, math.inf).blockers()[0].ended_at is not None

        assessment = observed_until(shop, clear_for_a_while)

    verdict = finding(assessment.advice, "bottleneck")
    assert verdict.title.endswith("in a block that has ended")
    assert "blocked 9 sessions until about" in verdict.seen
    assert verdict.action.startswith("The block has ended.")
    listing, ending, preventing = (step.code for step in lock_steps(assessment))
    assert (shop.sql(listing), shop.sql(ending), preventing.split()[0]) == ([], [], "ALTER")


def test_a_transaction_left_idle_is_a_finding_although_it_blocks_nobody_and_its_sql_ends_it(shop, monkeypatch):
    with states.open_transaction(shop, "SELECT * FROM stock") as root:
        time.sleep(2)
        assert finding(observed_around(shop).advice, "safeguards").title.count("idle in a transaction") == 0
        monkeypatch.setattr("pgcaliper.model.facts.ABANDONED_AFTER", 1)
        assessment = observed_around(shop)
        assert f"pid {root.info.backend_pid}, of “billing”" in finding(assessment.advice, "safeguards").seen
        (ending,) = (step.code for step in steps_by_hand(assessment) if "pg_terminate_backend" in step.code)
        assert "billing" not in repr(redacted(assessment))
        assert shop.sql(ending) == [(True,)]


def test_the_latency_of_each_sample_includes_the_time_of_blocked_sessions(shop):
    def with_a_commit(observation):
        shop.sql("SELECT count(*) FROM stock")
        return len(observation.times) >= 4 and any(observation.series.get(Series.TRANSACTION_TIME, ()))

    with states.blocked(shop, 5):
        series = observed_until(shop, with_a_commit).observation.series

    samples = zip(series[Series.TRANSACTION_TIME], series[Series.COMMITS], series[Series.ROLLBACKS], strict=True)
    sessions = [latency / 1000 * (commits + rollbacks) for latency, commits, rollbacks in samples if latency]
    assert min(sessions) >= 4.9


def test_a_queued_alter_table_is_named_between_the_root_and_the_readers(shop):
    with states.queued_alter(shop):
        time.sleep(1)
        assessment = observed(shop)
        assert shop.sql(lock_steps(assessment)[1].code) == [(True,)]
        states.eventually(lambda: not shop.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))

    (blocker,) = assessment.profile.blockers
    assert (blocker.client, blocker.blocked, blocker.queued_behind) == (BILLING, 7, Client("postgres", "migration"))
    verdict = finding(assessment.advice, "bottleneck")
    assert verdict.title.startswith("Bottleneck: table locks")
    assert "lock_timeout" in verdict.action


def test_commits_that_wait_for_a_standby_are_not_blamed_on_memory_or_the_wal(shop):
    with states.absent_standby(shop):
        assessment = observed(shop)

    assert (assessment.advice.diagnosis.bottleneck, assessment.advice.diagnosis.remedies) == ("commits", ())
    assert assessment.findings[0].title == "Bottleneck: the synchronous standby, 100% of database time"
    assert [
        each.code for each in assessment.findings if each.severity.needs_action and each.code == "shared-buffers"
    ] == []


def test_two_causes_are_both_named_with_exact_shares(shop):
    with states.blocked(shop, 3), states.spinning(shop, 1, application="reports"):
        assessment = with_entries(observed(shop), {"host.cpu.count": 1})

    assert assessment.findings[0].title == "Bottleneck: row locks, 75% of database time; then CPU, 25%"
    assert [(each.client.application, each.share) for each in assessment.profile.clients] == [
        ("storefront", 0.75),
        ("reports", 0.25),
    ]


def test_a_role_that_cannot_see_the_sessions_gives_no_green_summary(shop):
    with states.blocked(shop):
        assessment = observed(shop, user="analyst")

    assert assessment.advice.diagnosis.bottleneck == "unknown"
    assert "pg_monitor" in finding(assessment.advice, "bottleneck").action
    assert summarise(assessment).severity != "ok"


def test_a_full_server_names_who_holds_the_connections(start_server):
    server = start_server(settings={"max_connections": "20"})
    with idle_sessions(server, 16, "SET application_name = importer"):
        assessment = observed(server)

    assert assessment.advice.diagnosis.bottleneck == "connections"
    assert "“importer” (role “postgres”) held 16" in finding(assessment.advice, "bottleneck").seen
    assert [event.kind for event in assessment.profile.timeline] == ["connection-limit"]


@pytest.mark.parametrize(("major", "classes", "blockers"), [(9.5, 3, 0), (9.6, 5, 1), (10, 8, 1), (18, 8, 1)])
def test_each_version_gives_the_classes_that_it_can_tell_apart(start_server, major, classes, blockers):
    server = states.with_shop(start_server(major))
    with states.blocked(server, 3):
        assessment = observed(server)

    assert (assessment.advice.diagnosis.bottleneck, assessment.profile.active_sessions) == ("locks", 3)
    assert (len(assessment.profile.shares), len(assessment.profile.blockers)) == (classes, blockers)


def test_a_recording_gives_the_same_verdict_and_blocker(shop, tmp_path):
    with states.blocked(shop, 4), recording(shop, tmp_path, 600):
        states.eventually(lambda: samples_in(tmp_path) >= 3)
        profile = imported(tmp_path).profile

    assert (profile.share("locks"), profile.active_sessions) == (1, 4)
    assert [(each.client, each.blocked) for each in profile.blockers] == [(BILLING, 4)]


def test_a_follow_up_in_the_window_on_a_server_that_had_stopped_says_that_the_blocking_has_ended(shop, user):
    with states.blocked(shop, 4):
        user.connect(shop.conninfo())
        user.go("Observe")
        user.until(lambda: user.assessment.profile and user.assessment.profile.long_blocker)
        user.press("Follow up")
        user.sees("Follow up on the assessment")
    with states.spinning(shop, 1):
        user.press_primary("Connect")
        user.until(lambda: user.session.live_server)
        user.go("Observe")
        user.until(lambda: user.assessment.profile)
        user.go("Compare")
        user.sees("The blocking has ended")


def test_the_window_leads_with_the_verdict_while_observing_and_in_the_advice(shop, user):
    with states.blocked(shop, 4):
        user.connect(shop.conninfo())
        user.go("Observe")
        user.sees("Bottleneck: row locks, 100% of database time")
        user.tab("Sessions and events")
        user.sees("Blocking sessions")
        user.go("Advice")
        user.sees("“billing” (role “analyst”) blocks 4 sessions")
        user.tab("Runbook")
        user.sees("SELECT pg_terminate_backend(pid)")
