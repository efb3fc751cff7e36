"""The report as Markdown, to paste into a firm's own template."""

import re
from collections.abc import Iterable, Sequence
from typing import assert_never

from pgcaliper.export import document
from pgcaliper.export.compose import Draft, ReportSubject
from pgcaliper.export.prose import printable, sentence
from pgcaliper.model.report import ReportOptions
from pgcaliper.model.runbook import Step

# An underscore inside a word starts no emphasis, so shared_buffers stays readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|$#~&]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_LINE_OPENER = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)](?= |$))")


def render_markdown(subject: ReportSubject, options: ReportOptions) -> str:
    report = Draft(subject, options).document()
    parts = [
        f"# {_text(report.title)}: {_text(report.subject)}",
        _bullets(f"**{each.label}:** {_value(each)}" for each in report.cover),
        _text(report.confidentiality),
    ]
    for chapter in (*report.brief, *report.appendices):
        label = f"{chapter.number}." if chapter.number.isdigit() else f"Appendix {chapter.number}:"
        parts += [f"## {label} {chapter.title}", *map(_block, chapter.blocks)]
    if report.appendices:
        parts += ["## How to read this report", _block(report.guide), _block(report.glossary)]
    parts.append(_text(report.colophon))
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: document.Block) -> str:
    match block:
        case document.Heading():
            tags = " · ".join(filter(None, (block.severity and f"**{block.severity.word}**", _text(block.note))))
            return f"### {_text(block.text)}\n\n{tags}".strip()
        case document.Paragraph():
            return f"{f'**{_text(block.lead)}** ' if block.lead else ''}{_lines(block.text)}".strip()
        case document.Bullets():
            return _bullets(map(_text, block.items))
        case document.Table():
            return (
                f"{f'**{_text(block.title)}**' if block.title else ''}\n\n{_table(block.columns, block.rows)}".strip()
            )
        case document.Details():
            return "\n\n".join(map(_detail, block.items))
        case document.Readings() | document.KeyFigures():
            return _bullets(f"{_text(each.label)}: {_value(each)}" for each in block.items)
        case document.Conclusion() | document.AnswerTable() | document.Actions() | document.Scorecard():
            return _verdicts(block)
        case document.CommandPair():
            return f"Apply:\n\n{_code(block.apply)}\n\nRoll back:\n\n{_code(block.roll_back)}"
        case document.AttachedFiles():
            return _text(block.text)
        case document.Steps():
            steps = (_step(number, step) for number, step in enumerate(block.steps, 1))
            return "\n\n".join((f"#### {block.label}", *steps))
        case document.Charts():
            return _text(block.summary)
        case _:
            assert_never(block)


def _verdicts(block: document.Conclusion | document.AnswerTable | document.Actions | document.Scorecard) -> str:
    match block:
        case document.Conclusion():
            action = f"**What to do:** {_text(block.action)}" if block.action else ""
            return f"**{_text(block.headline)}.** {_text(block.text)}\n\n{action}".strip()
        case document.AnswerTable():
            return _answers(block)
        case document.Actions():
            return "\n".join(
                f"{number}. **{_text(each.title)}** ({each.severity.word.lower()}). {_text(each.text)}".strip()
                for number, each in enumerate(block.items, 1)
            )
        case document.Scorecard():
            columns = document.Column("Check", 1), document.Column("Result", 1)
            return _table(columns, [(each.title, each.severity.word) for each in block.items])


def _answers(block: document.AnswerTable) -> str:
    columns = [document.Column(title, 1) for title in ("Subject", "Now → proposed", "Gain", "Downtime")]
    rows = (
        (each.subject, each.headline, f"{sentence(each.gain)} {each.note}", each.downtime or "–")
        for each in block.items
    )
    return _table(columns, rows)


def _text(text: str) -> str:
    """On one line, and inert."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
    return _LINE_OPENER.sub(r"\1\\\2", escaped)


def _lines(text: str) -> str:
    return "\\\n".join(_text(line) for line in text.splitlines() if line.strip())


def _value(reading: document.KeyFigure) -> str:
    return _text(f"{reading.value} ({reading.note})" if reading.note else reading.value)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _detail(detail: document.Detail) -> str:
    label = f"**{_text(detail.label)}.**"
    if detail.style in ("text", "key"):
        return f"{label} {_lines(' '.join(detail.lines))}"
    box = "[ ] " if detail.style == "checklist" else ""
    return f"{label}\n\n{_bullets(box + _text(line) for line in detail.lines)}"


def _table(columns: Sequence[document.Column], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        [_text(column.title) for column in columns],
        ["---:" if column.style == "number" else "---" for column in columns],
        *([_text(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _step(number: int, step: Step) -> str:
    # The code stays outside the list, since indenting it would break a here-document that is copied from the source.
    text = f"{number}. {_text(step.text)}"
    return f"{text}\n\n{_code(step)}" if step.code else text


def _code(step: Step) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", step.code))])
    return f"{fence}{step.language}\n{printable(step.code).rstrip()}\n{fence}"
