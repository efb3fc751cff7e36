from datetime import UTC, datetime

import pytest

from pgcaliper.interpret.observation.database_time import divided_time
from pgcaliper.interpret.observation.peak_period import peak_period
from pgcaliper.interpret.observation.window import Window
from pgcaliper.interpret.workload import observed_facts
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.facts import Facts, Origin, measured
from pgcaliper.model.observation import Observation
from pgcaliper.model.units import Unit
from pgcaliper.model.vocabulary import TERMS

QUIET = dict.fromkeys(["commits", "rollbacks", "opened", "rows_read", "rows_written", "transaction_ids", "active"], 0)


def observation_of(samples):
    rows = [sample and {"seconds": 1, **QUIET, **sample} for sample in samples]
    series = {name: tuple(row.get(name) for row in rows) for name in set().union(*rows)}
    return Observation(datetime.now(UTC), tuple(range(len(rows))), series)


def facts_of(samples, **collected):
    known = Facts({key.replace("__", "."): measured(value, "inspection") for key, value in collected.items()})
    found = observed_facts(observation_of(samples), known)
    assert found.keys() <= TERMS.keys()
    return Facts(found)


@pytest.mark.parametrize(
    ("rates", "kind"),
    [
        ({"commits": 900, "transaction_ids": 400, "rows_written": 1200, "rows_read": 9000}, "oltp"),
        ({"commits": 900, "transaction_ids": 9, "rows_written": 5000, "rows_read": 9000}, "read-mostly"),
        ({"commits": 900, "transaction_ids": 800, "rows_read": 9000}, "read-mostly"),  # a standby
        ({"commits": 3, "rows_read": 8e6}, "olap"),
        ({"active": 3, "long_statements": 3}, "olap"),
        ({"commits": 900, "transaction_ids": 400, "rows_written": 1200, "long_statements": 2}, "mixed"),
        ({"commits": 0.5}, None),
    ],
)
def test_the_kind_follows_the_rates(rates, kind):
    facts = facts_of([rates] * 5)

    assert facts["workload.kind"].value == kind
    assert facts.flag("workload.idle") is (kind is None)


def test_gaps_count_neither_as_time_nor_as_zeros():
    facts = facts_of([{"commits": 100}, {}, {"commits": 400, "seconds": 2}])

    assert facts.number("workload.observed_seconds") == 3
    assert facts.number("workload.transactions_per_second") == 300


def test_a_window_of_nothing_but_gaps_says_nothing():
    assert facts_of([{}, {}]).by_key == {}


def test_a_peak_replaces_only_a_lower_count():
    samples = [
        {"connections": 40, "active": 2, "idle_in_transaction": 0},
        {"connections": 90, "active": 7, "idle_in_transaction": 0},
    ]

    facts = facts_of(samples, server__connections__total=120, server__connections__active=3)

    assert not facts.known("server.connections.total")
    assert facts.number("server.connections.active") == 7
    assert facts.number("workload.typical_active") == 4.5


def test_busy_and_idle_transactions_are_those_of_one_moment():
    samples = [
        {"connections": 6, "active": 5, "idle_in_transaction": 0},
        {"connections": 6, "active": 1, "idle_in_transaction": 5},
    ]

    facts = facts_of(samples)

    counts = [facts.number(f"server.connections.{name}") for name in ("total", "active", "idle_in_transaction", "idle")]
    assert counts == [6, 1, 5, 0]
    assert facts.number("workload.peak_active") == 5


def test_the_inspections_moment_is_not_mixed_with_an_observed_one():
    samples = [{"connections": 9, "active": 4, "idle_in_transaction": 0}]

    facts = facts_of(samples, server__connections__active=0, server__connections__idle_in_transaction=8)

    assert not facts.known("server.connections.active")


@pytest.mark.parametrize(("sample", "on_host"), [({"host_page_tables": 5200}, 5200), ({}, 5000)])
def test_the_hosts_page_tables_are_never_below_the_clusters(sample, on_host):
    facts = facts_of([{"page_tables": 5000, "backends_measured": 1, **sample}], host__memory__page_tables=900)

    assert facts.number("host.memory.page_tables") == on_host


