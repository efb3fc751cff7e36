"""Settings as psql prints them: aligned, expanded, unaligned or CSV and under their own headings."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.tables import END, RECORD, RULE, cells
from pgcaliper.collect.ticket.text import Given, SourceLine
from pgcaliper.collect.ticket.values import definitions

_VALUE_COLUMNS = ("setting", "current_setting", "value", "current_value")
_COLUMNS = {"name", *_VALUE_COLUMNS, "unit", "source", "sourcefile", "reset_val", "boot_val", "pending_restart"}
_COLUMNS |= {"category", "short_desc", "extra_desc", "description", "context", "vartype", "min_val", "max_val"}
_NAME = re.compile(r"[a-z][a-z0-9_]*(\.\w+)*")


def printed_settings(lines: Sequence[SourceLine]) -> Iterator[Given]:
    heading: list[str] = []
    record: dict[str, str] = {}
    start = None
    for at, line in enumerate(lines):
        row = cells(line.text)
        names = [cell.lower() for cell in row]
        is_heading = "name" in names and not {*_VALUE_COLUMNS}.isdisjoint(names)
        in_record = len(row) == 2 and names[0] in _COLUMNS and not is_heading
        ended = END.fullmatch(line.text) or (at and lines[at - 1].source != line.source)
        if start and (ended or is_heading or RECORD.fullmatch(line.text) or (in_record and names[0] in record)):
            yield from _row(start, record)
            record, start = {}, None
        heading = [] if ended else heading
        if is_heading:
            # One that a person has added columns to is left to the reader of written tables.
            heading = names if _is_psqls(names) else []
        elif in_record:
            record[names[0]], start = row[1], start or line
        elif heading and len(row) == len(heading):
            yield from _row(line, dict(zip(heading, row, strict=True)))
        elif len(row) == 1 and names[0] in definitions():
            yield from _single(lines[at : at + 5])
    if start:
        yield from _row(start, record)


def _is_psqls(names: Sequence[str]) -> bool:
    return "setting" in names or _COLUMNS.issuperset(names)


def _row(line: SourceLine, columns: dict[str, str]) -> Iterator[Given]:
    name = columns.get("name", "").lower()
    value = next((columns[each] for each in _VALUE_COLUMNS if each in columns), None)
    if value is not None and _NAME.fullmatch(name):
        yield Given(line, name, value, columns, origin="file" if "applied" in columns else "running")


def _single(lines: Sequence[SourceLine]) -> Iterator[Given]:
    """What `SHOW work_mem` prints."""
    name, *rest = (line.text.strip(" |") for line in lines)
    rest = [text for text in rest if text]
    if len(rest) > 1 and RULE.fullmatch(rest[0]):
        yield Given(lines[0], name.lower(), "" if END.fullmatch(rest[1]) else rest[1], origin="running")
    elif len(rest) > 1 and rest[1] == "(1 row)":
        yield Given(lines[0], name.lower(), rest[0], origin="running")
