"""Scenarios are kept with an assessment, and never become facts."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from pgcaliper.export.markdown import render_markdown
from pgcaliper.export.redaction import redacted
from pgcaliper.model.errors import Failure
from pgcaliper.model.report import ReportOptions, Section
from pgcaliper.model.scenario import Scenario
from pgcaliper.model.units import GB
from pgcaliper.store import preferences
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.assessing import new_assessment, read_again, with_entries, with_pin
from pgcaliper.workflows.follow_up import following
from pgcaliper.workflows.merging import merged
from pgcaliper.workflows.opening import read_assessment
from pgcaliper.workflows.scenarios import parse_margin, parse_scenario, with_scenario, without_scenario
from tests.support.recorded import recorded_assessment

RELEASED = Path(__file__).parents[1] / "store" / "samples"
RUSH = Scenario(name="Zanzibar rush", traffic=50, connections=2000)


@pytest.fixture(scope="module")
def observed():
    return recorded_assessment("demo-before")


def test_a_scenario_changes_nothing_about_today(observed):
    supposing = with_scenario(observed, RUSH)
    assert supposing.scenario_results[0].as_configured.verdict == "fails"
    assert replace(supposing, scenarios=(), scenario_results=()) == observed
    others = ReportOptions(sections=frozenset(Section) - {Section.HEADROOM})
    assert render_markdown(supposing, others) == render_markdown(observed, others)


def test_its_result_follows_pins_and_goes_into_a_follow_up(observed):
    pinned = with_pin(with_scenario(observed, RUSH), "work_mem", "3MB")
    assert pinned.scenario_results[0].plan.settings["work_mem"] == "3MB"
    (carried,) = following(pinned, observed).scenario_results
    assert carried.scenario == RUSH
    assert carried.plan.settings["work_mem"] == "3MB"


def test_a_server_of_which_nothing_is_known_is_uncertain():
    bare = with_entries(new_assessment(), {"host.cpu.count": 2})
    assert with_scenario(bare, Scenario(traffic=3, memory=GB)).scenario_results[0].as_configured.verdict == "uncertain"


def test_two_programs_changes_are_merged_unless_they_touch_one_scenario(observed):
    base = with_scenario(observed, RUSH)
    ours, theirs = without_scenario(base, RUSH.name), with_scenario(base, Scenario(cpus=1))
    assert [each.scenario for each in merged(base, ours, theirs).scenario_results] == [Scenario(cpus=1)]
    assert merged(base, ours, with_scenario(base, replace(RUSH, traffic=2), RUSH.name)) is None


def test_a_redacted_copy_keeps_the_figures_without_the_names(observed):
    copy = redacted(with_scenario(with_scenario(observed, RUSH), replace(RUSH, name="Zanzibar sale")))
    assert "Zanzibar" not in repr(copy)
    assert copy.scenarios == (replace(RUSH, name="Scenario 1"), replace(RUSH, name="Scenario 2"))


@pytest.mark.parametrize("field", ["traffic", "memory", "cpus", "connections", "iops"])
def test_bad_values_are_refused(field):
    for text in "0", "-1", "nan", "inf", "1e99", "", "9" * 400, *["64"] * (field == "memory"):
        with pytest.raises(Failure, match=f"(?i)^{field} cannot"):
            parse_scenario({field: text})


def test_a_margin_is_a_share():
    assert parse_margin("30%", 1) == parse_margin("0.3", 1) == 0.3
    with pytest.raises(Failure, match="margin cannot"):
        parse_margin("30", 1)


def test_the_report_tells_the_client_what_was_not_seen_and_gives_no_instructions(observed):
    facts = {key: fact for key, fact in observed.observed.items() if "wal" not in key}
    unseen = with_entries(replace(observed, observed=facts), {})
    assert any(each.basis.startswith("Observe") for each in unseen.advice.capacity.limits)
    text = render_markdown(unseen, ReportOptions(sections=frozenset({Section.HEADROOM})))
    assert "No limit could be estimated for " in text
    assert "observe " not in text.lower()
    assert "enter " not in text.lower()


def test_the_first_releases_what_if_values_open_as_a_scenario(tmp_path):
    stored = load_assessment(RELEASED / "what-if-1.pgcal")
    assert stored.facts.integer("server.connections.total") == 2000
    opened = read_assessment(RELEASED / "what-if-1.pgcal")
    supposed = Scenario(name="What-if", connections=2000, memory=2 * GB, other_facts={"workload.kind": "mixed"})
    assert opened.scenarios == (supposed,)

    entries = {"server.connections.total": 20, "constraints.no_huge_pages": True}
    true = with_entries(read_again(load_assessment(RELEASED / "observed-1.pgcal")), entries)
    assert (opened.entered, opened.facts, opened.findings) == (true.entered, true.facts, true.findings)
    save_assessment(opened, tmp_path / "again.pgcal")
    assert read_assessment(tmp_path / "again.pgcal").scenarios == (supposed,)


def test_report_options_of_the_first_release_gain_the_section_and_it_can_be_left_out(tmp_path, monkeypatch):
    path = tmp_path / "preferences.json"
    monkeypatch.setattr(preferences, "_path", lambda: path)
    path.write_text(json.dumps({"report": {"sections": ["summary"]}}))
    loaded = preferences.load_preferences()
    assert loaded.report.sections == {Section.SUMMARY, Section.HEADROOM, Section.EVIDENCE, Section.NOTES}
    preferences.save_preferences(replace(loaded, report=ReportOptions(sections=frozenset({Section.SUMMARY}))))
    assert preferences.load_preferences().report.sections == {Section.SUMMARY}
