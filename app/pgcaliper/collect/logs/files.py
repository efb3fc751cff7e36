"""Reads a log of any size in blocks. Only the lines that hold a keyword are decoded and parsed."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

from pgcaliper.collect.logs.excerpts import read_excerpt
from pgcaliper.collect.logs.patterns import ENGLISH, by_search_key, languages_in
from pgcaliper.collect.logs.reader import LogReader
from pgcaliper.collect.logs.records import CONTINUATION, record_in
from pgcaliper.model.errors import Failure
from pgcaliper.model.logs import Log, LogFormat
from pgcaliper.model.task import Task
from pgcaliper.model.units import KB, MB, human_size

BLOCK = MB
_SAMPLE, _END = 64 * KB, 8 * KB
_LONGEST_SHORT_LOG, _MOST_LINES = 2 * MB, 50_000
_BLOCKS_PER_LANGUAGE_CHECK = 16
_OPENERS: dict[bytes, Callable[[IO[bytes]], object]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError)
_TAR_MAGIC = slice(257, 262)


def is_log(path: Path) -> bool:
    """Whether it begins as a log does, compressed or not."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return begins_as_log(file.read(4 * _SAMPLE))
    except OSError:
        return False


def begins_as_log(beginning: bytes) -> bool:
    head = b""
    try:
        head = _decoded(io.BufferedReader(io.BytesIO(beginning))).read(_SAMPLE)
    except _DAMAGE:
        # Of a short file that was cut off, whatever can be decompressed is enough to judge by.
        head = _start_of_gzip(beginning)
    if head[_TAR_MAGIC] == b"ustar" or b"\0" in head.lstrip(b"\0")[:KB]:
        return False
    return read_excerpt(head.decode(errors="replace").splitlines()) is not None


def _start_of_gzip(data: bytes) -> bytes:
    try:
        return zlib.decompressobj(wbits=31).decompress(data, _SAMPLE)
    except zlib.error:
        return b""


def whole_if_short(file: io.BufferedReader) -> bytes | None:
    """The decompressed text of a log that is intact, and short enough to be read line by line."""
    try:
        data = _decoded(file).read(_LONGEST_SHORT_LOG + 1)
    except _DAMAGE:
        return None
    return data.lstrip(b"\0") if len(data) <= _LONGEST_SHORT_LOG and data.count(b"\n") <= _MOST_LINES else None


def read_log(file: io.BufferedReader, name: str, task: Task) -> tuple[Log, list[str]]:
    """The log, and a caution if only part of it could be read."""
    reader, cautions, size = LogReader(), [], 0
    names, csv_records = [ENGLISH], False
    try:
        for number, block in enumerate(_blocks(_decoded(file))):
            task.check()
            lowered = block.lower()
            if number % _BLOCKS_PER_LANGUAGE_CHECK == 0:
                names = list(dict.fromkeys([*names, *languages_in(lowered if number == 0 else lowered[:_SAMPLE])]))
            csv_records |= LogFormat.CSV in _note_ends(reader, block)
            _read_block(reader, block, lowered, names, csv_records=csv_records)
            size += len(block)
    except _DAMAGE:
        cautions.append(f"{name} is damaged or cut short. Its first {human_size(size)} were read.")
    if not (log := reader.log()):
        raise Failure(f"No line of {name} is a log's.", "Give a log of PostgreSQL, PgBouncer or the kernel.")
    return log, cautions


def _decoded(file: io.BufferedReader) -> IO[bytes]:
    """Decompressed, and in UTF-8 if it was in UTF-16."""
    opener = next((opener for magic, opener in _OPENERS.items() if file.peek(8).startswith(magic)), None)
    plain = cast(io.BufferedReader, opener(file)) if opener else file
    if plain.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return cast(IO[bytes], codecs.EncodedFile(plain, "utf-8", "utf-16", "replace"))
    return plain


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Whole lines. Of a line that is longer than a block, only the beginning is given."""
    pending, skipping = b"", False
    # Unlike read(), read1() gives what was decompressed before the point at which a file is damaged.
    read = stream.read1 if isinstance(stream, io.BufferedIOBase) else stream.read
    try:
        while data := read(BLOCK):
            if skipping:
                _, newline, data = data.partition(b"\n")
                skipping = not newline
            pending += data
            if len(pending) >= BLOCK:
                lines, newline, rest = pending.rpartition(b"\n")
                yield lines if newline else pending
                pending, skipping = (rest, False) if newline else (b"", True)
    except _DAMAGE:
        yield pending.rpartition(b"\n")[0]
        raise
    yield pending


def _note_ends(reader: LogReader, block: bytes) -> set[LogFormat]:
    """The first and the last record of a block give the log's format, and the time that it covers."""
    formats = set()
    for lines in block[:_END].splitlines(), reversed(block[-_END:].splitlines()[1:]):
        records = (record_in(line.decode(errors="replace").lstrip("\ufeff\0")) for line in lines)
        if record := next((each for each in records if each.format is not LogFormat.BARE), None):
            reader.note(record)
            formats.add(record.format)
    return formats


def _read_block(reader: LogReader, block: bytes, lowered: bytes, names: list[str], *, csv_records: bool) -> None:
    from pgcaliper.collect.logs.scanning import candidates  # It needs numpy, which is slow to import.

    for start, attempts in candidates(lowered, by_search_key(names)):
        end = block.find(b"\n", start)
        line = block[start : end if end >= 0 else None].decode(errors="replace").lstrip("\ufeff\0")
        record = record_in(line)
        if not (record.format is not LogFormat.CSV if csv_records else CONTINUATION.match(line)):
            reader.read(record, attempts)
