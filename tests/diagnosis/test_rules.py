"""The division of database time, the verdict and the timeline, from samples that are made up."""

import json
import random
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from pgcaliper.export import delivery
from pgcaliper.export.diagnosis_tables import TIMELINE, diagnosis_tables
from pgcaliper.export.summary import summarise
from pgcaliper.interpret.diagnosis import activity
from pgcaliper.interpret.diagnosis.blocking import blockers
from pgcaliper.interpret.diagnosis.shares import time_shares
from pgcaliper.interpret.diagnosis.wait_events import wait_class
from pgcaliper.interpret.observation.window import Window
from pgcaliper.measure.compare import compare
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.observation import RawSample, TimeRange
from pgcaliper.model.units import GB, HOUR, MB
from pgcaliper.workflows.assessing import new_assessment, with_observation, with_time_range
from tests.support.advice import finding
from tests.support.samples import MIDNIGHT, fold_samples, observation_of

START = MIDNIGHT.timestamp()
SERVER = {
    "server.version": "17.2",
    "server.data_size": 200 * GB,
    "host.memory.total": 64 * GB,
    "host.cpu.count": 8,
    "host.storage.class": "ssd",
    "settings.shared_buffers": "1GB",
    "settings.max_wal_size": "16GB",
    "settings.max_connections": "100",
    "settings.superuser_reserved_connections": "3",
}


def raw(second, groups, clients=(("app", "storefront", 20),), started_at="Monday", **totals):
    """`groups` are (application, wait event, sessions)."""
    active = sum(count for _, _, count in groups)
    counters = {"version": 170000, "clock": second, "started_at": started_at, "reset_at": None, "databases": 1}
    counted = {"commits": 500 * second, "rollbacks": 0, "rows_read": 5000 * second, "rows_written": 500 * second}
    rows = {
        "counters": counters | {"databases_counting": 1, "totals": counted | totals},
        "sessions": dict.fromkeys(["hidden", "wait_cpu", "wait_io", "wait_lock", "wait_lwlock"], 0)
        | {"connections": sum(count for *_, count in clients), "own_connections": 1, "active": active},
        "waits": [0, [["app", application, None, event, count] for application, event, count in groups]],
        "clients": clients,
    }
    return RawSample(START + second, {name: json.dumps(row) for name, row in rows.items()})


def assessed(samples, interval=1, **changes):
    known = SERVER | {key.replace("__", "."): value for key, value in changes.items()}
    facts = Facts({key: measured(value, "a test") for key, value in known.items() if value is not None})
    assessment = replace(new_assessment(), collected=facts, created_at=datetime.now(UTC))
    return with_observation(assessment, fold_samples(samples, facts, interval, START))


def steady(events, **changes):
    return assessed(
        [raw(second, [("storefront", *each) for each in events.items()]) for second in range(20)], **changes
    )


@pytest.mark.parametrize(
    ("expected", "events"),
    [
        (
            "reads",
            "IO:DataFileRead IO:AioIoCompletion IPC:BufferIO LWLock:buffer_io LWLockTranche:buffer_io IO:SlruRead",
        ),
        ("writes", "IO:DataFileWrite IO:DataFileExtend IO:SLRUWrite"),
        ("commits", "IO:WALSync IO:WalWrite LWLock:WALWrite LWLockNamed:WALWriteLock IPC:SyncRep IO:XactSync"),
        ("locks", "Lock:tuple Lock:relation Lock:advisory Lock:"),
        ("contention", "LWLock:WALInsert LWLock:LockManager LWLockTranche:buffer_mapping BufferPin:BufferPin"),
        ("spills", "IO:BufFileWrite IO:BuffileRead"),
        ("other", "Client:ClientRead Timeout:PgSleep IO:CopyFileRead Extension:Extension"),
    ],
)
def test_wait_events_of_every_version_fall_into_their_class(expected, events):
    assert {wait_class(event) for event in events.split()} == {expected}


