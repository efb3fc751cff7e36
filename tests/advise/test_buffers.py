import pytest

from pgcaliper.model.units import GB, MB
from tests.support.advice import advised, described, final_buffers, finding, prose

LARGE = {"ram": "512GB", "data": "3TB"}
READ_ONLY = {"ram": "64GB", "data": "48GB", "kind": "read-mostly", "shared_buffers": "16GB"}
WAREHOUSE = {"ram": "256GB", "data": "900GB", "kind": "olap", "shared_buffers": "64GB"}
WATCHED = {"workload.observed_seconds": 1800}


def test_a_healthy_server_gets_no_change_and_no_warning():
    advice = advised(described())
    assert advice.plan.stages == ()
    assert not [each for each in advice.findings if each.severity.needs_action]


@pytest.mark.parametrize(
    ("server", "size"),
    [
        ({"shared_buffers": "128MB"}, 4 * GB),
        ({"shared_buffers": "3800MB"}, 3800 * MB),
        ({"shared_buffers": "6GB"}, 6 * GB),
        ({"shared_buffers": "32MB", "data": "400MB"}, 640 * MB),
        ({"shared_buffers": "512MB", "data": "400MB"}, 512 * MB),
        ({"shared_buffers": "128MB", "dedicated": False}, 2 * GB),
        ({"shared_buffers": "128MB", "ram": "200GB", "limit": "2GB"}, 512 * MB),
        (LARGE, 32 * GB),
        (READ_ONLY, 51 * GB),
        (READ_ONLY | {"no_huge_pages": True}, 16 * GB),
        (READ_ONLY | {"data": "60GB"}, 16 * GB),
        (WAREHOUSE, 4 * GB),
        (WAREHOUSE | {"shared_buffers": "128MB"}, 128 * MB),
        ({"platform": "aurora", "shared_buffers": "10GB"}, 10 * GB),
        ({"platform": "neon", "shared_buffers": "128MB"}, 128 * MB),
        ({"platform": "rds", "shared_buffers": "128MB"}, 4 * GB),
        ({"system": "windows", "shared_buffers": "128MB"}, 4 * GB),
    ],
)
def test_size(server, size):
    facts = described(**server)
    assert final_buffers(facts, advised(facts)) == size


def test_memory_that_others_hold_is_not_planned_on():
    facts = described({"host.memory.zfs_cache": 6 * GB, "host.memory.other_clusters": 2 * GB}, shared_buffers="128MB")
    advice = advised(facts)
    assert advice.plan.settings["shared_buffers"] == "2GB"
    assert "6 GB for the ZFS cache" in finding(advice, "memory-budget").seen


@pytest.mark.parametrize(
    ("current", "seen", "size"),
    [
        ("32GB", WATCHED | {"workload.hot_set": 30 * GB}, 64 * GB),
        ("32GB", WATCHED | {"workload.hot_set": 3 * GB}, 32 * GB),
        ("32GB", {"workload.observed_seconds": 20}, 32 * GB),
        ("1GB", WATCHED, 32 * GB),
    ],
)
def test_only_hot_evictions_from_a_large_cache_earn_more_than_32_gb(current, seen, size):
    facts = described(seen | {"workload.evicted_per_second": 200 * MB}, shared_buffers=current, **LARGE)
    assert final_buffers(facts, advised(facts)) == size


def test_a_measured_hot_set_that_fits_is_enough():
    facts = described(WATCHED | {"workload.hot_set": 500 * MB}, kind="read-mostly", shared_buffers="1GB")
    assert "shared_buffers" not in advised(facts).plan.settings


@pytest.mark.parametrize("seen", [{"workload.kind": "olap"}, {"workload.wal_per_second": 20 * MB}])
def test_analytics_is_cut_only_when_confirmed_and_writes_are_low(seen):
    assert "shared_buffers" not in advised(described(seen, **WAREHOUSE)).plan.settings


