"""What a cached read and a disk read are each taken to cost."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from pgcaliper.interpret.forecast.calibration import calibrate
from pgcaliper.interpret.observation.window import Window
from pgcaliper.model.caches import point_at
from pgcaliper.model.facts import Facts, measured
from pgcaliper.model.observation import Observation
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import GB
from tests.support.forecasts import forecast_of
from tests.support.samples import observation_of

READS = 100_000


def calibrated(mean, disk_share, latency, **more):
    """Times are in microseconds."""
    rates = {
        "seconds": 10,
        "buffer_reads": READS,
        "disk_reads": READS * disk_share,
        "disk_read_latency": latency / 1000,
        **more,
    }
    rates["disk_read_bytes"] = rates["disk_reads"] * BLOCK
    observation = Observation(datetime.now(UTC), (0,), {name: (rate,) for name, rate in rates.items()})
    seen = {"workload.read_time_share": 0.5, "workload.database_time": 2 * READS * mean / 1e6}
    return calibrate(
        Window(observation), Facts({key: measured(each, "a test") for key, each in seen.items()}), BLOCK, 0
    )


@pytest.mark.parametrize(("mean", "disk_share", "latency"), [(4, 0.001, 150), (19, 0.065, 60), (120, 0.55, 57)])
def test_the_two_costs_add_up_to_the_time_that_was_seen_and_the_disk_stays_far_dearer(mean, disk_share, latency):
    costs = calibrated(mean, disk_share, latency)
    cached, disk = costs.cached_read_seconds * 1e6, costs.disk_read_seconds * 1e6
    assert (1 - disk_share) * cached + disk_share * disk == pytest.approx(mean)
    assert disk >= latency * 0.999
    assert disk > 10 * cached


def test_the_disk_reads_of_other_processes_are_not_taken_for_the_servers():
    assert calibrated(120, 0.5, 60).disk_share == 0.5
    assert calibrated(120, 0.5, 60, postgres_read_bytes=0.1 * READS * BLOCK).disk_share == 0.1


def test_a_few_disk_reads_do_not_settle_what_many_would_cost():
    assert not calibrated(4, 0.0003, 150).disk_read_measured
    assert calibrated(19, 0.065, 60).disk_read_measured


def test_an_eviction_costs_as_much_beside_a_disk_read_as_beside_a_cached_one():
    cached, from_disk = calibrated(4, 0.001, 150), calibrated(120, 0.55, 57)
    assert from_disk.eviction_time_share < 0.025 < 0.05 < cached.eviction_time_share


@pytest.mark.parametrize(("growth", "warming"), [(0, False), (0.9, True)])
def test_an_os_cache_that_grows_by_what_the_disk_reads_is_warming(growth, warming):
    read_bytes = 1000 * BLOCK
    rates = {"buffer_reads": 5000, "disk_reads": 1000, "disk_read_bytes": read_bytes, "memory_available": 20 * GB}
    observation = observation_of(lambda second: rates | {"memory_cache": GB + growth * read_bytes * second}, 60)
    assert calibrate(Window(observation), Facts(), BLOCK, 0).os_cache_warming == warming


def test_the_valley_shows_while_the_os_cache_is_warming():
    warm = forecast_of("1GB", "18GB", data="18GB", share=0.2, floor=0, os_cache="21GB", disk_share=0)
    # The same load, whose time in reads is mostly first reads from the disk.
    calibration = replace(warm.calibration, disk_share=0.3, read_time_share=0.824, os_cache_warming=True)
    warming = replace(warm, calibration=calibration)
    assert point_at(warming, 11 * GB).time == pytest.approx(point_at(warm, 11 * GB).time, rel=0.01)


def test_the_band_of_time_is_open_on_both_sides_in_the_valley():
    point = point_at(forecast_of("1GB", "18GB", data="18GB", os_cache="21GB"), 11 * GB)
    assert 1 < point.time < point.time_high
    assert point.time_low < point.time