@pytest.mark.parametrize(
    ("events", "changes", "bottleneck", "second", "severity"),
    [
        ({}, {}, "none", None, "ok"),
        ({None: 3}, {}, "none", None, "ok"),
        ({None: 12}, {}, "cpu", None, "warning"),
        ({None: 3}, {"host__cpu__count": None}, "cpu", None, "warning"),
        ({None: 4, "IO:DataFileRead": 1}, {}, "none", None, "ok"),
        ({None: 2, "IO:DataFileRead": 5}, {}, "reads", None, "warning"),
        ({"IO:DataFileRead": 5, "LWLock:WALWrite": 3}, {}, "reads", "commits", "warning"),
        ({None: 5, "Lock:tuple": 4, "IO:DataFileRead": 1}, {}, "locks", None, "warning"),
        ({None: 1, "Lock:tuple": 9}, {}, "locks", None, "critical"),
        ({"IO:BufFileWrite": 2, None: 1}, {}, "spills", None, "warning"),
        ({"IPC:ExecuteGather": 4, "IO:DataFileRead": 1}, {}, "reads", None, "warning"),
        ({None: 1}, {"settings__max_connections": "24"}, "connections", None, "critical"),
        ({None: 1}, {"settings__max_connections": "25"}, "none", None, "ok"),
        ({"Lock:tuple": 20}, {"settings__max_connections": "24"}, "locks", "connections", "critical"),
    ],
)
def test_the_verdict(events, changes, bottleneck, second, severity):
    advice = steady(events, **changes).advice
    assert (advice.diagnosis.bottleneck, advice.diagnosis.second) == (bottleneck, second)
    assert finding(advice, "bottleneck").severity == severity


def test_a_light_load_has_a_largest_share_but_no_bottleneck():
    samples = [raw(second, [("storefront", "IO:DataFileRead", 1)] * (second % 5 == 0)) for second in range(12)]
    assessment = assessed(samples)
    assert (assessment.profile.share("reads"), assessment.advice.diagnosis.bottleneck) == (1, "none")


def test_buffers_are_urgent_under_reads_and_can_wait_under_locks():
    reading, locked = steady({"IO:DataFileRead": 8, None: 2}), steady({"Lock:tuple": 7, None: 6, "IO:DataFileRead": 1})

    assert [each.code for each in reading.findings[:2]] == ["bottleneck", "shared-buffers"]
    assert "shared_buffers" in [change.name for change in reading.advice.plan.stages[0].changes]
    assert finding(locked.advice, "shared-buffers").severity == "info"
    assert locked.advice.plan.stages[0].name == "reload"
    assert summarise(locked).bottleneck.action.endswith("More memory would save at most 7.1% of database time.")


