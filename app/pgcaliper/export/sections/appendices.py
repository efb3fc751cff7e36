"""The record behind the report: the consultant's notes, the other checks, the settings and the sources."""

from collections.abc import Iterable, Iterator, Sequence

from pgcaliper.export.document import Block, Column, Heading, Paragraph, Table, paragraphs
from pgcaliper.export.prose import capitalised, sentence
from pgcaliper.export.sections.findings import reported
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.findings import Finding, Severity

_UNCHANGED_SOURCES = {"default", "override", "client", "session"}


def notes(assessment: Assessment) -> Iterator[Block]:
    for heading, text in ("Summary", assessment.summary), ("Notes", assessment.notes):
        yield Heading(heading, listed=False)
        yield from paragraphs(text)


def other_checks(assessment: Assessment) -> Iterator[Block]:
    written = reported(assessment)
    rest = [finding for finding in assessment.findings if finding not in written]
    dismissed = [finding for finding in rest if assessment.dismissed(finding)]

    def having(severity: Severity) -> list[Finding]:
        return [finding for finding in rest if finding.severity is severity and finding not in dismissed]

    unknown = having(Severity.UNKNOWN)
    reasons = [each.seen for each in unknown]
    blind = _grouped(
        (_topic(each), reason if reason and reasons.count(reason) > 1 else _joined(each.title, reason))
        for each, reason in zip(unknown, reasons, strict=True)
    )
    yield from _checks("Could not be checked", "What is missing", blind)
    yield from _checks(
        "Dismissed by the consultant",
        "Finding, and the reason for dismissing it",
        [(_topic(each), _dismissal(each, assessment.decisions[each.code].reason)) for each in dismissed],
    )
    yield from _checks(
        "Passed", "Result", [(_topic(each), _joined(each.title, each.seen)) for each in having(Severity.OK)]
    )
    skipped = [(_topic(each), each.title.removeprefix(f"{each.topic}: ")) for each in having(Severity.NOT_APPLICABLE)]
    skipped += [(f"{probe.title} probe", probe.reason) for probe in assessment.skipped_probes]
    yield from _checks("Skipped", "Why", _grouped((name, capitalised(sentence(why))) for name, why in skipped))


def settings(assessment: Assessment) -> Iterator[Block]:
    facts = assessment.facts
    rows = tuple(
        (name, str(fact.value) or "(empty)", set_by)
        for name, fact in sorted(facts.under("settings").items(), key=lambda item: item[0].lower())
        if fact.value is not None and (set_by := _set_by(facts, name))
    )
    if rows:
        columns = Column("Setting", 37, "name"), Column("Value", 40), Column("Set by", 23)
        opening = "Of the settings that bear on this report, these are set explicitly"
        if len({set_by for *_, set_by in rows}) == 1:
            yield Paragraph(f"{opening} ({rows[0][2]}).", introduces=True)
            yield Table(columns[:2], tuple(row[:2] for row in rows))
        else:
            yield Paragraph(f"{opening}.", introduces=True)
            yield Table(columns, rows)


def sources(assessment: Assessment) -> Iterator[Block]:
    cited: dict[str, list[str]] = {}
    for finding in reported(assessment):
        for source in finding.sources:
            cited.setdefault(source, []).append(_topic(finding))
    if cited:
        rows = tuple((source, "; ".join(topics)) for source, topics in cited.items())
        yield Table((Column("Source", 72), Column("Cited for", 28)), rows)


def _checks(heading: str, column: str, rows: Sequence[tuple[str, str]]) -> Iterator[Block]:
    if rows:
        yield Heading(heading, listed=False)
        yield Table((Column("Check", 27, "name"), Column(column, 73)), tuple(rows))


def _grouped(rows: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """One row for all the checks that share a reason."""
    names: dict[str, list[str]] = {}
    for name, reason in rows:
        names.setdefault(reason, []).append(name)
    return [("; ".join(each), reason) for reason, each in names.items()]


def _topic(finding: Finding) -> str:
    return finding.topic or finding.title


def _joined(*texts: str) -> str:
    return " ".join(sentence(text) for text in texts if text)


def _dismissal(finding: Finding, reason: str) -> str:
    return f"{finding.severity.word}: {sentence(finding.title)}\nReason: {sentence(reason or 'none was given')}"


def _set_by(facts: Facts, name: str) -> str:
    """Empty for a setting that is not worth listing."""
    if facts[f"settings.{name}"].origin is Origin.ENTERED:
        return "entered by hand"
    detail = facts.setting_details.get(name)
    if not detail or (detail.source in _UNCHANGED_SOURCES and not detail.pending_restart):
        return ""
    source = "ALTER SYSTEM" if (detail.source_file or "").endswith("postgresql.auto.conf") else detail.source
    return f"{source}; a new value awaits a restart" if detail.pending_restart else source
