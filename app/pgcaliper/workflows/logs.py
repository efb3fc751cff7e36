"""Finding the logs among the files that a client sent, and adding logs to an assessment."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from pgcaliper.collect.logs.files import begins_as_log, is_log, whole_if_short
from pgcaliper.collect.logs.sources import LogSources
from pgcaliper.collect.recording import is_recording
from pgcaliper.collect.ticket.text import SourceLine, SourceText, lines_of
from pgcaliper.interpret.description import decoded
from pgcaliper.model.assessment import Assessment
from pgcaliper.model.errors import Failure
from pgcaliper.model.logs import Log
from pgcaliper.model.task import Task
from pgcaliper.store.assessments import is_assessment
from pgcaliper.workflows.assessing import with_current_advice

STANDARD_INPUT = "standard input"


class PipedLog(io.RawIOBase):
    """A stream whose beginning was read already, to see what it is."""

    def __init__(self, beginning: bytes, rest: BinaryIO) -> None:
        self._beginning, self._rest = io.BytesIO(beginning), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._beginning.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def piped_log(beginning: bytes, rest: BinaryIO) -> SourceText | PipedLog | None:
    """None unless the stream begins as a log does."""
    if not begins_as_log(beginning):
        return None
    short = whole_if_short(io.BufferedReader(io.BytesIO(beginning)))
    return PipedLog(beginning, rest) if short is None else SourceText(STANDARD_INPUT, decoded(short))


def is_log_file(path: Path) -> bool:
    return is_log(path) and not is_recording(path) and not is_assessment(path)


def opened_logs(
    sources: Iterable[Path | SourceText | PipedLog], logs: LogSources, task: Task
) -> Iterator[Path | SourceText]:
    """Streams the long logs into `logs`, and gives the other sources. A short log is given as its text."""
    for source in sources:
        if isinstance(source, PipedLog):
            logs.stream(io.BufferedReader(source), STANDARD_INPUT, task)
        elif isinstance(source, Path) and (files := _log_files(source)):
            for path in files:
                yield from _opened(path, logs, task)
        else:
            yield source


def _log_files(path: Path) -> list[Path]:
    """The file if it is a log, or the files of a folder that holds nothing but logs."""
    try:
        files = sorted(each for each in path.iterdir() if each.stat().st_size) if path.is_dir() else [path]
    except OSError:
        return []
    return files if all(map(is_log_file, files)) else []


def _opened(path: Path, logs: LogSources, task: Task) -> Iterator[SourceText]:
    try:
        with path.open("rb") as file:
            if (short := whole_if_short(file)) is not None:
                yield SourceText(str(path), decoded(short))
            else:
                file.seek(0)
                logs.stream(file, str(path), task)
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}.", "Check the file and its permissions.") from None


def read_logs(sources: Sequence[Path | SourceText], task: Task) -> tuple[list[Log], list[str]]:
    """Only the logs in these sources, and the cautions about them."""
    logs, lines = LogSources(), list[SourceLine]()
    for source in opened_logs(sources, logs, task):
        if isinstance(source, Path):
            raise Failure(f"{source.name} is not a log.", "Give a log of PostgreSQL, PgBouncer or the kernel.")
        lines += lines_of(source)
    cautions = [caution for part in logs.recognise(lines) for caution in part.cautions]
    if not logs.logs:
        raise Failure("The text has no log line or known error.", "Paste the lines as they were written.")
    return logs.logs, cautions


def with_logs(assessment: Assessment, logs: Iterable[Log]) -> Assessment:
    """A log that it has already is not counted again."""
    return with_current_advice(replace(assessment, logs=tuple(dict.fromkeys((*assessment.logs, *logs)))))
