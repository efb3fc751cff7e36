"""The header of `top`."""

import itertools
import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.text import SourceLine
from pgcaliper.model.units import KB

_ROW = re.compile(r"\s*(?:([KMGT])iB )?([^\s:]{3,10}) ?:\s*(\d[\d.,]{0,16}[kKMG]?[+ ]\s*\w.{10,160})")
_FIGURE = re.compile(r"(\d{1,14}(?:[.,]\d{1,3})?)([kKMG]?)([+ ])\s*([^\W\d][\w/]*)")
_MEMORY_ROWS = {"Mem", "Spch", "Память"}
_TOTAL = {"total", "gesamt", "totale", "всего"}
_AVAILABLE = {"avail", "verfü", "dispo", "dispon", "доступ"}


def top_headers(lines: Sequence[SourceLine]) -> Iterator[tuple[list[SourceLine], dict[str, int]]]:
    """The lines of each, and its sizes by the names of /proc/meminfo. They are none if the total cannot be told."""
    for at, line in enumerate(lines):
        row = _ROW.fullmatch(line.text)
        if not row or row[2] not in _MEMORY_ROWS or not (memory := _figures(row)) or memory[0][0] not in _TOTAL:
            continue
        sizes = {"MemTotal": memory[0][1] or _restored_total(row), "MemFree": dict(memory).get("free")}
        below = next(iter([each for each in lines[at + 1 : at + 3] if each.text]), line)
        swap_row = _ROW.fullmatch(below.text)
        swap = _figures(swap_row) if swap_row and swap_row[2] not in _MEMORY_ROWS else []
        if swap:
            sizes |= {"SwapTotal": swap[0][1], "SwapFree": dict(swap).get("free")}
            sizes["MemAvailable"] = next((size for name, size in swap if name in _AVAILABLE), None)
        known = {name: size for name, size in sizes.items() if size is not None}
        yield [line, below] if swap else [line], known if known.get("MemTotal") else {}


def _restored_total(row: re.Match[str]) -> int | None:
    """A total that was cut short has lost as many digits as make it the sum of the free, used and cached memory."""
    found = _FIGURE.findall(row[3])
    if row[1] != "K" or len(found) != 4 or not all(number.isdigit() for number, *_ in found):
        return None
    readings = [[int(number) * 10**lost for lost in ((1, 2) if mark == "+" else (0,))] for number, _, mark, _ in found]
    totals = {total for total, *parts in itertools.product(*readings) if abs(total - sum(parts)) < total / 10_000}
    return totals.pop() * KB if len(totals) == 1 else None


def _figures(row: re.Match[str]) -> list[tuple[str, int | None]]:
    """A figure that is too wide for its column ends in a plus sign, in place of its last digits."""
    figures: list[tuple[str, int | None]] = []
    for number, suffix, mark, name in _FIGURE.findall(row[3]):
        unit = (suffix or row[1] or "").upper()
        whole = unit and mark != "+"
        figures.append((name, round(float(number.replace(",", ".")) * KB ** " KMGT".index(unit)) if whole else None))
    return figures
