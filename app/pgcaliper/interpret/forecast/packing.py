"""The stored form of a cache snapshot's pages: one or two bytes for each."""

import itertools
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_MAX_BYTES = 1 << 22
"""Bytes. Many times the size of a snapshot, so only a damaged file meets it."""


class Pages(NamedTuple):
    files: Integers
    """For each page, its database's number times 2^32, plus its file's."""
    codes: Integers
    """(block * 4 + fork) * 8 + usage count."""

    @property
    def ids(self) -> Integers:
        """One number for each page: a multiplicative hash of its file, plus its place in the file."""
        return (self.codes >> 3) + ((self.files * 0x1E3779B97F4A7C15) >> 6)

    @property
    def blocks(self) -> Integers:
        return self.codes >> 5

    @property
    def usage_counts(self) -> Integers:
        return self.codes & 7


def file_number(key: str) -> int:
    database, file = map(int, key.split("/"))
    return (database % 2**31) << 32 | file % 2**32


def pack(files: Mapping[str, Sequence[int]]) -> bytes:
    numbers = np.repeat(np.array([file_number(key) for key in files], np.int64), list(map(len, files.values())))
    codes = np.fromiter(itertools.chain.from_iterable(files.values()), np.int64, len(numbers))
    rows = np.column_stack([numbers, codes])[np.lexsort([codes, numbers])]
    deltas = np.diff(rows, axis=0, prepend=0).astype("<i8")
    # Deltas, grouped by byte position, compress far better.
    return zlib.compress(deltas.view(np.uint8).reshape(-1, 16).T.tobytes())


def unpack(packed: bytes) -> Pages:
    """Damaged or redacted data gives no pages."""
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(packed, _MAX_BYTES), np.uint8).reshape(16, -1)
    except (zlib.error, ValueError):
        planes = np.zeros((16, 0), np.uint8)
    rows = np.ascontiguousarray(planes.T).view("<i8").cumsum(axis=0, dtype=np.int64)
    return Pages(*rows[rows[:, 1] & 7 <= 5].T)
