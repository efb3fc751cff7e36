"""The script that a client runs where no connection is allowed, written from the same manifests as a live run."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import Template

from psycopg.conninfo import make_conninfo

from pgcaliper.access.database import STALL_SECONDS
from pgcaliper.access.endpoint import Endpoint
from pgcaliper.access.host import Pattern
from pgcaliper.access.shell_text import alike, call_for, quote_pattern
from pgcaliper.assets import resource
from pgcaliper.collect import dialect, manifest, pooler, sample_manifest
from pgcaliper.collect.recording import HEADING, LARGEST_UNPACKED
from pgcaliper.collect.sample_manifest import Reading
from pgcaliper.interpret.forecast.extension import (
    MAX_SAMPLED_CACHE,
    MOST_LISTED_PAGES,
    SECONDS_PER_BUFFER,
    SNAPSHOT_CPU_SHARE,
)
from pgcaliper.interpret.pooler.tables import KEPT_SETTINGS
from pgcaliper.model.errors import Failure
from pgcaliper.model.probes import SCRATCH_PREFIX
from pgcaliper.model.settings import BLOCK
from pgcaliper.model.units import GB, KB, MB, human_duration, human_size

LARGEST_RECORDING = 500 * MB
POOLER_BUDGET = 1 * GB
"""For the console's answers in one recording, unpacked."""
CONSOLE_RETRY_SECONDS = 60
MOST_SAMPLES = 200_000
MOST_LISTINGS = 200
"""Pairs of buffer cache snapshots, in one recording. An assessment keeps no more."""
_WIDTH = 116

_CAPTURE = """\
# Makes a capture for pgcaliper: one archive that describes a PostgreSQL server and its host.
#
#   sudo -u postgres sh collector.sh [psql's options]
#
# Run it on the server's host. It changes nothing, and reads no table rows, query text or passwords.
# The archive is plain text, with the names of the host, databases and roles. Read it before you send it.
#"""
_RECORDING = """\
# Records a PostgreSQL server's workload for pgcaliper: a sample every {every}, for {length}.
#
#   sudo -u postgres nohup sh collector.sh [psql's options] &
#
# Run it on the server's host; from elsewhere it records the database alone. A password must be in ~/.pgpass or in
# PGPASSWORD. It changes nothing, and reads no table rows, query text or passwords. It holds one connection and no
# transaction between samples, and takes under 2% of one core. It stops early at {cap} of output, before the
# disk runs low, or if its login is refused. What it has written by then, or when it is killed, can be sent as it is.
# The file is plain text, with the names of the host, databases, roles and tables. Read it with zless.
#"""


