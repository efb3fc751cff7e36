"""The lines of a text, without what e-mail, chat, editors and terminals add to them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Fact
from pgcaliper.model.snapshot import Question
from pgcaliper.model.units import listed

SettingOrigin = Literal["sentence", "file", "automatic", "command line", "running"]
"""From the weakest to the strongest. `automatic` is postgresql.auto.conf."""
_LONGEST_LINE = 10_000
_MOST_LINES = 100_000
_MOST_PLACES = 5
_LINE = re.compile(r"[^\n]+")
_TYPOGRAPHY = str.maketrans("“”„‘’\u00a0\u202f│┃║", '"""\'\'  |||', "\ufeff\u200b\x1a")
_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_QUOTING = re.compile(r"^(?:[ \t]{0,8}>){1,20} ?")
_FENCE = re.compile(r"```(?: ?[a-z-]+$)?|^~~~[a-z]*$|\{(?:code(?::[^{}]{1,80})?|noformat|quote)\}|</?(?:pre|code)>")


@dataclass(frozen=True)
class SourceText:
    name: str
    """The file's path, or what to call a pasted text."""
    content: str


@dataclass(frozen=True)
class SourceLine:
    source: str
    number: int
    text: str = field(compare=False)
    """A reader may rewrite it, and it is still the same line."""
    overflow: str = field(default="", compare=False)
    """The rest of a very long line."""

    @property
    def place(self) -> str:
        """For messages, which never quote a whole line: it may hold a secret."""
        return f"line {self.number} of {file_name(self.source)}"


@dataclass(frozen=True)
class Given:
    """A setting as a text gives it."""

    line: SourceLine
    name: str
    value: str
    columns: dict[str, str] = field(default_factory=dict)
    """Whatever else pg_settings says of it."""
    certain: bool = True
    """Otherwise the line may be prose that starts with a setting's name."""
    origin: SettingOrigin = "file"


@dataclass(frozen=True)
class Part:
    """Something that was recognised. It holds no secret and no comment."""

    title: str
    """Such as `lscpu`. Never the name of a file, which may be the client's."""
    used: Iterable[SourceLine]
    """Later recognisers do not see these. Any line that no part uses goes to `accounting`."""
    files: dict[str, str] = field(default_factory=dict)
    rows: dict[str, str] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    """As in `Snapshot`."""
    cautions: tuple[str, ...] = ()
    """Sentences on what was missing, doubtful or left out."""
    facts: dict[str, Fact] = field(default_factory=dict)
    """Those that the text states outright, and that no file or row of an inspection has a place for."""
    questions: tuple[Question, ...] = ()
    settings: Sequence[Given] = ()
    """They are weighed against the settings of all other parts."""
    partly_read: Sequence[SourceLine] = ()
    """Used lines that may name more than was read from them."""
    errors_read: Sequence[SourceLine] = ()
    """Lines whose error was read, although they are left to later recognisers."""
    unread: dict[str, SourceLine] = field(default_factory=dict)
    """By the key of each fact that is known to be set, the line whose value for it could not be read."""
    unstated: dict[str, str] = field(default_factory=dict)
    """By the key of each fact that the text leaves out and that has no default, a sentence on why."""
    read_from: Sequence[SourceLine] = ()
    """Lines that gave its facts, although they are left to later recognisers."""
    lists_settings: bool = False
    """Whether it had settings from a file, a command or a table, which leave out only those at their defaults."""


def file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def without(lines: Sequence[SourceLine], used: Iterable[SourceLine]) -> Sequence[SourceLine]:
    """The used lines are left empty, so that the others keep their neighbours."""
    gone = {*used}
    return [SourceLine(line.source, line.number, "") if line in gone else line for line in lines] if gone else lines


def places(lines: Sequence[SourceLine]) -> str:
    """`lines 3, 4 and 9 of a.txt`."""
    lines = list(dict.fromkeys(lines))
    first = [line for line in lines if line.source == lines[0].source][:_MOST_PLACES]
    numbers = f"line{'s' if first[1:] else ''} {listed(str(line.number) for line in first)}"
    more = f" and {len(lines) - len(first):,} more" if len(lines) > len(first) else ""
    return f"{numbers} of {file_name(lines[0].source)}{more}"


def lines_of(text: SourceText) -> Iterator[SourceLine]:
    """A run of empty lines is given as one."""
    content = _COLOURS.sub("", text.content).translate(_TYPOGRAPHY)
    for line_end in "\r\r\r\n", "\r\r\n", "\r\n", "\r":
        content = content.replace(line_end, "\n")
    number, position = 1, 0
    for count, line in enumerate(_LINE.finditer(content)):
        if count == _MOST_LINES:
            raise Failure(
                f"{file_name(text.name)} is a text of over {_MOST_LINES:,} lines.",
                "Give only the part with the settings and the host's figures.",
            )
        if count and line.start() - position > 1:
            yield SourceLine(text.name, number + 1, "")
        number, position = number + line.start() - position, line.end()
        start, overflow = line[0][:_LONGEST_LINE], line[0][_LONGEST_LINE:]
        start = _FENCE.sub("", _QUOTING.sub("", start if overflow else start.rstrip()))
        yield SourceLine(text.name, number, start if overflow else start.rstrip(), overflow)
