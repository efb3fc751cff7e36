"""The screens, and how each is loaded without holding up the window."""

from importlib import import_module
from typing import NamedTuple

from pgcaliper.gui.screens.screen import Screen


class Entry(NamedTuple):
    title: str
    icon: str
    module: str
    screen: str
    manual: str
    """Its page of the manual."""

    def load(self) -> type[Screen]:
        """Slow the first time, so call it off the GUI thread."""
        screen: type[Screen] = getattr(import_module(f"pgcaliper.gui.screens.{self.module}"), self.screen)
        return screen


SCREENS = {
    "home": Entry("Home", "house", "home", "HomeScreen", "guide.md"),
    "connect": Entry("Connect", "database", "connect", "ConnectScreen", "guide.md#connect"),
    "inspect": Entry("Checks", "magnifying-glass", "checks.screen", "ChecksScreen", "guide.md#checks"),
    "history": Entry("History", "clock-counter-clockwise", "history", "HistoryScreen", "history.md"),
    "describe": Entry("Describe", "note-pencil", "describe", "DescribeScreen", "describe.md"),
    "observe": Entry("Observe", "activity", "observe", "ObserveScreen", "guide.md#observe"),
    "probe": Entry("Probe", "gauge", "probe", "ProbeScreen", "guide.md#probe"),
    "advise": Entry("Advice", "lightbulb", "advise.screen", "AdviseScreen", "guide.md#advice"),
    "lab": Entry("Lab", "flask", "lab", "LabScreen", "guide.md#lab"),
    "report": Entry("Report", "file-text", "report", "ReportScreen", "guide.md#report"),
    "scenarios": Entry("Scenarios", "trend-up", "scenarios.screen", "ScenariosScreen", "guide.md#scenarios"),
    "compare": Entry("Compare", "scales", "compare", "CompareScreen", "follow-up.md"),
    "servers": Entry("Servers", "tree-structure", "servers", "ServersScreen", "clusters.md"),
}
STEPS = ("connect", "inspect", "observe", "probe", "advise", "report")
TOOLS = ("lab", "scenarios", "compare", "servers")
