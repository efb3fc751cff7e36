"""A report as structure and plain text, which the PDF and Markdown each lay out in their own way."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from pgcaliper.model.charts import Chart
from pgcaliper.model.findings import Severity
from pgcaliper.model.runbook import Step


class _Block(Struct, frozen=True, tag=True):
    pass


class Heading(_Block, frozen=True):
    text: str
    severity: Severity | None = None
    note: str = ""
    listed: bool = True
    """Whether the contents page names it."""


class Paragraph(_Block, frozen=True):
    text: str
    lead: str = ""
    """A few words in bold before the text."""
    quiet: bool = False
    introduces: bool = False
    """Stays on the same page as what follows."""


class Bullets(_Block, frozen=True):
    items: tuple[str, ...]


class Column(Struct, frozen=True):
    title: str
    width: float
    """Relative to the other columns."""
    style: Literal["text", "name", "number", "code"] = "text"


class Table(_Block, frozen=True):
    columns: tuple[Column, ...]
    rows: tuple[tuple[str, ...], ...]
    totals: int = 0
    """How many of the last rows sum up the others."""
    to_fill_in: bool = False
    """Leaves room for handwriting."""
    title: str = ""


class Detail(Struct, frozen=True):
    label: str
    lines: tuple[str, ...]
    style: Literal["text", "key", "working", "checklist"] = "text"


class Details(_Block, frozen=True):
    """Labelled passages, such as the parts of a finding."""

    items: tuple[Detail, ...]


class KeyFigure(Struct, frozen=True):
    label: str
    value: str
    note: str = ""


class Readings(_Block, frozen=True):
    """Many short values, packed closely."""

    items: tuple[KeyFigure, ...]


class KeyFigures(_Block, frozen=True):
    items: tuple[KeyFigure, ...]


class Conclusion(_Block, frozen=True):
    severity: Severity
    headline: str
    text: str
    action: str = ""


class AnswerRow(Struct, frozen=True, kw_only=True):
    subject: str
    about: str
    """What the subject is, for a reader who is no DBA."""
    headline: str
    """Such as `2 GB → 12 GB`, or `No change needed`."""
    changes: bool
    gain: str = ""
    note: str = ""
    downtime: str = ""


class AnswerTable(_Block, frozen=True):
    items: tuple[AnswerRow, ...]


class Outcome(Struct, frozen=True):
    severity: Severity
    title: str
    text: str = ""


class Actions(_Block, frozen=True):
    items: tuple[Outcome, ...]


class Scorecard(_Block, frozen=True):
    items: tuple[Outcome, ...]


class Steps(_Block, frozen=True):
    label: str
    steps: tuple[Step, ...]


class CommandPair(_Block, frozen=True):
    """The code of a change, and of its way back."""

    apply: Step
    roll_back: Step


class AttachedFiles(_Block, frozen=True):
    """A remark, and the names of the plan's files that it concerns. Only a PDF has them attached."""

    text: str
    names: tuple[str, ...]


class Charts(_Block, frozen=True):
    """Markdown leaves these out, so their summary, or the text or a table beside them, must carry the point."""

    charts: tuple[Chart, ...]
    caption: str = ""
    """How to read them."""
    summary: str = ""
    """What they show. It is printed before the caption."""


Block = (
    Heading
    | Paragraph
    | Bullets
    | Table
    | Details
    | Readings
    | KeyFigures
    | Conclusion
    | Actions
    | Scorecard
    | AnswerTable
    | Steps
    | CommandPair
    | AttachedFiles
    | Charts
)


class Chapter(Struct, frozen=True):
    number: str
    """A digit, or a letter for an appendix."""
    title: str
    blocks: tuple[Block, ...]


class Attachment(Struct, frozen=True):
    name: str
    text: str


class Document(Struct, frozen=True, kw_only=True):
    title: str
    subject: str
    """The client, or else the server."""
    server: str
    dated: datetime
    cover: tuple[KeyFigure, ...]
    author: str
    firm: str
    confidentiality: str
    guide: Details
    """How to read the report."""
    glossary: Details
    brief: tuple[Chapter, ...]
    appendices: tuple[Chapter, ...]
    attachments: tuple[Attachment, ...]
    colophon: str


def details(*items: tuple[str, str]) -> Details:
    """From labels and texts, leaving out those with no text."""
    return Details(tuple(Detail(label, (text,)) for label, text in items if text))


def paragraphs(text: str) -> list[Paragraph]:
    """From what somebody typed, with blank lines between."""
    return [Paragraph(part.strip()) for part in text.split("\n\n") if part.strip()]
