"""Units as people write them: `8 gigs`, `8192 (MB)`, `work_mem [MiB]: 64`, or once for a whole list."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pgcaliper.collect.ticket.text import Given, SourceLine
from pgcaliper.collect.ticket.values import definitions

_SPELLINGS = {
    "kB": r"ki?b|k|kilobytes?",
    "MB": r"mi?b|m|megs?|megabytes?",
    "GB": r"gi?b|g|gigs?|gigabytes?",
    "TB": r"ti?b|terabytes?",
    "B": r"bytes",
    "ms": r"ms|milliseconds?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
}
_UNIT = "|".join(_SPELLINGS.values())
_IN_BRACKETS = rf" {{0,3}}[(\[](?:(?:values?|units?|sizes?):? )?(?:in )?({_UNIT})[)\]]"
_AFTER_FIGURE = re.compile(rf"(?i)(?<=\d)(?:{_IN_BRACKETS}|[ -]?(gigs?|megs?|(?:kilo|mega|giga|tera)bytes?)\b)")
_AFTER_NAME = re.compile(rf"(?i)(?<=[a-z]){_IN_BRACKETS}([ \t:=|]{{1,80}}\d[\d.,]{{0,16}})(?= *(?:\||$|[,;] ))")
_ON_ITS_OWN = re.compile(rf"(?i)(?<!\d )(?:(?<![^\W_])(?=\w\w)|(?<=[(\[])(?=\w[)\]]))({_UNIT})(?![^\W_])")
_FOR_A_LIST = re.compile(
    rf"(?i)\b(?:values?|sizes?|figures|numbers|settings|units?|all|everything)\b[a-z ]{{0,24}}(?:\bin |[(\[:] ?)"
    rf"(?=\w\w)(?:{_UNIT})\b"
)


def _standard(spelling: str) -> str:
    return next(unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, spelling, re.IGNORECASE))


def with_units_attached(line: SourceLine) -> SourceLine:
    text = _AFTER_FIGURE.sub(lambda match: _standard(match[1] or match[2]), line.text)
    text = _AFTER_NAME.sub(lambda match: match[2] + _standard(match[1]), text)
    return line if text == line.text else replace(line, text=text)


def unit_named_in(text: str) -> str:
    """One that follows no figure, as in a heading. Empty if there is none."""
    return _standard(match[1]) if (match := _ON_ITS_OWN.search(text)) else ""


def under_a_unit(lines: Sequence[SourceLine], found: Sequence[Given]) -> Iterator[Given]:
    """The bare figures in a text that says, for example, `all values in MB`. PostgreSQL would read them otherwise."""
    bare = [
        each
        for each in found
        if each.value.isdigit() and int(each.value[:18]) and not each.columns.get("unit") and each.name in definitions()
    ]
    if bare:
        noted = {line.source for line in lines if _FOR_A_LIST.search(line.text[:500].partition("#")[0])}
        yield from (each for each in bare if each.line.source in noted and definitions()[each.name].unit)
