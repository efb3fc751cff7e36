"""Splitting text into the cells of a table, whichever program or person drew it."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pgcaliper.collect.ticket.text import SourceLine

RULE = re.compile(r"\s*(?=.*[-=─═━]{2})[-+|=:─━┼├┤╪═┌┐└┘┬┴╞╡ ]{3,}")
END = re.compile(r"\s*\(\d+ \w+\)|.*\w=[*!]?[#>] .*")
RECORD = re.compile(r"\s*[-+─┌├]{1,3}\[ RECORD \d+ \].*")


@dataclass(frozen=True)
class PrintedTable:
    lines: list[SourceLine]
    rows: list[dict[str, str]]


def cells(text: str) -> list[str]:
    text = text.strip()
    if text.startswith("|"):
        text = text[1:].removesuffix("|")
    separator = re.search(r"[|,;\t]", text)
    if not separator or text.startswith("#"):
        return [text]
    if separator[0] == "|" or " | " in text or (separator[0] == "\t" and "|" in text):
        return [cell.strip() for cell in text.split("|")]
    try:
        return [cell.strip() for cell in next(csv.reader([text], delimiter=separator[0], skipinitialspace=True))]
    except csv.Error:
        return [text]


def tables_with(lines: Sequence[SourceLine], *columns: str) -> Iterator[PrintedTable]:
    """Each table that has all of these columns, as psql prints it: aligned, expanded, unaligned or CSV."""
    at = 0
    while at < len(lines):
        start, text = at, lines[at].text
        rows: list[dict[str, str]] = []
        at += 1
        if RECORD.fullmatch(text):
            rows, at = _records(lines, start)
        elif columns[0] in text and {*columns} <= {*(heading := _split(text))}:
            rows, at = _rows(lines, at, heading)
        if rows and {*columns} <= rows[0].keys():
            yield PrintedTable(list(lines[start:at]), rows)


def _split(text: str) -> list[str]:
    found = cells(text)
    return found if found[1:] else text.split()


def _rows(lines: Sequence[SourceLine], at: int, heading: list[str]) -> tuple[list[dict[str, str]], int]:
    rows, source = [], lines[at - 1].source
    while at < len(lines) and lines[at].source == source:
        text, found = lines[at].text, _split(lines[at].text)
        if text and not RULE.fullmatch(text):
            # psql leaves out the empty cells at the end of a row. After a gap, a short row begins another table.
            fewest = len(heading) - 2 * bool(lines[at - 1].text)
            if found == heading or END.fullmatch(text) or not fewest <= len(found) <= len(heading):
                break
            if len(found) < 2 or (
                not any(re.fullmatch(r"-?[\d.]+|yes|no", cell) for cell in found) and "|" not in text
            ):
                break
            rows.append(dict(zip(heading, found, strict=False)))
        at += 1
    return rows, at


def _records(lines: Sequence[SourceLine], at: int) -> tuple[list[dict[str, str]], int]:
    rows: list[dict[str, str]] = []
    while at < len(lines):
        if RECORD.fullmatch(lines[at].text):
            if rows and "RECORD 1 " in lines[at].text:
                break
            rows.append({})
        elif len(found := cells(lines[at].text)) == 2:
            rows[-1][found[0]] = found[1]
        else:
            break
        at += 1
    return rows, at
