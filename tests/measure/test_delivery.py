"""What a follow-up may claim. The observations are made up, with seeded noise."""

import math
import random
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from pgcaliper.cli.json_output import difference_json
from pgcaliper.cli.text_output import difference_lines
from pgcaliper.export import delivery
from pgcaliper.export.markdown import render_markdown
from pgcaliper.measure.compare import compare
from pgcaliper.measure.delivery.changes import was_applied
from pgcaliper.measure.delivery.intervals import ratio_of_sums
from pgcaliper.model.difference import Delivered
from pgcaliper.model.effects import Effect, Estimate, Quantity
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.findings import Decision
from pgcaliper.model.forecast import Forecast
from pgcaliper.model.plan import Plan, Pooler
from pgcaliper.model.pooler import ExistingPooler, Pool, PoolerActivity, PoolLoad, PoolName
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.units import DAY, GB
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import (
    new_assessment,
    with_current_advice,
    with_decision,
    with_entries,
    with_observation,
)
from pgcaliper.workflows.follow_up import following
from tests.support.forecasts import forecast_of
from tests.support.runbooks import restart_plan
from tests.support.samples import MIDNIGHT, observation_of

SERVER = {
    "server.version": "17.2",
    "host.memory.total": 64 * GB,
    "server.data_size": 100 * GB,
    "server.uptime": 30 * DAY,
    "settings.shared_buffers": "1GB",
    "settings.shared_memory_size": "1100MB",
    "settings.random_page_cost": "4",
}
LARGER = {"settings.shared_buffers": "4GB", "settings.shared_memory_size": "4200MB"}
FILLING = Forecast(state="filling", size=4 * GB, used=GB)
POOL = PoolName("shop", "clerk")


def load(tps=1000, cpu=4, reads=6, misses=10, blocks=100, rows=50, writing=0.05, **series):
    """One sample. Times are in milliseconds, and these and the counts are for each transaction."""
    sessions = {"wait_cpu": cpu * tps / 1000, "wait_read": reads * tps / 1000}
    return {
        **sessions,
        "wait_io": sessions["wait_read"],
        **dict.fromkeys(("active", "mean_active", "database_time"), sum(sessions.values())),
        "snapshots": 20,
        "commits": tps,
        "rollbacks": 0,
        "buffer_reads": misses * tps,
        "buffer_hits": (blocks - misses) * tps,
        "rows_read": rows * tps,
        **dict.fromkeys(("rows_written", "transaction_ids"), writing * tps),
        **series,
    }


def seen(sample=None, facts=None, forecast=None, pooler=None, samples=60, interval=10, **fields):
    """`sample` may be a function of the seconds since the start."""
    noise = random.Random(repr(facts))

    def sample_at(offset):
        values = sample(offset) if callable(sample) else sample or load()
        return {name: value * noise.uniform(0.95, 1.05) for name, value in values.items()}

    collected = Facts({key: measured(value, "") for key, value in (SERVER | (facts or {})).items()}, pooler=pooler)
    start = replace(new_assessment(), created_at=MIDNIGHT, collected=collected, **fields)
    observed = with_observation(start, observation_of(sample_at, samples * interval, interval))
    return with_current_advice(replace(observed, forecast=forecast))


def with_plan(assessment, plan):
    return replace(assessment, advice=replace(assessment.advice, plan=plan))


def text_of(difference):
    return " ".join(" ".join(difference_lines(difference)).split())


def pooler_of(size, rate=None):
    no_queue = dict.fromkeys(("waiting", "peak_waiting", "longest_wait", "queued_share"), 0)
    work = PoolLoad(name=POOL, clients=50, busy=size, peak_busy=size, rate=rate, **no_queue)
    activity = PoolerActivity(seconds=1, loads=(work,))
    return ExistingPooler(source="console", pools=(Pool(name=POOL, mode="transaction", size=size),), activity=activity)


BEFORE = seen(forecast=forecast_of("1GB", "7GB"), name="Shop")
CURED = load(reads=0.6, misses=1)


