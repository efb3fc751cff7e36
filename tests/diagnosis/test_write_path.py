"""Full-page images, commit latency and checkpoint spikes, and the advice on them."""

import re
import subprocess

import pytest
from msgspec.structs import replace

from pgcaliper.advise.pins import parse_pin
from pgcaliper.export.diagnosis_tables import TIMELINE, diagnosis_tables
from pgcaliper.measure.compare import compare
from pgcaliper.model.errors import Failure
from pgcaliper.model.units import GB, MB
from pgcaliper.workflows.assessing import new_assessment, with_entries, with_observation
from tests.support.advice import STATED_DEFAULTS, advised, described, finding, prose
from tests.support.needs import eventually
from tests.support.observing import observed_around, pgbench, total
from tests.support.recording import imported, recording, samples_in
from tests.support.samples import observation_of

HEAVY = {
    "workload.wal_per_second": 3 * MB,
    "workload.wal_image_share": 0.91,
    "host.storage.free": 500 * GB,
    "server.wal_compression_methods": "pglz, lz4, zstd",
}
TUNED = {"wal_compression": "lz4", "checkpoint_timeout": "15min", "max_wal_size": "8GB"}


def counted_by_waldump(server, start, end):
    """The images, and their share of the bytes."""
    command = [server.cluster.tools["pg_waldump"], "-p", f"{server.cluster.data_directory}/pg_wal"]
    stats, records = (
        subprocess.run([*command, option, "-s", start, "-e", end], capture_output=True, text=True)
        for option in ("--stats", "--bkp-details")
    )
    sizes = re.search(r"^Total +\d+ +(\d+) \S+ +(\d+)", stats.stdout, re.MULTILINE)
    return records.stdout.count("(FPW"), int(sizes[2]) / (int(sizes[1]) + int(sizes[2]))


def one_cycle(server, transactions=1000):
    """The same transactions each time, just after a checkpoint."""
    server.sql("CHECKPOINT")
    start = server.value("SELECT pg_current_wal_insert_lsn()::text")
    assessment = observed_around(server, lambda: pgbench(server, "-N", "-t", transactions))
    return assessment, *counted_by_waldump(server, start, server.value("SELECT pg_current_wal_flush_lsn()::text"))


def test_the_share_of_images_matches_waldump_and_compression_keeps_its_promise(start_server):
    server = start_server(settings={"autovacuum": "off", "track_wal_io_timing": "on"})
    pgbench(server, "-i", "-s", 1)
    before, images, share = one_cycle(server)
    # Logging in prunes a few catalog pages outside the two samples.
    assert total(before.observation, "wal_images") == pytest.approx(images, abs=20)
    assert before.facts.number("workload.wal_image_share") == pytest.approx(share, abs=0.02)
    assert finding(before.advice, "checkpoints").severity == "warning"

    server.sql(f"ALTER SYSTEM SET wal_compression = {before.advice.plan.settings['wal_compression']}")
    server.sql("SELECT pg_reload_conf()")
    eventually(lambda: server.value("SHOW wal_compression") == "lz4")
    after, _, share = one_cycle(server)
    assert after.facts.number("workload.wal_image_share") == pytest.approx(share, abs=0.15)
    assert "wal_compression" not in after.advice.plan.settings
    wal = compare(before, after).figure("wal")
    assert wal.promised.low <= wal.after <= wal.promised.high < wal.before


@pytest.mark.parametrize("major", [14, 18])
def test_each_commit_is_one_timed_flush(start_server, major):
    server = start_server(major, {"autovacuum": "off", "fsync": "on", "track_wal_io_timing": "on"})
    server.sql("CREATE TABLE events (id int)")

    def commit():
        pgbench(server, "-t", 50, script="INSERT INTO events VALUES (1)")
        # Version 14 hands its statistics in late.
        eventually(lambda: server.value("SELECT n_tup_ins FROM pg_stat_user_tables") == 50)

    assessment = observed_around(server, commit)
    assert total(assessment.observation, "wal_flushes") >= 50
    assert assessment.facts["workload.commit_latency"].origin == "measured"