@dataclass(frozen=True)
class Schedule:
    seconds: int
    every: int

    @classmethod
    def of(cls, seconds: int, every: int | None = None) -> "Schedule":
        """By default, a sample a second for minutes, and one in ten seconds for hours or days."""
        every = every or max(min(seconds // 600, 10), -(-seconds // MOST_SAMPLES), 1)
        if seconds < 2 * every:
            raise Failure("That recording would hold fewer than three samples.", "Record for longer, or more often.")
        if seconds > every * MOST_SAMPLES:
            raise Failure(f"That recording would hold over {MOST_SAMPLES:,} samples.", "Sample less often.")
        return cls(seconds, every)


def collector_script(schedule: Schedule | None = None, console: str = "") -> str:
    """With a schedule, it also records the workload. `console` is a conninfo for PgBouncer's."""
    subjects = [each for each in (*pooler.SAMPLED_TABLES, *pooler.ONCE) if each != "CONFIG"]
    introduction = _CAPTURE
    if schedule:
        every, length = human_duration(schedule.every).removeprefix("1 "), human_duration(schedule.seconds)
        introduction = _RECORDING.format(every=every, length=length, cap=human_size(LARGEST_RECORDING))
    parts = {
        "INTRODUCTION": introduction,
        "NO_PROMPT": "w" if schedule else "",
        # Longer than a statement's own time limit.
        "QUIET_SECONDS": str(5 + STALL_SECONDS),
        "PROOF": " ".join(pattern.path for pattern in manifest.proof("$BACKEND")),
        "QUERIES": "\n".join(map(_inspection_query, (manifest.SESSION, *manifest.QUERIES))),
        "FUNCTIONS": _filled("read.sh", {}),
        "HOST": _calls(manifest.HOST, "", 4) + "\n" + _calls(manifest.POSTMASTER, '"/proc/$postmaster"', 4),
        "CGROUP": _calls(manifest.CGROUP, '"$cgroup"', 6),
        "POOLER_SETTINGS": "|".join(KEPT_SETTINGS),
        "POOLER_COMMANDS": "\n".join(f"\\o pooler_{each.lower()}.txt\nSHOW {each};" for each in subjects),
        "ENDING": _recorder(schedule) if schedule else _filled("capture.sh", {}),
        "POOLER": shlex.quote(_without_secrets(console)),
    }
    return _filled("collector.sh", parts) + "\n"


def _inspection_query(query: manifest.Query) -> str:
    """The script cannot know the version beforehand, so the server picks each fragment into a variable of psql's."""
    lines, text = [], query.text
    for name in Template(text).get_identifiers():
        cases = " ".join(
            f"WHEN current_setting('server_version_num')::int >= {since} THEN $form${form}$form$"
            for since, form in dialect.FRAGMENTS[name].items()
        )
        lines.append(f"SELECT CASE {cases} END AS {name} \\gset")
        text = Template(text).safe_substitute({name: f":{name}"})
    if query.since and not lines:
        # An older server would log an error for it.
        lines.append(
            f"SELECT CASE WHEN current_setting('server_version_num')::int >= {query.since} THEN $query${text}$query$ "
            "ELSE 'SELECT 1 WHERE false' END AS query \\gset"
        )
        text = ":query"
    return "\n".join((*lines, f"\\o {query.name}.json", f"{text};"))


def _without_secrets(console: str) -> str:
    endpoint = Endpoint.parse(console)
    if endpoint.secrets:
        raise Failure("A script must not hold a password.", "Leave it out, and have the client put it in ~/.pgpass.")
    return make_conninfo("", **endpoint.parameters)


def _recorder(schedule: Schedule) -> str:
    lines = dict.fromkeys((*sample_manifest.HOST_FILES.values(), *sample_manifest.CGROUP_FILES.values()))
    shows = (f"'\\qecho @@ pooler_{each.lower()}' 'SHOW {each};'" for each in pooler.SAMPLED_TABLES)
    parts = {
        "SECONDS": str(schedule.seconds),
        "EVERY": str(schedule.every),
        "MOST_KB": str(LARGEST_RECORDING // KB),
        # The rest of what the importer reads is left for the capture that opens the recording.
        "MOST_UNPACKED_KB": str(LARGEST_UNPACKED * 9 // 10 // KB),
        "POOLER_KB": str(POOLER_BUDGET // KB),
        "LONGEST_RETRY": str(sample_manifest.LONGEST_RETRY_INTERVAL),
        "STALL_SECONDS": str(STALL_SECONDS),
        "CONSOLE_RETRY": str(CONSOLE_RETRY_SECONDS),
        "SCRATCH": SCRATCH_PREFIX,
        "HEADING": HEADING,
        "DIALECT": "\n".join(_assignments()),
        "EVERY_SAMPLE": _readings("tried", *sample_manifest.EVERY_SAMPLE, *sample_manifest.NODE),
        "WITH_PROCESSES": _readings("tried", *sample_manifest.WITH_PROCESSES),
        "SERVER_PIDS": _readings("tried", sample_manifest.SERVER_PIDS),
        "USAGE_INTERVAL": str(sample_manifest.SHORTEST_USAGE_INTERVAL),
        "USAGE_PER_SECOND": str(sample_manifest.USAGE_PROCESSES_PER_SECOND),
        "WRITER_ACCESS": _readings("reading", sample_manifest.WRITER_ACCESS),
        "TEMPORARY_FILES": _readings("tried", sample_manifest.TEMPORARY_FILES),
        "STATEMENTS": _readings("tried", sample_manifest.STATEMENTS),
        "BACKEND_WAL": _readings("tried", sample_manifest.BACKEND_WAL),
        "WRITERS_INTERVAL": str(sample_manifest.SHORTEST_WRITERS_INTERVAL),
        "BLOCKING": _readings("reading", sample_manifest.BLOCKING),
        "BLOCKING_INTERVAL": str(sample_manifest.BLOCKING_INTERVAL),
        "CACHE_ACCESS": _readings("reading", sample_manifest.CACHE_ACCESS),
        "LOCKED_DATABASES": _readings("reading", sample_manifest.LOCKED_DATABASES),
        "PAGES": _readings("reading", sample_manifest.PAGES),
        "RELATIONS": _readings("reading", sample_manifest.RELATIONS),
        "HOST_FILES": " ".join(sample_manifest.HOST_FILES),
        "HOST_LINES": "|".join(lines),
        "CGROUP_FILES": " ".join(f'"$cgroup/{name}"' for name in sample_manifest.CGROUP_FILES),
        "MOST_BUFFERS": str(MAX_SAMPLED_CACHE // BLOCK),
        "MOST_LISTED_PAGES": str(MOST_LISTED_PAGES),
        # The script does not time its readings, so it allows for a slower machine.
        "BUFFERS_PER_SECOND": str(round(SNAPSHOT_CPU_SHARE / SECONDS_PER_BUFFER / 1.5)),
        "SYSTEM_DATABASES": dialect.PLATFORM_NAMES["system_databases"],
        "MOST_LISTINGS": str(MOST_LISTINGS),
        "POOLER_SAMPLE": " \\\n    ".join(shows),
    }
    return _filled("record.sh", parts)


def _filled(name: str, parts: Mapping[str, str]) -> str:
    script = resource("shell", name).read_text(encoding="utf-8").removeprefix("# shellcheck shell=sh\n").rstrip()
    for placeholder, text in parts.items():
        script = script.replace(f"@{placeholder}@", text)
    return script


def _readings(function: str, *readings: Reading) -> str:
    """Their SQL names its fragments as a shell names its variables, so it goes in as it stands."""
    calls = []
    for each in readings:
        condition = f'[ "$version" -lt {each.since} ] || ' if each.since else ""
        calls.append(f"  {condition}{function} {each.name} <<SQL\n{each.template}\nSQL")
    return "\n".join(calls)


def _assignments() -> Iterable[str]:
    used = "\n".join(each.template for each in sample_manifest.RECORDED)
    for name, forms in dialect.FRAGMENTS.items():
        if f"${name}" in used:
            for since, form in sorted(forms.items()):
                condition = f'[ "$version" -lt {since} ] || ' if since else ""
                yield f'  {condition}{name}="{form}"'


def _calls(patterns: Iterable[Pattern], folder: str, depth: int) -> str:
    lines = []
    for run in alike(patterns):
        paths = " ".join(folder + quote_pattern(pattern.path) for pattern in run)
        wrapped = textwrap.wrap(paths, _WIDTH - depth - 8, break_long_words=False, break_on_hyphens=False)
        lines.append(call_for(run[0], " \\\n  ".join(wrapped)))
    return textwrap.indent("\n".join(lines), " " * depth)
