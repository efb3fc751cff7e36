"""Matches the records of one log against the known messages, and sums them up."""

import re
from collections.abc import Sequence

from pgcaliper.collect.logs.patterns import Attempt, MessagePattern
from pgcaliper.collect.logs.records import Record
from pgcaliper.collect.logs.tally import MessageTally
from pgcaliper.collect.logs.times import time_in
from pgcaliper.model.logs import Log, LogFormat, LogKind
from pgcaliper.model.units import KB

_UNITS = {"bytes": 1, "kb": KB, "seconds": 1, "ms": 1e-3, "us": 1e-6}
_OF_THE_SERVER = (LogFormat.POSTGRES, LogFormat.CSV, LogFormat.JSON)
# Text that only mentions a message: a search for it, a comment, or a sentence that denies it.
_MENTION = re.compile(
    r"\b[ez]?grep\b|(?:^|\s)#\s|^[#;]|(?:\b(?:no|not|never|without|nor)|n't)\s+"
    r"(?:(?:see|seen|saw|get|got|getting|had|have|hit|find|found|any|more|longer|an?|the|signs? of|been)\s+)*"
    r"""["'`]?(?:(?:ERROR|FATAL): +)?$""",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"(?i)\b(?:no|never|nor|neither|none|nothing|without|zero|ruled? out|free of)\b"
    r"|(?:\bnot|n't) (?:\w+ )?(?:see|saw|get|got|ha[vd]|hit|find|found|show|log(?! ?in)|contain|report|mention|any)"
)
_DENIED_AFTERWARDS = re.compile(
    r"""(?i)[\w ]{0,24}["'`]?[\w "'`]{0,40}?(?:\b(?:never|no longer|not)|n't) (?:\w+ )?"""
    r"(?:appear|occur|happen|show|seen|found|logged|there|present|in the log)"
)
_OVER = re.compile(
    r"(?i)\b(?:used to (?:get|see|have|hit)|(?:last year|(?:months|years) ago),? we (?:got|saw|had|hit))\b"
)
_NOT_OVER = re.compile(r"(?i)\b(?:again|still|since|now|back|ever|today|started|began|after|until)\b")
_CLAUSE_END = re.compile(
    r"(?i)(?<!error)(?<!fatal)(?<!these)(?<!following)[.:;!?] | - "
    r"|\b(?:but|because|since|due to|until|when|except|only|just|still|again|then|(?:and|so) (?:we|it|now))\b"
)


class LogReader:
    def __init__(self) -> None:
        self._formats: dict[LogFormat, None] = {}
        self._tallies: dict[LogKind, MessageTally] = {}
        self._start, self._end = float("inf"), 0.0
        self._zone_assumed = self._year_assumed = False
        self._build: tuple[str, int | None] = "", None
        self._last_event: dict[LogKind, tuple[str, list[str]]] = {}
        self._previous_checkpoint: float | None = None

    def read(self, record: Record, attempts: Sequence[Attempt]) -> bool:
        """Whether it held one of these messages."""
        found = False
        for text in record.message, record.hint:
            for pattern, weight in attempts if text else ():
                if (match := pattern.expression.search(text)) and not _only_quoted(record, match):
                    self._count(pattern, match, self.note(record), weight)
                    found = True
                    break
        return found

    def note(self, record: Record) -> float | None:
        """Takes the record's format and time into the log's own, and gives that time."""
        self._formats[record.format] = None
        if not (time := time_in(record.prefix)):
            return None
        seconds = time.seconds
        if seconds > self._end:
            self._end = seconds
        if seconds < self._start:
            self._start = seconds
        self._zone_assumed |= time.zone_assumed
        self._year_assumed |= time.year_assumed
        return seconds

    def _count(self, pattern: MessagePattern, match: re.Match[str], time: float | None, weight: int) -> None:
        amount, repeated = None, False
        if match.lastindex:
            groups = match.groupdict()
            if groups.get("version"):
                self._build = groups["version"], int(groups["bits"]) if groups["bits"] else None
            amount = _amount(groups)
            if groups.get("took"):
                amount = self._wal_rate(amount or 0, None if time is None else time - float(groups["took"]))
            repeated = bool(groups.get("id")) and self._reported_already(pattern.kind, groups["id"], match[0])
        if pattern.kind not in self._tallies:
            self._tallies[pattern.kind] = MessageTally(pattern.kind)
        self._tallies[pattern.kind].add(time, amount, weight, repeated=repeated)

    def _wal_rate(self, distance: float, started: float | None) -> float | None:
        """A checkpoint's distance is the WAL written between the start of the previous one and its own."""
        previous, self._previous_checkpoint = self._previous_checkpoint, started
        if previous is None or started is None or started <= previous:
            return None
        return distance / max(started - previous, 1)

    def _reported_already(self, kind: LogKind, event: str, text: str) -> bool:
        """PgBouncer uses an id again for its next client, so the same words a second time are a new event."""
        words = re.sub(r"\d", "", text)
        last, reports = self._last_event.get(kind, ("", []))
        repeated = event == last and words not in reports
        self._last_event[kind] = event, [*reports[-3:], words] if repeated else [words]
        return repeated

    def log(self) -> Log | None:
        """None if no line was a log's."""
        if not self._formats:
            return None
        dated = self._start <= self._end
        return Log(
            formats=tuple(self._formats),
            messages=tuple(each.messages(self._end - self._start if dated else 0) for each in self._tallies.values()),
            start=self._start if dated else None,
            end=self._end if dated else None,
            zone_assumed=self._zone_assumed,
            year_assumed=self._year_assumed,
            version=self._build[0],
            bits=self._build[1],
        )


def _only_quoted(record: Record, match: re.Match[str]) -> bool:
    """Whether the text around a match shows that it is no report of that event."""
    before = match.string[: match.start()]
    if record.format in _OF_THE_SERVER:
        # An error can quote a value, and a value can be any text.
        return bool(before.count('"') % 2) or before.count("«") != before.count("»")
    if record.format is not LogFormat.BARE:
        return False
    clause = _CLAUSE_END.split(before[-300:])[-1]
    if _OVER.search(clause) and not _NOT_OVER.search(match.string):
        return True
    return bool(
        _MENTION.search(before) or _DENIAL.search(clause) or _DENIED_AFTERWARDS.match(match.string, match.end())
    )


def _amount(groups: dict[str, str]) -> float | None:
    if clock := groups.get("clock"):
        hours, minutes, seconds = clock.split(":")
        return int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    return next((float(text) * _UNITS[name] for name, text in groups.items() if text and name in _UNITS), None)
