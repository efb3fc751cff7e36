"""An assessment for a terminal, in the order of the report's brief."""

from collections.abc import Iterator

from pgcaliper.cli.text_output import delivery_lines, heading_line, indented, section
from pgcaliper.export.answers import answers, time_gain
from pgcaliper.export.brief.summary import answer_row, conclusion, other_findings
from pgcaliper.export.headroom import headroom_sentence
from pgcaliper.export.summary import summarise
from pgcaliper.export.trends import trend_summary
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.plan import Plan

_MOST_HINTS = 4


def answer_lines(assessment: Assessment) -> Iterator[str]:
    """The verdict and the three answers."""
    summary, answered = summarise(assessment), answers(assessment)
    verdict = conclusion(summary, answered)
    yield heading_line(assessment)
    if assessment.since_baseline:
        yield from delivery_lines(assessment.since_baseline)
    yield ""
    yield indented(f"{verdict.headline}. {verdict.text}".strip(), 0)
    if verdict.action:
        yield indented(f"What to do: {verdict.action}", 0)
    yield ""
    for row in map(answer_row, answered):
        downtime = f" ({row.downtime.lower()})" if row.downtime not in ("", "None") else ""
        yield f"  {row.subject:<16}{_plain(row.headline)}{downtime}"
        yield indented(_plain(f"{row.gain}. {row.note}" if row.gain else row.note), 18)


def brief_lines(assessment: Assessment) -> Iterator[str]:
    summary, advice = summarise(assessment), assessment.advice
    yield from answer_lines(assessment)
    findings = other_findings(summary, answers(assessment))
    lines = ((f"  {each.severity.word:<9} {each.title}", indented(each.action, 12)) for each in findings)
    yield from section("Other findings to act on", (line for pair in lines for line in pair if line))
    yield from section("Plan", _plan(advice.plan if advice else Plan()))
    yield ""
    yield indented(f"Downtime: {summary.downtime}", 0)
    if advice and (headroom := headroom_sentence(advice.capacity, advice.planned_capacity)):
        yield indented(f"Headroom: {headroom}", 0)
    if trend := trend_summary(assessment):
        yield indented(f"Trend: {trend}", 0)
    if summary.unchecked:
        yield indented(f"Not checked: {' '.join(summary.unchecked)}", 0)
    yield from _for_the_operator(assessment)
    yield from ("", "--details adds every finding, its evidence and the reasons for the plan.")


def _plain(text: str) -> str:
    return text.replace("→", "->")


def _plan(plan: Plan) -> Iterator[str]:
    for number, stage in enumerate(plan.all_stages, 1):
        yield f"  {number}. {stage.title}"
        for change in stage.changes:
            yield f"     {change.label}: {change.current or 'not seen'} -> {change.proposed} ({change.disruption.word})"
            if gain := time_gain(change):
                yield indented(gain, 7)
        if plan.pooler and stage.name == "pooler":
            yield f"     PgBouncer: {_plain(plan.pooler.outline)}"
    yield from (indented(f"Warning: {warning}", 2) for warning in plan.warnings)


def _for_the_operator(assessment: Assessment) -> Iterator[str]:
    """What the client's report leaves out: how to get a firmer answer."""
    if from_text := assessment.facts.text("server.from_text"):
        from pgcaliper.workflows.importing import still_needed

        yield indented(f"Recognised in the text: {from_text}.", 0)
        yield from section("Still needed", (f"  {need}" for need in still_needed(assessment.facts)))
        return
    snapshot = assessment.snapshot
    hints = [snapshot.host_note] if snapshot and snapshot.host_access == "none" else []
    hints += assessment.observation.notes if assessment.observation else ()
    hints += [f"{probe.title} was left out: {probe.reason}" for probe in assessment.skipped_probes[:1]]
    of_findings = (each.for_operator for each in assessment.findings if not assessment.dismissed(each))
    hints += list(dict.fromkeys(filter(None, of_findings)))[:_MOST_HINTS]
    yield from section("For a firmer answer", (f"  - {indented(hint, 4).lstrip()}" for hint in hints if hint))
