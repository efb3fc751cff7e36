"""One value as a person typed it, checked against the vocabulary."""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Value
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import GB, KB, MB, TB, Unit, human_size, parse_size, seconds_in
from pgcaliper.model.vocabulary import TERMS, Term, term

LONGEST_VALUE = 1000
LARGEST_SIZE = 65536 * TB
LARGEST_NUMBER = 10**10
# Close enough to be a slip of the fingers, yet further than any two real settings are from each other.
MISSPELT_SETTING = 0.9

_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_BOUNDS = {
    "host.memory.total": (64 * MB, 1024 * TB),
    "host.memory.limit": (16 * MB, LARGEST_SIZE),
    "host.page_size": (4 * KB, 256 * KB),
    "host.huge_pages.size": (64 * KB, 16 * GB),
    "host.cpu.count": (1, 65536),
    "host.cpu.limit": (0.01, 65536),
    "host.numa_nodes": (1, 4096),
    "host.vm.overcommit_memory": (0, 2),
    "host.vm.swappiness": (0, 200),
    "server.bits": (32, 64),
    "application.instances": (1, 10**6),
    "application.pool_size": (1, 10**6),
    "server.connections.total": (0, 262143),
    "server.connections.active": (0, 262143),
    "server.connections.idle_in_transaction": (0, 262143),
}
_POWERS_OF_TWO = ("host.page_size", "host.huge_pages.size")


def parse_entry(key: str, typed: object) -> Value:
    entry = _term(key)
    try:
        text = _as_text(typed)
        if key.startswith("settings."):
            setting = SETTINGS.get(entry.label)
            return setting.normalise(text) if setting else text
        if key == "server.version":
            return _version(text)
        if entry.choices:
            return _choice(entry, text)
        return _bounded(entry, _parser(entry.unit)(text))
    except ValueError as error:
        raise Failure(f"{key} cannot be used: {error}.", "Correct the value, or leave it out.") from None


def _term(key: str) -> Term:
    entry = term(key) if re.fullmatch(r"[\w.-]{1,200}\w", key, re.ASCII) else None
    if entry is None:
        raise Failure(f"{key[:200]!r} is not a known key.", f"Did you mean {_nearest(key[:200])}?")
    if not entry.enterable:
        raise Failure(f"{key} is only ever measured, never entered.", "Leave it out.")
    if key.startswith("settings.") and entry.label not in SETTINGS:
        for name in difflib.get_close_matches(entry.label, SETTINGS, 1, MISSPELT_SETTING):
            raise Failure(f"{key} is not a PostgreSQL setting.", f"Did you mean settings.{name}?")
    return entry


def _nearest(key: str) -> str:
    keys = [each.key for each in TERMS.values() if each.enterable] + [f"settings.{name}" for name in SETTINGS]
    if key in ("host.memory", "host.ram", "memory", "ram"):
        return "host.memory.total"
    # A right name under a wrong or missing heading is the commonest slip.
    same_ending = [known for known in keys if known.rpartition(".")[2] == key.rpartition(".")[2]]
    return difflib.get_close_matches(key, same_ending or keys, 1, 0)[0]


def _as_text(typed: object) -> str:
    if isinstance(typed, bool):
        return "on" if typed else "off"
    if not isinstance(typed, str | int | float):
        raise ValueError("it takes one number, word or text")
    text = " ".join(str(typed).split())
    if not text:
        raise ValueError("it is empty")
    if len(text) > LONGEST_VALUE or not text.isprintable():
        raise ValueError("it is too long, or holds control characters")
    return text


def _version(text: str) -> str:
    pattern = r"(?:postgres(?:ql)? ?|pg ?|v)?((\d{1,2})(?:\.\d{1,2}){0,2}(?:(?:beta|rc)\d|devel)?)(?: \D.*)?"
    match = re.fullmatch(pattern, text, re.IGNORECASE | re.ASCII)
    if not match or int(match[2]) < 9 or not re.match(r"9\.[0-6](?!\d)|[1-9]\d", match[1]):
        raise ValueError(f"{text!r} is not a PostgreSQL version from 9.0 on, such as 9.6.24 or 16.4")
    return match[1].lower()


def _choice(entry: Term, text: str) -> str:
    def letters(words: str) -> str:
        return re.sub(r"[\s_-]", "", words.lower())

    for value, name in entry.choices.items():
        if letters(text) in (letters(value), letters(name)):
            return value
    raise ValueError(f"{text!r} is not one of {', '.join(entry.choices)}")


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"{text!r} is neither true nor false")
    return _FLAGS[text.lower()]


def _ungrouped(text: str) -> str:
    return re.sub(r"^[1-9]\d{0,2}(?:[,_ ]\d{3})+(?![\d,])", lambda digits: re.sub(r"\D", "", digits[0]), text)


def _number(text: str) -> float:
    if not re.fullmatch(r"\d{1,10}(\.\d{1,20})?", _ungrouped(text), re.ASCII):
        raise ValueError(f"{text!r} is not a number of zero or more, such as 20 or 0.5")
    return float(_ungrouped(text))


def _count(text: str) -> int:
    # 1.000 is a thousand to half the world.
    if not re.fullmatch(r"\d{1,10}(\.00?)?", _ungrouped(text), re.ASCII):
        raise ValueError(f"{text!r} is not a whole number of zero or more")
    return int(float(_ungrouped(text)))


def _size(text: str) -> int:
    if re.fullmatch(r"\d,\d{3} ?[tp]i?b?", text, re.IGNORECASE):
        raise ValueError(f"the comma in {text!r} could mark decimals or thousands")
    return parse_size(_ungrouped(text))


def _duration(unit: Unit, text: str) -> float:
    """A bare number is in the fact's own unit."""
    if match := re.fullmatch(r"([\d.,]+) ?([a-z]+)", text.lower()):
        with suppress(ValueError):
            return Unit.SECONDS.convert(_number(match[1]) * seconds_in(match[2]), unit)
    return _number(text)


def _share(text: str) -> float:
    share = _number(text[:-1].strip()) / 100 if text.endswith("%") else _number(text)
    if share > 1:
        raise ValueError(f"{text!r} is not a share, such as 0.25 or 25%")
    return share


def _bounded(entry: Term, value: Value) -> Value:
    if isinstance(value, str | bool):
        return value
    low, high = _BOUNDS.get(entry.key, (0, LARGEST_SIZE if entry.unit.in_bytes else LARGEST_NUMBER))
    if not low <= value <= high:
        raise ValueError(f"{entry.show(value)} is outside its range, {entry.show(low)} to {entry.show(high)}")
    if entry.key == "server.bits" and value not in (32, 64):
        raise ValueError("a build has 32 or 64 bits")
    if entry.key in _POWERS_OF_TWO and int(value).bit_count() != 1:
        raise ValueError(f"no machine has pages of {human_size(value)}")
    return value


def _parser(unit: Unit) -> Callable[[str], Value]:
    if unit.dimension == "time":
        return partial(_duration, unit)
    parsers: dict[Unit, Callable[[str], Value]] = {
        Unit.TEXT: str,
        Unit.FLAG: _flag,
        Unit.COUNT: _count,
        Unit.SHARE: _share,
    }
    return _size if unit.in_bytes else parsers.get(unit, _number)
