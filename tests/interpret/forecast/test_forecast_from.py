"""From an observation to a forecast, on a simulated cache and made-up counters."""

import functools

import pytest
from msgspec.structs import replace

from pgcaliper.interpret.forecast.estimate import forecast_from
from pgcaliper.model.caches import reads_at
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.pages import KnownRelation, PageHistory
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import GB
from tests.support.clock_sweep import ClockSweep, accesses
from tests.support.samples import observation_of

BUFFERS = 800
SIZE = BUFFERS * BLOCK
DATA_BLOCKS = 6000
BUSY = {"buffer_hits": 9000, "buffer_reads": 1000, "buffers_allocated": 1000}
FEW_MISSES = {"buffer_hits": 100_000, "buffer_reads": 10, "buffers_allocated": 10}


@functools.cache
def from_cold():
    """A snapshot after every 300 accesses, starting with an empty cache."""
    cache, pages, samples = ClockSweep(BUFFERS), accesses(DATA_BLOCKS, 0.6, 0, 1, count=12_000), []
    for second, start in enumerate(range(0, len(pages), 300)):
        cache.run(pages[start : start + 300])
        samples.append(cache.snapshot(second))
    return samples


def allocated_between(least, most):
    """The cache is full after 1 times its size has been allocated, and has turned over once after 2."""
    return [sample for sample in from_cold() if least * BUFFERS <= sample.allocated < most * BUFFERS]


def warm():
    return allocated_between(2, 99)


def unchanging():
    return [replace(warm()[0], time=second) for second in range(5)]


def forecast(samples, rates=BUSY, facts=None, **history):
    observation = replace(observation_of(lambda _: rates, 60), pages=PageHistory(tuple(samples), **history))
    known = {"server.data_size": DATA_BLOCKS * BLOCK} | (facts or {})
    return forecast_from(observation, Facts({key: measured(value, "the test") for key, value in known.items()}))


def with_scans(samples, blocks, rates):
    """One uncached table of that size is scanned, and causes half of all reads."""
    activity = {"1/0": (2 * blocks, 0.0), "1/7": (blocks, 1.0)}
    samples = [replace(sample, activity=activity) for sample in samples]
    return forecast(samples, rates, relations={"1/7": KnownRelation("public.big", "table", blocks)})


@pytest.mark.parametrize(
    ("samples", "rates", "facts", "state", "reason"),
    [
        (warm, BUSY, {}, "curve", ""),
        (warm, {"cpu_user": 50}, {}, "early", "not been counted"),
        (warm, BUSY, {"workload.idle": True}, "idle", "Too little work"),
        (warm, {"buffer_hits": 50, "buffer_reads": 10}, {}, "idle", "Too little work"),
        (lambda: warm()[:1], BUSY, {}, "early", "Too few evictions"),
        (unchanging, BUSY, {}, "early", "Too few evictions"),
        (unchanging, FEW_MISSES, {}, "fits", "almost no cache misses"),
        (unchanging, FEW_MISSES, {"workload.read_time_share": 0.2}, "early", "Too few evictions"),
        (lambda: allocated_between(0, 0.9), BUSY, {}, "filling", "still warming up"),
        (lambda: allocated_between(0, 0.9), FEW_MISSES, {}, "fits", "not full"),
        (lambda: allocated_between(0, 2), BUSY, {}, "filling", "only just filled"),
    ],
)
def test_the_state_follows_from_what_was_observed(samples, rates, facts, state, reason):
    result = forecast(samples(), rates, facts)
    assert result.state == state
    assert reason in result.reason
    assert bool(result.curve) == (state in ("curve", "fits"))


def test_without_snapshots_it_says_why_and_what_would_allow_them():
    result = forecast([], obstacle="No extension.", enabling_statement="CREATE EXTENSION pg_buffercache;")
    assert (result.state, result.reason) == ("unavailable", "No extension.")
    assert result.enabling_statement == "CREATE EXTENSION pg_buffercache;"


def test_snapshots_from_the_warm_up_are_left_out():
    whole, warm_only = forecast(from_cold()), forecast(warm())
    assert (whole.turnovers, whole.curve) == (warm_only.turnovers, warm_only.curve)


@pytest.mark.parametrize(
    ("runs", "size", "used_run"),
    [
        ([(BUFFERS, 20), (BUFFERS, 8)], SIZE, 0),
        ([(BUFFERS, 8), (BUFFERS, 20)], SIZE, 1),
        ([(2 * BUFFERS, 20), (BUFFERS, 8)], SIZE, 1),
    ],
)
def test_after_a_restart_the_longest_run_at_the_latest_size_is_used(runs, size, used_run):
    samples = [
        [replace(sample, run=run, buffers=buffers) for sample in warm()[:length]]
        for run, (buffers, length) in enumerate(runs)
    ]
    result, used = forecast(samples[0] + samples[1]), samples[used_run]
    assert result.size == size
    assert result.turnovers == round((used[-1].allocated - used[0].allocated) / BUFFERS, 2)


