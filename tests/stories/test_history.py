"""History from Prometheus and sar, in the window."""

import keyring
from PySide6.QtWidgets import QComboBox, QLineEdit

from pgcaliper.model.units import GB
from pgcaliper.system import KEYRING
from pgcaliper.workflows import assessing
from tests.support.prometheus import guarding, scripted
from tests.support.sar import sar_day


def test_from_home_to_a_server_its_whole_period_and_its_trends(user, site, monkeypatch):
    kept = {}
    monkeypatch.setattr(keyring, "set_password", lambda _, account, secret: kept.update({account: secret}))
    with scripted(guarding(site.url, "Bearer t0ken")) as (url, _):
        user.press("History")
        user.enter("Prometheus URL", url)
        user.sees("wants a login")
        user.type("Password or token", "t0ken")
        user.press(f"Keep the password or token in the {KEYRING}")
        user.press_primary("Find the servers")
        user.press_primary("Read the history")
        user.sees("Prometheus has 5 PostgreSQL servers.")
        user.choose("PostgreSQL server", "instance=db1")
        assert user.find(QComboBox, "Its host").currentText() == "instance=db1:9100"
        assert user.find(QComboBox, "Its pooler").currentText() == "None"
        user.press_primary("Read the history")
        user.sees("Observed for 9 days.")
    assert list(kept.values()) == ["t0ken"]
    assert "t0ken" not in repr(user.session.current().history) + repr(user.session.current().journal)

    start = user.assessment.time_range.start - 10 * 3600
    user.screen.timeline.selected.emit(start, start + 3600)
    user.sees("your time range")
    assert user.assessment.facts.number("workload.transactions_per_second") < 300
    user.tab("Trends")
    user.sees("No limit is dated")
    user.press("Back to the peak period")
    user.sees("At that pace, with today's settings, the first limit is")

    user.shortcut("Follow up")
    user.sees("The history since then is compared with it.")
    assert user.find(QLineEdit, "Prometheus URL").text() == url


def test_beside_a_connection_with_the_change_that_it_holds(user, site, server, monkeypatch):
    user.fill_in_connection(server.conninfo())
    user.type("Prometheus URL", site.url)
    user.press_primary("Connect")
    user.choose("PostgreSQL server", "instance=tuned")
    user.press_primary("Read the history")
    user.sees("The history is of another server than the one inspected")
    assert not user.assessment.history
    # The written samples are of no real server, so the rest needs the refusal out of the way.
    monkeypatch.setattr(assessing, "require_own_history", lambda assessment: assessment)
    user.press_primary("Read the history")
    user.sees("Check that both are of the same server.")
    assert user.session.live_server
    assert user.assessment.observation.source == "Prometheus"
    assert {entry.channel for entry in user.session.current().journal} >= {"sql", "http"}
    user.sees("Observed for 6 hours.")
    user.press("Observe live instead…")
    user.press("Observe")
    user.until(lambda: not user.assessment.observation.source)
    assert user.screen.timeline.history.span[0] > site.event


def test_a_change_in_the_history_is_offered_for_comparison(user, site):
    user.press("History")
    user.enter("Prometheus URL", site.url)
    user.choose("PostgreSQL server", "instance=tuned")
    user.choose("Its pooler", "None")
    user.press_primary("Read the history")
    user.sees("shared_buffers changed from 1GB to 8GB.")
    user.press("Compare before and after")
    user.until(lambda: user.screen.title == "Compare" and user.assessment.since_baseline)
    assert user.session.baseline.facts.setting_size("shared_buffers") == GB


def test_sessions_are_drawn_without_wait_events(user, site):
    user.press("History")
    user.enter("Prometheus URL", site.url)
    user.choose("PostgreSQL server", "pod=orders-2")
    user.press_primary("Read the history")
    user.sees("Observed for")
    user.until(lambda: 0 in user.screen.timeline.strips)
    curves = user.screen.timeline.strips[0]._curves
    user.until(lambda: any(each.yData is not None and each.yData.any() for each in curves.values()))


def test_the_text_of_sar_is_imported(user, tmp_path):
    (path := tmp_path / "sar02").write_text(sar_day("2026-03-02", lambda hour: 60 if 10 < hour < 17 else 3))
    with user.picking(path):
        user.press("Import capture")
    user.sees("Observed for 24 hours.")
