"""Settings within a sentence or a fragment. A plain statement is read, and anything else is asked about."""

import re
from collections.abc import Iterator, Sequence

from pgcaliper.collect.ticket.text import Given, Part, SourceLine
from pgcaliper.collect.ticket.values import definitions, is_readable, question
from pgcaliper.model.snapshot import Question

TITLE = "settings written out"
_VALUE = (
    r"-?\d[\d.,']{0,16}(?<![.,'])(?: \d{3}){0,3}(?: ?(?:[kmgt]i?b|[kmgt]|ms|min|s|h)\b)?(?![\w%*/]|[.,]\d| ?%)"
    r"|(?:on|off|try|true|false|lz4|zstd|pglz|minimal|replica|logical)\b"
)
_STATEMENT = re.compile(
    r"""(?i)(?<![\w.$-])([a-z]+_\w{1,60})['"]?"""
    r"(\s*(?:=>?|:|[–—-] )\s*|\s+(?:(?:is|are|currently|now|still|set|to|at|of)\s+){0,5})"
    rf"""['"]?({_VALUE})['"]?"""
)
_ANY_VALUE = re.compile(rf"(?i)(?<![\w.])(?:{_VALUE})")
_REMARK = re.compile(r"(?:\s#|\s--\s|\s//).*|\s\([^()]*\)\W*$")
_PLAIN_WORDS = frozenset(
    [
        "a",
        "also",
        "an",
        "and",
        "are",
        "at",
        "conf",
        "config",
        "configuration",
        "configured",
        "current",
        "currently",
        "database",
        "db",
        "got",
        "has",
        "have",
        "hello",
        "hi",
        "i",
        "in",
        "is",
        "it",
        "its",
        "my",
        "now",
        "on",
        "our",
        "postgres",
        "postgresql",
        "prod",
        "production",
        "re",
        "right",
        "run",
        "running",
        "runs",
        "s",
        "server",
        "set",
        "setting",
        "settings",
        "the",
        "use",
        "uses",
        "using",
        "ve",
        "we",
        "with",
        "fyi",
    ]
)
_MAPPING_KEY = re.compile(r"""(\s*)(?:- )?['"]?([\w.-]+)['"]?\s*[:=]\s*[{|]?\s*""")
_OF_THE_SERVER = re.compile(r"(?i)param|postgres|pg|conf|setting|guc|flag|tun|primary|values|(?-i:^[A-Z])")
_LONGEST = 2000


def recognise_sentences(lines: Sequence[SourceLine]) -> Iterator[Part]:
    parents: list[tuple[int, str]] = []
    for line in lines:
        text = line.text
        if not text or len(text) > _LONGEST or text.lstrip().startswith(("#", ";")):
            continue
        indent = len(text) - len(text.lstrip())
        parents = [each for each in parents if each[0] < indent]
        if key := _MAPPING_KEY.fullmatch(text):
            parents.append((indent, key[2]))
        elif "_" in text:
            # Under a key such as `pool`, max_connections is another program's.
            foreign = parents and not _OF_THE_SERVER.search(parents[-1][1])
            yield from (not foreign and list(_statements(line))) or _doubts(line)


def _statements(line: SourceLine) -> Iterator[Part]:
    text = _REMARK.sub("", line.text)
    matches = [match for match in _STATEMENT.finditer(text) if match[1].lower() in definitions()]
    found = [Given(line, match[1].lower(), match[3], origin="sentence") for match in matches]
    rest = _STATEMENT.sub(lambda match: " " if match[1].lower() in definitions() else match[0], text)
    words = re.findall(r"\w+|[?|>→]", rest.lower())
    # In a sentence, `work_mem is 64` need not mean kB. SET is for one session.
    without_unit = any(
        definitions()[each.name].unit and each.value.isdigit() and match[2].strip() not in ("=", ":")
        for each, match in zip(found, matches, strict=True)
    )
    for_session = re.match(r"(?i)\W*set\b|\W*\{\w+=", text)
    if found and _PLAIN_WORDS.issuperset(words) and all(map(is_readable, found)) and not (without_unit or for_session):
        yield Part(TITLE, [line], settings=found, partly_read=[line])


def _doubts(line: SourceLine) -> Iterator[Part]:
    """The values that follow each name are offered as its readings."""
    named = [(match, name) for match in re.finditer(r"\w+", line.text) if (name := _setting_in(match[0]))]
    questions: list[Question] = []
    for at, (match, name) in enumerate(named):
        end = named[at + 1][0].start() if named[at + 1 :] else len(line.text)
        values = _ANY_VALUE.findall(line.text[match.end() : min(end, match.end() + 60)])
        candidates = [Given(line, name, value) for value in values]
        if definitions()[name].type in ("integer", "real"):
            cause = f"The text on {line.place} names {name}, but does not say plainly which value is in force."
            sized = [
                each
                for each in candidates
                if not (definitions()[name].unit and len(each.value) < 4 and each.value.isdigit())
            ]
            questions += question(cause, {each.value: [each] for each in sized if not re.search(r"[${]", line.text)})
    if questions:
        yield Part("", [line], questions=tuple(questions), partly_read=[line])


def _setting_in(word: str) -> str | None:
    """Also as an environment variable spells it, such as POSTGRES_WORK_MEM."""
    parts = word.lower().split("_")
    endings = ("_".join(parts[start:]) for start in range(min(len(parts) - 1, 4)))
    return next((name for name in endings if name in definitions()), None)
