"""Taking sar's output out of the files and texts that a client sent."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pgcaliper.collect.file_kinds import is_binary, is_binary_sar
from pgcaliper.collect.history.sar import SarReader, is_sar
from pgcaliper.collect.ticket.text import SourceText
from pgcaliper.interpret.history.sar import sar_history
from pgcaliper.model.errors import Failure
from pgcaliper.model.history import MonitoringHistory
from pgcaliper.model.observation import Observation
from pgcaliper.model.task import Task
from pgcaliper.model.units import KB, MB, human_size
from pgcaliper.workflows.logs import PipedLog

LARGEST_SAR_TEXT = 512 * MB
_BEGINNING = 64 * KB
_UNPACKERS = {b"\x1f\x8b": gzip.GzipFile, b"\xfd7zXZ": lzma.LZMAFile, b"BZh": bz2.BZ2File}
_READING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)
_COMMAND = re.compile(r"^.*\bsa(r|df) +-.*$", re.MULTILINE)

Source = Path | SourceText | PipedLog


@dataclass
class SortedSources:
    others: list[Source] = field(default_factory=list)
    around_sar: list[SourceText] = field(default_factory=list)
    """What else the texts with sar's output held."""
    sar: tuple[MonitoringHistory, Observation] | None = None


def without_sar(sources: Iterable[Source], task: Task) -> SortedSources:
    reader, found, any_read = SarReader(), SortedSources(), False
    for source in sources:
        texts = _sar_texts(source)
        if not texts:
            found.others.append(source)
        for name, lines in texts:
            task.progress(f"Reading {Path(name).name}")
            rest = _COMMAND.sub("", "".join(reader.read(Path(name).name, _bounded(name, lines, task))))
            found.around_sar += [SourceText(name, rest.rstrip())] if rest.strip() else []
            any_read = True
    found.sar = sar_history(reader.table()) if any_read else None
    return found


def _sar_texts(source: Source) -> list[tuple[str, Iterable[str]]]:
    if isinstance(source, SourceText):
        return [(source.name, io.StringIO(source.content))] if is_sar(source.content) else []
    if not isinstance(source, Path):
        return []
    try:
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        # sysstat's own folder has each day both as text and as a binary file.
        texts = [path for path in files if not is_binary_sar(_beginning(path))]
        if all(not is_binary(start) and is_sar(start.decode(errors="replace")) for start in map(_beginning, texts)):
            return [(str(path), _lines(path)) for path in texts]
    except _READING_ERRORS:
        pass  # Reading it as something else says what is wrong with it.
    return []


def _opened(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        start = file.read(8)
    unpacker = next((each for signature, each in _UNPACKERS.items() if start.startswith(signature)), None)
    return unpacker(path) if unpacker else path.open("rb")


def _beginning(path: Path) -> bytes:
    """Reading a pipe would use it up."""
    if not path.is_file():
        return b""
    with _opened(path) as file:
        return file.read(_BEGINNING)


def _lines(path: Path) -> Iterator[str]:
    try:
        with _opened(path) as file:
            while line := file.readline(_BEGINNING):
                yield line.decode(errors="replace")
    except _READING_ERRORS:
        raise Failure(f"{path.name} is sar's output, but is damaged.", "Ask for it to be sent again.") from None


def _bounded(name: str, lines: Iterable[str], task: Task) -> Iterator[str]:
    size = 0
    for number, line in enumerate(lines):
        if (size := size + len(line)) > LARGEST_SAR_TEXT:
            cause = f"There is over {human_size(LARGEST_SAR_TEXT)} of text in {Path(name).name}."
            raise Failure(cause, "Give only the output of sar -u -r ALL -S -H -W -w -b -d.")
        if number % 10_000 == 0:
            task.check()
        yield line