@pytest.mark.parametrize(
    ("rates", "standby", "ring_share"),
    [
        ({"ring_reads": 300}, False, 0.3),
        ({"ring_reads": 5000}, False, 1),
        ({"buffers_allocated": 600}, False, 0.4),
        ({"buffers_allocated": 1500}, False, 0),
        ({"buffers_allocated": 600}, True, 0),
        ({"ring_reads": 300}, True, 0.3),
    ],
)
def test_ring_reads_are_counted_or_inferred_from_allocations(rates, standby, ring_share):
    assert forecast([], BUSY | rates, {"server.standby": standby}).ring_share == ring_share


@pytest.mark.parametrize(("blocks", "ring_share"), [(BUFFERS // 4, 0), (BUFFERS // 4 + 1, 0.5)])
def test_only_a_table_over_a_quarter_of_the_cache_is_scanned_through_a_ring(blocks, ring_share):
    assert with_scans(unchanging(), blocks, BUSY).ring_share == ring_share


def test_ring_reads_end_where_the_table_is_a_quarter_of_the_cache():
    result = with_scans(warm(), BUFFERS, BUSY | {"ring_reads": 500, "buffers_allocated": 500})
    below = [point for point in result.curve if SIZE <= point.size < 4 * SIZE]
    assert min(point.ring for point in below) > 0.25
    assert reads_at(result, 4 * SIZE).ring == 0


def test_the_curve_falls_from_exactly_one_and_lies_within_its_band():
    curve = forecast(warm()).curve
    assert next((point.low, point.reads, point.high) for point in curve if point.size == SIZE) == (1, 1, 1)
    assert [point.reads for point in curve] == sorted((point.reads for point in curve), reverse=True)
    assert all(point.low <= point.reads <= point.high for point in curve)
    assert curve[0].size == SIZE // 8
    assert curve[-1].size >= 2 * DATA_BLOCKS * BLOCK


def test_a_short_observation_says_how_to_double_its_measured_range():
    result = forecast(warm()[:5])
    assert 2 * SIZE < result.measured_up_to < 4 * SIZE
    assert result.further_up_to == 2 * result.measured_up_to
    assert result.further_seconds > 4


def test_beyond_the_measured_range_the_band_allows_for_no_further_gain():
    result = forecast(warm()[:5], facts={"server.data_size": 100 * SIZE})
    assert reads_at(result, 20 * SIZE).high > 0.8 * reads_at(result, result.measured_up_to).high


def test_a_cache_that_holds_the_data_misses_nothing_even_beyond_the_measured_range():
    result = forecast(warm()[:5])
    assert result.measured_up_to < DATA_BLOCKS * BLOCK / 2
    assert reads_at(result, DATA_BLOCKS * BLOCK).high == 0


def test_extended_pages_take_buffers_but_are_not_reads():
    # A third of the pages that enter the cache are new. They come at any size, so the reads fall faster.
    plain, growing = forecast(warm()), forecast(warm(), BUSY | {"buffers_extended": 500})
    entering = 1.5 * reads_at(plain, 2 * SIZE).reads
    assert reads_at(growing, 2 * SIZE).reads == pytest.approx(entering - 0.5, abs=0.001)


def test_a_table_that_leaves_its_ring_takes_buffers_from_the_other_pages():
    scanned = with_scans(warm(), BUFFERS, BUSY | {"ring_reads": 500, "buffers_allocated": 500})
    without_the_table = reads_at(forecast(warm()), 3 * SIZE).reads
    assert reads_at(scanned, 4 * SIZE).reads == pytest.approx(without_the_table / 2, abs=0.005)


def test_a_sample_of_a_larger_cache_gives_the_same_relative_curve():
    sampled = [replace(each, one_in=8, buffers=8 * BUFFERS, allocated=8 * each.allocated) for each in warm()[:5]]
    small, large = forecast(warm()[:5]), forecast(sampled, facts={"server.data_size": 8 * DATA_BLOCKS * BLOCK})
    assert [point.reads for point in large.curve] == [point.reads for point in small.curve]


@pytest.mark.parametrize(
    ("facts", "os_cache"),
    [
        ({}, 9.5 * GB),
        ({"host.memory.limit": 100 * GB}, 9.5 * GB),
        ({"host.memory.limit": 5 * GB}, 4.4 * GB),
        ({"host.memory.zfs_cache": 2 * GB}, 11.5 * GB),
        ({"host.memory.limit": 5 * GB, "host.memory.available_under_limit": 2 * GB}, 1.9 * GB),
        ({"server.platform": "aurora"}, 0),
    ],
)
def test_the_os_cache_is_the_available_memory_within_the_cgroup_limit(facts, os_cache):
    assert forecast([], BUSY | {"memory_available": 10 * GB}, facts).calibration.os_cache == pytest.approx(os_cache)


def test_missing_counters_are_not_read_as_zero():
    assert forecast(warm(), {"cpu_user": 50}).reads_per_second is None
    assert forecast(warm(), {"buffer_hits": 9000, "buffer_reads": 1000}).ring_share == 0