def test_larger_buffers_with_fewer_misses_are_a_gain_and_the_way_back_is_a_harm():
    after = seen(CURED, LARGER)
    difference = compare(BEFORE, after)

    assert (difference.verdict.outcome, compare(after, BEFORE).verdict.outcome) == ("gain", "harm")
    assert "with the change to shared_buffers" in delivery.explanation(difference)
    assert {each.key for each in difference.delivered if each.attributed} == {
        "time",
        "hit-ratio",
        "wait-reads",
        "reads",
    }
    assert [row[0] for row in delivery.delivery_table(difference).rows][:5] == [
        *("TPS", "Average latency", "Hit ratio", "Time on CPU", "Time in reads")
    ]
    latency = difference.figure("time")
    assert latency.interval.low < 4.6 - 10 < latency.interval.high
    assert all(each.interval for each in difference.delivered)
    printed = delivery.short_table(difference).rows + delivery.rest_of_table(difference).rows
    assert sorted(row[0] for row in printed) == sorted(row[0] for row in delivery.delivery_table(difference).rows)
    totals = [sum(bar.values) for bar in delivery.time_chart(difference).bars]
    assert totals == pytest.approx([latency.before, latency.after], rel=0.01)


def test_a_quieter_machine_with_a_cold_cache_is_too_early_and_no_gain():
    quieter = load(cpu=1.2, reads=2, misses=13.9)
    difference = compare(BEFORE, seen(quieter, LARGER, FILLING))

    assert delivery.headline(difference) == "Too early: the cache is still warming"
    assert {each.kept for each in difference.delivered} == {None, "too early to tell"}
    assert not any(each.attributed for each in difference.delivered)


@pytest.mark.parametrize(
    ("sample", "facts", "reason"),
    [
        (load(cpu=1.2, reads=2), {}, "No setting or pool was changed"),
        (load(cpu=12, reads=18), {}, "No setting or pool was changed"),
        (load(cpu=1.2, reads=2, misses=13.9), LARGER, "No count that the change to shared_buffers acts on moved"),
        (load(cpu=0.5, reads=0.5, misses=8), LARGER, "accounts for only about"),
        (load(cpu=1, reads=0.6, misses=1, tps=300), LARGER, "The load was lighter"),
        (load(reads=0.6, misses=1, writing=0.6), LARGER, "of transactions wrote, then 60%"),
        (load(reads=0.6, misses=1, rows=10), LARGER, "50 rows read per transaction, then"),
        (CURED, LARGER | {"host.memory.total": 128 * GB}, "The hardware differs"),
    ],
)
def test_a_latency_that_moved_for_another_reason_cannot_be_attributed(sample, facts, reason):
    difference = compare(BEFORE, seen(sample, facts))

    assert delivery.headline(difference).startswith("Cannot be attributed: average latency")
    assert reason in delivery.explanation(difference)
    assert difference.figure("time").kept in (None, "not applied")


def test_a_quieter_host_casts_doubt_only_on_what_the_change_does_not_explain():
    before = seen(load(cpu=20, cpu_others=70))
    explained = compare(seen(load(cpu_others=70)), seen(CURED | {"cpu_others": 5}, LARGER))
    unexplained = compare(before, seen(load(cpu=8, reads=0.6, misses=1, cpu_others=5), LARGER))

    assert (explained.verdict.outcome, unexplained.verdict.outcome) == ("gain", "cannot-be-attributed")
    assert unexplained.verdict.reasons[0].startswith("The host was quieter")


def test_a_wait_that_only_grew_as_a_share_is_not_said_to_rise():
    difference = compare(seen(load(cpu=7.3, reads=2.7)), seen(load(cpu=1.1, reads=2.7), LARGER))

    assert difference.figure("io-waits").direction == 1
    assert difference.figure("wait-reads").direction == 0
    assert difference.figure("wait-reads").after == pytest.approx(2.7, rel=0.05)
    assert "waiting for I/O" not in text_of(difference)


def test_a_handful_of_sampled_sessions_does_not_divide_the_time():
    def sampled(reading):
        def sample_at(offset):
            active, waiting = offset <= 70, offset <= 10 * reading
            sessions = {"mean_active": active, "active": active, "wait_cpu": active - waiting, "wait_read": waiting}
            return load(tps=10, snapshots=1) | sessions

        return seen(sample_at)

    assert not [each for each in compare(sampled(2), sampled(5)).delivered if each.group == "wait"]


