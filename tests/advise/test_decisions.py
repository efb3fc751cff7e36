"""The consultant's pins and decisions, and the lab's results."""

import pytest
from msgspec.structs import replace

from pgcaliper.advise.pins import parse_pin
from pgcaliper.model.errors import Failure
from pgcaliper.model.experiments import BYTES_PER_SCALE, Comparison, Experiment, LabConfiguration
from pgcaliper.model.facts import measured
from pgcaliper.model.findings import Decision
from pgcaliper.model.units import GB, MB
from tests.support.advice import NOW, advised, after, described, finding

UNTUNED = described(ram="64GB", shared_buffers="1GB", connections=600, active=20, max_connections=700)


def test_the_pool_follows_a_pinned_size():
    plan = advised(UNTUNED, pins={"shared_buffers": "10GB"}).plan
    assert [(change.proposed, change.pinned) for change in plan.changes if change.name == "shared_buffers"] == [
        ("10GB", True)
    ]
    assert 5120 * 1.02 < plan.sysctl["vm.nr_hugepages"] < 5120 * 1.05
    assert plan.warnings == ()


def test_a_pin_that_breaks_the_budget_is_kept_with_a_warning():
    advice = advised(UNTUNED, pins={"shared_buffers": "62GB"})
    assert advice.plan.settings["shared_buffers"] == "62GB"
    assert "exceed the memory budget" in advice.plan.warnings[0]
    assert finding(advice, "memory-budget").severity == "warning"


def test_insisting_on_huge_pages_without_a_pool_warns():
    plan = advised(described(no_huge_pages=True), pins={"huge_pages": "on"}).plan
    assert "will not start" in plan.warnings[0]


def test_an_override_acts_as_pins():
    values = {"shared_buffers": "10GB", "default_pool_size": "15"}
    plan = advised(UNTUNED, decisions={"shared-buffers": Decision("override", values=values)}).plan
    assert plan == advised(UNTUNED, pins=values).plan
    assert plan.pooler.default_pool_size == 15


def test_the_plan_is_recomputed_round_a_dismissal_and_the_finding_keeps_its_text():
    advice = advised(UNTUNED, decisions={"huge-pages": Decision("dismiss"), "pooling": Decision("dismiss")})
    assert not advice.plan.sysctl
    assert advice.plan.pooler is None
    assert advice.plan.settings["shared_buffers"] == "5GB"
    assert finding(advice, "huge-pages") == finding(advised(UNTUNED), "huge-pages")


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [("shared_buffers", "1.5 gb", "1536MB"), ("huge_pages", "ON", "on"), ("random_page_cost", "2.0", "2")],
)
def test_pins_are_read_as_show_prints_them(name, text, shown):
    assert parse_pin(name, text, UNTUNED) == shown


@pytest.mark.parametrize(
    ("name", "text", "server"),
    [
        ("shared_buffers", "8", {}),
        ("work_mem", "41kB", {}),
        ("fsync", "off", {}),
        ("default_pool_size", "0", {}),
        ("huge_pages", "on", {"version": "9.3"}),
        ("maintenance_work_mem", "2GB", {"system": "windows"}),
    ],
)
def test_a_pin_that_the_server_cannot_take_is_refused_by_name(name, text, server):
    with pytest.raises(Failure, match=name):
        parse_pin(name, text, described(**server))
    assert name in advised(described(**server), pins={name: text}).plan.warnings[0]


