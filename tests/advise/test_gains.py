"""The estimated gains of huge pages, a new pooler and work_mem."""

import random

import pytest
from msgspec.structs import replace

from pgcaliper.advise.gains.ranges import Uncertain, propagated
from pgcaliper.cli.brief_text import brief_lines
from pgcaliper.export.answers import answers
from pgcaliper.model.activity import WaitClass
from pgcaliper.model.diagnosis import LoadProfile, Share
from pgcaliper.model.effects import Estimate, Quantity
from pgcaliper.model.findings import Severity
from pgcaliper.model.pooler import ConnectionGroup
from pgcaliper.model.units import GB, MB
from pgcaliper.model.writers import SpillSize
from pgcaliper.workflows.assessing import new_assessment
from tests.support.advice import advised, described, finding

CPUS = 8


def observed(tps=5000, cpu=100e-6, logins=0.0, faults=0, seen=None, profile=None, **entered):
    """Transactions of one statement, which take `cpu` seconds each. The rates are per second."""
    rates = {
        "transactions_per_second": tps,
        "database_time": tps * cpu,
        "cpu_postgres": (tps * cpu + logins * 0.0045) / CPUS,
        "logins_per_second": logins,
        "blocks_per_second": 10 * tps,
        "page_faults_per_second": faults,
    }
    facts = described({f"workload.{name}": value for name, value in rates.items()} | (seen or {}), **entered)
    usual = {
        "active_sessions": tps * cpu,
        "open_transactions": tps * cpu,
        "connections": facts.number("server.connections.total"),
        "shares": {WaitClass.CPU: Share(1, 0.9, 1)},
    }
    return replace(facts, profile=LoadProfile(**usual | (profile or {})))


def card(facts, subject):
    assessment = replace(new_assessment(), facts=facts, advice=advised(facts))
    return next(each for each in answers(assessment) if each.subject == subject)


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((0.84, 0.79, 0.95), "About 16% less latency (5–21%)"),
        ((1.3, 1.1, 1.5), "About 30% more latency (10–50%)"),
        ((0.98, 0.9, 1.15), "No clear change in latency (−10% to +15%)"),
        ((0.93, 0.8, 1.1), "No clear change in latency (−20% to +10%)"),
        ((1.07, 0.9, 1.2), "Probably 7% more latency (from 10% less to 20% more)"),
        ((1, 1, 1), "No clear change in latency"),
        ((1, 1, 1.01), "No clear change in latency (0% to +1%)"),
        ((0.79, 0.32, 1.02), "Probably 21% less latency (from 68% less to 2% more)"),
        ((0, 0, 0.34), "Up to 100% less latency (66–100%)"),
    ],
)
def test_a_direction_is_certain_only_if_the_whole_range_has_it(figures, words):
    assert Estimate(Quantity.LATENCY, *figures).in_words("latency") == words


def test_independent_errors_add_in_quadrature():
    result = propagated(lambda one, other: one * other, Uncertain(1 / 8, 1, 8), Uncertain(1 / 16, 1, 16))

    assert result == pytest.approx((1 / 32, 1, 32))


LARGE = {"ram": "64GB", "shared_buffers": "16GB", "effective_cache_size": "48GB"}


def on_huge_pages(**load):
    return advised(observed(**LARGE | load)).plan.effects["huge_pages"].estimate(Quantity.TIME)


def test_huge_pages_save_more_where_backends_fault_on_the_buffers():
    settled, faulting = on_huge_pages(), on_huge_pages(logins=2, faults=30_000)

    assert settled.low >= 0.85
    assert settled.high == 1
    assert faulting.value < settled.low
    assert faulting.high < 1


def test_faults_of_backends_that_mapped_the_buffers_long_ago_are_on_private_memory():
    assert on_huge_pages(faults=30_000, seen={"server.uptime": 300 * 86_400}).value == on_huge_pages().value


def test_huge_pages_save_only_in_the_time_that_is_spent_on_a_cpu():
    blocked = {"shares": {WaitClass.CPU: Share(0.1, 0, 0.2), WaitClass.LOCKS: Share(0.9, 0.8, 1)}}

    assert on_huge_pages(logins=2, faults=30_000, profile=blocked).low > 0.9


def test_on_saturated_cpus_the_waits_for_internal_locks_shrink_too():
    contended = {"shares": {WaitClass.CPU: Share(0.1, 0, 0.2), WaitClass.CONTENTION: Share(0.9, 0.8, 1)}}
    spare, saturated = (on_huge_pages(profile=contended, seen={"workload.cpu_busy": busy}) for busy in (0.3, 1))

    assert saturated == on_huge_pages()
    assert saturated.value < spare.value


