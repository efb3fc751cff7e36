"""The first page: what is wrong, what to change, what that gains and what it costs in downtime."""

from collections.abc import Iterator, Sequence

from pgcaliper.export import delivery
from pgcaliper.export.answers import Answer, answers
from pgcaliper.export.brief import MOST_CUTS
from pgcaliper.export.document import (
    Actions,
    AnswerRow,
    AnswerTable,
    Block,
    Charts,
    Conclusion,
    Heading,
    KeyFigure,
    KeyFigures,
    Outcome,
    Paragraph,
    details,
    paragraphs,
)
from pgcaliper.export.headroom import headroom_sentence
from pgcaliper.export.prose import opening, sentence, shown
from pgcaliper.export.sections.before_after import findings_since, what_was_delivered
from pgcaliper.export.summary import Summary, summarise
from pgcaliper.export.trends import trend_summary
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.charts import StackedBars
from pgcaliper.model.facts import Facts, Origin
from pgcaliper.model.findings import CheckCode, Finding, Severity
from pgcaliper.model.plan import Disruption
from pgcaliper.model.units import counted, human_number, human_size

REST_IN_FULL_REPORT = "Continued in the full report."
TITLE_LENGTH = 160
_TEXT_LENGTH = 480
_FEWEST_FIGURES, _MOST_FIGURES = 3, 5
# Each of these has one entry for each number of cuts.
_MOST_ACTIONS = (8, 8, 5, 5, 3, 1)
_ACTIONS_EXPLAINED = (8, 4, 2, 1, 0, 0)
_OWN_SUMMARY_LENGTH = (4000, 4000, 4000, 1600, 900, 400)

_GLOSSES: dict[str, str] = {
    CheckCode.SHARED_BUFFERS: "PostgreSQL's data cache",
    CheckCode.HUGE_PAGES: "Less memory overhead",
    CheckCode.POOLING: "Shared connections",
}
_DOWNTIME = {Disruption.RESTART: "Restart", Disruption.REBOOT: "Reboot"}


def summary(assessment: Assessment, cuts: int) -> Iterator[Block]:
    summed_up, answered, difference = summarise(assessment), answers(assessment), assessment.since_baseline
    if difference:
        yield from delivered(assessment, cuts)
        yield Heading("The server today", listed=False)
    yield conclusion(summed_up, answered)
    for figures in _workload_figures(assessment), _size_figures(assessment.facts):
        if not difference and cuts < 2 and len(figures) >= _FEWEST_FIGURES:
            yield KeyFigures(figures)
            break
    chart = summed_up.bottleneck.chart if summed_up.bottleneck else None
    if not difference and not cuts and isinstance(chart, StackedBars) and len(chart.bars) > 1:
        yield Charts((chart,))
    yield from own_summary("The consultant's summary", assessment.summary, cuts)
    if answered:
        yield Heading("Cache, huge pages and pooling", listed=False)
        yield AnswerTable(tuple(map(answer_row, answered)))
    findings = other_findings(summed_up, answered)
    yield from actions([Outcome(each.severity, each.title, each.action) for each in findings], cuts)
    advice = assessment.advice
    headroom = headroom_sentence(advice.capacity, advice.planned_capacity) if advice else ""
    yield details(("Downtime", summed_up.downtime), ("Headroom", headroom), ("Trend", trend_summary(assessment)))


def delivered(follow_up: Assessment, cuts: int) -> Iterator[Block]:
    if not (difference := follow_up.since_baseline):
        return
    verdict, *figures = what_was_delivered(difference)
    yield verdict
    yield Paragraph(delivery.what_changed(difference))
    if cuts < MOST_CUTS:
        yield from (block for block in figures if cuts < 3 or not isinstance(block, Charts))
        yield Paragraph(findings_since(difference))


def conclusion(summed_up: Summary, answered: Sequence[Answer]) -> Conclusion:
    lead, text, action = _lead(summed_up), summed_up.cause, ""
    if lead:
        # An action that only names a change which an answer shows would say it twice on one page.
        proposed = {each.finding.code for each in answered if each.proposed}
        remedies = {lead.code, *(summed_up.remedies if lead is summed_up.bottleneck else ())}
        action = "" if proposed & remedies and ". " not in lead.action else lead.action
        text += "" if lead is summed_up.bottleneck else f" {opening(lead.meaning, _TEXT_LENGTH // 2)}"
    elif summed_up.pressing:
        # Its title would otherwise be printed twice, unless an answer stands for it.
        first, *_ = summed_up.pressing
        text = text if any(each.proposed and each.finding is first for each in answered) else summed_up.tally
    text = f"{opening(text.strip(), _TEXT_LENGTH)} {summed_up.caveat}".strip()
    return Conclusion(summed_up.severity, summed_up.headline, text, opening(action, _TEXT_LENGTH))


