"""What the logs show outranks what the model works out."""

from datetime import UTC, datetime

import pytest

from pgcaliper.interpret.logs import combined
from pgcaliper.model.logs import LogKind
from pgcaliper.model.units import DAY, MB
from tests.support.advice import finding, prose
from tests.support.logs import assessed, at, pasted

SMALL_BUFFERS = {"host__memory__total": "32GB", "server__version": "16.4", "settings__shared_buffers": "1GB"}
REFUSED = "FATAL:  sorry, too many clients already"
NO_SEGMENT = at("01:00:00", "FATAL:  could not map anonymous shared memory: Cannot allocate memory") + at(
    "01:00:00", "HINT:  PostgreSQL's request for a shared memory segment exceeded it (currently 1140850688 bytes)"
)


def advice(text, **entered):
    return assessed(text, **SMALL_BUFFERS | entered).advice


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("[7.000001] Out of memory: Killed process 5 (postgres) total-vm:9kB, anon-rss:8000000kB", "critical"),
        ("[7.000001] Out of memory: Killed process 5 (java) total-vm:9kB", "warning"),
        (at("01:00:00", "LOG:  server process (PID 5) was terminated by signal 9: Killed"), "critical"),
        ("Last State: Terminated\n  Reason: OOMKilled", "critical"),
        (at("01:00:00", "ERROR:  out of memory"), "critical"),
        (NO_SEGMENT, "critical"),
    ],
)
def test_a_shortage_in_the_logs_fails_the_budget_and_nothing_rises(text, severity):
    assert advice("").plan.settings["shared_buffers"] == "8GB"
    given = advice(text)
    assert finding(given, "memory-budget").severity == severity
    assert not given.plan.settings.keys() & {"shared_buffers", "work_mem", "maintenance_work_mem"}


def test_a_failed_start_with_huge_pages_on_gets_a_pool_until_a_later_start_succeeds():
    given = advice(NO_SEGMENT, settings__huge_pages="on")
    assert finding(given, "huge-pages").severity == "critical"
    assert "545 free pages" in prose(finding(given, "huge-pages"))
    assert given.plan.sysctl["vm.nr_hugepages"] >= 545
    assert finding(given, "memory-budget").severity != "critical"
    started = NO_SEGMENT + at("01:05:00", "LOG:  database system is ready to accept connections")
    assert finding(advice(started, settings__huge_pages="on"), "huge-pages").severity != "critical"


def test_a_bus_error_turns_huge_pages_off_or_else_is_a_crash():
    error = at("01:00:00", "LOG:  server process (PID 5) was terminated by signal 7: Bus error")
    assert advice(error).plan.settings["huge_pages"] == "off"
    without = advice(error, settings__huge_pages="off")
    assert finding(without, "safeguards").severity == "critical" != finding(without, "huge-pages").severity


@pytest.mark.parametrize("entered", [{"host__memory__dev_shm": "8GB"}, {"server__platform": "rds"}, {}])
def test_a_failure_to_resize_outranks_a_roomy_dev_shm_and_stops_any_rise(entered):
    given = advice(
        'ERROR: could not resize shared memory segment "/PostgreSQL.1" to 4194304 bytes: No space', **entered
    )
    assert finding(given, "dev-shm").severity == "critical"
    assert not given.plan.settings.keys() & {"work_mem", "maintenance_work_mem"}


@pytest.mark.parametrize("name", ["max_locks_per_transaction", "max_pred_locks_per_transaction"])
def test_a_full_lock_table_names_its_setting(name):
    text = f'ERROR: out of shared memory\nHINT: You might need to increase "{name}".\n{name} = 100'
    assert f"Raise {name} from 100 to 400" in finding(advice(text), "safeguards").action


def test_refusals_outrank_a_quiet_moment_and_age_within_a_long_log():
    quiet = {"server__connections__total": 9, "server__connections__active": 2, "settings__max_connections": 100}
    assert finding(advice("", **quiet), "pooling").severity == "ok"
    assert finding(advice(at("01:00:00", REFUSED), **quiet), "pooling").severity == "critical"
    longer = at("01:00:00", REFUSED) + at("01:00:00", "LOG:  all is well", "2026-04-28")
    assert finding(advice(longer, **quiet), "pooling").severity == "warning"


def test_messages_from_long_before_an_inspection_are_outdated():
    logs, then = [pasted(at("01:00:00", REFUSED))], datetime(2026, 4, 7, tzinfo=UTC).timestamp()
    assert combined(logs, then + 2 * DAY).current(LogKind.REFUSED)
    assert not combined(logs, then + 40 * DAY).current(LogKind.REFUSED)


def test_checkpoint_distances_give_the_rate_of_wal_and_outrank_a_quiet_observation():
    complete = "LOG:  checkpoint complete: wrote 9 buffers (1.0%); total={} s; sync files=1; distance=614400 kB"
    log = at("01:00:50", complete.format("50.000")) + at("01:01:40", complete.format("40.000"))
    assessment = assessed(log, **SMALL_BUFFERS, workload__wal_per_second="1kB")
    assert assessment.facts.number("workload.peak_wal_per_second") == 10 * MB
    assert assessment.advice.plan.settings["max_wal_size"] == "8GB"


def test_forced_checkpoints_count_until_max_wal_size_is_changed():
    log = "".join(at(f"01:0{minute}:00", "LOG:  checkpoint starting: wal") for minute in (0, 2, 4))
    assert finding(advice(log), "checkpoints").title == "WAL forces a checkpoint about every 2 minutes"
    changed = log + at("01:05:00", 'LOG:  parameter "max_wal_size" changed to "16GB"')
    assert finding(advice(changed, settings__max_wal_size="16GB"), "checkpoints").severity == "unknown"


def test_temporary_files_size_work_mem():
    line = f'LOG:  temporary file: path "base/pgsql_tmp/pgsql_tmp9.0", size {10 * MB}'
    given = advice("".join(at(f"01:00:{second:02}", line) for second in range(30)))
    assert finding(given, "working-memory").severity == "warning"
    assert given.plan.settings["work_mem"] == "64MB"


def test_churn_is_a_sustained_rate_and_not_one_pool_that_fills():
    def connections(seconds, each):
        return "".join(at(f"01:00:{second:02}", "LOG:  connection authorized: user=u") * each for second in seconds)

    assert "new connections are opened" in finding(advice(connections(range(10), 30)), "pooling").title
    filling = connections([0], 40) + at("02:00:00", "LOG:  all is well")
    assert not finding(advice(filling), "pooling").severity.needs_action


def test_lock_waits_are_the_bottleneck():
    log = at("01:00:01", "LOG:  process 9 still waiting for ShareLock on transaction 7 after 1000.120 ms")
    assert finding(advice(log), "bottleneck").severity == "unknown"
    log += at("01:00:40", "LOG:  process 9 acquired ShareLock on transaction 7 after 40000.500 ms")
    assert finding(advice(log), "bottleneck").title == "Statements wait for locks, for up to 40 seconds"


def test_a_refusal_by_pgbouncer_raises_max_client_conn():
    ini = "[databases]\nshop = host=db\n[pgbouncer]\nmax_client_conn = 200\n"
    given = advice("FATAL: no more connections allowed (max_client_conn)\n" + ini)
    assert finding(given, "pooling").severity == "critical"
    assert given.plan.pooler.max_client_conn == 500
