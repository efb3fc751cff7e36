"""A saved assessment is continued, or followed up."""

import gzip

from PySide6.QtWidgets import QLineEdit, QTabBar

from pgcaliper.export.redaction import redacted
from pgcaliper.gui.documents import suggested_path
from pgcaliper.model.findings import Decision
from pgcaliper.workflows.assessing import with_decision, with_entries, with_pin
from tests.support.postgres import PASSWORD
from tests.support.sshd import PASSPHRASE

DISMISSED = {"pooling": Decision("dismiss", "The contract forbids it")}


def decide_save_and_reopen(user, path):
    user.session.update(lambda each: with_decision(each, "pooling", DISMISSED["pooling"]))
    user.session.update(lambda each: with_entries(with_pin(each, "work_mem", "8MB"), {"constraints.no_restart": True}))
    user.save(path)
    user.shortcut("Close")
    user.until(lambda: not user.assessment)
    user.open(path)
    return user.assessment


def tabs(user):
    bar = user.find(QTabBar, "Server shown")
    return [bar.tabText(index) for index in range(bar.count())]


def test_reconnect_continues_the_assessment_through_the_same_tunnel(user, server, sshd, tmp_path):
    user.fill_in_connection(server.conninfo(), "Test")
    user.type("SSH destination", sshd.asks_passphrase)
    user.press("Tunnel the database through SSH")
    user.press_primary("Connect")
    user.enter("Answer", PASSPHRASE)
    user.until(lambda: user.session.live_server)
    earlier = decide_save_and_reopen(user, tmp_path / "a.pgcal")
    assert PASSWORD.encode() not in gzip.decompress((tmp_path / "a.pgcal").read_bytes())
    assert redacted(earlier).target is None

    user.press("Reconnect")
    assert user.find(QLineEdit, "Password").text() == ""
    user.type("Password", PASSWORD)
    user.press_primary("Reconnect")
    user.enter("Answer", PASSPHRASE)

    assert user.until(lambda: user.session.live_server).tunnelled
    later = user.assessment
    assert (later.created_at, later.decisions, later.environment) == (earlier.created_at, DISMISSED, "test")
    assert later.snapshot.taken_at > earlier.snapshot.taken_at
    assert user.session.path == tmp_path / "a.pgcal"
    user.go("Observe")
    user.until(lambda: user.session.worker.activity == "Observing")


def test_another_server_is_refused_and_changed_settings_lead_to_a_follow_up(user, server, start_server, tmp_path):
    own = start_server()
    user.connect(own.conninfo())
    user.shortcut("Rename the server…")
    user.enter("Its name", "Shop")
    earlier = decide_save_and_reopen(user, tmp_path / "a.pgcal")
    baseline_name = suggested_path(user.window.desk.workspace, ".pgcal")

    user.go("Connect")
    user.paste("Host", server.conninfo())
    user.press_primary("Reconnect")
    user.sees("This is not the server that was assessed")
    assert user.assessment is earlier
    assert not user.session.live_server

    own.sql("ALTER SYSTEM SET random_page_cost = 1.7")
    own.sql("SELECT pg_reload_conf()")
    user.paste("Host", own.conninfo())
    user.press_primary("Reconnect")
    user.sees("Changed: random_page_cost")
    user.press("Start a follow-up")
    user.sees("Follow up on the assessment of Shop")
    user.type("Password", PASSWORD)
    user.press_primary("Connect")
    user.until(lambda: user.session.live_server)

    later = user.assessment
    assert (later.decisions, later.pins) == (DISMISSED, {"work_mem": "8MB"})
    assert later.facts.flag("constraints.no_restart")
    assert user.window.desks[0].session.assessment is earlier
    user.until(lambda: tabs(user) == ["Before: Shop", "After: Shop"])
    own_name = suggested_path(user.window.desk.workspace, ".pgcal")
    assert own_name != baseline_name
    assert own_name.parent == tmp_path

    user.save(own_name)
    for _ in range(2):
        user.shortcut("Close")
        user.until(lambda: not user.assessment or user.assessment is earlier)
    with user.picking(tmp_path / "a.pgcal", own_name):
        user.shortcut("Open…")
    user.until(lambda: tabs(user) == ["Before: Shop", "After: Shop"])

    compared = user.assessment.since_baseline
    user.press("Reconnect")
    user.type("Password", PASSWORD)
    user.press_primary("Reconnect")
    user.until(lambda: user.session.live_server)
    assert user.assessment.since_baseline is not compared


def test_a_follow_up_ends_the_observation_of_its_baseline(user, server):
    user.connect(server.conninfo())
    user.go("Observe")
    baseline = user.session
    user.until(lambda: baseline.assessment.observation)

    user.press("Follow up")
    user.sees("Follow up on the assessment")

    assert not baseline.worker.busy
    assert user.window.desk.workspace.following.observation == baseline.assessment.observation


def test_a_live_password_follows_up_but_goes_to_no_other_address(user, server):
    user.connect(server.conninfo())
    user.shortcut("Follow up")
    assert user.find(QLineEdit, "Password").text() == PASSWORD
    user.type("Port", "1")
    assert user.find(QLineEdit, "Password").text() == ""

    user.press("Start a new assessment instead")
    assert user.find(QLineEdit, "Port").text() == ""
    assert tabs(user)[1] == "New server"