@pytest.mark.parametrize(
    ("sample", "time", "share"),
    [
        ({"database_time": 2, "read_time": 0.5, "active": 3, "wait_read": 1}, 2, 0.25),
        # Counters that the samples refute are not believed.
        ({"database_time": 2, "read_time": 0.5, "active": 3, "wait_read": 3}, 2, 1),
        ({"database_time": 2, "active": 4, "wait_read": 3}, 2, 0.75),
        ({"active": 4, "read_time": 1, "wait_read": 2}, 4, 0.5),
        # One long query that always waits for reads, while the counters show only the short ones beside it.
        ({"database_time": 0.1, "read_time": 0.02, "active": 2, "long_statements": 2, "wait_read": 2}, 2, 1),
        ({"database_time": 0.1, "read_time": 0.05, "active": 10, "wait_lock": 10, "wait_read": 0}, 10, 0),
        (
            {"database_time": 1, "read_time": 0.75, "active": 1, "parallel_workers": 2}
            | {"snapshots": 10, "mean_active": 3, "wait_read": 0.75},
            1,
            0.25,
        ),
        ({"database_time": 2, "read_time": 1.5, "active": 2, "wait_read": 0.5, "maintenance_wait_read": 1}, 2, 0.25),
        ({"database_time": 0, "active": 4, "long_statements": 4, "wait_read": 1}, 4, 0.25),
        ({"database_time": 1, "read_time": 3}, 1, None),
        ({"database_time": 0.5, "active": 1, "wait_read": 1}, 0.5, None),
    ],
)
def test_database_time_and_its_share_in_reads_come_from_the_best_source(sample, time, share):
    facts = facts_of([{"commits": 1000, **sample}] * 10)

    assert (
        facts.number("workload.database_time") == facts.number("workload.transaction_time", Unit.MILLISECONDS) == time
    )
    assert facts.number("workload.read_time_share") == share


@pytest.mark.parametrize(("active", "share"), [(1, 0.9), (100, 0)])
def test_the_chart_and_the_fact_give_one_share_of_reads_where_samples_and_counters_differ(active, share):
    sample = {"commits": 9, "database_time": active, "read_time": 0.9 * active, "active": active, "wait_read": 0}
    samples = [sample | {"wait_cpu": active}] * 10

    assert divided_time(Window(observation_of(samples)))[WaitClass.READS].value == share
    assert facts_of(samples).number("workload.read_time_share") == share


@pytest.mark.parametrize("interval", [0.5, 10, 20])
def test_churn_is_the_busiest_minute_at_any_interval(interval):
    quiet, busy = ([{"opened": rate, "seconds": interval}] for rate in (0, 40))

    facts = facts_of(quiet * 200 + busy * round(60 / interval) + quiet * 200)

    assert facts.number("server.connections.opened_per_second") == 40


def test_one_pool_filling_up_is_not_churn():
    facts = facts_of([{"opened": 0}] * 100 + [{"opened": 300}] + [{"opened": 0}] * 100)

    assert facts.number("server.connections.opened_per_second") == 5


def test_page_tables_come_with_the_backends_of_that_moment_and_grow_across_a_restart():
    growing = [
        {"page_tables": 1000 * step, "page_table_change": 1000, "backends_measured": step, "private_memory": 7 * step}
        for step in range(1, 41)
    ]

    facts = facts_of([*growing, {}, *growing[:30]])

    assert [facts.number(f"server.{name}") for name in ("page_tables", "backends_measured", "private_memory")] == [
        40_000,
        40,
        280,
    ]
    assert facts.number("workload.page_table_growth", Unit.BYTES_PER_HOUR) == 3_600_000


def test_what_was_not_seen_is_unknown_and_not_zero():
    facts = facts_of([{"commits": 10, "buffers_allocated": 5}])

    for name in "cpu_busy", "swapped_per_second", "hot_set", "hit_ratio", "evicted_per_second", "page_table_growth":
        assert facts[f"workload.{name}"].origin is Origin.UNKNOWN


def test_parallel_workers_add_no_transactions():
    facts = facts_of([{"commits": 17, "opened": 2, "backends_started": 8}])

    assert facts.number("workload.transactions_per_second") == 3


@pytest.mark.parametrize(("short_statements", "rate"), [(4, None), (0, 0)])
def test_short_statements_that_the_server_does_not_count_give_no_rate(short_statements, rate):
    facts = facts_of([{"commits": 0, "database_time": 0, "active": 4, "short_statements": short_statements}] * 10)

    assert facts.number("workload.transactions_per_second") == rate


def test_cpu_figures_alone_give_no_transactions_and_no_idleness():
    observation = Observation(datetime.now(UTC), (1,), {"seconds": (1,), "cpu_user": (60,), "cpu_system": (20,)})

    known = {key: fact.value for key, fact in observed_facts(observation, Facts()).items() if fact.value is not None}

    assert known == {"workload.observed_seconds": 1, "workload.cpu_busy": 0.8}


def test_a_server_that_counts_nothing_is_not_called_idle():
    assert not facts_of([{"commits": 0}], settings__track_counts="off").known("workload.idle")


def test_allocations_stand_for_evictions_once_the_cache_is_full():
    full = {"server__data_size": 2**40, "settings__shared_buffers": "1GB", "server__uptime": 10**6}

    evicted = facts_of([{"buffers_allocated": 5}], **full)["workload.evicted_per_second"]

    assert (evicted.value, evicted.origin) == (5 * 8192, Origin.INFERRED)


def test_statistics_that_idle_sessions_hand_in_late_make_no_peak_period():
    quiet = {"database_time": 0, "buffer_hits": 0, "buffer_reads": 0}

    assert peak_period(observation_of([quiet] * 30 + [quiet | {"buffer_hits": 900}] * 3 + [quiet] * 30)) is None
