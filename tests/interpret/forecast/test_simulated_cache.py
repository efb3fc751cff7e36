"""The estimator against a simulated clock sweep, whose misses at every size can be counted."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from pgcaliper.interpret.forecast import history
from pgcaliper.interpret.forecast.curve import miss_ratio_curve
from pgcaliper.interpret.forecast.packing import pack, unpack
from pgcaliper.model.facts import Facts
from pgcaliper.model.observation import RawSample
from pgcaliper.model.pages import PageHistory
from tests.support.clock_sweep import ClockSweep, accesses
from tests.support.needs import examples

BUFFERS = 800
FACTORS = np.array([0.5, 1, 2, 4])


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """As `forecast_from` sets it. On a busy machine, more threads make a fit ten times slower."""
    with threadpool_limits(1, user_api="blas"):
        yield


def counted(pages, buffers):
    cache = ClockSweep(buffers)
    cache.run(pages[: len(pages) // 3])
    cache.misses = 0
    cache.run(pages[len(pages) // 3 :])
    return cache.misses


def forecast(pages, snapshots, each):
    cache, samples = ClockSweep(BUFFERS), []
    cache.run(pages[:20_000])
    for index in range(snapshots):
        cache.run(pages[20_000 + index * each : 20_000 + (index + 1) * each])
        samples.append(cache.snapshot(index))
    return miss_ratio_curve(samples, FACTORS, max(pages))


@pytest.mark.parametrize(
    ("data", "skew", "drift", "seed"),
    [
        (4000, 0, 0, 1),
        (6000, 1.1, 0, 3),
        (6063, 1, 0.02, 0),
        (8000, 0.6, 0.02, 4),
    ],
)
def test_the_curve_is_near_the_counted_misses(data, skew, drift, seed):
    pages = accesses(data, skew, drift, seed, 60_000)
    misses = np.array([counted(pages, int(BUFFERS * factor)) for factor in FACTORS])
    truth = misses / misses[FACTORS == 1]
    curve = forecast(pages, 20, 2000)

    assert np.abs(curve.likely - truth).max() < 0.1
    assert ((curve.low <= truth + 0.01) & (truth - 0.01 <= curve.high)).all()
    assert (np.diff(curve.likely) <= 0).all()


def test_a_short_observation_has_a_shorter_measured_range_and_a_wider_band():
    pages = accesses(10_000, 0.7, 0, 1, 60_000)
    short, long = forecast(pages, 6, 150), forecast(pages, 20, 2000)
    truth = counted(pages, 4 * BUFFERS) / counted(pages, BUFFERS)

    assert 2 < short.measured_up_to < 3 < long.measured_up_to
    assert short.low[-1] <= truth <= short.high[-1]
    assert short.high[-1] - short.low[-1] > 2 * (long.high[-1] - long.low[-1])
    assert forecast(pages, 4, 10) is None


@pytest.mark.parametrize(("data", "skew"), [(1600, 0), (2000, 0.5), (4000, 0.9)])
def test_the_band_holds_from_about_one_turnover(data, skew):
    pages = accesses(data, skew, 0, 2, 60_000)
    misses = [counted(pages, int(BUFFERS * factor)) for factor in FACTORS]
    curve = forecast(pages, 7, round(BUFFERS / 6 * 40_000 / misses[1]))
    assert curve.low[2] <= misses[2] / misses[1] <= curve.high[2]


OIDS = st.integers(1, 2**31 - 1)


@settings(max_examples=examples(30))
@given(st.dictionaries(st.builds("{}/{}".format, OIDS, OIDS), st.sets(st.integers(0, 2**34), max_size=9), max_size=5))
def test_pages_come_back_as_they_were_packed(files):
    codes = {key: [page * 8 + page % 6 for page in pages] for key, pages in files.items()}
    assert sorted(unpack(pack(codes)).codes) == sorted(code for each in codes.values() for code in each)


@pytest.mark.parametrize("damaged", [b"", b"junk", pack({"1/1": [9]})[:-3]])
def test_damaged_pages_are_no_pages(damaged):
    assert len(unpack(damaged).codes) <= 1


def test_a_day_of_snapshots_stays_bounded_and_keeps_close_pairs():
    fold = history.PageFold(Facts(), PageHistory())
    for second in range(0, 86_400, 60):
        snapshot = (
            f'{{"started_at": 1, "buffers": 8, "one_in": 1, "allocated": {second}, "clock": {second}, "seconds": 0,'
        )
        fold.add(RawSample(second, {"pages": snapshot + '"files": {"1/1": [9, 41]}}'}))
    samples = fold.history().samples

    assert len(samples) == history.MOST_CACHE_SNAPSHOTS
    assert (samples[0].time, samples[-1].time) == (0, 86_340)
    assert sum(sample.again_after == 60 for sample in samples) > len(samples) / 2


def test_large_snapshots_stay_within_the_bytes_allowed(monkeypatch):
    monkeypatch.setattr(history, "MOST_SNAPSHOT_BYTES", 20_000)
    fold, random = history.PageFold(Facts(), PageHistory()), np.random.default_rng(0)
    for second in range(40):
        files = {"1/1": (random.choice(10**6, 1000, replace=False) * 32).tolist()}
        snapshot = {"started_at": 1, "buffers": 1000, "one_in": 1, "allocated": second, "clock": second, "seconds": 0}
        fold.add(RawSample(second, {"pages": json.dumps(snapshot | {"files": files})}))
    samples = fold.history().samples

    assert 10_000 < sum(len(each.pages) + len(each.again) for each in samples) <= 20_000
    assert (samples[0].time, samples[-1].time) == (0, 39)


def test_close_pairs_reveal_short_bursts_where_snapshots_are_many_turnovers_apart():
    random, bursts = np.random.default_rng(1), 30_000
    times = np.arange(bursts)[:, None] + random.exponential(500, (bursts, 4)).cumsum(axis=1)
    pages = np.repeat(random.integers(0, 20_000, bursts), 4)[np.argsort(times.ravel())].tolist()
    cache, samples = ClockSweep(BUFFERS), []
    for start in range(0, len(pages), 12_000):
        cache.run(pages[start : start + 11_000])
        first = cache.snapshot(start)
        cache.run(pages[start + 11_000 : start + 12_000])
        samples.append((first, replace(first, again=cache.snapshot(start).pages, again_after=1000)))
    truth = counted(pages, 2 * BUFFERS) / counted(pages, BUFFERS)
    alone, paired = (miss_ratio_curve(each, FACTORS, max(pages)).likely[2] for each in zip(*samples, strict=True))
    assert abs(paired - truth) < abs(alone - truth) - 0.05
