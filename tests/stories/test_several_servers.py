"""A primary and its standby in one window."""

from functools import partial

from PySide6.QtWidgets import QLineEdit

from pgcaliper.workflows.assessing import with_entries
from tests.support.command import pdf_text
from tests.support.postgres import PASSWORD
from tests.support.standby import running_standby


def test_the_standby_is_offered_both_are_observed_and_they_get_one_plan_and_report(user, start_server, tmp_path):
    primary = start_server()
    with running_standby(primary, {"shared_buffers": "1MB"}) as standby:
        user.connect(primary.conninfo(), "Test")
        user.press("Add the standby…")
        user.until(lambda: user.screen.title == "Connect" and user.find(QLineEdit, "User").text() == "postgres")
        assert not standby.sql("SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'pgcaliper%%'")
        user.type("Port", str(standby.port))
        user.type("Password", PASSWORD)
        user.press_primary("Connect")
        user.until(lambda: user.session.live_server)
        assert user.assessment.environment == "test"
        # An OOM kill that this machine has had would leave the plan empty.
        for desk in user.window.desks:
            desk.session.update(partial(with_entries, entries={"server.oom_kills": 0}))

        user.go("Servers")
        user.sees(f"Standby of 127.0.0.1:{primary.port}")
        user.press("Observe all")
        sessions = [desk.session for desk in user.window.desks]
        assert [session.worker.activity for session in sessions] == ["Observing"] * 2
        user.until(lambda: all(session.assessment.observation for session in sessions))
        user.press("Only serves reports")
        user.sees("it is not meant to take over")
        with user.picking(tmp_path / "both.pdf"):
            user.press_primary("Save the report…")
        user.sees("Wrote")
        with user.picking(tmp_path / "plan"):
            user.press("Export the change plan…")
        user.sees("Wrote the runbook")

        user.shortcut("Close")
        user.press("Discard")
        user.until(lambda: len(user.window.desks) == 1)
        assert user.assessment.identity.port == primary.port

    assert "and its standby" in pdf_text(tmp_path / "both.pdf")
    assert f"On 127.0.0.1:{standby.port}:" in next(tmp_path.glob("plan/servers-*-runbook/RUNBOOK.md")).read_text()


def test_a_follow_up_starts_from_the_earlier_assessment(user, server):
    user.connect(server.conninfo(), "Test")
    user.shortcut("Rename the server…")
    user.type("Its name", "Shop")
    user.press("Rename")
    user.shortcut("Follow up")
    user.until(lambda: user.screen.title == "Connect" and user.find(QLineEdit, "Port").text() == str(server.port))
    user.type("Password", PASSWORD)
    user.press_primary("Connect")
    user.until(lambda: user.session.live_server)

    assert user.assessment.name == "Shop"
    user.go("Compare")
    user.sees("Still open: ")
