"""Reading a tar archive into memory, keeping only the files that may be needed."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from pgcaliper.collect import tree
from pgcaliper.collect.file_kinds import unreadable_kind
from pgcaliper.collect.tree import Parts, Tree, check_size, too_large
from pgcaliper.model.errors import Failure
from pgcaliper.model.task import Task
from pgcaliper.model.units import KB, MB, human_size

_LONGEST_NAME = 4096
_ENTRIES_PER_REPORT = 20_000
_ENTRIES_BEFORE_COUNTING = 2_000
_SMALL_ENTRY = 4 * KB
_HEADERS_OF_THE_NEXT_ENTRY = b"xgXLK"
# What tarfile and the decompressors raise on damaged input.
_DAMAGE = (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError, ValueError, IndexError, OverflowError,
           RecursionError)  # fmt: skip


class Archive(Tree):
    def __init__(self, path: Path, wanted: Callable[[Parts], bool], task: Task) -> None:
        self._path = path
        self._contents: dict[Parts, bytes] = {}
        self._links: dict[Parts, str] = {}
        self._names: dict[Parts, set[str]] = defaultdict(set)
        with path.open("rb") as file:
            try:
                self._load(_Guarded(_unpacking(file), task), wanted, task)
            except _DAMAGE as error:
                if (start := _start(path)) and not _may_be_tar(start):
                    raise unreadable_kind(path.name, start) from error
                raise Failure(
                    f"{path.name} is damaged, or is not a tar archive (plain, gzip, bzip2 or xz).",
                    "Ask for it to be sent again. If it is another kind of archive, unpack it and import the folder.",
                ) from error

    def names(self, folder: Parts) -> list[str]:
        return sorted(self._names.get(folder, ()))

    def link(self, path: Parts) -> str | None:
        return self._links.get(path)

    def content(self, path: Parts) -> bytes | None:
        return self._contents.get(path)

    def _load(self, stream: "_Guarded", wanted: Callable[[Parts], bool], task: Task) -> None:
        count = kept = 0
        with tarfile.TarFile(fileobj=stream, errors="replace") as tar:
            while member := tar.next():
                # tarfile would otherwise remember every header.
                tar.members.clear()  # type: ignore[attr-defined]
                if (count := count + 1) > tree.MOST_ENTRIES:
                    raise _too_many_entries()
                if count == _ENTRIES_BEFORE_COUNTING and self._path.is_file():
                    _count_ahead(self._path, task)
                if count % _ENTRIES_PER_REPORT == 0:
                    task.progress(f"Reading the archive: {count:,} entries so far")
                if path := _parts(member.name):
                    kept += self._take(tar, member, path, wanted(path))
                    check_size(0, kept)
        stream.finish()

    def _take(self, tar: tarfile.TarFile, member: tarfile.TarInfo, path: Parts, wanted: bool) -> int:
        """Gives the bytes that it now holds for this entry."""
        size = 0
        if member.issym() and len(member.linkname) <= _LONGEST_NAME:
            self._links[path] = member.linkname
            size = len(member.linkname)
        elif member.islnk() and _parts(member.linkname) in self._contents:
            self._contents[path] = self._contents[_parts(member.linkname)]
        elif member.isreg() and wanted:
            size = member.size
            check_size(size, 0)
            content = tar.extractfile(member)
            self._contents[path] = content.read() if content else b""
        else:
            return 0
        for depth in reversed(range(len(path))):
            if path[depth] in (names := self._names[path[:depth]]):
                break
            names.add(path[depth])
            size += 8 * depth + len(path[depth]) + 200
        return size


def _start(path: Path) -> bytes:
    """The first bytes once unpacked, or none if it does not unpack."""
    with path.open("rb") as file, contextlib.suppress(*_DAMAGE):
        return _unpacking(file).read(_SMALL_ENTRY)
    return b""


def _may_be_tar(start: bytes) -> bool:
    """By the format's mark, or by a name at the start of a header that is cut short."""
    return start[257:262] == b"ustar" or re.match(rb"[\w./-]{1,99}(?:\0{16}|\0*$)", start) is not None


def _too_many_entries() -> Failure:
    return too_large(f"it has over {tree.MOST_ENTRIES:,} entries")


def _count_ahead(path: Path, task: Task) -> None:
    """Refuses a crowd of entries by their sizes alone, many times sooner than tarfile would reach the limit.

    It gives up on large entries, which are not worth unpacking twice, and on anything unusual.
    """
    count = position = 0
    unpacked, start = b"", 0
    with path.open("rb") as file, contextlib.suppress(*_DAMAGE):
        stream = _unpacking(file)
        while position < 16 * MB + count * _SMALL_ENTRY:
            while position >= start + len(unpacked):
                task.check()
                start += len(unpacked)
                if not (unpacked := stream.read(MB)):
                    return
            header = position - start
            # The empty block at the end has no size, and so ends the count.
            size = abs(int(unpacked[header + 124 : header + 136].rstrip(b"\0"), 8))
            count += unpacked[header + 156] not in _HEADERS_OF_THE_NEXT_ENTRY
            if count > tree.MOST_ENTRIES:
                raise _too_many_entries()
            position += tarfile.BLOCKSIZE + size + -size % tarfile.BLOCKSIZE


def _parts(name: str) -> Parts:
    """Empty for a name that climbs out of the archive or is absurdly long."""
    parts = tuple(part for part in name.split("/") if part not in ("", "."))
    return () if ".." in parts or len(parts) > tree.DEEPEST or len(name) > _LONGEST_NAME else parts


def _unpacking(file: io.BufferedReader) -> io.BufferedIOBase:
    start = file.peek(6)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.LZMAFile(file)
    return bz2.BZ2File(file) if start.startswith(b"BZh") else file


class _Guarded(io.BufferedIOBase):
    """The unpacked stream. It can be stopped, only moves forward, and refuses a size before unpacking that much."""

    def __init__(self, stream: io.BufferedIOBase, task: Task) -> None:
        self._stream = stream
        self._task = task
        self._position = 0
        self._last = b""

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1, /) -> bytes:
        self._task.check()
        if size is None or not 0 <= size <= tree.LARGEST_FILE:
            raise ValueError("a header of an impossible length")
        self._check(self._position + size)
        self._last = self._stream.read(size)
        self._position += len(self._last)
        return self._last

    def seek(self, offset: int, whence: int = 0, /) -> int:
        if offset < self._position:
            raise ValueError("an entry that points backwards")
        self._check(offset)
        while self._position < offset:
            if not self.read(min(offset - self._position, MB)):
                raise EOFError
        return offset

    def finish(self) -> None:
        """tarfile takes a damaged header for the end, and a checksum is only checked after the last byte."""
        if self._last != bytes(tarfile.BLOCKSIZE):
            raise EOFError
        while self.read(MB):
            pass

    def _check(self, position: int) -> None:
        if position > tree.MOST_UNPACKED:
            raise too_large(f"it unpacks to over {human_size(tree.MOST_UNPACKED)}")
