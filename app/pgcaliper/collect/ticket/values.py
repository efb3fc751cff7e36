"""One setting's value, from any of PostgreSQL's spellings to the one that `SHOW` prints."""

import csv
import functools
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pgcaliper.assets import resource
from pgcaliper.collect.ticket.text import Given
from pgcaliper.model.facts import Value
from pgcaliper.model.settings import INT_MAX, SETTINGS
from pgcaliper.model.snapshot import Question
from pgcaliper.model.units import DURATION_UNITS, parse_size, seconds_in, show_duration, show_size

# Any other text can hold a secret, as primary_conninfo and archive_command do. The inspection reads the same ones.
_HARMLESS_TEXT = {
    "shared_preload_libraries",
    "server_encoding",
    "data_directory",
    "config_file",
    "cluster_name",
    "debug_io_direct",
}
_SWITCHES = {"true": "on", "yes": "on", "1": "on", "t": "on", "false": "off", "no": "off", "0": "off", "f": "off"}
_QUANTITY = re.compile(r"([-+]?(?:\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})(?:e[-+]?\d{1,2})?)\s*([a-z]{0,5})", re.I | re.A)
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:([.,' _])\d{3})(?:\2\d{3}){0,4})( ?[a-z]{0,5})", re.I | re.A)
_UNIT_COLUMN = re.compile(r"(?:[1-9]\d{0,3})?(?:B|kB|MB|GB)|ms|s|min", re.ASCII)
_COUNTED_IN_SEGMENTS = {"max_wal_size", "min_wal_size"}


@dataclass(frozen=True)
class Definition:
    """A row of resources/settings.tsv, which is pg_settings of every supported version, and the manual of the next."""

    name: str
    type: str
    unit: str
    context: str
    choices: tuple[str, ...]

    @property
    def may_hold_secret(self) -> bool:
        return self.type == "string" and self.name not in _HARMLESS_TEXT


class AmbiguousNumberError(ValueError):
    """Such as 1.500, which is fifteen hundred to half the world."""

    def __init__(self, readings: tuple[str, str]) -> None:
        super().__init__("has a separator that could mark thousands or decimals")
        self.readings = readings


@functools.cache
def definitions() -> dict[str, Definition]:
    """By the name in lower case."""
    rows = csv.reader(resource("settings.tsv").read_text(encoding="utf-8").splitlines()[1:], delimiter="\t")
    return {
        name.lower(): Definition(name, kind, unit, context, tuple(",".join(choices).split(",")))
        for name, kind, unit, context, *choices in rows
    }


def depends_on_version(given: Given) -> bool:
    return given.name in _COUNTED_IN_SEGMENTS and given.value.isdigit() and not given.columns.get("unit")


def as_shown(given: Given, version: float | None) -> str:
    """Raises ValueError, with the reason in words."""
    definition, value = definitions()[given.name], given.value.strip()
    if definition.type == "string":
        return value
    if definition.type in ("bool", "enum"):
        choices = {each.lower(): each for each in definition.choices if each} or {"on": "on", "off": "off"}
        if choice := choices.get(value.lower()) or choices.get(_SWITCHES.get(value.lower(), "")):
            return choice
        raise ValueError(f"is not one of {', '.join(choices)}")
    if re.fullmatch(r"0[0-7]{1,11}|0x[0-9a-f]{1,8}", value, re.IGNORECASE) and definition.type == "integer":
        if given.name.endswith(("_mode", "_permissions")):
            return value
        value = str(int(value, 16 if "x" in value.lower() else 8))
    shown = _quantity(_without_separators(value, definition), _unit(given, version), definition)
    if (setting := SETTINGS.get(given.name)) and shown != setting.automatic:
        amount = -1 if shown.startswith("-") else 0 if shown == "0" else setting.amount(shown)
        # The lowest value differs between versions, so only one that none accepts is refused.
        if not min(setting.minimum, 1) <= amount <= setting.maximum:
            raise ValueError("is outside its range")
    return shown


def is_readable(given: Given) -> bool:
    """Whether it is a setting with a value, even if that value has two readings."""
    try:
        return given.name in definitions() and bool(as_shown(given, None))
    except ValueError as error:
        return isinstance(error, AmbiguousNumberError)


def as_entries(found: Sequence[Given], version: float | None = None) -> dict[str, Value]:
    """As they would be entered, without any that is not valid or could hold a secret."""
    entries: dict[str, Value] = {}
    for given in found:
        if given.name in definitions() and definitions()[given.name].type != "string":
            with suppress(ValueError):
                entries[f"settings.{given.name}"] = as_shown(given, version)
    return entries


def question(cause: str, readings: Mapping[str, Sequence[Given]]) -> tuple[Question, ...]:
    """Empty if no reading gives a value."""
    valid = {label: entries for label, found in readings.items() if (entries := as_entries(found))}
    return (Question(cause, valid),) if valid else ()


def number_question(given: Given, error: AmbiguousNumberError) -> tuple[Question, ...]:
    readings = [as_entries([replace(given, value=value)]) for value in error.readings]
    cause = f"{given.name}, on {given.line.place}, is {given.value}: the separator could mark thousands or decimals."
    valid = {str(value): entries for entries in readings for value in entries.values()}
    return (Question(cause, valid),) if valid else ()


def _without_separators(value: str, definition: Definition) -> str:
    grouped = _GROUPED.fullmatch(value)
    if not grouped or (definition.type == "real" and grouped[2] == "." and grouped[1].count(".") == 1):
        return re.sub(r"^(\d+),(\d{1,2})(?!\d)", r"\1.\2", value)
    number, separator, unit = grouped.groups()
    whole = number.replace(separator, "") + unit
    # In a count a comma marks thousands. A point may not, as PostgreSQL accepts 1.500 and rounds it.
    may_be_decimal = separator == "." or (separator == "," and (unit or definition.type == "real"))
    if may_be_decimal and number.count(separator) == 1:
        raise AmbiguousNumberError((whole, f"{number.replace(separator, '.')}0{unit}"))
    return whole


def _unit(given: Given, version: float | None) -> str:
    own, stated = definitions()[given.name].unit, given.columns.get("unit", "")
    if own and stated[:1].isdigit() and not _UNIT_COLUMN.fullmatch(stated):
        raise ValueError("has a unit that PostgreSQL does not use")
    if own and _UNIT_COLUMN.fullmatch(stated) and (stated in DURATION_UNITS) == (own in DURATION_UNITS):
        return stated
    return "16MB" if depends_on_version(given) and (version or 10) < 10 else own


def _quantity(value: str, unit: str, definition: Definition) -> str:
    match = _QUANTITY.fullmatch(value)
    if not match or (match[2] and not unit):
        raise ValueError("is not a number" + (" with or without a unit" if unit else ""))
    number = float(match[1])
    if abs(number) > (INT_MAX * 2**20 if match[2] else INT_MAX) and (unit or definition.type == "integer"):
        raise ValueError("is outside its range")
    if not unit or number <= 0:
        return str(round(number)) if definition.type == "integer" else f"{number:g}"
    if unit in DURATION_UNITS:
        if (match[2] or unit).lower() not in DURATION_UNITS:
            raise ValueError("is not a time, such as 30s or 5min")
        return show_duration(number * seconds_in(match[2] or unit))
    return _size(number, match[2] or unit, unit if unit[0].isdigit() else definition.unit)


def _size(number: float, typed_unit: str, own_unit: str) -> str:
    try:
        typed, step = (parse_size(unit if unit[0].isdigit() else f"1{unit}") for unit in (typed_unit, own_unit))
    except ValueError:
        raise ValueError("is not a size, such as 512MB") from None
    return show_size(math.floor(number * typed / step + 0.5) * step)
