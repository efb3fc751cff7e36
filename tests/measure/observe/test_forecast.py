"""The forecast on real servers, against reads counted after a restart."""

import pytest

from pgcaliper.export.redaction import redacted
from pgcaliper.interpret.forecast.extension import CacheAccess, Extension, obstacle_to_snapshots
from pgcaliper.interpret.forecast.history import joined
from pgcaliper.measure.observe import observer
from pgcaliper.model.facts import Facts
from pgcaliper.model.units import GB, MB
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import read_again
from tests.support import cache_loads
from tests.support.advice import finding, prose
from tests.support.cache_loads import LOADS, restart_with, running
from tests.support.command import pgcaliper_json
from tests.support.needs import eventually
from tests.support.observing import observed_around, observed_until, pgbench
from tests.support.postgres import PASSWORD, running_server
from tests.support.recorded import counted_share, recorded_assessment
from tests.support.recording import imported, recording, samples_in
from tests.support.standby import running_standby

SCALE = 4


@pytest.fixture(scope="module")
def shop():
    with running_server(settings=dict(cache_loads.SETTINGS)) as server:
        cache_loads.create_tables(server, SCALE)
        yield server


def lookups(server, transactions):
    return lambda: pgbench(server, "-M", "prepared", "-s", SCALE, "-t", transactions, script=LOADS["uniform"])


def turned_over(observation):
    """Whether the cache was listed often enough for a curve, and its pages replaced several times meanwhile."""
    listings = observation.pages.samples
    return len(listings) > 5 and listings[-1].allocated - listings[1].allocated > 10 * listings[0].buffers


@pytest.mark.parametrize("load", ["zipf", "scans"])
def test_the_band_holds_the_reads_counted_at_four_times_the_size(load):
    assessment, counted = recorded_assessment(load), counted_share(load)
    point = assessment.advice.outlook.at(24 * MB)

    assert point.low <= counted <= point.high
    assert point.reads == pytest.approx(counted, abs=0.15)
    assert (assessment.forecast.ring_share > 0.2) == (load == "scans")
    assert assessment.facts.number("workload.temp_per_second") == 0


def test_a_standby_has_a_curve_which_is_saved_and_redacted_with_its_names(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "INTERVAL", 0.3)
    with running_standby(shop) as standby:
        restart_with(standby, 6 * MB)
        with running(standby, LOADS["exponential"], SCALE, "-T", 600):
            assessment = observed_until(standby, turned_over)
    save_assessment(assessment, tmp_path / "a.pgcal")
    copy = read_again(redacted(assessment))

    assert assessment.forecast.relations[0].name == "public.pgbench_accounts"
    assert read_again(load_assessment(tmp_path / "a.pgcal")).forecast == assessment.forecast
    assert copy.forecast.curve == assessment.forecast.curve != ()
    assert "pgbench" not in repr(copy.forecast)


def test_a_cache_that_is_idle_cold_or_never_full_gives_no_false_curve(shop):
    restart_with(shop, 128 * MB)
    assert observed_around(shop).forecast.state == "idle"
    cold = observed_around(shop, lookups(shop, 450))
    assert (cold.forecast.state, cold.advice.outlook) == ("filling", None)

    cache_loads.run(shop, LOADS["uniform"], SCALE, 10_000)
    warm = observed_around(shop, lookups(shop, 3000))
    assert warm.forecast.state == "fits"
    assert {point.reads for point in warm.advice.outlook.points} == {1}
    assert "shared_buffers" not in warm.advice.plan.settings


def test_each_obstacle_comes_with_the_statement_that_removes_it(start_server):
    server = start_server(12)
    server.sql(f"CREATE ROLE watcher LOGIN PASSWORD '{PASSWORD}'")
    server.sql("CREATE DATABASE tools")
    statements = []
    while (assessment := observed_around(server, user="watcher")).forecast.state == "unavailable":
        statements.append(assessment.forecast.enabling_statement)
        assert len(statements) <= 2
        server.sql(statements[-1], dbname="tools")

    assert statements == ["CREATE EXTENSION pg_buffercache;", "GRANT pg_monitor TO watcher;"]
    assert assessment.observation.pages.samples


def test_without_the_extension_the_ceiling_is_still_given(start_server):
    server = start_server(settings=cache_loads.SETTINGS | {"shared_buffers": "2MB"})
    cache_loads.create_tables(server, 1)
    server.sql("DROP EXTENSION pg_buffercache")
    assessment = observed_around(server, lambda: pgbench(server, "-t", 2000, script=LOADS["uniform"]))
    said = prose(finding(assessment.advice, "shared-buffers"))
    assert "of database time, and evictions about" in said
    assert "CREATE EXTENSION pg_buffercache;" in finding(assessment.advice, "shared-buffers").hint
    accessed = server.value("SELECT pg_total_relation_size('pgbench_accounts')")
    assert assessment.forecast.working_set_limit == pytest.approx(accessed, rel=0.15)


def test_a_recording_without_the_extension_bounds_the_working_set(shop, tmp_path):
    shop.sql("DROP EXTENSION pg_buffercache")
    try:
        restart_with(shop, 6 * MB)
        with running(shop, LOADS["uniform"], SCALE, "-T", 600, "-R", 100), recording(shop, tmp_path, 600):
            eventually(lambda: samples_in(tmp_path))
            limit = eventually(lambda: imported(tmp_path).forecast.working_set_limit)
    finally:
        shop.sql("CREATE EXTENSION pg_buffercache")
    assert limit == pytest.approx(shop.value("SELECT pg_total_relation_size('pgbench_accounts')"), rel=0.15)


def test_visits_and_recordings_are_joined_until_the_server_restarts(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)

    def visit(name, *options):
        lookups(shop, 300)()
        pgcaliper_json("assess", *options, "--observe", 1, "-o", tmp_path / name)
        return load_assessment(tmp_path / name)

    def run_of_each_snapshot(assessment):
        return [sample.run for sample in joined(assessment.observation.pages, assessment.earlier_pages).samples]

    restart_with(shop, 6 * MB)
    lookups(shop, 300)()
    conninfo = shop.conninfo(password=None)
    with recording(shop, tmp_path, 1) as process:
        process.communicate()
    recorded = next(tmp_path.glob("pgcaliper-*.gz"))
    first = visit("first.pgcal", conninfo, "--from", recorded)
    continued = visit("continued.pgcal", "--reconnect", tmp_path / "first.pgcal")
    follow_up = visit("follow-up.pgcal", "--baseline", tmp_path / "continued.pgcal", conninfo)
    shop.restart()
    restarted = visit("restarted.pgcal", "--baseline", tmp_path / "follow-up.pgcal", conninfo)

    runs = [run_of_each_snapshot(each) for each in (first, continued, follow_up)]
    assert len(first.observation.pages.samples) < len(runs[0]) < len(runs[1]) < len(runs[2])
    assert set(runs[2]) == {0}
    assert len(run_of_each_snapshot(restarted)) == len(restarted.observation.pages.samples)


def test_listing_a_large_cache_makes_no_temporary_file(start_server):
    server = start_server(settings={"shared_buffers": "512MB", "work_mem": "64kB", "temp_file_limit": "0"})
    server.sql("CREATE EXTENSION pg_buffercache")
    assert observed_around(server).observation.pages.samples


def test_a_cache_too_large_to_list_harmlessly_is_said_to_be():
    access = CacheAccess("dba", True, 256 * GB // 8192, Extension("public", True, True, False), (), None)
    assert "too large to sample" in obstacle_to_snapshots(access, Facts()).reason