def test_a_database_time_that_is_lost_in_pgcalipers_own_is_no_latency_of_zero():
    nearly_idle = load(tps=50, cpu=0, reads=0, misses=1)

    assert compare(seen(load(tps=50)), seen(nearly_idle, LARGER)).verdict.outcome == "not-compared"


def test_the_wait_for_spills_is_put_down_to_work_mem():
    before = seen(load(temp_bytes=5e6, wait_spill=2), {"settings.work_mem": "4MB"})
    after = seen(load(temp_bytes=0, wait_spill=0), {"settings.work_mem": "32MB"})

    assert compare(before, after).figure("wait-spills").attributed


def test_the_disk_reads_of_other_processes_are_only_context():
    difference = compare(seen(load(disk_read_bytes=1e7)), seen(load(disk_read_bytes=4.36e7), LARGER))

    assert delivery.headline(difference).startswith("No clear change")
    assert "isk reads" not in f"{delivery.explanation(difference)} {delivery.delivery_table(difference)}"
    assert "Disk reads per transaction, by all processes" in str(delivery.context_table(difference))


def test_fewer_rows_read_under_another_plan_are_the_same_load():
    sample = load(cpu=1, reads=1.2, misses=2, blocks=20, rows=5)
    difference = compare(BEFORE, seen(sample, {"settings.random_page_cost": "1.1"}))

    assert (difference.verdict.outcome, difference.load_notes) == ("gain", ())
    assert difference.verdict.reasons[0].startswith("Blocks accessed per transaction fell")


@pytest.mark.parametrize(
    ("misses", "facts", "kept"),
    [
        (6.7, LARGER, "short of the forecast"),
        (1.5, LARGER, "as forecast"),
        (3.6, LARGER, None),
        (10, LARGER, "short of the forecast"),
        (10, {}, "not applied"),
    ],
)
def test_a_wide_band_does_not_make_every_result_as_forecast(misses, facts, kept):
    plan = restart_plan(shared_buffers=("1GB", "4GB"))
    change = replace(plan.changes[0], effect=Effect("", (Estimate(Quantity.READS, 0.13, 0, 0.68),)))
    before = with_plan(seen(), replace(plan, changes=(change,)))

    assert compare(before, seen(load(misses=misses), facts)).figure("reads").kept == kept


@pytest.mark.parametrize(("highest", "shown"), [(1, "up to −30%"), (0.95, "−15%")])
def test_a_forecast_that_was_given_as_a_ceiling_is_shown_as_one(highest, shown):
    plan = restart_plan(shared_buffers=("1GB", "4GB"))
    change = replace(plan.changes[0], effect=Effect("", (Estimate(Quantity.TIME, 0.85, 0.7, highest),)))
    table = delivery.short_table(compare(with_plan(seen(), replace(plan, changes=(change,))), seen(CURED, LARGER)))
    assert [row[4] for row in table.rows if row[0] == "Average latency"] == [shown]


@pytest.mark.parametrize(("tps", "has_latency"), [(0.02, False), (20, True)])
def test_a_server_whose_sessions_are_all_blocked_has_no_figure_per_transaction(tps, has_latency):
    waiting = dict.fromkeys(("active", "mean_active", "wait_lock"), 7)
    before = seen(load(tps=tps) | waiting)
    compared = {row.key for row in compare(before, seen()).delivered}
    assert before.facts.known("workload.transaction_time") == has_latency
    assert {"tps", "time", "reads"} & compared == ({"tps", "time", "reads"} if has_latency else {"tps"})


@pytest.mark.parametrize(("misses", "kept"), [(5, "as forecast"), (1.2, "better than forecast")])
def test_misses_are_held_against_the_forecast_for_the_size_that_was_set(misses, kept):
    assert compare(BEFORE, seen(load(misses=misses), LARGER)).figure("reads").kept == kept


@pytest.mark.parametrize(
    ("earlier", "later", "warming"), [(10, 1, False), (1.2, 1, False), (10, 8, True), (0.1, 1, True)]
)
def test_free_buffers_are_a_warm_up_only_while_the_misses_matter(earlier, later, warming):
    difference = compare(seen(load(misses=earlier)), seen(load(misses=later), LARGER, FILLING))
    assert ("warming" in text_of(difference)) == warming


