"""Starting from what a client sent: a capture, text from a ticket, or both."""

import gzip
import io
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from pgcaliper.collect.capture import read_capture
from pgcaliper.collect.file_kinds import is_binary, refuse_binary
from pgcaliper.collect.gzip_members import GZIP
from pgcaliper.collect.logs.sources import LogSources
from pgcaliper.collect.recording import is_recording, read_recording
from pgcaliper.collect.ticket.gather import is_gather, without_unread_blocks
from pgcaliper.collect.ticket.reading import read_texts
from pgcaliper.collect.ticket.text import SourceText, file_name
from pgcaliper.interpret.description import decoded, parse_description
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts, Origin, major_version
from pgcaliper.model.snapshot import Question, Snapshot
from pgcaliper.model.task import Task
from pgcaliper.model.units import KB, MB, human_size, listed
from pgcaliper.store.assessments import is_assessment
from pgcaliper.workflows.assessing import with_entries, with_history, with_snapshot
from pgcaliper.workflows.logs import STANDARD_INPUT, PipedLog, opened_logs, piped_log
from pgcaliper.workflows.sar import without_sar

__all__ = ["SourceText", "open_readings", "piped_text", "recognised", "still_needed", "text_notes", "with_sources"]

LARGEST_TEXT = 8 * MB
_PACKED = (b"\xfd7zXZ", b"BZh", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error)
_MOST_DOUBTS = 6
_GATHER_SIGNS = 8 * KB
"""How much of a file is searched for them."""
_GATHER_SHRINKS_BY = 64
_DESCRIPTION = re.compile(
    r"^[ \t\ufeff]*(\[(host|server|settings|workload)[].]|(host|server)\.[\w.]+ *=)", re.MULTILINE
)
# What the advice leans on most, with what to ask the client for.
_NEEDS = {
    "host.memory.total": "RAM: cat /proc/meminfo",
    "host.cpu.count": "The CPUs: lscpu",
    "settings.shared_buffers": "The settings: SHOW ALL",
    "server.version": "The version: SELECT version()",
    "server.data_size": "The data's size: SELECT pg_size_pretty(sum(pg_database_size(oid))) FROM pg_database",
    "server.connections.total": "Connections at the peak: SELECT state, count(*) FROM pg_stat_activity GROUP BY 1",
    "workload.kind": "The kind of workload",
    "host.storage.class": "The kind of disk",
}
_NEEDS_OF_A_SERVICE = {
    "host.memory.total": "RAM: the instance's size in the provider's console",
    "host.cpu.count": "The CPUs: the instance's size in the provider's console",
}
_NEEDS_OF_OWN_HOST = {
    "host.huge_pages.total": "Huge pages and page tables: cat /proc/meminfo",
    "host.vulnerabilities.meltdown": "Mitigations: grep . /sys/devices/system/cpu/vulnerabilities/*",
}


def with_sources(assessment: Assessment, sources: Sequence[Path | SourceText | PipedLog], task: Task) -> Assessment:
    """A description among them gives entered facts, under those that the assessment has already."""
    logs = LogSources()
    split = without_sar(dict.fromkeys(sources), task)
    others = opened_logs(split.others, logs, task)
    opened = [_text_in(each) or each if isinstance(each, Path) else each for each in others]
    captures = [each for each in opened if isinstance(each, Path)]
    texts = [each for each in opened if isinstance(each, SourceText)]
    texts += [text for text in split.around_sar if _says_something(text, task)]
    if len(captures) > 1:
        raise Failure(f"{captures[0]} and {captures[1]} are both captures.", "Give one, of the host to be assessed.")
    for text in list(texts):
        _require_short(text.name, len(text.content))
        if _DESCRIPTION.search(text.content):
            entries = parse_description(text.content.encode(errors="replace"))
            assessment = with_entries(assessment, entries | assessment.entered)
            texts.remove(text)
    snapshot, observation = None, None
    if captures and is_recording(captures[0]):
        recording = read_recording(captures[0], task)
        snapshot, observation = recording.snapshot, recording.observation
    elif captures:
        snapshot = read_capture(captures[0], task)
    if texts or logs.logs:
        version = major_version(str(assessment.entered.get("server.version", "")))
        from_text = read_texts(texts, task, version, logs, {*assessment.entered, *_known_from(snapshot)})
        snapshot = _filled_in(snapshot, from_text) if snapshot else from_text
    assessment = replace(assessment, logs=tuple(dict.fromkeys((*assessment.logs, *logs.logs))))
    if split.sar and observation and observation.times:
        raise Failure("The advice is based on one period, but there is both a recording and sar's output.", "Give one.")
    if split.sar:
        assessment = with_history(assessment, *split.sar)
    if observation and observation.times:
        assessment = replace(assessment, observation=observation)
    return with_snapshot(assessment, snapshot) if snapshot else assessment


def _says_something(text: SourceText, task: Task) -> bool:
    """Beside sar's output, a greeting is no reason to refuse the text."""
    try:
        read_texts([text], task, None, LogSources())
    except Failure:
        return False
    return True


def piped_text(stream: BinaryIO) -> SourceText | PipedLog:
    beginning = stream.read(LARGEST_TEXT + 1)
    return piped_log(beginning, stream) or _text(STANDARD_INPUT, beginning)


