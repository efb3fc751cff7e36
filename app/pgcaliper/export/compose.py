"""Puts a report together: the brief, and after it the appendices."""

import string
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from pgcaliper.export import attachments
from pgcaliper.export.brief import MOST_CUTS, evidence, servers, summary
from pgcaliper.export.brief import plan as brief_plan
from pgcaliper.export.brief import scope as brief_scope
from pgcaliper.export.document import Attachment, Block, Chapter, Details, Document, KeyFigure, details
from pgcaliper.export.prose import day, day_and_time
from pgcaliper.export.redaction import redacted, redacted_fleet, redacted_text
from pgcaliper.export.repeats import Printed
from pgcaliper.export.sections import (
    appendices,
    before_after,
    commands,
    findings,
    fleet,
    headroom,
    lab,
    measurements,
    plan,
    server,
)
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.findings import Severity
from pgcaliper.model.fleet import Fleet
from pgcaliper.model.report import ReportOptions, Section
from pgcaliper.model.units import counted, listed

ReportSubject = Assessment | Fleet

_BRIEF: dict[Section, Callable[[Assessment, int], Iterable[Block]]] = {
    Section.SUMMARY: summary.summary,
    Section.EVIDENCE: evidence.evidence,
    Section.PLAN: brief_plan.plan,
    Section.SCOPE: brief_scope.scope,
}
_FLEET_BRIEF: dict[Section, Callable[[Fleet, int], Iterable[Block]]] = {
    Section.SUMMARY: servers.summary,
    Section.EVIDENCE: servers.evidence,
    Section.PLAN: brief_plan.plan,
    Section.SCOPE: servers.scope,
}
_APPENDICES: dict[Section, Callable[[Assessment], Iterable[Block]]] = {
    Section.NOTES: appendices.notes,
    Section.BEFORE_AFTER: before_after.before_and_after,
    Section.FINDINGS: findings.findings,
    Section.RUNBOOK: plan.runbook,
    Section.MEASUREMENTS: measurements.measurements,
    Section.HEADROOM: headroom.headroom_and_scenarios,
    Section.LAB: lab.lab_results,
    Section.SERVER: server.server,
    Section.OTHER_CHECKS: appendices.other_checks,
    Section.SETTINGS: appendices.settings,
    Section.COMMANDS: commands.commands,
    Section.SOURCES: appendices.sources,
}
_FLEET_APPENDICES: dict[Section, Callable[[Fleet], Iterable[Block]]] = {
    Section.NOTES: fleet.notes,
    Section.BEFORE_AFTER: partial(fleet.for_each, before_after.before_and_after),
    Section.FINDINGS: fleet.findings,
    Section.RUNBOOK: plan.runbook,
    Section.HEADROOM: partial(fleet.for_each, headroom.headroom_and_scenarios),
    Section.LAB: partial(fleet.for_each, lab.lab_results),
    Section.SERVER: fleet.servers,
}

_NAMED_ON_THE_COVER = 6
_GLOSSARY = details(
    ("Database time", "The time that sessions spend in statements, working or waiting."),
    ("shared_buffers", "PostgreSQL's own cache of the data. Changing its size takes a restart."),
    ("Backend", "The process that PostgreSQL starts for each connection, busy or not."),
    ("Page tables", "The map of memory that the kernel keeps for each backend. Together they can outgrow the cache."),
    ("Huge pages", "Memory set aside in large pieces, which makes those maps several hundred times smaller."),
    ("Pooler", "A program, such as PgBouncer, that lets many clients share a few backends."),
    ("Mitigations", "The kernel's defences against flaws in CPUs. One, PTI, is cheap only on a CPU with PCID."),
)


