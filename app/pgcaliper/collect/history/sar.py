"""Reads the text of `sar` and of `sadf`, in any locale. Columns are found by name, as versions differ in them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pgcaliper.collect.history.sar_dates import PrintedDate, midnights
from pgcaliper.interpret.history.sar import COLUMNS, SarTable
from pgcaliper.model.errors import Failure
from pgcaliper.model.units import DAY, HOUR

_TIME = r"(\d\d?)[^\w\s-]?[時时시]? ?(\d\d)[^\w\s-]?[分분]? ?(\d\d)[秒초]?(?: ([AaPp])\.?[Mm]\.?)?"
_TIMED_LINE = re.compile(rf"{_TIME}\s+(.+)")
_BANNER = re.compile(r"Linux (\S+) \((\S+)\)\s+(\d[^_]{5,20}?)\s*(?:_(\w+)_\s+\((\d{1,5}) CPU\))?")
_SADF_HEADER = "# hostname;interval;timestamp;"
_SADF_LINE = re.compile(r"([^\t;]+)[\t;](-?\d{1,9})[\t;](\d{9,11}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)( [\w+-]+)?[\t;](.*)")
_JSON = re.compile(r'\s*\{"sysstat":')
_SAR_HEADER = rf"{_TIME}\s+(?:CPU\s+%user|CPU\s+%usr\s+%nice\s+%sys\s+%iowait\s+%steal|kbmemfree|DEV\s+tps)\s"
"""mpstat's is much the same, with %irq in the place of %steal."""
_SADF_FIELD = r"\S+\t\d+\t[^\t\n]+\t\S+\t(?:%us|kbmemfree)"
_SIGNS = re.compile(rf"^[> ]*(?:{_SAR_HEADER}|{_SADF_HEADER}|{_SADF_FIELD})", re.MULTILINE)
_ITEMS = ("CPU", "DEV")
_JSON_COLUMNS: Mapping[str, Mapping[str, str]] = {
    "cpu-load": {
        name: f"%{name}" for name in ("user", "usr", "nice", "system", "sys", "iowait", "steal", "irq", "soft")
    },
    "process-and-context-switch": {"cswch": "cswch/s"},
    "swap-pages": {"pswpin": "pswpin/s", "pswpout": "pswpout/s"},
    "memory": {"memused-percent": "%memused"} | {name[2:]: name for name in COLUMNS if name.startswith("kb")},
    "hugepages": {name: f"kb{name}" for name in ("hugfree", "hugused", "hugrsvd")},
    "disk": {"rkB": "rkB/s", "wkB": "wkB/s", "rd_sec": "rd_sec/s", "wr_sec": "wr_sec/s", "util-percent": "%util"},
    "io-reads": {"rtps": "rtps"},
    "io-writes": {"wtps": "wtps"},
    "psi-mem": {"some_avg": "%smem"},
}
_CLOCK_CHANGE = 2 * HOUR
"""A time of day that goes back by more than this is on the next day."""


def is_sar(beginning: str) -> bool:
    return bool(_JSON.match(beginning) or _SIGNS.search(beginning))


@dataclass
class _Clock:
    """Follows the times of day in one of sar's tables, in seconds from the midnight before the report."""

    now: float
    before: float

    def advance(self, of_day: float) -> None:
        moment = self.now // DAY * DAY + of_day
        moment += DAY if moment < self.now - _CLOCK_CHANGE else 0
        if moment != self.now:
            self.before, self.now = self.now, moment