def experiment(kind, baseline, others, trusted=True, scale=100 * GB // BYTES_PER_SCALE):
    def comparison(config, ratio):
        verdict = "faster" if ratio > 1.05 else "slower" if ratio < 0.95 else "no-measurable-difference"
        return Comparison(config.name, ratio, ratio - 0.05, ratio + 0.05, verdict)

    return Experiment(
        kind=kind,
        started_at=NOW,
        workload="select-only",
        server_version="17.2",
        hardware="8 CPUs",
        same_hardware=True,
        representative=trusted,
        clients=16,
        scale=scale,
        seconds=10,
        rounds_planned=5,
        configurations=(baseline, *(config for config, _ in others)),
        comparisons=tuple(comparison(config, ratio) for config, ratio in others),
    )


def buffers(ratios, trusted=True, kind="buffers"):
    def config(size):
        return LabConfiguration(size, {"shared_buffers": size})

    return experiment(kind, config("1GB"), [(config(size), ratio) for size, ratio in ratios.items()], trusted)


@pytest.mark.parametrize(
    ("result", "verdict", "size"),
    [
        (buffers({"16GB": 1.3}), "confirmed", "16GB"),
        (buffers({"16GB": 1.01}), "inconclusive", "16GB"),
        (buffers({"16GB": 0.8}, trusted=False), "contradicted", "16GB"),
        (buffers({"16GB": 0.8}), "contradicted", None),
        (buffers({"16GB": 0.8}, kind="plan"), "contradicted", None),
        (buffers({"16GB": 1.1, "32GB": 1.5}), "contradicted", "32GB"),
        (buffers({"2GB": 1.5}), "outdated", "16GB"),
        (buffers({"13GB": 1.5}), "outdated", "16GB"),
        (replace(buffers({"16GB": 0.8}), scale=100), "outdated", "16GB"),
        (replace(buffers({"16GB": 1.3}), scale=100), "outdated", "16GB"),
    ],
)
def test_a_clear_contradiction_changes_the_size_only_when_trusted(result, verdict, size):
    advice = advised(UNTUNED, experiments=[result])
    assert finding(advice, "shared-buffers").lab_verdict == verdict
    assert advice.plan.settings.get("shared_buffers") == size
    assert advised(after(UNTUNED, advice), experiments=[result]).plan.changes == ()


@pytest.mark.parametrize(("ratio", "verdict"), [(1.0, "confirmed"), (0.7, "contradicted")])
def test_huge_pages_in_the_lab(ratio, verdict):
    result = experiment(
        "huge-pages",
        LabConfiguration("off", page_tables=(GB,)),
        [(LabConfiguration("on", page_tables=(20 * MB,)), ratio)],
    )
    advice = advised(UNTUNED, experiments=[result])
    assert finding(advice, "huge-pages").lab_verdict == verdict
    assert bool(advice.plan.sysctl) == (verdict == "confirmed")


@pytest.mark.parametrize(("ratio", "verdict"), [(1.6, "confirmed"), (1.0, "inconclusive"), (0.7, "contradicted")])
def test_pooling_is_judged_on_clients_like_the_servers_own(ratio, verdict):
    configurations = [
        (LabConfiguration("pool", pool_size=8), ratio),
        (LabConfiguration("pool, reconnecting", pool_size=8, reconnecting=True), 9),
    ]
    facts = described(connections=300, max_connections=700)
    advice = advised(facts, experiments=[experiment("pooling", LabConfiguration("direct"), configurations)])
    assert finding(advice, "pooling").lab_verdict == verdict
    assert bool(advice.plan.pooler) == (verdict != "contradicted")


def plan_experiment(facts, ratio):
    """Today's settings against the plan, as the lab would run them."""
    planned = advised(facts).plan.settings
    current = {name: facts.setting(name) for name in planned}
    return experiment("plan", LabConfiguration("current", current), [(LabConfiguration("recommended", planned), ratio)])


@pytest.mark.parametrize(("ratio", "verdict"), [(1.3, "confirmed"), (1.0, "inconclusive"), (0.7, "contradicted")])
def test_a_plan_experiment_speaks_for_every_finding_whose_setting_it_varied(ratio, verdict):
    facts = described(storage="nvme")
    advice = advised(facts, experiments=[plan_experiment(facts, ratio)])
    assert {each.code: each.lab_verdict for each in advice.findings if each.lab_verdict} == {"storage-class": verdict}


@pytest.mark.parametrize(
    ("pins", "changed", "cause"),
    [
        ({"shared_buffers": "128MB"}, {}, "and not 128"),
        ({"shared_buffers": "8GB"}, {}, "and not 8"),
        ({}, {"server.data_size": 30 * GB}, "the server has 30 GB"),
    ],
)
def test_a_result_never_confirms_what_it_did_not_run(pins, changed, cause):
    result = plan_experiment(UNTUNED, 1.3)
    assert finding(advised(UNTUNED, experiments=[result]), "shared-buffers").lab_verdict == "confirmed"
    facts = UNTUNED.overlaid({key: measured(value, "a test") for key, value in changed.items()})
    advice = advised(facts, pins=pins, experiments=[result])
    assert {each.lab_verdict for each in advice.findings} == {None, "outdated"}
    assert cause in finding(advice, "shared-buffers").confidence_reason


@pytest.mark.parametrize(
    ("pins", "changed", "cause"),
    [
        ({}, {"settings.random_page_cost": "3"}, "random_page_cost at 4, and not 3"),
        ({"effective_io_concurrency": "50"}, {}, "and not 50"),
    ],
)
def test_a_plan_experiment_is_outdated_once_either_of_its_configurations_is(pins, changed, cause):
    facts = described(storage="nvme")
    result = plan_experiment(facts, 1.3)
    facts = facts.overlaid({key: measured(value, "a test") for key, value in changed.items()})
    found = finding(advised(facts, pins=pins, experiments=[result]), "storage-class")
    assert found.lab_verdict == "outdated"
    assert cause in found.confidence_reason


def test_a_pinned_size_gets_the_verdict_of_the_configuration_that_ran_it():
    advice = advised(UNTUNED, pins={"shared_buffers": "4GB"}, experiments=[buffers({"4GB": 1.2, "16GB": 1.5})])
    assert finding(advice, "shared-buffers").lab_verdict == "contradicted"
    assert advice.plan.settings["shared_buffers"] == "4GB"


def test_a_pinned_pool_size_that_the_lab_did_not_try_is_not_confirmed():
    result = experiment("pooling", LabConfiguration("direct"), [(LabConfiguration("pool", pool_size=8), 1.6)])
    for size, verdict in ("8", "confirmed"), ("200", "outdated"):
        advice = advised(UNTUNED, pins={"default_pool_size": size}, experiments=[result])
        assert finding(advice, "pooling").lab_verdict == verdict


@pytest.mark.parametrize(("seen", "raised"), [({}, True), ({"workload.temp_per_second": 0}, False)])
def test_analytics_get_no_more_work_mem_where_nothing_was_seen_to_spill(seen, raised):
    assert ("work_mem" in advised(described(seen, kind="olap")).plan.settings) is raised
