"""Which of the values that a text gives for a setting is in force."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from pgcaliper.collect.ticket.conf import AUTO_CONF
from pgcaliper.collect.ticket.text import Given, SettingOrigin, SourceLine, places
from pgcaliper.collect.ticket.values import (
    AmbiguousNumberError,
    as_shown,
    definitions,
    depends_on_version,
    number_question,
    question,
)
from pgcaliper.interpret.rows import SettingRow
from pgcaliper.model.errors import Failure
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.snapshot import Question
from pgcaliper.model.units import counted

_SOURCES = {"default", "override", "client", "session", "configuration file", "command line", "environment variable"}
_SOURCES |= {"database", "user", "database user", "global"}
_OF_THE_SESSION = {"transaction_read_only", "transaction_isolation", "transaction_deferrable"}
_STRENGTH = {origin: rank for rank, origin in enumerate(get_args(SettingOrigin))}
_FIGURE = re.compile(r"[-+]?[\d.,' _]{1,40}(?:e[-+]?\d{1,4})?[A-Za-z]{0,3}")
_Value = tuple[Given, SettingRow]


class Precedence:
    """A value that is not read hides the weaker ones, which would otherwise pass for the one in force."""

    def __init__(self, entries: Sequence[Given], version: float | None) -> None:
        self._version = version
        self.cautions: list[str] = []
        self.questions: list[Question] = []
        self.used: list[SourceLine] = []
        self.unread: dict[str, SourceLine] = {}
        self.withheld: set[str] = set()
        in_sentences = {(each.line, each.name) for each in entries if each.origin == "sentence"}
        by_name: dict[str, list[Given]] = defaultdict(list)
        for given in sorted(entries, key=lambda each: _STRENGTH[each.origin]):
            read_twice = given.origin == "file" and (given.line, given.name) in in_sentences
            if given.name in definitions() and not read_twice:
                by_name[given.name].append(given)
        self.rows = [row for name, found in by_name.items() if (row := self._in_force(name, self._values(found)))]
        if self.withheld:
            self.cautions.append(f"Not kept, as text can hold a secret: {counted(len(self.withheld), 'setting')}.")

    def _values(self, found: Sequence[Given]) -> list[_Value]:
        values: list[_Value] = []
        for given in found:
            definition = definitions()[given.name]
            if definition.type == "string" and not given.certain:
                continue
            if definition.may_hold_secret:
                self.withheld.add(given.name)
            elif given.name not in _OF_THE_SESSION and given.columns.get("applied") not in ("f", "false"):
                try:
                    values.append((given, self._row(given)))
                except AmbiguousNumberError as error:
                    self.questions += number_question(given, error)
                    values = []
                except ValueError as error:
                    if given.certain:
                        self._misread(given, str(error))
                        values = []
                    continue
            self.used.append(given.line)
        return values

    def _row(self, given: Given) -> SettingRow:
        definition, columns = definitions()[given.name], given.columns
        shown = as_shown(given, self._version)
        if self._version is None and depends_on_version(given):
            self.cautions.append(f"{given.name} has no unit, and is read as MB. Before PostgreSQL 10 it counts 16 MB.")
        source = columns.get("source", "")
        if source == "session" and (reset := columns.get("reset_val")):
            return self._row(replace(given, value=reset, columns=columns | {"source": ""}))
        if given.origin in ("file", "automatic", "command line"):
            source = "command line" if given.origin == "command line" else "configuration file"
        return SettingRow(
            name=definition.name,
            shown=shown,
            context=definition.context,
            source=source if source in _SOURCES else "source not shown",
            unit=definition.unit or None,
            source_file=AUTO_CONF if given.origin == "automatic" else columns.get("sourcefile") or None,
            pending_restart=columns.get("pending_restart", "").lower() in ("t", "true"),
        )

    def _misread(self, given: Given, reason: str) -> None:
        """A figure that no server would accept casts doubt on the whole text. A placeholder does not."""
        if given.name in SETTINGS and _FIGURE.fullmatch(given.value):
            figure = f"{given.value} {given.columns.get('unit', '')[:8]}".strip()
            raise Failure(
                f"The text holds PostgreSQL's settings, but {given.name}, on {given.line.place}, {reason}: {figure}.",
                "Correct the line or remove it.",
            )
        self.unread[f"settings.{given.name}"] = given.line

    def _in_force(self, name: str, values: Sequence[_Value]) -> SettingRow | None:
        if not values:
            return None
        given, row = values[-1]
        if name not in SETTINGS:
            return row
        # Nothing says which of two running values is the later, or whether a sentence is newer than a file.
        rival_origin = "running" if given.origin == "running" else "sentence"
        rivals = [each for each in values if each[0].origin == rival_origin]
        if len({each.shown for _, each in (*rivals, values[-1])}) > 1:
            contest = {f"{each.shown}, on line {its.line.number}": [its] for its, each in (*rivals, values[-1])}
            lines = list(dict.fromkeys(found[0].line for found in contest.values()))
            self.questions += question(f"The text gives more than one value of {name}, on {places(lines)}.", contest)
            return None
        configured = [each for each in values if each[0].origin not in ("running", "sentence")]
        if not configured:
            return row
        last_given, last = configured[-1]
        if any(each.shown != last.shown and its.origin == last_given.origin for its, each in configured):
            self.cautions.append(
                f"{name} is set more than once. The last wins: {last.shown}, on {last_given.line.place}."
            )
        if last.shown in (row.shown, SETTINGS[name].automatic):
            return row
        self.cautions.append(
            f"The files set {name} to {last.shown}, but the server runs with {row.shown}, which is used."
        )
        return structs.replace(row, pending_restart=row.pending_restart or row.context == "postmaster")
