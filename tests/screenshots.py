"""Remakes the guide's pictures and the sample report from a real run of the demo.

With a folder as its argument it pictures every screen there instead, in light and dark and at two sizes.
"""

import os
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QApplication

from pgcaliper.gui.application import prepare
from pgcaliper.gui.theme import theme
from tests.support.window import User, pause

DOCS = Path(__file__).parents[1] / "docs"
FOR_THE_GUIDE = {"connect", "inspect", "observe", "probe", "advice", "findings", "plan", "scenarios", "lab", "report"}


class Camera:
    def __init__(self, user, folder):
        self.user = user
        self.folder = folder

    def __call__(self, name):
        if not self.folder:
            if name in FOR_THE_GUIDE:
                self._save(DOCS / "images" / f"{name}.png")
            return
        for scheme in "dark", "light":
            theme.apply(scheme)
            for width, height in (1920, 1080), (1280, 720):
                self.user.window.resize(width, height)
                self._save(self.folder / f"{name}-{scheme}-{width}.png")

    def _save(self, path):
        pause(0.6)
        window, dialog = self.user.window, self.user.dialog
        picture = window.grab()
        if dialog:
            with QPainter(picture) as painter:
                painter.fillRect(window.rect(), QColor(0, 0, 0, 90))
                corner = window.rect().center() - QPoint(dialog.width() // 2, dialog.height() // 2)
                painter.drawPixmap(corner, dialog.grab())
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(str(path))


def before_any_server(user, shoot):
    user.settle()
    shoot("home")
    for title in "Checks", "Observe", "Probe", "Advice", "Lab", "Report", "Scenarios", "Compare":
        user.go(title)
        shoot(f"empty-{title.lower()}")
    user.shortcut("Describe a server")
    shoot("describe")
    user.go("Connect")
    shoot("connect")


def measure(user, shoot, seconds):
    user.go("Home")
    user.press("Demo")
    user.until(lambda: user.screen.title == "Observe")
    user.go("Checks")
    shoot("inspect")
    user.press_primary("Continue to observing")
    pause(seconds)
    shoot("observe")
    user.press_primary("Continue to the probes")
    user.press_primary("Run the probes…")
    user.until(lambda: user.dialog)
    shoot("consent")
    user.press("Run")
    user.until(lambda: len(user.assessment.probes) >= 3)
    shoot("probing")
    user.settle(300)
    shoot("probe")


def advise(user, shoot):
    user.press_primary("Continue to the advice")
    shoot("advice")
    for tab, name in ("Findings", "findings"), ("Plan", "plan"), ("Runbook", "runbook"):
        user.tab(tab)
        shoot(name)
    user.go("Scenarios")
    user.enter("Traffic", "3")
    shoot("scenarios")
    user.go("Lab")
    user.choose("Experiment", "Size of shared_buffers")
    today, planned = user.assessment.facts.setting("shared_buffers"), user.assessment.advice.plan.settings
    sizes = f"{today}, {planned['shared_buffers']}"
    for caption, value in ("Sizes, the baseline first", sizes), ("Rounds", "6"), ("Seconds per run", "2"):
        user.type(caption, value)
    user.press("Run the experiment…")
    user.until(lambda: user.dialog)
    if "interrupted run" in user.text():
        user.press("No")
    user.sees("Takes about")
    shoot("lab-consent")
    user.press("Run")
    user.settle(600)
    shoot("lab")


def report(user, shoot, destination):
    """The sample is the full report, which opens with the brief."""
    user.press_primary("Continue to the report")
    pause(1)
    user.settle()
    shoot("report")
    user.choose("Length", "Full report, with appendices")
    destination.unlink(missing_ok=True)
    with user.picking(destination):
        user.press_primary("Save the PDF…")
    user.sees("Wrote")
    user.press("Journal")
    shoot("journal")
    user.press("Journal")


def compare(user, shoot, baseline):
    user.save(baseline)
    user.go("Compare")
    with user.picking(baseline):
        user.press_primary("Compare this one with a baseline…")
    user.settle()
    shoot("compare")
    user.go("Home")
    shoot("home-recent")


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=home, XDG_STATE_HOME=home)
        prepare(QApplication([]))
        user = User()
        shoot = Camera(user, folder)
        try:
            before_any_server(user, shoot)
            measure(user, shoot, 20 if folder else 45)
            advise(user, shoot)
            report(user, shoot, (folder or DOCS) / "sample-report.pdf")
            user.go("Servers")
            shoot("servers")
            compare(user, shoot, (folder or Path(home)) / "demo.pgcal")
        finally:
            user.walk_away()


if __name__ == "__main__":
    main()