class SarReader:
    """Several texts of one host add up."""

    def __init__(self) -> None:
        self._table = SarTable()
        self._reports: list[tuple[PrintedDate, SarTable]] = []
        self._clocks: dict[tuple[str, ...], _Clock] = {}

    def read(self, name: str, lines: Iterable[str]) -> Iterator[str]:
        """Gives every line back, and an empty one for each that was sar's."""
        header: tuple[str, ...] = ()
        report, lines = None, iter(lines)
        for line in lines:
            text = line.strip().lstrip("> ")
            if _JSON.match(text):
                self._json(name, text + "".join(lines))
                return
            if text.startswith(_SADF_HEADER):
                header = tuple(text.removeprefix(_SADF_HEADER).split(";"))
            elif match := _SADF_LINE.fullmatch(text):
                self._sadf(match, header)
            elif match := _BANNER.fullmatch(text):
                report, header = self._begin_report(match), ()
            elif (match := _TIMED_LINE.fullmatch(text)) and (report or _SIGNS.match(text)):
                if report is None:
                    cause = f"The output of sar in {name} lacks its first line, which has the date."
                    raise Failure(cause, "Give it from the line that starts with Linux.")
                header = self._sar(match, header, report)
            elif not (report and re.match(r"\w+(?: \w+)? ?[:.\uff1a]{1,2}\s\s", text)):
                # Those that remain in a report are its averages, under a translated word.
                yield line
                continue
            yield "\n"

    def table(self) -> SarTable:
        starts, self._table.date_guessed = midnights([date for date, _ in self._reports])
        for midnight, (_, report) in zip(starts, self._reports, strict=True):
            self._table.absorb(report, midnight)
        return self._table

    def _begin_report(self, banner: re.Match[str]) -> SarTable:
        kernel, host, date, machine, cpus = banner.groups()
        table = self._table
        table.hosts.add(host)
        table.kernel, table.machine, table.cpus, table.zone_assumed = kernel, machine or "", int(cpus or 0), True
        self._reports.append((PrintedDate(date), SarTable()))
        self._clocks = {}
        return self._reports[-1][1]

    def _sar(self, line: re.Match[str], header: tuple[str, ...], report: SarTable) -> tuple[str, ...]:
        """Gives the header that holds from here on."""
        hour, minute, second, half, rest = line.groups()
        hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        of_day, cells = hours * HOUR + int(minute) * 60 + int(second), tuple(rest.split())
        if "RESTART" in cells:
            report.restarts.add(of_day)
            return ()
        is_header = not any(cell[0].isdigit() for cell in cells)
        header = cells if is_header else header
        if not COLUMNS.isdisjoint(header):
            clock = self._clocks.setdefault(header, _Clock(of_day, of_day))
            clock.advance(of_day)
            if not is_header:
                self._reports[-1][0].note_locale(twelve_hours=bool(half), decimal_comma="," in rest)
                _add_row(report, clock.now, clock.now - clock.before, header, cells)
        return header

    def _sadf(self, line: re.Match[str], header: Sequence[str]) -> None:
        host, length, stamp, zone, rest = line.groups()
        self._table.hosts.add(host)
        if (moment := self._moment(stamp, utc=zone == " UTC")) is None:
            return
        if "RESTART" in rest:
            self._table.restarts.add(moment)
        elif len(cells := rest.split("\t")) == 3:
            self._table.add(moment, int(length), cells[0].removeprefix("cpu"), [(cells[1], cells[2])])
        elif not COLUMNS.isdisjoint(header):
            _add_row(self._table, moment, int(length), header, rest.split(";"))

    def _moment(self, stamp: str, *, utc: bool) -> float | None:
        if stamp.isdigit():
            return float(stamp)
        self._table.zone_assumed |= not utc
        with suppress(ValueError):
            return datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()
        return None

    def _json(self, name: str, text: str) -> None:
        try:
            while text := text.lstrip():
                document, end = json.JSONDecoder().raw_decode(text)
                for host in document["sysstat"]["hosts"]:
                    self._json_host(host)
                text = text[end:]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
            cause = f"{name} is the JSON of sadf, but is cut short or damaged."
            raise Failure(cause, "Convert the file again, with LC_ALL=C sadf -d FILE -- -A.") from None

    def _json_host(self, host: Mapping[str, Any]) -> None:
        table = self._table
        table.hosts.add(str(host["nodename"]))
        table.kernel, table.machine, table.cpus = (
            str(host["release"]),
            str(host["machine"]),
            int(host["number-of-cpus"]),
        )
        for sample in filter(None, host["statistics"]):
            stamp = sample["timestamp"]
            moment = self._moment(
                f"{stamp['date']} {stamp['time']}", utc=bool(stamp.get("utc")) or stamp.get("tz") == "UTC"
            )
            parts = sample | sample.get("io", {}) | sample.get("psi", {})
            for part, columns in _JSON_COLUMNS.items() if moment else ():
                rows = parts.get(part, [])
                for row in rows if isinstance(rows, list) else [rows]:
                    cells = [(columns[key], str(value)) for key, value in row.items() if key in columns]
                    table.add(
                        moment or 0, int(stamp["interval"]), str(row.get("cpu", row.get("disk-device", ""))), cells
                    )


def _add_row(table: SarTable, moment: float, length: float, header: Sequence[str], cells: Sequence[str]) -> None:
    if len(cells) == len(header):
        # With --pretty, a device's name comes last.
        item = next((cells[place] for place in (0, -1) if header[place] in _ITEMS), "")
        table.add(moment, length, item, zip(header, cells, strict=True))
