"""The messages that are recognised, from resources/logs/."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import msgspec

from pgcaliper.assets import resource
from pgcaliper.model.logs import LogKind

ENGLISH = "en"


@dataclass(frozen=True)
class MessagePattern:
    kind: LogKind
    keyword: str
    pattern: str

    @cached_property
    def search_key(self) -> bytes:
        """What to look for in `bytes.lower()` of a log."""
        return self.keyword.encode().lower()

    @property
    def needs_its_neighbour(self) -> bool:
        """Whether such a message is read together with the one before it, so that none may be skipped."""
        return "(?P<id>" in self.pattern or "(?P<took>" in self.pattern

    @cached_property
    def expression(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE | re.ASCII)


Attempt = tuple[MessagePattern, int]
"""A pattern to try on a line, and the number of lines that a match stands for."""


@dataclass(frozen=True)
class Language:
    levels: tuple[str, ...]
    error_levels: tuple[str, ...]
    quoting_levels: tuple[str, ...]
    quoting_messages: tuple[str, ...]
    messages: tuple[MessagePattern, ...]


@cache
def languages() -> dict[str, Language]:
    """English comes first."""
    files = sorted(resource("logs").glob("*.toml"), key=lambda file: (file.stem != ENGLISH, file.stem))
    return {file.stem: msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8")), Language) for file in files}


def by_search_key(names: Iterable[str]) -> dict[bytes, list[MessagePattern]]:
    """The patterns of those languages, in their files' order."""
    grouped: dict[bytes, list[MessagePattern]] = {}
    for pattern in (pattern for name in names for pattern in languages()[name].messages):
        grouped.setdefault(pattern.search_key, []).append(pattern)
    return grouped


def languages_in(lowered: bytes) -> list[str]:
    """English, and the languages of which this part of a log has a message or a level."""
    english = languages()[ENGLISH]
    shared = {*english.levels, *english.error_levels, *english.quoting_levels, *english.quoting_messages}

    def signs(language: Language) -> list[bytes]:
        levels = {*language.levels, *language.error_levels, *language.quoting_levels} - shared
        words = [*(f"{level}:  " for level in levels), *(set(language.quoting_messages) - shared)]
        return [*(word.encode().lower() for word in words), *(each.search_key for each in language.messages)]

    return [
        name for name, each in languages().items() if name == ENGLISH or any(sign in lowered for sign in signs(each))
    ]
