"""The measurements that drive a window. Prints one as JSON."""

import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from pgcaliper.gui.application import prepare
from pgcaliper.model.observation import Sample
from tests.support.window import User, pause


class Heartbeat:
    """A timer that should fire every millisecond. The longest wait between two beats is the longest stall."""

    def __init__(self, user):
        self.stalls = []
        self._user = user
        self._last = time.perf_counter()
        self._timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start()

    def _beat(self):
        now = time.perf_counter()
        self.stalls.append((now - self._last, self._user.window.desk.page.name))
        self._last = now


def guided_flow(user, conninfo):
    heartbeat = Heartbeat(user)
    user.fill_in_connection(conninfo, "Test")
    started = time.perf_counter()
    # A person takes a moment over each step.
    for step in "Connect", "Continue to observing", "Continue to the probes", "Run the probes…":
        pause(2 if step == "Continue to the probes" else 0.5)
        user.press_primary(step)
    user.press("Run")
    user.settle()
    user.press_primary("Continue to the advice")
    for tab in "Findings", "Plan", "Runbook":
        pause(0.5)
        user.tab(tab)
    pause(0.5)
    user.press_primary("Continue to the report")
    pause(0.5)
    with tempfile.TemporaryDirectory() as folder, user.picking(Path(folder, "report.pdf")):
        user.press_primary("Save the PDF…")
        user.sees("Wrote")
    stall, where = max(heartbeat.stalls)
    return {"seconds": time.perf_counter() - started, "stall": stall, "where": f"on {where.title()}"}


def demo(user, folder):
    user.shortcut("Start the demo", menu="&Help")
    user.until(lambda: user.session.live_server, 300)
    return _to_a_follow_up(user, folder)


def first_verdict(user):
    started = time.perf_counter()
    user.press("Demo")
    user.until(lambda: user.assessment and user.assessment.profile and user.assessment.advice.diagnosis.found, 300)
    return {"seconds": time.perf_counter() - started, "verdict": user.assessment.findings[0].title}


def visit(user, folder, conninfo):
    user.connect(conninfo)
    return _to_a_follow_up(user, folder)


def _to_a_follow_up(user, folder):
    """From observing to a saved PDF and a saved follow-up, with edits while the forecast is being fitted.

    It waits on state rather than with `sees`, whose search of every label would count as the window's own work.
    """
    heartbeat = Heartbeat(user)
    user.go("Observe")
    while not (user.assessment.forecast and user.assessment.forecast.curve):
        user.session.update(lambda assessment: replace(assessment, notes=assessment.notes + "."))
        pause(3)
    for screen in "Advice", "Report":
        user.go(screen)
        pause(3)
    with user.picking(Path(folder, "report.pdf")):
        user.press_primary("Save the PDF…")
        user.until(Path(folder, "report.pdf").exists, 300)
    user.save(Path(folder, "before.pgcal"))
    user.go("Compare")
    with user.picking(Path(folder, "before.pgcal")):
        user.press_primary("Compare this one with a baseline…")
        user.until(lambda: user.assessment.since_baseline)
    pause(3)
    user.save(Path(folder, "after.pgcal"))
    stall, where = max(heartbeat.stalls)
    return {"stall": stall, "where": f"on {where.title()}"}


def day_of_samples(user, path):
    user.open(Path(path))
    user.go("Observe")
    pause(2)
    timeline, observation = user.screen.timeline, user.assessment.observation
    updates = []
    for second in range(1, 21):
        spent = time.thread_time()
        timeline.history.add(Sample(observation.times[-1] + second, dict.fromkeys(observation.series, 1.0)))
        timeline.redraw()
        pause(0.3)
        updates.append(time.thread_time() - spent)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"update": statistics.median(updates), "memory": int(peak[1]) * 1024}


if __name__ == "__main__":
    prepare(QApplication([]))
    visitor = User()
    measure = {each.__name__: each for each in (guided_flow, demo, first_verdict, visit, day_of_samples)}[sys.argv[1]]
    try:
        print(json.dumps(measure(visitor, *sys.argv[2:])))
    finally:
        visitor.walk_away()
