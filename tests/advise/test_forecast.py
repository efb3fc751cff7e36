"""What the advice makes of a forecast."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pgcaliper.advise.advisor import advise_server, with_decisions
from pgcaliper.advise.server import Server
from pgcaliper.model.caches import point_at
from pgcaliper.model.effects import Quantity
from pgcaliper.model.findings import Severity
from pgcaliper.model.forecast import Calibration, Forecast
from pgcaliper.model.units import GB, MB, human_size, parse_size
from tests.support.advice import NOW, described, final_buffers, finding, prose
from tests.support.forecasts import forecast_of
from tests.support.needs import examples

LARGE = {"ram": "64GB", "effective_cache_size": "48GB"}


def outcome(forecast, seen=None, pins=None, observed_memory=None, **server):
    facts = described(seen, **LARGE | {"shared_buffers": f"{forecast.size // MB}MB"} | server)
    server = Server(facts, NOW.date(), forecast=forecast, observed_memory=observed_memory)
    advice = advise_server(*with_decisions(server, pins or {}, {}), NOW)
    return final_buffers(facts, advice), finding(advice, "shared-buffers"), advice


def test_the_size_is_enough_plus_room_and_the_finding_says_what_it_gains():
    size, found, advice = outcome(forecast_of("2GB", "6GB"))

    assert 5.5 * GB <= advice.outlook.levels_off_at <= 7 * GB
    assert advice.outlook.levels_off_at < size <= 2 * advice.outlook.levels_off_at
    assert found.severity is Severity.WARNING
    assert found.title == f"Raise shared_buffers to {human_size(size)}: about 39% less database time"
    assert "cache misses fall by 97% (93–100%) and database time by about 39%" in found.effect
    assert "nothing more to gain" in found.meaning
    assert [rule.label.partition(":")[0] for rule in found.chart.x_rules] == [
        "Today",
        "Database time levels off",
        "Advised",
    ]


def test_a_forecast_may_pass_a_quarter_of_memory_but_not_the_budget():
    size, _, advice = outcome(forecast_of("16GB", "36GB", data="36GB"))

    assert size >= 34 * GB
    assert advice.budgets.planned.fits


def test_a_gain_too_small_for_a_restart_leaves_it():
    size, found, _ = outcome(forecast_of("4GB", "12GB", share=0.03))

    assert size == 4 * GB
    assert found.severity is Severity.INFO
    assert found.title == "Leave shared_buffers at 4 GB: at most 4% of database time to gain"


def test_a_cache_that_is_larger_than_needed_passes_and_is_not_cut():
    size, found, _ = outcome(forecast_of("32GB", "2GB", share=0.01))

    assert size == 32 * GB
    assert found.severity is Severity.OK


def test_the_default_on_a_large_host_is_raised_even_with_nothing_to_gain():
    size, found, _ = outcome(forecast_of("128MB", "64MB", share=0.001))

    assert size == 4 * GB
    assert found.severity.needs_action


def test_a_curve_that_still_falls_at_its_reach_says_at_least_and_how_long_to_observe():
    size, found, advice = outcome(forecast_of("2GB", "14GB", reach="6GB"))

    assert size == 16 * GB
    assert advice.outlook.levels_off_at is None
    assert "at least" in found.title
    assert "20 minutes more to measure up to 12 GB" in found.hint
    assert found.chart.spans[0].start == 6 * GB


def test_what_was_seen_of_a_falling_curve_may_call_for_more_than_the_rule_of_thumb():
    size, found, _ = outcome(forecast_of("12GB", "34GB", reach="24GB"))

    assert 22 * GB <= size <= 24 * GB
    assert "not enough evidence yet to say where gains level off" in found.meaning


def test_a_size_does_not_pass_while_a_larger_one_that_has_no_room_would_gain():
    size, found, _ = outcome(forecast_of("4GB", "60GB", reach="28GB"))

    assert (size, found.severity) == (4 * GB, Severity.INFO)
    assert "safe room for 51 GB at most" in found.meaning


def test_ring_reads_are_not_promised_away():
    _, found, advice = outcome(forecast_of("2GB", "6GB", ring=0.5))

    assert advice.outlook.at(advice.outlook.advised).reads > 0.5
    assert "50% of the reads come from big scans" in found.seen


VALLEY = {"ram": "24GB", "data": "18GB", "no_huge_pages": True, "connections": 100}


def test_it_stays_out_of_the_valley_where_both_caches_hold_the_same_pages():
    forecast = forecast_of("1GB", "18GB", data="18GB", share=0.15, floor=0.001, os_cache="19GB", disk_share=0.001)

    size, found, _ = outcome(forecast, **VALLEY)

    assert size < 3 * GB
    assert "hold the same pages" in found.meaning


def test_it_cuts_a_cache_that_lies_in_the_valley():
    forecast = forecast_of("10GB", "18GB", data="18GB", share=0.6, floor=0.001, os_cache="11GB", disk_share=0.7)

    size, found, _ = outcome(forecast, **VALLEY)

    assert size < 5 * GB
    assert "but database time falls" in found.effect


def test_a_pin_moves_along_the_curve():
    _, found, advice = outcome(forecast_of("2GB", "6GB"), pins={"shared_buffers": "4GB"})

    reads, time = advice.plan.effects["shared_buffers"].estimates
    assert (reads.quantity, time.quantity) == (Quantity.READS, Quantity.TIME)
    assert reads.value == pytest.approx(0.5)
    assert time.value == pytest.approx(0.8)
    assert time.low < time.value < time.high
    assert "Pinned: 4 GB" in [rule.label for rule in found.chart.x_rules]


def test_on_aurora_the_lever_is_the_instance():
    forecast = forecast_of("40GB", "70GB")

    size, found, advice = outcome(forecast, platform="aurora", observed_memory=64 * GB)
    _, _, larger = outcome(forecast, platform="aurora", observed_memory=64 * GB, ram="128GB")

    assert size == 40 * GB
    assert found.title.startswith("With twice the memory, cache misses fall by 95%")
    half, _, double = advice.outlook.memory_options
    assert half.point.time > 1.2
    assert larger.outlook.at(larger.outlook.advised) == double.point


def test_supposing_more_memory_takes_reads_off_the_disk():
    forecast = forecast_of("16GB", "100GB", os_cache="44GB", disk_share=0.6)
    pins = {"shared_buffers": "16GB"}

    today, doubled = (outcome(forecast, pins=pins, observed_memory=64 * GB, ram=ram)[2] for ram in ("64GB", "128GB"))

    assert today.outlook.at(16 * GB).time == pytest.approx(1)
    assert doubled.outlook.at(16 * GB).time < 0.7
    assert "Twice the memory, 128 GB, would save a further" in today.outlook.other_memory


def test_without_the_ram_it_still_says_how_much_is_enough():
    _, found, _ = outcome(forecast_of("2GB", "6GB"), ram=None)

    assert found.severity is Severity.UNKNOWN
    assert "nothing more to gain" in found.meaning


def test_without_the_extension_it_gives_the_ceiling_and_the_statement():
    forecast = Forecast(state="unavailable", size=GB, enabling_statement="CREATE EXTENSION pg_buffercache;")

    size, found, advice = outcome(forecast, {"workload.read_time_share": 0.39})

    assert (size, advice.outlook) == (16 * GB, None)
    assert "Reads are 39% of database time, so no size can save more." in found.seen
    assert "CREATE EXTENSION pg_buffercache;" in found.hint
    assert "rule of thumb" in prose(found)
    assert advice.plan.effects["shared_buffers"].estimates[0].low == pytest.approx(0.61)


OBSERVED = {"workload.observed_seconds": 600}


@pytest.mark.parametrize(
    ("today", "accessed", "share", "seen", "advised"),
    [
        (GB, 6 * GB, 0.3, OBSERVED, 9 * GB),
        (GB, 6 * GB, 0.3, {"workload.observed_seconds": 20}, 16 * GB),
        (GB, 100 * MB, 0.001, OBSERVED, 4 * GB),
        (8 * GB, 6 * GB, 0.3, OBSERVED, 8 * GB),
        (4 * GB, 60 * GB, 0.3, OBSERVED, 16 * GB),
        (4 * GB, 60 * GB, 0.02, OBSERVED, 4 * GB),
    ],
)
def test_without_a_curve_the_counters_bound_the_rule_of_thumb(today, accessed, share, seen, advised):
    calibration = Calibration(read_time_share=share)
    forecast = Forecast(state="unavailable", size=today, working_set_limit=accessed, calibration=calibration)

    size, found, _ = outcome(forecast, seen)

    assert size == advised
    assert f"The tables and indexes that were accessed take {human_size(accessed)}." in found.seen


def test_no_band_promises_to_remove_all_database_time():
    forecast = forecast_of("1GB", "8GB", share=0.9, floor=0)

    assert point_at(forecast, 16 * GB).time_low == pytest.approx(0.05)


def test_evictions_count_towards_the_gain():
    forecast = forecast_of("4GB", "12GB", share=0.03)
    forecast = replace(forecast, calibration=replace(forecast.calibration, eviction_time_share=0.04))

    size, found, _ = outcome(forecast, {"workload.read_time_share": 0.03})

    assert size > 8 * GB
    assert "Reads are 3.0% of database time, and evictions about 4.0%" in found.seen


def test_page_tables_on_ordinary_pages_take_from_the_os_cache():
    forecast = forecast_of("1GB", "18GB", data="18GB", floor=0.001, os_cache="21GB", disk_share=0.001)
    server = VALLEY | {"pins": {"shared_buffers": "6GB"}}

    ordinary = outcome(forecast, **server)[2].outlook.at(6 * GB)
    huge = outcome(forecast, **server | {"no_huge_pages": False})[2].outlook.at(6 * GB)

    assert ordinary.disk_share > huge.disk_share + 0.03


def test_other_amounts_of_memory_are_not_forecast_while_the_os_cache_warms_up():
    forecast = forecast_of("2GB", "6GB", os_cache="50GB", disk_share=0.3)
    forecast = replace(forecast, calibration=replace(forecast.calibration, os_cache_warming=True))

    _, found, advice = outcome(forecast)

    assert advice.outlook.memory_options == ()
    assert "The OS cache was still warming up" in found.meaning


def test_a_forecast_made_at_another_size_is_not_used():
    _, found, advice = outcome(forecast_of("2GB", "6GB"), shared_buffers="9GB")

    assert advice.outlook is None
    assert "made at 2 GB" in found.hint


SIZES = st.sampled_from(["128MB", "1GB", "4GB", "12GB", "30GB"])


@settings(max_examples=examples(30))
@given(
    SIZES,
    SIZES,
    st.sampled_from([None, 0.001, 0.1, 0.9]),
    st.none() | SIZES,
    st.sampled_from([10, 900]),
    st.booleans(),
)
def test_any_forecast_gives_a_plan_that_fits_and_states_every_effect(today, hot, share, reach, connections, no_pages):
    forecast = forecast_of(today, hot, share=share, reach=reach)

    size, found, advice = outcome(forecast, connections=connections, max_connections=1000, no_huge_pages=no_pages)

    assert size <= parse_size(today) or advice.budgets.planned.fits
    assert {parse_size(today), size} <= {point.size for point in advice.outlook.points}
    assert all(change.effect.estimates or "No measurable gain" in change.effect.text for change in advice.plan.changes)
    assert "None" not in prose(found)


@pytest.mark.parametrize(("disk_share", "words"), [(0, "could take several times"), (0.1, "would take about")])
def test_less_memory_gets_a_figure_only_if_the_speed_of_the_disks_is_known(disk_share, words):
    forecast = forecast_of("1GB", "22GB", data="22GB", floor=0, os_cache="21GB", disk_share=disk_share)
    calibration = replace(forecast.calibration, disk_read_measured=bool(disk_share))

    _, found, _ = outcome(replace(forecast, calibration=calibration), ram="24GB", data="22GB")

    assert f"Half the memory, 12 GB, {words}" in found.meaning
