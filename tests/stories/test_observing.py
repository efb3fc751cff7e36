"""What was observed and what is inspected come together in the advice."""

import math

from msgspec.structs import replace
from PySide6.QtWidgets import QApplication

from pgcaliper.workflows.assessing import with_current_advice, with_pin
from tests.support.recorded import recorded_assessment
from tests.support.visit import idle_sessions
from tests.support.window import pause


def test_inspecting_again_is_not_overridden_by_an_older_quiet_observation(user, start_server):
    server = start_server(settings={"max_connections": "100"})
    user.connect(server.conninfo())
    user.go("Observe")
    user.until(lambda: user.screen.timeline.history.span)
    user.go("Checks")
    user.until(lambda: user.assessment.observation)

    with idle_sessions(server, 92):
        user.press("Inspect again")
        user.settle()

    assert user.assessment.observation
    assert user.assessment.facts.number("server.connections.total") == 92
    assert next(each for each in user.assessment.findings if each.code == "pooling").severity.needs_action


def test_arriving_at_advise_takes_in_the_samples_so_far(user, server, monkeypatch):
    # Otherwise the observer hands over its samples by itself after a few seconds.
    monkeypatch.setattr("pgcaliper.measure.observe.observer.FEWEST_BETWEEN_REPORTS", math.inf)
    user.connect(server.conninfo())
    user.go("Observe")
    user.until(lambda: user.screen.timeline.history.span)
    assert user.assessment.observation is None

    user.go("Advice")

    assert user.until(lambda: user.assessment.observation).times
    assert user.session.worker.busy
    user.session.update(lambda assessment: with_pin(assessment, "work_mem", "9MB"))
    assert user.assessment.advice.plan.settings
    assert "Apply to the demo" not in user.text()


def test_pg_buffercache_is_noticed_when_it_is_installed_during_the_observation(user, start_server, monkeypatch):
    monkeypatch.setattr("pgcaliper.measure.observe.cache_reader.RECHECK_INTERVAL", 0)
    monkeypatch.setattr("pgcaliper.measure.observe.observer.FEWEST_BETWEEN_REPORTS", 1)
    server = start_server()
    user.connect(server.conninfo())
    user.go("Observe")
    user.tab("Forecast")
    user.press("Copy SQL")
    user.sees("Copied to the clipboard.")
    user.sees("Means over")

    server.sql(QApplication.clipboard().text())

    user.until(lambda: user.assessment.observation.pages.samples)
    assert user.assessment.facts.flag("server.buffercache")
    user.until(lambda: "CREATE EXTENSION" not in user.text())


def test_the_window_keeps_its_size_when_the_forecast_appears(user):
    with_forecast = recorded_assessment("demo-before")
    user.session.begin(with_current_advice(replace(with_forecast, forecast=None)))
    user.go("Observe")
    size = user.window.size()
    user.tab("Forecast")
    user.sees("No forecast for shared_buffers yet")
    user.session.update(lambda _: with_forecast)
    user.until(lambda: "No forecast for shared_buffers yet" not in user.text())
    pause(0.1)
    assert user.window.size() == size