@pytest.mark.parametrize(
    ("server", "severity"), [(LARGE | {"shared_buffers": "200GB"}, "warning"), ({"shared_buffers": "8GB"}, "info")]
)
def test_a_doubtful_size_is_questioned_but_not_cut(server, severity):
    advice = advised(described(**server))
    assert "shared_buffers" not in advice.plan.settings
    assert finding(advice, "shared-buffers").severity == severity
    assert "The lab" in finding(advice, "shared-buffers").hint


def test_with_ram_unknown_it_asks_and_invents_nothing():
    advice = advised(described(ram=None, shared_buffers="128MB"))
    assert advice.budgets is None
    assert advice.plan.changes == ()
    assert finding(advice, "shared-buffers").asks_for == ("host.memory.total",)


def test_a_forbidden_restart_keeps_the_warning_and_drops_the_change():
    advice = advised(described(shared_buffers="128MB", no_restart=True))
    assert "shared_buffers" not in advice.plan.settings
    assert finding(advice, "shared-buffers").severity == "warning"
    assert "4 GB" in finding(advice, "shared-buffers").action


@pytest.mark.parametrize(
    ("seen", "words"),
    [({"workload.observed_seconds": 30}, "only 30 seconds"), (WATCHED | {"workload.idle": True}, "idle")],
)
def test_a_short_or_idle_window_lowers_the_confidence_and_says_so(seen, words):
    advice = advised(described(seen, shared_buffers="128MB"))
    for code in "shared-buffers", "pooling", "memory-budget":
        assert finding(advice, code).confidence in (("low",) if words == "idle" else ("low", "medium"))
        assert words in finding(advice, code).confidence_reason


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ("probe.round_trip", "pooling"),
        ("probe.knee", "pooling"),
        ("probe.connect_time", "pooling"),
        ("probe.select_tps", "shared-buffers"),
        ("probe.update_tps", "shared-buffers"),
        ("probe.script_tps", "shared-buffers"),
        ("probe.commit_time", "storage-class"),
        ("probe.random_read_time", "storage-class"),
        ("probe.syscall_time", "mitigation-cost"),
    ],
)
def test_each_probe_is_cited(key, code):
    assert "731" in prose(finding(advised(described({key: 731})), code))


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"connections": 900, "max_connections": 1000, "no_pooler": True}, "must not grow"),
        (READ_ONLY, "only on huge pages"),
    ],
)
def test_a_size_that_merely_cannot_be_bettered_is_not_called_good(server, words):
    found = finding(advised(described(**server, no_huge_pages=True)), "shared-buffers")
    assert found.severity == "info"
    assert words in found.meaning
    assert "held to" not in prose(found)


def test_a_size_held_down_says_so_and_how_to_get_more():
    advice = advised(described(ram="64GB", platform="rds", connections=900, shared_buffers="1GB"))
    assert "safe room for 3 GB" in finding(advice, "shared-buffers").title
    assert "ask the provider" in finding(advice, "shared-buffers").action
    assert "could use 16 GB" in advice.plan.changes[0].reason


def test_a_providers_lowest_size_shows_in_the_arithmetic():
    found = finding(advised(described(**WAREHOUSE, platform="cloud-sql")), "shared-buffers")
    assert "no less than about 26 GB" in found.arithmetic[-1]


def test_the_planner_may_not_count_on_twice_the_machines_memory():
    advice = advised(described(ram="2GB", shared_buffers="512MB", effective_cache_size="4GB"))
    assert list(advice.plan.settings) == ["effective_cache_size"]


def test_unknown_writes_do_not_pass_for_low_writes():
    guessed = described({"workload.kind": "olap"}, **WAREHOUSE | {"shared_buffers": "128MB"})
    assert final_buffers(guessed, advised(guessed)) == 32 * GB

    for seen, says_so in ({}, True), ({"workload.wal_per_second": 1000}, False):
        found = finding(advised(described(seen, **WAREHOUSE)), "shared-buffers")
        assert ("write rate is unknown" in found.confidence_reason) is says_so
