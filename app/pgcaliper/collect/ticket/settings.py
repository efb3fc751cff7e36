"""PostgreSQL's settings and version, from wherever a text gives them, as the rows of an inspection."""

import difflib
import fnmatch
from collections.abc import Iterator, Sequence

from msgspec import json

from pgcaliper.collect.ticket.commands import recognise_commands
from pgcaliper.collect.ticket.conf import AUTO_CONF, INCLUDES, PATRONI_BANNER, ConfigFiles, configuration
from pgcaliper.collect.ticket.markup import plain, proposed_or_past, removed_by_diff
from pgcaliper.collect.ticket.precedence import Precedence
from pgcaliper.collect.ticket.psql import printed_settings
from pgcaliper.collect.ticket.sentences import TITLE as SENTENCES_TITLE
from pgcaliper.collect.ticket.sentences import recognise_sentences
from pgcaliper.collect.ticket.text import Given, Part, SourceLine, places, without
from pgcaliper.collect.ticket.values import definitions, is_readable, question
from pgcaliper.collect.ticket.version import versions
from pgcaliper.collect.ticket.written_tables import recognise_written_tables
from pgcaliper.collect.ticket.written_units import under_a_unit, with_units_attached
from pgcaliper.interpret.entry import MISSPELT_SETTING
from pgcaliper.model.facts import major_version
from pgcaliper.model.platforms import PATRONI, marker_names
from pgcaliper.model.settings import NEWEST_TESTED, SETTINGS
from pgcaliper.model.units import counted, listed

_MOST_NAMED = 30
_FEWEST_IN_A_FILE = 4


def recognise_settings(lines: Sequence[SourceLine], version: float | None, earlier: Sequence[Given]) -> Iterator[Part]:
    """`earlier` holds the settings that other parts have found."""
    removed = removed_by_diff(lines)
    lines = [with_units_attached(plain(line)) for line in without(lines, removed)]
    printed = list(printed_settings(lines))
    parts, conf = _written_settings(without(lines, [each.line for each in printed]))
    in_tables = [each for part in parts for each in part.settings if each.origin == "running"]
    if found := versions(lines, [*printed, *in_tables, *earlier]):
        version = major_version(found[0][1])
        yield Part("the version", [line for line, _ in found], rows={"version": f'"{found[0][1]}"'})
    stated = [str(part.facts["server.version"].value) for part in parts if "server.version" in part.facts]
    version = version or next(map(major_version, stated), None)

    in_files = [*conf.ordinary, *conf.automatic]
    written = [*in_files, *(each for part in parts for each in part.settings)]
    doubtful = {*proposed_or_past(lines)}
    in_doubt = [each for each in written if each.line in doubtful and each.origin != "running" and is_readable(each)]
    doubtful = {each.line for each in in_doubt}
    no_unit = {f"settings.{each.name}": each.line for each in under_a_unit(lines, written)}
    written = [each for each in written if each.line not in doubtful and f"settings.{each.name}" not in no_unit]
    every = [*earlier, *written, *printed]
    weighed = Precedence(every, version)
    yield from parts
    yield from _titles(weighed, conf, printed)
    if in_doubt:
        cause = f"The settings on {places([each.line for each in in_doubt])} are headed as proposed or as past."
        yield Part("", doubtful, questions=question(cause, {"They are in force": in_doubt}))

    rows = {"settings": json.encode(weighed.rows).decode()} if weighed.rows else {}
    if markers := _markers(every, conf):
        rows["markers"] = json.encode(markers).decode()
    unknown = [each for each in every if each.certain and each.name not in definitions() and each.name not in INCLUDES]
    cautions = (*weighed.cautions, *_not_sent(conf, every), *(_unknown_names(unknown, version) if rows else ()))
    used = [*weighed.used, *conf.banners, *conf.not_sent, *removed, *(each.line for each in unknown if each.columns)]
    unread = _misspelt(unknown) | weighed.unread | no_unit
    if any(each.origin != "sentence" and each.name in definitions() for each in every):
        yield Part("", (), lists_settings=True)
    if used or unread:
        stand_ins = {"pg_settings": "the text sent"}
        yield Part("", used, {}, rows, stand_ins, cautions, questions=tuple(weighed.questions), unread=unread)


def _written_settings(lines: Sequence[SourceLine]) -> tuple[list[Part], ConfigFiles]:
    """From the strictest syntax to the loosest."""
    parts: list[Part] = []
    for recognise in recognise_written_tables, recognise_commands:
        parts += recognise(lines)
        lines = without(lines, [line for part in parts for line in part.used])
    conf = configuration(lines)
    lines = without(lines, [each.line for each in (*conf.ordinary, *conf.automatic) if is_readable(each)])
    return [*parts, *recognise_sentences(lines)], conf


def _titles(weighed: Precedence, conf: ConfigFiles, printed: Sequence[Given]) -> Iterator[Part]:
    from_view = any(given.columns.keys() & {"source", "vartype"} for given in printed)
    printer = "pg_settings" if from_view else "settings printed by psql"
    used = {*weighed.used}
    file = "postgresql.conf" if _is_a_file(conf) else SENTENCES_TITLE
    for title, found in {file: conf.ordinary, AUTO_CONF: conf.automatic, printer: printed}.items():
        if names := {each.name for each in found if each.line in used and each.name not in weighed.withheld}:
            yield Part(title if title == SENTENCES_TITLE else f"{title} ({counted(len(names), 'setting')})", ())


def _is_a_file(conf: ConfigFiles) -> bool:
    """A line or two in a message are no configuration file."""
    return conf.named or sum(map(is_readable, conf.ordinary)) >= _FEWEST_IN_A_FILE


def _not_sent(conf: ConfigFiles, every: Sequence[Given]) -> Iterator[str]:
    if conf.not_sent:
        yield f"An include, on {places(conf.not_sent)}, names files that were not sent. Their settings may differ."
    overridden = any(each.origin in ("automatic", "running") for each in every)
    if any(map(is_readable, conf.ordinary)) and not (
        overridden or any("manually" in each.text for each in conf.banners)
    ):
        yield f"{AUTO_CONF} was not sent. What ALTER SYSTEM has set there overrides postgresql.conf."


def _unknown_names(unknown: Sequence[Given], version: float | None) -> Iterator[str]:
    """A name with a dot is an extension's."""
    if version and version > NEWEST_TESTED:
        yield f"PostgreSQL {version:g} is newer than any version that pgcaliper was tested with."
    names = list(dict.fromkeys(each.name[:63] for each in unknown if "." not in each.name and "_" in each.name))
    if names:
        more = [f"{len(names) - _MOST_NAMED:,} more"] if len(names) > _MOST_NAMED else []
        yield f"Not read, as pgcaliper knows no such setting: {listed([*names[:_MOST_NAMED], *more])}."


def _misspelt(unknown: Sequence[Given]) -> dict[str, SourceLine]:
    """The setting that was meant is not taken to be at its default."""
    return {
        f"settings.{name}": given.line
        for given in unknown[:1000]
        for name in difflib.get_close_matches(given.name, SETTINGS, 1, MISSPELT_SETTING)
    }


def _markers(entries: Sequence[Given], conf: ConfigFiles) -> list[str]:
    """Names that give a platform away, as the inspection lists them."""
    names = [given.name for given in entries]
    markers = [f"setting {pattern}" for pattern in marker_names("setting") if fnmatch.filter(names, pattern)]
    return markers + (sorted(PATRONI.markers) if any(PATRONI_BANNER in line.text for line in conf.banners) else [])