def test_without_a_cache_snapshot_the_time_since_the_restart_tells():
    outcomes = [compare(seen(), seen(facts=LARGER | {"server.uptime": age})).verdict.outcome for age in (5, DAY)]
    assert outcomes == ["too-early", "no-clear-change"]


def test_a_baseline_with_a_cold_cache_gives_no_gain():
    before = seen(forecast=Forecast(state="filling", size=GB, used=GB // 4))
    assert "not yet warm in the earlier" in compare(before, seen(CURED, LARGER)).verdict.reasons[0]


def test_the_warm_up_is_neither_the_peak_period_nor_compared():
    def warming_up(offset):
        return load(reads=30, misses=50) if offset <= 100 else CURED

    after = seen(warming_up, LARGER | {"server.uptime": 5})
    difference, warm_at = compare(BEFORE, after), MIDNIGHT.timestamp() + 100

    assert warm_at <= after.time_range.start == difference.periods[1].start < warm_at + 30
    assert difference.verdict.outcome == "gain"
    assert "After: the period after the warm-up" in text_of(difference)
    assert seen(warming_up).time_range.end <= warm_at + 30


@pytest.mark.parametrize(("seconds", "kind"), [(15, "whole"), (45, "peak")])
def test_a_peak_of_a_few_seconds_is_not_what_is_compared(seconds, kind):
    before = seen(lambda offset: load(reads=60 if 20 < offset <= 20 + seconds else 6), samples=100, interval=1)

    assert before.time_range
    assert compare(before, seen(CURED, LARGER)).periods[0].kind == kind


def test_a_larger_pool_is_a_gain_though_the_server_works_more_and_no_faster():
    def pooled(size, tps, wait):
        return seen(load(tps=tps, pooler_transactions=tps, pooler_wait=wait), pooler=pooler_of(size, tps))

    difference = compare(pooled(2, 200, 759), pooled(20, 1000, 0.4))

    assert (difference.verdict.outcome, difference.load_notes, difference.warnings) == ("gain", (), ())
    assert difference.figure("pooler-wait").before == pytest.approx(0.759, rel=0.02)
    assert delivery.headline(difference).startswith("Latency with the pooler's wait fell from 7")
    chart = delivery.time_chart(difference)
    assert chart.bars[0].values[chart.parts.index("Wait at the pooler")] == pytest.approx(759, rel=0.02)
    assert compare(pooled(2, 200, 759), pooled(2, 200, 0.4)).verdict.outcome == "cannot-be-attributed"


@pytest.mark.parametrize(
    ("facts", "pooler", "applied"),
    [
        ({"pooler.sign": "PgBouncer runs on the host"}, None, False),
        ({}, pooler_of(20), False),
        ({}, pooler_of(20, rate=900), True),
        ({"pooler.sign": "PgBouncer runs on the host", "server.connections.total": 30}, None, True),
    ],
)
def test_a_pooler_is_applied_only_once_it_carries_the_load(facts, pooler, applied):
    crowded = {"server.connections.total": 800}
    before = with_plan(seen(facts=crowded), Plan(pooler=Pooler("transaction", 20, 1000, 40)))
    assert was_applied("pooler", before, seen(facts=crowded | facts, pooler=pooler)) == applied


def test_one_burst_that_did_not_recur_is_no_change():
    before = seen(lambda offset: load(temp_bytes=1e8 if offset == 200 else 0), {"settings.work_mem": "4MB"})
    spills = compare(before, seen(load(temp_bytes=0), {"settings.work_mem": "64MB"})).figure("spills")
    assert (spills.direction, spills.attributed, spills.show(spills.after)) == (0, False, "0 B")


@pytest.mark.parametrize(("correlation", "samples"), [(0, 12), (0.9, 300), (0.97, 300)])
def test_intervals_hold_the_truth_when_successive_samples_are_alike(correlation, samples):
    """An interval that took the samples as independent would hold it in a third of the correlated trials, or fewer."""
    trials, generator = 400, np.random.default_rng(1)
    noise = generator.normal(size=(samples, trials))
    for index in range(1, samples):
        noise[index] = correlation * noise[index - 1] + math.sqrt(1 - correlation**2) * noise[index]
    bounds = [ratio_of_sums(10 + series, np.ones(samples)).bounds for series in noise.T]
    assert sum(low <= 10 <= high for low, high in bounds) >= 0.92 * trials


def test_steady_visits_that_differ_a_little_show_no_clear_change():
    assert compare(BEFORE, seen(load(cpu=3.5, reads=5.2), LARGER, samples=600)).verdict.outcome == "no-clear-change"


@pytest.mark.parametrize(
    ("samples", "interval", "outcome"), [(6, 600, "gain"), (240, 15, "gain"), (3, 600, "too-early")]
)
def test_samples_may_be_far_apart(samples, interval, outcome):
    before, after = (seen(*side, samples=samples, interval=interval) for side in ((load(), {}), (CURED, LARGER)))
    assert compare(before, after).verdict.outcome == outcome


@pytest.mark.parametrize("missing", [*([name] for name in CURED), ["database_time", "active", "mean_active"]])
def test_any_series_may_be_missing(missing):
    after = seen({name: value for name, value in CURED.items() if name not in missing}, LARGER)
    difference = compare(BEFORE, after)

    uncounted = missing[0] in ("commits", "rollbacks") or len(missing) > 1
    expected = "not-compared" if uncounted else "cannot-be-attributed" if missing == ["buffer_reads"] else "gain"
    assert difference_json(difference)["verdict"]["outcome"] == expected
    assert "nan" not in text_of(difference).split()


def test_a_comparison_of_the_first_release_is_corrected_once_and_claims_nothing(tmp_path):
    promised = Estimate(Quantity.POOLER_WAIT, 0, 0, 0.01)
    stored = Delivered(
        key="pooler-wait", label="Wait", unit="seconds", before=759, after=4, promised=promised, kept="as forecast"
    )
    difference = replace(compare(BEFORE, BEFORE), delivered=(stored,), wait_in_seconds=False, verdict=None)
    assessment = replace(BEFORE, since_baseline=difference)
    for _ in range(2):
        save_assessment(assessment, tmp_path / "a.pgcal")
        assessment = load_assessment(tmp_path / "a.pgcal")
        assert delivery.delivery_table(assessment.since_baseline).rows == (
            ("Wait", "759 ms", "4 ms", "−99.5%", "−100%"),
        )
        assert "Compare the two assessments again" in delivery.explanation(assessment.since_baseline)


def test_derived_values_are_folded():
    difference = compare(BEFORE, seen(facts=LARGER))
    assert [each.label for each in (*difference.settings, *difference.facts) if not each.incidental] == [
        "shared_buffers"
    ]


def test_a_follow_up_keeps_what_still_holds_and_its_report_has_the_verdict_and_the_periods():
    entries = {"constraints.no_pooler": True, "host.cpu.count": 8, "server.page_tables": GB, "server.data_size": GB}
    later = seen(CURED, LARGER | {"server.data_size": 120 * GB}, summary="It worked.")
    later = following(with_entries(BEFORE, entries), replace(later, created_at=MIDNIGHT + timedelta(hours=1)))
    assert (later.name, later.entered) == ("Shop", {"constraints.no_pooler": True, "host.cpu.count": 8})

    report = render_markdown(later, ReportOptions())
    assert "Average latency fell from" in report.partition("## 2.")[0]
    assert "Before: the whole period, 10 minutes from 2026-03-02 00:00:00 to 00:10:00 UTC" in report


@pytest.mark.parametrize(("later", "carried"), [({}, True), ({"settings.fsync": "off"}, False)])
def test_a_dismissal_of_one_hazard_is_not_carried_over_to_another(later, carried):
    hazard = {"settings.autovacuum": "off"}
    earlier = with_decision(seen(facts=hazard), "safeguards", Decision("dismiss", "It is vacuumed at night."))
    assert ("safeguards" in following(earlier, seen(facts=hazard | later)).decisions) == carried


@pytest.mark.parametrize(("cost", "resolved"), [("1.1", True), ("4", False)])
def test_a_setting_for_the_storage_is_resolved_once_applied_although_the_class_was_not_seen_again(cost, resolved):
    before = seen(facts={"host.storage.class": "ssd"})
    applied = {f"settings.{each.name}": each.proposed for each in before.advice.plan.changes}
    difference = compare(before, seen(facts=applied | {"settings.random_page_cost": cost}))
    assert ("storage-class" in [each.code for each in difference.resolved]) == resolved
    assert any("not known to be resolved" in each for each in difference.warnings) != resolved