def test_the_interval_holds_the_truth_for_correlated_samples():
    chance, held = random.Random(3), 0
    for _ in range(100):
        states = [chance.random() < 0.4 for _ in range(20)]
        observation = observation_of(
            lambda second, s=states: {"active": 5, "wait_lock": 5 * s[(second - 1) // 6]}, 120, 1
        )
        share = time_shares(Window(observation))["locks"]
        held += share.low <= 0.4 <= share.high
    assert held >= 88


def night(second):
    storefront = [("storefront", None, 1)]
    if 2 * HOUR < second <= 2 * HOUR + 600:
        clients = ("app", "importer", 91), ("app", "storefront", 5)
        return raw(second, [*storefront, ("importer", "IO:BufFileWrite", 9)], clients, temp_bytes=10 * MB * second)
    temp_bytes = 10 * MB * (2 * HOUR if second <= 2 * HOUR else 2 * HOUR + 600)
    return raw(second, storefront, started_at="Monday" if second < 7 * HOUR else "Tuesday", temp_bytes=temp_bytes)


def test_a_long_night_keeps_who_took_the_connections_and_when():
    assessment = assessed(map(night, range(0, 12 * HOUR, 10)), 10)
    rows = {word: row for row in diagnosis_tables(assessment.facts)[TIMELINE].rows for word in row[1].split()}

    assert len(assessment.observation.activity) <= activity.MOST_INTERVALS + 1
    assert rows["refused"][::2] == ("02:00 to 02:10", "“importer”, 91 of 96")
    assert rows["temporary"][1] == "5.9 GB written to temporary files, 100% by “importer” (role “app”)"
    assert rows["temporary"][3] == "“importer”, 90%"
    assert rows["restarted"][0] == "07:00"
    morning = with_time_range(assessment, TimeRange(START + 8 * HOUR, START + 9 * HOUR, chosen=True))
    assert [(each.client.application, each.share) for each in morning.profile.clients] == [("storefront", 1)]


def test_thousands_of_applications_stay_bounded_and_keep_their_total():
    samples = [raw(second, [(f"worker {second} {each}", None, 1) for each in range(100)]) for second in range(31)]
    history = assessed(samples).observation.activity

    assert max(len(each.usage) for each in history) <= activity.MOST_USAGE_ROWS + 1
    assert sum(row.seconds for each in history for row in each.usage) == 3000


def chains(waiting, *sessions):
    listed = [{"pid": pid, "role": "app", "application": str(pid), "blocked_by": by} for pid, by in sessions]
    return {
        (each.pid, each.blocked)
        for each in blockers({"blocking": json.dumps({"waiting": waiting, "sessions": listed})})
    }


def test_chains_are_followed_to_each_root_and_a_deadlock_has_none():
    assert chains(4, (1, None), (2, [1]), (3, [2]), (4, [3, 2]), (5, None), (6, [5])) == {(1, 3), (5, 1)}
    assert chains(2, (1, [2]), (2, [1])) == set()
    assert chains(1, (1, [0])) == {(0, 1)}
    assert chains(1, (1, [99])) == set()
    assert chains(500, (1, None), (2, [1]), (3, [2])) == {(1, 500)}


def queue_behind(pids, age):
    """Seven sessions wait for a row, whose holder in each second has one of these pids."""

    def sample(second):
        holder = {"pid": pids[second % len(pids)], "state": "active", "transaction_age": age}
        waiting = {"event": "Lock:transactionid", "statement_age": age, "blocked_by": [holder["pid"]]}
        sessions = [each | {"role": "app", "application": "checkout"} for each in [holder, *[waiting] * 7]]
        sessions[1:] = [each | {"pid": 100 + number} for number, each in enumerate(sessions[1:])]
        one = raw(second, [("checkout", "Lock:transactionid", 7), ("checkout", "Timeout:PgSleep", 1)])
        return replace(one, rows=one.rows | {"blocking": json.dumps({"waiting": 7, "sessions": sessions})})

    return finding(assessed([sample(second) for second in range(20)]).advice, "bottleneck")


def test_a_hot_rows_holder_is_not_ended_for_the_time_that_it_spent_in_the_queue():
    in_turn = queue_behind([1, 2, 3, 4], age=2)
    assert in_turn.action.startswith("Many transactions update the same rows")
    assert "pg_sleep" in in_turn.action
    assert "pid" not in in_turn.seen + in_turn.action
    for blocked in queue_behind([1], age=2), queue_behind([1, 2, 3, 4], age=40):
        assert blocked.action.startswith("End the transaction of pid")


def test_a_follow_up_says_that_a_long_blocker_is_gone():
    def visit(events, blocking, **totals):
        samples = [raw(second, [("api", *each) for each in events.items()], **totals) for second in range(30)]
        return assessed([replace(each, rows=each.rows | blocking) for each in samples])

    holder = {"pid": 1, "role": "app", "application": "batch", "state": "idle in transaction", "transaction_age": 90}
    waiter = {"pid": 2, "role": "app", "event": "Lock:transactionid", "statement_age": 80, "blocked_by": [1]}
    chains = {"blocking": json.dumps({"waiting": 9, "sessions": [holder, waiter]})}
    blocked = visit({"Lock:transactionid": 9}, chains)
    cured = compare(blocked, visit({None: 1}, {}))
    assert delivery.headline(cured).startswith("The blocking has ended: average latency fell")
    assert "“batch” (role “app”) blocked 9 sessions" in delivery.explanation(cured)
    stalled = visit({"Lock:transactionid": 9}, chains, commits=0)
    assert delivery.headline(compare(stalled, visit({None: 1}, {}))) == "The blocking has ended"
    assert compare(blocked, blocked).verdict.outcome == "no-clear-change"
    assert compare(visit({"Lock:transactionid": 9}, {}), visit({None: 1}, {})).verdict.outcome == "cannot-be-attributed"
