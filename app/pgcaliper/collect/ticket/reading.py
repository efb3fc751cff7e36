"""Puts every recogniser to the texts, and gathers what they find into a snapshot."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from msgspec import json, structs

from pgcaliper.collect.logs.sources import LogSources
from pgcaliper.collect.ticket.accounting import account_for
from pgcaliper.collect.ticket.activity import recognise_activity
from pgcaliper.collect.ticket.build import recognise_build
from pgcaliper.collect.ticket.client_phrases import recognise_clients
from pgcaliper.collect.ticket.commands import recognise_container_limits
from pgcaliper.collect.ticket.cpu import recognise_cpu
from pgcaliper.collect.ticket.deployments import recognise_deployments
from pgcaliper.collect.ticket.gather import recognise_gather
from pgcaliper.collect.ticket.host_phrases import RAM
from pgcaliper.collect.ticket.instance_class import instance_size
from pgcaliper.collect.ticket.kernel import recognise_sysctls
from pgcaliper.collect.ticket.memory import recognise_memory
from pgcaliper.collect.ticket.other_subjects import recognise_other_subjects
from pgcaliper.collect.ticket.pgbouncer import recognise_pgbouncer
from pgcaliper.collect.ticket.sentences import HOST_TITLE, version_in_passing
from pgcaliper.collect.ticket.service import recognise_service
from pgcaliper.collect.ticket.settings import recognise_settings
from pgcaliper.collect.ticket.systemd import recognise_unit
from pgcaliper.collect.ticket.text import Part, SourceLine, SourceText, file_name, lines_of, places, without
from pgcaliper.collect.ticket.vulnerabilities import recognise_vulnerabilities
from pgcaliper.collect.ticket.zfs import recognise_zfs
from pgcaliper.interpret.rows import STATED
from pgcaliper.interpret.snapshot import interpret
from pgcaliper.model.errors import Failure
from pgcaliper.model.facts import Facts, major_version
from pgcaliper.model.snapshot import Question, Snapshot
from pgcaliper.model.task import Task
from pgcaliper.model.units import human_size

Recogniser = Callable[[Sequence[SourceLine]], Iterable[Part]]
"""Is given the lines of all the texts, in order. What could be read in two ways becomes a part's question."""

_MOST_SETTLED = 10
_ROUNDING = 0.15
_NO_CONFIGURATION = Part("", (), unstated={"settings.shared_buffers": "The text has no configuration file."})
NOTHING_READ = "no value that could be used"
FORMATS = (
    "a log, postgresql.conf, SHOW ALL, pg_settings, pg_gather's output, a deployment's manifest, pgbouncer.ini, "
    "SHOW POOLS, /proc/meminfo, free, top, lscpu, /proc/cpuinfo or a grep of the vulnerabilities folder"
)


