"""A copy of an assessment that does not tell whose server it is, built from what is known to be safe."""

import functools
import re
import shlex
import typing
from collections.abc import Iterator, Mapping
from enum import Enum

from msgspec import NODEFAULT, Struct
from msgspec.structs import fields, replace

from pgcaliper.export.known_words import all_known
from pgcaliper.export.pseudonyms import CLIENT, Pseudonyms
from pgcaliper.export.text_fields import FieldPolicy, Name, Text, rules_for
from pgcaliper.model.assessment import Assessment, JournalEntry
from pgcaliper.model.difference import ChangedFact
from pgcaliper.model.findings import Finding
from pgcaliper.model.fleet import Cluster, Fleet
from pgcaliper.model.observation import Marker
from pgcaliper.model.probes import OWN_SCRIPT_HEADING
from pgcaliper.model.vocabulary import term

WITHHELD = "(withheld)"

_PLAIN_VALUE = re.compile(r"-?[\d.]+(e[-+]?\d+)?\s?[A-Za-z]{0,3}|((read|repeatable) )?[\w.-]*", re.ASCII)
_PATH_SETTING = re.compile(r"_(directory|file)$")
# Lists of libraries, which the plan may extend and so has to repeat.
_LIBRARIES = {"shared_preload_libraries"}
_SCRIPT = re.compile(rf"\A{OWN_SCRIPT_HEADING}|;\s*\Z|^\\", re.MULTILINE)
_FLAG_OR_NUMBER = re.compile(r"-[A-Za-z]|--[a-z-]+|\d{1,6}|(bs|count)=\d+")
_DEVICES = "host.storage.devices"


def redacted(assessment: Assessment, *, keep_own_words: bool = False) -> Assessment:
    """Nothing can tell which of the consultant's own words are names, so they go unless they are asked for.

    They then lose the names that the assessment knows, and addresses and paths.
    """
    return _Copier(_pseudonyms(assessment), keep_own_words).assessment(assessment)


def redacted_text(assessment: Assessment, text: str) -> str:
    """For the consultant's text from outside the assessment that is printed with it."""
    return _pseudonyms(assessment).in_text(text)


def redacted_fleet(fleet: Fleet, text: str) -> tuple[Fleet, str]:
    """For a report: a name has one pseudonym on every server, and in that text."""
    names = _pseudonyms(*fleet.servers)
    copier = _Copier(names, keep_own_words=True)
    clusters = typing.cast(tuple[Cluster, ...], copier.copy(fleet.clusters, Text.CODE))
    return Fleet(tuple(map(copier.assessment, fleet.servers)), clusters), names.in_text(text)


def _pseudonyms(*assessments: Assessment) -> Pseudonyms:
    settings: list[str] = []
    names: list[tuple[str, str]] = []
    for assessment in assessments:
        facts = assessment.facts
        # A role named `vacuum` must not take a bite out of a setting's name.
        planned = assessment.advice.plan.settings if assessment.advice else {}
        settings += [name for name in (*facts.under("settings"), *planned) if re.fullmatch("[a-z]+_[a-z_]+", name)]
        names += [*_names_in(assessment, Text.CODE), ("cluster", facts.text("server.cluster") or "")]
        paths = [str(fact.value) for name, fact in facts.under("settings").items() if _PATH_SETTING.search(name)]
        paths += [detail.source_file for detail in facts.setting_details.values() if detail.source_file]
        # In a sentence, nothing else shows where a folder with a space in its name ends.
        names += [("folder", folder) for path in paths for folder in re.split(r"[/\\]", path) if " " in folder]
    clients = [assessment.client for assessment in assessments]
    return Pseudonyms(assessments[0].identity, clients, keep=settings, others=names)


def _names_in(value: object, rule: FieldPolicy | None) -> Iterator[tuple[str, str]]:
    """Each stored name, with its kind."""
    match value:
        case str() if isinstance(rule, Name):
            yield rule.kind, value
        case Struct() if rule is not Text.DROPPED:
            for name, inner in rules_for(type(value)).items():
                yield from _names_in(getattr(value, name), inner)
        case dict():
            for_keys, for_values = rule if isinstance(rule, tuple) else (rule, rule)
            for key, item in value.items():
                yield from _names_in(key, for_keys)
                yield from _names_in(item, for_values)
        case tuple() | list() | frozenset() if not _only_numbers(value):
            for item in value:
                yield from _names_in(item, rule)


def _only_numbers(items: typing.Collection[object]) -> bool:
    """Spares a walk over millions of samples."""
    return set(map(type, items)) <= {float, int, type(None)}