def recognised(assessment: Assessment) -> tuple[str, str]:
    """For text that was sent: a headline with what it held, and its cautions with what is still needed."""
    needs = "; ".join(need.partition(":")[0] for need in still_needed(assessment.facts))
    detail = " ".join((*text_notes(assessment), f"Still needed: {needs}." if needs else "Nothing else is needed."))
    return f"Recognised: {assessment.facts.text('server.from_text')}.", detail


def text_notes(assessment: Assessment) -> list[str]:
    """What could be read in two ways, what was not read, and what was missing."""
    questions = open_readings(assessment)
    doubts = [f"{each.cause} Unknown until entered: {_some(each.keys)}." for each in questions[:_MOST_DOUBTS]]
    if rest := [key for each in questions[_MOST_DOUBTS:] for key in each.keys]:
        doubts.append(f"Also in doubt: {_some(list(dict.fromkeys(rest)))}.")
    return [*doubts, *(assessment.snapshot.cautions if assessment.snapshot else ())]


def open_readings(assessment: Assessment) -> list[Question]:
    """The text's questions, cut down to the facts that are still unknown."""
    questions = []
    for question in assessment.snapshot.questions if assessment.snapshot else ():
        # One reading need not give every fact that the others do.
        answered = any(facts.items() <= assessment.entered.items() for facts in question.readings.values() if facts)
        readings = {
            name: {key: value for key, value in facts.items() if assessment.facts.unresolved(key)}
            for name, facts in question.readings.items()
        }
        if not answered and any(readings.values()):
            questions.append(Question(question.cause, {name: facts for name, facts in readings.items() if facts}))
    return questions


def _some(keys: Sequence[str]) -> str:
    return listed([*keys[:_MOST_DOUBTS], *([f"{len(keys) - _MOST_DOUBTS:,} more"] if keys[_MOST_DOUBTS:] else [])])


def _known_from(capture: Snapshot | None) -> list[str]:
    return [key for key, fact in interpret(capture).by_key.items() if fact.value is not None] if capture else []


def still_needed(facts: Facts) -> list[str]:
    needs = _NEEDS | (_NEEDS_OF_A_SERVICE if facts.platform.managed else _NEEDS_OF_OWN_HOST)
    return [need for key, need in needs.items() if not facts.known(key) or facts[key].origin is Origin.ASSUMED]


def _text_in(path: Path) -> SourceText | None:
    """None for what may be a capture. Reading it as one says what is wrong with it."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            data = file.read(LARGEST_TEXT + 1)
    except OSError:
        return None
    if is_assessment(path):
        raise Failure(f"{path.name} is a saved assessment.", "Open it, or give it to the report or plan command.")
    if is_recording(path):
        return None
    if data.startswith(GZIP):
        return _packed_text(path)
    if data.startswith(_PACKED) or is_binary(data):
        return None
    if len(data) > LARGEST_TEXT and is_gather(decoded(data[:_GATHER_SIGNS])):
        return _large_gather(path, path.open("rb"))
    return _text(str(path), data)


def _packed_text(path: Path) -> SourceText | None:
    try:
        with gzip.open(path) as file:
            data = file.read(LARGEST_TEXT + 1)
    except _UNPACKING_ERRORS:
        return None
    if is_binary(data):
        return None
    if len(data) > LARGEST_TEXT and is_gather(decoded(data[:_GATHER_SIGNS])):
        return _large_gather(path, gzip.open(path))
    return _text(str(path), data)


def _large_gather(path: Path, stream: io.BufferedIOBase) -> SourceText:
    """Only the blocks that are read count towards the limit."""
    kept, read = io.StringIO(), 0
    try:
        with stream:
            for line in without_unread_blocks(map(decoded, iter(lambda: stream.readline(LARGEST_TEXT), b""))):
                read += kept.write(line)
                _require_short(str(path), max(read, stream.tell() // _GATHER_SHRINKS_BY))
    except _UNPACKING_ERRORS as error:
        raise Failure(f"{path.name} is pg_gather's output, but is damaged.", "Ask for it to be sent again.") from error
    return SourceText(str(path), kept.getvalue())


def _text(name: str, data: bytes) -> SourceText:
    refuse_binary(file_name(name), data)
    _require_short(name, len(data))
    return SourceText(name, decoded(data))


def _require_short(name: str, length: int) -> None:
    if length > LARGEST_TEXT:
        raise Failure(
            f"There is over {human_size(LARGEST_TEXT)} of text in {file_name(name)}.",
            "Give only the part with the settings and the host's figures.",
        )


def _filled_in(capture: Snapshot, text: Snapshot) -> Snapshot:
    """Text only adds to a capture, which is the more exact."""

    def captured(name: str) -> bool:
        return any(path.startswith(name) for path in capture.files) or (name == "pg_settings" and "settings" in rows)

    rows = capture.rows
    stand_ins = {name: stand_in for name, stand_in in text.stand_ins.items() if not captured(name)}
    # A folder is taken whole from one or the other.
    overlapping = tuple(name for name in text.stand_ins if name not in stand_ins)
    files = {path: content for path, content in text.files.items() if not path.startswith(overlapping)}
    return replace(
        capture,
        files=files | capture.files,
        rows=text.rows | rows,
        texts=text.texts,
        cautions=text.cautions,
        stand_ins=stand_ins,
        unresolved=text.unresolved,
        questions=text.questions,
    )