class Draft:
    """A report whose brief can still be shortened. If it is redacted, all of it comes from the redacted copy."""

    def __init__(self, subject: ReportSubject, options: ReportOptions) -> None:
        self._options = options
        self._subject, self._confidentiality = _as_shared(subject, options)
        is_fleet = isinstance(subject, Fleet)
        self._brief_writers: Mapping[Section, Callable[[Any, int], Iterable[Block]]] = (
            _FLEET_BRIEF if is_fleet else _BRIEF
        )
        self._appendix_writers: Mapping[Section, Callable[[Any], Iterable[Block]]] = (
            _FLEET_APPENDICES if is_fleet else _APPENDICES
        )
        self._cuts = dict.fromkeys(self._brief_writers, 0)
        self._brief = {
            section: blocks
            for section in self._cuts
            if section in options.sections and (blocks := self._write(section))
        }

    def shorten(self, chapter: int) -> bool:
        """Cuts that chapter of the brief, counted from 0. False if nothing more can go."""
        section = list(self._brief)[chapter]
        while self._cuts[section] < MOST_CUTS:
            self._cuts[section] += 1
            if (blocks := self._write(section)) and blocks != self._brief[section]:
                self._brief[section] = blocks
                return True
        return False

    def document(self, *, complete: bool = True) -> Document:
        """Unless it is `complete`, it has only the brief's pages."""
        subject, branding, chosen = self._subject, self._options.branding, self._options.sections
        servers = subject.servers if isinstance(subject, Fleet) else (subject,)
        newest = max(servers, key=lambda each: each.created_at.timestamp())
        name = counted(len(servers), "server") if isinstance(subject, Fleet) else subject.server_name
        cover = (
            *_identity(subject),
            KeyFigure("Assessed", day(newest.created_at)),
            KeyFigure("Follow-up to", day_and_time(newest.since_baseline.before_at) if newest.since_baseline else ""),
            KeyFigure("Prepared by", ", ".join(filter(None, (branding.author, branding.firm)))),
        )
        has_appendices = complete and not self._options.brief
        has_plan = Section.PLAN in chosen or (has_appendices and Section.RUNBOOK in chosen)
        files = attachments.attachments(subject) if complete and has_plan else {}
        return Document(
            title="PostgreSQL tuning assessment",
            subject=listed(list(dict.fromkeys(each.client for each in servers if each.client))) or name,
            server=name,
            dated=newest.created_at,
            cover=tuple(entry for entry in cover if entry.value),
            author=branding.author,
            firm=branding.firm,
            confidentiality=self._confidentiality,
            guide=_guide(),
            glossary=_GLOSSARY,
            brief=tuple(
                Chapter(str(number), section.heading, blocks)
                for number, (section, blocks) in enumerate(self._brief.items(), 1)
            ),
            appendices=self._appendices() if has_appendices else (),
            attachments=tuple(Attachment(name, text) for name, text in files.items()),
            colophon=_colophon(newest),
        )

    def _write(self, section: Section) -> tuple[Block, ...]:
        return tuple(self._brief_writers[section](self._subject, self._cuts[section]))

    def _appendices(self) -> tuple[Chapter, ...]:
        printed = Printed(block for blocks in self._brief.values() for block in blocks)
        letters = iter(string.ascii_uppercase)
        return tuple(
            Chapter(next(letters), section.heading, tuple(blocks))
            for section, write in self._appendix_writers.items()
            if section in self._options.sections and (blocks := printed.left_of(write(self._subject)))
        )


def _as_shared(subject: ReportSubject, options: ReportOptions) -> tuple[ReportSubject, str]:
    """The subject and the confidentiality line."""
    confidentiality = options.branding.confidentiality
    if not options.redact:
        return subject, confidentiality
    if isinstance(subject, Fleet):
        return redacted_fleet(subject, confidentiality)
    return redacted(subject, keep_own_words=True), redacted_text(subject, confidentiality)


def _identity(subject: ReportSubject) -> tuple[KeyFigure, ...]:
    if isinstance(subject, Fleet):
        count = len(subject.servers)
        return (KeyFigure("Servers", listed(subject.names) if count <= _NAMED_ON_THE_COVER else f"{count:,}"),)
    name, identity, version = subject.server_name, subject.identity, subject.facts.text("server.version")
    return (
        KeyFigure("Server", name, "" if identity.address == name else identity.address),
        KeyFigure("Cluster", "" if identity.cluster == name else identity.cluster),
        KeyFigure("Database", identity.database),
        KeyFigure("Version", f"PostgreSQL {version}" if version else ""),
        KeyFigure("Environment", subject.environment.title()),
    )


def _guide() -> Details:
    return details(
        (Severity.CRITICAL.word, "An outage is happening, or is likely."),
        (Severity.WARNING.word, "A change is worth what it costs."),
        (Severity.INFO.word, "Worth knowing; nothing has to be done."),
        (Severity.UNKNOWN.word, "The check could not be made. It does not count as a pass."),
        ("Sizes", "Units are binary, as in PostgreSQL: 1 GB is 1,024 MB."),
    )


def _colophon(assessment: Assessment) -> str:
    advice = assessment.advice
    rules = (
        f"; advice given on {day(advice.given_at)} with version {advice.rules_version} of its rules" if advice else ""
    )
    pseudonyms = " Hosts, addresses, databases and roles go by pseudonyms. Put the real names into a command to run it."
    return f"Assessed with pgcaliper {assessment.tool_version}{rules}.{pseudonyms if assessment.redacted else ''}"
