"""Deciding, saving, recovering and sharing."""

import subprocess
import sys

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from pgcaliper.gui.charts.chart_card import ChartCard
from pgcaliper.gui.screens.report import Sheet
from pgcaliper.gui.theme import theme
from pgcaliper.store.assessments import load_assessment, save_assessment
from tests.support.command import pdf_text, pgcaliper
from tests.support.window import pixels_of


def finding(user, code):
    return next(each for each in user.assessment.findings if each.code == code)


def plan(user):
    return user.assessment.advice.plan


def test_constraints_and_pins_move_the_plan_and_the_memory_chart(user, untuned):
    user.describe(untuned)
    user.tab("Plan")
    advised = plan(user)
    charts = user.until(lambda: user.visible(ChartCard))

    def pixels():
        return [pixels_of(chart.canvas, theme.series_colour(0)) for chart in charts]

    user.until(lambda: min(pixels()) > 50)
    drawn = pixels()
    assert len(drawn) == 1

    user.press("No pooler")
    assert advised.pooler
    assert not plan(user).pooler

    user.enter("Pin shared_buffers", "63GB")
    assert plan(user).settings["shared_buffers"] == "63GB"
    user.sees(plan(user).warnings[0])
    user.until(lambda: all(now != was for now, was in zip(pixels(), drawn, strict=True)))

    user.tab("Runbook")
    user.sees(plan(user).warnings[0])

    user.tab("Plan")
    user.press("Unpin all")
    user.press("No pooler")
    assert plan(user) == advised


def test_the_later_of_a_pin_and_an_override_stands(user, untuned):
    user.describe(untuned)
    user.press(finding(user, "shared-buffers").title)
    user.press("Override…")
    user.type("shared_buffers", "10GB")
    user.enter("Reason", "Certified")
    user.tab("Plan")
    user.enter("Pin shared_buffers", "8GB")
    assert plan(user).settings["shared_buffers"] == "8GB"


def test_override_dismiss_and_own_findings_reach_the_plan_the_report_and_the_file(user, open_window, untuned, tmp_path):
    user.describe(untuned)
    user.press(finding(user, "shared-buffers").title)
    user.press("Override…")
    user.type("shared_buffers", "10GB")
    user.press("Override")
    user.sees("Give a reason")
    user.enter("Reason", "The vendor certifies ten")
    user.press(finding(user, "pooling").title)
    user.sees("Put PgBouncer")
    user.press("Dismiss…")
    user.enter("Reason", "The contract forbids a pooler")
    user.press("Add your own…")
    user.enter("Title", "Backups are never restored")
    user.tab("Notes")
    user.type("Notes", "Seen on site.")
    assert plan(user).settings["shared_buffers"] == "10GB"
    assert not plan(user).pooler

    with user.picking(tmp_path / "plan"):
        user.press("Export the change plan…")
    user.sees("Wrote the runbook")
    assert any("10GB" in script.read_text() for script in (tmp_path / "plan").rglob("apply.sql"))
    user.save(tmp_path / "a.pgcal")
    user.close()

    later = open_window()
    later.press(str(tmp_path / "a.pgcal"))
    later.sees("Backups are never restored")
    later.go("Report")
    later.choose("Length", "Full report, with appendices")
    later.until(lambda: later.visible(Sheet))
    with later.picking(tmp_path / "r.pdf"):
        later.press_primary("Save the PDF…")
    later.sees("Wrote")
    text = pdf_text(tmp_path / "r.pdf")
    for words in "vendor certifies ten", "contract forbids a pooler", "Backups are never restored", "Seen on site.":
        assert words in text


