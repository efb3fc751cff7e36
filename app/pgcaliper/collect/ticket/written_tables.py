"""Tables of settings under any heading or none, such as `Parameter | Default | Ours`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pgcaliper.collect.ticket.tables import END, RULE, cells
from pgcaliper.collect.ticket.text import Given, Part, SourceLine
from pgcaliper.collect.ticket.values import definitions, is_readable, question
from pgcaliper.collect.ticket.written_units import unit_named_in

TITLE = "a table of settings"
_NOT_IN_FORCE = re.compile(
    r"default|boot|standard|d[ée]faut|vorgabe|\bmin|\bmax|allowed|range|recommend|suggest|propos|advi[cs]|target"
    r"|pgtune|planned|desired|empfohlen|\bold\b|before|previous|original|\bwas\b|desc|comment|note|reason|\bunit|modifi"
    r"|restart|source|^(?:#|no\.?|nr\.?|id)$"
)
_IN_FORCE = re.compile(r"current|actual|aktuell|\bnow\b|\bours?\b|running|effective|\blive\b|in use|today")
_MAY_BE_PLANNED = re.compile(r"\bnew\b")
_UNIT = re.compile(r"B|8?kB|KB|MB|GB|ms|s|min")


@dataclass(frozen=True)
class _Row:
    line: SourceLine
    cells: list[str]
    name_at: int

    @property
    def name(self) -> str:
        return self.cells[self.name_at].lower()


@dataclass
class _Table:
    heading: list[str]
    has_bars: bool = False
    rows: list[_Row] = field(default_factory=list)


def recognise_written_tables(lines: Sequence[SourceLine]) -> Iterator[Part]:
    for table in _tables(lines):
        headed = [row for row in table.rows if len(row.cells) == len(table.heading)]
        if headed:
            yield from _part(_columns_by_heading(table.heading, headed))
        bare = [row for row in table.rows if len(row.cells) != len(table.heading)]
        for several in False, True:
            columns: dict[str, list[Given]] = {}
            for row in bare:
                if (len(values := _values_without_heading(row)) > 1) == several:
                    for at, given in values.items():
                        columns.setdefault(f"Column {at + 1}" if several else "", []).append(given)
            yield from _part(columns)
    yield from _with_names_as_heading(lines)


def _part(columns: dict[str, list[Given]]) -> Iterator[Part]:
    readable = {label: kept for label, column in columns.items() if (kept := list(filter(is_readable, column)))}
    if not readable:
        return
    found = [given for column in readable.values() for given in column]
    used = [given.line for given in found]
    alike = len({tuple((each.name, each.value) for each in column) for column in columns.values()}) == 1
    if alike and not any(_MAY_BE_PLANNED.search(label.lower()) for label in readable):
        yield Part(TITLE, used, settings=next(iter(readable.values())))
    else:
        cause = f"The table that has settings from {used[0].place} does not say which values are in force."
        yield Part("", used, questions=question(cause, readable), partly_read=used)


def _tables(lines: Sequence[SourceLine]) -> Iterator[_Table]:
    table, after_gap, source = _Table([]), True, ""
    for line in lines:
        if not line.text or RULE.fullmatch(line.text):
            after_gap |= not line.text
            continue
        found = _cells(line.text)
        name_at = next((at for at, cell in enumerate(found) if cell.lower() in definitions()), None)
        ended = line.source != source or END.fullmatch(line.text) or (len(found) < 2 and "|" not in line.text)
        # A row of figures that names no setting, such as `RAM | 64GB`, is no heading.
        is_heading = (
            name_at is None and found[1:] and not any(re.match(r"-?\d[\d.,]* ?\w{0,3}$", cell) for cell in found)
        )
        # A sentence with commas may have been taken for the heading.
        unlike = not table.rows and (len(found), "|" in line.text) != (len(table.heading), table.has_bars)
        if ended or (is_heading and (after_gap or not table.heading or (unlike and _may_head(found)))):
            yield table
            table = _Table(found if is_heading and _may_head(found) else [], "|" in line.text)
        if name_at is not None and found[1:] and (table.heading or found[2:] or cells(line.text)[1:]):
            table.rows.append(_Row(line, found, name_at))
        after_gap, source = False, line.source
    yield table


def _may_head(found: Sequence[str]) -> bool:
    """Unlike a sentence with commas in it."""
    return all(len(cell.split()) <= 4 for cell in found) and all(found[1:]) and found[-1][-1] not in ".:?!"


def _cells(text: str) -> list[str]:
    if re.match(r"\s*(?:#(?! ?\|)|[\w.]+\s*[=:])", text):
        return [text]
    found = cells(text)
    return found if found[1:] else re.split(r"\s{2,}", text.partition("#")[0].strip())


def _given(row: _Row, at: int, unit: str = "") -> Given:
    following = row.cells[at + 1] if row.cells[at + 1 :] else ""
    unit = following if _UNIT.fullmatch(following) else unit
    value = re.sub(r"(?<=\w)\s+\([^()]*\)$", "", row.cells[at]).strip("'\"")
    if value.isdigit() and unit_named_in(row.cells[at]):
        value = row.cells[at]
    return Given(row.line, row.name, value, {"unit": unit.replace("KB", "kB")}, origin="running")


def _columns_by_heading(heading: Sequence[str], rows: Sequence[_Row]) -> dict[str, list[Given]]:
    unit_at = next((at for at, title in enumerate(heading) if re.fullmatch("units?", title.lower())), None)
    columns = {}
    for at, title in enumerate(heading):
        words = title.lower().replace("_", " ")
        if at == rows[0].name_at or _NOT_IN_FORCE.search(words):
            continue
        stated = unit_named_in(title) or unit_named_in(heading[rows[0].name_at])
        column = [_given(row, at, stated if unit_at is None else row.cells[unit_at]) for row in rows]
        if any(is_readable(each) for each in column if definitions()[each.name].type != "string"):
            # The heading is shown as a choice, so only a plain one is kept.
            plain = re.fullmatch(r"[\w ()./-]{1,30}", title) and title not in columns
            columns[title if plain else f"Column {at + 1}"] = column
    in_force = {title: column for title, column in columns.items() if _IN_FORCE.search(title.lower().replace("_", " "))}
    return in_force or columns


def _values_without_heading(row: _Row) -> dict[int, Given]:
    first = row.name_at + 1
    rest = row.cells[first:]
    # As in pg_settings, where the unit comes third, and the limits and the defaults later.
    as_pg_settings = rest[1:] and (_UNIT.fullmatch(rest[1]) or not rest[1])
    if row.name in ("max_wal_size", "min_wal_size") and rest[1:2] == ["16MB"] and rest[0].isdigit():
        return {first: Given(row.line, row.name, rest[0], {"unit": "16MB"}, origin="running")}
    if as_pg_settings and not any(map(_is_figure, rest[2:3])):
        return {first: _given(row, first)}
    figures = [
        at for at in range(first + 1, len(row.cells)) if _is_figure(row.cells[at]) or row.cells[at] in ("on", "off")
    ]
    if definitions()[row.name].type == "string" and "|" not in row.line.text:
        return {}
    return {at: _given(row, at) for at in ([first, *figures] if rest else [])}


def _is_figure(cell: str) -> bool:
    return len(cell) < 16 and cell[:1].isdigit()


def _with_names_as_heading(lines: Sequence[SourceLine]) -> Iterator[Part]:
    """One column for each setting, over one row of values."""
    rows = [(line, cells(line.text)) for line in lines if line.text and not RULE.fullmatch(line.text)]
    for at, (line, names) in enumerate(rows[:-1]):
        if names[1:] and all(name.lower() in definitions() for name in names):
            (below, values), *further = [row for row in rows[at + 1 : at + 3] if len(row[1]) == len(names)] or [
                (line, [])
            ]
            if values and not further and below == rows[at + 1][0]:
                found = [
                    Given(below, name.lower(), value, origin="running")
                    for name, value in zip(names, values, strict=True)
                ]
                if readable := list(filter(is_readable, found)):
                    yield Part(TITLE, [line, below], settings=readable, partly_read=[line])
