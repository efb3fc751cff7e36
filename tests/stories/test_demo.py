import os
import signal
import subprocess
from pathlib import Path

import pytest

from pgcaliper.store.assessments import load_assessment
from pgcaliper.workflows.assessing import with_pin
from tests.support.command import descendants, ended, pdf_text, pgcaliper
from tests.support.needs import eventually
from tests.support.timings import BRIEF_PROBES, PATIENT_PROBES, command_with

pytestmark = pytest.mark.usefixtures("postgres_programs")


def without_display():
    return {name: value for name, value in os.environ.items() if "DISPLAY" not in name and not name.startswith("QT_")}


@pytest.mark.timeout(300)
def test_the_demo_diagnoses_its_own_server(tmp_path):
    report, saved = tmp_path / "demo.pdf", tmp_path / "demo.pgcal"
    command = command_with(BRIEF_PROBES | PATIENT_PROBES)
    pgcaliper("demo", "--observe", 2, "--report", report, "-o", saved, command=command, env=without_display())

    assessment = load_assessment(saved)
    assert assessment.facts.integer("server.connections.total") >= 180
    assert assessment.advice.plan.pooler
    assert "shared_buffers" in assessment.advice.plan.settings
    assert "PgBouncer" in pdf_text(report)


@pytest.mark.parametrize("window", [False, True])
def test_ctrl_c_stops_and_removes_the_demo(tmp_path, window):
    variables = os.environ if window else without_display()
    command = [*command_with({"pgcaliper.measure.demo.SCALE": 1}), "demo"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stderr=subprocess.PIPE, text=True) as demo:
        try:
            eventually(lambda: len(descendants("postgres", demo.pid)) > 180, 90)
            servers = descendants("postgres", demo.pid)
            started = servers + descendants("pgbench", demo.pid)
            data = Path(servers[0].cmdline()[-1])
            assert data.is_dir()
        finally:
            demo.send_signal(signal.SIGINT)
        said = demo.communicate(timeout=60)[1]

    eventually(lambda: ended(started))
    assert not data.parent.exists()
    assert "Traceback" not in said
    assert window or "There is no display, so the demo writes a report" in said


@pytest.mark.timeout(300)
def test_the_demo_applies_its_plan_to_its_own_server_and_follows_up(user, monkeypatch):
    monkeypatch.setattr("pgcaliper.measure.demo.SCALE", 5)
    monkeypatch.setattr("pgcaliper.measure.demo.WARM_UP_SECONDS", 1)
    monkeypatch.setattr("pgcaliper.measure.observe.observer.FEWEST_BETWEEN_REPORTS", 2)
    user.shortcut("Start the demo", menu="&Help")
    user.until(lambda: user.assessment and user.assessment.observation, 180)
    assert user.screen.title == "Observe"
    first, servers = user.window.desk.workspace, descendants("postgres")
    data = Path(next(each for each in servers if "pgcaliper-demo-" in each.cmdline()[-1]).cmdline()[-1])
    user.session.update(lambda assessment: with_pin(assessment, "shared_buffers", "128MB"))

    user.press("Apply to the demo…")
    user.sees("shared_buffers = 128MB")
    user.press("Apply and follow up")
    user.sees("Cache misses per transaction", 180)

    assert user.screen.title == "Compare"
    assert user.assessment.facts.setting("shared_buffers") == "128MB"
    assert first.session.assessment.facts.setting("shared_buffers") == "32MB"
    first.session.release()
    user.until(lambda: not first.session.worker.busy)
    assert data.is_dir()
    user.session.release()
    user.until(lambda: not data.exists())
