"""Finds the message in one line of a log, whatever its format, and leaves out what quotes a statement."""

import csv
import re
from functools import cache
from typing import Any, NamedTuple

import msgspec

from pgcaliper.collect.logs.patterns import languages
from pgcaliper.model.logs import LogFormat

LONGEST_MESSAGE = 1500
_LONGEST_PREFIX, _LONGEST_LEVEL = 600, 16
_LONGEST_CSV_LINE = 100_000
_CSV_START = re.compile(r'\s*"?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)? ?[^\s,]*,.{0,400}?,"?[0-9a-f]{8}\.[0-9a-f]+"?,')
_CSV_LEVEL, _CSV_MESSAGE, _CSV_HINT = 11, 13, 15
_JSON_MESSAGES = ("message", "MESSAGE", "log", "textPayload", "msg")
_JSON_TIMES = ("timestamp", "log_time", "time", "ts", "@timestamp", "__REALTIME_TIMESTAMP")
_PGBOUNCER = re.compile(
    r"\d\d:\d\d:\d\d\.\d{3} (?:\S+ )?\[?\d+\]? (LOG|WARNING|ERROR|FATAL|DEBUG|NOISE) |pgbouncer\[\d+\]: "
)
_SYSTEM = re.compile(
    r"^\s*(?:<\d>)?\[ *\d+\.\d{6}\] |^\s*\[\w{3} \w{3} +\d+ \d\d:\d\d:\d\d \d{4}\] |\bkernel: "
    r"|^\s*(?:\w{3} +\d+ \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT[\d:.,+Z-]+) \S+ [\w@./()-]+\[\d+\]: "
)
# PostgreSQL indents the further lines of a message by a tab. Syslog numbers them, and Docker adds the container's name.
CONTINUATION = re.compile(r"(?:[\w.-]+ +\| )?\t|.{0,120}\[\d+\]: (?:\[\d+-\d+\] )?(?:#011|\t| {8})")
_CLOCK = re.compile(r"\d\d:\d\d:\d\d")
_SQLSTATE = re.compile(r"[0-9][0-9A-Z]{4}: |[A-Z][0-9A-Z][0-9]{3}: ")


class Record(NamedTuple):
    format: LogFormat
    prefix: str
    """What holds its time."""
    message: str = ""
    """Empty for a line that quotes a statement."""
    error: bool = False
    hint: str = ""


class _Levels(NamedTuple):
    expression: re.Pattern[str]
    errors: frozenset[str]
    quoting: frozenset[str]
    quoting_messages: tuple[str, ...]


@cache
def _levels() -> _Levels:
    known = languages().values()
    errors = frozenset(level for each in known for level in each.error_levels)
    quoting = frozenset(level for each in known for level in each.quoting_levels)
    levels = errors | quoting | {level for each in known for level in each.levels}
    words = "|".join(map(re.escape, sorted(levels, key=len, reverse=True)))
    openings = tuple({opening for each in known for opening in each.quoting_messages})
    return _Levels(re.compile(rf"({words})\d? ?:( +)"), errors, quoting, openings)


def record_in(line: str) -> Record:
    """A line that has the form of no log is a record in the format BARE."""
    stripped = line.lstrip()
    if stripped.startswith("{") and (record := _json_record(stripped)):
        return record
    if line[23:32].count(",") and _CSV_START.match(line):
        return _csv_record(stripped)
    head = line[:_LONGEST_PREFIX]
    if record := _stderr_record(line, head):
        return record
    if match := _PGBOUNCER.search(head):
        message = line[match.end() : match.end() + LONGEST_MESSAGE]
        return Record(LogFormat.PGBOUNCER, head[: match.end()], message, match[1] in ("ERROR", "FATAL"))
    return Record(LogFormat.KERNEL if _SYSTEM.search(head) else LogFormat.BARE, head, stripped[:LONGEST_MESSAGE])


def _stderr_record(line: str, head: str) -> Record | None:
    levels = _levels()
    # The level nearly always ends at the first colon with two spaces, and to search only there is much quicker.
    colon = head.find(":  ")
    quick = colon >= 0 and "statement: " not in head[:colon].lower()
    match = levels.expression.search(head, max(colon - _LONGEST_LEVEL, 0), colon + 3) if quick else None
    if not (match := match or levels.expression.search(head)):
        return None
    prefix, level, start = head[: match.start()], match[1], match.end()
    quotes = level in levels.quoting or line.startswith(levels.quoting_messages, start)
    # The server writes two spaces, which e-mail may fold into one. Without a time, it is a driver's or prose.
    if len(match[2]) < 2 and not (_CLOCK.search(prefix) and (quotes or not _other_program(prefix, level))):
        return None
    if sqlstate := _SQLSTATE.match(line, start):
        start = sqlstate.end()
    if level in levels.quoting or line.startswith(levels.quoting_messages, start):
        return Record(LogFormat.POSTGRES, prefix)
    return Record(LogFormat.POSTGRES, prefix, line[start : start + LONGEST_MESSAGE], level in levels.errors)


def _other_program(prefix: str, level: str) -> bool:
    """Whether a line with one space after its level is more likely an application's than the server's."""
    return level not in ("LOG", "HINT") and not re.search(r"\[\d+[\]-]", prefix)


def _csv_record(line: str) -> Record:
    try:
        fields = next(csv.reader([line[:_LONGEST_CSV_LINE].rstrip("\r")]))
    except csv.Error:
        fields = []
    fields += [""] * (_CSV_HINT + 1 - len(fields))
    return _structured(LogFormat.CSV, fields[0], fields[_CSV_LEVEL], fields[_CSV_MESSAGE], fields[_CSV_HINT])


def _json_record(line: str) -> Record | None:
    """PostgreSQL's jsonlog, and the wrappers of CloudNativePG, Docker, the journal and Cloud Logging."""
    try:
        fields = msgspec.json.decode(line.rstrip().removesuffix(","), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        # A record that was cut short may hold a statement anywhere.
        return Record(LogFormat.JSON, line[:_LONGEST_PREFIX]) if '"error_severity"' in line else None
    if isinstance(inner := fields.get("record"), dict):
        fields |= inner
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    message = next((texts[name] for name in _JSON_MESSAGES if name in texts), None)
    time = next((f'{name}":"{texts[name][:50]}"' for name in _JSON_TIMES if name in texts), "")
    if message is None:
        return None
    if level := texts.get("error_severity"):
        return _structured(LogFormat.JSON, time, level, message, texts.get("hint", ""))
    if message.startswith(("\t", "{")):
        return Record(LogFormat.JSON, time)
    wrapped = record_in(message.partition("\n")[0])
    return wrapped._replace(prefix=time or wrapped.prefix)


def _structured(log_format: LogFormat, time: str, level: str, message: str, hint: str) -> Record:
    if message.startswith(_levels().quoting_messages):
        return Record(log_format, time)
    return Record(log_format, time, message[:LONGEST_MESSAGE], level in _levels().errors, hint[:LONGEST_MESSAGE])
