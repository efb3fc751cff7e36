"""Log lines and error messages among other text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pgcaliper.collect.logs.patterns import Attempt, by_search_key, languages_in
from pgcaliper.collect.logs.reader import LogReader
from pgcaliper.collect.logs.records import CONTINUATION, Record, record_in
from pgcaliper.collect.ticket.host_phrases import host_phrases
from pgcaliper.model.logs import Log, LogFormat

# A line that gives a value for a setting is left for the reader of settings, which reads it or lists it as not read.
_GIVES_A_SETTING = re.compile(r"""\b[a-z]+_[a-z_]+\W{0,3}(?:(?:is|was|to|of|at|now|set)\W+){0,3}\W{0,4}\d""")
_LONGEST_SENTENCE = 2000
_CHANGED_SETTING = re.compile(r'parameter "(?!max_wal_size)\w+" changed to')
_DETAIL = re.compile(r"(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY|Detail|Hint|Where|LINE \d+): |\[(?:SQL|parameters): ")
_SEARCH = re.compile(r"\b(?:dmesg|journalctl)\b[^_]*$|\b[ez]?grep\b[^_]*(?:oom|out of memory|too many)[^_]*$")
_CSV_END = re.compile(r'",+(?:"[^"]*",*|-?\d*,*){0,4}$')


@dataclass(frozen=True)
class Excerpt:
    log: Log
    used: list[int]
    """The indexes of the lines that belong to it."""
    unknown_errors: list[int]
    """Those among them with an error that is not one of the known messages."""
    known: list[int]
    """The lines with a known message, whether or not they belong to it."""


def read_excerpt(lines: Sequence[str]) -> Excerpt | None:
    """None if there is no log line or known error among them."""
    lowered = [line.encode(errors="replace").lower() for line in lines]
    whole = b" ".join(map(bytes.strip, lowered))
    patterns = {key: each for key, each in by_search_key(languages_in(whole)).items() if key in whole}

    def attempts_on(text: bytes) -> list[Attempt]:
        return [(each, 1) for key in patterns if key in text for each in patterns[key]]

    reader, used, unknown_errors, with_message = LogReader(), list[int](), [], []
    index = 0
    while index < len(lines):
        line, following = lines[index], index + 1
        if line:
            record = record_in(line)
            known = reader.read(record, attempts_on(lowered[index]))
            if not known and (rest := _wrapped_rest(lines, following, record)):
                joined = record._replace(message=f"{record.message.rstrip()} {rest}")
                attempts = attempts_on(b"%b %b" % (lowered[index].rstrip(), lowered[following].strip()))
                # A message that lies wholly in the next line is counted there.
                if not any(each.expression.search(rest) for each, _ in attempts) and reader.read(joined, attempts):
                    record, known, following = joined, True, following + 1
            with_message += [index] * known
            if record.format is not LogFormat.BARE:
                reader.note(record)
                following = _end_of_csv_record(lines, index) if record.format is LogFormat.CSV else following
                following = _end_of_message(lines, following, quotes=not record.message)
                used += range(index + bool(_CHANGED_SETTING.match(record.message)), following)
                unknown_errors += [index] * (record.error and not known)
            elif (known and not _says_more(record.message)) or _SEARCH.search(record.message):
                used += range(index, following)
            elif used and used[-1] == index - 1 and _DETAIL.match(record.message):
                following = _end_of_message(lines, following, quotes=True)
                used += range(index, following)
        index = following
    log = reader.log()
    return Excerpt(log, used, unknown_errors, with_message) if log else None


def _says_more(message: str) -> bool:
    return bool(_GIVES_A_SETTING.search(message) or any(host_phrases(message[:_LONGEST_SENTENCE])))


def _wrapped_rest(lines: Sequence[str], index: int, record: Record) -> str:
    """The line at `index`, if it can be the rest of a message that e-mail has wrapped."""
    text = lines[index] if record.message and index < len(lines) else ""
    if not text or CONTINUATION.match(text) or _GIVES_A_SETTING.search(text):
        return ""
    rest = record_in(text)
    return rest.message if rest.format is LogFormat.BARE else ""


def _end_of_message(lines: Sequence[str], start: int, *, quotes: bool) -> int:
    """Past its further lines. Pasting turns their tab into spaces, which are trusted only after a statement."""
    depth, end = _indentation(lines[start - 1]), start
    for index in range(start, len(lines)):
        line = lines[index]
        if (CONTINUATION.match(line) or quotes) and (_indentation(line) > depth or CONTINUATION.match(line[depth:])):
            end = index + 1
        elif line or not quotes:
            break
    return end


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_csv_record(lines: Sequence[str], start: int) -> int:
    """A quoted field can hold line breaks. One that is never closed was cut short, and takes no further line."""
    quotes = 0
    for index in range(start, len(lines)):
        if index > start and record_in(lines[index]).format is LogFormat.CSV:
            return index
        quotes += lines[index].count('"')
        if quotes % 2 == 0 and (index == start or _CSV_END.search(lines[index][-300:])):
            return index + 1
    return start + 1
