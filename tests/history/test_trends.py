"""Trends of made-up weeks, whose true growth is known."""

import numpy as np
import pytest
from msgspec.structs import replace

from pgcaliper.export.trends import trend_chart, trend_summary
from pgcaliper.interpret.history.gaps import PROMOTED
from pgcaliper.interpret.history.samples import observation_of
from pgcaliper.measure.trends import trends_in
from pgcaliper.model.findings import Severity
from pgcaliper.model.observation import Marker, TimeRange
from pgcaliper.model.series import Series
from pgcaliper.model.units import DAY, GB, HOUR
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_observation, with_time_range

SATURDAY = 1_772_841_600
"""2026-03-07 00:00 UTC."""


def weeks(days, growth=0.0, noise=0.0, seed=0, connections=0.0):
    """From a Saturday, with quiet weekends and nights. `growth` and `connections` are a day's."""
    times = SATURDAY + np.arange(1, days * 48 + 1) * HOUR / 2
    day = ((times - SATURDAY - 1) // DAY).astype(int)
    level = (
        np.where(day % 7 < 2, 0.6, 1) * (1000 + growth * day) * np.random.default_rng(seed).normal(1, noise, days)[day]
    )
    columns = {
        Series.SECONDS: np.full(len(times), HOUR / 2),
        Series.COMMITS: level * np.where(abs(times % DAY - 12 * HOUR) < 3 * HOUR, 1, 0.2),
        Series.ROLLBACKS: 0 * times,
        Series.CONNECTIONS: 100 + connections * day,
        Series.DATA_SIZE: np.full(len(times), 100.0 * GB),
    }
    return observation_of("Prometheus", HOUR / 2, times, columns, {})


def assessed(observation):
    return with_observation(with_entries(new_assessment(), {"settings.max_connections": "303"}), observation)


@pytest.mark.parametrize("days", [7, 9, 14])
def test_a_weekend_and_noise_are_seldom_taken_for_growth(days):
    assert sum(trends_in(weeks(days, noise=0.05, seed=seed))[0].clear for seed in range(60)) <= 7


def test_growth_is_found_with_an_interval_that_holds_it():
    traffic = trends_in(weeks(14, growth=30, noise=0.02))[0]
    assert traffic.rising
    assert traffic.low < 30 * (5 + 2 * 0.6) / 7 < traffic.high


def test_it_says_when_there_is_no_clear_trend():
    expected = "Over 14 days, there is no clear trend in traffic, connections and data."
    assert trend_summary(assessed(weeks(14))) == expected


def test_the_date_of_the_first_limit_follows_from_the_pace():
    # 165 connections on 21 March, of the 300 that are not reserved.
    assert trend_summary(assessed(weeks(14, connections=5))).endswith("is connections, around 17 Apr 2026.")
    assert "within a year" in trend_summary(assessed(weeks(14, connections=0.3)))


@pytest.mark.parametrize(("daily", "severity"), [(6, Severity.WARNING), (11, Severity.CRITICAL)])
def test_a_near_limit_is_a_finding_and_calls_for_a_pooler(daily, severity):
    entered = {"settings.shared_buffers": "128MB", "server.connections.active": 2}
    assessment = with_entries(assessed(weeks(14, connections=daily)), entered)
    finding = next(each for each in assessment.findings if each.code == "pooling")
    assert finding.severity is severity
    assert finding.title.startswith("Connections reach max_connections in about")
    assert "raise max_connections" in finding.action
    assert assessment.advice.plan.pooler


def test_a_long_time_range_is_searched_for_its_peak_period():
    observation = weeks(9)
    busy = tuple(each / 500 for each in observation.series[Series.COMMITS])
    observation = replace(observation, series={**observation.series, Series.DATABASE_TIME: busy})
    chosen = with_time_range(assessed(observation), TimeRange(SATURDAY, SATURDAY + 6 * DAY, chosen=True))
    assert chosen.facts.number("workload.transactions_per_second") == pytest.approx(1000)
    assert chosen.time_range.bounds == (SATURDAY, SATURDAY + 6 * DAY)
    assert with_observation(chosen, observation).time_range == chosen.time_range


def test_without_wait_events_more_sessions_than_cpus_are_said_to_wait():
    observation = weeks(2)
    levels = {Series.MEAN_ACTIVE: 12.1, Series.WAIT_OTHER: 12.1, Series.SNAPSHOTS: 5, Series.CPU_USER: 76}
    levels |= dict.fromkeys((Series.CPU_SYSTEM, Series.CPU_IOWAIT, Series.CPU_STEAL), 0)
    series = observation.series | {name: (level,) * len(observation.times) for name, level in levels.items()}
    assessment = with_entries(assessed(replace(observation, series=series)), {"host.cpu.count": 2})
    titles = [each.title for each in assessment.findings]
    assert "At least 10 of 12 active sessions had to wait, but the history has no wait events" in titles
    assert "The CPUs have little to spare: 76% busy" in titles


def test_the_chart_counts_from_the_first_day():
    assert "day, from 7 Mar 2026" in repr(trend_chart(trends_in(weeks(14))[0]))


def test_less_than_a_week_since_the_start_or_a_failover_gives_none():
    assert not trends_in(weeks(6, growth=30))
    assert not trends_in(replace(weeks(14, growth=30), markers=(Marker(SATURDAY + 10 * DAY, PROMOTED),)))
