"""Finds the lines of a block that are worth parsing, without looking at each line."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pgcaliper.collect.logs.patterns import Attempt, MessagePattern

MOST_PARSED_OF_A_FORM = 32
"""In one block. Further lines that differ from these only in their digits are counted, and not parsed."""
_BEFORE_KEYWORD, _AFTER_KEYWORD = 16, 100
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_FILTER_BITS = 20


def candidates(lowered: bytes, patterns: dict[bytes, list[MessagePattern]]) -> list[tuple[int, list[Attempt]]]:
    """The offset of each line to parse, in order, with the patterns to try on it."""
    present, forms = _bloom_filter(lowered), lowered.translate(_DIGITS_AS_ZEROS)
    found: dict[int, list[Attempt]] = defaultdict(list)
    for keyword, group in patterns.items():
        if not any(present[hashes].all() for hashes in _keyword_hashes(keyword)):
            continue
        in_sequence = any(each.needs_its_neighbour for each in group)
        for places in _places_by_form(lowered, forms, keyword):
            for place, weight in [(each, 1) for each in places] if in_sequence else _evenly_spaced(places):
                found[lowered.rfind(b"\n", 0, place) + 1] += [(pattern, weight) for pattern in group]
    return sorted(found.items())


def _places_by_form(lowered: bytes, forms: bytes, keyword: bytes) -> Iterator[list[int]]:
    """The keyword's first offset in each line, grouped by the text around it."""
    by_form: dict[bytes, list[int]] = defaultdict(list)
    find, place = lowered.find, lowered.find(keyword)
    while place >= 0:
        end = find(b"\n", place)
        form_end = end if 0 <= end < place + _AFTER_KEYWORD else place + _AFTER_KEYWORD
        by_form[forms[place - _BEFORE_KEYWORD if place > _BEFORE_KEYWORD else 0 : form_end]].append(place)
        place = find(keyword, end) if end >= 0 else -1
    return iter(by_form.values())


def _evenly_spaced(places: list[int]) -> Iterator[tuple[int, int]]:
    """The first, the last and some between, each with the number of lines since the one before."""
    count, previous = min(len(places), MOST_PARSED_OF_A_FORM), -1
    for step in range(count):
        index = step * (len(places) - 1) // max(count - 1, 1)
        yield places[index], index - previous
        previous = index


def _hashes(data: bytes) -> NDArray[np.uint32]:
    """Of each four bytes in turn."""
    words = np.frombuffer(data, np.uint32, len(data) // 4)
    return (words * np.uint32(2654435761)) >> np.uint32(32 - _FILTER_BITS)


def _bloom_filter(block: bytes) -> NDArray[np.bool_]:
    """One pass to make it saves a pass for each of the many keywords that the block does not hold."""
    present = np.zeros(2**_FILTER_BITS, np.bool_)
    present[_hashes(block)] = True
    return present


@cache
def _keyword_hashes(keyword: bytes) -> list[NDArray[np.uint32]]:
    """For each of the four ways in which it can lie across the block's groups of four bytes."""
    return [_hashes(keyword[offset:]) for offset in range(4)]
