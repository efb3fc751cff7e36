"""Accounts for the lines that no reader took. One that names a setting, a limit or a known error is listed."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pgcaliper.collect.ticket.kernel import SYSCTLS
from pgcaliper.collect.ticket.mentions import keys_mentioned
from pgcaliper.collect.ticket.text import Part, SourceLine, places
from pgcaliper.collect.ticket.values import definitions
from pgcaliper.interpret.pooler.tables import POOLER_SETTINGS
from pgcaliper.model.settings import SETTINGS
from pgcaliper.model.units import listed
from pgcaliper.model.vocabulary import TERMS

_MOST_LISTED = 12
_RAM = "host.memory.total"
_SIZE = r"\d[\d.,]{0,9} ?[kmgt]i?b?\b"
_LIMITS = {
    "host.memory.limit": re.compile(
        r"mem(?:ory)?[ _.-]?limit.{0,40}\d|limits?\W{1,4}(?:of )?memory.{0,20}\d|--memory[= ]\d|memorymax=\d"
        rf"|memory\.(?:max|limit_in_bytes)\b|(?:^\W*|[{{,] *\W?)memory\W?: *\W?(?:\d[\d.]{{0,9}}[mg]i\b|\$|\{{)"
        rf"|^ +memory: *\W?\d[\d.]{{0,9}}[mg]b?\W?$|resourcespreset\W+(?!none)\w|mem_limit\W?:"
        rf"|{_SIZE} (?:of )?(?:memory |ram )?limit"
        rf"|\b(?:pod|container|cgroup)s?\b.{{0,60}}\b(?:limit|capp).{{0,30}}{_SIZE}"
        rf"|{_SIZE} (?:pod|container)\b|\b(?:pod|container)\b[^_.]{{0,60}}(?<![\d.]){_SIZE}"
        r"|limit[^_]{0,40}\d[mg]i\b|mem usage ?/ ?limit|\"memory\" ?: *\"?[1-9]\d\d|memoryhigh=\d"
    ),
    "host.cpu.limit": re.compile(r"cpu[ _.-]?(?:limit|quota).{0,20}\d|--cpus[= ]\d|^ +cpus?: *\W?\d|cpu\.max\b"),
    "host.memory.dev_shm": re.compile(rf"shm[_-]?size|/dev/shm\b.{{0,80}}{_SIZE}|{_SIZE}.{{0,80}}/dev/shm\b"),
    "host.huge_pages.limit": re.compile(r"hugepages-\d+[mg]i\W+\d"),
    "host.huge_pages.total": re.compile(r"\bnr_hugepages\W{1,4}(?:\w{2,3} )?\d"),
    **{f"host.vm.{name}": re.compile(rf"\b{name}\b.{{0,24}}\d") for name in SYSCTLS},
    "application.pool_size": re.compile(
        r"(?:max(?:imum)?[ _.-]?pool[ _.-]?size|(?<![\w.])pool[ _.-]?size|connection_limit|maxopenconns)"
        r"(?:\W{1,4}| of | is )\d"
    ),
    "host.memory.total": re.compile(
        rf"{_SIZE} (?:of )?(?:ram|memory)\b(?! limit)|\bram\b\W{{1,5}}{_SIZE}|memtotal\W+\d"
    ),
}
_NEAR_A_LIMIT = re.compile(
    "mem|limit|pod|container|cgroup|cpu|shm|huge|ram|preset|pool|conns|commit|swappiness|reclaim"
)
_ERRORS = {
    "an out-of-memory error": r"out of memory|oom[ _-]?kill|killed process \d|terminated by signal 9"
    r"|cannot allocate memory",
    "refused connections": r"too many clients|connection slots are reserved|too many connections for"
    r"|no more connections allowed",
    "a shared memory error": r"could not (?:map anonymous|resize|create) shared memory|out of shared memory",
    "a bus error": r"bus error|terminated by signal 7|sigbus",
    "frequent checkpoints": r"checkpoints are occurring too frequently",
    "a temporary file": r"temporary file: path|exceeds \W?temp_file_limit",
    "a lock wait": r"still waiting for \w+lock|deadlock detected",
    "a wait for a pooled connection": r"query_wait_timeout(?! *=)|connection is not available, request timed out"
    r"|queuepool limit of size",
    "a setting of PgBouncer": rf"(?:{'|'.join(POOLER_SETTINGS)})(?:\W{{1,4}}| of | is )(?:\d|session|transaction)",
    "a full disk": r"no space left on device",
    "transaction ID wraparound": r"to avoid wraparound|must be vacuumed within",
}
_ANY_ERROR = re.compile("|".join(f"({pattern})" for pattern in _ERRORS.values()))
_UNKNOWN_ERROR = "an error that pgcaliper does not know"
_OTHER_ERROR = re.compile(r"\b(?:fatal|panic): +\w|\berror:  \w")
_INSTANCE_CLASS = re.compile(
    r"instance[ _-]?(?:class|type)|machine[ _-]?type|sku_name|\bdb-(?:custom|perf|n1)-|\bstandard_[a-z]\d"
    r"|\b[a-z]\d[a-z]{0,4}\.(?:micro|small|medium|\d{0,2}x?large|metal)\b"
)
# These two are also ordinary words in a ticket, so they count only beside a word for switching off.
_SWITCHED_OFF = re.compile(
    r"\b(fsync|autovacuum)\b.{0,24}\b(?:off|disabled|false)\b|\b(?:off|disabled?|without)\b.{0,24}\b(fsync|autovacuum)\b"
)
_WORD = re.compile(r"[a-z][a-z0-9_]{1,80}")
_COMMENT = re.compile(r"\s*(?:\S{0,300}\.conf[:-])?(?:\d{1,5}[:\t-])?\s*[#;]")
_TRAILING_COMMENT = re.compile(r"(?<=[\w'\"])\s{1,80}# .*")
_FIGURE = re.compile(r"(?<![\w.-])\d|[=:] ?[\"']?[${]")


@dataclass(frozen=True)
class Account:
    unresolved: dict[str, str]
    """For each fact that a line names and nothing gives, why it is unknown."""
    cautions: list[str]
    sources: set[str]
    """The texts that have such a line."""


def account_for(left_over: Iterable[SourceLine], parts: Sequence[Part], known: Collection[str]) -> Account:
    """`known` holds the keys of the facts that other lines gave."""
    by_key: dict[str, list[SourceLine]] = defaultdict(list)
    by_error: dict[str, list[SourceLine]] = defaultdict(list)
    errors_read = {line for part in parts for line in part.errors_read}
    keys_read = {(line, key) for part in parts for line in part.read_from for key in part.facts}
    unused = list(_searchable(left_over))
    partly_read = list(_searchable(dict.fromkeys(line for part in parts for line in part.partly_read)))

    def note_error(line: SourceLine, text: str) -> None:
        if line not in errors_read and (error := _error_in(text)):
            by_error[error].append(line)

    for line, text in unused:
        note_error(line, text)
        for key in dict.fromkeys(_keys_named(text)):
            # A command or a question that only repeats the name of something that was read hides no value.
            if (key not in known or _FIGURE.search(text)) and (line, key) not in keys_read:
                by_key[key].append(line)
    asked = {key for part in parts for question in part.questions for key in question.keys}
    for line, text in partly_read:
        note_error(line, text)
        for key in dict.fromkeys(_keys_named(text)):
            if key not in known and key not in asked:
                by_key[key].append(line)
    for key, line in (entry for part in parts for entry in part.unread.items()):
        if key not in asked:
            by_key[key].append(line)
    sentences = [_not_read(key, lines, known=key in known) for key, lines in sorted(by_key.items(), key=_importance)]
    kinds_read = {_error_in(line.text.lower()) for line in errors_read} - {_UNKNOWN_ERROR} if by_error else set()
    sentences[:0] = [
        f"Not read: {error}, on {places(lines)}. "
        + ("Another such line was read." if error in kinds_read else "The advice does not allow for it.")
        for error, lines in by_error.items()
    ]
    if len(sentences) > _MOST_LISTED:
        rest = [key for key, _ in sorted(by_key.items(), key=_importance)][_MOST_LISTED - len(by_error) :]
        sentences[_MOST_LISTED:] = [f"Also not read: {listed(map(_label, rest))}."]
    classes = [line for line, text in (*unused, *partly_read) if _RAM not in known and _INSTANCE_CLASS.search(text)]
    unstated = {key: why for part in parts for key, why in part.unstated.items() if key not in {*known, *by_key}}
    sentences += _to_enter(classes, unstated)
    return Account(
        {key: f"{why} Type it in." for key, why in unstated.items()}
        | {
            key: f"It is named on {places(lines)}, which could not be read. Type it in."
            for key, lines in by_key.items()
            if key not in known
        },
        sentences,
        {line.source for lines in (*by_key.values(), *by_error.values(), classes) for line in lines},
    )


def _error_in(text: str) -> str:
    if error := _ANY_ERROR.search(text):
        return list(_ERRORS)[(error.lastindex or 1) - 1]
    return _UNKNOWN_ERROR if _OTHER_ERROR.search(text) else ""


def _to_enter(instance_classes: Sequence[SourceLine], unstated: dict[str, str]) -> Iterator[str]:
    if instance_classes:
        yield f"Not read: the instance class, on {places(instance_classes)}. Enter its RAM and CPUs."
    for why in dict.fromkeys(unstated.values()):
        yield f"{why} Unknown until entered: {listed(key for key in unstated if unstated[key] == why)}."


def _searchable(lines: Iterable[SourceLine]) -> Iterator[tuple[SourceLine, str]]:
    for line in lines:
        if line.text and not _COMMENT.match(line.text):
            yield line, _TRAILING_COMMENT.sub("", line.text + line.overflow).lower().replace("\\_", "_")


def _importance(item: tuple[str, Sequence[SourceLine]]) -> bool:
    """What the advice rests on comes first."""
    return item[0].startswith("settings.") and _label(item[0]) not in SETTINGS


def _label(key: str) -> str:
    return key.removeprefix("settings.") if key.startswith("settings.") else key


def _not_read(key: str, lines: Sequence[SourceLine], *, known: bool) -> str:
    name = _label(key) if key.startswith("settings.") else f"{TERMS[key].label} ({key})"
    outcome = "The value given elsewhere is used." if known else "It is unknown."
    return f"Not read: {name}, on {places(lines)}. {outcome}"


def _keys_named(text: str) -> Iterator[str]:
    if _NEAR_A_LIMIT.search(text):
        yield from (key for key, pattern in _LIMITS.items() if pattern.search(text))
    yield from keys_mentioned(text)
    yield from (f"settings.{match[1] or match[2]}" for match in _SWITCHED_OFF.finditer(text))
    exact = [
        word for word in (each.strip("_") for each in _WORD.findall(text)) if "_" in word and word in definitions()
    ]
    yield from (f"settings.{name}" for name in exact if not definitions()[name].may_hold_secret)
    # As an environment variable, a chart's key or a sentence spells it: PG_WORK_MEM, sharedBuffers, max connections.
    rest = _WORD.sub(lambda word: "" if word[0].strip("_") in exact else word[0], text) if exact else text
    for match in _other_spellings().finditer(rest):
        if " " not in match[0] or _FIGURE.search(rest[max(match.start() - 12, 0) : match.end() + 24]):
            yield f"settings.{_by_letters()[re.sub(r'[ _-]', '', match[0])]}"


@functools.cache
def _by_letters() -> dict[str, str]:
    # Huge pages are also the kernel's, and so are named in many lines that are not about the setting.
    return {name.replace("_", ""): name for name in SETTINGS if not name.startswith("huge_page")}


@functools.cache
def _other_spellings() -> re.Pattern[str]:
    names = sorted(_by_letters().values(), key=len, reverse=True)
    return re.compile(f"(?:{'|'.join(name.replace('_', '[ _-]?') for name in names)})(?![a-z])")