def test_a_pooler_does_not_shorten_the_waits_for_storage_on_saturated_cpus():
    def latency(wait_class):
        profile = {"shares": {WaitClass.CPU: Share(0.2, 0.1, 0.3), wait_class: Share(0.8, 0.7, 0.9)}}
        seen = {"workload.cpu_busy": 1, "workload.database_time": 4, "workload.cpu_postgres": 0.06}
        facts = observed(tps=700, logins=25, seen=seen, profile=profile, connections=800, max_connections=900)
        return advised(facts).plan.pooler.effect.estimate(Quantity.LATENCY).value

    assert latency(WaitClass.CONTENTION) < 0.85 < 0.9 < latency(WaitClass.READS)


def test_freed_page_tables_save_reads_only_where_these_reach_the_disk():
    reading = {"shares": {WaitClass.CPU: Share(0.2, 0.1, 0.3), WaitClass.READS: Share(0.8, 0.7, 0.9)}}
    load = {"profile": reading, "connections": 200, "page_tables": "5GB", "data": "70GB"}

    from_disk = on_huge_pages(**load, seen={"workload.postgres_disk_reads_per_second": 50 * MB})

    assert from_disk.value < 0.9 < on_huge_pages(**load).low


def test_the_card_and_the_finding_lead_with_the_time_on_huge_pages():
    facts = observed(**LARGE, logins=2, faults=30_000)
    words = on_huge_pages(logins=2, faults=30_000).in_words("database time")

    assert card(facts, "Huge pages").gain == words
    assert finding(advised(facts), "huge-pages").effect.startswith(words)


def test_the_gain_is_given_where_memory_does_not_call_for_huge_pages():
    advice = advised(observed(logins=2, faults=30_000, ram="8GB", shared_buffers="2GB"))

    assert "huge_pages" not in advice.plan.settings
    assert "With huge pages: about" in finding(advice, "huge-pages").meaning


def test_without_an_observation_no_time_is_promised():
    plan = advised(described(**LARGE, connections=900, max_connections=1000, churn=50)).plan

    assert [each.quantity for each in plan.effects["huge_pages"].estimates] == [Quantity.PAGE_TABLES]
    assert [each.quantity for each in plan.pooler.effect.estimates] == [Quantity.BACKENDS]


def test_without_counted_faults_huge_pages_get_no_time():
    facts = observed(**LARGE)
    uncounted = described({key: facts[key].value for key in ("workload.transactions_per_second",)}, **LARGE)

    assert not advised(replace(uncounted, profile=facts.profile)).plan.effects["huge_pages"].estimate(Quantity.TIME)


def test_a_pooler_is_advised_with_its_gain_where_every_transaction_logs_in():
    facts = observed(tps=200, logins=200, churn=200)
    effect = advised(facts).plan.pooler.effect

    assert effect.estimate(Quantity.LATENCY).high < 0.5
    assert effect.estimate(Quantity.CPU).high < 0.5
    assert card(facts, "Pooling").gain == effect.estimate(Quantity.LATENCY).in_words("latency")


def test_on_idle_cpus_the_statements_are_not_taken_for_slow_logins():
    fast_logins = observed(tps=100, cpu=0.004, logins=100, churn=100, seen={"workload.cpu_postgres": 0.6 / CPUS})

    assert advised(fast_logins).plan.pooler.effect.estimate(Quantity.CPU).value > 0.3


SHORT_STATEMENTS = {"tps": 60_000, "cpu": 50e-6, "logins": 25, "churn": 25}


def test_a_pooler_that_would_slow_the_workload_is_not_advised():
    advice = advised(observed(**SHORT_STATEMENTS))

    assert advised(described(churn=25)).plan.pooler
    assert advice.plan.pooler is None
    assert finding(advice, "pooling").severity is Severity.INFO
    assert finding(advice, "pooling").title.startswith("A pooler would slow this workload: about")


def test_a_pooler_that_would_probably_slow_the_workload_is_not_advised_either():
    advice = advised(observed(tps=8000, cpu=60e-6, logins=28, churn=28, seen={"workload.cpu_busy": 1}))

    assert advice.plan.pooler is None
    assert finding(advice, "pooling").title.startswith("A pooler would slow this workload: probably")


def with_pinned_pool(facts):
    return advised(facts, pins={"default_pool_size": "100"}).plan.pooler.effect.estimate(Quantity.LATENCY)


