"""The advice from a simulated production cache, by how long and at which size it was observed."""

import functools
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from pgcaliper.model.caches import reads_at
from pgcaliper.model.observation import TimeRange
from pgcaliper.model.pages import PageHistory
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import GB, MB
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, with_current_advice, with_observation, with_time_range
from pgcaliper.workflows.evidence import evidence
from pgcaliper.workflows.follow_up import following
from tests.support.advice import described, final_buffers, finding
from tests.support.clock_sweep import ClockSweep
from tests.support.forecasts import forecast_of
from tests.support.samples import MIDNIGHT, observation_of

FOLLOWED = 16_384
SECONDS = 600
SHORT = (0, 0.02, 0.04, 0.06, 0.08, 0.1)
LONG = tuple(np.arange(0, 6, 0.5))


@functools.cache
def snapshots(size, hot, even, turnovers):
    """Of a warm cache at those turnovers. Pages are read evenly from `hot` bytes, or exponentially with that mean."""
    cache, random, one_in = ClockSweep(FOLLOWED), np.random.default_rng(1), size // BLOCK // FOLLOWED
    draw, samples = random.random if even else random.standard_exponential, []
    for turnover in turnovers:
        while cache.misses < (3 + turnover) * FOLLOWED:
            cache.run((draw(100) * hot / BLOCK / one_in).astype(int).tolist())
        sample = cache.snapshot(MIDNIGHT.timestamp() + SECONDS * turnover / turnovers[-1])
        samples.append(replace(sample, one_in=one_in, buffers=FOLLOWED * one_in, allocated=sample.allocated * one_in))
    return tuple(samples)


def assessed(samples, rates, **server):
    size = samples[0].buffers * BLOCK
    steady = {"commits": 1000, "buffer_hits": 100_000, "buffers_allocated": rates["buffer_reads"]} | rates
    steady["active"] = rates["database_time"]
    observation = replace(observation_of(lambda _: steady, SECONDS), pages=PageHistory(samples, checked=True))
    collected = described(**{"shared_buffers": f"{size // MB}MB", "dedicated": True} | server)
    return with_observation(replace(new_assessment(), collected=collected), observation)


def advice_of(assessment):
    return final_buffers(assessment.facts, assessment.advice), finding(assessment.advice, "shared-buffers")


def with_read_share(share):
    return {"buffer_reads": 20_000, "database_time": 0.1 / share, "read_time": 0.1}


def from_disk(reads):
    return {"disk_reads": reads, "disk_read_bytes": reads * BLOCK, "disk_read_latency": 0.1}


@pytest.mark.parametrize("kind", ["read-mostly", "oltp"])
def test_data_that_fills_most_of_memory_gets_the_same_advice_from_either_size(kind):
    # pgbench -S on 18 GB in 23.5 GB of RAM ran at 44,000 TPS with 1 GB, and at 34,000 with 6 GB.
    small = {"buffer_reads": 79_000, "read_time": 0.43, "database_time": 2, "memory_available": 21 * GB}
    in_valley = {"buffer_reads": 31_000, "read_time": 0.83, "database_time": 2.4, "memory_available": 16 * GB}
    for size, rates in (GB, small | from_disk(44)), (6 * GB, in_valley | from_disk(5100)):
        samples = snapshots(size, 18 * GB, True, SHORT)
        assessment = assessed(samples, rates, ram="24064MB", data="18GB", kind=kind, connections=4, cpus=2)

        assert advice_of(assessment)[0] == 19 * GB
        assert assessment.advice.plan.settings["huge_pages"] == "on"


@pytest.mark.parametrize("turnovers", [SHORT, LONG])
def test_a_cache_whose_misses_take_little_time_is_left_alone_however_long_it_was_observed(turnovers):
    size, found = advice_of(assessed(snapshots(GB, GB // 2, False, turnovers), with_read_share(0.015), data="40GB"))

    assert size == GB
    assert found.title.startswith("Leave shared_buffers at 1 GB")


def test_a_size_is_provisional_until_more_evidence_settles_it():
    short, long, from_smaller = (
        assessed(snapshots(size, GB // 2, False, turnovers), with_read_share(share), ram="64GB", data="12GB")
        for size, turnovers, share in [(GB, SHORT, 0.2), (GB, LONG, 0.2), (GB // 2, LONG, 0.26)]
    )

    assert advice_of(short)[1].title.startswith("Raise shared_buffers to 16 GB, provisionally: at least")
    assert "not enough evidence yet" in advice_of(short)[1].confidence_reason
    assert "provisional" in evidence(short).reason
    assert "provisional" not in advice_of(long)[1].title
    assert 2 * GB < advice_of(long)[0] < 6 * GB
    assert from_smaller.advice.outlook.levels_off_at is None or advice_of(from_smaller)[0] == advice_of(long)[0]


def band_at_double(assessment):
    point = reads_at(assessment.forecast, 2 * assessment.forecast.size)
    return point.high - point.low


def two_visits(**changes):
    samples = snapshots(GB, GB // 2, False, (*SHORT, *(1.5 + each for each in SHORT)))
    later = tuple(replace(each, **changes) for each in samples[len(SHORT) :])
    return (assessed(each, with_read_share(0.2)) for each in (samples[: len(SHORT)], later))


def test_a_follow_up_joins_the_earlier_snapshots_and_narrows_the_band():
    first, second = two_visits()
    both = following(first, second)

    assert (second.forecast.turnovers, both.forecast.turnovers) == (0.1, 1.6)
    assert band_at_double(both) < 0.9 * band_at_double(second)
    assert following(first, both).forecast == both.forecast


@pytest.mark.parametrize("changes", [{"started_at": 2}, {"started_at": 0}, {"one_in": 64}])
def test_snapshots_of_another_run_or_of_other_pages_are_not_joined(changes):
    first, second = two_visits(**changes)
    assert following(first, second).forecast == second.forecast


def test_the_curve_uses_the_whole_period_unless_a_time_range_was_chosen():
    def busy_at_first(second):
        return {"commits": 1000, "buffer_hits": 500_000 if second <= 3600 else 10_000, "buffer_reads": 1000}

    start, samples = MIDNIGHT.timestamp(), snapshots(GB, GB // 2, False, LONG)
    samples = tuple(replace(each, time=start + 1200 * index) for index, each in enumerate(samples))
    observation = replace(observation_of(busy_at_first, 4 * 3600, 60), pages=PageHistory(samples, checked=True))
    whole = with_observation(replace(new_assessment(), collected=described()), observation)
    chosen = with_time_range(whole, TimeRange(start, start + 3600, chosen=True))

    assert whole.time_range.end <= (MIDNIGHT + timedelta(hours=2)).timestamp()
    assert (whole.forecast.turnovers, chosen.forecast.turnovers) == (5.5, 1.5)


def test_a_follow_up_without_a_curve_keeps_the_size_that_the_forecast_advised(tmp_path):
    server = {"ram": "64GB", "data": "100GB"}
    forecast = forecast_of("2GB", "4GB")
    before = with_current_advice(
        replace(new_assessment(), collected=described(shared_buffers="2GB", **server), forecast=forecast)
    )
    advised, _ = advice_of(before)
    alone = with_current_advice(
        replace(new_assessment(), collected=described(shared_buffers=f"{advised // MB}MB", **server))
    )
    save_assessment(following(before, alone), tmp_path / "after.pgcal")

    size, found = advice_of(with_current_advice(load_assessment(tmp_path / "after.pgcal")))

    assert (size, found.severity) == (advised, "ok")
    assert advice_of(alone)[0] == 16 * GB > advised
    assert advice_of(following(following(before, alone), alone))[0] == advised
