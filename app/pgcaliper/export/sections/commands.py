"""The journal, shortened to what a reader wants to know: what was read, and what was run."""

import re
from collections import Counter
from collections.abc import Iterator

from pgcaliper.export.document import Block, Column, Paragraph, Table
from pgcaliper.model.assessment import Assessment, JournalEntry
from pgcaliper.model.units import counted, listed

_LINE_LENGTH = 100
_CATALOG_NAME = re.compile(r"\bpg_(?!catalog\b)[a-z_]+|\b(?:current_setting|set_config)\b")
# What differs between runs of one command, and says nothing about what it did.
_INCIDENTAL = (
    (re.compile(r"""^'?[^\s']*[/\\]"""), ""),
    (re.compile(r" --log-prefix=\S+"), ""),
    (re.compile(r"(?<= -f )\S*[/\\]"), ""),
    (re.compile(r"'[^']*\b(dbname=[^\s']+)[^']*'"), r"'\1 …'"),
    (re.compile(r"\S*pgcaliper-[\w-]+"), "…"),
)


def commands(assessment: Assessment) -> Iterator[Block]:
    sent = [entry for entry in assessment.journal if not entry.lab]
    if not sent:
        return
    lab = ""
    if len(sent) < len(assessment.journal):
        lab = " The lab's commands went to its own throwaway cluster, and are not listed here."
    elif assessment.experiments:
        # A journal from a release that did not mark them.
        lab = " The lab's commands are listed too; they went to its own throwaway cluster."
    yield Paragraph(
        "What was sent to the server and its host. Long entries are shortened at “…”, and long queries to the views "
        f"and functions that they use. The journal in the assessment file has each in full.{lab}",
        introduces=True,
    )
    for channel, title in ("sql", "SQL"), ("command", "Command"), ("http", "Request to Prometheus"):
        counts: Counter[str] = Counter()
        for entry in sent:
            if entry.channel == channel:
                counts[_shortened(entry)] += entry.count
        if counts:
            rows = tuple((text, f"{count:,}") for text, count in counts.items())
            yield Table((Column(title, 92, "code"), Column("Times", 8, "number")), rows)
    if paths := {entry.text for entry in sent if entry.channel == "file"}:
        folders = Counter(map(_place, sorted(paths)))
        places = [place if count == 1 else f"{place} ({count})" for place, count in folders.items()]
        yield Paragraph(f"{counted(len(paths), 'file or pattern', 'files or patterns')}, in {listed(places)}.", "Read:")


def _shortened(entry: JournalEntry) -> str:
    text = " ".join(re.sub(r"(?m)^\s*(--|#) .*", "", entry.text).split())
    if entry.channel == "command":
        for pattern, replacement in _INCIDENTAL:
            text = pattern.sub(replacement, text)
    elif entry.channel == "http":
        text = " ".join(text.split()[:2])
    elif len(text) > _LINE_LENGTH and text.startswith(("SELECT", "WITH")) and (names := _CATALOG_NAME.findall(text)):
        return f"SELECT … {', '.join(dict.fromkeys(names))}"
    return text if len(text) <= _LINE_LENGTH else f"{text[: _LINE_LENGTH - 1]}…"


def _place(path: str) -> str:
    """The folder, to a depth that tells its subject."""
    folders = path.split("/")[1:-1]
    return (
        path
        if not folders
        else "/" + "/".join(folders[: 1 if path.startswith("/proc/") else 2 if path.startswith("/sys/") else None])
    )
