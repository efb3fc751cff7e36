"""A DBA's first visit, against a real server."""

import os
import re
import subprocess
import threading

import psycopg
import pytest

from pgcaliper.access import tools
from pgcaliper.access.database import Database
from pgcaliper.gui.theme import theme
from pgcaliper.model.panels import OVERVIEW_PANELS
from tests.support.command import descendants, pdf_text, scratch_databases
from tests.support.postgres import PASSWORD
from tests.support.window import pixels_of

CONNECTIONS = [panel.title for panel in OVERVIEW_PANELS].index("Connections")
AWKWARD = "#panic() <b>x</b> $y$"


@pytest.fixture
def work_on_the_gui_thread(monkeypatch):
    """Lists each process started and each file written there."""

    offences = []

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments, **options):
            if threading.current_thread() is threading.main_thread():
                offences.append(name)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    def start():

        for owner, name in (subprocess.Popen, "__init__"), (Database, "batch"), (os, "fsync"):
            watch(owner, name)
        return offences

    return start


@pytest.mark.usefixtures("patient_probes", "brief_probes")
def test_the_primary_button_leads_from_connect_to_a_pdf(user, start_server, tmp_path, work_on_the_gui_thread):
    server = start_server()
    server.sql(psycopg.sql.SQL("CREATE DATABASE {}").format(psycopg.sql.Identifier(AWKWARD)))
    offences = work_on_the_gui_thread()

    user.press_primary("Connect to a server")
    user.until(lambda: user.screen.title == "Connect")
    user.paste("Host", server.conninfo(dbname=AWKWARD))
    user.unfold()
    assert PASSWORD not in user.text()
    user.press_primary("Connect")
    user.sees(f"{AWKWARD} as postgres")
    user.sees("PRODUCTION")

    user.press_primary("Continue to observing")
    user.until(lambda: user.screen.title == "Observe" and CONNECTIONS in user.screen.timeline.strips)
    user.until(lambda: pixels_of(user.screen.timeline.strips[CONNECTIONS].canvas, theme.series_colour(0)) > 10)

    user.press_primary("Continue to the probes")
    user.press_primary("Run the probes…")
    user.sees("pgbench")
    user.press("Run")
    user.until(lambda: any(strip.legend.entries for strip in user.screen.timeline.strips.values()))
    user.settle()
    assert "select-only" not in {probe.name for probe in user.assessment.probes}

    user.press_primary("Continue to the advice")
    user.sees("Other findings")
    user.press_primary("Continue to the report")
    with user.picking(tmp_path / "report.pdf"):
        user.press_primary("Save the PDF…")
    user.sees("Wrote")
    assert offences == []

    text = pdf_text(tmp_path / "report.pdf")
    for expected in AWKWARD, "Summary", "PCID", "put synthetic load on the server":
        assert expected in text
    assert "Appendices" not in text


@pytest.mark.usefixtures("patient_probes")
def test_heavy_probes_on_production_need_the_name_and_closing_cleans_up(user, start_server):
    server = start_server()
    user.connect(server.conninfo())
    user.go("Probe")
    user.press("Select-only")
    user.press_primary("Run the probes…")
    user.sees("checkpoint")
    assert not user.dialog.default.isEnabled()
    user.type("This server counts as production", "127.0.0.1")
    user.press("Run")
    user.until(lambda: scratch_databases(server) and descendants("pgbench"))

    user.close()

    assert not descendants("pgbench")
    assert not scratch_databases(server)
    user.until(lambda: server.value("SELECT count(*) FROM pg_stat_activity WHERE application_name ~ '^pgcaliper'") == 0)


def test_a_blind_host_asks_for_what_it_cannot_measure(user, server):
    user.fill_in_connection(server.conninfo())
    user.choose("Read CPU, memory and disks from", "Do not read")
    user.press_primary("Connect")
    user.press("Memory")
    user.sees("This was not measured")
    assert user.assessment.advice.budgets is None

    user.enter("RAM", "64")
    user.sees("unit")
    user.enter("RAM", "64 gb")

    assert user.assessment.facts["host.memory.total"].origin == "entered"
    assert user.assessment.advice.budgets.now.memory <= 64 * 2**30


def seconds_observed(user):
    shown = re.search(r"Observing for (\d+) second", user.text())
    return int(shown[1]) if shown else 0


def test_observing_can_be_paused_marked_and_reopened(user, open_window, server, tmp_path):
    user.connect(server.conninfo())
    user.go("Observe")
    seen = user.until(lambda: seconds_observed(user))
    user.press("Add marker…")
    user.enter("Note", "batch {starts} <b>")
    user.press("Pause")
    user.until(lambda: seconds_observed(user) >= seen + 2)
    assert user.screen.timeline.strips[0].canvas.viewRange()[0] == user.screen.timeline.strips[1].canvas.viewRange()[0]
    user.press("Stop")
    user.until(lambda: user.assessment.observed)
    user.save(tmp_path / "a.pgcal")
    user.close()

    later = open_window()
    later.open(tmp_path / "a.pgcal")
    later.go("Observe")

    assert [marker.text for marker in later.assessment.observation.markers] == ["batch {starts} <b>"]
    later.until(lambda: CONNECTIONS in later.screen.timeline.strips)
    later.until(lambda: pixels_of(later.screen.timeline.strips[CONNECTIONS].canvas, theme.series_colour(0)) > 10)
    later.press("Journal")
    later.sees("pg_settings")


def test_missing_tools_are_offered_and_the_work_goes_on(user, server, tmp_path, monkeypatch):
    everywhere = tools._local_folders
    monkeypatch.setenv("PGCALIPER_TOOLS_CACHE", str(tmp_path))
    monkeypatch.setattr(tools, "_local_folders", lambda names: [f for f in everywhere(names) if str(tmp_path) in f])
    user.connect(server.conninfo())
    user.go("Probe")
    user.press_primary("Run the probes…")

    user.press("Fetch")

    user.sees(f"{tmp_path}/postgresql-17/bin/pgbench", 150)
