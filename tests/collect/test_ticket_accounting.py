"""A line that names a setting, a limit or a known error is read, or is listed as not read."""

import pytest

from pgcaliper.model.units import GB
from pgcaliper.workflows.assessing import with_entries
from tests.support.advice import finding
from tests.support.tickets import RAM, cautions, pasted


@pytest.mark.parametrize(
    "line",
    [
        "shared_buffers = {{ pg_buffers }}",
        "Somebody doubled shared_buffers last year.",
        "export PG_SHARED_BUFFERS=$((RAM / 4))",
        "sharedBuffers: ${BUFFERS}",
        "We gave the shared buffers about 20 gigs",
    ],
)
def test_a_setting_that_was_not_read_is_unknown_and_left_alone(line):
    assessment = pasted(f"max_connections = 200\n{line}\n{RAM}")
    assert assessment.facts.setting("shared_buffers") is None
    assert "Not read: shared_buffers, on line 2" in cautions(assessment)
    assert "shared_buffers" not in assessment.advice.plan.settings
    judged = finding(assessment.advice, "shared-buffers")
    assert (judged.severity, judged.asks_for) == ("unknown", ("settings.shared_buffers",))
    assert with_entries(assessment, {"settings.shared_buffers": "1GB"}).advice.plan.settings["shared_buffers"] == "16GB"


def test_an_unknown_work_mem_passes_no_budget_and_is_not_changed():
    advice = pasted(f"shared_buffers = 16GB\nwork_mem = $WORK\n{RAM}").advice
    assert finding(advice, "memory-budget").severity == "unknown"
    assert "work_mem" not in advice.plan.settings
    assert "work_mem is unknown" in " ".join(advice.plan.warnings)


@pytest.mark.parametrize("line", ["It runs in a 2Gi pod.", "memory_limit => two, as in 2G", "    memory: ${LIMIT}"])
def test_no_size_is_advised_from_the_hosts_ram_when_a_limit_was_not_read(line):
    assessment = pasted(f"shared_buffers = 128MB\n{RAM}{line}\n")
    assert "shared_buffers" not in assessment.advice.plan.settings
    assert finding(assessment.advice, "memory-budget").asks_for == ("host.memory.limit",)
    assert with_entries(assessment, {"host.memory.limit": 2 * GB}).advice.plan.settings["shared_buffers"] == "512MB"


def test_a_known_error_that_nothing_read_is_listed():
    assert "Not read: transaction ID wraparound, on line 1" in cautions(pasted("It stopped to avoid wraparound.\n"))


def test_comments_and_commands_hide_no_value():
    assessment = pasted("#work_mem = 64MB\n$ grep shared_buffers postgresql.conf\nshared_buffers = 1GB\n")
    assert "Not read" not in cautions(assessment)
    assert assessment.facts.setting("work_mem") == "4MB"


def test_a_longer_name_is_not_taken_for_a_shorter_one():
    assert pasted("shared_buffers = 1GB\nPG_MAINTENANCE_WORK_MEM=$M\n").snapshot.unresolved.keys() == {
        "settings.maintenance_work_mem"
    }
