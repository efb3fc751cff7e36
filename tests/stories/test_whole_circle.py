"""The demo server: observe, forecast, try it in the lab, apply the runbook, observe again, and report.

The two observations under load are recorded ones. The accuracy benchmark makes them on a live server.
"""

from dataclasses import replace

import pytest
from msgspec import structs

from pgcaliper.access.local_shell import LocalShell
from pgcaliper.cli.json_output import experiment_json
from pgcaliper.measure import demo
from pgcaliper.measure.lab import LabRequest, design_experiment, run_experiment
from pgcaliper.model.task import Task
from pgcaliper.store.assessments import load_assessment, save_assessment
from pgcaliper.workflows.follow_up import following
from tests.support.command import pdf_text, pgcaliper, pgcaliper_json
from tests.support.recorded import recorded_assessment
from tests.support.runbooks import psql


@pytest.fixture
def before(tmp_path):
    path = tmp_path / "before.pgcal"
    save_assessment(recorded_assessment("demo-before"), path)
    return path


@pytest.mark.usefixtures("postgres_programs")
def test_the_lab_imitates_the_observed_load_and_the_plan_reads_less():
    request = LabRequest("plan", rounds=2, seconds=1, scale=2)
    design = design_experiment(LocalShell(), request, recorded_assessment("demo-before"), Task())
    tried = experiment_json(run_experiment(LocalShell(), replace(design, rounds=1), Task()))

    real, lab = tried["likeness"]["server"], tried["likeness"]["lab"]
    assert (tried["workload"], tried["alternated"]) == ("observed", True)
    assert lab["write_share"] == pytest.approx(real["write_share"], abs=0.01)
    assert lab["idle"] >= 175
    current, recommended = (config["reads_per_transaction"] for config in tried["arms"])
    assert max(recommended) < min(current)


def test_the_runbook_is_applied_and_a_follow_up_carries_on_from_the_baseline(before, start_server, tmp_path):
    server, after = start_server(settings=demo.SETTINGS), tmp_path / "after.pgcal"
    # The recording is of another server, which the scripts would refuse.
    recorded = load_assessment(before)
    save_assessment(structs.replace(recorded, identity=structs.replace(recorded.identity, system="")), before)
    pgcaliper("plan", before, "-o", tmp_path / "plan")
    assert "What to expect after about" in (tmp_path / "plan/RUNBOOK.md").read_text()
    psql(server, (tmp_path / "plan/apply.sql").read_text())
    server.restart()
    assert "WRONG" not in psql(server, (tmp_path / "plan/verify.sql").read_text())

    result = pgcaliper_json("assess", server.conninfo(), "--baseline", before, "--observe", 1, "-o", after)

    follow_up = load_assessment(after)
    assert (follow_up.name, follow_up.facts.flag("constraints.no_pooler")) == ("Shop", True)
    assert follow_up.facts.setting("shared_buffers") == load_assessment(before).advice.plan.settings["shared_buffers"]
    assert result["since_baseline"]


def test_the_delivered_reads_lie_within_the_promised_band(before, tmp_path):
    after = tmp_path / "after.pgcal"
    save_assessment(following(load_assessment(before), recorded_assessment("demo-after")), after)

    reads = next(each for each in pgcaliper_json("compare", before, after)["delivered"] if each["key"] == "reads")
    pgcaliper("report", after, "-o", tmp_path / "r.pdf")

    assert reads["promised"]["low"] <= reads["after"] <= reads["promised"]["high"] < reads["before"] / 3
    assert "Cache misses per transaction fell from" in pdf_text(tmp_path / "r.pdf")
    assert (reads["attributed"], reads["kept"]) == (True, "as forecast")
