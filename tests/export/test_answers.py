"""The three main answers and each finding's commands, as data."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from pgcaliper.export.answers import answers, other_changes
from pgcaliper.export.finding_commands import finding_commands
from pgcaliper.model.findings import Decision
from pgcaliper.model.units import MB
from pgcaliper.store.assessments import load_assessment
from pgcaliper.workflows.assessing import new_assessment, with_current_advice, with_decision, with_pin
from tests.support.advice import described, finding


def assessed(seen=None, **entered):
    return with_current_advice(replace(new_assessment(), collected=described(seen, **entered)))


@pytest.fixture(scope="module")
def demo():
    return with_current_advice(load_assessment(Path(__file__).parents[1] / "samples" / "demo-before.pgcal"))


def test_the_gain_on_the_card_is_the_one_in_the_finding(demo):
    buffers = answers(demo)[0]
    assert re.fullmatch(r"About \d+% less database time \(\d+–\d+%\)", buffers.gain)
    assert buffers.gain.lower().partition(" (")[0] in buffers.finding.title
    assert "shared_buffers" not in [change.name for change in other_changes(demo.advice.plan)]


def test_the_forecast_leaves_out_sizes_that_nobody_would_choose(demo):
    outlook = demo.advice.outlook
    misses = outlook.chart.lines[0]
    assert outlook.points[0].size < outlook.today // 2 <= misses.x[0]
    assert max(misses.y) <= 150
    assert {outlook.today, outlook.advised, 64 * MB} <= set(outlook.round_sizes)


def test_a_dismissed_answer_proposes_nothing():
    crowded = assessed(connections=800, max_connections=1000)
    assert answers(crowded)[2].proposed
    assert answers(with_decision(crowded, "pooling", Decision("dismiss", "No")))[2].headline == "Dismissed"


def test_any_pinned_setting_keeps_its_diagnosis():
    on_flash = assessed(storage="ssd", random_page_cost="4", effective_io_concurrency="200")
    pinned = finding(with_pin(on_flash, "random_page_cost", "4").advice, "storage-class")
    assert f"Without the pin: {finding(on_flash.advice, 'storage-class').title}" in pinned.meaning


def test_a_findings_commands_hold_only_its_own_changes():
    assessment = assessed(storage="ssd", random_page_cost="4", effective_cache_size="128MB")
    (commands,) = finding_commands(assessment, "cache-estimate")
    (step,) = commands.steps
    assert "effective_cache_size" in step.code
    assert "pg_reload_conf" in step.code
    assert "random_page_cost" not in step.code


def test_huge_pages_are_justified_by_the_growth_that_they_prevent():
    plan = assessed(ram="128GB", data="500GB", shared_buffers="128MB", page_tables="6MB").advice.plan
    assert "On ordinary pages" in plan.effects["huge_pages"].text


def test_memory_that_is_less_than_the_hosts_says_so():
    assessment = assessed({"host.memory.other_services": 6 * 2**30}, dedicated=False)
    assert "available to PostgreSQL (the host has 16 GB)" in finding(assessment.advice, "shared-buffers").seen
