"""A client who allows no connection, and one with a pooler."""

import subprocess
import time

from PySide6.QtWidgets import QTextBrowser

from pgcaliper.store.assessments import load_assessment
from tests.support.needs import eventually
from tests.support.pgbouncer import queued_clients, running_bouncer
from tests.support.recording import collecting, samples_in
from tests.support.timings import command_with


def test_a_script_is_saved_and_its_recording_imported_and_another_stretch_chosen(user, server, tmp_path):
    user.press("Collector script")
    user.choose("Record the workload for", "15 minutes")
    with user.picking(tmp_path / "sent.sh"):
        user.press("Save…")
    user.sees("Wrote")
    with collecting(server, tmp_path, (tmp_path / "sent.sh").read_bytes()):
        eventually(lambda: samples_in(tmp_path) >= 6)

    with user.picking(next(tmp_path.glob("pgcaliper-recording-*"))):
        user.press("Import capture")
    user.sees("Observed for")
    user.press("Choose a time range")
    user.screen.timeline.selected.emit(user.assessment.observation.times[1], time.time())
    user.sees("The advice is based on your time range")
    user.press("Back to the peak period")
    user.until(lambda: not user.assessment.time_range)


def test_pasted_text_is_recognised_and_advised_on(user):
    user.press("Paste text")
    user.paste("The text", "> shared_buffers = 128MB\n> MemTotal:       67108864 kB\n> MemFree:  1024 kB\n")
    user.sees("Recognised")
    user.press("Use it")
    assert user.until(lambda: user.assessment).advice.plan.settings["shared_buffers"] == "16GB"


def test_ambiguous_text_is_asked_about_and_the_answer_is_used(user):
    user.press("Paste text")
    user.paste("The text", "| Setting | db1 | db2 |\n| shared_buffers | 1GB | 2GB |\nMemTotal: 67108864 kB\n")
    user.press("Use it")
    user.sees("The text can be read in more than one way")
    assert "shared_buffers" not in user.assessment.advice.plan.settings
    (question,) = user.assessment.snapshot.questions
    user.choose(question.cause, "db2: shared_buffers 2GB")
    user.press("Use these answers")
    assert user.until(lambda: user.assessment.facts.setting("shared_buffers")) == "2GB"
    assert user.assessment.advice.plan.settings["shared_buffers"] == "16GB"


def test_a_pooler_that_is_noticed_is_offered_and_read_with_the_same_login(user, server):
    with running_bouncer(server, default_pool_size=2) as bouncer:
        user.connect(bouncer.conninfo())
        with queued_clients(bouncer, holding=1, waiting=0):
            user.press("Read its console…")
            user.press("Read")
            assert user.until(lambda: user.assessment.facts.pooler).pools[0].size == 2


def test_help_opens_the_manual(user):
    user.shortcut("Manual", menu="&Help")
    assert "Guide to the window" in user.until(lambda: user.window.findChildren(QTextBrowser))[0].toPlainText()


def test_a_long_observation_that_is_killed_has_been_saved(server, tmp_path):
    path = tmp_path / "a.pgcal"
    saving_sooner = command_with({"pgcaliper.workflows.progress_file.FIRST_SAVE": 0.5})
    command = [*saving_sooner, "assess", server.conninfo(), "--observe", "600", "-o", path]
    with subprocess.Popen(command) as run:
        try:
            saved = eventually(lambda: path.exists() and load_assessment(path).observation)
        finally:
            run.kill()
    assert load_assessment(path).observation.times[: len(saved.times)] == saved.times != ()