class _Copier:
    def __init__(self, names: Pseudonyms, keep_own_words: bool) -> None:
        self._names = names
        self._keep_own_words = keep_own_words
        # The same sources and statements recur on every server.
        self._text = functools.cache(self._redacted_text)

    def assessment(self, assessment: Assessment) -> Assessment:
        own_codes = {finding.code: f"own-{number}" for number, finding in enumerate(assessment.own_findings, 1)}
        renumbered = replace(
            assessment,
            own_findings=tuple(replace(finding, code=own_codes[finding.code]) for finding in assessment.own_findings),
            decisions={own_codes.get(code, code): decision for code, decision in assessment.decisions.items()},
        )
        copy = replace(typing.cast(Assessment, self.copy(renumbered, Text.CODE)), redacted=True)
        return copy if self._keep_own_words else _with_numbered_scenarios(copy)

    def copy(self, value: object, rule: FieldPolicy, key: str = "") -> object:
        """`key` is that of the fact which the value belongs to, if any."""
        match value:
            case Enum():
                return value
            case str():
                return value and self._text(value, rule, key)
            case bytes():
                return b""
            case tuple() | list() | frozenset() if not _only_numbers(value):
                return type(value)(self.copy(item, rule, key) for item in value)
            case dict():
                return self._mapping(value, rule)
            case Struct():
                return self._record(value, value.key if isinstance(value, ChangedFact) else key)
        return value

    def _mapping(self, mapping: Mapping[str, object], rule: FieldPolicy) -> dict[typing.Any, object]:
        if rule in (Text.FACTS, Text.SETTINGS):
            prefix = "settings." if rule is Text.SETTINGS else ""
            kept = [name for name in mapping if self._is_safe_key(prefix + name)]
            return {name: self.copy(mapping[name], Text.VALUE, prefix + name) for name in kept}
        for_keys, for_values = rule if isinstance(rule, tuple) else (rule, rule)
        return {self.copy(name, for_keys): self.copy(item, for_values) for name, item in mapping.items()}

    def _record(self, record: Struct, key: str) -> Struct:
        own = (isinstance(record, Finding) and record.code.startswith("own-")) or (
            isinstance(record, Marker) and not record.gap
        )
        changed = {}
        for name, rule in rules_for(type(record)).items():
            value = getattr(record, name)
            if rule is None or rule is Text.DROPPED:
                changed[name] = _emptied(record, name)
            elif rule is Text.JOURNAL and isinstance(record, JournalEntry):
                changed[name] = self._journal(record)
            else:
                changed[name] = self.copy(value, Text.OWN if own and name != "code" else rule, key)
        return replace(record, **changed)

    def _redacted_text(self, text: str, rule: FieldPolicy, key: str) -> str:
        names = self._names
        match rule:
            case Name(kind):
                return names.of(kind, text)
            case Text.CODE:
                return text
            case Text.WORDING:
                return names.known_words_only(names.in_prose(text))
            case Text.QUOTING:
                return names.known_words_only(names.in_text(text))
            case Text.OWN if self._keep_own_words:
                return names.in_text(text)
            case Text.PATH:
                return names.in_path(text)
            case Text.VALUE:
                return self._value(key, text)
            case Text.CLIENT:
                return CLIENT
        return WITHHELD

    def _is_safe_key(self, key: str) -> bool:
        """An application's own settings may carry a name in their key."""
        name = key.removeprefix("settings.")
        if name != key and "." in name and not name.startswith(("pg_", "auto_")):
            return False
        return all_known(key)

    def _value(self, key: str, value: str) -> str:
        if key.startswith("settings."):
            return self._setting(key.removeprefix("settings."), value)
        if key == "server.cluster":
            return self._names.of("cluster", value)
        known_as = term(key)
        if known_as and value in known_as.choices:
            return value
        return WITHHELD if key == _DEVICES else self._text(value, Text.QUOTING, key)

    def _setting(self, name: str, value: str) -> str:
        if name == "cluster_name":
            return self._names.of("cluster", value)
        if name in _LIBRARIES:
            return self._text(value, Text.QUOTING, name)
        if _PATH_SETTING.search(name) and re.search(r"[/\\]", value):
            return self._names.in_path(value)
        plain = _PLAIN_VALUE.fullmatch(value) and all_known(value) and not name.endswith(("_name", "_names"))
        return value if plain and not self._names.has_address(value) else WITHHELD

    def _journal(self, entry: JournalEntry) -> str:
        if entry.channel == "command":
            return _outline(entry.text)
        if entry.channel == "http":
            return f"GET {WITHHELD}"
        if entry.channel == "file":
            return self._names.in_path(entry.text)
        if _SCRIPT.search(entry.text) or entry.text == f"A pgbench script {WITHHELD}":
            return f"A pgbench script {WITHHELD}"
        return self._text(entry.text, Text.QUOTING, "")


def _with_numbered_scenarios(assessment: Assessment) -> Assessment:
    """Their names are withheld, and each still needs one of its own."""
    results = tuple(
        replace(result, scenario=replace(result.scenario, name=f"Scenario {number}"))
        for number, result in enumerate(assessment.scenario_results, 1)
    )
    return replace(assessment, scenarios=tuple(each.scenario for each in results), scenario_results=results)


def _emptied(record: Struct, name: str) -> object:
    field = next(each for each in fields(record) if each.name == name)
    if field.default_factory is not NODEFAULT:
        return field.default_factory()
    if field.default is not NODEFAULT:
        return field.default
    value = getattr(record, name)
    return WITHHELD if isinstance(value, str) else None if value is None else type(value)()


def _outline(command: str) -> str:
    """The program, its flags and its numbers. Any other argument may be a path, a login or a connection string."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        return WITHHELD
    program = re.split(r"[/\\]", program)[-1]
    if not re.fullmatch(r"[\w.]+", program) or not all_known(program.removesuffix(".exe")):
        return WITHHELD
    kept = [each if _FLAG_OR_NUMBER.fullmatch(each) and all_known(each) else WITHHELD for each in arguments]
    return re.sub(rf"( {re.escape(WITHHELD)})+", f" {WITHHELD}", " ".join([program, *kept]))