def test_work_comes_back_after_a_crash(open_window, untuned, private_folders):
    crash = f"""
import os, pathlib
from PySide6.QtWidgets import QApplication
from pgcaliper.store.assessments import load_assessment
from tests.support.window import User
application = QApplication([])
user = User()
user.describe(pathlib.Path({str(untuned)!r}))
user.tab("Notes")
user.type("Notes", "Not saved yet")
copies = pathlib.Path({str(private_folders)!r})
user.until(lambda: "Not saved yet" in [load_assessment(copy).notes for copy in copies.rglob("*.pgcal")])
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", crash]).returncode == -9

    user = open_window()
    user.press("Recover")
    user.sees("Your work is back")

    assert user.assessment.notes == "Not saved yet"
    assert user.session.unsaved


def test_redaction_and_remembered_branding(user, open_window, start_server, tmp_path):
    server = start_server(settings={"cluster_name": "acme-main"})
    server.sql("CREATE DATABASE acme_payroll")
    user.connect(server.conninfo(dbname="acme_payroll"))
    user.go("Report")
    user.type("Firm", "Caliper Consulting")
    user.press("Redact names and addresses")
    for action, name in ("Save the PDF…", "r.pdf"), ("Save a redacted assessment…", "r.pgcal"):
        with user.picking(tmp_path / name):
            user.press(action)
        user.sees(f"Wrote {tmp_path / name}")

    assert "Caliper Consulting" in pdf_text(tmp_path / "r.pdf")
    assert "acme" not in pdf_text(tmp_path / "r.pdf") + repr(load_assessment(tmp_path / "r.pgcal"))
    assert user.assessment.identity.database == "acme_payroll"
    user.close()
    assert open_window().session.preferences.report.branding.firm == "Caliper Consulting"


def test_advice_from_other_rules_changes_only_on_request(user, untuned, tmp_path):
    path = tmp_path / "old.pgcal"
    pgcaliper("assess", "--describe", untuned, "-o", path)
    stored = load_assessment(path)
    save_assessment(replace(stored, advice=replace(stored.advice, rules_version="0")), path)

    user.open(path)
    user.sees("as it was given")
    user.tab("Plan")
    user.press("No pooler")
    user.press("Cancel")
    assert user.assessment.advice.rules_version == "0"
    assert not user.session.unsaved

    user.press("Advise again")
    user.press("Advise again")
    user.until(lambda: user.assessment.advice.rules_version == stored.advice.rules_version)


def test_a_dropped_file_opens_and_a_damaged_one_destroys_nothing(user, untuned, tmp_path):
    def drop(path):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path)])
        keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        user.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *keys))

    drop(untuned)
    described = user.until(lambda: user.assessment)
    (tmp_path / "bad.pgcal").write_text("not an assessment")
    drop(tmp_path / "bad.pgcal")
    user.press("Discard")
    user.sees("bad.pgcal")
    user.settle()

    assert user.assessment is described


@pytest.mark.usefixtures("postgres_programs")
def test_the_lab_and_compare_join_the_assessment(user, tmp_path):
    small = tmp_path / "small.toml"
    facts = 'host.memory.total = "2GB"\nserver.data_size = "9GB"\nserver.version = "17"\nworkload.kind = "oltp"\n'
    small.write_text(facts + "server.connections.total = 5\nserver.connections.active = 2\n")
    user.describe(small)
    user.save(tmp_path / "before.pgcal")
    user.go("Lab")
    user.choose("Experiment", "The plan")
    for caption, value in ("Rounds", "20"), ("Seconds per run", "1"), ("Scale", "1"):
        user.type(caption, value)
    user.press("Run the experiment…")
    user.until(lambda: user.dialog)
    if "interrupted run" in user.text():
        user.press("No")
    user.sees("Memory")
    user.press("Run")
    user.until(lambda: user.assessment.experiments and user.assessment.experiments[0].comparisons, 120)
    user.press("Stop")
    user.sees("The finished rounds are kept")
    assert user.visible(ChartCard)
    assert finding(user, "shared-buffers").lab_verdict

    user.go("Checks")
    user.press("Memory")
    user.enter("RAM", "4GB")
    user.go("Compare")
    with user.picking(tmp_path / "before.pgcal"):
        user.press_primary("Compare this one with a baseline…")
    user.sees("2 GB  →  4 GB")
    assert user.assessment.since_baseline