def read_texts(
    texts: Sequence[SourceText],
    task: Task,
    version: float | None = None,
    logs: LogSources | None = None,
    given: Collection[str] = (),
) -> Snapshot:
    """`version` and the keys in `given` are known from elsewhere. The logs among the texts are added to `logs`."""
    parts: list[Part] = []
    logs = logs or LogSources()
    # The loosest syntax comes last.
    recognisers: tuple[Recogniser, ...] = (
        recognise_build,
        recognise_gather,
        logs.recognise,
        partial(recognise_deployments, task=task),
        recognise_other_subjects,
        recognise_container_limits,
        recognise_unit,
        recognise_sysctls,
        recognise_pgbouncer,
        recognise_activity,
        recognise_memory,
        recognise_vulnerabilities,
        recognise_cpu,
        recognise_zfs,
        recognise_clients,
        partial(recognise_service, earlier=parts),
        lambda rest: recognise_settings(rest, version, [each for part in parts for each in part.settings]),
    )
    all_lines = [line for text in texts for line in lines_of(text)]
    lines: Sequence[SourceLine] = all_lines
    understood: set[str] = set()
    for recognise in recognisers:
        task.check()
        found = list(recognise(lines))
        used = {line for part in found for line in part.used}
        understood |= {line.source for part in found for line in (*part.used, *part.errors_read, *part.read_from)}
        lines = without(lines, used)
        parts += found
    parts = _without_contested_hardware(parts)
    snapshot = _snapshot(parts)
    facts = interpret(snapshot)
    implied = [
        version_in_passing(all_lines) if version is None and not facts.known("server.version") else None,
        instance_size(all_lines) if facts.platform.managed and not facts.known(RAM) else None,
    ]
    if any(implied):
        snapshot = _snapshot([*parts, *filter(None, implied)])
        facts = interpret(snapshot)
    known = {*given, *filter(facts.known, facts.by_key)}
    account = account_for(lines, [*parts, *_overruled(parts, facts)], known)
    asked = [key for question in snapshot.questions for key in question.keys]
    in_prose = any(key.startswith("settings.") for key in (*known, *account.unresolved, *asked))
    if in_prose and not facts.platform.managed and not any(part.lists_settings for part in parts):
        account = account_for(lines, [*parts, *_overruled(parts, facts), _NO_CONFIGURATION], known)
    for text in texts:
        if text.name not in understood | account.sources:
            name = file_name(text.name)
            cause = (
                f"Nothing in {name} was recognised."
                if text.content.strip()
                else f"There is only blank space in {name}."
            )
            raise Failure(cause, f"Give a capture, or {FORMATS}.")
    in_doubt = {
        key: f"{each.cause} Type it in." for each in snapshot.questions for key in each.keys if key not in known
    }
    settled = [
        f"{each.cause} The value given elsewhere is used." for each in snapshot.questions if known >= {*each.keys}
    ]
    return structs.replace(
        snapshot,
        cautions=(*account.cautions, *settled[:_MOST_SETTLED], *_other_version(logs, facts), *snapshot.cautions),
        unresolved=account.unresolved | in_doubt,
        questions=tuple(each for each in snapshot.questions if not known >= {*each.keys}),
    )


def _other_version(logs: LogSources, facts: Facts) -> Iterator[str]:
    """The log may be from before an upgrade, so it does not overrule the text."""
    latest = max((log for log in logs.logs if log.version), key=lambda log: log.end or 0, default=None)
    if latest and facts.major_version and major_version(latest.version) != facts.major_version:
        yield (
            f"The text gives PostgreSQL {facts.text('server.version')}, which is used, but the last start in the log "
            f"is of {latest.version}. Check the version, and that the log is this server's."
        )


def _without_contested_hardware(parts: list[Part]) -> list[Part]:
    """Sentences that give different sizes of RAM are about different machines, and nothing says which is this one."""
    stating = [part for part in parts if part.title == HOST_TITLE and RAM in part.facts]
    sizes = [int(part.facts[RAM].value or 0) for part in stating]
    if not sizes or math.isclose(min(sizes), max(sizes), rel_tol=_ROUNDING):
        return parts
    cause = f"The text gives more than one size of RAM, on {places([line for part in stating for line in part.used])}."
    question = Question(cause, {human_size(size): {RAM: size} for size in sizes})
    others = (replace(part, facts={}) if any(part is each for each in stating) else part for part in parts)
    return [*others, Part("", (), questions=(question,))]


def _overruled(parts: Sequence[Part], facts: Facts) -> Iterator[Part]:
    """A sentence gives way to a command's output. It is then listed as not read, unless it only rounds the figure."""
    for part in parts:
        for key, fact in part.facts.items() if part.title == HOST_TITLE else ():
            figure, used = fact.value, facts.number(key)
            if isinstance(figure, int) and used and not math.isclose(figure, used, rel_tol=_ROUNDING):
                yield Part("", (), unread={key: next(iter(part.used))})


def _snapshot(parts: Sequence[Part]) -> Snapshot:
    # Where two parts give one file, the earlier is the more exact.
    files = {path: text for part in reversed(parts) for path, text in part.files.items()}
    stated = {key: fact for part in reversed(parts) for key, fact in part.facts.items()}
    rows = {STATED: json.encode(stated).decode()} if stated else {}
    return Snapshot(
        datetime.now(UTC),
        "capture" if files else "none",
        "Read from text that was sent." if files else "No text about the host was sent.",
        files=files,
        rows=rows | {name: text for part in parts for name, text in part.rows.items()},
        texts=tuple(dict.fromkeys(part.title for part in parts if part.title)) or (NOTHING_READ,),
        cautions=tuple(dict.fromkeys(caution for part in parts for caution in part.cautions)),
        stand_ins={path: name for part in parts for path, name in part.stand_ins.items()},
        questions=tuple(question for part in parts for question in part.questions),
    )
