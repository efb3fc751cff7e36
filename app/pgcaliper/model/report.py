"""The choices that shape a report."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Paper = Literal["a4", "letter"]
DEFAULT_ACCENT = "#1F5FA8"


class Section(StrEnum):
    """In the order printed. A section with nothing to say is left out even when it is chosen."""

    SUMMARY = "summary"
    EVIDENCE = "evidence"
    PLAN = "plan"
    SCOPE = "scope"
    NOTES = "notes"
    BEFORE_AFTER = "before-after"
    FINDINGS = "findings"
    RUNBOOK = "runbook"
    MEASUREMENTS = "measurements"
    HEADROOM = "headroom"
    LAB = "lab"
    SERVER = "server"
    OTHER_CHECKS = "other-checks"
    SETTINGS = "settings"
    COMMANDS = "commands"
    SOURCES = "sources"

    @property
    def heading(self) -> str:
        return _HEADINGS[self]

    @property
    def is_appendix(self) -> bool:
        return self not in (Section.SUMMARY, Section.EVIDENCE, Section.PLAN, Section.SCOPE)


_HEADINGS = {
    Section.SUMMARY: "Summary",
    Section.PLAN: "Action plan",
    Section.EVIDENCE: "Evidence",
    Section.SCOPE: "Checks and scope",
    Section.NOTES: "Consultant's notes",
    Section.SERVER: "Server details",
    Section.FINDINGS: "Findings",
    Section.MEASUREMENTS: "Measurements",
    Section.HEADROOM: "Headroom and scenarios",
    Section.LAB: "Lab results",
    Section.BEFORE_AFTER: "Before and after",
    Section.RUNBOOK: "Runbook",
    Section.OTHER_CHECKS: "Other checks",
    Section.SETTINGS: "Settings",
    Section.COMMANDS: "Commands run",
    Section.SOURCES: "Sources",
}


class Branding(Struct, frozen=True, kw_only=True):
    logo: bytes = b""
    """A PNG, JPEG or SVG image. It is kept whole, so the file that it came from may move."""
    accent: str = DEFAULT_ACCENT
    author: str = ""
    firm: str = ""
    confidentiality: str = "Confidential"


class ReportOptions(Struct, frozen=True, kw_only=True):
    paper: Paper = "a4"
    sections: frozenset[Section] = frozenset(Section)
    redact: bool = False
    brief: bool = False
    """Leaves out the appendices."""
    branding: Branding = Branding()
