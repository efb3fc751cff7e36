"""PostgreSQL's settings and version, from wherever a text gives them, as the rows of an inspection."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import json, structs

from pgcaliper.collect.ticket.conf import AUTO_CONF, PATRONI_BANNER, configuration
from pgcaliper.collect.ticket.psql import printed_settings
from pgcaliper.collect.ticket.text import Part, SourceLine
from pgcaliper.collect.ticket.values import Given, as_shown, definitions, depends_on_version
from pgcaliper.interpret.rows import SettingRow
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import major_version
from pgcaliper.model.platforms import PATRONI, marker_names
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import counted, listed

_ONE_SERVER = "Give the text of one server, at one time."
_VERSION = r"(9\.[0-6](?:\.\d{1,2})?|[1-9]\d(?:\.\d{1,2})?)"
_BANNER = re.compile(rf"PostgreSQL {_VERSION}\b.{{0,80}} (?:on|compiled by) .*\d\d-bit|^psql \(.*, server {_VERSION}\b")
_SOURCES = {"default", "override", "client", "session", "configuration file", "command line", "environment variable"}
_SOURCES |= {"database", "user", "database user", "global"}
_OF_THE_SESSION = {"transaction_read_only", "transaction_isolation", "transaction_deferrable"}
_MOST_NAMED = 5


def recognise_settings(lines: Sequence[SourceLine], version: float | None) -> Iterator[Part]:
    printed = list(printed_settings(lines))
    taken = {each.line for each in printed if each.name in definitions()}
    conf = configuration([replace(line, text="") if line in taken else line for line in lines])
    versions = _versions(lines, printed)
    if versions:
        version = major_version(versions[0][1])
        yield Part("the version", [line for line, _ in versions], rows={"version": f'"{versions[0][1]}"'})

    reader = _Reader(version)
    ordinary, automatic, running = (reader.read(each) for each in (conf.ordinary, conf.automatic, printed))
    _require_one_server(running)
    in_files = {setting.name: _from_file(setting, None) for _, setting in ordinary}
    in_files |= {setting.name: _from_file(setting, AUTO_CONF) for _, setting in automatic}
    in_force = {setting.name: setting for _, setting in running}
    cautions = [*reader.cautions, *_set_twice(ordinary), *_not_in_force(in_files, in_force)]
    if conf.not_sent:
        places = listed(line.place for line in conf.not_sent[:_MOST_NAMED])
        cautions.append(f"An include, on {places}, names files that were not sent. Their settings may differ.")
    if ordinary and not (automatic or running or any("manually" in line.text for line in conf.banners)):
        cautions.append(f"{AUTO_CONF} was not sent. What ALTER SYSTEM has set there overrides postgresql.conf.")
    if reader.withheld:
        cautions.append(f"Not kept, as text can hold a secret: {counted(len(reader.withheld), 'setting')}.")

    for name in _differing(in_files, in_force):
        if in_force[name].context == "postmaster":
            in_force[name] = structs.replace(in_force[name], pending_restart=True)
    rows = {"settings": json.encode(list((in_files | in_force).values())).decode()} if in_files or in_force else {}
    markers = _markers([*printed, *conf.ordinary, *conf.automatic])
    markers += sorted(PATRONI.markers) if any(PATRONI_BANNER in line.text for line in conf.banners) else []
    if markers:
        rows["markers"] = json.encode(markers).decode()
    printer = "pg_settings" if any(given.columns.keys() & {"source", "vartype"} for given, _ in running) else ""
    titles = {"postgresql.conf": ordinary, AUTO_CONF: automatic, printer or "settings printed by psql": running}
    for title, found in titles.items():
        if found:
            yield Part(f"{title} ({counted(len({each.name for _, each in found}), 'setting')})", ())
    used = [*reader.used, *conf.banners, *conf.not_sent]
    if used:
        yield Part("", used, {}, rows, {"pg_settings": "the text sent"}, tuple(cautions))


Found = list[tuple[Given, SettingRow]]


class _Reader:
    def __init__(self, version: float | None) -> None:
        self._version = version
        self.cautions: list[str] = []
        self.used: list[SourceLine] = []
        self.withheld: set[str] = set()

    def read(self, entries: Sequence[Given]) -> Found:
        found = []
        for given in entries:
            definition = definitions().get(given.name)
            if definition is None or given.name in _OF_THE_SESSION:
                continue
            if definition.may_hold_secret:
                if given.certain:
                    self.withheld.add(given.name)
                    self.used.append(given.line)
            elif (given.certain or definition.type != "string" or given.columns) and (setting := self._setting(given)):
                found.append((given, setting))
                self.used.append(given.line)
        return found

    def _setting(self, given: Given) -> SettingRow | None:
        definition, columns = definitions()[given.name], given.columns
        try:
            shown = as_shown(given, self._version)
        except ValueError as error:
            if given.certain:
                self._misread(given, str(error))
            return None
        if self._version is None and depends_on_version(given):
            self.cautions.append(f"{given.name} has no unit, and is read as MB. Before PostgreSQL 10 it counts 16 MB.")
        source = columns.get("source", "")
        if source == "session" and (reset := columns.get("reset_val")):
            return self._setting(replace(given, value=reset, columns=columns | {"source": ""}))
        return SettingRow(
            name=definition.name,
            shown=shown,
            context=definition.context,
            source=source if source in _SOURCES else "source not shown",
            unit=definition.unit or None,
            source_file=columns.get("sourcefile") or None,
            pending_restart=columns.get("pending_restart", "").lower() in ("t", "true"),
        )

    def _misread(self, given: Given, reason: str) -> None:
        """A default in place of a value that the advice rests on would be a silent error."""
        problem = f"{given.name}, on {given.line.place}, {reason}"
        if given.name in SETTINGS and re.fullmatch(r"[\d.,' _]{1,16}[A-Za-z]{0,3}", given.value):
            raise Failure(f"{problem}: {given.value}.", "Correct the line or remove it.")


def _from_file(setting: SettingRow, file: str | None) -> SettingRow:
    return SettingRow(setting.name, setting.shown, setting.context, "configuration file", setting.unit, file)


def _versions(lines: Sequence[SourceLine], printed: Sequence[Given]) -> list[tuple[SourceLine, str]]:
    found = [(line, match[1] or match[2]) for line in lines if (match := _BANNER.search(line.text[:500]))]
    for given in printed:
        if given.name == "server_version" and (match := re.match(_VERSION, given.value)):
            found.append((given.line, match[1]))
        elif given.name == "server_version_num" and re.fullmatch(r"\d{5,6}", given.value, re.ASCII):
            major, rest = divmod(int(given.value), 10000)
            found.append((given.line, f"{major}.{rest}" if major >= 10 else f"{major}.{rest // 100}.{rest % 100}"))
    for line, version in found:
        if major_version(version) != major_version(found[0][1]):
            raise Failure(
                f"The text gives two versions: {found[0][1]} on {found[0][0].place}, and {version} on {line.place}.",
                _ONE_SERVER,
            )
    return found


def _require_one_server(running: Found) -> None:
    first: dict[str, tuple[Given, SettingRow]] = {}
    for given, setting in running:
        earlier, its = first.setdefault(given.name, (given, setting))
        if its.shown != setting.shown and given.name in SETTINGS:
            raise Failure(
                f"The text gives two values of {given.name} in force: {its.shown} on {earlier.line.place}, and "
                f"{setting.shown} on {given.line.place}.",
                _ONE_SERVER,
            )


def _set_twice(found: Found) -> Iterator[str]:
    last = {given.name: (given, setting) for given, setting in found}
    for name in dict.fromkeys(given.name for given, each in found if each.shown != last[given.name][1].shown):
        if name in SETTINGS:
            given, setting = last[name]
            yield f"{name} is set more than once. The last wins: {setting.shown}, on {given.line.place}."


def _differing(in_files: dict[str, SettingRow], in_force: dict[str, SettingRow]) -> list[str]:
    names = sorted(in_files.keys() & in_force.keys() & SETTINGS.keys())
    return [name for name in names if in_files[name].shown not in (in_force[name].shown, SETTINGS[name].automatic)]


def _not_in_force(in_files: dict[str, SettingRow], in_force: dict[str, SettingRow]) -> Iterator[str]:
    for name in _differing(in_files, in_force):
        yield (
            f"The files set {name} to {in_files[name].shown}, but the server runs with "
            f"{in_force[name].shown}, which is used."
        )


def _markers(entries: Sequence[Given]) -> list[str]:
    """Names that give a managed service away, as the inspection lists them."""
    names = [given.name for given in entries]
    return [f"setting {pattern}" for pattern in marker_names("setting") if fnmatch.filter(names, pattern)]