@pytest.mark.parametrize(
    ("seen", "entered", "expected"),
    [
        ({}, {}, TUNED),
        ({}, {"version": "14.9"}, TUNED | {"wal_compression": "on"}),
        ({"server.wal_compression_methods": "pglz"}, {}, TUNED | {"wal_compression": "pglz"}),
        ({}, {"platform": "azure"}, TUNED | {"wal_compression": "on"}),
        ({}, {"platform": "supabase"}, TUNED | {"wal_compression": None}),
        ({"workload.cpu_busy": 0.97}, {}, TUNED | {"wal_compression": None}),
        ({"host.storage.free": 16 * GB}, {}, TUNED | {"checkpoint_timeout": "10min", "max_wal_size": "4GB"}),
        ({"host.storage.free": 8 * GB}, {}, TUNED | {"checkpoint_timeout": None, "max_wal_size": "2GB"}),
        ({"workload.wal_per_second": 0.1 * MB}, {}, {}),
        ({}, {"platform": "aurora"}, {}),
        ({}, TUNED, {}),
    ],
)
def test_the_advice_suits_the_build_the_platform_and_the_disk(seen, entered, expected):
    planned = advised(described(HEAVY | seen, **STATED_DEFAULTS | entered)).plan.settings
    assert {name: planned.get(name) for name in TUNED} == dict.fromkeys(TUNED) | expected


def test_mostly_images_is_no_pass_and_the_costs_are_given():
    found = finding(advised(described(HEAVY, max_wal_size="16GB")), "checkpoints")
    assert (found.severity, found.title[:31]) == ("warning", "Full-page images are 91% of WAL")
    assert "of one core" in found.effect
    assert "Recovery after a crash" in found.effect
    assert finding(advised(described(HEAVY, **TUNED)), "checkpoints").severity == "info"


def test_each_estimate_lies_within_its_range():
    effects = advised(described(HEAVY, checkpoint_timeout="30s")).plan.effects
    for name in "wal_compression", "checkpoint_timeout":
        (estimate,) = effects[name].estimates
        assert estimate.low < estimate.value < estimate.high <= 1


def test_a_recording_counts_the_images(server, tmp_path):
    with recording(server, tmp_path, 60):
        eventually(lambda: samples_in(tmp_path))
    assert {"wal_images", "wal_records", "wal_record_bytes"} <= imported(tmp_path).observation.series.keys()


def test_a_method_that_the_server_lacks_cannot_be_pinned():
    assert parse_pin("wal_compression", "on", described(HEAVY)) == "pglz"
    with pytest.raises(Failure, match="lz4"):
        parse_pin("wal_compression", "lz4", described(version="14.9"))


def cycling(offset, *, counts_images=True, spiking=True):
    """A timed checkpoint every five minutes. For a minute after it, WAL is five times and latency twice as high."""
    early = spiking and offset % 300 < 60
    images = 1000 if early else 100
    size = images * 8000 + 15_000 * 80
    sample = {
        "wal": size,
        "checkpoints_timed": int(offset % 300 == 0),
        "checkpoints_requested": 0,
        "commits": 1000,
        "rollbacks": 0,
        "transaction_ids": 1000,
        "database_time": 8 if early else 4,
        "active": 4,
        "mean_active": 4,
        "snapshots": 10,
        "wait_commit": 3,
        "wait_cpu": 1,
        "connections": 8,
    }
    return sample | ({"wal_records": 15_000, "wal_images": images, "wal_record_bytes": size} if counts_images else {})


def assessed(sample_at):
    entries = {"host.memory.total": 16 * GB, "host.cpu.count": 8, "server.version": "17.2"}
    entries |= {"settings.max_wal_size": "16GB", "settings.track_wal_io_timing": "off"}
    return with_observation(with_entries(new_assessment(), entries), observation_of(sample_at, 1400))


def test_spikes_are_lined_up_with_timed_checkpoints():
    assessment = assessed(cycling)
    found = finding(assessment.advice, "checkpoints")
    assert "WAL rose 4.6 times after 4 of 4 checkpoints. Latency rose 2.0 times" in found.seen
    assert "Commit latency averaged 3 ms" in found.seen
    assert [line.label for line in found.chart.lines] == ["WAL", "Average latency"]
    rows = diagnosis_tables(replace(assessment.facts, profile=assessment.profile))[TIMELINE].rows
    assert ("00:04:50 to 00:05:30", "Checkpoint: WAL rose 4.6 times, and latency 2 times") in [row[:2] for row in rows]
    verdict = prose(finding(assessment.advice, "bottleneck"))
    assert "set wal_compression to pglz and checkpoint_timeout to 15min" in verdict
    assert "track_wal_io_timing" in verdict


def test_without_pg_stat_wal_the_spikes_give_a_lower_bound():
    counted, bounded = (
        assessed(lambda offset, on=on: cycling(offset, counts_images=on)).facts.number("workload.wal_image_share")
        for on in (True, False)
    )
    assert 0.4 <= bounded < counted


def test_a_load_that_starts_at_a_checkpoint_is_no_spike():
    def starting(offset):
        sample = cycling(offset, spiking=False)
        return sample | {name: sample[name] / 10 for name in ("wal", "transaction_ids") if offset < 600}

    assert assessed(starting).profile.checkpoints.spikes == ()