def _lead(summed_up: Summary) -> Finding | None:
    """The finding that the conclusion is about."""
    critical = (each for each in summed_up.pressing if each.severity is Severity.CRITICAL)
    return summed_up.bottleneck or next(critical, None)


def own_summary(heading: str, text: str, cuts: int) -> Iterator[Block]:
    if text := text.strip():
        yield Heading(heading, listed=False)
        yield from paragraphs(printed := opening(text, _OWN_SUMMARY_LENGTH[cuts]))
        if printed != text:
            yield Paragraph(REST_IN_FULL_REPORT, quiet=True)


def answer_row(answer: Answer) -> AnswerRow:
    finding = answer.finding
    row = {"subject": answer.subject, "about": _GLOSSES[finding.code], "headline": answer.headline}
    if not answer.proposed:
        headline = "Not checked" if finding.severity is Severity.UNKNOWN else answer.headline
        note = "See the findings below." if answer.gain else sentence(finding.title)
        return AnswerRow(**row | {"headline": headline}, changes=False, note=note)
    # The proposal and the gain of a pooler do not show what is wrong today.
    why = sentence(finding.title) if finding.code == CheckCode.POOLING else ""
    downtime = _DOWNTIME.get(answer.downtime or Disruption.NONE, "None")
    return AnswerRow(**row, changes=True, gain=answer.gain, note=f"{why} {answer.note}".strip(), downtime=downtime)


def other_findings(summed_up: Summary, answered: Sequence[Answer]) -> list[Finding]:
    """Those that call for an action which neither the conclusion nor an answer gives."""
    settled = {each.finding.code for each in answered if each.proposed}
    return [each for each in summed_up.pressing if each is not _lead(summed_up) and each.code not in settled]


def actions(findings: Sequence[Outcome], cuts: int) -> Iterator[Block]:
    if not findings:
        return
    yield Heading("Other findings to act on", listed=False)
    listed = findings[: _MOST_ACTIONS[cuts]]
    yield Actions(
        tuple(
            Outcome(
                each.severity,
                opening(each.title, TITLE_LENGTH),
                opening(each.text, _TEXT_LENGTH) if place < _ACTIONS_EXPLAINED[cuts] else "",
            )
            for place, each in enumerate(listed)
        )
    )
    if rest := len(findings) - len(listed):
        yield Paragraph(f"The full report has {counted(rest, 'more finding')} to act on.", quiet=True)


def _workload_figures(assessment: Assessment) -> tuple[KeyFigure, ...]:
    facts, profile = Facts(assessment.observed), assessment.profile
    numbers = {
        "TPS": facts.number("workload.transactions_per_second"),
        "Active sessions": profile.active_sessions if profile else None,
    }
    keys = {
        "Average latency": "workload.transaction_time",
        "Hit ratio": "workload.hit_ratio",
        "Host CPU busy": "workload.cpu_busy",
    }
    return (
        *(
            KeyFigure(label, human_number(round(value, 1 if value >= 1 else 2)))
            for label, value in numbers.items()
            if value is not None
        ),
        *(KeyFigure(label, shown(facts, key)) for label, key in keys.items() if facts.known(key)),
    )


def _size_figures(facts: Facts) -> tuple[KeyFigure, ...]:
    memory, limit = facts.number("host.memory.total"), facts.number("host.memory.limit")
    limited = limit is not None and (memory is None or limit < memory)
    labels = {
        "host.memory.limit" if limited else "host.memory.total": "Memory limit" if limited else "Memory",
        "host.cpu.count": "CPUs",
        "server.data_size": "Data",
        "settings.shared_buffers": "shared_buffers",
        "server.connections.total": "Connections",
        "server.page_tables": "Page tables",
    }
    buffers = facts.setting_size("shared_buffers")
    return tuple(
        KeyFigure(
            label,
            human_size(buffers) if buffers and label == "shared_buffers" else shown(facts, key),
            "assumed" if facts[key].origin is Origin.ASSUMED else "",
        )
        for key, label in labels.items()
        if facts.known(key)
    )[:_MOST_FIGURES]