def test_the_hop_is_a_smaller_part_of_a_round_trip_from_another_host():
    def from_address(address):
        group = ConnectionGroup(role="shop", database="shop", address=address, connections=20)
        return with_pinned_pool(replace(observed(), connection_groups=(group,))).value

    assert 1 < from_address("10.0.0.7") < from_address("127.0.0.1") == from_address("")


def test_traffic_beyond_one_core_of_pgbouncer_would_queue_for_it():
    light, heavy = (with_pinned_pool(observed(tps=tps, cpu=200e-6)) for tps in (5000, 200_000))

    assert light.high < 1.5 < heavy.low


def test_a_pooler_that_max_connections_requires_is_advised_with_its_cost():
    facts = observed(**SHORT_STATEMENTS, connections=95, active=30, max_connections=100)
    effect = advised(facts).plan.pooler.effect

    assert effect.estimate(Quantity.LATENCY).direction == 1
    assert "more latency" in card(facts, "Pooling").gain
    assert "as the price of fewer backends" in effect.text


def test_a_pinned_pool_is_kept_even_if_it_is_slower():
    assert advised(observed(**SHORT_STATEMENTS), pins={"default_pool_size": "20"}).plan.pooler


def test_a_pool_that_would_queue_gets_no_figure():
    plan = advised(observed(**SHORT_STATEMENTS), pins={"default_pool_size": "2"}).plan

    assert not plan.pooler.effect.estimate(Quantity.LATENCY)


def test_the_hop_is_lost_in_long_statements():
    assert (
        advised(observed(tps=100, cpu=0.03, logins=25, churn=25)).plan.pooler.effect.estimate(Quantity.LATENCY).high
        <= 1
    )


def with_spills(sizes, waiting=0.3):
    shares = {WaitClass.CPU: Share(1 - waiting, 0, 1), WaitClass.SPILLS: Share(waiting, waiting * 0.8, waiting * 1.2)}
    profile = {"shares": shares, "spill_sizes": tuple(SpillSize("shop", *each) for each in sizes)}
    seen = {"workload.temp_per_second": 10 * MB, "workload.temp_file_size": 10 * MB}
    return observed(tps=10, cpu=0.2, seen=seen, profile=profile)


def spilling(sizes, work_mem="64MB"):
    return advised(with_spills(sizes), pins={"work_mem": work_mem}).plan.effects["work_mem"]


def test_the_command_line_gives_the_gain_of_work_mem_with_the_plan():
    facts = with_spills([(6 * MB, 1)])
    advice = advised(facts)
    gain = advice.plan.effects["work_mem"].estimate(Quantity.TIME).in_words("database time")

    assert f"{gain}." in map(str.strip, brief_lines(replace(new_assessment(), facts=facts, advice=advice)))


def test_work_mem_removes_only_the_spills_that_fit():
    effect = spilling([(6 * MB, 0.4), (2 * GB, 0.6)])

    assert effect.estimate(Quantity.SPILLS) == Estimate(Quantity.SPILLS, 0.6, 0.6, 0.6)
    assert effect.estimate(Quantity.TIME).value == pytest.approx(1 - 0.4 * 0.3, abs=0.01)


def test_work_mem_that_no_spill_fits_promises_nothing():
    assert not spilling([(2 * GB, 1)]).estimates


def test_a_mean_file_alone_leaves_a_wider_range_than_measured_sizes():
    from_mean, measured = (spilling(sizes, "128MB").estimate(Quantity.SPILLS) for sizes in ([], [(10 * MB, 1)]))

    assert measured.high == 0 < from_mean.high < 1


def test_spills_of_unknown_size_get_no_figure():
    plan = advised(described({"workload.temp_per_second": 10 * MB})).plan

    assert not plan.effects["work_mem"].estimates


def test_every_estimate_lies_within_its_range():
    draw = random.Random(1)
    for _ in range(40):
        tps, cpu = 10 ** draw.uniform(0, 5), 10 ** draw.uniform(-5, -1)
        facts = observed(
            tps,
            cpu,
            logins=tps * draw.choice([0, 0.01, 1]),
            faults=10 ** draw.uniform(0, 6),
            profile={"open_transactions": tps * cpu * draw.choice([1, 3])},
            connections=draw.choice([20, 95, 900]),
            churn=30,
            **LARGE,
        )
        for effect in advised(facts).plan.effects.values():
            assert all(0 <= each.low <= each.value <= each.high for each in effect.estimates), effect
